"""Phrases' candidates and their features, laid out for the ranker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kblink.engine.channels import CHANNELS, declared_as
from kblink.kb.entities import NIL
from kblink.kernels.ragged import reduce_each


@dataclass(frozen=True)
class CandidateBatch:
    """A row for each phrase and candidate, sorted by phrase. A phrase's last row is NIL."""

    phrase: np.ndarray
    entity: np.ndarray
    words: np.ndarray
    """The length of the row's phrase."""
    sources: np.ndarray
    """A bit for each channel that retrieved the candidate, in the order of `CHANNELS`."""
    features: dict[str, np.ndarray]

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.phrase, prepend=-1, append=-1))

    @cached_property
    def starts(self) -> np.ndarray:
        return self.offsets[:-1]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def feature(self, name: str) -> np.ndarray:
        """A feature's values, or zeros if its channel was not asked."""
        return self.features.get(name, np.zeros(len(self.phrase)))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each phrase's value, repeated for each of its rows."""
        return np.repeat(values, self.sizes, axis=0)

    def highest(self, values: np.ndarray) -> np.ndarray:
        """For each row, the highest value among its phrase's rows."""
        return reduce_each(np.maximum, values, self.offsets)

    def total(self, values: np.ndarray) -> np.ndarray:
        return reduce_each(np.add, values.astype(np.float64), self.offsets)

    def softmax(self, logits: np.ndarray) -> np.ndarray:
        weights = np.exp(logits - self.highest(logits))
        return weights / self.total(weights)

    def order(self, logits: np.ndarray) -> np.ndarray:
        """The rows of each phrase in turn: the best first, and NIL last."""
        # Rows are laid out by entity, so a stable sort gives a tie to the lower one.
        millionths = np.where(self.entity == NIL, -(2**38), np.rint(logits * 1e6)).astype(np.int64)
        return np.argsort((self.phrase << 40) - millionths, kind="stable")

    def take(self, rows: np.ndarray) -> Self:
        features = {name: values[rows] for name, values in self.features.items()}
        columns = self.phrase, self.entity, self.words, self.sources
        phrase, entity, words, sources = (column[rows] for column in columns)
        return type(self)(phrase, entity, words, sources, features)

    def needs(self, channels: Sequence[str]) -> np.ndarray:
        """The rows that only these channels retrieved."""
        bits = sum(1 << list(CHANNELS).index(name) for name in channels)
        return self.sources & ~bits == 0

    def without(self, channels: Sequence[str]) -> Self:
        """The batch as it would be had these channels not been asked."""
        gone = {feature for name in channels for feature in CHANNELS[name].features}
        features = {n: values for n, values in self.features.items() if declared_as(n) not in gone}
        return replace(self, features=features).take(~self.needs(channels))

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        firsts = np.cumsum([0] + [batch.phrase.max(initial=-1) + 1 for batch in batches])
        phrases = [batch.phrase + first for batch, first in zip(batches, firsts, strict=False)]
        names = batches[0].features
        return cls(
            np.concatenate(phrases),
            np.concatenate([batch.entity for batch in batches]),
            np.concatenate([batch.words for batch in batches]),
            np.concatenate([batch.sources for batch in batches]),
            {name: np.concatenate([batch.features[name] for batch in batches]) for name in names},
        )
