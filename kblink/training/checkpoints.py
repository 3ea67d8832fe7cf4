"""Saving the state of a training loop after an epoch, so that a killed step resumes there."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from kblink.system.atomic import replacing
from kblink.training.array_checkpoints import next_save


class Checkpoint:
    """Saves and restores these modules and optimisers. Without a path, it does nothing."""

    def __init__(
        self, path: Path | None, modules: Sequence[nn.Module], optimisers: Sequence[Optimizer]
    ) -> None:
        self._path, self._modules, self._optimisers = path, modules, optimisers
        self._due = 0.0

    def save(self, notes: dict[str, Any]) -> None:
        started = time.monotonic()
        if self._path is None or started < self._due:
            return
        values: dict[str, Any] = {}
        for number, module in enumerate(self._modules):
            values |= {f"module{number}/{key}": v for key, v in module.state_dict().items()}
        for number, optimiser in enumerate(self._optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                values |= {f"optimiser{number}/{parameter}/{key}": state[key] for key in state}
        tensors = {k: v.to("cpu", copy=True) for k, v in values.items() if isinstance(v, Tensor)}
        numbers = {key: value for key, value in values.items() if key not in tensors}
        with replacing(self._path) as draft:
            save_file(tensors, draft, {"notes": json.dumps(notes), "numbers": json.dumps(numbers)})
        self._due = next_save(started, sum(tensor.numel() for tensor in tensors.values()))

    def load(self) -> dict[str, Any] | None:
        """Restore the modules and optimisers, and return the notes; None without a sound file."""
        if self._path is None or not self._path.exists():
            return None
        try:
            with safe_open(self._path, "pt") as file:
                header = file.metadata()
            values = load_file(self._path) | json.loads(header["numbers"])
        except SafetensorError:
            return None

        def under(prefix: str) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}

        for number, module in enumerate(self._modules):
            module.load_state_dict(under(f"module{number}/"))
        for number, optimiser in enumerate(self._optimisers):
            state: dict[int, dict[str, Any]] = {}
            for key, value in under(f"optimiser{number}/").items():
                parameter, name = key.split("/")
                kept = value.clone() if isinstance(value, Tensor) else value
                state.setdefault(int(parameter), {})[name] = kept
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return json.loads(header["notes"])
