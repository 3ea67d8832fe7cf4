"""The size of batches: larger on a GPU, and smaller again when its memory runs out."""

import gc
from collections.abc import Callable

import numpy as np
import torch

from kblink.errors import KblinkError

_MAX_BATCH, _MIN_STEPS = 1024, 100


def batch_size(on_cpu: int, examples: int, device: torch.device) -> int:
    """The batch size on this device: larger on a GPU, if that leaves an epoch enough steps."""
    if device.type == "cpu":
        return on_cpu
    return max(on_cpu, min(_MAX_BATCH, examples // _MIN_STEPS))


class BatchSplitter:
    """Splits batches once the GPU runs out of memory, halving their size until they fit."""

    def __init__(self, progress: Callable[[str], None]) -> None:
        self._progress = progress
        self._limit: int | None = None

    def learn(self, step: Callable[[np.ndarray], float], rows: np.ndarray) -> float:
        """Take a training step on the rows, or one on each part of them. Returns the mean loss."""
        done, mean = 0, 0.0
        while done < len(rows):
            part = rows[done:][: self._limit]
            try:
                mean += step(part) * (len(part) / len(rows))
            except torch.OutOfMemoryError:
                if len(part) == 1:
                    raise KblinkError(
                        "The GPU has no memory for even one example. Free some, or use "
                        "`--set device=cpu`."
                    ) from None
                self._limit = (len(part) + 1) // 2
            else:
                done += len(part)
                continue
            # Only here, past the handler, has the traceback let go of the step's tensors.
            gc.collect()
            torch.cuda.empty_cache()
            self._progress(f"out of GPU memory: going on with batches of {self._limit}")
        return mean
