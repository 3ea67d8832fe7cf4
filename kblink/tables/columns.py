"""Columns found by name, and read as strings or lists whatever type the file gave them."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from typing import Any

import polars as pl

from kblink.errors import KblinkError

EXACT_DIGITS = 15
"""A spreadsheet, like a float, keeps this many digits of a number."""

_STRINGS = pl.List(pl.String)


def column_key(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def find_column(table: pl.DataFrame, name: str) -> str | None:
    """The column called `name`, ignoring letter case, spaces, hyphens and underscores."""
    found = [column for column in table.columns if column_key(column) == column_key(name)]
    if len(found) > 1:
        raise KblinkError(
            f"The columns {found[0]!r} and {found[1]!r} could both be {name!r}. Rename one of them."
        )
    return found[0] if found else None


def as_strings(series: pl.Series, *, ids: bool = True) -> pl.Series:
    """The values as text. Unless `ids` is false, a number that has lost digits is refused."""
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise KblinkError(
            f"The column {series.name!r} holds lists or objects. Put one plain value in each cell."
        )
    if series.dtype.is_float():
        # pandas stores whole numbers as floats, and gaps as NaN, in any column with a gap.
        digits = EXACT_DIGITS if series.dtype == pl.Float64 else 7
        values = [None if n is None else f"{n:.{digits}G}" for n in series.fill_nan(None)]
        strings = pl.Series(series.name, values, pl.String)
    else:
        try:
            strings = series.cast(pl.String)
        except pl.exceptions.PolarsError:
            raise KblinkError(
                f"The column {series.name!r} holds {series.dtype} values. Store them as text."
            ) from None
    if ids:
        _refuse_rounded(strings)
    return strings


def as_lists(series: pl.Series, *, ids: bool = True) -> pl.Series:
    """Native lists, JSON arrays or `|`-joined text as lists of strings. An empty cell is null."""
    if isinstance(series.dtype, pl.List | pl.Array):
        inner = pl.Series(series.name, dtype=series.dtype.inner)
        as_strings(inner)
        if inner.dtype.is_float():
            series = pl.Series(
                series.name, [None if c is None else as_strings(c, ids=False) for c in series]
            )
        lists = series.cast(_STRINGS)
    else:
        cells = as_strings(series, ids=False).str.strip_chars().replace("", None)
        lists = cells.str.split("|")
        if cells.str.starts_with("[").any():
            lists = pl.Series(series.name, [cell and _items(cell) for cell in cells], _STRINGS)
    item = pl.element().str.strip_chars()
    lists = lists.list.eval(item.filter(item != ""))
    if ids:
        _refuse_rounded(lists.explode(empty_as_null=False))
    return lists


def _items(cell: str) -> list[str]:
    if cell.startswith("[") and cell.endswith("]"):
        parsers: list[Callable[[str], Any]] = [json.loads, _python_literal]
        for parse in parsers:
            try:
                items = parse(cell)
                if type(items) is list and {type(i) for i in items} <= {
                    str,
                    int,
                    float,
                    type(None),
                }:
                    return [_item(item) for item in items if item is not None]
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return cell.split("|")


def _item(value: str | float) -> str:
    text = f"{value:.{EXACT_DIGITS}G}" if isinstance(value, float) else str(value)
    return text.encode(errors="replace").decode()


def _python_literal(cell: str) -> Any:
    """pandas writes a list into a CSV cell as Python would: `['a', 'b']`."""
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(cell)


def _refuse_rounded(ids: pl.Series) -> None:
    rounded = ids.filter(ids.str.contains(r"^\s*[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}\s*$"))
    if len(rounded):
        raise KblinkError(
            f"The id {rounded[0].strip()} in the column {ids.name!r} was stored as a number and "
            "has lost digits. Format the column as text and fill it again from its source."
        )
