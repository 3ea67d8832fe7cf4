"""`build`, `ui` and `worker`: the commands that start Dagster."""

import glob
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kblink.cli.options import Folder, find
from kblink.cli.terminal import print_table, say
from kblink.errors import KblinkError
from kblink.system.escaping import escaped
from kblink.workspace import ENVIRONMENT_VARIABLE

if TYPE_CHECKING:
    from kblink.workspace.config import Workspace


def build(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="By default, every KB.")
    ] = None,
    until: Annotated[str, typer.Option(metavar="ASSET", help="Stop after this asset.")] = "release",
    force: Annotated[
        bool, typer.Option("--force", help="Go live even if the gate or a rollback says no.")
    ] = False,
    workspace: Folder = None,
) -> None:
    """Build a KB as a Dagster run, reusing every step that has not changed."""
    opened = find(workspace).require_writable()
    names = [name] if name else opened.kbs
    if not names:
        raise KblinkError("The workspace has no KB yet. Add one with `kblink add NAME SOURCE`.")
    if name:
        opened.settings(name)
    from kblink.pipelines.launch import run_build
    from kblink.workspace.releases import effective_release

    failures = []
    for kb in names:
        before = effective_release(opened.store(kb))
        try:
            verdict = run_build(opened, kb, until, force)
        except KblinkError as error:
            live = effective_release(opened.store(kb))
            state = f"is at {live.release_id}" if live and live != before else "has no new release"
            failures.append(f"{kb} {state}. {error}")
        else:
            if verdict:
                say(verdict)
                _summarise(opened, kb)
    if failures:
        raise KblinkError("\n".join(failures))


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000, workspace: Folder = None
) -> None:
    """Serve the Dagster UI on this machine only, and run its daemon."""
    from kblink.pipelines.cluster import dagster_home
    from kblink.workspace.config import Workspace

    opened = Workspace.create(find(workspace).require_writable().root)
    root, home = str(opened.root), str(dagster_home(opened))
    if glob.escape(home) != home:
        raise KblinkError(
            f"Dagster cannot read its settings in {home}. Rename it, with no [, * or ?."
        )
    os.chdir(root)
    # Dagster starts its daemon and its web server by name.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = os.environ | {"DAGSTER_HOME": home, ENVIRONMENT_VARIABLE: root, "PATH": path}
    say(f"Starting the Dagster UI at http://127.0.0.1:{port}. Ctrl-C stops it.")
    arguments = ["dev", "--workspace", "workspace.yaml", "--host", "127.0.0.1", "--port", str(port)]
    # A shell's background job ignores SIGINT, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, [sys.executable, "-m", "dagster", *arguments], environment)


def worker(
    queue: Annotated[
        Literal["cpu", "gpu"], typer.Argument(help="gpu takes the training steps, cpu the rest.")
    ],
    concurrency: Annotated[int, typer.Option(min=1, help="How many steps at a time.")] = 1,
    workspace: Folder = None,
) -> None:
    """Run the steps of builds on this machine, for a workspace whose executor is celery."""
    opened = find(workspace).require_writable()
    if opened.options.executor != "celery":
        raise KblinkError('No step would come. Put executor = "celery" at the top of kblink.toml.')
    from kblink.pipelines.cluster import work

    os.environ[ENVIRONMENT_VARIABLE] = str(opened.root)
    work(queue, concurrency)


def _summarise(workspace: "Workspace", kb: str) -> None:
    """Print the live release's main metrics, and where its report is."""
    import polars as pl

    from kblink.settings.resolve import TASK_MODELS
    from kblink.workspace.releases import REPORT_PAGE, live_release
    from kblink.workspace.store import Output

    store, settings = workspace.store(kb), workspace.settings(kb)
    live = live_release(store)
    assert live is not None
    outputs = live.folders(store)
    metrics = pl.read_parquet(outputs["report"] / "metrics.parquet", glob=False)
    headline = metrics.filter(
        pl.col("metric").is_in(["top-1", "top-20", "mrr", "f1"]),
        ~pl.col("protocol").str.contains("seen"),
    )
    for shown in (headline, metrics.filter(task="classify").drop("n")):
        if len(shown):
            table = shown.with_columns(pl.col("value").cast(pl.Decimal(4, 3), strict=False))
            table = table.pivot("metric", values="value")
            print_table(table.columns, table.rows())
    hint = "" if settings.dev else " Labelled rows, added with --dev, do it best."
    for task, model in TASK_MODELS.items():
        if model in outputs:
            basis = Output.load(outputs[model]).summary.facts["calibrated on"]
            say(f"`{task}` is calibrated on {basis}.{hint}")
    page = escaped(str(store.folder / REPORT_PAGE))
    print(f"Release {live.release_id} of {kb} is live. Report: {page}")
