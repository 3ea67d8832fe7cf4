"""Reads a table that `map` or `link` wrote back as a Labels table."""

import json
from pathlib import Path

import polars as pl

from kblink.errors import KblinkError
from kblink.system.compression import plain_suffix
from kblink.tables.columns import as_strings, column_key, find_column, without
from kblink.tables.database import DATABASES
from kblink.tables.formulas import unescape_formulas
from kblink.tables.texts import read_texts, text_column, with_attributes_renamed

TEXT_COLUMN = "match_column"
"""In a review file, the column that names the text column, on every row."""
ATTRIBUTE_COLUMNS = "match_attribute_columns"
"""And the one that names, in JSON, the column of each attribute that has another name."""


def as_labels(table: pl.DataFrame, path: Path, column: str | None = None) -> pl.DataFrame:
    """The table as labels, with its text column renamed to `text`.

    In kblink's own output, escapes are undone, and what would be misread as a span is dropped.
    """
    table, is_output = unescaped(table, path), _is_output(table)
    table = _with_paired_attributes(table, path)
    if column := _made_for(table, path, column):
        name = text_column(table, column)
        table = without(table, name, "text").with_columns(text=table[name])
    if is_output and not _is_linked(table):
        return without(table, "start", "end", "mention")
    # `link` prefixes its own column where the user's table had the name.
    return without(table, "mention") if is_output and find_column(table, "match_mention") else table


def _with_paired_attributes(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """The table with each attribute that a review file pairs in a column of the KB's name."""
    mark = find_column(table, ATTRIBUTE_COLUMNS)
    written = {*as_strings(table[mark], ids=False).str.strip_chars()} - {None, ""} if mark else ()
    if len(written) > 1:
        raise KblinkError(
            f"{path} mixes rows that were mapped with different --attribute. Split it."
        )
    try:
        paired = {str(n): str(c) for cell in written for n, c in json.loads(cell).items()}
    except (ValueError, AttributeError):
        raise KblinkError(f"{path}: the column {mark!r} was edited. Put its text back.") from None
    return with_attributes_renamed(table, paired)


def unescaped(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """The table without formula escapes, if kblink wrote it as CSV or TSV."""
    is_typed = plain_suffix(path) in (".xlsx", ".xlsm", ".parquet", ".jsonl", *DATABASES)
    return unescape_formulas(table) if _is_output(table) and not is_typed else table


def _is_output(table: pl.DataFrame) -> bool:
    return any(column_key(name) in ("matchstatus", "matchcolumn") for name in table.columns)


def _made_for(table: pl.DataFrame, path: Path, column: str | None) -> str | None:
    """The text column that a review file names. `column` serves if it names none that it has."""
    mark = find_column(table, TEXT_COLUMN)
    written = as_strings(table[mark], ids=False).drop_nulls().unique().sort() if mark else ()
    names = {column_key(name): name for name in written if name.strip()}
    if column and names.keys().isdisjoint(map(column_key, table.columns)):
        return column
    if len(names) > 1:
        raise KblinkError(f"{path} mixes rows made for the columns {[*names.values()]}. Split it.")
    made_for = next(iter(names.values()), None)
    if column and column_key(column) not in names:
        raise KblinkError(f"{path} was made for the column {made_for!r}. Leave out --column.")
    return made_for


def _is_linked(table: pl.DataFrame) -> bool:
    """Whether `link` wrote the table: it has `mention`, and `row` or a span that is its mention."""
    mention = find_column(table, "mention")
    if mention and find_column(table, "row"):
        return True
    if not (mention and find_column(table, "text")):
        return False
    spans = pl.col("text").str.slice("start", pl.col("end") - pl.col("start"))
    usable = read_texts(table).with_columns(mention=as_strings(table[mention], ids=False))
    usable = usable.filter(pl.col("refusal").is_null()).drop_nulls("start")
    return bool(usable.select((spans == pl.col("mention")).any()).item())
