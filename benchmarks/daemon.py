"""Leave `kblink ui` running while HPO's release of 2016 is replaced by a current one.

The source sensor must release the new one and list its impact, and refuse a truncated one. Then a
cron tick of the same daemon must retrain on a reviewer's decision.
"""

import argparse
import gzip
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import dagster as dg
import duckdb
import requests

import kblink
from benchmarks import harness
from benchmarks.processes import free_port, started, wait_for

_SECONDS = 1200


def run(root: Path, old: Path, new: Path, branch: str) -> None:
    source, port, began = root / "hp.obo.gz", free_port(), time.monotonic()

    def sql(query: str) -> list[Any]:
        with duckdb.connect(root / "warehouse.duckdb", read_only=True) as connection:
            return connection.execute(query).fetchall()

    def finished(trigger: str, name: str, count: int) -> dg.DagsterRun:
        chosen = dg.RunsFilter(tags={f"dagster/{trigger}_name": name})

        def runs() -> list[dg.DagsterRun]:
            time.sleep(1)
            return [each for each in instance.get_runs(chosen, ascending=True) if each.is_finished]

        wait_for(lambda: len(runs()) >= count, f"run {count} of {name}", _SECONDS)
        last = runs()[count - 1]
        live = kblink.open(root, "hpo").release
        print(f"{time.monotonic() - began:.0f} s: {name} {last.status.value}; {live} is live")
        return last

    harness.kblink(root, "init")
    shutil.copyfile(old, source)
    settings = ["--profile", "fast", "--task", "map", "--set", "watch.settle_seconds=10"]
    harness.kblink(root, "add", "hpo", source, "--root", branch, *settings)
    harness.kblink(root, "build")
    names = [name for (name,) in sql("SELECT name FROM hpo.entities WHERE active")]
    ui = [sys.executable, "-m", "kblink", "ui", "--port", port]
    with (
        dg.DagsterInstance.from_config(str(root)) as instance,
        started(ui, root / "ui.log", cwd=root),
    ):
        wait_for((root / "inbox" / "hpo" / "map").exists, "the daemon", _SECONDS)
        (root / "inbox" / "hpo" / "map" / "names.txt").write_text("\n".join(["text", *names]))
        assert finished("sensor", "hpo_inbox", 1).is_success
        before = dict(sql("SELECT text, match_id FROM hpo.mappings"))

        shutil.copyfile(new, source)
        assert finished("sensor", "hpo_sources", 1).is_success
        assert sql("SELECT release_id FROM hpo.releases WHERE live") == [("r2",)]
        _check_impact(root, before, sql("SELECT text, old_id, new_id, reason FROM hpo.impact"), new)
        print(sql("SELECT change, count(*) FROM hpo.entity_changes GROUP BY ALL ORDER BY ALL"))

        # Cut before compressing, so that the file reads cleanly and only the gate can stop it.
        stanzas = gzip.decompress(new.read_bytes()).split(b"[Term]")
        source.write_bytes(gzip.compress(b"[Term]".join(stanzas[: len(stanzas) // 4])))
        refused = finished("sensor", "hpo_sources", 2)
        failures = instance.all_logs(refused.run_id, dg.DagsterEventType.STEP_FAILURE)
        assert [entry.step_key for entry in failures] == ["hpo__report_fit_to_release"], failures
        assert kblink.open(root, "hpo").release == "r2"

        shutil.copyfile(new, source)
        (root / "review.csv").write_text(f"text,entity_id\nsomething is wrong there,{branch}\n")
        harness.kblink(root, "review", "hpo", root / "review.csv", "--author", "benchmark")
        harness.kblink(root, "add", "hpo", "--set", "schedule.cron=* * * * *")
        with requests.Session() as session:  # What the UI's button "Reload definitions" sends.
            session.trust_env = False
            query = {"query": "mutation { reloadWorkspace { __typename } }"}
            session.post(f"http://127.0.0.1:{port}/graphql", json=query).raise_for_status()
        assert finished("schedule", "hpo_schedule", 1).is_success
        assert kblink.open(root, "hpo").release == "r3"


def _check_impact(root: Path, before: dict[str, str], impact: list[Any], source: Path) -> None:
    """Against the new release's own answers, and a reading of the OBO file that is not kblink's."""
    kb = kblink.open(root, "hpo")
    after = {text: m.match_id for text, m in zip(before, kb.map(list(before)), strict=True)}
    differing = {(text, old, after[text]) for text, old in before.items() if old != after[text]}
    assert {row[:3] for row in impact} == differing
    with duckdb.connect(root / "warehouse.duckdb", read_only=True) as connection:
        inside = set(connection.sql("FROM hpo.entities WHERE active").df()["entity_id"])
    text = gzip.decompress(source.read_bytes()).decode()
    for _, old, _, reason in impact:
        stanza = text.partition(f"\nid: {old}\n")[2].partition("\n\n")[0]
        if old in inside:
            expected = "better match"
        elif stanza and "is_obsolete: true" not in stanza:
            expected = "left the branch"
        elif "replaced_by:" in stanza or f"\nalt_id: {old}\n" in text:
            expected = "retired and replaced"
        else:
            expected = "retired with no replacement"
        assert reason == expected, (old, reason, expected)
    print(f"Of {len(before)} earlier answers: {dict(Counter(row[3] for row in impact))}")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("old", type=Path, help="hp-2016-04-01.obo.gz")
    options.add_argument("new", type=Path, help="hp.obo.gz")
    options.add_argument("--root", default="HP:0000598", help="by default, the ear")
    options.add_argument("--workspace", type=Path, help="a new folder, to keep the result")
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run((given.workspace or Path(folder)).resolve(), given.old, given.new, given.root)


if __name__ == "__main__":
    main()
