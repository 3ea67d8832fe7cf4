"""Refuses an output file whose writing would destroy input or a reviewer's work."""

import glob
import os
import re
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from kblink.engine.answerer import Answerer
from kblink.errors import KblinkError
from kblink.operations.review import has_unrecorded, read_review
from kblink.settings.resolve import Task
from kblink.system.compression import open_binary, plain_suffix
from kblink.tables.columns import column_key, find_column
from kblink.tables.delimited import has_title
from kblink.tables.jsonl import read_objects
from kblink.tables.lines import STANDARD_STREAM, open_lines
from kblink.tables.own_output import TEXT_COLUMN
from kblink.tables.read import read_batches
from kblink.tables.results import MAP_COLUMNS
from kblink.tables.source import Source
from kblink.workspace.config import Workspace
from kblink.workspace.watched import watched_files

_MAY_NAME_A_FILE = re.compile(r"""'([^']+)'|"([^"]+)"|(\w+\.\w+)""")


def check_output(
    answerer: Answerer, task: Task, source: Source | None, output: Path, review: bool, force: bool
) -> None:
    """Raise if the run may not replace `output`. `force` gives up decisions, but never input."""
    if not _would_replace(output):
        return
    if source and _is_input(source.path, output):
        _spare_input(task, source, output, review)
        return
    _spare_sources(answerer.workspace, output)
    if not force and review:
        raise KblinkError(f"{output} exists, and may hold decisions. Name another, or use --force.")
    if not force and _holds_decisions(answerer, source, output):
        raise KblinkError(
            f"{output} may hold decisions that are not recorded. Hand it to `kblink review` first, "
            "name another file, or use --force."
        )


def check_match_output(source: Source, reference: Path, output: Path) -> None:
    """Raise if `match` may not replace `output`."""
    if not _would_replace(output):
        return
    if _is_source(reference, output):
        raise KblinkError(f"{output} is the reference, or in its folder. Write elsewhere.")
    if _is_input(source.path, output):
        _spare_input("map", source, output, review=False)
    else:
        _spare_decisions(source, output)


def _would_replace(output: Path) -> bool:
    return output != STANDARD_STREAM and os.path.isfile(output)  # noqa: PTH113


def _spare_input(task: Task, source: Source, output: Path, review: bool) -> None:
    if lost := _lost_in_place(task, source, output, review):
        raise KblinkError(f"{output} is the input, which would lose {lost}. Write elsewhere.")


def check_query_output(workspace: Workspace, query: str, output: Path) -> None:
    """Raise if the result of an SQL query may not replace `output`."""
    if not _would_replace(output):
        return
    named = ("".join(found) for found in _MAY_NAME_A_FILE.findall(query))
    files = (Path(file) for name in named for file in [name, *glob.glob(name)])  # noqa: PTH207
    if any(_is_input(file, output) for file in files):
        raise KblinkError(f"{output} is read by the query. Write elsewhere.")
    _spare_sources(workspace, output)
    _spare_decisions(None, output)


def _spare_decisions(source: Source | None, output: Path) -> None:
    if _holds_decisions(None, source, output):
        raise KblinkError(f"{output} may hold decisions. Name another file, or delete it.")


def _spare_sources(workspace: Workspace, output: Path) -> None:
    read = []
    for kb in workspace.kbs:
        with suppress(KblinkError):  # Its own commands say what is wrong with its settings.
            read += watched_files(workspace, kb)
    if any(_is_source(path, output) for path in read):
        raise KblinkError(f"{output} is a KB's source or labelled file. Write elsewhere.")


def _is_source(path: Path, output: Path) -> bool:
    return _is_input(path, output) or output.resolve().is_relative_to(path.resolve())


def _is_input(path: Path, output: Path) -> bool:
    with suppress(OSError):  # The reader says what is wrong with the input.
        status = os.fstat(sys.stdin.fileno()) if path == STANDARD_STREAM else path.stat()
        return os.path.samestat(status, output.stat())
    return False


def _lost_in_place(task: Task, source: Source, output: Path, review: bool) -> str | None:
    """What the input would lose if the answers replaced it."""
    suffix, names = plain_suffix(output), {source.path, output.resolve()} - {STANDARD_STREAM}
    if task == "link" or review or output.name.lower().endswith(".sssom.tsv"):
        return "its rows or their order"
    if suffix == ".xlsx" or any(plain_suffix(name) != suffix for name in names):
        return "its format, or a workbook's other sheets and formulas"
    if suffix in (".csv", ".tsv"):
        with open_lines(output, source.encoding) as lines:
            if has_title(lines, suffix, source.expect):
                return "the lines above its header"
    columns = (first := next(replace(source, path=output).chunks())[1]).columns
    if "json" in suffix:
        texts = [name for name, kind in first.schema.items() if kind == pl.String]
        with open_lines(output, source.encoding) as lines:
            for record in read_objects(lines, str(output)):
                if mixed := [key for key in texts if not isinstance(record.get(key), str | None)]:
                    return f"the types of the values under {mixed[0]!r}"
    own = [name for name in columns if name in MAP_COLUMNS and "match_release" not in columns]
    return f"its own column {own[0]!r}" if own else None


def _holds_decisions(answerer: Answerer | None, source: Source | None, path: Path) -> bool:
    """Whether the file is a review file, filled in with decisions that `review` has not seen."""
    is_review = zipfile.is_zipfile(path)  # The answer if it cannot be read, as far as is known.
    try:
        if plain_suffix(path) not in (".xlsx", ".parquet"):
            with open_binary(path) as stream:  # In any encoding, and without parsing a large file.
                head = stream.read(2**20).replace(b"\0", b"")
            if not (is_review := b"entity_id" in head and b"match_" in head):
                return False
        table = next(read_batches(path, expect=("entity_id", "match_status", TEXT_COLUMN)))
        if not _is_review(table, source):
            return False
        is_review = True
        column = source.column if source and not find_column(table, TEXT_COLUMN) else None
        return not answerer or has_unrecorded(answerer, read_review(path, column, None, "utf-8"))
    except KblinkError:
        return is_review


def _is_review(table: pl.DataFrame, source: Source | None) -> bool:
    """Whether `--for-review` made the table. Earlier versions added no `match_column`."""
    names = set(map(column_key, table.columns))
    if "entityid" not in names or names.isdisjoint(["matchcolumn", "matchstatus"]):
        return False
    if names & {"matchcolumn", "inputentityid"} or not (source and source.path.is_file()):
        return True
    # The ids may be the user's own, which a plain run copied from this input.
    own = set(map(column_key, next(source.chunks())[1].columns))
    return "entityid" not in own or "matchstatus" in own
