"""Building and mapping against all of HPO, beside text2term and sentence-transformers.

Run nothing else meanwhile. `--peers` is as for `benchmarks.mapping`.
"""

import gzip
import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import kblink
from benchmarks import harness
from benchmarks.phrases import distinct_phrases
from kblink.kb.texts import NAMES, load_texts

_ROWS = {"fast": 100_000, "default": 20_000}
_CHANGED = 0.01


def full_build(workspace: Path, source: str, profile: str) -> dict[str, Any]:
    harness.kblink(workspace, "init")
    (workspace / "hp.obo").write_text(source, encoding="utf-8")
    harness.kblink(
        workspace, "add", "hpo", workspace / "hp.obo", "--task=map", "--profile", profile
    )
    return _build(workspace)


def rebuild(workspace: Path, source: str) -> dict[str, Any]:
    (workspace / "hp.obo").write_text(edited(source), encoding="utf-8")
    return _build(workspace)


def _build(workspace: Path) -> dict[str, Any]:
    cost, metrics = harness.kblink(workspace, "build"), harness.live_metrics(workspace, "hpo")
    kinds = {"definitions": "top-1", "synonyms": "top-1/synonyms"}
    return cost._asdict() | {k: metrics[f"held-out/hybrid/{name}"][0] for k, name in kinds.items()}


def edited(source: str) -> str:
    """One term in a hundred is retired, gains a synonym, or makes way for a new one."""
    stanzas, parents = source.split("[Term]\nid: "), set(re.findall(r"is_a: (\S+)", source))
    leaves = [at for at, s in enumerate(stanzas) if "is_a:" in s and s.split()[0] not in parents]
    for turn, at in enumerate(random.Random(0).sample(leaves, int(_CHANGED * len(stanzas)))):
        term, name, rest = stanzas[at].split("\n", 2)
        synonym = f'synonym: "{name.removeprefix("name: ")}, in an unusual form" EXACT []'
        lines = [[term, name, "is_obsolete: true"], [term, name, synonym], [f"{term}9", name]]
        stanzas[at] = "\n".join([*lines[turn % 3], rest])
    return "[Term]\nid: ".join(stanzas)


def throughput(workspace: Path, phrases: list[str], profile: str, peers: str) -> dict[str, Any]:
    """Whole commands. The peers get the names ready made, and the encoder's get their vectors."""
    pl.DataFrame({"text": phrases}).write_csv(workspace / "phrases.csv")
    files = "--input", workspace / "phrases.csv", "--output", workspace / "answers.csv"
    outputs = harness.live_outputs(workspace, "hpo")
    names = load_texts(outputs["texts"]).filter(pl.col("kind").is_in(NAMES))
    request = {"names": names["entity_id", "text", "kind"].rows(), "texts": phrases, "depth": 5}
    command = [peers, "text2term"]
    if profile == "default":
        rows = pl.read_parquet(outputs["index"] / "texts.parquet").with_row_index()
        request["names"] = rows.filter(pl.col("kind").is_in(NAMES))["index"].to_list()
        request["folder"], command = str(outputs["encoder"]), [sys.executable, "encoder"]
    command.insert(1, str(Path(__file__).with_name("peers.py")))
    asked = json.dumps(request)
    ours, theirs = [], []
    for _ in range(3):  # In turns, as a virtual machine's speed drifts.
        ours.append(harness.kblink(workspace, "map", "hpo", *files).seconds)
        theirs.append(_seconds(lambda: subprocess.check_output(command, input=asked, text=True)))
    runs = {"kblink": ours, "peer": theirs}
    return {name: len(phrases) / statistics.median(runs[name]) for name in runs} | {"seconds": runs}


def latency(workspace: Path, phrases: list[str]) -> dict[str, Any]:
    """Medians, in seconds."""
    commands = {"cold": ["map", "hpo", phrases[0]], "help": ["--help"], "unchanged": ["build"]}
    found = {
        name: statistics.median(harness.kblink(workspace, *command).seconds for _ in range(3))
        for name, command in commands.items()
    }
    kb = kblink.open(workspace, "hpo")
    return found | {"open": statistics.median(_seconds(partial(kb.map, p)) for p in phrases)}


def _seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def print_table(results: dict[str, dict[str, Any]]) -> None:
    cells = {
        "`map`, rows a second": "{throughput[kblink]:,.0f}",
        "its peer, rows a second": "{throughput[peer]:,.0f}",
        "one phrase on an open KB, seconds": "{latency[open]:.3f}",
        "one phrase from a cold start, seconds": "{latency[cold]:.1f}",
        "`--help`, seconds": "{latency[help]:.2f}",
        "a full build, seconds": "{build[seconds]:,.0f}",
        "a build with nothing changed, seconds": "{latency[unchanged]:.1f}",
        "a rebuild after a 1% change, seconds": "{rebuild[seconds]:,.0f}",
        "definitions: full, rebuilt": "{build[definitions]:.3f}, {rebuild[definitions]:.3f}",
        "synonyms: full, rebuilt": "{build[synonyms]:.3f}, {rebuild[synonyms]:.3f}",
    }
    rows = [[name, *(cell.format(**r) for r in results.values())] for name, cell in cells.items()]
    harness.print_markdown(["", *results], rows)


def main() -> None:
    parser = harness.parser(__doc__, list(_ROWS))
    parser.add_argument("--peers", metavar="PYTHON", required=True, help="it has text2term")
    options = parser.parse_args()
    source = gzip.decompress((options.data / "kbs" / "hpo" / "hp.obo.gz").read_bytes()).decode()
    phrases, results = distinct_phrases(options.data, max(_ROWS.values())), {}
    for profile in options.task or _ROWS:
        at = options.runs / "speed" / profile
        work = {
            "build": partial(full_build, at, source, profile),
            "latency": partial(latency, at, phrases[:200]),
            # Before any file is mapped, or the release would also ask all its rows again.
            "rebuild": partial(rebuild, at, source),
            "throughput": partial(
                throughput, at, phrases[: _ROWS[profile]], profile, options.peers
            ),
        }
        results[profile] = {n: harness.cached(at / f"{n}.json", w) for n, w in work.items()}
    print_table(results)


if __name__ == "__main__":
    main()
