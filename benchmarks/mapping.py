"""`map` on every task with one set of default settings, beside TF-IDF, text2term and Gilda.

The peers pin their own dependencies, so they run in an environment of their own:

    python -m venv peers && peers/bin/pip install gilda text2term
    python -m benchmarks.mapping --peers peers/bin/python
"""

import json
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import harness
from kblink.engine.engine import load_engine
from kblink.engine.ranking.examples import labelled_examples
from kblink.evaluation.metrics import rank_metrics, rank_of
from kblink.kb.entities import Entities
from kblink.kb.texts import DESCRIPTIONS, load_texts
from kblink.labels.model import Labels
from kblink.workspace.store import Output

TASKS: tuple[str, ...] = ("ncbi_disease", "askapatient", "ukb_efo", "hpo_lay", "reverse_dictionary")
TASKS += ("walmart_amazon", "abt_buy", "affiliations", "jobs_en", "jobs_de", "jobs_de_en")
PROFILES = ("fast", "default", "accurate")
PEERS = ("gilda", "text2term", "tfidf")
_WITH_ACCURATE = TASKS[:4]
ATTRIBUTES = {
    "walmart_amazon": ("brand", "modelno", "price"),
    "abt_buy": ("price",),
    "affiliations": ("city", "country"),
}
_INPUT_LANGUAGES = {"jobs_de_en": "de"}
_DEEP_TASK, _DEPTH = "reverse_dictionary", 100
_REMOVAL_GROUPS, _REMOVAL_ROWS = 5, 1000


def measure(workspace: Path, data: Path, task: str, profile: str) -> dict[str, Any]:
    options = ["--task", "map", "--profile", profile]
    options += [f"--attribute={name}" for name in ATTRIBUTES.get(task, ())]
    options += [f"--input-language={_INPUT_LANGUAGES[task]}"] if task in _INPUT_LANGUAGES else []
    harness.add_task(workspace, data, task, *options, splits=["train", "dev", "test"])
    harness.kblink(workspace, "build", task, "--force")  # A worse profile must go live too.
    outputs = harness.live_outputs(workspace, task)
    steps = {folder.parent.name: Output.load(folder) for folder in outputs.values()}
    labels, metrics = Labels.load(outputs["test_labels"]), harness.live_metrics(workspace, task)
    result = {
        "metrics": harness.with_unlabelled(metrics, workspace, task),
        "seconds": {name: output.seconds for name, output in steps.items()},
        "ablation": steps["mapper"].summary.preview,
        "when removed": statuses_when_removed(outputs),
    }
    if task == _DEEP_TASK:
        answers, test = workspace / "answers.parquet", harness.task_file(data, task, "test")
        harness.kblink(
            workspace, "map", task, "--input", test, "--output", answers, "--top", _DEPTH
        )
        rankings = pl.read_parquet(answers)["match_ranking"][labels.table["row"] - 1].to_list()
        result["deep"] = _scored([[entry["id"] for entry in row] for row in rankings], outputs)
    return result


def measure_peer(outputs: dict[str, Path], task: str, peer: str, python: str) -> dict[str, Any]:
    """The peer gets the KB's names, and the training texts as further names.

    For TF-IDF, each name and each text is followed by its attributes.
    """
    names = load_texts(outputs["texts"]).filter(~pl.col("kind").is_in(DESCRIPTIONS))
    asked = Labels.load(outputs["test_labels"]).table
    if peer == "tfidf":
        values = Entities.load(outputs["entities"]).attributes.group_by("entity_id").agg("value")
        names = names.join(values, "entity_id", "left").with_columns(
            text=_followed_by(pl.col("value"))
        )
        own = pl.col("attributes").list.eval(pl.element().struct["value"])
        asked = asked.with_columns(text=_followed_by(own))
    request = {
        "names": names.select("entity_id", "text", "kind").unique(maintain_order=True).rows(),
        "texts": asked["text"].to_list(),
        "depth": _DEPTH if task == _DEEP_TASK else 1,
    }
    command = [python, str(Path(__file__).with_name("peers.py")), peer]
    printed = subprocess.check_output(command, input=json.dumps(request), text=True)
    return _scored(json.loads(printed.splitlines()[-1]), outputs)


def _followed_by(values: pl.Expr) -> pl.Expr:
    return pl.concat_str("text", values.list.join(" "), separator=" ", ignore_nulls=True)


