"""What a step shows in the UI and in the terminal: progress, metadata and failures."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import dagster as dg
import polars as pl

from kblink.errors import KblinkError
from kblink.evaluation.charts import curves_chart
from kblink.system.escaping import escaped
from kblink.workspace.step import Summary
from kblink.workspace.store import Output

Context = dg.AssetExecutionContext | dg.AssetCheckExecutionContext | dg.OpExecutionContext

_SECONDS_BETWEEN_LINES = 10
_ROWS_SHOWN = 10


class Progress(Protocol):
    def __call__(self, message: str, final: bool = False) -> None: ...


def progress_log(context: Context, label: str) -> Progress:
    """A function that steps may call often: it passes on a line every few seconds."""
    last = time.monotonic()

    def log(message: str, final: bool = False) -> None:
        nonlocal last
        if final or time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last, message = time.monotonic(), escaped(message)
            context.log.info(message)
            print(f"{label}: {message}", file=sys.stderr, flush=True)

    return log


@contextmanager
def failing_clearly(progress: Progress | None = None) -> Iterator[None]:
    """Report what the user can fix as a failure with a message, rather than as a crash."""
    try:
        yield
    except (KblinkError, OSError) as error:
        if progress:  # The run ends only when the other steps have, perhaps much later.
            progress("failed: " + str(error).partition("\n")[0], final=True)
        raise dg.Failure(escaped(str(error)), allow_retries=False) from None


def result(
    key: dg.AssetKey, output: Output, reused: bool, is_further: bool
) -> dg.MaterializeResult:
    """An asset's materialisation, with its metadata.

    A step's summary is about its first asset. A further one shows its own table.
    """
    summary = _of_table(output.folder / f"{key.path[-1]}.parquet") if is_further else output.summary
    metadata: dict[str, Any] = {
        **summary.facts,
        "seconds": output.seconds,
        "reused": reused,
        "folder": dg.MetadataValue.path(output.folder),
    }
    if summary.preview:
        metadata["preview"] = table(summary.preview)
    if summary.curves:
        metadata["loss curve"] = dg.MetadataValue.md(f"![]({curves_chart(summary.curves)})")
        metadata["curves"] = dg.MetadataValue.json(summary.curves)
    return dg.MaterializeResult(
        asset_key=key, metadata=metadata, data_version=dg.DataVersion(output.version)
    )


def _of_table(path: Path) -> Summary:
    rows = pl.scan_parquet(path, glob=False)
    first = rows.head(_ROWS_SHOWN).collect().to_dicts()
    return Summary({"rows": rows.select(pl.len()).collect().item()}, first)


def table(rows: list[dict[str, Any]]) -> dg.MetadataValue:
    """Rows as a table value, whose cells the UI shows as text and never as Markdown."""
    records = [
        dg.TableRecord({column: "" if cell is None else str(cell) for column, cell in row.items()})
        for row in rows
    ]
    return dg.MetadataValue.table(records)
