"""How many decisions a simulated reviewer needs for 0.95 accuracy, in a review file and the app.

The KB is built with no labels. The reviewer gives each text its commonest label.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import harness
from kblink.engine.answerer import Answerer
from kblink.operations.decisions import DecisionRequest, record_decisions
from kblink.review.batch import all_batches
from kblink.review.queue import Filter, Queue
from kblink.tables.columns import as_lists
from kblink.text.normal_forms import same_text
from kblink.workspace.config import Workspace

_GOAL = 0.95
_SPLITS = {"all": ("train", "dev", "test"), "train": ("train",), "held-out": ("dev", "test")}


def measure(workspace: Path, data: Path, task: str, profile: str, rows: str) -> dict[str, Any]:
    opened = built(workspace, data, task, profile)
    files = filter(None, (harness.task_file(data, task, split) for split in _SPLITS[rows]))
    table = pl.concat(
        pl.read_ndjson(file, infer_schema_length=None)["text", "entity_id"] for file in files
    )
    table.select("text").write_parquet(workspace / "texts.parquet")
    paths = "--input", workspace / "texts.parquet", "--output", workspace / "sheet.parquet"
    harness.kblink(workspace, "map", task, *paths, "--for-review", "--force")
    answerer = Answerer(opened, task)
    meant = answerer.entities.meant_by
    labels = [{now for i in ids for now in meant(i)} for ids in as_lists(table["entity_id"])]
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for text, right in zip(table["text"], labels, strict=True):
        votes[same_text(text)].update(sorted(right))
    chosen = {text: [i for i, _ in counts.most_common(1)] for text, counts in votes.items()}
    order = pl.read_parquet(workspace / "sheet.parquet")["text"].to_list()
    queue = Queue(all_batches(answerer.store)[0], answerer, None)
    return {"rows": len(table), "texts": len(chosen)} | {
        **in_the_file(order, queue, labels, chosen),
        "app": in_the_app(queue, labels, chosen),
    }


def built(workspace: Path, data: Path, task: str, profile: str) -> Workspace:
    """The task's KB, with no label and no decision."""
    shutil.rmtree(workspace / "decisions", ignore_errors=True)
    harness.add_task(workspace, data, task, "--task", "map", "--profile", profile, splits=())
    harness.kblink(workspace, "build", task)
    return Workspace.find(workspace)


def in_the_file(
    order: Sequence[str], queue: Queue, labels: Sequence[set[str]], chosen: dict[str, list[str]]
) -> dict[str, Any]:
    """Reading from the top. A decision corrects every row of its text, also those further down."""
    rows = defaultdict(list)
    for text, answer, right in zip(
        queue.answers["text"], queue.answers["match_id"], labels, strict=True
    ):
        rows[same_text(text)].append((answer, right))
    correct = start = sum(answer in right for own in rows.values() for answer, right in own)
    read, decided = 0, 0
    while correct < _GOAL * len(labels) and read < len(order):
        text, read = same_text(order[read]), read + 1
        decided += text in rows
        for answer, right in rows.pop(text, ()):
            correct += bool(right & set(chosen[text])) - (answer in right)
    return {"accuracy at first": start / len(labels), "file, rows": read, "file, texts": decided}


def in_the_app(queue: Queue, labels: Sequence[set[str]], chosen: dict[str, list[str]]) -> int:
    """Deciding the first item each time: those that wait, and then the accepted ones."""
    number = queue.answerer.entities.number
    pairs = [(row, number[i]) for row, right in enumerate(labels) for i in right]
    row, right = np.array(pairs).T
    given = np.zeros(len(queue), dtype=int)
    for count in range(len(queue)):
        queue.follow()
        answers = np.where(queue.is_decided, given, queue.entity)
        if (answers[queue.item_of[row]] == right).sum() >= _GOAL * len(labels):
            return count
        left = [queue.matching(Filter(state)) for state in ("waiting", "accept")]
        if not (items := queue.first(left[0] if len(left[0]) else left[1], 1)):
            break
        ids = chosen[same_text(queue.queries[items[0]].text)]
        given[items] = number[ids[0]] if ids else -1
        record_decisions(
            queue.answerer, [DecisionRequest(queue.queries[items[0]], ids)], "simulated", ""
        )
    return len(queue)


def main() -> None:
    parser = harness.parser(__doc__, ["askapatient", "ncbi_disease"])
    parser.add_argument("--rows", action="append", choices=list(_SPLITS))
    options, results = parser.parse_args(), {}
    for task in options.task or ["askapatient"]:
        for profile in ("fast", "default"):
            for rows in options.rows or ["all", "held-out"]:
                folder = options.runs / "reviewer" / f"{task}-{profile}"
                work = partial(measure, folder, options.data, task, profile, rows)
                results[task, profile, rows] = harness.cached(folder / f"{rows}.json", work)
    table = [
        [*key, *(round(v, 3) for v in each.values()), f"{each['app'] / each['file, texts']:.2f}"]
        for key, each in results.items()
    ]
    figures = next(iter(results.values()))
    harness.print_markdown(["task", "profile", "labels", *figures, "app over file's texts"], table)


if __name__ == "__main__":
    main()
