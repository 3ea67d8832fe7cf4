"""The compute device, as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from kblink.training.devices import available_threads, claim_device
from kblink.workspace.config import Workspace


class ComputeResource(dg.ConfigurableResource):
    """The cores and GPUs of the machine that runs a step."""

    threads: int = 0
    """Threads for a step. 0 is `OMP_NUM_THREADS`, else every core."""

    def thread_count(self) -> int:
        return self.threads or available_threads()

    @contextmanager
    def device(self, workspace: Workspace, setting: str) -> Iterator[str]:
        with claim_device(setting, workspace.lock, self.thread_count()) as device:
            yield device
