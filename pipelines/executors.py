"""The executors that run steps: in this process, in local processes or on Celery."""

from collections.abc import Iterator
from multiprocessing import forkserver
from typing import Any

import dagster as dg

from kblink.pipelines import cluster
from kblink.pipelines.recovery import supervised
from kblink.training.devices import available_threads
from kblink.workspace.config import Workspace

# Steps are forked from a process that has these loaded, which saves each of them seconds.
# torch is not among them, since only steps that take minutes need it.
# A name that cannot be imported is passed over.
_PRELOADED = [
    *("kblink.pipelines.jobs", "kblink.engine.answerer", "dagster._core.storage.base_storage"),
    "dagster._core.executor.multiprocess",
    *("matplotlib.figure", "pandas", "pyarrow.dataset", "scipy.optimize", "numba"),
]


class _Supervised(dg.Executor):
    """Another executor, run under `supervised`. No other hook lasts as long as a run's process."""

    def __init__(self, inner: dg.Executor, workspace: Workspace) -> None:
        self._inner, self._workspace = inner, workspace

    def __getattr__(self, name: str) -> Any:
        """Celery's loop reads its settings from the run's executor, which is this one."""
        return getattr(self._inner, name)

    @property
    def retries(self) -> Any:
        return self._inner.retries

    @property
    def step_dependency_config(self) -> Any:
        return self._inner.step_dependency_config

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with supervised(self._workspace, plan_context.instance, plan_context.run_id):
            yield from self._inner.execute(plan_context, execution_plan)


def executor(workspace: Workspace, name: str) -> dg.ExecutorDefinition:
    inner = _plain(name)

    def create(context: dg.InitExecutorContext) -> dg.Executor:
        assert inner.executor_creation_fn is not None
        return _Supervised(inner.executor_creation_fn(context), workspace)

    schema: Any = inner.config_schema
    return dg.ExecutorDefinition(inner.name, schema, inner.get_requirements, create)


def start_forkserver(name: str) -> None:
    """Start the process that steps are forked from, to load while the run is being prepared."""
    if name not in ("celery", "in-process"):
        forkserver.set_forkserver_preload(_PRELOADED)
        forkserver.ensure_running()


def _plain(name: str) -> dg.ExecutorDefinition:
    if name == "celery":
        return cluster.executor()
    if name == "in-process":
        return dg.in_process_executor
    return dg.multiprocess_executor.configured(
        {
            # A training step may take every core, so more than one beside it would only slow it.
            "max_concurrent": min(2, available_threads()),
            "start_method": {"forkserver": {"preload_modules": _PRELOADED}},
        }
    )
