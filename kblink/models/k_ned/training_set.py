"""The answers to a batch of examples, and which of them train, tune or serve as exemplars."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, NamedTuple

import numpy as np

from kblink.kb.entities import NIL
from kblink.models.k_ned.arrays import Arrays
from kblink.models.k_ned.batch import UNLABELLED, MentionBatch
from kblink.models.k_ned.mentions import Mention
from kblink.training.splits import stable_fraction

ENOUGH_LABELS = 30
"""With fewer labelled mentions, weak ones are trained on too."""

_DEV_SHARE = 0.15
_LEAST_DEV = 20
_MOST_DEV = 4000
_MOST_WEAK = 6000
_LEAST_NIL = 10
_MOST_EXEMPLARS = 32


class Supervision(IntEnum):
    """Where a mention's answer comes from."""

    LABEL = 0
    DEV = 1
    USAGE = 2
    """The entity's name in one of its own usage examples."""
    DESCRIPTION = 3
    """The entity's name beside a few words of its description."""


class MentionExample(NamedTuple):
    """A mention whose answer is known."""

    mention: Mention
    answers: Sequence[int]
    """The acceptable entities. It is `[NIL]` for NIL, and empty if the KB lacks the label's ids."""
    source: Supervision


@dataclass(frozen=True)
class TrainingSet(Arrays):
    """Arrays by example, except for `right`. The parts are lists of row numbers."""

    stored_as: ClassVar = {"exemplars": "remembered"}
    answer: np.ndarray
    """The first acceptable entity, NIL, or `UNLABELLED`."""
    source: np.ndarray
    right: np.ndarray
    """By pair: whether choosing it would be right."""
    train: np.ndarray
    dev: np.ndarray
    exemplars: np.ndarray
    """The examples that later mentions are compared with."""
    knows_nil: np.ndarray
    """Whether enough training mentions have no right candidate for NIL to be learnt."""

    @property
    def weak(self) -> bool:
        """Whether there are so few labels that weak mentions are trained on too."""
        return bool(np.sum(self.source == Supervision.LABEL) < ENOUGH_LABELS)

    @property
    def dev_is_labelled(self) -> bool:
        """Whether dev can calibrate. Weak mentions are too easy for that."""
        return len(self.dev) > 0 and bool(np.all(self.source[self.dev] <= Supervision.DEV))

    def targets(self, batch: MentionBatch) -> np.ndarray:
        """The pairs to train towards: the right ones, or NIL where there are none."""
        targets = self.right.copy()
        targets[batch.offsets[1:] - 1] |= ~np.logical_or.reduceat(self.right, batch.offsets[:-1])
        return targets


def choose_training_set(
    examples: Sequence[MentionExample], batch: MentionBatch, most: int
) -> TrainingSet:
    source = np.array([example.source for example in examples], dtype=np.int8)
    answer = np.array([(*example.answers, UNLABELLED)[0] for example in examples], dtype=np.int64)
    pairs = zip(batch.row.tolist(), batch.entity.tolist(), strict=True)
    right = np.array([entity in examples[row].answers for row, entity in pairs], dtype=bool)
    choices = np.diff(batch.offsets) - 1

    labelled = source == Supervision.LABEL
    weak = labelled.sum() < ENOUGH_LABELS
    train = (source != Supervision.DEV if weak else labelled) & (choices > 0)
    solvable = np.bincount(batch.row, right & (batch.entity != NIL), len(batch)) > 0
    knows_nil = np.sum(train & ~solvable) >= max(_LEAST_NIL, 0.01 * train.sum())

    dev = (source == Supervision.DEV) & (choices > 0)
    if dev.sum() < _LEAST_DEV:
        held = train & (batch.text_hash % 1000 < 1000 * _DEV_SHARE)
        dev = dev | held if held.sum() >= _LEAST_DEV else np.zeros_like(dev)
    if not knows_nil:
        train &= solvable & (choices > 1)  # The others have nothing to teach.

    # A stable shuffle, so that a budget samples evenly and a small edit changes the sample little.
    spans = [example.mention.span for example in examples]
    order = np.argsort([stable_fraction(s.text, str(s.start)) for s in spans])
    real = np.isin(source, [Supervision.LABEL, Supervision.USAGE])
    first_labels = order[np.argsort(source[order], kind="stable")]
    labels_first = order[np.argsort(~labelled[order], kind="stable")]
    chosen = labels_first[(train & ~dev)[labels_first]]
    return TrainingSet(
        answer=answer,
        source=source,
        right=right,
        train=np.sort(chosen[: min(most, _MOST_WEAK) if weak else most]),
        dev=np.sort(order[dev[order]][:_MOST_DEV]),
        exemplars=_few_of_each(first_labels[real[first_labels]], groups(answer, batch.key_hash)),
        knows_nil=np.array(knows_nil),
    )


def groups(entity: np.ndarray, key_hash: np.ndarray) -> np.ndarray:
    """The group of each exemplar: its entity or, for NIL, its words."""
    return np.where(entity == NIL, -1 - key_hash, entity)


def _few_of_each(rows: np.ndarray, group: np.ndarray) -> np.ndarray:
    rows = rows[np.argsort(group[rows], kind="stable")]
    position = np.arange(len(rows)) - np.searchsorted(group[rows], group[rows])
    return rows[position < _MOST_EXEMPLARS]
