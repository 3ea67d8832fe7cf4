"""Training a network to choose among each mention's candidates and NIL."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from kblink.halving import Halving
from kblink.linking.arrays import owners, select

_DECAY = 0.7
_PATIENCE = 2
_SCORED_TOGETHER = 512
_LEAST_STEPS = 8


@dataclass(frozen=True)
class Choices:
    """The inputs of a network. Each mention's pairs lie between two offsets."""

    offsets: np.ndarray
    by_mention: Mapping[str, np.ndarray]
    by_pair: Mapping[str, np.ndarray]
    by_entity: Mapping[str, np.ndarray]
    """Rows that the pairs' `candidate` points to."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: np.ndarray) -> Self:
        offsets, pairs = select(self.offsets, rows)
        by_pair = {name: values[pairs] for name, values in self.by_pair.items()}
        by_entity = {}
        if self.by_entity:
            used, by_pair["candidate"] = np.unique(by_pair["candidate"], return_inverse=True)
            by_entity = {name: values[used] for name, values in self.by_entity.items()}
        by_mention = {name: values[rows] for name, values in self.by_mention.items()}
        return type(self)(offsets, by_mention, by_pair, by_entity)

    def tensors(self, like: Tensor) -> dict[str, Tensor]:
        """All inputs by name, with the mention of each pair as `row`."""
        arrays = {**self.by_mention, **self.by_pair, **self.by_entity, "row": owners(self.offsets)}
        return {
            name: torch.from_numpy(values).to(
                like.device, like.dtype if values.dtype.kind == "f" else torch.long
            )
            for name, values in arrays.items()
        }


@dataclass(frozen=True)
class Schedule:
    """How a network trains, and where it keeps its checkpoint."""

    epochs: int
    batch: int
    rate: float
    seed: int
    checkpoint: Path
    progress: Callable[[str], None]


def score(model: nn.Module, choices: Choices) -> np.ndarray:
    """A logit for each pair."""
    like = next(model.parameters())
    model.eval()
    with torch.inference_mode():
        parts = [
            model(choices.take(rows).tensors(like)).cpu().numpy()
            for rows in _split(np.arange(len(choices)), _SCORED_TOGETHER)
        ]
    return np.concatenate([np.zeros(0), *parts])


def listwise_loss(logits: Tensor, row: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy of the softmax over each mention's pairs, where any target will do."""

    def log_sum_exp(values: Tensor, of: Tensor) -> Tensor:
        zeros = logits.new_zeros(int(row[-1]) + 1)
        top = zeros.scatter_reduce(0, of, values.detach(), "amax", include_self=False)
        return top + zeros.index_add(0, of, (values - top[of]).exp()).log()

    return (log_sum_exp(logits, row) - log_sum_exp(logits[targets], row[targets])).mean()


def fit(
    model: nn.Module, train: Choices, dev: Choices, schedule: Schedule
) -> dict[str, list[float]]:
    """Train towards each pair's `target`, keep the epoch that is best on dev, return the losses."""
    like = next(model.parameters())
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    curves: dict[str, list[float]] = {"train": [], "dev": []}
    best = _copy(model)
    if schedule.checkpoint.exists():
        best, curves = _resume(schedule.checkpoint, model, optimiser)
    halving = Halving(schedule.progress)

    def learn(rows: np.ndarray) -> float:
        inputs = train.take(rows).tensors(like)
        loss = listwise_loss(model(inputs), inputs["row"], inputs["target"].bool())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    while len(train) and len(curves["train"]) < schedule.epochs and not _stalled(curves["dev"]):
        epoch = len(curves["train"])
        torch.manual_seed(schedule.seed + epoch)
        optimiser.param_groups[0]["lr"] = schedule.rate * _DECAY**epoch
        model.train()
        total = 0.0
        size = min(schedule.batch, max(1, len(train) // _LEAST_STEPS))
        for rows in _split(torch.randperm(len(train)).numpy(), size):
            total += halving.learn(learn, rows) * len(rows)
        curves["train"].append(total / len(train))
        if len(dev):
            arrays = score(model, dev), owners(dev.offsets), dev.by_pair["target"]
            curves["dev"].append(listwise_loss(*map(torch.from_numpy, arrays)).item())
        if not len(dev) or curves["dev"][-1] == min(curves["dev"]):
            best = _copy(model)
        _save(schedule.checkpoint, model, best, optimiser, curves)
        schedule.progress(f"epoch {epoch + 1}, loss {curves['train'][-1]:.3f}")
    model.load_state_dict(best)
    return curves


def _split(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _stalled(losses: list[float]) -> bool:
    return bool(losses) and len(losses) - 1 - int(np.argmin(losses)) >= _PATIENCE


def _copy(model: nn.Module) -> dict[str, Tensor]:
    return {name: values.detach().clone() for name, values in model.state_dict().items()}


def _save(
    path: Path,
    model: nn.Module,
    best: dict[str, Tensor],
    optimiser: torch.optim.Optimizer,
    curves: dict[str, list[float]],
) -> None:
    parts = {"last": model.state_dict(), "best": best, **optimiser.state_dict()["state"]}
    tensors = {f"{part}/{name}": parts[part][name] for part in parts for name in parts[part]}
    draft = path.with_suffix(".draft")
    save_file(tensors, draft, {"curves": json.dumps(curves)})
    draft.replace(path)


def _resume(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[dict[str, Tensor], dict[str, list[float]]]:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, values in load_file(path).items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = values.clone()
    model.load_state_dict(parts["last"])
    state = {int(part): values for part, values in parts.items() if part.isdigit()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    with safe_open(path, "pt") as file:
        return parts["best"], json.loads(file.metadata()["curves"])
