"""The interface of a channel."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kblink.index.pairs import Pairs
from kblink.index.texts import TextIndex
from kblink.text.spans import Span
from kblink.text.tokens import NormalWords, normal_words
from kblink.workspace.step import Step

Retrieved = tuple[np.ndarray, np.ndarray]
"""Phrases' positions, and the entities retrieved for them."""


class Feature(NamedTuple):
    """A feature's default weights, which hold until training shows better ones.

    They were fitted, and rounded, on development phrases for several KBs.
    """

    short: float
    """For a phrase that reads like a name."""
    long: float
    """For one that reads like a description."""
    alone: tuple[float, float] | None = None
    """The same two where no encoder runs, if they differ."""
    similarity: bool = False
    """The ranker also sees how far it falls short of the best candidate's."""
    needs_labels: bool = False
    """Only labels can teach its weight: the KB's own texts say nothing of how it is used."""

    across: float | None = None
    """Its weight where the encoder bridges two languages, if that differs from `short`."""

    def weights(self, with_encoder: bool, is_cross_lingual: bool) -> tuple[float, float]:
        if with_encoder and is_cross_lingual:
            return (self.short, self.short) if self.across is None else (self.across, self.across)
        return (self.short, self.long) if with_encoder or self.alone is None else self.alone


class Inclusion(Enum):
    """When a build's ranker consults a channel."""

    REQUIRED = auto()
    """Always: the rules for exact matches or for review rest on it."""
    BY_DEFAULT = auto()
    """Unless the ranker is measurably better without it, on the user's labels."""
    UNTIL_LABELLED = auto()
    """Where the user's labels can test it, only if the ranker is measurably better with it."""
    OPTIONAL = auto()
    """Only where the ranker is measurably better with it."""


class Channel:
    """A source of candidates for phrases, and of a few features for every candidate."""

    name: ClassVar[str]
    features: ClassVar[dict[str, Feature]]
    nil: ClassVar[Feature] = Feature(0.0, 0.0)
    """What it adds to the default logit of NIL: about what its features give a poor candidate."""
    needs: ClassVar[str | None] = None
    """The asset without which it does not run."""
    inclusion: ClassVar[Inclusion] = Inclusion.REQUIRED

    def __init__(self, index: TextIndex) -> None:
        self.index = index

    @classmethod
    def runs_on(cls, index: TextIndex) -> bool:
        """Whether it has anything to say of this KB."""
        return True

    @classmethod
    def store(cls, step: Step, index: TextIndex) -> None:
        """Write what it derives from trained models into the `mapper` step's output."""

    @classmethod
    def write_index(cls, index: TextIndex) -> None:
        """Write what it derives from the texts alone into the index's folder."""

    def prepare(self, phrases: Sequence[Span]) -> Any:
        """The phrases in the form that the other methods take."""
        return phrases

    def retrieve(self, prepared: Any, k: int, /) -> Iterator[Retrieved]:
        """About k entities for each phrase, from each of its searches."""
        return iter(())

    def featurize(self, prepared: Any, pairs: Pairs, /) -> dict[str, np.ndarray]:
        """Each feature, for each pair."""
        raise NotImplementedError

    def explain(self, prepared: Any, pairs: Pairs, /) -> Iterator[tuple[int, str]]:
        """The pairs for which it has a good reason, by position, with that reason."""
        return iter(())

    def remark(self, prepared: Any, pairs: Pairs, /) -> Iterator[tuple[int, str]]:
        """What it adds to a pair's evidence, whichever channel gave the reason."""
        return iter(())


def first_distinct(phrase: np.ndarray, entity: np.ndarray, k: int) -> Retrieved:
    """Each phrase's first k distinct entities, from hits that are sorted by phrase."""
    _, firsts = np.unique(phrase.astype(np.int64) << 32 | entity, return_index=True)
    firsts.sort()
    phrase, entity = phrase[firsts], entity[firsts]
    kept = np.arange(len(phrase)) - np.searchsorted(phrase, phrase) < k
    return phrase[kept], entity[kept]


def flat(found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A matrix with a row for each phrase, as phrases and values."""
    return np.repeat(np.arange(len(found)), found.shape[1]), found.ravel()


def texts_of(phrases: Sequence[Span]) -> list[str]:
    return [phrase.expanded for phrase in phrases]


def words_of(phrases: Sequence[Span]) -> list[NormalWords]:
    return [normal_words(phrase.expanded) for phrase in phrases]
