"""Running kblink as a user would, one workspace for each task, with results that resume."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from kblink.evaluation.metrics import wilson_interval
from kblink.labels.model import Labels
from kblink.workspace.config import Workspace
from kblink.workspace.releases import live_release

Metrics = dict[str, tuple[float, int]]

_ROOT = Path(__file__).parents[1]
_WORDNET_TASKS = ("wsd", "reverse_dictionary")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float


def parser(description: str | None, tasks: Sequence[str]) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--task", action="append", choices=tasks, help="by default, all")
    options.add_argument("--data", type=Path, default=_ROOT.parent / "shared" / "data")
    options.add_argument("--runs", type=Path, default=_ROOT / "benchmarks" / "runs")
    return options


def task_file(data: Path, task: str, split: str) -> Path | None:
    if split == "kb" and task in _WORDNET_TASKS:
        return data / "kbs" / "wordnet30"
    path = data / "tasks" / task / f"{split}.jsonl.gz"
    return path if path.exists() else None


def kblink(workspace: Path, *arguments: object) -> Cost:
    """Run a command, and measure it."""
    command = [sys.executable, "-m", "kblink", "--workspace", workspace, *arguments]
    started = time.monotonic()
    process = subprocess.Popen([str(part) for part in command])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.monotonic() - started, cpu_seconds, usage.ru_maxrss / 2**20)


def new_workspace(workspace: Path) -> None:
    """Steps run in one process there, so that its time and memory are the whole build's."""
    if not (workspace / "kblink.toml").exists():
        kblink(workspace, "init")
        with (workspace / "kblink.toml").open("a") as config:
            config.write('executor = "in-process"\n')


def add_task(
    workspace: Path, data: Path, task: str, *options: object, splits: Sequence[str]
) -> None:
    """Add the task as a KB of its own name, with those of these label files that it has."""
    new_workspace(workspace)
    flags = {"train": "--labels", "dev": "--dev", "test": "--test"}
    files = {flags[split]: path for split in splits if (path := task_file(data, task, split))}
    labelled = [part for pair in files.items() for part in pair]
    kblink(workspace, "add", task, task_file(data, task, "kb"), *labelled, *options)


def fast_hpo(workspace: Path, data: Path) -> Path:
    """A workspace with all of HPO, built in `fast`."""
    new_workspace(workspace)
    kblink(workspace, "add", "hpo", data / "kbs" / "hpo" / "hp.obo.gz", "--profile", "fast")
    kblink(workspace, "build")
    return workspace


def live_metrics(workspace: Path, kb: str) -> Metrics:
    """Value and n, by "protocol/model/metric"."""
    with duckdb.connect(workspace / "warehouse.duckdb", read_only=True) as connection:
        rows = connection.execute(
            f"SELECT protocol, model, metric, value, n FROM {kb}.metrics "
            f"JOIN {kb}.releases USING (build_id) WHERE live"
        ).fetchall()
    return {"/".join(row[:3]): (row[3], row[4]) for row in rows}


def live_outputs(workspace: Path, kb: str) -> dict[str, Path]:
    store = Workspace.find(workspace).store(kb)
    live = live_release(store)
    assert live is not None
    return live.folders(store)


def with_unlabelled(metrics: Metrics, workspace: Path, kb: str) -> Metrics:
    """kblink skips a test row that has no label, but in a benchmark it counts as wrong."""
    folder = live_outputs(workspace, kb).get("test_labels")
    skipped = Labels.load(folder).unlabelled if folder else 0
    return metrics | {
        key: (value * n / (n + skipped), n + skipped)
        for key, (value, n) in metrics.items()
        if re.fullmatch(r"test/.*/top-\d+", key)
    }


def cached(path: Path, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A stored result, else a new one. Delete its file to measure again."""
    if not path.exists():
        result = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result, indent=1))
    return json.loads(path.read_text())


def with_interval(value: float, n: int) -> str:
    low, high = wilson_interval(value, n)
    return f"{value:.3f} ({low:.2f}–{high:.2f})"


def print_markdown(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print()
