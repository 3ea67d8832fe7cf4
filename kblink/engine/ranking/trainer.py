"""Training the ranker, and measuring it on phrases that it did not train on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from kblink.engine.ranking.correction import LabelledBatch, learn
from kblink.engine.ranking.ranker import PhraseRanker, nil_share
from kblink.index.texts import TextIndex
from kblink.training.calibration import logit

_FOLDS = 3
_ANSWERS_REMOVED = 0.08


class ScoredBatch(NamedTuple):
    """Phrases with the logits of a ranker that did not train on them."""

    labelled: LabelledBatch
    logits: np.ndarray


class Outcomes(NamedTuple):
    """How a ranker did on each phrase."""

    logits: np.ndarray
    """The logit of the best candidate's probability."""
    right: np.ndarray
    loss: np.ndarray
    nil: np.ndarray
    """NIL's share of its own and the best candidate's probability."""

    @classmethod
    def of(cls, parts: Sequence[ScoredBatch]) -> Self:
        return cls(*map(np.concatenate, zip(*map(_outcomes, parts), strict=True)))


@dataclass(frozen=True)
class Trainer:
    """Trains the ranker on some sets in turn, and measures it on dev phrases if there are any."""

    index: TextIndex
    channels: Sequence[str]
    training_sets: Sequence[LabelledBatch]
    dev: LabelledBatch | None
    seed: int
    first_measured: int = 0
    """Without `dev`, the phrase of the last training set from which it is cross-validated."""

    def without(self, channels: Sequence[str]) -> Self:
        return replace(
            self,
            channels=[name for name in self.channels if name not in channels],
            training_sets=[labelled.without(channels) for labelled in self.training_sets],
            dev=self.dev and self.dev.without(channels),
        )

    def train(self) -> PhraseRanker:
        return self._learn(self.training_sets, PhraseRanker.default(self.channels, self.index))

    def held_out(self, folds: int = _FOLDS) -> Iterator[tuple[LabelledBatch, PhraseRanker]]:
        """The dev phrases, else folds of the last training set, each with a ranker new to them."""
        if self.dev:
            yield self.dev, self.train()
            return
        *earlier, last = self.training_sets
        before = replace(self, training_sets=earlier).train()
        for fold in range(folds):
            inside = (last.batch.phrase % _FOLDS == fold) & (
                last.batch.phrase >= self.first_measured
            )
            tested = last.take(inside)
            if not last.from_labels:  # The KB's own texts always have an entity. Real ones don't.
                tested = tested.with_answers_removed(_ANSWERS_REMOVED)
            yield tested, self._learn([last.take(~inside)], before)

    def evaluate(self, folds: int = _FOLDS) -> Outcomes:
        return Outcomes.of(
            [ScoredBatch(part, ranker(part.batch)) for part, ranker in self.held_out(folds)]
        )

    def _learn(self, training_sets: Sequence[LabelledBatch], ranker: PhraseRanker) -> PhraseRanker:
        for labelled in training_sets:
            ranker = learn(labelled, ranker, self.seed)
        return ranker


def _outcomes(ranked: ScoredBatch) -> Outcomes:
    (labelled, logits), batch = ranked, ranked.labelled.batch
    probability, best = batch.softmax(logits), batch.order(logits)[batch.starts]
    on_right = batch.total(probability * labelled.right)[batch.starts]
    top = logit(np.where(batch.sizes > 1, probability[best], 0))
    nil = nil_share(batch, logits, best)
    return Outcomes(top, labelled.right[best], -np.log(on_right + 0.01), nil)


def is_better(one: Outcomes, other: Outcomes, errors: float) -> bool:
    """Whether the loss is lower by more than so many paired standard errors."""
    gains = other.loss - one.loss
    return bool(gains.mean() > errors * gains.std() / np.sqrt(len(gains)))
