"""The warehouse follows the stored files: after a fault too, and without reading old batches."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from kblink import KblinkError
from kblink.workspace.config import Workspace
from kblink.workspace.releases import roll_back

COUNTS = "SELECT (SELECT count(*) FROM ail.decisions), (SELECT count(*) FROM ail.mappings)"


def answer(place, text):
    place.run("map", "ail", "--input", place.write("texts.txt", text))
    return max(place.root.glob("kbs/ail/mappings/*"))


def review(place):
    place.run("review", "ail", place.write("review.csv", "text,entity_id\nhot,AIL:40\n"))


def test_the_next_command_repairs_a_rollback_that_stopped_at_the_pointer(copied):
    page = copied.root / "kbs/ail/report.html"
    first = page.read_bytes()
    copied.run("add", "ail", "--set", "precision=0.9")
    copied.run("build", "--force")
    second = page.read_bytes()
    roll_back(Workspace.find(copied.root).store("ail"), None)
    page.write_bytes(second)
    drafts = [copied.root / f"{f}/.0123456789abcdef.draft" for f in (".", "kbs/ail/releases/r2")]
    for draft in drafts:
        (draft / "index").mkdir(parents=True)
    assert copied.sql("SELECT release_id FROM ail.releases WHERE live") == [("r2",)]
    copied.run("releases", "ail")
    assert copied.sql("SELECT release_id FROM ail.releases WHERE live") == [("r1",)]
    assert page.read_bytes() == first != second
    assert not any(draft.exists() for draft in drafts)


def test_the_next_command_shows_what_was_stored_before_the_disk_filled(copied):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(KblinkError, match="the next command tries again"):
            review(copied)
        with pytest.raises(KblinkError, match="the next command tries again"):
            answer(copied, "fever")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert copied.sql(COUNTS) == [(0, 0)]
    copied.run("map", "ail", "fever")
    assert copied.sql(COUNTS) == [(1, 1)]


def test_no_command_reads_a_batch_that_the_warehouse_shows(copied, caplog):
    answer(copied, "fever").write_bytes(b"Reading this would be noticed.")
    answer(copied, "headache")
    review(copied)
    copied.run("rollback", "ail", "r1")
    written = (copied.root / "warehouse.duckdb").resolve()
    copied.run("sql", COUNTS)
    assert (copied.root / "warehouse.duckdb").resolve() == written
    assert copied.sql(COUNTS) == [(1, 2)]
    assert "damaged" not in caplog.text


def test_a_deleted_batch_leaves_the_warehouse_and_a_restored_one_returns(copied, caplog):
    deleted, damaged = answer(copied, "fever"), answer(copied, "headache")
    content = damaged.read_bytes()
    deleted.unlink()
    damaged.write_bytes(content[:99])
    assert copied.run("sql", "SELECT text FROM ail.mappings").stdout.split() == ["text"]
    assert f"{damaged.name} is damaged" in caplog.text
    damaged.write_bytes(content)
    copied.run("releases", "ail")
    assert copied.sql("SELECT text FROM ail.mappings") == [("headache",)]


def test_the_oldest_duckdb_client_reads_every_table(copied):
    client = Path(sys.prefix) / "oldest-duckdb"
    if not client.is_dir():
        pytest.skip("`make test` installs the oldest client")
    answer(copied, "fever")
    review(copied)
    script = """
import duckdb
connection = duckdb.connect("warehouse.duckdb", read_only=True)
for (table,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall():
    print(duckdb.__version__, table, len(connection.execute(f"FROM ail.{table}").fetchall()))
"""
    environment = os.environ | {"PYTHONPATH": str(client)}
    command = [sys.executable, "-S", "-c", script]
    printed = subprocess.check_output(command, cwd=copied.root, env=environment, text=True)
    assert {"1.1.0 entities 20", "1.1.0 mappings 1", "1.1.0 links 0"} < set(printed.splitlines())


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("INTERVAL 1 MONTH + INTERVAL 2 HOUR", "1 month 02:00:00"),
        ("[INTERVAL 3 DAY]", "[3 days]"),
        ("union_value(a := 7)", "7"),
        ("'101'::BIT", "101"),
        ("TIMETZ '10:00:00+02'", "10:00:00+02"),
        ("MAP {1: 2}", "{1=2}"),
        ("MAP {'a': 2}", '{"a":2}'),
    ],
)
def test_sql_writes_a_type_that_files_lack_as_text(built, tmp_path, value, text):
    built.run("sql", f"SELECT 1 AS n, {value} AS v", "--output", tmp_path / "t.csv")
    assert pl.read_csv(tmp_path / "t.csv", infer_schema=False).to_dicts() == [{"n": "1", "v": text}]


@pytest.mark.parametrize("query", ["DESCRIBE ail.edges", "SHOW ALL TABLES", "SELECT 1 a, 2 a"])
def test_sql_writes_any_kind_of_query(built, query):
    assert len(built.run("sql", query, "--output", "-").stdout.splitlines()) > 1


def test_sql_names_a_value_that_it_cannot_write(built, tmp_path):
    with pytest.raises(KblinkError, match="Cast it to VARCHAR"):
        built.run("sql", "SELECT DATE 'infinity'", "--output", tmp_path / "t.csv")
    assert not list(tmp_path.iterdir())


def test_a_built_table_is_written_again_only_when_its_file_has_changed(copied):
    def tables():
        found = "SELECT table_name, comment FROM duckdb_tables() WHERE schema_name = 'ail'"
        return dict(copied.sql(found))

    before, count = tables(), "SELECT count(*) FROM ail.text_features"
    [(features,)] = copied.sql(count)
    copied.run("add", "ail", "--set", "features.limit=20")
    copied.run("build", "--force")
    changed = {name for name, file in tables().items() if file != before[name]}
    assert changed == {"text_features", "entity_vectors"} and copied.sql(count) < [(features,)]
    copied.run("rollback", "ail")
    assert tables() == before and copied.sql(count) == [(features,)]
