"""The phrase ranker: default weights over the channels' features, and learnt corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.channels import CHANNELS, feature_named
from kblink.engine.channels.attributes import CONFLICT, SUPPORT, Attributes, attribute_features
from kblink.engine.channels.codes import Codes
from kblink.engine.channels.encoder import Encoder
from kblink.engine.review_reasons import SETTLING
from kblink.index.texts import TextIndex
from kblink.kb.entities import NIL
from kblink.training.calibration import sigmoid

_EXACT_WEIGHT, _OUTRANKED_WEIGHT = 1.0, -3.0
_NAMING = "same_text", "same_words", "same_content", "same_initials", "inner_name_is_an_item"
_LOWEST = -1e9
_STORED_AS = {"from_labels": "with_use"}
_NAME_WORDS, _DESCRIPTION_WORDS = 3, 7
_UNLIKE_A_NAME, _LIKE_A_NAME = 0.7, 0.95


def exact_matches(batch: CandidateBatch) -> np.ndarray:
    """The rows that outrank all others: labelled with this very text, else named exactly so.

    One whose attributes differ from its row's must win on its merits.
    """
    labelled, scope = batch.feature("label_share") > 0, batch.feature("same_text")
    if CONFLICT in batch.features:
        fits = (batch.features[CONFLICT] == 0) & ~outranked(batch)
        labelled, scope = labelled & fits, scope * fits
    named = (scope > 0) & (scope == batch.highest(scope))
    return np.where(batch.highest(labelled), labelled, named)


def outranked(batch: CandidateBatch) -> np.ndarray:
    """The rows that have their phrase as a name or label, but agree less than another such."""
    support = batch.feature(SUPPORT)
    named = sum(map(batch.feature, ("same_text", "same_words", "same_content", "label_share"))) > 0
    return named & (support <= batch.highest(np.where(named, support, _LOWEST)) - SETTLING)


def nil_share(batch: CandidateBatch, logits: np.ndarray, best: np.ndarray) -> np.ndarray:
    """For each phrase, the probability of NIL against its `best` row alone.

    It is 0 where the phrase has that entity's name or initials, which a person should see.
    """
    is_named = exact_matches(batch) | (sum(map(batch.feature, _NAMING)) > 0)
    return sigmoid(logits[batch.entity == NIL] - logits[best]) * ~is_named[best]


def expects_descriptions(channels: Sequence[str], index: TextIndex) -> bool:
    """Whether a long phrase may be a description. Among products it is only a wordy name."""
    return len(index.groups["descriptions"]) > 0 and Codes.name not in channels


def descriptiveness(batch: CandidateBatch) -> np.ndarray:
    """From 0 for a phrase that is short or much like some name, to 1 for a description."""
    likeness = batch.highest(batch.feature("words_names"))
    long = np.interp(batch.words, [_NAME_WORDS, _DESCRIPTION_WORDS], [0, 1])
    return long * np.interp(likeness, [_UNLIKE_A_NAME, _LIKE_A_NAME], [1, 0])


def inputs(batch: CandidateBatch, features: Sequence[str], earlier: np.ndarray) -> np.ndarray:
    """A correction's inputs: features, each similarity's gap to the best, and earlier logits."""
    own = [batch.features[name] for name in features]
    similarities = [batch.features[name] for name in features if feature_named(name).similarity]
    gaps = [values - batch.highest(values) for values in [*similarities, earlier]]
    general = [earlier, exact_matches(batch), batch.entity == NIL, np.log1p(batch.words)]
    return np.array(own + gaps + general).T


@dataclass(frozen=True)
class Correction:
    """A linear term and one hidden layer, added to the logits."""

    features: list[str]
    from_labels: bool
    """Whether it learnt from the user's labels, and so saw the features that need them."""
    longest: float
    """The longest phrases that it learnt from. It fades out beyond them."""
    centre: np.ndarray
    scale: np.ndarray
    linear: np.ndarray
    hidden: np.ndarray
    bias: np.ndarray
    output: np.ndarray

    def __call__(self, batch: CandidateBatch, earlier: np.ndarray) -> np.ndarray:
        layer = np.vstack([self.linear, self.hidden.T]) * self.scale
        sums = layer @ inputs(batch, self.features, earlier).T - (layer @ self.centre)[:, None]
        change = sums[0] + self.output @ np.tanh(sums[1:] + self.bias[:, None])
        return change * np.interp(batch.words / self.longest, [1, 1.5], [1, 0])


