"""MS-LSTM alone, with the default profile's settings: on all of HPO, and on WordNet."""

from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness

_PROTOCOLS = ("test", "held-out", "graph-seen", "seen")
_MODELS = ("ms-lstm", "tf-idf")
_TOPS = ("top-10", "top-20", "top-100")
_TASKS = ["hpo", "reverse_dictionary"]


def measure(workspace: Path, data: Path, task: str) -> dict[str, Any]:
    # The sentence encoder has no bearing on MS-LSTM, and takes longer than all the rest.
    options = "--task", "map", "--set", "adaptation.enabled=false"
    if task == "hpo":
        harness.new_workspace(workspace)
        harness.kblink(workspace, "add", task, data / "kbs" / "hpo" / "hp.obo.gz", *options)
    else:
        harness.add_task(workspace, data, task, *options, splits=["test"])
    cost = harness.kblink(workspace, "build")
    metrics = harness.with_unlabelled(harness.live_metrics(workspace, task), workspace, task)
    return {"metrics": metrics, "cost": cost._asdict()}


def main() -> None:
    options, rows = harness.parser(__doc__, _TASKS).parse_args(), []
    for task in options.task or _TASKS:
        workspace = options.runs / "ms_lstm" / task
        work = partial(measure, workspace, options.data, task)
        result = harness.cached(workspace / "result.json", work)
        metrics = result["metrics"]
        for protocol, model in ((p, m) for p in _PROTOCOLS for m in _MODELS):
            if first := metrics.get(f"{protocol}/{model}/top-1"):
                tops = (f"{metrics[f'{protocol}/{model}/{top}'][0]:.3f}" for top in _TOPS)
                rows.append([task, protocol, f"{first[1]:,}", model, f"{first[0]:.3f}", *tops])
        print(task, result["cost"])
    harness.print_markdown(["task", "protocol", "texts", "model", "top-1", *_TOPS], rows)


if __name__ == "__main__":
    main()
