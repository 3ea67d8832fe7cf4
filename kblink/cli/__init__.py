"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from kblink.cli import answer, build, configure, doctor, lookup, match, query, releases, serve
from kblink.errors import KblinkError
from kblink.system.escaping import escape_logs, escaped
from kblink.system.memory import collect_rarely
from kblink.system.threads import stop_spinning
from kblink.workspace import ENVIRONMENT_VARIABLE

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(match.match)
app.command()(configure.init)
app.command()(configure.add)
app.command()(configure.settings)
app.command()(build.build)
app.command("map")(answer.map_)
app.command()(answer.link)
app.command()(lookup.search)
app.command()(lookup.show)
app.command()(serve.serve)
app.command()(releases.review)
app.command()(releases.releases)
app.command()(releases.rollback)
app.command()(releases.export)
app.command()(query.sql)
app.command()(build.ui)
app.command()(build.worker)
app.command()(doctor.doctor)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("kblink"))
        raise typer.Exit


@app.callback()
def options(
    workspace: Annotated[
        Path | None, typer.Option(help="The workspace, for any command.", metavar="DIR")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn any knowledge base, then map phrases and link mentions to its entities."""
    if workspace:
        os.environ[ENVIRONMENT_VARIABLE] = str(workspace)


def main() -> None:
    stop_spinning()
    collect_rarely()
    escape_logs()
    try:
        app()
    except (KblinkError, OSError) as error:
        sys.exit(escaped(f"kblink: {error}"))
