"""Checkpoints of the training loops that hold NumPy arrays, and how often any is saved."""

import time
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from kblink.system.atomic import replacing

_LARGE, _WORK_PER_SAVE = 1_000_000, 30


def next_save(started: float, parameters: int) -> float:
    """When to save again, after a save that began at `started` on the monotonic clock.

    An epoch can be quicker than writing a large model, so such a model is saved less often.
    """
    return started + (time.monotonic() - started) * _WORK_PER_SAVE * (parameters > _LARGE)


class ArrayCheckpoint:
    """Saves and restores named arrays."""

    def __init__(self, path: Path) -> None:
        self._path, self._due = path, 0.0

    def save(self, arrays: dict[str, np.ndarray]) -> None:
        if (started := time.monotonic()) >= self._due:
            with replacing(self._path) as draft:
                save_file(arrays, draft)
            self._due = next_save(started, sum(array.size for array in arrays.values()))

    def load(self) -> dict[str, np.ndarray]:
        """What a killed attempt saved, or nothing."""
        try:
            return load_file(self._path)
        except (FileNotFoundError, SafetensorError):
            return {}
