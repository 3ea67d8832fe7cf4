"""A step's share of its machine, as a Dagster resource."""

import dagster as dg

from kblink.training.devices import available_threads


class ComputeResource(dg.ConfigurableResource):
    """The cores of the machine that runs a step."""

    threads: int = 0
    """Threads for a step. 0 is `OMP_NUM_THREADS`, else every core."""

    def thread_count(self) -> int:
        return self.threads or available_threads()
