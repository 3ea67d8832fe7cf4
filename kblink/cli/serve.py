"""`serve`."""

from typing import Annotated

import typer

from kblink.cli.options import Folder, find
from kblink.cli.terminal import say


def serve(
    host: Annotated[
        str, typer.Option(metavar="H", help="The address to listen on. Any other needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="P", min=1, max=65535)] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="KBLINK_TOKEN", metavar="T", help="A secret that every client gives."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Where OpenRefine runs, if not on port 3333 of loopback."),
    ] = None,
    workspace: Folder = None,
) -> None:
    """Serve the review app, a JSON API, and a reconciliation service for OpenRefine."""
    from kblink.web.server import run

    run(find(workspace), host, port, token, allow_origin or [], say)
