"""`sql`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kblink.cli.options import Folder, Output, Raw, find
from kblink.cli.terminal import print_table
from kblink.errors import KblinkError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_NOT_IN_JSON = r"\bMAP\((?!VARCHAR)"


def sql(
    query: Annotated[str, typer.Argument(help="Tables are named KB.TABLE, such as hpo.entities.")],
    output: Output = None,
    raw: Raw = False,
    workspace: Folder = None,
) -> None:
    """Query the warehouse, read-only."""
    import duckdb

    from kblink.workspace.warehouse import connect

    opened = find(workspace)
    if output:
        from kblink.serving.overwrites import check_query_output

        check_query_output(opened, query, output)
    try:
        with connect(opened) as connection:
            result = connection.sql(query)
            if result is not None and output:
                _write(result, output, raw)
            elif result is not None:
                print_table(result.columns, result.fetchall())
    except duckdb.Error as error:
        raise KblinkError(str(error)) from None


def _write(result: "DuckDBPyRelation", output: Path, raw: bool) -> None:
    """Write a query's result, with DuckDB's text for each type that the file cannot hold."""
    from polars.exceptions import PanicException, PolarsError

    from kblink.tables.database import NOT_IN_POLARS, with_text_for
    from kblink.tables.write import table_writer

    lacking = NOT_IN_POLARS + ("" if output.suffix.lower() == ".parquet" else f"|{_NOT_IN_JSON}")
    try:
        with table_writer(output, raw=raw) as write:
            write(with_text_for(result, lacking).pl())
    except (PanicException, PolarsError) as error:  # Such as an infinite date.
        raise KblinkError(f"{output} cannot hold a value. Cast it to VARCHAR: {error}") from None
