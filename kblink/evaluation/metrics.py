"""The rows of the `metrics` table, and the accuracy of rankings."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from kblink.workspace.files import read_parquet
from kblink.workspace.history import METRICS
from kblink.workspace.step import Summary

_Z_95 = 1.959964


class Metric(NamedTuple):
    """A row of the `metrics` table, less its build."""

    task: str
    model: str
    protocol: str
    metric: str
    value: float
    n: int


def write_metrics(folder: Path, metrics: Sequence[Metric]) -> None:
    pl.DataFrame(metrics, schema=METRICS, orient="row").write_parquet(folder / "metrics.parquet")


def read_metrics(folder: Path) -> list[Metric]:
    return [Metric(*row) for row in read_parquet(folder / "metrics.parquet").rows()]


def summary_of(metrics: Sequence[Metric]) -> Summary:
    return Summary(preview=[m._replace(value=round(m.value, 4))._asdict() for m in metrics])


def rank_of(ranking: Sequence[str], right: Collection[str]) -> float:
    """The position of the first right answer, from 1; infinite if there is none."""
    return next((rank for rank, found in enumerate(ranking, 1) if found in right), np.inf)


def rank_metrics(ranks: np.ndarray, depth: int) -> dict[str, float]:
    """Top-k accuracies and the MRR. An answer below `depth` adds nothing to the MRR."""
    tops = {f"top-{k}": float(np.mean(ranks <= k)) for k in (1, 10, 20, 100) if k <= depth}
    return tops | {"mrr": float(np.mean(1 / ranks))}


def wilson_interval(share: float, n: int) -> tuple[float, float]:
    """The 95% interval of a share that was measured on n rows."""
    centre = share + _Z_95**2 / (2 * n)
    margin = _Z_95 * np.sqrt(share * (1 - share) / n + _Z_95**2 / (4 * n**2))
    scale = 1 + _Z_95**2 / n
    return float((centre - margin) / scale), float((centre + margin) / scale)
