"""Arrow tables and DuckDB relations, as the texts and the results of the Python API."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from kblink.errors import KblinkError
from kblink.tables.columns import column_key
from kblink.tables.texts import TEXTS_COLUMNS, text_column


def is_relation(value: object) -> bool:
    return type(value).__name__ == "DuckDBPyRelation"


def is_arrow(value: object) -> bool:
    """Whether it is a relation, or Arrow's table, batch or reader. Neither library is imported."""
    kinds = {kind.__name__ for kind in type(value).__mro__ if kind.__module__.startswith("pyarrow")}
    return is_relation(value) or not kinds.isdisjoint(["Table", "RecordBatch", "RecordBatchReader"])


def arrow_table(value: Any) -> Any:
    import pyarrow as pa

    if is_relation(value):
        from kblink.tables.database import NOT_IN_POLARS, with_text_for

        value = with_text_for(value, NOT_IN_POLARS)
    table = pa.table(value)
    if len(set(table.column_names)) < table.num_columns:
        raise KblinkError("Two columns of the table have the same name. Rename one of them.")
    return table


class ArrowTexts:
    """Only the columns that are read go through Polars, so the others keep their types."""

    def __init__(self, given: Any, column: str | None, attributes: Iterable[str]) -> None:
        self._given, self._table = given, arrow_table(given)
        names = self._table.column_names
        text = text_column(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), column)
        wanted = set(map(column_key, [text, *TEXTS_COLUMNS, *attributes]))
        nulls = pl.repeat(None, len(self._table), eager=True)
        self.read = pl.DataFrame(
            {n: pl.Series(self._table[n]) if column_key(n) in wanted else nulls for n in names}
        )

    def assign(self, results: pl.DataFrame, rows: np.ndarray | None = None) -> Any:
        """The table or relation, or these rows of it, with the results as its last columns."""
        answered = self._table if rows is None else _rows(self._table, rows)
        added = results.to_arrow(compat_level=pl.CompatLevel.oldest())
        for name, values in zip(added.column_names, added.columns, strict=True):
            if name in answered.column_names:
                answered = answered.set_column(answered.column_names.index(name), name, values)
            else:
                answered = answered.append_column(name, values)
        return _as_relation(self._given, answered) if is_relation(self._given) else answered


def _rows(table: Any, rows: np.ndarray) -> Any:
    """As `take`, which Arrow lacks for the views that Polars gives it."""
    import pyarrow as pa

    try:
        return table.take(rows)
    except pa.ArrowNotImplementedError:
        parts = [table.slice(0, 0), *(table.slice(row, 1) for row in rows.tolist())]
        return pa.concat_tables(parts).combine_chunks()


def _as_relation(given: Any, kblink_answers_in_arrow: Any) -> Any:
    """A relation of the same connection, with the types that Arrow lacks put back.

    A relation does not tell its connection. But its `query` runs there, and DuckDB finds the table
    by the name of this function's argument.
    """
    import duckdb

    try:
        answered = given.query("kblink_texts_in_arrow", "FROM kblink_answers_in_arrow")
    except duckdb.CatalogException:
        raise KblinkError(
            "This connection cannot read from Python. Give `.to_arrow_table()` of the relation."
        ) from None
    types = dict(zip(given.columns, given.types, strict=True))
    columns = []
    for at, name in enumerate(answered.columns, 1):
        column = duckdb.SQLExpression(f"#{at}")
        is_own = name in types and not name.startswith("match_") and name not in ("start", "end")
        columns.append((column.cast(types[name]) if is_own else column).alias(name))
    return answered.select(*columns)
