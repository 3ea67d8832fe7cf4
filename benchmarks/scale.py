"""Builds at the sizes of SNOMED CT and UMLS and a tenth of each, and the memory of long files."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import harness, synthetic_rf2, synthetic_umls
from kblink.system.atomic import replacing

_SOURCES = {
    "small": partial(synthetic_rf2.write_release, share=0.1),
    "large": partial(synthetic_rf2.write_release, share=1.0),
    "umls_tenth": partial(synthetic_umls.write_release, share=0.1),
    "umls": partial(synthetic_umls.write_release, share=1.0),
}
_PHRASES, _MACHINE_GB = 20_000, 16
_COST = "{cpu_seconds:,.0f} s, {peak_gb:.1f} GB ({private_gb:.1f})"
_STAGES = (
    "entities",
    "texts",
    "text_features",
    "walks",
    "entity_vectors",
    "index",
    "mapper",
    "report",
)
_ROWS = (100_000, 1_000_000)
_FIXTURE = Path(__file__).parents[1] / "tests" / "fixtures" / "ailments.obo"


def build(workspace: Path, task: str) -> dict[str, Any]:
    """Each stage runs in a command of its own, so that the peak memory is that stage's."""
    harness.new_workspace(workspace)
    if not (source := workspace / "source").exists():
        # In another process: a command's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool, replacing(source) as draft:
            pool.submit(_SOURCES[task], draft).result()
    harness.kblink(workspace, "add", "sct", source, "--task", "map", "--profile", "fast")
    commands = {stage: ("build", "--until", stage) for stage in _STAGES} | {"release": ("build",)}
    return {
        stage: harness.cached(workspace / f"{stage}.json", partial(_cost, workspace, *command))
        for stage, command in commands.items()
    }


def _cost(workspace: Path, *command: object) -> dict[str, Any]:
    """A command's cost, with the most memory that its processes held apart from mapped files."""
    with memory_of(_MACHINE_GB), ThreadPoolExecutor(1) as pool:
        held = _private_gb(os.getpid())
        running, private = pool.submit(harness.kblink, workspace, *command), 0.0
        while not wait([running], 0.2).done:
            private = max(private, _private_gb(os.getpid()) - held)
    return running.result()._asdict() | {"private_gb": private}


def _private_gb(parent: int) -> float:
    """The anonymous memory of a process's descendants. Linux can drop their mapped pages."""
    total = 0.0
    for listed in Path(f"/proc/{parent}/task").glob("*/children"):
        with suppress(OSError):  # It has just ended.
            for child in map(int, listed.read_text().split()):
                found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{child}/status").read_text())
                total += (int(found[1]) / 2**20 if found else 0) + _private_gb(child)
    return total


@contextmanager
def memory_of(gigabytes: float) -> Iterator[None]:
    """Have another process hold all of the machine's memory but this much.

    It needs a machine without swap, and no container's limit.
    """
    spare = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") - int(gigabytes * 2**30)
    holding = f"import sys; held = b'x' * {max(0, spare)}; print(flush=True); sys.stdin.read()"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", holding], stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout
        holder.stdout.readline()
        yield
        if holder.poll() is not None:
            raise MemoryError("The process that held the spare memory was killed.")


def answers(workspace: Path) -> dict[str, Any]:
    """The cost of mapping one phrase, and a file of names that have a word too many."""
    names = pl.scan_parquet(harness.live_outputs(workspace, "sct")["names"] / "names.parquet")
    texts = names.select("text").collect().sample(_PHRASES, seed=0, shuffle=True)
    texts.select(pl.col("text") + " x").write_csv(workspace / "texts.csv")
    files = "--input", workspace / "texts.csv", "--output", workspace / "answers.csv"
    return {
        "one": _cost(workspace, "map", "sct", "a first phrase"),
        "file": _cost(workspace, "map", "sct", *files),
    }


def streaming(workspace: Path) -> dict[str, Any]:
    """The KB is tiny, so that what grows with the rows cannot hide behind it."""
    harness.new_workspace(workspace)
    harness.kblink(workspace, "add", "ail", _FIXTURE, "--profile", "fast")
    harness.kblink(workspace, "build")
    costs = {}
    for rows in _ROWS:
        row = pl.int_range(rows)
        text = pl.when(row % 5 == 0).then(pl.format("a fever on day {}", row))
        texts = pl.select(id=row, text=text.otherwise(pl.format("note {}", row % 1000)))
        texts.write_csv(workspace / "texts.csv")
        for command in ("map", "link"):
            files = "--input", workspace / "texts.csv", "--output", workspace / "answers.csv"
            costs[f"{command}, {rows:,} rows"] = harness.kblink(workspace, command, "ail", *files)
    return costs


def main() -> None:
    tasks = [*_SOURCES, "streaming"]
    options, columns = harness.parser(__doc__, tasks).parse_args(), {}
    for task in options.task or tasks:
        at = options.runs / "scale" / task
        if task == "streaming":
            costs = harness.cached(at / "result.json", partial(streaming, at))
            rows = [[name, f"{cost[0]:.0f}", f"{cost[2]:.2f}"] for name, cost in costs.items()]
            harness.print_markdown(["command", "seconds", "peak GB"], rows)
            continue
        stages = build(at, task)
        one, file = harness.cached(at / "answers.json", partial(answers, at)).values()
        cells = {name: _COST.format(**cost) for name, cost in stages.items()}
        cells["one phrase"] = "{seconds:.1f} s, {peak_gb:.1f} GB ({private_gb:.1f})".format(**one)
        rate = f"{_PHRASES / file['seconds']:,.0f} a second"
        columns[task] = cells | {
            "a file of phrases": rate + ", {peak_gb:.1f} GB ({private_gb:.1f})".format(**file)
        }
    if columns:
        names = next(iter(columns.values()))
        rows = [[name, *(column[name] for column in columns.values())] for name in names]
        harness.print_markdown(["stage", *columns], rows)


if __name__ == "__main__":
    main()
