"""Reads the queries of `map` and `link` from a Texts table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from kblink.errors import KblinkError
from kblink.results import MAX_TEXT, Attributes, Query
from kblink.tables.columns import as_lists, as_strings, column_key, find_column, without
from kblink.text.values import is_missing

TEXTS_COLUMNS = ("text", "context", "start", "end", "candidates")
ROW_ATTRIBUTES = pl.List(pl.Struct({"name": pl.String, "value": pl.String}))
MAX_VALUE = 1000
"""Only so many characters of an attribute's value are read."""

AttributeColumns = Mapping[str, str | None]
"""For each of a KB's attributes, the column that holds it. None is one of its name, if any."""


def text_column(table: pl.DataFrame, column: str | None = None) -> str:
    """The name of the text column: `column`, or else `text`, or else the only one."""
    if column in table.columns:
        return str(column)
    found = find_column(table, column or "text")
    if found is not None:
        return found
    if column is None and table.width == 1:
        return table.columns[0]
    listed = ", ".join(map(repr, table.columns))
    raise KblinkError(
        f"There is no column {column or 'text'!r}. "
        f"Name the one that holds the text with --column. The columns are: {listed}."
    )


def read_queries(
    table: pl.DataFrame,
    column: str | None = None,
    *,
    spans: bool = True,
    attributes: AttributeColumns | None = None,
) -> list[Query | str]:
    """For each row its query, or the reason why it is refused."""
    return queries_of(read_texts(table, column, spans=spans, attributes=attributes))


def queries_of(texts: pl.DataFrame) -> list[Query | str]:
    return [
        refusal
        or Query(
            text, context, start, end, None if ids is None else tuple(ids), attributes_of(values)
        )
        for text, context, start, end, ids, values, refusal in texts.iter_rows()
    ]


def stored_queries(answers: pl.DataFrame) -> list[Query]:
    """What was asked in each row of a table of answers. A link is asked for by its span."""
    nothing = [None] * len(answers)
    columns = (answers[name].to_list() if name in answers else nothing for name in Query._fields)
    return [
        Query(text, context, start, end, tuple(ids) if ids else None, attributes_of(values))
        for text, context, start, end, ids, values in zip(*columns, strict=True)
    ]


def attributes_of(cell: Iterable[Mapping[str, Any]] | None) -> Attributes:
    """The attributes in a cell of the type `ROW_ATTRIBUTES`."""
    return tuple((entry["name"], entry["value"]) for entry in cell) if cell else ()


def attributes_cell(attributes: Attributes) -> list[dict[str, str]] | None:
    return [{"name": name, "value": value} for name, value in attributes] or None


def given_values(values: Iterable[tuple[str, str | None]]) -> Attributes:
    """The attributes that have a value, in order of their names."""
    present = ((name, value) for name, value in values if value and not is_missing(value))
    return tuple(sorted((name, " ".join(value[:MAX_VALUE].split())) for name, value in present))


def with_attributes_renamed(table: pl.DataFrame, paired: Mapping[str, str]) -> pl.DataFrame:
    """The table with a copy of each of these columns under its attribute's name."""
    copies = [table[_paired_column(table, name, c)].alias(name) for name, c in paired.items()]
    return without(table, *paired).with_columns(copies) if copies else table


def _paired_column(table: pl.DataFrame, attribute: str, column: str) -> str:
    if found := find_column(table, column):
        return found
    raise KblinkError(
        f"There is no column {column!r} for the attribute {attribute!r}. The table has these: "
        f"{', '.join(map(repr, table.columns))}."
    )


def require_attribute_names(names: Sequence[str]) -> None:
    """Refuse an attribute that is given twice, or whose column would have another meaning."""
    keys = list(map(column_key, names))
    for name, key in zip(names, keys, strict=True):
        if keys.count(key) > 1:
            raise KblinkError(f"The attribute {name!r} is given twice.")
        if key in (*TEXTS_COLUMNS, "entityid", ""):
            raise KblinkError(
                f"An attribute cannot be called {name!r}, as that column of the input has another "
                "meaning. Rename it in the KB."
            )


