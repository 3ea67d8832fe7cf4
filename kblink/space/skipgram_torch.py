"""Skip-gram in large batches, for a GPU (Kartsaklis et al. 2018, eq. 1)."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from kblink.space.walks import END
from kblink.training.batches import Halving
from kblink.training.checkpoints import Checkpoint
from kblink.training.precision import mixed_precision

_MOST_STEPS_AT_ONCE = 4
"""A batch may hold a common node thousands of times, and that many steps at once would diverge."""
_LARGEST_BATCH, _LEAST_STEPS = 4096, 400
_NOISE_NODES = 32
"""The nodes of a walk share their negative samples, so that scoring is one matrix product."""
_NOISE_POWER = 0.75
_STEPS_IN_A_ROUND = 100


class Skipgram(nn.Module):
    def __init__(self, nodes: int, dimensions: int, window: int, negative: int) -> None:
        super().__init__()
        self.window, self.negative = window, negative
        self.nodes, self.contexts = nn.Embedding(nodes, dimensions), nn.Embedding(nodes, dimensions)
        nn.init.uniform_(self.nodes.weight, -1 / dimensions, 1 / dimensions)
        nn.init.zeros_(self.contexts.weight)

    def forward(self, walks: Tensor, noise: Tensor) -> Tensor:
        """Eq. 1 with negative sampling, summed over the pairs of a node and a context."""
        present, walks = walks != END, walks.clamp(min=0)
        weights = self._window_weights(walks) * (present[:, :, None] & present[:, None])
        with mixed_precision(walks.device):
            scores = self.nodes(walks) @ self.contexts(torch.cat([walks, noise], dim=1)).mT
        near, far = scores.float().split([walks.shape[1], noise.shape[1]], dim=2)
        attraction = (weights * softplus(-near)).sum()
        repulsion = (weights.sum(dim=2) * softplus(far).mean(dim=2)).sum()
        return attraction + self.negative * repulsion

    @torch.no_grad()
    def descend(self, walks: Tensor, noise: Tensor, rate: float) -> None:
        """Take word2vec's steps for a whole batch, from the gradients of `forward`."""
        for table, used in ((self.nodes, walks), (self.contexts, torch.cat([walks, noise], dim=1))):
            uses = torch.bincount(used.flatten() + 1, minlength=table.num_embeddings + 1)[1:]
            damping = (uses / _MOST_STEPS_AT_ONCE).clamp(min=1)[:, None]
            assert table.weight.grad is not None
            table.weight.addcdiv_(table.weight.grad, damping, value=-rate)

    def _window_weights(self, walks: Tensor) -> Tensor:
        """How often two positions meet in word2vec, which draws each window's width at random."""
        positions = torch.arange(walks.shape[1], device=walks.device)
        distance = (positions[:, None] - positions).abs()
        return (self.window + 1 - distance).clamp(min=0) * (distance > 0) / self.window


def train(
    walks: Tensor,
    nodes: int,
    *,
    dimensions: int,
    window: int,
    negative: int,
    epochs: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path | None = None,
    progress: Callable[[str], None] = print,
) -> tuple[np.ndarray, list[float]]:
    """Train on the device of the walks. Returns each node's vector, and each round's loss."""
    device = walks.device
    torch.manual_seed(seed)
    model = Skipgram(nodes, dimensions, window, negative).to(device)
    frequency = torch.bincount(walks[walks != END], minlength=nodes).double() ** _NOISE_POWER
    cumulative = frequency.cumsum(dim=0) / frequency.sum()
    saved, halving = Checkpoint(checkpoint, [model], []), Halving(progress)
    losses = (saved.load() or {"loss": []})["loss"]

    def learn(rate: float, rows: np.ndarray) -> float:
        luck = torch.rand(len(rows), _NOISE_NODES, dtype=torch.double, device=device)
        batch = walks[rows].long(), torch.searchsorted(cumulative, luck).clamp(max=nodes - 1)
        loss = model(*batch)
        model.zero_grad()
        loss.backward()
        model.descend(*batch, rate)
        return loss.item() / batch[0].numel() / (window + 1)  # About the loss of one pair.

    batches = _batches(len(walks), epochs, np.random.default_rng(seed))
    for first in range(len(losses) * _STEPS_IN_A_ROUND, len(batches), _STEPS_IN_A_ROUND):
        torch.manual_seed(seed + first)
        round_losses = []
        for step, rows in enumerate(batches[first : first + _STEPS_IN_A_ROUND], first):
            rate = learning_rate * (1 - 0.99 * step / len(batches))
            round_losses.append(halving.learn(partial(learn, rate), rows))
        losses.append(round(float(np.mean(round_losses)), 4))
        saved.save({"loss": losses})
        progress(f"step {step + 1:,} of {len(batches):,}, loss {losses[-1]:.3f}")
    return model.nodes.weight.detach().cpu().numpy(), losses


def _batches(walks: int, epochs: int, random: np.random.Generator) -> list[np.ndarray]:
    steps = min(walks, max(_LEAST_STEPS, walks // _LARGEST_BATCH))
    return [
        rows
        for _ in range(epochs)
        for rows in np.array_split(random.permutation(walks).astype(np.int32), steps)
    ]
