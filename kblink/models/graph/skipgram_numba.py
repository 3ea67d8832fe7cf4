"""Skip-gram a walk at a time, compiled for one core (Kartsaklis et al. 2018, eq. 1).

The nodes of a walk share their negative samples, so that a step is three small matrix products.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from kblink.kernels.compiled import compiled
from kblink.kernels.ragged import pieces
from kblink.models.graph.skipgram_steps import (
    MAX_STEPS_AT_ONCE,
    NOISE_NODES,
    NOISE_POWER,
    ROUNDS,
    step_size,
)
from kblink.models.graph.walks import END
from kblink.training.array_checkpoints import ArrayCheckpoint

_WALKS_TOGETHER = 100_000
_WALKS_PER_LOSS = 16
"""The loss is measured on one walk in so many, as its logarithms take as long as the step."""


def train(
    walks: np.ndarray,
    nodes: int,
    *,
    dimensions: int,
    window: int,
    negative: int,
    epochs: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path,
    progress: Callable[[str], None],
) -> tuple[np.ndarray, list[float]]:
    """Each node's vector, and each round's loss."""
    random, counts = np.random.default_rng(seed), np.bincount(walks[walks != END], minlength=nodes)
    order = np.concatenate([random.permutation(len(walks)).astype(np.int32) for _ in range(epochs)])
    saved = ArrayCheckpoint(checkpoint)
    state = saved.load() or _untrained(nodes, dimensions, random)
    cumulative = np.cumsum(counts**NOISE_POWER)
    rounds = np.array_split(np.arange(len(order)), min(ROUNDS, len(order)))
    for number, steps in list(enumerate(rounds))[len(state["losses"]) :]:
        random, losses = np.random.default_rng([seed, number]), []
        for part in pieces(steps, _WALKS_TOGETHER):
            noise = _drawn(cumulative, len(part) * NOISE_NODES, random).reshape(len(part), -1)
            rates = step_size(learning_rate, part / len(order))
            tables = state["nodes"], state["contexts"]
            losses.append(descend(*tables, walks[order[part]], noise, rates, window, negative))
        state["losses"] = np.append(state["losses"], round(float(np.mean(losses)), 4))
        saved.save(state)
        progress(f"round {number + 1} of {len(rounds)}, loss {state['losses'][-1]:.3f}")
    return state["nodes"], state["losses"].tolist()


def _untrained(nodes: int, dimensions: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    vectors = random.random((nodes, dimensions), np.float32)
    vectors -= 0.5
    vectors *= 2 / dimensions
    return {"nodes": vectors, "contexts": np.zeros_like(vectors), "losses": np.empty(0)}


def _drawn(cumulative: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Nodes drawn by their cumulative weights. Sorted draws are found several times as fast."""
    return random.permutation(
        cumulative.searchsorted(np.sort(random.random(size)) * cumulative[-1])
    )


def _rows(table: np.ndarray, used: np.ndarray) -> np.ndarray:
    rows = np.empty((len(used), table.shape[1]), np.float32)
    for at in range(len(used)):
        source, target = table[used[at]], rows[at]  # Only a loop over two rows is vectorised.
        for column in range(len(source)):
            target[column] = source[column]
    return rows


def _add(table: np.ndarray, used: np.ndarray, steps: np.ndarray) -> None:
    for at in range(len(used)):
        times = 0
        for other in used:
            times += other == used[at]
        source, target = steps[at], table[used[at]]
        share = np.float32(min(1, MAX_STEPS_AT_ONCE / times))
        for column in range(len(source)):
            target[column] += share * source[column]


@compiled(calls=[_rows, _add], fastmath=True, error_model="numpy")
def descend(
    nodes: np.ndarray,
    contexts: np.ndarray,
    walks: np.ndarray,
    noise: np.ndarray,
    rates: np.ndarray,
    window: int,
    negative: int,
) -> float:
    """Take a step down eq. 1, with negative sampling, for each walk. Returns a pair's mean loss."""
    loss, pairs = 0.0, 1e-9
    for number in range(len(walks)):
        walk = walks[number][walks[number] != END]
        context_ids = np.concatenate((walk, noise[number]))
        is_measured = number % _WALKS_PER_LOSS == 0
        node_rows, context_rows = _rows(nodes, walk), _rows(contexts, context_ids)
        scores = node_rows @ context_rows.T
        slopes = np.zeros_like(scores)
        for at in range(len(walk)):
            total = 0.0
            for other in range(len(context_ids)):
                if other >= len(walk):
                    weight, sign = total * negative / noise.shape[1], -1
                elif 0 < abs(at - other) <= window:
                    # How often the two meet in word2vec, which draws each window's width at random.
                    weight, sign = (window + 1 - abs(at - other)) / window, 1
                    total += weight
                else:
                    continue
                odds = np.exp(np.float32(min(30, max(-30, sign * scores[at, other]))))
                slopes[at, other] = rates[number] * weight * sign / (1 + odds)
                if is_measured:
                    loss += weight * np.log1p(1 / odds)
            pairs += total * is_measured
        _add(nodes, walk, slopes @ context_rows)
        _add(contexts, context_ids, slopes.T @ node_rows)
    return loss / pairs
