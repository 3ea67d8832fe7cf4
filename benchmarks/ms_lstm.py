"""MS-LSTM alone on all of HPO, with the default profile's settings, under the three protocols."""

from pathlib import Path
from typing import Any

from benchmarks import harness

_PROTOCOLS = ("held-out", "graph-seen", "seen")
_MODELS = ("ms-lstm", "tf-idf")


def measure(workspace: Path, data: Path) -> dict[str, Any]:
    harness.new_workspace(workspace)
    # The sentence encoder has no bearing on MS-LSTM, and takes longer than all the rest.
    options = "--task", "map", "--set", "adaptation.enabled=false"
    harness.kblink(workspace, "add", "hpo", data / "kbs" / "hpo" / "hp.obo.gz", *options)
    cost = harness.kblink(workspace, "build", "hpo")
    return {"metrics": harness.live_metrics(workspace, "hpo"), "cost": cost._asdict()}


def main() -> None:
    options = harness.parser(__doc__, ["hpo"]).parse_args()
    workspace = options.runs / "ms_lstm"
    result = harness.remembered(workspace / "result.json", lambda: measure(workspace, options.data))
    rows = []
    for protocol in _PROTOCOLS:
        for model in _MODELS:
            top1, top20, mrr = (
                result["metrics"][f"{protocol}/{model}/{m}"] for m in ("top-1", "top-20", "mrr")
            )
            tops = harness.with_interval(*top1), harness.with_interval(*top20)
            rows.append([protocol, f"{top1[1]:,}", model, *tops, f"{mrr[0]:.3f}"])
    harness.print_markdown(["protocol", "definitions", "model", "top-1", "top-20", "MRR"], rows)
    print(result["cost"])


if __name__ == "__main__":
    main()
