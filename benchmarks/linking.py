"""Accuracy, build cost and speed of the linker: `python -m benchmarks.linking`."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import kblink
from benchmarks import harness

TASKS = ("nel_wikipedia", "kore50", "zh_senses", "wsd")
# `default` comes first, so that its build starts from nothing. The others reuse what they can.
VARIANTS = {
    "default": ("default", True, True),
    "accurate": ("accurate", True, True),
    "fast": ("fast", True, True),
    "paper": ("paper", True, True),
    "paper −DC": ("paper", False, True),
    "paper −ECE": ("paper", True, False),
    "paper −DC −ECE": ("paper", False, False),
}
TIMED = {"default": 600, "accurate": 600, "fast": 3000}
"""The most texts that are timed."""
_SHORT_TEXT = 40
"""The code points that a short text keeps on each side of its labelled mention."""


def build(workspace: Path, data: Path, task: str, variant: str) -> harness.Cost:
    profile, concepts, entity_context = VARIANTS[variant]
    options = ["--task", "link", "--profile", profile, "--set", "keep_releases=10"]
    options += ["--set", f"linking.conceptualisation={str(concepts).lower()}"]
    options += ["--set", f"linking.entity_context={str(entity_context).lower()}"]
    harness.add_task(workspace, data, task, *options, splits=("train", "dev", "test"))
    return harness.kblink(workspace, "build", task, "--force")  # A worse variant must go live too.


def accuracy(workspace: Path, data: Path, task: str, variant: str) -> dict[str, Any]:
    cost = build(workspace, data, task, variant)
    return {"cost": cost._asdict(), "metrics": harness.live_metrics(workspace, task)}


def speed(workspace: Path, data: Path, task: str, variant: str) -> dict[str, Any]:
    """Short texts a second, with the mention marked and with all mentions left to be found."""
    build(workspace, data, task, variant)
    cut = (pl.col("start") - _SHORT_TEXT).clip(0)
    rows = (
        pl.read_ndjson(harness.task_file(data, task, "test") or "")
        .unique("text", keep="first", maintain_order=True)
        .head(TIMED[variant])
        .drop("entity_id")
        .with_columns(
            pl.col("text").str.slice(cut, pl.col("end") + _SHORT_TEXT - cut),
            pl.col("start", "end") - cut,
        )
    )
    kb = kblink.open(workspace, task)
    kb.link(rows.head(10))
    speeds = {}
    for kind, table in (("marked", rows), ("found", rows.select("text"))):
        wall = time.monotonic()
        mentions = len(kb.link(table))
        speeds[kind] = {
            "texts": len(rows),
            "mentions": mentions,
            "seconds": time.monotonic() - wall,
        }
    return speeds


def print_accuracy(results: dict[str, dict[str, Any]]) -> None:
    def row(title: str, variant: str, metric: str) -> list[str]:
        found = [result[variant]["metrics"].get(f"test/{metric}") for result in results.values()]
        return [title, *(harness.with_interval(*each) if each else "–" for each in found)]

    rows = [row("prior", "default", "prior/top-1")]
    rows += [row(variant, variant, "k-ned/top-1") for variant in VARIANTS]
    harness.print_markdown(["Accuracy", *results], rows)
    rows = [
        row("most frequent concept", "paper", "prior/concept"),
        row("chosen concept", "paper", "k-ned/concept"),
        row("`accept` precision", "default", "k-ned/accept precision"),
        row("`accept` coverage", "default", "k-ned/accept coverage"),
    ]
    harness.print_markdown(["", *results], rows)
    rows = [
        [variant, *(_cost(**result[variant]["cost"]) for result in results.values())]
        for variant in ("default", "accurate")
    ]
    harness.print_markdown(["CPU minutes, and peak GB", *results], rows)


def _cost(cpu_seconds: float, peak_gb: float, **_: float) -> str:
    return f"{cpu_seconds / 60:.1f}, {peak_gb:.1f}"


def print_speed(results: dict[str, dict[str, Any]]) -> None:
    def rate(run: dict[str, float]) -> str:
        return f"{run['texts'] / run['seconds']:,.0f}"

    rows = [
        [f"{variant}, {kind}", *(rate(result[variant][kind]) for result in results.values())]
        for variant in TIMED
        for kind in ("marked", "found")
    ]
    found = [result["fast"]["found"] for result in results.values()]
    rows.append(["mentions found in a text", *(f"{r['mentions'] / r['texts']:.1f}" for r in found)])
    harness.print_markdown(["Texts a second", *results], rows)


def main() -> None:
    options = harness.parser(__doc__, TASKS)
    options.add_argument("--only", choices=["accuracy", "speed"])
    chosen = options.parse_args()
    for measure, variants, show in (
        (accuracy, VARIANTS, print_accuracy),
        (speed, TIMED, print_speed),
    ):
        if chosen.only not in (None, measure.__name__):
            continue
        results: dict[str, dict[str, Any]] = {}
        for task in chosen.task or TASKS:
            folder = chosen.runs / "linking" / task
            results[task] = {
                variant: harness.cached(
                    folder / f"{measure.__name__} {variant}.json",
                    partial(measure, folder / "workspace", chosen.data, task, variant),
                )
                for variant in variants
            }
        show(results)


if __name__ == "__main__":
    main()
