"""Kill commands at random moments, while a reader keeps mapping and querying.

The kills go in turn to `build`, `map`, `review`, `rollback` and a migration, which is the first
answer from a workspace of an earlier version. After each, `kblink releases` must leave the
warehouse equal to the stored files and no draft behind, and the command must work when repeated.
"""

import argparse
import json
import random
import sys
import tarfile
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

import kblink
from benchmarks.catalogue import catalogue, write_catalogue
from benchmarks.forked import finish, killed_after
from kblink.workspace.config import Workspace
from kblink.workspace.releases import live_release

_SETTINGS = ["walks.per_node=2", "ms_lstm.enabled=true", "ms_lstm.epochs=3", "ms_lstm.hidden=16"]
# The models are too small to be steady, and a refusal would count here as a failed build.
_SETTINGS += ["keep_releases=2", "gate.significance=1e-9"]
_COMMANDS = ["build", "map", "review", "rollback", "migration"]
_BATCH_ROWS = 50
_OLD_WORKSPACES = Path(__file__).parents[1] / "tests" / "compatibility"


class Reader(threading.Thread):
    """Checks every read against what has been written so far."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root, self.finished = root, threading.Event()
        self.decided = self.mapped = self.oldest_release = self.reads = 0
        self.faults: list[str] = []
        self._editions: dict[str, str | None] = {}

    def run(self) -> None:
        while not self.finished.wait(0.5):
            try:
                self.read()
            except Exception as error:
                self.faults.append(f"a read: {error!r}")

    def read(self) -> None:
        decided, mapped, oldest = self.decided, self.mapped, self.oldest_release
        kb = kblink.open(self.root, "shop")
        assert int(kb.release[1:]) >= min(oldest, self.oldest_release), f"{kb.release} came back"
        renamed, steady, *notes = kb.map(["edition", "steel lamp", *map(_note, range(decided))])
        found = [match.match_id for match in (steady, *notes)]
        assert found == ["G:022", *map(_noted_id, range(decided))], found
        release, edition, entities, decisions, rows = shown = _shop_tables(self.root)
        assert entities == len(catalogue()) and decisions >= decided, shown
        assert rows >= mapped and rows % _BATCH_ROWS == 0, shown
        for seen, name in ((kb.release, renamed.match_name), (release, edition)):
            assert self._editions.setdefault(seen, name) == name, f"{seen} has changed to {name}"
        self.reads += 1


class Trials:
    """Each command's method tries to kill it once, checks what is left, and says if it did."""

    def __init__(self, root: Path, seed: int, executor: str, archives: list[Path]) -> None:
        self.root, self.reader, self._chance = root, Reader(root), random.Random(seed)
        self._archives, self._edition = cycle(archives), 0
        self._seconds: dict[str, float] = {}
        self._unharmed: dict[Path, object] = {}
        finish(root, "init")
        with (root / "kblink.toml").open("a") as config:
            config.write(f'executor = "{executor}"\n')
        self._publish()
        options = ["--profile", "fast", "--task", "map", *(f"--set={each}" for each in _SETTINGS)]
        finish(root, "add", "shop", "shop.csv", *options)
        finish(root, "build")

    def build(self) -> bool:
        self._publish()
        was_killed = self._attempt("build")
        kb = kblink.open(self.root, "shop")
        assert kb.map("edition").match_name == f"edition {self._edition}"
        self.reader.oldest_release = int(kb.release[1:])
        return was_killed

    def map(self) -> bool:
        texts = [row["name"] for row in self._chance.sample(catalogue(), _BATCH_ROWS)]
        pl.DataFrame({"text": texts}).write_csv(self.root / "texts.csv")
        was_killed = self._attempt("map", "shop", "--input=texts.csv", "--output=answers.csv")
        assert pl.read_csv(self.root / "answers.csv")["text"].to_list() == texts
        self.reader.mapped += _BATCH_ROWS
        return was_killed

    def review(self) -> bool:
        number = self.reader.decided
        decision = f"text,entity_id\n{_note(number)},{_noted_id(number)}\n"
        (self.root / "review.csv").write_text(decision)
        was_killed = self._attempt("review", "shop", "review.csv", "--author=faults")
        assert _shop_tables(self.root)[3] == number + 1
        self.reader.decided += 1
        return was_killed

    def rollback(self) -> bool:
        newest, self.reader.oldest_release = self.reader.oldest_release, 0
        # Not the number before: a killed build may have used that for a release that never lived.
        live = live_release(Workspace.find(self.root).store("shop"))
        assert live and live.previous
        was_killed = self._attempt("rollback", "shop", live.previous)
        assert _shop_tables(self.root)[0] == live.previous
        finish(self.root, "rollback", "shop", f"r{newest}")
        self.reader.oldest_release = newest
        return was_killed

    def migration(self) -> bool:
        """A second reader joins at a random moment, and must get what an unharmed copy gives."""
        archive = next(self._archives)
        with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as tar:
            tar.extractall(root := Path(folder), filter="data")
            kept = {p: p.read_bytes() for p in root.glob("[kd]*/**/*") if p.is_file()}
            (kb,) = Workspace.find(root).kbs
            recorded = archive.with_name(archive.name.replace(".tar.xz", ".json")).read_bytes()
            asked = [(q["task"], q["row"]["text"]) for q in json.loads(recorded)["questions"]]
            task, text = self._chance.choice(asked)

            def answers(delay: float = 0) -> list[Any]:
                time.sleep(delay)
                opened = kblink.open(root, kb)
                return [getattr(opened, task)(text) for task, text in asked]

            if archive not in self._unharmed:
                self._seconds[archive.name] = finish(root, task, kb, text)
                self._unharmed[archive] = answers(), _row_counts(root)
                return False
            delay, moment = (self._chance.uniform(0, self._seconds[archive.name]) for _ in range(2))
            with ThreadPoolExecutor() as pool:
                beside, started = pool.submit(answers, delay), time.monotonic()
                if not (was_killed := killed_after(moment, root, task, kb, text)):
                    self._seconds[archive.name] = time.monotonic() - started
            finish(root, task, kb, text)
            assert (beside.result(), _row_counts(root)) == self._unharmed[archive]
            assert answers() == beside.result()
            assert all(path.read_bytes() == content for path, content in kept.items())
            assert not list(root.rglob(".*.draft"))
            self.reader.reads += 1
        return was_killed

    def _attempt(self, command: str, *arguments: str) -> bool:
        """The first attempt runs to its end, to learn how long the command takes."""
        if command not in self._seconds:
            self._seconds[command] = finish(self.root, command, *arguments)
            return False
        moment, started = self._chance.uniform(0, self._seconds[command]), time.monotonic()
        if not killed_after(moment, self.root, command, *arguments):
            self._seconds[command] = time.monotonic() - started
            return False
        finish(self.root, "releases", "shop")
        self._check_repaired()
        finish(self.root, command, *arguments)
        return True

    def _check_repaired(self) -> None:
        root, store = self.root, self.root / "kbs" / "shop"
        release, _, _, decisions, rows = _shop_tables(root)
        assert release == kblink.open(root, "shop").release
        assert decisions == len(list(root.glob("decisions/shop/*.json")))
        assert rows == _BATCH_ROWS * len(list(store.glob("mappings/*.parquet")))
        page = (store / "releases" / release / "report.html").read_bytes()
        assert (store / "report.html").read_bytes() == page
        assert not (drafts := list(root.rglob(".*.draft"))), drafts
        if (root / "answers.csv").exists():
            assert len(pl.read_csv(root / "answers.csv")) == _BATCH_ROWS

    def _publish(self) -> None:
        self._edition += 1
        first, *rest = catalogue()
        edition = first | {"name": f"edition {self._edition}"}
        write_catalogue(self.root / "shop.csv", [edition, *rest])


