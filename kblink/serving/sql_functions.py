"""`map` and `link` as vectorised SQL functions of a DuckDB connection."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from kblink.engine.answerer import Answerer
from kblink.errors import KblinkError
from kblink.kernels.ragged import offsets_of
from kblink.serving.arguments import as_queries
from kblink.tables.results import link_table, match_table


def register(answerer: Answerer, connection: duckdb.DuckDBPyConnection, prefix: str) -> None:
    """Add the SQL functions for `map` and `link` to a connection.

    DuckDB gives null for a null text by itself, and passes the functions only the others.
    """
    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise KblinkError(f"Give a DuckDB connection, not {type(connection).__name__}.")
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z_]\w*", prefix):
        raise KblinkError(f"The prefix {prefix!r:.60} is no SQL name.")

    def mapped(texts: Any) -> pa.Array:
        return _structs(match_table(answerer.map(as_queries(texts.to_pylist(), None, None, False))))

    def linked(texts: Any) -> pa.Array:
        links = answerer.link(as_queries(texts.to_pylist(), None, None, False))
        mentions = _structs(link_table(links).drop("row"))
        return pa.LargeListArray.from_arrays(offsets_of(list(map(len, links))), mentions)

    mention = _structs(link_table([]).drop("row")).type
    _create(connection, f"{prefix}_map", mapped, _structs(match_table([])).type)
    _create(connection, f"{prefix}_link", linked, pa.large_list(mention))


def _structs(table: pl.DataFrame) -> pa.Array:
    return table.to_struct().rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def _create(
    connection: duckdb.DuckDBPyConnection, name: str, function: Callable[[Any], Any], kind: Any
) -> None:
    with suppress(duckdb.InvalidInputException):  # There is none of that name yet.
        connection.remove_function(name)
    (returned,) = connection.from_arrow(pa.table({"value": pa.array([], kind)})).types
    try:
        connection.create_function(name, function, ["VARCHAR"], returned, type="arrow")  # type: ignore[call-overload]
    except duckdb.CatalogException:
        raise KblinkError(
            f"This database has {name} already, perhaps from another connection. Use that "
            "function, close that connection, or give another prefix."
        ) from None
