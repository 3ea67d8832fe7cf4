"""How fast `link` reads whole texts against all of HPO, beside FastHPOCR.

Run nothing else meanwhile. `--peers` is as for `benchmarks.recognition`.
"""

import statistics
import time
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import kblink
from benchmarks import harness, recognition
from benchmarks.recognition import KB, PEER, PROFILES

_FILES = [("hpo_articles", "dev"), ("hpo_exams", "train"), ("ncbi_abstracts", "train")]
_USUAL_LENGTH = 9_500
_RUNS = 3


def corpus(data: Path) -> list[str]:
    """Distinct articles, lines of examinations and abstracts, shuffled."""
    texts = pl.concat([recognition.rows_of(data, *file)["text"] for file in _FILES])
    return texts.unique(maintain_order=True).shuffle(seed=0).to_list()


def command(workspace: Path, texts: list[str]) -> dict[str, float]:
    """The whole command's median time, and that for a few texts, which is its time to start."""
    seconds = {}
    for name, some in (("start", texts[:20]), ("whole", texts)):
        pl.DataFrame({"text": some}).write_parquet(file := workspace / "texts.parquet")
        arguments = "link", KB, "--input", file, "--output", workspace / "links.parquet"
        runs = [harness.kblink(workspace, *arguments).seconds for _ in range(_RUNS)]
        seconds[name] = statistics.median(runs)
    return seconds | {"characters": sum(map(len, texts))}


def one_process(workspace: Path, texts: list[str]) -> dict[str, float]:
    """`kb.link` on an open KB, and the time and memory of one text at two lengths."""
    kb, rest = kblink.open(workspace, KB), iter(texts)

    def taken(characters: int) -> list[str]:
        some, length = [], 0
        while length < characters:
            some.append(next(rest))
            length += len(some[-1])
        return some

    def timed(some: list[str]) -> float:
        started = time.perf_counter()
        kb.link(some)
        return time.perf_counter() - started

    timed(taken(100_000))
    batch = taken(200_000)
    result = {"rate": sum(map(len, batch)) / timed(batch)}
    for name, length in (("usual", _USUAL_LENGTH), ("tenfold", 10 * _USUAL_LENGTH)):
        timed_text, traced_text = (" ".join(taken(length))[:length] for _ in range(2))
        result[f"{name} seconds"] = timed([timed_text])
        tracemalloc.start()
        kb.link(traced_text)
        result[f"{name} MB"] = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
    return result


def measure(runs: Path, data: Path, profile: str) -> dict[str, Any]:
    workspace = recognition.build(runs, data, recognition.TASKS[0], profile, labels=False)
    return command(workspace, corpus(data)) | one_process(workspace, corpus(data))


def main() -> None:
    parser = harness.parser(__doc__, [])
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter with FastHPOCR")
    options, rows = parser.parse_args(), []
    folder = options.runs / "recognition"
    for profile in PROFILES:
        run = partial(measure, options.runs, options.data, profile)
        found = harness.cached(folder / f"speed, {profile}.json", run)
        rates = found["characters"] / found["whole"], found["rate"]
        sizes = [
            f"{found[f'{n} seconds']:.2f} s, {found[f'{n} MB']:.0f} MB"
            for n in ("usual", "tenfold")
        ]
        rows.append(
            [profile, *(f"{rate:,.0f}" for rate in rates), f"{found['start']:.1f} s", *sizes]
        )
    if options.peers:
        texts = corpus(options.data)
        ask = partial(recognition.run_peer, options.peers, folder / "hpo-fast", options.data)
        ask(texts[:1])  # It makes its index.
        runs = []
        for _ in range(_RUNS):
            started, seconds = time.monotonic(), ask(texts)["seconds"]
            runs.append((time.monotonic() - started, seconds))
        (whole, seconds), characters = statistics.median_low(runs), sum(map(len, texts))
        rates = characters / whole, characters / seconds
        rows.append(
            [PEER, *(f"{rate:,.0f}" for rate in rates), f"{whole - seconds:.1f} s", "–", "–"]
        )
    header = ["", "whole command", "one process, open", "start", "usual text", "tenfold text"]
    harness.print_markdown(header, rows)


if __name__ == "__main__":
    main()
