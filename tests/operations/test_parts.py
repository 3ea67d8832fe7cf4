"""Texts with several concepts: in each output, and through a review."""

import csv
import io
import json

import pandas as pd
import polars as pl
import pytest

from kblink import KblinkError
from kblink.engine.decide import unanswered
from kblink.engine.overrule import overrule_phrase
from kblink.workspace.decisions import Decision

CELL = "no fever, has headache"


def review(place, table, *options):
    return place.run("review", "ail", place.write("review.csv", table), *options)


def said(parts):
    return [(part["id"], part["assertion"]) for part in parts]


def test_each_output_carries_the_parts(copied):
    wanted = [("AIL:40", "negated"), ("AIL:21", "affirmed")]
    source = copied.write("in.csv", f'text\n"{CELL}"\nn/a\n')
    for name, read in [("xlsx", pl.read_excel), ("csv", pd.read_csv), ("parquet", pd.read_parquet)]:
        copied.run("map", "ail", "--input", source, "--output", path := copied.root / f"o.{name}")
        with path.open("rb") as file:
            cells = list(read(file)["match_parts"])
        assert [said(json.loads(c) if isinstance(c, str) else c) for c in cells] == [wanted, []]
    assert said(copied.sql("SELECT match_parts FROM ail.mappings WHERE row = 1")[0][0]) == wanted
    kb, frame = copied.open(), pd.DataFrame({"text": [CELL]})
    assert kb.map(frame)["match_parts"][0] == kb.map(CELL).match_parts
    assert "match_parts" not in kb.link(kb.map(pl.from_pandas(frame))).columns
    printed = copied.run("map", "ail", CELL).stdout.splitlines()
    assert {"fever", "AIL:40", "negated"} < set(printed[2].split())


def test_sssom_gives_no_part_the_evidence_of_another(built, tmp_path):
    built.run("map", "ail", "fever, insomnia", "--output", path := tmp_path / "out.sssom.tsv")
    table = pl.read_csv(path, separator="\t", comment_prefix="#")
    other, (leading, comment) = sorted(
        table["object_label", "comment"].rows(), key=lambda r: len(r[1])
    )
    assert comment.startswith(f'review: read as "{leading.lower()}"')
    assert other[1] == "review: one of the text's 2 concepts"


def test_sssom_states_only_one_affirmed_concept_as_an_exact_match(built, tmp_path):
    def mappings(*arguments):
        built.run(*arguments, "--output", path := tmp_path / "out.sssom.tsv")
        table = pl.read_csv(path, separator="\t", comment_prefix="#")
        return table["subject_label", "predicate_id", "object_id"].rows()

    assert mappings("map", "ail", CELL, "fever x3 days", "?insomnia", "n/a") == [
        (CELL, "skos:relatedMatch", "AIL:40"),
        (CELL, "skos:broadMatch", "AIL:21"),
        ("fever x3 days", "skos:exactMatch", "AIL:40"),
        ("?insomnia", "skos:relatedMatch", "AIL:11"),
    ]
    assert mappings("link", "ail", "a fever", "no fever") == [
        ("fever", "skos:exactMatch", "AIL:40"),
        ("fever", "skos:relatedMatch", "AIL:40"),
    ]


def test_a_copy_of_match_id_confirms_every_part(copied):
    printed = copied.run("map", "ail", CELL, "--for-review").stdout
    assert "recorded: 0." in review(copied, printed).stderr
    (row,) = csv.DictReader(io.StringIO(printed))
    review(copied, pl.DataFrame([row | {"entity_id": row["match_id"]}]).write_csv())
    match = copied.open().map(text := f"  {CELL.upper()}")
    assert (match.match_id, match.match_status) == ("AIL:40", "accept")
    assert said(match.match_parts) == [("AIL:40", "negated"), ("AIL:21", "affirmed")]
    assert [text[p["start"] : p["end"]] for p in match.match_parts] == ["FEVER", "HEADACHE"]
    assert copied.sql("SELECT entity_id, all_of FROM ail.decisions") == [("AIL:40|AIL:21", True)]
    assert said(copied.open().map(CELL, under="AIL:20").match_parts) == [("AIL:21", "affirmed")]


def test_a_reviewer_gives_a_text_any_number_of_entities(copied):
    rows = 'wretched,"AIL:40, AIL:11"\n"fever, pain",AIL:40\nheadache/pain,NIL\nno energy,AIL:12\n'
    review(copied, f"text,entity_id\n{rows}denies tiredness,AIL:12\n")
    found = copied.open().map(
        ["wretched", "fever, pain", "headache/pain", "no energy", "denies tiredness"]
    )
    assert [said(match.match_parts) for match in found] == [
        [("AIL:40", "affirmed"), ("AIL:11", "affirmed")],
        [("AIL:40", "affirmed")],
        [],
        [("AIL:12", "affirmed")],
        [("AIL:12", "negated")],
    ]
    assert [match.match_status for match in found] == ["accept"] * 2 + ["none"] + ["accept"] * 2
    with pytest.raises(KblinkError, match="AIL:999"):
        review(copied, "text,entity_id\nawful,AIL:40|AIL:999\n")


def test_several_ids_in_the_first_format_still_mean_any_of_them(copied):
    review(copied, "text,entity_id\nwretched,AIL:40\n")
    (file,) = (copied.root / "decisions" / "ail").iterdir()
    record = json.loads(file.read_text())
    assert record["format"] == 1
    assert "all_of" not in record["decisions"][0]
    record["decisions"][0]["entity_ids"].append("AIL:11")
    file.write_text(json.dumps(record))
    both = "text,entity_id\nwretched,AIL:40|AIL:11\n"
    assert "recorded: 0." in review(copied, both).stderr
    assert len(copied.open().map("wretched").match_parts) == 1
    review(copied, both, "--revert")
    assert len(copied.open().map("wretched").match_parts) == 2
    assert json.loads(max(file.parent.iterdir()).read_text())["format"] == 2


@pytest.mark.parametrize(
    ("ids", "status", "wanted"),
    [
        (["AIL:11", "AIL:80"], "accept", ["AIL:11", "AIL:40"]),
        (["AIL:80", "AIL:40"], "accept", ["AIL:40"]),
        (["AIL:81", "AIL:11"], "review", ["AIL:11"]),
        (["AIL:81", "AIL:999"], "review", []),
    ],
)
def test_each_decided_entity_follows_its_own_retirement(built, ids, status, wanted):
    decision = Decision("wretched", None, None, None, ids, "a", "2020-01-01", all_of=True)
    answer, entities = unanswered("", "r1", is_refused=False), built.open()._answerer.entities
    match = overrule_phrase(answer, decision, entities, bool, 5, lambda _: (0, 8, "affirmed"))
    assert (match.match_status, [part["id"] for part in match.match_parts]) == (status, wanted)
