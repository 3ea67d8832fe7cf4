"""`build` and `ui`: the commands that start Dagster."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kblink.cli.options import Folder, find
from kblink.cli.terminal import print_table, say
from kblink.errors import KblinkError
from kblink.workspace import ENVIRONMENT_VARIABLE

if TYPE_CHECKING:
    from kblink.workspace.store import Store


def build(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="By default, every KB.")
    ] = None,
    until: Annotated[str, typer.Option(metavar="ASSET", help="Stop after this asset.")] = "release",
    workspace: Folder = None,
) -> None:
    """Build a KB as a Dagster run, reusing every step that has not changed."""
    opened = find(workspace)
    names = [name] if name else opened.kbs
    if not names:
        raise KblinkError("The workspace has no KB yet. Add one with `kblink add NAME SOURCE`.")
    if name:
        opened.settings(name)
    from kblink.pipelines.launch import run_build

    failures = []
    for kb in names:
        try:
            run_build(opened, kb, until)
        except KblinkError as error:
            failures.append(f"{kb} was not built. {error}")
        else:
            if until == "release":
                _summarise(opened.store(kb))
    if failures:
        raise KblinkError("\n".join(failures))


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000, workspace: Folder = None
) -> None:
    """Serve the Dagster UI on this machine only, and run its daemon."""
    from kblink.workspace.config import Workspace

    root = str(Workspace.create(find(workspace).root).root)
    os.chdir(root)
    # Dagster starts its daemon and its web server by name.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = os.environ | {"DAGSTER_HOME": root, ENVIRONMENT_VARIABLE: root, "PATH": path}
    say(f"Starting the Dagster UI at http://127.0.0.1:{port}. Ctrl-C stops it.")
    arguments = ["dev", "--workspace", "workspace.yaml", "--host", "127.0.0.1", "--port", str(port)]
    os.execve(sys.executable, [sys.executable, "-m", "dagster", *arguments], environment)


def _summarise(store: "Store") -> None:
    import polars as pl

    from kblink.workspace.releases import REPORT_PAGE, live_release

    live = live_release(store)
    assert live is not None
    metrics = pl.read_parquet(live.folders(store)["report"] / "metrics.parquet", glob=False).filter(
        pl.col("metric").is_in(["top-1", "top-20", "mrr"]), ~pl.col("protocol").str.contains("seen")
    )
    if len(metrics):
        rounded = metrics.with_columns(pl.col("value").round(3))
        table = rounded.pivot("metric", index=["task", "protocol", "model", "n"], values="value")
        print_table(table.columns, table.rows())
    print(f"Release {live.release_id} of {store.kb} is live. Report: {store.folder / REPORT_PAGE}")
