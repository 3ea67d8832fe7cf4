"""Recording a training step as a CUDA graph. A small model's step is mostly launching kernels."""

import gc
from collections.abc import Callable

import torch
from torch import Tensor

from kblink.training.fused_kernels import warn_of_fallback

_Recording = tuple[torch.cuda.CUDAGraph, Tensor, Tensor]


class CudaGraphStep:
    """A training step, recorded once for each shape of batch and then replayed.

    The step must wait for no result, and nothing but its arguments may decide its shapes. Once a
    recording has failed, every step runs as it is.
    """

    def __init__(self, step: Callable[[Tensor, int], Tensor]) -> None:
        self._step, self._can_record = step, True
        self._recorded: dict[tuple[int, int], _Recording] = {}
        self._seen: set[tuple[int, int]] = set()
        gc.collect()  # Freeing an earlier model's graphs would spoil a recording.

    def __call__(self, rows: Tensor, width: int) -> Tensor:
        """Train on these rows, cut to this width, and return the loss."""
        try:
            return self._run(rows, width)
        except torch.OutOfMemoryError:
            self._recorded.clear()
            raise

    def _run(self, rows: Tensor, width: int) -> Tensor:
        shape = len(rows), width
        with torch.cuda.device_of(rows):
            # The libraries set themselves up in a shape's first step, which cannot be recorded.
            if self._can_record and shape in self._seen and shape not in self._recorded:
                try:
                    self._recorded[shape] = self._record(rows, width)
                except torch.OutOfMemoryError:  # A smaller batch may still be recorded.
                    raise
                except Exception as error:  # A fault of the step itself shows again below.
                    warn_of_fallback("recording a CUDA graph", error)
                    self._can_record, self._recorded = False, {}
            if shape not in self._recorded:
                loss = self._step(rows, width)
                self._seen.add(shape)
                return loss
            graph, slot, loss = self._recorded[shape]
            slot.copy_(rows)
            graph.replay()
            return loss

    def _record(self, rows: Tensor, width: int) -> _Recording:
        if not self._recorded:  # Graphs share their memory only if they are recorded on one stream.
            self._memory = torch.cuda.graph_pool_handle()
            self._stream = torch.cuda.Stream(rows.device)
        graph, slot = torch.cuda.CUDAGraph(), rows.clone()
        generator = torch.cuda.default_generators[rows.device.index]
        spare, stream = generator.clone_state(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, self._memory, self._stream):
                return graph, slot, self._step(slot, width)
        except Exception:  # torch may leave its stream and its generator as if still recording.
            torch.cuda.set_stream(stream)
            generator.graphsafe_set_state(spare)
            raise
