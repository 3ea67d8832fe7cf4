"""Training a network to choose among each mention's candidates and NIL."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from kblink.kernels.ragged import owners, pieces
from kblink.models.k_ned.inputs import NetworkInputs
from kblink.training.batches import BatchSplitter, batch_size
from kblink.training.checkpoints import Checkpoint
from kblink.training.fused_kernels import check_fused_kernels
from kblink.training.precision import mixed_precision

_DECAY = 0.7
_PATIENCE = 2
_LEAST_STEPS = 8


@dataclass(frozen=True)
class Hyperparameters:
    """How a network trains, and where it keeps its checkpoint."""

    epochs: int
    batch: int
    rate: float
    seed: int
    checkpoint: Path
    progress: Callable[[str], None]


def score(model: nn.Module, inputs: NetworkInputs) -> np.ndarray:
    """A logit for each pair."""
    like = next(model.parameters())
    model.eval()
    with torch.inference_mode():
        parts = [model(chunk.tensors(like)).cpu().numpy() for chunk in inputs.chunks()]
    return np.concatenate([np.zeros(0), *parts])


def listwise_loss(logits: Tensor, row: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of the softmax over each mention's pairs, where any target will do."""

    def log_sum_exp(values: Tensor, of: Tensor) -> Tensor:
        zeros = logits.new_zeros(int(row[-1]) + 1)
        top = zeros.scatter_reduce(0, of, values.detach(), "amax", include_self=False)
        return top + zeros.index_add(0, of, (values - top[of]).exp()).log()

    return (log_sum_exp(logits, row) - log_sum_exp(logits[targets], row[targets])).mean()


def fit(
    model: nn.Module, train: NetworkInputs, dev: NetworkInputs, options: Hyperparameters
) -> dict[str, list[float]]:
    """Train towards each pair's `target`, keep the epoch that is best on dev, return the losses."""
    like = next(model.parameters())
    optimiser = torch.optim.Adam(model.parameters(), fused=check_fused_kernels(like.device))
    best, splitter = copy.deepcopy(model), BatchSplitter(options.progress)
    checkpoint = Checkpoint(options.checkpoint, [model, best], [optimiser])
    curves = checkpoint.load() or {"train": [], "dev": []}
    dev_targets = dev.by_pair["target"] if len(dev) else None
    train, dev = train.to(like.device), dev.to(like.device)
    batch = batch_size(options.batch, len(train), like.device)
    rate = options.rate * (batch / options.batch) ** 0.5

    def learn(rows: np.ndarray) -> float:
        inputs = train.take(rows).tensors(like)
        with mixed_precision(like.device) if like.is_cuda else nullcontext():
            logits = model(inputs)
        loss = listwise_loss(logits.to(like.dtype), inputs["row"], inputs["target"].bool())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    while len(train) and len(curves["train"]) < options.epochs and not _stalled(curves["dev"]):
        epoch = len(curves["train"])
        torch.manual_seed(options.seed + epoch)
        optimiser.param_groups[0]["lr"] = rate * _DECAY**epoch
        model.train()
        total = 0.0
        size = min(batch, max(1, len(train) // _LEAST_STEPS))
        for rows in pieces(torch.randperm(len(train)).numpy(), size):
            total += splitter.learn(learn, rows) * len(rows)
        curves["train"].append(total / len(train))
        if len(dev):
            arrays = score(model, dev), owners(dev.offsets), dev_targets
            curves["dev"].append(listwise_loss(*map(torch.from_numpy, arrays)).item())
        if not len(dev) or curves["dev"][-1] == min(curves["dev"]):
            best.load_state_dict(model.state_dict())
        checkpoint.save(curves)
        options.progress(f"epoch {epoch + 1}, loss {curves['train'][-1]:.3f}")
    model.load_state_dict(best.state_dict())
    return curves


def _stalled(losses: list[float]) -> bool:
    return bool(losses) and len(losses) - 1 - int(np.argmin(losses)) >= _PATIENCE
