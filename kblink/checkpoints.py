"""Saving the state of a training loop after an epoch, so that a killed step resumes there."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer


def save_checkpoint(
    path: Path | None,
    modules: Sequence[nn.Module],
    optimisers: Sequence[Optimizer],
    notes: dict[str, Any],
) -> None:
    if path is None:
        return
    values: dict[str, Any] = {}
    for number, module in enumerate(modules):
        values |= {f"module{number}/{key}": value for key, value in module.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for parameter, state in optimiser.state_dict()["state"].items():
            values |= {f"optimiser{number}/{parameter}/{key}": state[key] for key in state}
    tensors = {key: v.detach().cpu().clone() for key, v in values.items() if isinstance(v, Tensor)}
    numbers = {key: value for key, value in values.items() if key not in tensors}
    draft = path.with_suffix(".draft")
    save_file(tensors, draft, {"notes": json.dumps(notes), "numbers": json.dumps(numbers)})
    draft.replace(path)


def load_checkpoint(
    path: Path | None, modules: Sequence[nn.Module], optimisers: Sequence[Optimizer]
) -> dict[str, Any] | None:
    """Restore the modules and optimisers, and return the notes; None if there is no sound file."""
    if path is None or not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata()
        values = load_file(path) | json.loads(header["numbers"])
    except SafetensorError:
        return None

    def under(prefix: str) -> dict[str, Any]:
        return {key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)}

    for number, module in enumerate(modules):
        module.load_state_dict(under(f"module{number}/"))
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, Any]] = {}
        for key, value in under(f"optimiser{number}/").items():
            parameter, name = key.split("/")
            state.setdefault(int(parameter), {})[name] = value
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return json.loads(header["notes"])