@dataclass(frozen=True)
class PhraseRanker:
    """Gives each candidate a logit. A feature that is newer than the ranker has no weight."""

    weights: dict[str, Sequence[float]]
    """For each feature: its weight for a name-like phrase, and for a description."""
    nil: Sequence[float]
    """The logit of NIL, for the same two."""
    corrections: Sequence[Correction] = ()

    @classmethod
    def default(cls, channels: Sequence[str], index: TextIndex) -> Self:
        """The untrained ranker of a KB."""
        running = [CHANNELS[name] for name in channels]
        features = [name for each in running for name in each.features if not name.endswith(":")]
        if Attributes in running:
            features += attribute_features(index.entities.attribute_kinds)
        setting = Encoder.name in channels, index.vocabulary.languages.is_cross_lingual
        ranker = cls(
            {name: feature_named(name).weights(*setting) for name in features},
            np.sum([each.nil.weights(*setting) for each in running], axis=0).tolist(),
        )
        return ranker if expects_descriptions(channels, index) else ranker.for_names()

    def for_names(self) -> Self:
        """The ranker that takes every phrase for a name."""
        weights: dict[str, Sequence[float]] = {f: (w[0], w[0]) for f, w in self.weights.items()}
        return replace(self, weights=weights, nil=(self.nil[0], self.nil[0]))

    def __call__(self, batch: CandidateBatch) -> np.ndarray:
        """The logits, with exact matches lifted to the top where the ranker disagrees."""
        logits, first = self.logits(batch), exact_matches(batch)
        if SUPPORT in batch.features:
            logits += _OUTRANKED_WEIGHT * outranked(batch)
        best = batch.highest(np.where(first, logits, _LOWEST))
        rival = batch.highest(np.where(first, _LOWEST, logits))
        # Equal candidates must tie exactly, whatever order the matrix products summed in.
        return np.round(logits + first * np.maximum(0, rival + 0.01 - best), 6)

    def logits(self, batch: CandidateBatch) -> np.ndarray:
        logits = self.linear(batch)
        for correction in self.corrections:
            earlier = logits if correction.from_labels else self.linear(batch, from_labels=False)
            logits = logits + correction(batch, earlier)
        return logits

    def linear(self, batch: CandidateBatch, *, from_labels: bool = True) -> np.ndarray:
        terms = [(self.nil, batch.entity == NIL)] + [
            (weights, batch.features[name])
            for name, weights in self.weights.items()
            if from_labels or not feature_named(name).needs_labels
        ]
        for_names, for_descriptions = np.zeros((2, len(batch.phrase)))
        for (short, long), values in terms:
            if (short or long) and values.any():
                for_names += short * values
                for_descriptions += long * values
        share = descriptiveness(batch)
        return (
            _EXACT_WEIGHT * exact_matches(batch)
            + for_names
            + share * (for_descriptions - for_names)
        )

    def to_json(self) -> dict[str, Any]:
        corrections = [
            {_STORED_AS.get(k, k): np.asarray(v).tolist() for k, v in vars(correction).items()}
            for correction in self.corrections
        ]
        return {"weights": self.weights, "nil": self.nil, "corrections": corrections}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        arrays = ("centre", "scale", "linear", "hidden", "bias", "output")
        corrections = [
            Correction(
                c["features"], c["with_use"], c["longest"], *(np.array(c[a]) for a in arrays)
            )
            for c in stored["corrections"]
        ]
        return cls(stored["weights"], stored["nil"], corrections)
