"""`kblink.match` on every mapping task, its time from a cold start, and the SQL functions' rate.

Like the peers of `benchmarks.mapping`, it gets the training texts as further names.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl

import kblink
from benchmarks import harness
from benchmarks.mapping import ATTRIBUTES, TASKS
from benchmarks.phrases import distinct_phrases
from kblink.tables.columns import as_lists

_COLD = "import kblink, sys; kblink.match(open(sys.argv[1]).read().splitlines(), sys.argv[2])"


def accuracy(data: Path, task: str, split: str) -> dict[str, Any]:
    def table(name: str) -> pl.DataFrame:
        return pl.read_ndjson(harness.task_file(data, task, name) or "", infer_schema_length=None)

    reference: Any = harness.task_file(data, task, "kb")
    if harness.task_file(data, task, "train"):
        train = table("train")
        taught = train.select("text", id=as_lists(train["entity_id"])).explode("id")
        reference = table("kb").join(taught.group_by("id").agg("text"), "id", "left")
        lists = [pl.col(name).fill_null([]) for name in ("synonyms", "text") if name in reference]
        reference = reference.with_columns(synonyms=pl.concat_list(lists))
    asked = table(split)
    found = kblink.match(asked, reference, attributes=ATTRIBUTES.get(task, ()))
    rows = zip(
        as_lists(asked["entity_id"]).to_list(), *found["match_ranking", "match_status"], strict=True
    )
    right = np.array(
        [
            status == "none"
            if ids == ["NIL"]
            else len(ranking) > 0 and ranking[0]["id"] in (ids or ())
            for ids, ranking, status in rows
        ]
    )
    accepted = (found["match_status"] == "accept").to_numpy()
    precision = right[accepted].mean() if accepted.any() else np.nan
    return {"top-1": right.mean(), "precision": precision, "coverage": accepted.mean()}


def cold_start(folder: Path, data: Path) -> dict[str, Any]:
    """A new process maps 1,000 phrases. The median of three, after the loops have been compiled."""
    folder.mkdir(parents=True, exist_ok=True)
    phrases, seconds = distinct_phrases(data, 2000), {}
    (texts := folder / "texts.txt").write_text("\n".join(phrases[:1000]))
    (names := folder / "names.txt").write_text("\n".join(phrases[1000:]))
    for name, reference in {"1,000 names": names, "HPO": data / "kbs/hpo/hp.obo.gz"}.items():
        command: list[Any] = [
            "-m",
            "kblink",
            "match",
            texts,
            reference,
            "--output",
            folder / "o.csv",
        ]
        for way, arguments in {
            "Python": ["-c", _COLD, texts, reference],
            "command": command,
        }.items():
            times = []
            for _ in range(4):
                start = time.monotonic()
                subprocess.run([sys.executable, *arguments], check=True)
                times.append(time.monotonic() - start)
            seconds[f"{name}, {way}"] = round(float(np.median(times[1:])), 1)
    return seconds


def sql_rates(workspace: Path, data: Path) -> dict[str, Any]:
    """Texts a second. Each way gets its own half of the texts, so that no cache serves it."""
    kb, connection, rates = kblink.open(harness.fast_hpo(workspace, data)), duckdb.connect(), {}
    kb.register(connection)
    texts = pl.Series("text", distinct_phrases(data, 21_000)).shuffle(0)
    for task, answer in {"map": kb.map, "link": kb.link}.items():
        answer(texts[20_000:].to_frame())
        connection.register("texts", texts[10_000:20_000].to_frame())
        start = time.monotonic()
        answer(texts[:10_000].to_frame())
        middle = time.monotonic()
        connection.sql(f"SELECT kblink_{task}(text) FROM texts").to_arrow_table()
        rates[f"{task}, a frame"] = round(10_000 / (middle - start))
        rates[f"{task}, in SQL"] = round(10_000 / (time.monotonic() - middle))
    return rates


def main() -> None:
    parser = harness.parser(__doc__, [*TASKS, "cold", "sql"])
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    options, rows = parser.parse_args(), []
    folder = options.runs / "match"
    timings = {
        "cold": partial(cold_start, folder, options.data),
        "sql": partial(sql_rates, options.runs / "hpo", options.data),
    }
    for task in options.task or [*TASKS, *timings]:
        if task in timings:
            measured = harness.cached(folder / f"{task}.json", timings[task])
            harness.print_markdown([task, "measured"], list(measured.items()))
        elif harness.task_file(options.data, task, options.split):
            work = partial(accuracy, options.data, task, options.split)
            found = harness.cached(folder / f"{task}-{options.split}.json", work)
            rows.append([task, *(f"{value:.3f}" for value in found.values())])
    harness.print_markdown(["task", "top-1", "precision", "coverage"], rows)


if __name__ == "__main__":
    main()
