"""Skip-gram in batches, on any device (Kartsaklis et al. 2018, eq. 1)."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus

from kblink.models.graph.skipgram_steps import (
    MAX_STEPS_AT_ONCE,
    NOISE_NODES,
    NOISE_POWER,
    ROUNDS,
    step_size,
)
from kblink.models.graph.walks import END
from kblink.training.batches import BatchSplitter
from kblink.training.checkpoints import Checkpoint
from kblink.training.precision import mixed_precision

_MAX_BATCH, _MIN_STEPS = {"cpu": 128, "cuda": 4096}, 400


class Skipgram(nn.Module):
    def __init__(self, nodes: int, dimensions: int, window: int, negative: int) -> None:
        super().__init__()
        self.window, self.negative = window, negative
        self.nodes = nn.Buffer(torch.empty(nodes, dimensions).uniform_(-1, 1) / dimensions)
        self.contexts = nn.Buffer(torch.zeros(nodes, dimensions))

    def loss(self, nodes: Tensor, contexts: Tensor, present: Tensor) -> Tensor:
        """Eq. 1 with negative sampling, summed. Each walk's contexts end with its noise."""
        length = present.shape[1]
        weights = self._window_weights(present) * (present[:, :, None] & present[:, None])
        # On a CPU, converting these small matrices costs more than it saves.
        with mixed_precision(nodes.device) if nodes.is_cuda else nullcontext():
            scores = nodes @ contexts.mT
        near, far = scores.float().split([length, contexts.shape[1] - length], dim=2)
        attraction = (weights * softplus(-near)).sum()
        repulsion = (weights.sum(dim=2) * softplus(far).mean(dim=2)).sum()
        return attraction + self.negative * repulsion

    def descend(self, walks: Tensor, noise: Tensor, rate: float) -> float:
        """Take word2vec's steps for a whole batch, on only the rows it uses. Returns the loss."""
        tables, used = (self.nodes, self.contexts), (walks, torch.cat([walks, noise], dim=1))
        rows = [embedding(used[n].clamp(min=0), tables[n]).requires_grad_() for n in (0, 1)]
        loss = self.loss(rows[0], rows[1], walks != END)
        gradients = torch.autograd.grad(loss, rows)
        for table, nodes, gradient in zip(tables, used, gradients, strict=True):
            flat = nodes.flatten()
            steps = -rate / (torch.bincount(flat + 1)[flat + 1] / MAX_STEPS_AT_ONCE).clamp(min=1)
            table.index_add_(0, flat.clamp(min=0), gradient.flatten(0, 1).mul_(steps[:, None]))
        return loss.item()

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
    frequency = torch.bincount(walks[walks != END], minlength=nodes).double() ** NOISE_POWER
    cumulative = frequency.cumsum(dim=0) / frequency.sum()
    saved, splitter = Checkpoint(checkpoint, [model], []), BatchSplitter(progress)
    losses = (saved.load() or {"loss": []})["loss"]

    def learn(rate: float, rows: np.ndarray) -> float:
        draw = torch.rand(len(rows), NOISE_NODES, dtype=torch.double, device=device)
        batch = walks[rows].long(), torch.searchsorted(cumulative, draw).clamp(max=nodes - 1)
        about_pairs = batch[0].numel() * (window + 1)
        return model.descend(*batch, rate) / about_pairs

    steps = min(len(walks), max(_MIN_STEPS, len(walks) // _MAX_BATCH[device.type]))
    random = np.random.default_rng(seed)
    orders = (random.permutation(len(walks)).astype(np.int32) for _ in range(epochs))
    batches = [rows for order in orders for rows in np.array_split(order, steps)]
    in_a_round = math.ceil(len(batches) / ROUNDS)
    for first in range(len(losses) * in_a_round, len(batches), in_a_round):
        torch.manual_seed(seed + first)
        round_losses = []
        for step, rows in enumerate(batches[first : first + in_a_round], first):
            rate = step_size(learning_rate, step / len(batches))
            round_losses.append(splitter.learn(partial(learn, rate), rows))
        losses.append(round(float(np.mean(round_losses)), 4))
        saved.save({"loss": losses})
        progress(f"step {step + 1:,} of {len(batches):,}, loss {losses[-1]:.3f}")
    return model.nodes.cpu().numpy(), losses
