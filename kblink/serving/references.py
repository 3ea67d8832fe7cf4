"""Turns the reference of `match` into a KB's source."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.read import detect_format
from kblink.serving.arguments import as_text, is_list, is_pandas
from kblink.serving.arrow_frames import arrow_table, is_arrow
from kblink.system.compression import plain_suffix
from kblink.tables.columns import as_strings, column_key, find_column
from kblink.tables.read import read_table

_log = logging.getLogger(__name__)

_ROLES = (
    "synonyms",
    "description",
    "parents",
    "types",
    "relations",
    "popularity",
    "active",
    "replaced_by",
)


def as_source(
    reference: Any, reading: Mapping[str, Any], folder: Path
) -> tuple[Path, dict[str, Any]]:
    """A KB's file and how to read it. A table needs only names, which then serve as its ids too."""
    if isinstance(reference, str | os.PathLike):
        path = Path(reference).expanduser()
        if not _is_table(path):
            return path, dict(reading)
        expect = reading.get("name_column", "name"), reading.get("id_column", "id")
        table = read_table(
            path,
            expect=expect,
            sheet=reading.get("sheet"),
            encoding=reading.get("encoding", "utf-8"),
        )
    else:
        table = _as_table(reference)
    name = _name_column(table, reading.get("name_column"), reading.get("id_column", "id"))
    if (given := reading.get("id_column")) and not find_column(table, given):
        raise KblinkError(
            f"The reference has no column {given!r}. It has: {', '.join(table.columns)}."
        )
    ids = find_column(table, given or "id")
    names = as_strings(table[name], ids=False).str.strip_chars()
    if not names.replace("", None).count():
        raise KblinkError("The reference has no names.")
    attributes = reading.get("attributes", [])
    if lacking := [each for each in attributes if not find_column(table, each)]:
        raise KblinkError(
            f"The reference has no column {lacking[0]!r}. It has: {', '.join(table.columns)}."
        )
    wanted = set(map(column_key, [*_ROLES, *attributes]))
    others = {
        c.name: c for c in table if column_key(c.name) in wanted and c.name not in (name, ids)
    }
    if unread := [each for each in table.columns if each not in (name, ids, *others)]:
        _log.warning("These columns of the reference are not read: %s.", ", ".join(unread)[:300])
    keys = as_strings(table[ids]).str.strip_chars() if ids else names
    if unkeyed := ((keys.fill_null("") == "") & (names.fill_null("") != "")).sum():
        _log.warning("The reference has rows with no id, which are left out: %s.", f"{unkeyed:,}")
    columns = {"id": keys, "name": names}
    pl.DataFrame(columns | others).write_parquet(path := folder / "reference.parquet")
    return path, {"attributes": attributes}


def _is_table(path: Path) -> bool:
    """Whether a file is a table. A list of names in a text file is in no KB's format."""
    if path.is_file() and plain_suffix(path) in (".txt", ".json"):
        with suppress(KblinkError):
            return detect_format([path]) == "table"
        return True
    return detect_format([path]) == "table" and path.is_file() and path.suffix.lower() != ".zip"


def _as_table(reference: Any) -> pl.DataFrame:
    if isinstance(reference, pl.DataFrame):
        return reference
    if is_arrow(reference):
        return pl.DataFrame(arrow_table(reference))
    if is_pandas(reference):
        return _from_columns({str(name): list(cells) for name, cells in reference.items()})
    if isinstance(reference, Mapping):
        if {"id", "name"} & {column_key(str(key)) for key, v in reference.items() if is_list(v)}:
            return _from_columns({str(name): list(cells) for name, cells in reference.items()})
        return _from_columns({"id": list(reference), "name": list(reference.values())})
    if not isinstance(reference, Iterable) or isinstance(reference, bytes):
        raise KblinkError(
            f"Give a file, a frame or a list as the reference, not {type(reference).__name__}."
        )
    rows = list(map(_as_row, reference))
    keys = dict.fromkeys(key for row in rows for key in row) or ["name"]
    return _from_columns({str(key): [row.get(key) for row in rows] for key in keys})


def _as_row(row: Any) -> Mapping[Any, Any]:
    """A name, an id with a name, or a dict of columns."""
    if isinstance(row, Mapping):
        return row
    cells = list(row) if is_list(row) else [row]
    if len(cells) not in (1, 2):
        raise KblinkError(
            f"A row of the reference is a name, or an id and a name, not {row!r:.80}."
        )
    return dict(zip(["id", "name"][-len(cells) :], cells, strict=True))


def _from_columns(columns: Mapping[str, list[Any]]) -> pl.DataFrame:
    texts = {name: [as_text(cell, name) for cell in cells] for name, cells in columns.items()}
    return pl.DataFrame(texts, dict.fromkeys(texts, pl.String))


def _name_column(table: pl.DataFrame, given: str | None, id_column: str) -> str:
    others = [name for name in table.columns if column_key(name) != column_key(id_column)]
    if found := find_column(table, given or "name"):
        return found
    if not given and len(others) == 1:
        return others[0]
    raise KblinkError(
        f"The reference has no column {given or 'name'!r}. Say which holds the names, with "
        f"name_column or --name-column. It has: {', '.join(table.columns)}."
    )
