"""Converts the arguments of the Python API to queries, and refuses those of the wrong type."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral, Number
from typing import Any

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.attributes import attribute_named
from kblink.results import MAX_TEXT, Query
from kblink.tables.columns import EXACT_DIGITS, column_key
from kblink.tables.texts import (
    TEXTS_COLUMNS,
    AttributeColumns,
    given_values,
    read_queries,
    text_column,
    too_long,
)

_NOT_LISTS = bytes | bytearray | memoryview | Mapping


def as_queries(
    texts: Any,
    context: Any,
    column: str | None,
    spans: bool,
    attributes: AttributeColumns | None = None,
) -> list[Query | str]:
    """For each text its query, or the reason why it is refused.

    `attributes` has the columns of a frame, and otherwise the values that all texts have.
    """
    queries: list[Query | str]
    attributes = attributes or {}
    if isinstance(texts, pl.DataFrame) or is_pandas(texts):
        table = as_polars(texts, column, spans, [own or name for name, own in attributes.items()])
        queries = read_queries(table, column, spans=spans, attributes=attributes)
    elif is_one(texts) or is_list(texts):  # Without a frame, at a hundredth of the fixed cost.
        items = enumerate([texts] if is_one(texts) else texts)
        cells = (_text(item, f"texts[{n}]") or "" for n, item in items)
        asking = partial(Query, attributes=given_values(attributes.items()))
        queries = [too_long("text") if len(cell) > MAX_TEXT else asking(cell) for cell in cells]
    else:
        raise KblinkError(f"Give a string, a list of them or a frame, not {type(texts).__name__}.")
    context = _text(context, "context")
    for n, query in enumerate(queries):
        if context and isinstance(query, Query) and not query.context:
            is_long = len(context) > MAX_TEXT
            queries[n] = too_long("context") if is_long else query._replace(context=context)
    return queries


def as_name(value: Any, argument: str) -> str | None:
    """An id or a column's name, either of which may be a whole number."""
    if isinstance(value, bool) or not isinstance(value, str | Integral | None):
        raise _wrong_type(value, argument)
    return _text(value, argument)


def as_pairs(attributes: Any) -> dict[str, str]:
    """The argument `attributes` as text, without the entries whose value is missing."""
    if not isinstance(attributes, Mapping | None):
        raise KblinkError(f"attributes must be a dict, not {type(attributes).__name__}.")
    pairs = (
        (str(n), _values(value, f"attributes[{n!r}]")) for n, value in (attributes or {}).items()
    )
    return {name: value for name, value in pairs if value}


def as_column(texts: Any, column: Any) -> str | None:
    """The text column's name. pandas may also label a column with a number or a tuple."""
    if not (is_pandas(texts) or isinstance(column, str | None)):
        raise _wrong_type(column, "column")
    return str(column) if isinstance(column, tuple) else as_name(column, "column")


def is_one(texts: object) -> bool:
    return texts is None or isinstance(texts, str)


def is_pandas(texts: object) -> bool:
    """Whether it is a pandas frame. Importing pandas would slow every other call's start."""
    return hasattr(type(texts), "iloc") and hasattr(type(texts), "columns")


def as_polars(
    frame: Any, column: str | None, spans: bool, attributes: Iterable[str] = ()
) -> pl.DataFrame:
    """The frame in Polars. Of a pandas frame, the columns read become text, and the rest null."""
    if isinstance(frame, pl.DataFrame):
        return frame
    if len(set(map(str, frame.columns))) < len(frame.columns):
        raise KblinkError("Two columns of the frame have the same name. Rename one of them.")
    columns = {str(name): values for name, values in frame.items()}
    return _as_text(columns, column, spans, attributes)


def row_queries(
    rows: Sequence[str | Mapping[str, Any] | None], spans: bool, attributes: AttributeColumns
) -> list[Query | str]:
    """As `as_queries`, for a list in which each text is a string or a row of a Texts table."""
    if not any(isinstance(row, Mapping) for row in rows):
        return as_queries(rows, None, None, spans)
    wanted = {column_key(name): name for name in (*TEXTS_COLUMNS, *attributes)}
    columns: dict[str, list[Any]] = {name: [None] * len(rows) for name in wanted.values()}
    for at, row in enumerate(rows):
        cells = row if isinstance(row, Mapping) else {"text": row}
        if "text" not in map(column_key, cells):
            raise KblinkError(f"texts[{at}] has no `text`. Add it.")
        if isinstance(values := cells.get("attributes"), Mapping):  # As a decision has them.
            cells = {
                **cells,
                **{attribute_named(n, list(attributes)): v for n, v in values.items()},
            }
        for key, cell in cells.items():
            if name := wanted.get(column_key(key)):
                columns[name][at] = cell
    table = _as_text(columns, "text", spans, attributes)
    return read_queries(table, spans=spans, attributes=attributes)


def _as_text(
    columns: Mapping[str, Any], column: str | None, spans: bool, attributes: Iterable[str]
) -> pl.DataFrame:
    schema = dict.fromkeys(columns, pl.String)
    text = text_column(pl.DataFrame(schema=schema), column)
    readers = dict.fromkeys(["context", "start", "end"] if spans else ["context"], _text)
    readers |= dict.fromkeys(map(column_key, attributes), _values) | {"candidates": _ids}

    def cells(name: str, values: Any) -> list[str | None]:
        read = _text if name == text else readers.get(column_key(name))
        where = f"A cell of the column {name!r}"
        return [read(value, where) for value in values] if read else [None] * len(values)

    return pl.DataFrame({name: cells(name, values) for name, values in columns.items()}, schema)


def as_text(value: Any, column: str) -> str | None:
    """A cell of a reference as a file would hold it: a list as JSON."""
    where = f"A cell of the column {column!r}"
    is_records = is_list(value) and any(isinstance(item, Mapping) for item in value)
    return json.dumps(list(value), default=str) if is_records else _ids(value, where)


def is_list(value: Any) -> bool:
    is_iterable = isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0
    return is_iterable and not isinstance(value, str | _NOT_LISTS)


def _ids(value: Any, where: str) -> str | None:
    return json.dumps([_text(v, where) for v in value]) if is_list(value) else _text(value, where)


def _values(value: Any, where: str) -> str | None:
    """An attribute's value as text. Several are joined as a file would have them."""
    values = [_text(each, where) for each in (value if is_list(value) else [value])]
    return "|".join(filter(None, values)) or None


def _text(value: Any, where: str) -> str | None:
    """One value as the text that a file would hold, or None if it is missing."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # Lone surrogates cannot be stored.
    if hasattr(value, "as_py"):  # An Arrow scalar.
        return _text(value.as_py(), where)
    if isinstance(value, list | tuple) and len(value) == 1:  # A row that a database returned.
        return _text(value[0], where)
    if value is None or repr(value) in ("<NA>", "NaT"):
        return None
    has_text = isinstance(value, Number) or type(value).__str__ is not object.__str__
    if isinstance(value, Iterable) or not has_text:
        raise _wrong_type(value, where)
    if isinstance(value, float) and value.is_integer():  # Whole numbers in a column with a gap.
        return f"{value:.{EXACT_DIGITS}G}"
    return None if str(value).lower() in ("nan", "nat") else _text(str(value), where)


def _wrong_type(value: Any, where: str) -> KblinkError:
    return KblinkError(f"{where} has the type {type(value).__name__}, but must be a string.")
