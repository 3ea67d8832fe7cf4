"""What the graph adds to the encoder: `default`, with and without negatives from random walks.

The entity space is left out as far as it can be, so that only the encoder sees the graph.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import harness
from benchmarks.mapping import ATTRIBUTES
from kblink.engine.engine import load_engine
from kblink.labels.model import Labels, query_of

TASKS = (
    *("hpo_lay", "ncbi_disease", "askapatient", "jobs_en", "jobs_de"),
    *("affiliations", "abt_buy", "reverse_dictionary"),
)
"""Those with pairs to adapt on."""


def measure(workspace: Path, data: Path, task: str, with_graph: bool) -> dict[str, Any]:
    """Whether each dev and each test row is right. One that is labelled NIL must get `none`."""
    options = ["--task=map", "--set=ms_lstm.enabled=false", "--set=walks.max_tokens=1"]
    options += [f"--attribute={name}" for name in ATTRIBUTES.get(task, ())]
    options += [f"--set=adaptation.graph={str(with_graph).lower()}"]
    harness.add_task(workspace, data, task, *options, splits=["train", "dev", "test"])
    harness.kblink(workspace, "build", task, "--force")
    outputs, right = harness.live_outputs(workspace, task), {}
    for split in ("dev", "test"):
        rows = Labels.load(outputs[f"{split}_labels"]).table.to_dicts()
        matches = load_engine(outputs, task).map(list(map(query_of, rows)), top=1)
        right[split] = [
            any(first["id"] in row["entity_ids"] for first in match.match_ranking)
            or (match.match_status == "none" and not row["entity_ids"] and not row["unknown"])
            for row, match in zip(rows, matches, strict=True)
        ]
    return right


def main() -> None:
    options, rows = harness.parser(__doc__, TASKS).parse_args(), []
    for task in options.task or TASKS:
        at = options.runs / "encoder_graph" / task
        without, own = (
            harness.cached(at / f"{each}.json", partial(measure, at, options.data, task, each))
            for each in (False, True)
        )
        for split in filter(own.get, own):
            gains = np.subtract(own[split], without[split], dtype=float)
            paired = f"{gains.mean():+.3f} ± {1.96 * gains.std() / len(gains) ** 0.5:.3f}"
            rows.append(
                [task, split, *(f"{np.mean(r[split]):.3f}" for r in (without, own)), paired]
            )
    harness.print_markdown(["task", "split", "without", "with", "gain"], rows)


if __name__ == "__main__":
    main()
