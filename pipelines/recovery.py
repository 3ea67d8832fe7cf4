"""Clearing away killed runs, which would stay "started" and keep their pool slots for ever."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from kblink.assets.tags import KILLED, SUPERVISED_IN
from kblink.workspace.config import Workspace
from kblink.workspace.files import digest
from kblink.workspace.runs import killed_runs, marked_runs, running

_POLL_SECONDS = 5


def clear_killed_runs(workspace: Workspace, instance: dg.DagsterInstance) -> None:
    """Fail this workspace's killed runs, and free the slots of its runs that are not alive."""
    slots = instance.event_log_storage
    for run_id in killed_runs(workspace):
        if run := instance.get_run_by_id(run_id):
            instance.add_run_tags(run_id, {KILLED: "true"})
            if not run.is_finished:
                instance.report_run_failed(run, "The process of this run was killed.")
        slots.free_concurrency_slots_for_run(run_id)
    # In this order: a run is marked before it is tagged, and before it can claim a slot.
    holders = filter(None, map(instance.get_run_by_id, slots.get_concurrency_run_ids()))
    own = {run.run_id for run in holders if run.tags.get(SUPERVISED_IN) == _name(workspace)}
    for run_id in own - marked_runs(workspace):
        slots.free_concurrency_slots_for_run(run_id)


def _name(workspace: Workspace) -> str:
    return digest(str(workspace.root))


@contextmanager
def supervised(workspace: Workspace, instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Mark this run as alive, and keep clearing killed runs, whose slots it may be waiting for."""
    finished = threading.Event()

    def poll() -> None:
        while not finished.wait(_POLL_SECONDS):
            try:
                clear_killed_runs(workspace, instance)
            except Exception as error:  # The storage may be busy, and the next look will do.
                logging.getLogger(__name__).debug("Could not look for killed runs: %s", error)

    with running(workspace, run_id):
        instance.add_run_tags(run_id, {SUPERVISED_IN: _name(workspace)})
        clear_killed_runs(workspace, instance)
        watcher = threading.Thread(target=poll, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
