"""Running a build from outside the UI, in the workspace's own Dagster instance."""

import dagster as dg

from kblink.assets.graph import is_built
from kblink.errors import KblinkError
from kblink.pipelines.jobs import build_job
from kblink.workspace.config import Workspace

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_build(workspace: Workspace, kb: str, until: str = "release") -> None:
    # Starting a process for each step is most of the cost of a build with nothing to do.
    executor = "in-process" if is_built(workspace, kb) else workspace.options.executor
    arguments = (str(workspace.root), kb, until, executor)
    job = dg.build_reconstructable_job(build_job.__module__, build_job.__name__, arguments)
    job.get_definition()
    with (
        dg.DagsterInstance.from_config(str(workspace.root)) as instance,
        dg.execute_job(job, instance, run_config=_QUIET) as result,
    ):
        if not result.success:
            raise KblinkError(_cause(result))


def _cause(result: dg.JobExecutionResult) -> str:
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data and failure.user_failure_data.description:
            return failure.user_failure_data.description
        error = failure.error.cause or failure.error if failure.error else None
        message = error.message.strip() if error else "no message"
        return (
            f"The step {event.step_key} failed: {message}\n"
            f"`kblink ui` shows the details, under the run {result.run_id[:8]}."
        )
    return "The build was stopped before it finished. The next one reuses its finished steps."
