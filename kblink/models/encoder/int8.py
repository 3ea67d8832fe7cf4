"""A sentence encoder in 8-bit integers: quicker on a CPU, and loaded without torch."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kblink.index.vectors import unit
from kblink.kernels.int8 import open_graph
from kblink.kernels.ragged import equal_length_batches
from kblink.models.encoder.pretrained import PROMPT, encode, pooling_of
from kblink.models.encoder.token_states import TokenStates

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

GRAPH, TOKENIZER = "model.onnx", "tokenizer.json"
_MIN_AGREEMENT = 0.98
TOKENS_IN_A_BATCH = 256
"""Small, so that the work between the matrix products stays in the CPU's cache."""


class Int8Encoder:
    """Encodes texts with the ONNX graph and the tokeniser that `convert` stored."""

    def __init__(self, folder: Path, threads: int) -> None:
        from tokenizers import Tokenizer

        self._session = open_graph(folder / GRAPH, threads)
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._prompt = self._session.get_modelmeta().custom_metadata_map.get("prompt", "")

    def __call__(
        self, texts: Sequence[str], progress: Callable[[str], None] | None = None
    ) -> np.ndarray:
        """A unit vector for each text, the same whatever else is in the batch."""
        ids = [self._tokenizer.encode(self._prompt + text).ids for text in texts]
        vectors = np.zeros((len(texts), self._session.get_outputs()[0].shape[-1]), np.float32)
        lengths = np.array(list(map(len, ids)))
        for rows in equal_length_batches(lengths, TOKENS_IN_A_BATCH, progress):
            vectors[rows] = self._session.run(None, {"ids": np.array([ids[r] for r in rows])})[0]
        return unit(vectors)

    def token_states(self, texts: Sequence[str]) -> Iterator[tuple[int, TokenStates]]:
        """Each text's position and its states, in any order, from a graph `with_tokens`."""
        pieces = [self._tokenizer.encode(self._prompt + text) for text in texts]
        for rows in equal_length_batches(np.array(list(map(len, pieces))), TOKENS_IN_A_BATCH):
            outputs = self._session.run(None, {"ids": np.array([pieces[r].ids for r in rows])})
            for row, *states in zip(rows.tolist(), *outputs, strict=True):
                yield row, TokenStates(np.array(pieces[row].offsets) - len(self._prompt), *states)


def arrays_of(module: Any) -> dict[str, np.ndarray]:
    return {name: value.float().cpu().numpy() for name, value in module.state_dict().items()}


def store_tokenizer(pretrained: Any, max_tokens: int, folder: Path) -> None:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    tokenizer.save(str(folder / TOKENIZER))


def convert(
    model: "SentenceTransformer", folder: Path, sample: Sequence[str], *, with_tokens: bool = False
) -> bool:
    """Store the model in int8, if it is BERT-shaped and its vectors of `sample` barely change."""
    from kblink.models.encoder.int8_graph import ARCHITECTURES, Dense, bert_graph
    from kblink.models.encoder.mpnet import as_bert

    transformer, kinds = getattr(model[0], "auto_model", None), [type(m).__name__ for m in model]
    prompt = model.prompts.get(PROMPT)
    dense = [layer for layer, kind in zip(model, kinds, strict=True) if kind == "Dense"]
    if (
        transformer is None
        or transformer.config.model_type not in (*ARCHITECTURES, "mpnet")
        or not re.fullmatch("Pooling(Dense)*(Normalize)?", "".join(kinds[1:]))
        or any(type(d.activation_function).__name__ != "Tanh" or not d.bias for d in dense)
        or (pooling := pooling_of(model)) not in ("mean", "cls")
        or (prompt and not model[1].include_prompt)
        or not model.tokenizer.is_fast
        or model.max_seq_length is None
    ):
        return False
    folder.mkdir()
    head = [Dense(**arrays_of(layer.linear), has_tanh=True) for layer in dense]
    size = model.get_embedding_dimension() or 0
    weights, config = arrays_of(transformer), transformer.config
    if config.model_type == "mpnet":
        weights = as_bert(weights, transformer)
    graph = bert_graph(weights, config, pooling, size, head, with_tokens=with_tokens)
    if prompt:
        graph.metadata_props.add(key="prompt", value=prompt)
    (folder / GRAPH).write_bytes(graph.SerializeToString())
    store_tokenizer(model.tokenizer, model.max_seq_length, folder)

    # Some models put all texts close together, so only what tells them apart is compared.
    exact, rounded = encode(model, sample), Int8Encoder(folder, 1)(sample)
    centre = exact.mean(axis=0)
    if np.mean(np.sum(unit(exact - centre) * unit(rounded - centre), axis=1)) >= _MIN_AGREEMENT:
        return True
    shutil.rmtree(folder)
    return False
