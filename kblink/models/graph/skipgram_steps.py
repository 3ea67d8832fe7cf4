"""What the two batched skip-grams share: their negative samples and the size of their steps."""

from typing import Any

NOISE_NODES = 12
"""The nodes of a walk share so many negative samples, so that scoring is one matrix product."""
NOISE_POWER = 0.75
"""A node is drawn as a negative sample by this power of its count in the walks."""
MAX_STEPS_AT_ONCE = 2
"""A node may recur in a walk or a batch, and all its steps at once would diverge."""
ROUNDS = 20
"""Training is cut into rounds, each with a loss and a checkpoint."""


def step_size(learning_rate: float, share_done: Any) -> Any:
    """The step size, which falls in a line to a hundredth. The share is a number or an array."""
    return learning_rate * (1 - 0.99 * share_done)
