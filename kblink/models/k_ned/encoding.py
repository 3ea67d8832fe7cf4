"""Vectors from the pretrained encoder, for mentions in their passage and for entities."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kblink.index.vectors import unit
from kblink.kernels.ragged import TOKENS_IN_A_BATCH, equal_length_batches
from kblink.models.encoder.numpy_bert import NumpyBert
from kblink.models.encoder.pretrained import PROMPT, encode, load_encoder
from kblink.models.k_ned.arrays import Arrays
from kblink.text.tokens import tokenise

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

PASSAGE, MEANING, USAGE = range(3)
"""A mention's three vectors: its passage, its own tokens in the last layer, which compare with
descriptions, and its own tokens in the middle layers, which keep more of the syntax."""

_PASSAGE_TOKENS = 72
_STRIDE = 32
_ENTITY_TOKENS = 48
_MOST_PIECES = 256


class Passage(NamedTuple):
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Encoded(Arrays):
    """What a build encodes ahead of time, in half precision. The other rows are zero."""

    mentions: np.ndarray
    entities: np.ndarray


def passage(text: str, start: int, end: int) -> Passage:
    """The part of a long text that is read with a mention. Mentions close together share it."""
    tokens = tokenise(text)
    if len(tokens.lemmas) <= _PASSAGE_TOKENS:
        return Passage(text, start, end)
    stride = bisect_right(tokens.ends, start) // _STRIDE
    margin = (_PASSAGE_TOKENS - _STRIDE) // 2
    first = max(0, min(stride * _STRIDE - margin, len(tokens.lemmas) - _PASSAGE_TOKENS))
    left, right = min(start, tokens.starts[first]), tokens.ends[first + _PASSAGE_TOKENS - 1]
    return Passage(text[left:right], start - left, end - left)


def encode_mentions(
    model: "SentenceTransformer",
    spans: Iterable[tuple[str, int, int]],
    progress: Callable[[str], None] | None = None,
) -> np.ndarray:
    """Three unit vectors for each mention. Each passage is encoded once."""
    import torch

    passages = [passage(*span) for span in spans]
    size = model.get_embedding_dimension() or 0
    vectors = np.zeros((len(passages), 3, size), dtype=np.float16)
    rows_of = defaultdict(list)
    for row, span in enumerate(passages):
        rows_of[span.text].append(row)
    texts = list(rows_of)
    transformer = getattr(model[0], "auto_model", None)
    if (
        not texts
        or transformer is None
        or transformer.config.hidden_size != size
        or not model.tokenizer.is_fast
    ):
        # This encoder has no token vectors to compare with its text vectors.
        vectors[:, PASSAGE] = encode(model, [span.text for span in passages], progress)
        vectors[:, MEANING:] = encode(model, [t[start:end] for t, start, end in passages])[:, None]
        return vectors
    longest = min(_MOST_PIECES, model.tokenizer.model_max_length)
    prompt = model.prompts.get(PROMPT) or ""
    # With mean pooling and no prompt, the pass below gives the passages' vectors too.
    pooled = encode(model, texts) if PROMPT in model.prompts else None
    prompted = [prompt + text for text in texts]
    pieces = model.tokenizer(
        prompted,
        truncation=True,
        max_length=longest,
        return_offsets_mapping=True,
    )
    done = 0
    lengths = np.array([len(ids) for ids in pieces["input_ids"]])
    for numbers in equal_length_batches(lengths, TOKENS_IN_A_BATCH[model.device.type]):
        ids = torch.tensor([pieces["input_ids"][number] for number in numbers], device=model.device)
        with torch.no_grad():
            layers = transformer(input_ids=ids, output_hidden_states=True).hidden_states
            middle = (
                torch.stack(layers[len(layers) // 2 : -1] or layers).mean(0).float().cpu().numpy()
            )
            last = layers[-1].float().cpu().numpy()
        for at, number in enumerate(numbers):
            starts, ends = np.array(pieces["offset_mapping"][number]).T - len(prompt)
            whole = last[at].mean(axis=0) if pooled is None else pooled[number]
            for row in rows_of[texts[number]]:
                vectors[row] = _three(passages[row], starts, ends, whole, last[at], middle[at])
        done += len(numbers)
        if progress:
            progress(f"encoded {done:,} of {len(texts):,} passages")
    return vectors


def _encode_without_torch(bert: NumpyBert, spans: Iterable[tuple[str, int, int]]) -> np.ndarray:
    @lru_cache(maxsize=1)
    def read(text: str) -> tuple[np.ndarray, ...]:
        pieces = bert.tokenizer.encode(text)
        layers = bert.layers(pieces.ids)
        middle = np.mean(layers[len(layers) // 2 : -1] or layers, axis=0)
        return *np.array(pieces.offsets).T, layers[-1].mean(axis=0), layers[-1], middle

    passages = [passage(*span) for span in spans]
    vectors = [_three(each, *read(each.text)) for each in passages]
    return np.array(vectors, dtype=np.float16).reshape(len(passages), 3, bert.size)


def _three(mention: Passage, *read: np.ndarray) -> np.ndarray:
    """A mention's vectors, from its passage's offsets, mean, last layer and middle layers."""
    starts, ends, whole, last, middle = read
    own = (starts < mention.end) & (ends > mention.start)
    return unit(np.stack([whole, own @ last, own @ middle]))


def encode_entities(
    model: "SentenceTransformer | NumpyBert",
    texts: Sequence[str],
    progress: Callable[[str], None] | None = None,
) -> np.ndarray:
    openings = [text[: tokenise(text).ends[:_ENTITY_TOKENS][-1]] for text in texts]
    if isinstance(model, NumpyBert):
        return model.encode(openings).astype(np.float16)
    return encode(model, openings, progress).astype(np.float16)


class MentionEncoder:
    """The stored encoder. It encodes an entity that the build left out when it is first needed."""

    def __init__(self, folder: Path, stored: np.ndarray, entity_texts: Sequence[str]) -> None:
        self._folder, self._stored, self._texts = folder, stored, entity_texts
        self._later: dict[int, np.ndarray] = {}

    @cached_property
    def _model(self) -> "SentenceTransformer | NumpyBert":
        """An export leaves out sentence-transformers' own files where NumPy can do without them."""
        if (self._folder / "modules.json").exists():
            return load_encoder(str(self._folder))
        return NumpyBert(self._folder, _MOST_PIECES)

    def mentions(self, spans: Iterable[tuple[str, int, int]]) -> np.ndarray:
        if isinstance(self._model, NumpyBert):
            return _encode_without_torch(self._model, spans)
        return encode_mentions(self._model, spans)

    def entities(self, numbers: np.ndarray) -> np.ndarray:
        """The vectors of these entities. That of NIL is zero."""
        vectors = self._stored[numbers]
        absent = np.flatnonzero(~vectors.any(axis=1) & (numbers >= 0))
        if new := sorted(set(numbers[absent].tolist()) - self._later.keys()):
            encoded = encode_entities(self._model, [self._texts[number] for number in new])
            self._later.update(zip(new, encoded, strict=True))
        for row in absent:
            vectors[row] = self._later[numbers[row]]
        return vectors
