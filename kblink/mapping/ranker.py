"""The ranker: default weights over the channels' features, and the corrections that it learns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kblink.mapping.channels import CHANNELS
from kblink.mapping.slate import NIL, Slate

FEATURES = {name: f for channel in CHANNELS.values() for name, f in channel.features.items()}

_SIMILARITY_TOTAL = {"short": 30.0, "long": 36.0}
_NIL_SIMILARITY = {"short": 0.5, "long": 0.3}
_DECISIVE_WEIGHT = 3.0
_NAME_WORDS, _DESCRIPTION_WORDS = 3, 8


def decisive(slate: Slate) -> np.ndarray:
    """The rows that outrank all others: labelled with this very text, else named exactly so."""
    absent = np.zeros(len(slate.phrase))
    labelled = slate.features.get("label_share", absent) > 0
    scope = slate.features.get("same_text", absent)
    return np.where(
        slate.highest(labelled), labelled, (scope > 0) & (scope == slate.highest(scope))
    )


def default_logits(slate: Slate, *, with_use: bool = True) -> np.ndarray:
    """A blend of two linear models, by the phrase's length and by how little it is like a name."""
    likeness = slate.highest(slate.features.get("words_names", np.zeros(len(slate.phrase))))
    long = np.clip((slate.words - _NAME_WORDS) / (_DESCRIPTION_WORDS - _NAME_WORDS), 0, 1)
    long = long * np.clip((0.75 - likeness) / 0.25, 0, 1)
    logits = _DECISIVE_WEIGHT * decisive(slate)
    for length, share in (("short", 1 - long), ("long", long)):
        weights = {name: getattr(FEATURES[name], length) for name in slate.features}
        similarities = sum(w for name, w in weights.items() if FEATURES[name].similarity)
        total = _SIMILARITY_TOTAL[length]
        linear = total * _NIL_SIMILARITY[length] * (slate.entity == NIL)
        for name, weight in weights.items():
            if weight and (with_use or not FEATURES[name].about_use):
                scale = total / similarities if FEATURES[name].similarity else 1
                linear = linear + weight * scale * slate.features[name]
        logits = logits + share * linear
    return logits


def inputs(slate: Slate, features: Sequence[str], earlier: np.ndarray) -> np.ndarray:
    """What a correction sees: features, each similarity's gap to the best, and earlier logits."""
    own = [slate.features[name] for name in features]
    similarities = [slate.features[name] for name in features if FEATURES[name].similarity]
    gaps = [values - slate.highest(values) for values in [*similarities, earlier]]
    general = [earlier, decisive(slate), slate.entity == NIL, np.log1p(slate.words)]
    return np.column_stack(own + gaps + general)


@dataclass(frozen=True)
class Correction:
    """A linear term and one hidden layer, added to the logits."""

    features: list[str]
    with_use: bool
    """Whether it learnt from real use, and so saw the features about use."""
    longest: float
    """The longest phrases that it learnt from. It fades out beyond them."""
    centre: np.ndarray
    scale: np.ndarray
    linear: np.ndarray
    hidden: np.ndarray
    bias: np.ndarray
    output: np.ndarray

    def __call__(self, slate: Slate, earlier: np.ndarray) -> np.ndarray:
        standard = (inputs(slate, self.features, earlier) - self.centre) * self.scale
        change = standard @ self.linear + np.tanh(standard @ self.hidden + self.bias) @ self.output
        return change * np.clip(3 - 2 * slate.words / self.longest, 0, 1)

    def to_json(self) -> dict[str, Any]:
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        arrays = ("centre", "scale", "linear", "hidden", "bias", "output")
        return cls(**stored | {name: np.array(stored[name]) for name in arrays})


def raw_logits(slate: Slate, corrections: Sequence[Correction]) -> np.ndarray:
    logits = default_logits(slate)
    for correction in corrections:
        earlier = logits if correction.with_use else default_logits(slate, with_use=False)
        logits = logits + correction(slate, earlier)
    return logits


def rank(slate: Slate, corrections: Sequence[Correction]) -> np.ndarray:
    """The logits, with the decisive rows lifted to the top where the ranker disagrees."""
    logits, first = raw_logits(slate, corrections), decisive(slate)
    best = slate.highest(np.where(first, logits, -np.inf))
    rival = slate.highest(np.where(first, -1e9, logits))
    lifted = np.where(
        first, logits + np.maximum(0, rival + 0.01 - np.where(first, best, 0)), logits
    )
    # Equal candidates must tie exactly, whatever order the matrix products summed in.
    return np.round(lifted, 6)
