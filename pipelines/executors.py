"""Where steps run."""

import dagster as dg

from kblink.devices import available_threads

# Steps are forked from a process that has these loaded, which saves each of them seconds.
_PRELOADED = ["kblink.pipelines.jobs", "pandas", "pyarrow.dataset", "scipy.optimize"]


def executor(name: str) -> dg.ExecutorDefinition:
    if name == "in-process":
        return dg.in_process_executor
    return dg.multiprocess_executor.configured(
        {
            # A training step takes every core, so more than one beside it would only slow it.
            "max_concurrent": min(2, available_threads()),
            "start_method": {"forkserver": {"preload_modules": _PRELOADED}},
        }
    )
