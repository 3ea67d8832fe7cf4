"""Finishing what a command left undone when it was killed, or met a full disk."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from kblink.errors import KblinkError
from kblink.system.atomic import clear_drafts
from kblink.workspace.config import Workspace
from kblink.workspace.freshness import is_current
from kblink.workspace.releases import republish_report


def repair(workspace: Workspace) -> None:
    """Clear abandoned drafts, and bring the warehouse and the reports up to date."""
    if not workspace.is_writable:
        return
    clear_drafts(workspace.root)
    for top in ("catalog", "cluster", "decisions", "downloads", "kbs", "uploads"):
        for folder, _, _ in os.walk(workspace.root / top):
            clear_drafts(Path(folder), in_workspace=True)
    with suppress(KblinkError, OSError):  # A command that needs a faulty file says so itself.
        if workspace.is_empty or is_current(workspace):
            return
        from kblink.workspace.warehouse import refresh

        for kb in workspace.kbs:
            with suppress(KblinkError, OSError):
                republish_report(workspace.store(kb))
        try:
            with suppress(Timeout):  # Another process is writing it.
                refresh(workspace, wait=False)
        except KblinkError as error:
            logging.getLogger(__name__).warning("%s", error)