def _scored(rankings: Sequence[Sequence[str]], outputs: dict[str, Path]) -> dict[str, float]:
    labels = Labels.load(outputs["test_labels"])
    ranks = [
        rank_of(*row) for row in zip(rankings, labels.table["entity_ids"].to_list(), strict=True)
    ]
    return rank_metrics(np.array(ranks + [rank_of([], [])] * labels.unlabelled), _DEPTH)


def statuses_when_removed(outputs: dict[str, Path]) -> dict[str, float]:
    """Hide each test row's entities, with their names and labels, a fifth of the rows at a time."""
    entities = Entities.load(outputs["entities"])
    examples = labelled_examples(Labels.load(outputs["test_labels"]).table, entities, _REMOVAL_ROWS)
    statuses: Counter[str] = Counter()
    for group in range(_REMOVAL_GROUPS):
        members = [e for e in examples if e.answers and min(e.answers) % _REMOVAL_GROUPS == group]
        kept = np.ones(len(entities), dtype=bool)
        kept[[entity for example in members for entity in example.answers]] = False
        engine = load_engine(outputs, "")
        engine.index = replace(engine.index, branch=kept)
        matches = engine.map([example.query for example in members], top=1)
        statuses.update(match.match_status for match in matches)
    return {status: statuses[status] / statuses.total() for status in ("accept", "none")}


def print_tables(results: dict[str, dict[str, Any]]) -> None:
    def figure(result: dict[str, Any], metric: str) -> str:
        found = result["metrics"].get(f"test/hybrid/{metric}")
        return f"{found[0]:.3f}" if found else "–"

    accuracy, accepts = [], []
    for task, runs in results.items():
        peers = [f"{runs[peer]['top-1']:.3f}" if peer in runs else "–" for peer in PEERS]
        ours = [
            harness.with_interval(*runs[p]["metrics"]["test/hybrid/top-1"]) if p in runs else "–"
            for p in PROFILES
        ]
        accuracy.append([task, *peers, *ours, figure(runs["default"], "top-1/unseen")])
        for depth in (10, _DEPTH) if task == _DEEP_TASK else ():
            tops: list[dict[str, float]] = [
                runs[name].get("deep", runs[name]) if name in runs else {}
                for name in PEERS + PROFILES
            ]
            cells = [f"{top[f'top-{depth}']:.3f}" if top else "–" for top in tops]
            accuracy.append([f"{task}, top-{depth}", *cells, "–"])
        for profile in filter(runs.__contains__, PROFILES):
            run = runs[profile]
            figures = [figure(run, f"accept {metric}") for metric in ("precision", "coverage")]
            accepts.append(
                [task, profile, *figures, *(f"{v:.3f}" for v in run["when removed"].values())]
            )
    harness.print_markdown(["task", *PEERS, *PROFILES, "default, texts not in train"], accuracy)
    harness.print_markdown(
        ["task", "profile", "precision", "coverage", "accepted if removed", "none if removed"],
        accepts,
    )
    ablations = {
        task: {r["left out"]: r for r in runs["default"]["ablation"]}
        for task, runs in results.items()
    }
    ablations = {task: table for task, table in ablations.items() if table}
    rows = [
        [
            channel,
            *(
                _ablated(table[channel]) if channel in table else "–"
                for table in ablations.values()
            ),
        ]
        for channel in dict.fromkeys(name for table in ablations.values() for name in table)
    ]
    harness.print_markdown(["left out", *ablations], rows)


def _ablated(row: dict[str, Any]) -> str:
    return f"{row['top-1']:.3f} / {row['loss']:.3f}" + " †" * (row["consulted"] == "no")


def main() -> None:
    parser = harness.parser(__doc__, TASKS)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter with gilda and text2term")
    options = parser.parse_args()
    results: dict[str, dict[str, Any]] = {}
    for task in options.task or TASKS:
        workspace = options.runs / "mapping" / task
        results[task] = runs = {}
        # `default` is last, so that `benchmarks.default_weights` finds its build.
        for profile in ["fast", *["accurate"] * (task in _WITH_ACCURATE), "default"]:
            work = partial(measure, workspace, options.data, task, profile)
            runs[profile] = harness.cached(workspace / f"{profile}.json", work)
        for peer in PEERS if options.peers else ():
            work = partial(
                measure_peer, harness.live_outputs(workspace, task), task, peer, options.peers
            )
            runs[peer] = harness.cached(workspace / f"{peer}.json", work)
    print_tables(results)


if __name__ == "__main__":
    main()
