import json

import polars as pl
import pytest

from kblink import KblinkError
from kblink.engine.answerer import Answerer
from kblink.operations.decisions import DecisionRequest, latest_record, record_decisions
from kblink.results import Query
from kblink.workspace.config import Workspace


def change(place, text, ids):
    answerer = Answerer(Workspace.find(place.root), "ail")
    seen = getattr(latest_record(answerer, Query(text), answerer.decisions()), "decided_at", None)
    record_decisions(answerer, [DecisionRequest(Query(text), ids, "", seen)], "reviewer-b", "test")


def test_a_sheet_of_distinct_texts_is_filled_in_and_recorded(copied, tmp_path):
    given = copied.write("in.csv", "Id,Note\n1,fever\n2,ASD\n3,sore knee\n4,asd\n5,ASD\n")
    sheet = tmp_path / "sheet.xlsx"
    copied.run("map", "ail", "--input", given, "--column", "Note", "--output", sheet, "--distinct")
    table = pl.read_excel(sheet, drop_empty_cols=False)
    assert table["Note", "match_rows"].rows() == [("ASD", 3), ("sore knee", 1), ("fever", 1)]
    assert table["match_1_definition"][0].startswith("A hole in the wall")
    table.with_columns(entity_id="match_2_id").head(1).write_excel(sheet)
    copied.run("review", "ail", sheet)
    assert copied.open().map("asd").match_id == "AIL:31"


def test_a_file_says_whose_decision_it_replaces_and_undoes_no_withdrawal(copied):
    change(copied, "zzz", ["AIL:11"])
    file = copied.write("filled.csv", "text,entity_id\nzzz,AIL:12\n")
    said = copied.run("review", "ail", file, "--author", "reviewer-a").stderr
    assert "Row 1 replaced the decision of reviewer-b on 'zzz': AIL:11" in said
    change(copied, "zzz", None)
    with pytest.raises(KblinkError, match="reviewer-b has decided otherwise"):
        copied.run("review", "ail", file)
    formats = [
        json.loads(f.read_text())["format"] for f in sorted(copied.root.glob("decisions/ail/*"))
    ]
    assert formats == [1, 1, 4]
    copied.run("build", "--until", "labels")
    (labels,) = copied.root.glob("kbs/ail/builds/latest/labels.json")
    folder = copied.root / "kbs/ail" / json.loads(labels.read_text())["output"]
    assert json.loads((folder / "manifest.json").read_text())["summary"]["facts"]["decisions"] == 0


def test_a_change_reaches_the_spellings_that_were_decided_alike(copied):
    rows = "text,entity_id\nzzz,AIL:12\nZzz,AIL:12\nZZZ,AIL:40\n"
    copied.run("review", "ail", copied.write("filled.csv", rows))
    change(copied, "zzz", ["AIL:11"])
    found = copied.open().map(["zzz", "Zzz", "ZZZ"])
    assert [match.match_id for match in found] == ["AIL:11", "AIL:11", "AIL:40"]


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("pain", "AIL:20"),
        ("pa kn", "AIL:22"),
        ("MENIE", "AIL:60"),
        ("AIL_91", "AIL:21"),
        ("insomnai", "AIL:11"),
    ],
)
def test_search_finds_words_ids_and_misspellings(built, typed, first):
    assert built.run("search", "ail", typed).stdout.splitlines()[1].startswith(first)


def test_show_gives_an_entitys_relatives(built):
    lines = [
        line.split(maxsplit=1) for line in built.run("show", "ail", "AIL:22").stdout.splitlines()
    ]
    assert ["parent", "AIL:20  Pain"] in lines and ["child", "AIL:24  Right knee pain"] in lines
    with pytest.raises(KblinkError, match="not the id of an entity"):
        built.run("show", "ail", "AIL:404")
