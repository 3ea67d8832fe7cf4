"""`link` on whole texts, beside FastHPOCR, which runs in an environment of its own:

python -m venv peers && peers/bin/pip install FastHPOCR pronto
python -m benchmarks.recognition --peers peers/bin/python
"""

import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import harness
from kblink.kb.entities import Entities

TASKS = ("hpo_articles", "hpo_exams", "ncbi_abstracts")
BRANCHES = dict.fromkeys(TASKS[:2], "HP:0000118")
"""The only entities that count."""
RUNS = [(TASKS[0], False), (TASKS[1], False), (TASKS[1], True), (TASKS[2], True)]
"""Each task, and whether the build gets its labels."""
KB, PROFILES, PEER = "kb", ("fast", "default"), "FastHPOCR"

Pairs = set[tuple[str, str]]


def source(data: Path, task: str) -> Path:
    return data / ("kbs/hpo/hp.obo.gz" if task in BRANCHES else "tasks/ncbi_disease/kb.jsonl.gz")


def build(runs: Path, data: Path, task: str, profile: str, *, labels: bool) -> Path:
    name = task if labels else "hpo" if task in BRANCHES else "medic"
    harness.new_workspace(workspace := runs / "recognition" / f"{name}-{profile}")
    train, dev = (harness.task_file(data, task, split) for split in ("train", "dev"))
    options = ["--complete-labels", "--labels", train, "--dev", dev] if labels else []
    harness.kblink(workspace, "add", KB, source(data, task), "--profile", profile, *options)
    harness.kblink(workspace, "build", KB, "--force")
    return workspace


def rows_of(data: Path, task: str, split: str) -> pl.DataFrame:
    return pl.read_ndjson(harness.task_file(data, task, split) or "", infer_schema_length=None)


def scored(found: Pairs, rows: pl.DataFrame, entities: Entities, task: str) -> dict[str, float]:
    """Micro precision, recall and F1 over the pairs of text and entity."""
    if "assertion" in rows.columns:
        rows = rows.filter(pl.col("assertion").ne_missing("negated"))
    labelled = rows.drop_nulls("entity_id").select("text", pl.col("entity_id").str.split("|"))
    wanted = {(text, i) for text, ids in labelled.iter_rows() for i in ids}
    wanted, found = (_counted(pairs, entities, task) for pairs in (wanted, found))
    right = len(wanted & found)
    f1 = 2 * right / (len(found) + len(wanted))
    return {
        "precision": right / max(1, len(found)),
        "recall": right / len(wanted),
        "f1": f1,
        "n": len(found),
    }


def _counted(pairs: Pairs, entities: Entities, task: str) -> Pairs:
    """The pairs with their ids brought up to date, and within the task's branch if it has one."""
    current = {(text, now) for text, i in pairs for now in entities.meant_by(i) or [i]}
    if task not in BRANCHES:
        return current
    branch, number = entities.branch(BRANCHES[task]), entities.number
    return {(text, i) for text, i in current if i in number and branch[number[i]]}


def entities_of(workspace: Path) -> Entities:
    return Entities.load(harness.live_outputs(workspace, KB)["entities"])


def measure(workspace: Path, data: Path, task: str, split: str) -> dict[str, Any]:
    """The scores of all mentions, of the nested ones too, and of those that are accepted."""
    rows, texts, links = (
        rows_of(data, task, split),
        workspace / "texts.parquet",
        workspace / "links.parquet",
    )
    rows.select("text").unique(maintain_order=True).write_parquet(texts)
    under = ["--under", BRANCHES[task]] if task in BRANCHES else []
    score, result = partial(scored, rows=rows, entities=entities_of(workspace), task=task), {}
    for kind, flags in (("nested", ["--nested"]), ("flat", [])):
        harness.kblink(workspace, "link", KB, "--input", texts, "--output", links, *under, *flags)
        found = pl.read_parquet(links).drop_nulls("match_id")
        if "assertion" in rows.columns:
            found = found.filter(pl.col("match_assertion") != "negated")
        result[kind] = score(set(found["text", "match_id"].rows()))
    accepted = found.filter(match_status="accept")
    return result | {"accepted": score(set(accepted["text", "match_id"].rows()))}


def run_peer(python: str, workspace: Path, data: Path, texts: list[str]) -> dict[str, Any]:
    script = Path(__file__).with_name("fast_hpo_cr.py")
    command = [python, script, source(data, TASKS[0]), workspace.parent / PEER]
    printed = subprocess.check_output(list(map(str, command)), input=json.dumps(texts), text=True)
    return json.loads(printed.splitlines()[-1])


def measure_peer(python: str, workspace: Path, data: Path, task: str, split: str) -> dict[str, Any]:
    rows = rows_of(data, task, split)
    texts = rows["text"].unique(maintain_order=True).to_list()
    both = zip(texts, run_peer(python, workspace, data, texts)["ids"], strict=True)
    return scored(
        {(text, i) for text, ids in both for i in ids}, rows, entities_of(workspace), task
    )


def main() -> None:
    parser = harness.parser(__doc__, TASKS)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter with FastHPOCR")
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    options, table = parser.parse_args(), []
    data, split, folder = options.data, options.split, options.runs / "recognition"

    def built(task: str, profile: str, labels: bool) -> dict[str, Any]:
        return measure(build(options.runs, data, task, profile, labels=labels), data, task, split)

    def shown(scores: dict[str, float]) -> str:
        return " / ".join(f"{scores[name]:.3f}" for name in ("precision", "recall", "f1"))

    for task, labels in (run for run in RUNS if run[0] in (options.task or TASKS)):
        title = f"{task}, {'with' if labels else 'no'} labels"
        for profile in PROFILES:
            file = folder / f"{title}, {profile}, {split}.json"
            result = harness.cached(file, partial(built, task, profile, labels))
            accepted, flat = result["accepted"], result["flat"]
            sure = f"{accepted['precision']:.3f} of {accepted['n'] / flat['n']:.0%}"
            table.append([title, profile, shown(flat), shown(result["nested"]), sure])
        if options.peers and not labels:
            peer = partial(measure_peer, options.peers, folder / "hpo-fast", data, task, split)
            result = harness.cached(folder / f"{title}, {PEER}, {split}.json", peer)
            table.append([title, PEER, "–", shown(result), "–"])
    harness.print_markdown(["task", "", "precision / recall / F1", "nested", "accepted"], table)


if __name__ == "__main__":
    main()
