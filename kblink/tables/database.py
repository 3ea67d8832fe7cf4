"""Reads a table or a query of a DuckDB file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from kblink.errors import KblinkError
from kblink.tables.columns import column_key
from kblink.tables.header import required

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

DATABASES = (".duckdb", ".ddb", ".db")
NOT_IN_POLARS = r"\b(INTERVAL|UNION|BIT|BIGNUM|VARIANT|GEOMETRY|TIME WITH TIME ZONE)\b"
# A build tells a change by the file's content, and an uploaded file's views are not to be trusted.
_SELF_CONTAINED: dict = {"enable_external_access": False, "lock_configuration": True}


def read_database(
    path: Path, expect: Sequence[str], wanted: str | None, size: int
) -> Iterator[pl.DataFrame]:
    """`wanted` is the name of a table or a view, or a query."""
    with _connected(path) as connection:
        tables = _tables(connection)
        wanted = wanted or _default_table(tables, expect, path)
        relation = with_text_for(_relation(connection, tables, wanted, path), NOT_IN_POLARS)
        reader = _with_text_for_endless_dates(relation).to_arrow_reader(size)
        is_empty = True
        for batch in reader:
            is_empty = False
            yield pl.DataFrame(batch)
        if is_empty:
            yield pl.DataFrame(reader.schema.empty_table())


def tables_of(path: Path, expect: Sequence[str]) -> tuple[list[str], str]:
    """A file's tables and views, and the first of those that has an expected column."""
    with _connected(path) as connection:
        tables = _tables(connection)
    if not tables:
        raise KblinkError(f"{path} has no table.")
    return list(tables), max(tables, key=lambda name: required(tables[name][1], expect))


def with_text_for(relation: "DuckDBPyRelation", types: str) -> "DuckDBPyRelation":
    """The relation with DuckDB's own text for each column whose type has this pattern."""
    return _with_text(relation, [bool(re.search(types, str(kind))) for kind in relation.types])


def _with_text_for_endless_dates(relation: "DuckDBPyRelation") -> "DuckDBPyRelation":
    is_date = [bool(re.fullmatch(r"DATE|TIMESTAMP[\w ]*", str(kind))) for kind in relation.types]
    if not any(is_date):
        return relation
    tests = (f"bool_or(isinf(#{at}))" if date else "false" for at, date in enumerate(is_date, 1))
    return _with_text(relation, relation.aggregate(", ".join(tests)).fetchall()[0])


def _with_text(relation: "DuckDBPyRelation", as_text: Sequence[bool]) -> "DuckDBPyRelation":
    from duckdb import SQLExpression

    columns = enumerate(zip(relation.columns, as_text, strict=True), 1)
    return relation.select(
        *(SQLExpression(f"#{at}" + "::VARCHAR" * bool(cast)).alias(n) for at, (n, cast) in columns)
    )


@contextmanager
def _connected(path: Path) -> Iterator["DuckDBPyConnection"]:
    import duckdb

    if not path.is_file():
        raise KblinkError(f"{path} does not exist. Check the path.")
    with path.open("rb") as file:
        if file.read(12)[8:] != b"DUCK":
            raise KblinkError(f"{path} is no DuckDB file. Export its table as .csv or .parquet.")
    try:
        with duckdb.connect(path.absolute(), read_only=True, config=_SELF_CONTAINED) as connection:
            yield connection
    except (duckdb.Error, OSError, pl.exceptions.PolarsError) as error:
        is_held = re.search("lock|different configuration", str(error))
        advice = " Close the program that has it open for writing." if is_held else ""
        raise KblinkError(f"{path} cannot be read: {str(error).strip()[:500]}{advice}") from None


def _tables(connection: "DuckDBPyConnection") -> dict[str, tuple[str, list[str]]]:
    """Each table's name in SQL and its columns, by its name as a person writes it."""
    rows = connection.sql("SELECT schema, name, column_names FROM (SHOW ALL TABLES)").fetchall()
    return {
        name if schema == "main" else f"{schema}.{name}": (
            ".".join('"' + part.replace('"', '""') + '"' for part in (schema, name)),
            columns,
        )
        for schema, name, columns in rows
    }


def _default_table(
    tables: dict[str, tuple[str, list[str]]], expect: Sequence[str], path: Path
) -> str:
    """The only table, or else the one that has the most of the expected columns."""
    counts = {name: required(columns, expect) for name, (_, columns) in tables.items()}
    choices = [name for name in tables if counts[name] == max(counts.values())]
    if len(choices) != 1:
        raise KblinkError(f"Which table of {path}? Give --table one of {list(tables)}, or a query.")
    return choices[0]


def _relation(
    connection: "DuckDBPyConnection",
    tables: dict[str, tuple[str, list[str]]],
    wanted: str,
    path: Path,
) -> "DuckDBPyRelation":
    alike = [
        name for name in tables if column_key(name) == column_key(wanted.removeprefix("main."))
    ]
    if name := wanted if wanted in tables else next(iter(alike), None):
        return connection.sql(f"FROM {tables[name][0]}")
    if not re.match(r"(?is)\s*(\(|--|/\*|(select|from|with|values|(un)?pivot)\b)", wanted):
        raise KblinkError(f"{path} has no table {wanted!r}. Name one of {list(tables)}.")
    if [each.type.name for each in connection.extract_statements(wanted)] != ["SELECT"]:
        raise KblinkError(f"Give one SELECT as the query of {path}.")
    return connection.sql(wanted)
