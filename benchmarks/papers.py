"""The experiments of Kartsaklis et al. (2018), through kblink's own assets, one for each `--task`.

A finished task is not run again until its `result.json` is deleted.
"""

from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness, paper_settings
from kblink.workspace.files import digest

_TABLE1 = {"holdout.graph_seen": 0.1}
_STUDIED = {"studies.baselines": "true", "studies.senses": "true"}
_CORA = {
    # The paper's 1,422 features are Cora's commonest words; a paper's id is no word.
    **{"features.compounds": "false", "features.limit": 1422, "walks.lambda": 0.5},
    **{"holdout.share": 0, "holdout.graph_seen": 0, "ms_lstm.enabled": "false"},
    "studies.lambdas": "0,0.25,0.5,0.75,1",
}
_SETTINGS: dict[str, dict[str, Any]] = {
    "table1": paper_settings.TEXT_TO_ENTITY | _TABLE1 | _STUDIED,
    "table1_held_out": paper_settings.TEXT_TO_ENTITY | _TABLE1 | paper_settings.FOR_HELD_OUT,
    "table2": paper_settings.REVERSE_DICTIONARY,
    "table2_held_out": paper_settings.REVERSE_DICTIONARY | paper_settings.FOR_HELD_OUT,
    "table3": paper_settings.CLASSIFICATION | _CORA,
}
_COLUMNS = {
    "table1": {"graph-seen": ["mrr", "top-1", "top-20"], "held-out": ["mrr", "top-1", "top-20"]},
    "table2": {
        p: ["top-1", "top-10", "top-100"] for p in ("seen", "graph-seen", "held-out", "test")
    },
    "table3": {"graph-seen": ["accuracy at ratio 0.5", "accuracy at ratio 0.05"]},
}


def measure(workspace: Path, task: str, data: Path, source: Path | None, sets: list[str]) -> dict:
    cora, people = data / "tasks" / "cora", harness.task_file(data, "reverse_dictionary", "test")
    inputs: dict[str, list[object]] = {
        "table1": [source or data / "kbs" / "hpo" / "hp.obo.gz"],
        "table2": [data / "kbs" / "wordnet30", "--test", people],
        "table3": [cora / "kb.jsonl.gz", "--set", f"studies.classes={cora / 'classes.jsonl.gz'}"],
    }
    written = [f"{key}={value}" for key, value in _SETTINGS[task].items()] + sets
    options = ["--task", "map", "--profile", "paper", *(f"--set={each}" for each in written)]
    harness.new_workspace(workspace)
    harness.kblink(workspace, "add", task, *inputs[task[:6]], *options)
    cost = harness.kblink(workspace, "build", task, "--force")
    metrics = harness.live_metrics(workspace, task)
    return {"metrics": harness.with_unlabelled(metrics, workspace, task), "cost": cost._asdict()}


def print_table(task: str, result: dict[str, Any]) -> None:
    metrics, columns = result["metrics"], _COLUMNS[task[:6]]
    found: dict[str, dict[tuple[str, str], str]] = {}
    for key, (value, _) in metrics.items():
        protocol, *model, name = key.split("/")
        if name in columns.get(protocol, []):
            found.setdefault("/".join(model), {})[protocol, name] = f"{value:.3f}"
    rows = [
        [model, *(" / ".join(own.get((p, n), "–") for n in names) for p, names in columns.items())]
        for model, own in found.items()
    ]
    header = [f"{protocol}: {' / '.join(names)}" for protocol, names in columns.items()]
    harness.print_markdown([f"{task}, {result['cost']['seconds']:.0f} s", *header], rows)


def main() -> None:
    parser = harness.parser(__doc__, list(_SETTINGS))
    parser.add_argument("--source", type=Path, help="table1's KB, such as an RF2 release")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    changes = [str(options.source), options.set] if options.source or options.set else None
    for task in options.task or _SETTINGS:
        workspace = options.runs / "papers" / (f"{task}-{digest(changes)}" if changes else task)
        run = partial(measure, workspace, task, options.data, options.source, options.set)
        print_table(task, harness.cached(workspace / "result.json", run))


if __name__ == "__main__":
    main()
