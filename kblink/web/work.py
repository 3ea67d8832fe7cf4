"""What the jobs do. Each function runs in a subprocess, and imports what it needs there.

Arguments arrive as JSON: a workspace as its folder, and a file as its `Source.record`.
"""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from kblink.errors import KblinkError
from kblink.settings.resolve import Task
from kblink.tables.source import Source
from kblink.web.subprocesses import report
from kblink.workspace.config import Workspace

JsonObject = dict[str, Any]

_PREVIEWED_ROWS, _PREVIEWED_COLUMNS, _LONGEST_CELL = 8, 200, 200


def preview(root: str, file: JsonObject) -> dict[str, Any]:
    """A file's sheets, columns and first rows, or the problem with reading it so."""
    from kblink.system.compression import plain_suffix
    from kblink.tables.cells import flat
    from kblink.tables.database import DATABASES, tables_of
    from kblink.tables.read import WORKBOOKS
    from kblink.tables.xlsx import sheets_of

    source = Source.from_record(file, Path(root))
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


def answer(root: str, kb: str, task: Task, file: JsonObject, options: JsonObject) -> dict[str, str]:
    """Answer a file into a new batch."""
    from kblink.engine.answerer import Answerer
    from kblink.serving.batch import answer_file
    from kblink.workspace.uploads import keep_upload

    workspace, source = Workspace(Path(root)), Source.from_record(file, Path(root))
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
    refresh(root)
    return {"batch": summary.batch}


def copy_original(root: str, kb: str, batch_id: str, path: str) -> str | None:
    """Write a batch's input as an Arrow file, and return its text column. None if it changed."""
    from kblink.review.batch import find_batch, read_original

    original = read_original(find_batch(Workspace(Path(root)).store(kb), batch_id), Path(root))
    if original:
        original.table.write_ipc(path)
    return original and original.source.column


def download(
    root: str, kb: str, release: JsonObject, batch_id: str, suggestions: list[Any], path: str
) -> None:
    """Write a batch's reviewed file. `suggestions` are pairs of a location and a suggestion."""
    from kblink.engine.answerer import Answerer
    from kblink.review.batch import find_batch
    from kblink.review.download import Suggestion, write_reviewed
    from kblink.workspace.releases import Release

    answerer = Answerer(Workspace(Path(root)), kb, Release(**release))
    suggested = {tuple(location): Suggestion(*each) for location, each in suggestions}
    write_reviewed(answerer, find_batch(answerer.store, batch_id), suggested, Path(path))


def build(root: str, kb: str) -> str | None:
    """Build a KB, and return the gate's verdict."""
    from kblink.pipelines.launch import run_build

    return run_build(Workspace(Path(root)), kb)


def refresh(root: str) -> None:
    from kblink.workspace import warehouse

    warehouse.refresh(Workspace(Path(root)))
