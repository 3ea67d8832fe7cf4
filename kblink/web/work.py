"""What the jobs do. Each function runs in a subprocess, and imports what it needs there."""

import logging
from contextlib import closing
from typing import TYPE_CHECKING, Any

from kblink.errors import KblinkError
from kblink.web.subprocesses import report

if TYPE_CHECKING:
    from kblink.settings.resolve import Task
    from kblink.tables.source import Source
    from kblink.workspace.config import Workspace

_PREVIEWED_ROWS, _PREVIEWED_COLUMNS, _LONGEST_CELL = 8, 200, 200


def preview(source: "Source") -> dict[str, Any]:
    """A file's sheets, columns and first rows, or the problem with reading it so."""
    from dataclasses import replace

    from kblink.system.compression import plain_suffix
    from kblink.tables.cells import flat
    from kblink.tables.database import DATABASES, tables_of
    from kblink.tables.read import WORKBOOKS
    from kblink.tables.xlsx import sheets_of

    found: dict[str, Any] = {"sheets": [], "sheet": None, "columns": [], "rows": [], "problem": ""}
    try:
        if (suffix := plain_suffix(source.path)) in (*WORKBOOKS, *DATABASES):
            listed = sheets_of if suffix in WORKBOOKS else tables_of
            found["sheets"], usual = listed(source.path, source.expect)
            found["sheet"] = source.sheet or usual
        with closing(replace(source, sheet=found["sheet"]).chunks()) as chunks:
            table = flat(next(chunks)[1][:_PREVIEWED_ROWS, :_PREVIEWED_COLUMNS])
    except KblinkError as error:
        return found | {"problem": str(error)}
    rows = [["" if c is None else str(c)[:_LONGEST_CELL] for c in row] for row in table.rows()]
    return found | {
        "columns": table.columns,
        "rows": rows,
        "problem": "" if rows else "It has no rows.",
    }


def answer(
    workspace: "Workspace", kb: str, task: "Task", source: "Source", options: dict[str, Any]
) -> dict[str, str]:
    """Answer a file into a new batch."""
    from kblink.engine.answerer import Answerer
    from kblink.serving.batch import answer_file
    from kblink.workspace.uploads import keep_upload

    total = sum(len(chunk) for _, chunk in source.chunks())
    logging.disable(logging.WARNING)  # The second reading would give the same warnings.
    report(0, total)
    summary = answer_file(
        Answerer(workspace, kb),
        task,
        source,
        lambda chunk: report(chunk.last_row, total),
        progress=lambda message: None,
        **options,
    )
    keep_upload(workspace, source.path)
    refresh(workspace)
    return {"batch": summary.batch}


def build(workspace: "Workspace", kb: str) -> str | None:
    """Build a KB, and return the gate's verdict."""
    from kblink.pipelines.launch import run_build

    return run_build(workspace, kb)


def refresh(workspace: "Workspace") -> None:
    from kblink.workspace import warehouse

    warehouse.refresh(workspace)