def too_long(column: str) -> str:
    return f"the {column} is longer than the limit of {MAX_TEXT:,} characters"


def read_texts(
    table: pl.DataFrame,
    column: str | None = None,
    *,
    spans: bool = True,
    attributes: AttributeColumns | None = None,
    context: str | None = "context",
) -> pl.DataFrame:
    """The fields of `Query` as columns, and `refusal`, which is null for a row that is usable.

    Without `spans`, the columns `start` and `end` are the user's own and are not read.
    """
    name = text_column(table, column)
    absent = pl.repeat(None, table.height, dtype=pl.String, eager=True)

    def optional(wanted: str) -> pl.Series:
        found = find_column(table, wanted)
        return absent if found is None or found == name else table[found]

    def offsets(wanted: str) -> pl.Series:
        return as_offsets(optional(wanted)) if spans else absent

    candidates = pl.when(pl.col("candidates").list.len() > 0).then("candidates")  # [] is null.
    return pl.DataFrame(
        {
            "text": as_strings(table[name], ids=False).fill_null(""),
            "context": as_strings(optional(context) if context else absent, ids=False).replace(
                "", None
            ),
            "start": offsets("start"),
            "end": offsets("end"),
            "candidates": as_lists(optional("candidates"), ids=False),
            "attributes": _attributes(table, attributes or {}),
        }
    ).with_columns(_whole("start"), _whole("end"), candidates, refusal=_refusal())


def _attributes(table: pl.DataFrame, columns: AttributeColumns) -> pl.Series:
    named = {
        n: _paired_column(table, n, c) if c else find_column(table, n) for n, c in columns.items()
    }
    if not (found := {name: column for name, column in named.items() if column}):
        return pl.repeat(None, table.height, dtype=ROW_ATTRIBUTES, eager=True)
    rows = zip(*(_joined(table[column]) for column in found.values()), strict=True)
    cells = [attributes_cell(given_values(zip(found, row, strict=True))) for row in rows]
    return pl.Series(cells, dtype=ROW_ATTRIBUTES)


def _joined(column: pl.Series) -> pl.Series:
    """The cells as text. A list of values is joined with `|`, as a file would have it."""
    is_list = isinstance(column.dtype, pl.List | pl.Array)
    return as_lists(column, ids=False).list.join("|") if is_list else as_strings(column, ids=False)


def as_offsets(column: pl.Series) -> pl.Series:
    """The cells of `start` or `end` as text. A gap is null, also as R and databases write it."""
    cells = as_strings(column, ids=False).str.strip_chars()
    return cells.set(cells.str.contains(r"(?i)^(|#?n/?a|nan|null|none)$").fill_null(False), None)


def _whole(column: str) -> pl.Expr:
    return pl.col(column).str.replace(r"[.,]0{1,2}$", "").cast(pl.Int64, strict=False)


def _refusal() -> pl.Expr:
    start, end, length = _whole("start"), _whole("end"), pl.col("text").str.len_chars()
    reasons = [
        pl.when(pl.col(column).str.len_chars() > MAX_TEXT).then(pl.lit(too_long(column)))
        for column in ("text", "context")
    ]
    reasons += [
        pl.when(pl.col(column).is_not_null() & _whole(column).is_null()).then(
            pl.format(f"{column} is '{{}}', not a whole number", pl.col(column).str.head(40))
        )
        for column in ("start", "end")
    ]
    return pl.coalesce(
        *reasons,
        pl.when(start.is_null() != end.is_null()).then(pl.lit("a span needs both start and end")),
        pl.when((start < 0) | (end > length) | (start > length)).then(
            pl.format("the span {}-{} is outside its text of {} characters", start, end, length)
        ),
        pl.when(start >= end).then(pl.format("the span {}-{} is empty or reversed", start, end)),
    )
