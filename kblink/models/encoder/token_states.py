"""A text's vector together with those of its tokens, from a transformer in torch."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from kblink.kernels.ragged import TOKENS_IN_A_BATCH, equal_length_batches
from kblink.models.encoder.pretrained import PROMPT, encode

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_T = TypeVar("_T")
_MOST_PIECES = 256


class TokenStates(NamedTuple):
    """One text as an encoder read it. The vectors may have any length."""

    offsets: np.ndarray
    """Each token's start and end in the text."""
    pooled: np.ndarray
    last: np.ndarray
    middle: np.ndarray
    """The sum of the `middle_layers`, which keep more of the syntax."""


def middle_layers(layers: Sequence[_T]) -> Sequence[_T]:
    """Of the embeddings and the layers' outputs, the second half but for the last."""
    return layers[len(layers) // 2 : -1] or layers


def has_token_states(model: "SentenceTransformer") -> bool:
    """Whether the encoder has vectors of tokens that compare with its vectors of texts."""
    transformer = getattr(model[0], "auto_model", None)
    return (
        transformer is not None
        and transformer.config.hidden_size == model.get_embedding_dimension()
        and model.tokenizer.is_fast
    )


def token_states(
    model: "SentenceTransformer", texts: Sequence[str]
) -> Iterator[tuple[int, TokenStates]]:
    """Each text's position and its states, in any order."""
    import torch

    if not texts:
        return
    prompt = model.prompts.get(PROMPT) or ""
    transformer: Any = model[0].auto_model
    # With mean pooling and no prompt, the pass below gives the texts' vectors too.
    pooled = encode(model, texts) if PROMPT in model.prompts else None
    pieces = model.tokenizer(
        [prompt + text for text in texts],
        truncation=True,
        max_length=min(_MOST_PIECES, model.tokenizer.model_max_length),
        return_offsets_mapping=True,
    )
    lengths = np.array([len(ids) for ids in pieces["input_ids"]])
    for rows in equal_length_batches(lengths, TOKENS_IN_A_BATCH[model.device.type]):
        ids = torch.tensor([pieces["input_ids"][row] for row in rows], device=model.device)
        with torch.no_grad():
            layers = transformer(input_ids=ids, output_hidden_states=True).hidden_states
            middles = torch.stack(tuple(middle_layers(layers))).float().sum(dim=0).cpu().numpy()
            lasts = layers[-1].float().cpu().numpy()
        for row, last, middle in zip(rows.tolist(), lasts, middles, strict=True):
            offsets = np.array(pieces["offset_mapping"][row]) - len(prompt)
            whole = last.mean(axis=0) if pooled is None else pooled[row]
            yield row, TokenStates(offsets, whole, last, middle)
