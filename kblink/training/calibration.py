"""From a model's score to the probability that its answer is right, and to what to accept."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

NEVER = 1.01
_PRIOR_STRENGTH = 2.0
_LEAST_ACCEPTED = 0.5


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def logit(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))


@dataclass(frozen=True)
class Calibration:
    """Platt scaling of a logit, and the confidence from which answers meet the precision target."""

    slope: float
    intercept: float
    threshold: float

    @classmethod
    def untested(cls, precision: float) -> Self:
        """The identity calibration, for a model with nothing to fit on.

        Confidences spread evenly between this threshold and 1 have the target as their mean.
        """
        return cls(1.0, 0.0, max(0.5, 2 * precision - 1))

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        return sigmoid(self.slope * logits + self.intercept)

    def confirmed_by(self, logits: np.ndarray, precision: float) -> Self:
        """Raise the threshold until the mean confidence of these answers meets the target too.

        Among many thresholds, some low one looks good enough by luck. The fitted curve is steadier.
        """
        confidence = np.sort(self.confidence(logits))[::-1]
        enough = np.cumsum(confidence) >= precision * np.arange(1, len(confidence) + 1)
        lowest = float(confidence[enough][-1]) if enough.any() else precision
        return replace(self, threshold=max(self.threshold, min(lowest, precision)))

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        right: np.ndarray,
        precision: float,
        acceptable: np.ndarray | slice = slice(None),
    ) -> Self:
        """Fit on answers that the model did not train on. With few, it stays near the identity.

        The threshold rests on the `acceptable` ones alone.
        """
        from scipy.optimize import minimize

        logits, right = np.asarray(logits, dtype=float), np.asarray(right, dtype=float)

        def loss(line: np.ndarray) -> float:
            scaled = line[0] * logits + line[1]
            prior = _PRIOR_STRENGTH * ((line[0] - 1) ** 2 + line[1] ** 2 / 4)
            return float(np.sum(np.logaddexp(0, scaled) - right * scaled) + prior)

        slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(0.05, None), (None, None)]).x
        confidence = sigmoid(slope * logits + intercept)
        threshold = _threshold(confidence[acceptable], right[acceptable], precision)
        fitted = cls(float(slope), float(intercept), threshold)
        return fitted.confirmed_by(logits[acceptable], precision)


def _threshold(confidence: np.ndarray, right: np.ndarray, precision: float) -> float:
    """The lowest confidence above which precision, less one standard error, meets the target.

    Where the sample is too small to show that, the target itself is the threshold: calibrated
    answers that each meet it also meet it together. A sample that refutes this accepts nothing.
    """
    order = np.argsort(-confidence, kind="stable")
    confidence, n = confidence[order], np.arange(1, len(order) + 1)
    observed = np.cumsum(right[order]) / n
    error = np.sqrt(precision * (1 - precision) / n)
    last_of_its_value = np.diff(confidence, append=-1.0) != 0
    meets = last_of_its_value & (observed - error >= precision) & (confidence >= _LEAST_ACCEPTED)
    if meets.any():
        return float(confidence[meets][-1])
    sure = np.flatnonzero(confidence >= precision)
    refuted = len(sure) > 0 and observed[sure[-1]] + 2 * error[sure[-1]] < precision
    return NEVER if refuted else precision
