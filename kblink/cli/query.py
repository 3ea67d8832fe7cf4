"""`sql`."""

from typing import Annotated

import typer

from kblink.cli.options import Folder, Output, Raw, find
from kblink.cli.terminal import print_table
from kblink.errors import KblinkError


def sql(
    query: Annotated[str, typer.Argument(help="Tables are named KB.TABLE, such as hpo.entities.")],
    output: Output = None,
    raw: Raw = False,
    workspace: Folder = None,
) -> None:
    """Query the warehouse, read-only."""
    import duckdb

    from kblink.tables.write import table_writer
    from kblink.workspace.warehouse import connect

    with connect(find(workspace)) as connection:
        try:
            result = connection.sql(query)
            if result is None:
                return
            if output:
                with table_writer(output, raw=raw) as write:
                    write(result.pl())
            else:
                print_table(result.columns, result.fetchall())
        except duckdb.Error as error:
            raise KblinkError(str(error)) from None
