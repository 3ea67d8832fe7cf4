"""What Dagster's daemon starts by itself: a KB's schedule, and its two sensors."""

import time
from collections.abc import Iterator

import dagster as dg

from kblink.assets.tags import CAUSE, KILLED, UNATTENDED
from kblink.errors import KblinkError
from kblink.pipelines.jobs import job_name
from kblink.pipelines.recovery import clear_killed_runs
from kblink.resources.workspace import WorkspaceResource
from kblink.settings import Settings
from kblink.workspace.batches import KINDS
from kblink.workspace.config import Workspace
from kblink.workspace.inbox import inbox_files
from kblink.workspace.releases import effective_pointer, effective_release
from kblink.workspace.runs import marked_runs
from kblink.workspace.watched import quiet_seconds, stamp, was_built_from, watched_files

_MONTHLY = "0 3 1 * *"
_LONGEST_PAUSE, _INBOX_PAUSE = 30, 10
_STARTING_SECONDS = 300
_ATTEMPTS = 3
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED")]

Tick = dg.RunRequest | dg.SkipReason


def automation(workspace: Workspace, kb: str, definitions: dg.Definitions) -> dg.Definitions:
    """`definitions` are the KB's own, whose jobs the inbox starts."""
    jobs = [job for job in definitions.jobs or () if job.name != job_name(kb)]
    settings = workspace.settings(kb)
    return dg.Definitions(
        schedules=[build_schedule(kb, settings)] if settings.schedule.cron else [],
        sensors=[_source_sensor(kb, settings), _inbox_sensor(kb, settings, jobs)],
    )


def build_schedule(kb: str, settings: Settings) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext, workspace: WorkspaceResource) -> Tick:
        if _is_building(context.instance, workspace.open(), kb):
            return dg.SkipReason(f"A build of {kb} is still running.")
        return dg.RunRequest(tags={UNATTENDED: "true"})

    cron = settings.schedule.cron
    try:
        return dg.schedule(
            str(cron),
            name=f"{kb}_schedule",
            job_name=job_name(kb),
            execution_timezone=settings.schedule.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=f"Build {kb} by the clock. Unchanged steps are reused.",
        )(tick)
    except dg.DagsterInvalidDefinitionError:
        raise KblinkError(
            f"The setting schedule.cron = {cron!r} is not valid. Give minute, hour, day, month "
            f"and weekday, such as {_MONTHLY!r}."
        ) from None


def _source_sensor(kb: str, settings: Settings) -> dg.SensorDefinition:
    status = dg.DefaultSensorStatus

    @dg.sensor(
        name=f"{kb}_sources",
        job_name=job_name(kb),
        minimum_interval_seconds=min(settings.watch.settle_seconds, _LONGEST_PAUSE),
        default_status=status.RUNNING if settings.watch.sources else status.STOPPED,
    )
    def sources(context: dg.SensorEvaluationContext, workspace: WorkspaceResource) -> Tick:
        """Rebuild when the source or label files differ from those of the live release."""
        opened = workspace.open()
        store, files = opened.store(kb), watched_files(opened, kb)
        if _is_building(context.instance, opened, kb):
            return dg.SkipReason(f"A build of {kb} is still running.")
        if (live := effective_release(store)) is None:
            return dg.SkipReason(f"{kb} has no release. The first build is yours to start.")
        if missing := [path for path in files if not path.exists()]:
            return dg.SkipReason(f"{missing[0]} is missing.")
        # With the pointer's time, a build that a rollback held is tried again when the hold ends.
        cause = f"{kb}-{stamp(files)}-{effective_pointer(store).as_of:.0f}"
        if quiet_seconds(files) < opened.settings(kb).watch.settle_seconds:
            return dg.SkipReason("A file may still be being copied.")
        if cause == context.cursor:
            return dg.SkipReason("No file has changed.")
        if (run_key := _run_key(context.instance, cause)) is None:
            return dg.SkipReason("No file has changed since the last attempt.")
        # After a refused build, one of the restored files is what turns its assets green again.
        if was_built_from(store, live, files) and not _has_failed(context.instance, kb):
            context.update_cursor(cause)  # Saves reading them again on every tick.
            return dg.SkipReason(f"The files are those that {live.release_id} was built from.")
        return dg.RunRequest(run_key, tags={UNATTENDED: "true", CAUSE: cause})

    return sources


