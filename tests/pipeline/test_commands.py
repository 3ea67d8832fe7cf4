import csv
import gzip
import io
import json
import subprocess
import sys

import duckdb
import pandas as pd
import polars as pl
import pytest

from kblink import KblinkError

RESULTS = ["match_id", "match_name", "match_confidence", "match_status", "match_evidence"]
RESULTS += ["match_ranking", "match_release", "match_assertion", "match_parts"]


def contents(place):
    return {path: path.read_bytes() for path in place.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("add kb {}/absent.obo", "absent.obo"),
        ("add kb {}/empty.obo", "empty"),
        ("add kb {}/cut.obo.gz", "cut.obo.gz"),
        ("add kb {}/ailments.obo --format rf2", "(?i)rf2"),
        ("add kb {}/ailments.obo --root AIL:77", "AIL:77"),
        ("add kb {}/ailments.obo --labels {}/absent.csv", "absent.csv"),
        ("add kb {}/ailments.obo --set walks.lamda=1", "Did you mean 'walks.lambda'"),
        ("add kb {}/ailments.obo --set walks.lambda=2", "less than or equal to 1"),
        ("add kb {}/ailments.obo --set walks.lambda", "KEY=VALUE"),
        ("add kb {}/ailments.obo --profile quick", "'default', 'accurate' or 'paper'"),
        ("add kb", "needs a source"),
        ("add ../kb {}/ailments.obo", "cannot name a KB"),
        ("add warehouse {}/ailments.obo", "reserves"),
        ("build", "no KB yet"),
        ("build kb", "no KB named 'kb'"),
        ("map kb fever", "no KB named 'kb'"),
        ("sql SELECT", "nothing is built"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(place, arguments, message):
    place.write("empty.obo", "")
    whole = gzip.compress((place.root / "ailments.obo").read_bytes())
    (place.root / "cut.obo.gz").write_bytes(whole[: len(whole) // 2])
    before = contents(place)
    with pytest.raises(KblinkError, match=message):
        place.run(*(part.replace("{}", str(place.root)) for part in arguments.split()))
    assert contents(place) == before


def test_an_error_is_one_message_and_no_traceback(tmp_path):
    command = [sys.executable, "-m", "kblink", "map", "kb", "fever", "--workspace", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "kblink init" in done.stderr


def test_add_changes_only_what_is_given_and_keeps_comments(place):
    place.run(
        "add", "ail", place.root / "ailments.obo", "--set", "walks.lambda=0.5", "--root", "AIL:20"
    )
    config = place.root / "kblink.toml"
    config.write_text(config.read_text().replace("roots =", "# Only pain.\nroots ="))
    place.run("add", "ail", "--profile", "fast", "--set", "walks.length=7", "--set", "seed=3")
    place.run("add", "ail", "--set", "seed=")
    assert "# Only pain." in config.read_text()
    listed = [
        " ".join(line.split()[:2]) for line in place.run("settings", "ail").stdout.splitlines()
    ]
    assert {'sources ["ailments.obo"]', 'roots ["AIL:20"]', 'profile "fast"', "seed 0"} < set(
        listed
    )
    assert {"walks.lambda 0.5", "walks.length 7", "ms_lstm.enabled false"} < set(listed)


def test_a_batch_keeps_its_rows_and_columns_and_reaches_the_warehouse(copied):
    source = copied.write("in.csv", "Code;Free Text\n007;pyrexia\nNA;\n=1+1;pyrexia\n")
    with duckdb.connect(copied.root / "warehouse.duckdb"):
        printed = copied.run("map", "ail", "--input", source, "--column", "free text", "--top", 1)
    rows = list(csv.DictReader(io.StringIO(printed.stdout)))
    assert list(rows[0]) == ["Code", "Free Text", *RESULTS]
    assert [(row["Code"], row["match_id"], row["match_status"]) for row in rows] == [
        ("007", "AIL:40", "accept"),
        ("NA", "", "none"),
        ("'=1+1", "AIL:40", "accept"),
    ]
    assert [entry["name"] for entry in json.loads(rows[0]["match_ranking"])] == ["Fever"]
    assert copied.sql("SELECT input, row, text, match_id FROM ail.mappings ORDER BY row") == [
        (str(source), 1, "pyrexia", "AIL:40"),
        (str(source), 2, "", None),
        (str(source), 3, "pyrexia", "AIL:40"),
    ]


def test_a_batch_that_fails_leaves_no_output_and_no_rows(copied):
    source, output = copied.write("in.csv", "a,b\nfever,pain\n"), copied.root / "out.csv"
    with pytest.raises(KblinkError, match="'a', 'b'"):
        copied.run("map", "ail", "--input", source, "--output", output)
    assert not output.exists()
    assert not list(copied.root.glob("kbs/ail/mappings/*"))


def test_link_gives_a_row_for_each_mention_or_span(copied):
    rows = "text,start,end\nfever and a headache,,\nnothing here,,\nbad insomnia,4,12\nfever,3,99\n"
    output = copied.root / "out.parquet"
    copied.run("link", "ail", "--input", copied.write("in.csv", rows), "--output", output)
    assert pl.read_parquet(output, glob=False)["row", "start", "mention", "match_id"].rows() == [
        (1, "0", "fever", "AIL:40"),
        (1, "12", "headache", "AIL:21"),
        (3, "4", "insomnia", "AIL:11"),
        (4, "3", None, None),
    ]
    assert copied.sql("SELECT row FROM ail.links WHERE match_status = 'error'") == [(4,)]


def test_frames_come_back_as_they_went_in(built):
    kb = built.open()
    frame = pd.DataFrame({"text": ["fever, headache", None], "n": [1, 2]}, index=["a", "a"])
    mapped, linked = kb.map(frame), kb.link(frame)
    assert list(mapped.columns) == ["text", "n", *RESULTS]
    assert mapped[["text", "n"]].equals(frame)
    assert mapped["match_status"].iloc[1] == "none"
    assert linked[["n", "row", "start", "match_id"]].to_numpy().tolist() == [
        [1, 1, 0, "AIL:40"],
        [1, 1, 7, "AIL:21"],
    ]
    assert kb.map(pl.DataFrame({"text": ["fever"]}))["match_id"].to_list() == ["AIL:40"]
    assert kb.map(frame[:0]).empty
    assert kb.map([]) == []


def test_sql_prints_or_writes_and_cannot_change_the_warehouse(built, tmp_path):
    query = "SELECT name FROM ail.entities WHERE entity_id = 'AIL:60'"
    assert built.run("sql", query).stdout == "name\nMénière disease\n"
    built.run("sql", query, "--output", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines() == [
        "name",
        "Ménière disease",
    ]
    with pytest.raises(KblinkError, match="read-only"):
        built.run("sql", "DELETE FROM ail.entities")
