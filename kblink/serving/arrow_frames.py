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
        answered = self._table if rows is None else self._table.take(rows)
        added = results.to_arrow(compat_level=pl.CompatLevel.oldest())
        for name, values in zip(added.column_names, added.columns, strict=True):
            if name in answered.column_names:
                answered = answered.set_column(answered.column_names.index(name), name, values)
            else:
                answered = answered.append_column(name, values)
        return _as_relation(self._given, answered) if is_relation(self._given) else answered


def _as_relation(given: Any, kblink_answers: Any) -> Any:
    """A relation of the same connection, so that it joins with the user's tables.

    A relation does not tell its connection. But its `query` runs there, and DuckDB finds the table
    by the name of this function's argument.
    """
    return given.query("kblink_texts", "FROM kblink_answers")
