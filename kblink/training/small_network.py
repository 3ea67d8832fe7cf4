"""Training a linear term and one hidden layer by L-BFGS, for the ranker and for the detector.

The weights are one flat array: the linear term, which may end with an intercept, then the hidden
layer, its bias and its output. Inputs are standardised, and have a row for each feature.
"""

from collections.abc import Callable

import numpy as np

Layers = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Gives the loss of the network's outputs, and its gradient by each."""


def standardisation(seen: np.ndarray, least_spread: float) -> tuple[np.ndarray, np.ndarray]:
    """The centre and scale of each column. One that never varies is left out, by a scale of 0."""
    spread = seen.std(axis=0)
    return seen.mean(axis=0), np.where(spread > 1e-6, 1 / np.maximum(spread, least_spread), 0)


def fit_layers(
    start: np.ndarray, inputs: np.ndarray, loss: Loss, penalty: np.ndarray | float, iterations: int
) -> Layers:
    from scipy.optimize import minimize
    from threadpoolctl import threadpool_limits

    arguments, options = (inputs, loss, penalty), {"maxiter": iterations}
    with threadpool_limits(1, "blas"):  # On many small products, its threads mostly spin.
        found = minimize(objective, start, arguments, "L-BFGS-B", jac=True, options=options)
    return _layers(found.x, len(inputs))


def objective(
    weights: np.ndarray, inputs: np.ndarray, loss: Loss, penalty: np.ndarray | float
) -> tuple[float, np.ndarray]:
    """The loss with a Gaussian prior on each weight, and its gradient."""
    linear, hidden, bias, output = _layers(weights.astype(inputs.dtype), len(inputs))
    linear, intercept = np.split(linear, [len(inputs)])
    sums = np.vstack([linear, hidden.T]) @ inputs
    active = np.tanh(sums[1:] + bias[:, None])
    value, error = loss(sums[0] + intercept.sum() + output @ active)
    error = error.astype(inputs.dtype)
    slopes = np.vstack([error, (1 - active**2) * error * output[:, None]])
    layer, totals = inputs @ slopes.T, slopes.sum(axis=1)
    gradient = [layer[:, 0], totals[: len(intercept)], layer[:, 1:].ravel(), totals[1:]]
    prior = penalty * weights
    return float(value + prior @ weights / 2), np.concatenate([*gradient, active @ error]) + prior


def _layers(weights: np.ndarray, width: int) -> Layers:
    units = (len(weights) - width) // (width + 2)
    linear, hidden, bias, output = np.split(weights, [-(width + 2) * units, -2 * units, -units])
    return linear, hidden.reshape(width, units), bias, output
