"""A small network that adds to the logit of a proposal, and its training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from kblink.training.calibration import sigmoid
from kblink.training.small_network import fit_layers, standardisation

_HIDDEN, _MEMBERS, _ITERATIONS = 8, 3, 200
_ARRAYS = ("centre", "scale", "linear", "hidden", "bias", "output")
_DIGITS = 4


@dataclass(frozen=True)
class Scorer:
    """A linear term and one hidden layer. A feature that is newer than it has no weight."""

    features: list[str]
    centre: np.ndarray
    scale: np.ndarray
    linear: np.ndarray
    """Its last entry is the intercept."""
    hidden: np.ndarray
    bias: np.ndarray
    output: np.ndarray

    def __call__(self, rows: Sequence[Mapping[str, float]]) -> np.ndarray:
        standard = (_matrix(rows, self.features) - self.centre) * self.scale
        # Not a matrix product, whose last digits would depend on the size of the batch.
        active = np.tanh(np.einsum("rf,fh->rh", standard, self.hidden) + self.bias)
        linear = (standard * self.linear[:-1]).sum(axis=1) + self.linear[-1]
        return linear + (active * self.output).sum(axis=1)

    def to_json(self) -> dict[str, Any]:
        arrays = {name: np.round(getattr(self, name), _DIGITS).tolist() for name in _ARRAYS}
        return {"features": self.features} | arrays

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["features"], *(np.array(stored[name]) for name in _ARRAYS))

    @classmethod
    def of_weights(cls, weights: Mapping[str, float]) -> Self:
        """A weighted sum of some features."""
        ones, linear = np.ones(len(weights)), np.array([*weights.values(), 0.0])
        return cls(
            list(weights), 0 * ones, ones, linear, 0 * ones[:, None], np.zeros(1), np.zeros(1)
        )

    @classmethod
    def fit(
        cls,
        rows: Sequence[Mapping[str, float]],
        right: np.ndarray,
        earlier: np.ndarray,
        penalty: float,
        weights: np.ndarray | float = 1.0,
    ) -> Self:
        """Learn what to add to the `earlier` logits. It is the mean of a few networks."""
        features = sorted({name for row in rows for name in row})
        seen = _matrix(rows, features)
        centre, scale = standardisation(seen, 0.25)
        standard, loss = (
            ((seen - centre) * scale).T,
            partial(cross_entropy, earlier, right, weights),
        )
        members, width = [], len(features)
        for seed in range(_MEMBERS):
            start = np.random.default_rng(seed).normal(0, 0.1, (width + 2) * _HIDDEN + width + 1)
            members.append(fit_layers(start, standard, loss, penalty, _ITERATIONS))
        linear, hidden, bias, output = zip(*members, strict=True)
        joined = np.hstack(hidden), np.hstack(bias), np.hstack(output) / _MEMBERS
        return cls(features, centre, scale, np.mean(linear, axis=0), *joined)


def _matrix(rows: Sequence[Mapping[str, float]], features: Sequence[str]) -> np.ndarray:
    zeros = [0.0] * len(features)
    return np.array([list(map(row.get, features, zeros)) for row in rows]).reshape(-1, len(zeros))


def cross_entropy(
    earlier: np.ndarray, right: np.ndarray, weights: np.ndarray | float, change: np.ndarray
) -> tuple[float, np.ndarray]:
    """The weighted cross-entropy, and its gradient by each logit's change."""
    logits = earlier + change
    value = np.sum(weights * (np.logaddexp(0, logits) - right * logits))
    return value, weights * (sigmoid(logits) - right)
