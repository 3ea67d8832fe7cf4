"""Vectors from the pretrained encoder, for mentions in their passage and for entities."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from kblink.index.vectors import unit
from kblink.models.encoder.int8 import Int8Encoder, convert
from kblink.models.encoder.pretrained import encode, load_encoder
from kblink.models.encoder.stored import INT8
from kblink.models.encoder.token_states import TokenStates, has_token_states, token_states
from kblink.models.k_ned.arrays import Arrays
from kblink.text.tokens import tokenise
from kblink.training.devices import available_threads

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

PASSAGE, MEANING, USAGE = range(3)
"""A mention's three vectors: its passage, its own tokens in the last layer, which compare with
descriptions, and its own tokens in the middle layers."""

_PASSAGE_TOKENS = 72
_STRIDE = 32
_ENTITY_TOKENS = 48
_TORCH = "encoder"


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


class MentionEncoder:
    """A pretrained encoder, in torch or in int8, that reads mentions and entities' texts."""

    def __init__(self, model: "SentenceTransformer | Int8Encoder") -> None:
        self._encode: Callable[..., np.ndarray]
        self._states: Callable[[Sequence[str]], Iterator[tuple[int, TokenStates]]] | None
        if isinstance(model, Int8Encoder):
            self._encode, self._states = model, model.token_states
        else:
            self._encode = partial(encode, model)
            self._states = partial(token_states, model) if has_token_states(model) else None

    @classmethod
    def open(cls, folder: Path, threads: int) -> Self:
        """The encoder that `store` wrote."""
        if (folder / INT8).exists():
            return cls(Int8Encoder(folder / INT8, threads))
        return cls(load_encoder(str(folder / _TORCH)))

    @staticmethod
    def store(model: "SentenceTransformer", folder: Path, sample: Sequence[str]) -> bool:
        """Store the model in int8 if it can be, else for torch. Returns whether it could."""
        if has_token_states(model) and convert(model, folder / INT8, sample, with_tokens=True):
            return True
        model.save(str(folder / _TORCH), create_model_card=False)
        return False

    def mentions(
        self, spans: Iterable[tuple[str, int, int]], progress: Callable[[str], None] | None = None
    ) -> np.ndarray:
        """Three unit vectors for each mention. Each passage is encoded once."""
        passages = [passage(*span) for span in spans]
        if self._states is None or not passages:
            whole = self._encode([span.text for span in passages], progress)
            own = self._encode([text[start:end] for text, start, end in passages])
            return np.stack([whole, own, own], axis=1).astype(np.float16)
        rows_of = defaultdict(list)
        for row, span in enumerate(passages):
            rows_of[span.text].append(row)
        texts = list(rows_of)
        vectors: dict[int, np.ndarray] = {}
        for done, (number, states) in enumerate(self._states(texts), 1):
            vectors |= {row: _three(passages[row], states) for row in rows_of[texts[number]]}
            if progress:
                progress(f"encoded {done:,} of {len(texts):,} passages")
        return np.array([vectors[row] for row in range(len(passages))])

    def entities(
        self, texts: Sequence[str], progress: Callable[[str], None] | None = None
    ) -> np.ndarray:
        openings = [text[: tokenise(text).ends[:_ENTITY_TOKENS][-1]] for text in texts]
        return self._encode(openings, progress).astype(np.float16)


def _three(mention: Passage, states: TokenStates) -> np.ndarray:
    starts, ends = states.offsets.T
    own = (starts < mention.end) & (ends > mention.start)
    return unit(np.stack([states.pooled, own @ states.last, own @ states.middle])).astype("f2")


class StoredEncodings:
    """A release's encoder. It encodes an entity that the build left out when it is first needed."""

    def __init__(self, folder: Path, stored: np.ndarray, entity_texts: Sequence[str]) -> None:
        self._folder, self._stored, self._texts = folder, stored, entity_texts
        self._later: dict[int, np.ndarray] = {}

    @cached_property
    def encoder(self) -> MentionEncoder:
        return MentionEncoder.open(self._folder, available_threads())

    def entities(self, numbers: np.ndarray) -> np.ndarray:
        """The vectors of these entities. That of NIL is zero."""
        vectors = self._stored[numbers]
        absent = np.flatnonzero(~vectors.any(axis=1) & (numbers >= 0))
        if new := sorted(set(numbers[absent].tolist()) - self._later.keys()):
            encoded = self.encoder.entities([self._texts[number] for number in new])
            self._later.update(zip(new, encoded, strict=True))
        for row in absent:
            vectors[row] = self._later[numbers[row]]
        return vectors