def _inbox_sensor(kb: str, settings: Settings, jobs: list) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{kb}_inbox",
        jobs=jobs,
        minimum_interval_seconds=min(settings.watch.settle_seconds, _INBOX_PAUSE),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def inbox(context: dg.SensorEvaluationContext, workspace: WorkspaceResource) -> Iterator[Tick]:
        """Map or link each file in the KB's inbox, once, and only a few at a time."""
        opened = workspace.open()
        clear_killed_runs(opened, context.instance)
        waiting = list(inbox_files(opened, kb))
        if effective_release(opened.store(kb)) is None:
            yield dg.SkipReason(f"{kb} has no release yet.")
            return
        room = opened.settings(kb).watch.inbox_runs - _running(context.instance, opened, jobs)
        for task, file, cause in waiting:
            if (
                room > 0
                and task in settings.tasks
                and (run_key := _run_key(context.instance, cause))
            ):
                room -= 1
                yield dg.RunRequest(
                    run_key,
                    run_config={"ops": {f"{kb}__{KINDS[task]}": {"config": {"files": [file]}}}},
                    tags={UNATTENDED: "true", CAUSE: cause},
                    job_name=f"{task}_{kb}",
                )

    return inbox


def _run_key(instance: dg.DagsterInstance, cause: str) -> str | None:
    """The key of the next run for this cause; None unless all earlier ones were interrupted."""
    runs = instance.get_runs(dg.RunsFilter(tags={CAUSE: cause}))
    is_due = len(runs) < _ATTEMPTS and all(map(_was_interrupted, runs))
    return f"{cause}-{len(runs)}" if is_due else None


def _was_interrupted(run: dg.DagsterRun) -> bool:
    """Whether a run was killed or ended by a shutdown, as opposed to cancelled by a person."""
    return KILLED in run.tags or run.tags.get("dagster/failure_reason") == "UNEXPECTED_TERMINATION"


def _has_failed(instance: dg.DagsterInstance, kb: str) -> bool:
    """Whether the latest run that was to release the KB failed, whichever its job."""
    key = dg.AssetKey([kb, "release"])
    planned = instance.event_log_storage.get_latest_planned_materialization_info(key)
    run = instance.get_run_by_id(planned.run_id) if planned else None
    return run is not None and run.status == dg.DagsterRunStatus.FAILURE


def _running(instance: dg.DagsterInstance, workspace: Workspace, jobs: list) -> int:
    """How many runs of these jobs are alive, queued, or so new that they may still be starting."""
    statuses, alive = [*_UNFINISHED, dg.DagsterRunStatus.NOT_STARTED], marked_runs(workspace)
    return sum(
        record.dagster_run.run_id in alive
        or record.dagster_run.status == dg.DagsterRunStatus.QUEUED
        or time.time() - record.update_timestamp.timestamp() < _STARTING_SECONDS
        for job in jobs
        for record in instance.get_run_records(dg.RunsFilter(job_name=job.name, statuses=statuses))
    )


def _is_building(instance: dg.DagsterInstance, workspace: Workspace, kb: str) -> bool:
    """Whether a build is queued or alive. One killed before it began stays unfinished for ever."""
    clear_killed_runs(workspace, instance)
    runs = instance.get_runs(dg.RunsFilter(job_name=job_name(kb), statuses=_UNFINISHED))
    alive = marked_runs(workspace)
    return any(run.run_id in alive or run.status == dg.DagsterRunStatus.QUEUED for run in runs)
