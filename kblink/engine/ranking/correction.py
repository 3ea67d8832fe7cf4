"""Learning a correction: a listwise softmax over each phrase's candidates and NIL."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.channels import feature_named
from kblink.engine.ranking.ranker import Correction, PhraseRanker, inputs
from kblink.kb.entities import NIL
from kblink.text.spans import Span
from kblink.training.small_network import fit_layers, standardisation

_SHARES = ("label_share", "label_share_bag", "label_share_unexpanded")
_HIDDEN = 12
_CANDIDATES_KEPT = 24
_ITERATIONS = 80
_FROM_SYNONYMS = 0.5
"""A KB's synonyms are only partly like real texts, so this much of their correction is kept."""
_REPEATED, _ABSENT = 0.4, 0.2
"""The share of phrases that come again without their entity, and the share that they stand for."""
# Gaussian priors on the weights, which hold the ranker at its defaults until data outweighs them.
_LINEAR_PENALTY, _HIDDEN_PENALTY = 15.0, 25.0


@dataclass(frozen=True)
class LabelledBatch:
    """Candidates, and which of them are right."""

    batch: CandidateBatch
    right: np.ndarray
    from_labels: bool
    """Whether the phrases are the user's labels, rather than the KB's own texts."""
    phrases: Sequence[Span]
    """By the numbers in `batch.phrase`."""

    def __len__(self) -> int:
        return len(self.batch.starts)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, batch=self.batch.take(rows), right=self.right[rows])

    def without(self, channels: Sequence[str]) -> Self:
        right = self.right[~self.batch.needs(channels)]
        return replace(self, batch=self.batch.without(channels), right=right)

    def with_answers_removed(self, share: float) -> Self:
        """The batch as if the KB lacked the entities of this share of the phrases."""
        removed = np.random.default_rng(0).random(len(self)) < share
        gone = self.right & self.batch.spread(removed)
        features = dict(self.batch.features)
        for name in (
            features.keys() & _SHARES
        ):  # The other labels of a text are then all that it has.
            features[name] = features[name] / np.maximum(
                1 - self.batch.total(features[name] * gone), 1e-6
            )
        return replace(self, batch=replace(self.batch, features=features)).take(~gone)

    def followed_by(self, other: Self) -> Self:
        batch = CandidateBatch.joined([self.batch, other.batch])
        right, phrases = np.append(self.right, other.right), [*self.phrases, *other.phrases]
        return replace(self, batch=batch, right=right, phrases=phrases)

    @property
    def targets(self) -> np.ndarray:
        return self.right | ((self.batch.entity == NIL) & ~self.batch.highest(self.right))


def learn(labelled: LabelledBatch, ranker: PhraseRanker, seed: int) -> PhraseRanker:
    """The ranker with one more correction. A batch from the KB's own texts must come first."""
    batch, from_labels = labelled.batch, labelled.from_labels
    features = [
        name for name in batch.features if from_labels or not feature_named(name).needs_labels
    ]
    features = [name for name in features if batch.features[name].any()]
    # Some phrases come again as if the KB lacked their entities, which teaches NIL.
    again = batch.spread(np.random.default_rng(0).random(len(labelled)) < _REPEATED)
    repeated = labelled.take(again & batch.highest(labelled.right)).with_answers_removed(1)
    parts = [_best_rows(part, ranker, features) for part in (labelled, repeated) if len(part)]
    seen, earlier, targets = (np.concatenate([part[n] for part in parts]) for n in (1, 2, 3))
    rows = CandidateBatch.joined([part[0] for part in parts])
    sample_weight = np.where(np.arange(len(seen)) < len(parts[0][1]), 1, _ABSENT / _REPEATED)

    centre, scale = standardisation(seen, 0.1)
    standard = ((seen - centre) * scale).T.astype(np.float32, order="C")
    width = len(standard)
    start = np.random.default_rng(seed).normal(0, 0.1, width * (_HIDDEN + 1) + 2 * _HIDDEN)
    start[:width] = start[-_HIDDEN:] = 0
    penalty = np.where(np.arange(len(start)) < width, _LINEAR_PENALTY, _HIDDEN_PENALTY)
    own_loss = partial(listwise_loss, earlier, rows, targets, sample_weight)
    linear, hidden, bias, output = fit_layers(start, standard, own_loss, penalty, _ITERATIONS)
    longest = max(1.0, float(np.quantile(batch.words[batch.starts], 0.98)))
    if not from_labels:
        linear, output = _FROM_SYNONYMS * linear, _FROM_SYNONYMS * output
    learnt = Correction(features, from_labels, longest, centre, scale, linear, hidden, bias, output)
    return replace(ranker, corrections=[*ranker.corrections, learnt])


def _best_rows(
    labelled: LabelledBatch, ranker: PhraseRanker, features: list[str]
) -> tuple[CandidateBatch, np.ndarray, np.ndarray, np.ndarray]:
    """The rows that are worth learning from, with their inputs, earlier logits and targets."""
    batch = labelled.batch
    earlier = (
        ranker.logits(batch) if labelled.from_labels else ranker.linear(batch, from_labels=False)
    )
    place = np.argsort(batch.order(earlier)) - batch.spread(batch.starts)
    kept = (place < _CANDIDATES_KEPT) | labelled.right | (batch.entity == NIL)
    rows = replace(batch, features={}).take(kept)
    return rows, inputs(batch, features, earlier)[kept], earlier[kept], labelled.targets[kept]


def listwise_loss(
    earlier: np.ndarray,
    batch: CandidateBatch,
    targets: np.ndarray,
    sample_weight: np.ndarray,
    change: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The negative log probability of the right rows, and its gradient by each logit's change."""
    probability = batch.softmax(earlier + change)
    on_target = batch.total(probability * targets) + 1e-300
    value = -sample_weight[batch.starts] @ np.log(on_target[batch.starts])
    return value, sample_weight * probability * (1 - targets / on_target)