def run(trials: Trials, commands: list[str], kills: int) -> Counter[str]:
    """How many of each command were killed. What went wrong is in the reader's `faults`."""
    killed, reader = Counter[str](), trials.reader
    reader.start()
    try:
        trials.build()  # A rollback needs two releases.
        for command, _ in zip(cycle(commands), range(kills)):
            while not getattr(trials, command)():
                pass
            killed[command] += 1
            print(f"{killed.total()} killed, {len(reader.faults)} faults", file=sys.stderr)
    finally:
        reader.finished.set()
        reader.join()
    reader.read()
    return killed


def _note(number: int) -> str:
    return f"delivery note {number}"


def _noted_id(number: int) -> str:
    return f"G:{number % (len(catalogue()) - 1) + 1:03}"


def _connect(root: Path) -> duckdb.DuckDBPyConnection:
    return duckdb.connect((root / "warehouse.duckdb").resolve(), read_only=True)


def _shop_tables(root: Path) -> tuple[Any, ...]:
    with _connect(root) as connection:
        return connection.execute(
            "SELECT (SELECT release_id FROM shop.releases WHERE live), "
            "(SELECT name FROM shop.entities WHERE entity_id = 'G:000'), "
            "(SELECT count(*) FROM shop.entities), (SELECT count(*) FROM shop.decisions), "
            "(SELECT count(*) FROM shop.mappings)"
        ).fetchall()[0]


def _row_counts(root: Path) -> dict[str, int]:
    with _connect(root) as connection:
        tables = connection.sql("SELECT schema_name || '.' || table_name FROM duckdb_tables()")
        return {table: len(connection.table(table)) for (table,) in tables.fetchall()}


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--kills", type=int, default=200)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--executor", choices=["in-process", "processes"], default="in-process")
    options.add_argument("--commands", nargs="+", choices=_COMMANDS, default=_COMMANDS)
    options.add_argument("--old-workspaces", type=Path, default=_OLD_WORKSPACES, metavar="DIR")
    given = options.parse_args()
    archives = sorted(given.old_workspaces.rglob("*.tar.xz"))
    if "migration" in given.commands and not archives:
        sys.exit(f"{given.old_workspaces} holds no workspace to migrate.")
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(Path(folder), given.seed, given.executor, archives)
        killed = run(trials, given.commands, given.kills)
    reads, faults = trials.reader.reads, trials.reader.faults
    print(f"{killed.total()} processes killed, {reads:,} reads, {len(faults)} faults.")
    print(", ".join(f"{command} {count}" for command, count in killed.items()))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
