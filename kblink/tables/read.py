"""Tables in any supported format, whole or in batches."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from kblink.errors import KblinkError
from kblink.system.compression import plain_suffix
from kblink.tables.database import DATABASES, read_database
from kblink.tables.delimited import read_delimited
from kblink.tables.jsonl import array_as_lines, looks_like_jsonl, read_jsonl
from kblink.tables.lines import open_lines, peek, source_name
from kblink.tables.parquet import parquet_batches
from kblink.tables.xlsx import read_xlsx

_TEXT = {".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", ".json", ""}
WORKBOOKS = (".xlsx", ".xlsm")
TYPED = (*WORKBOOKS, *DATABASES, ".parquet")
"""The formats that are no text."""
SUFFIXES = {*_TEXT, *TYPED}


def read_table(
    path: Path, *, expect: Sequence[str] = (), sheet: str | None = None, encoding: str = "utf-8"
) -> pl.DataFrame:
    """The whole table. See `read_batches`."""
    return pl.concat(read_batches(path, expect=expect, sheet=sheet, encoding=encoding))


def read_batches(
    path: Path,
    *,
    expect: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8",
    size: int = 20_000,
) -> Iterator[pl.DataFrame]:
    """The table as one or more frames of at most `size` rows, all with one schema.

    `-` is standard input. `expect` holds the column names that the caller will look for, which
    tell the header from a title above it. Delimited text gives strings, and null for an empty cell.
    For a DuckDB file, `sheet` is a table or a query.
    """
    name, suffix = source_name(path), plain_suffix(path)
    if suffix in WORKBOOKS:
        table = read_xlsx(path, expect, sheet)
        yield from table.iter_slices(size) if table.height else [table]
    elif suffix in DATABASES:
        yield from read_database(path, expect, sheet, size)
    elif sheet is not None:
        raise KblinkError(
            f"{name} is not an XLSX file or a DuckDB file, so it has no sheets or tables. "
            "Leave out --sheet."
        )
    elif suffix == ".parquet":
        yield from parquet_batches(path, size)
    elif suffix in _TEXT:
        with open_lines(path, encoding) as stream:
            first, lines = peek(stream)
            if "json" in suffix and re.match(r"\s*\[\s*(\{|$)", first):
                lines = array_as_lines(lines, name)
            if "json" in suffix or (suffix in (".txt", "") and looks_like_jsonl(first)):
                yield from read_jsonl(lines, name, size)
            else:
                yield from read_delimited(lines, name, suffix, expect, size)
    else:
        raise not_a_table(name, suffix)


def not_a_table(name: str, suffix: str) -> KblinkError:
    return KblinkError(
        f"{name} has the extension {suffix}, which is not a table format. "
        "Save it as .csv, .tsv, .xlsx, .parquet or .jsonl, or as .txt with one phrase a line."
    )
