"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from kblink.workspace.config import Workspace

_TABLES = ".csv, .tsv, .xlsx, .parquet or .jsonl"

Name = Annotated[str, typer.Argument(help="The KB.", show_default=False)]
Folder = Annotated[
    Path | None,
    typer.Option(
        "--workspace", metavar="DIR", help="Else KBLINK_WORKSPACE, else the current folder."
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help=f"Write {_TABLES}; - prints CSV."),
]
AnswersOutput = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help=f"Write {_TABLES}, or SSSOM as .sssom.tsv; - prints CSV."),
]
Raw = Annotated[bool, typer.Option("--raw", help="Do not escape formulas in CSV and TSV.")]


def find(folder: Path | None) -> "Workspace":
    """The workspace of a command, repaired if an earlier command was interrupted."""
    from kblink.workspace.config import Workspace
    from kblink.workspace.repair import repair

    workspace = Workspace.find(folder)
    repair(workspace)
    return workspace
