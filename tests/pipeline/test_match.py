"""`match`, which needs no workspace."""

import gc
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import kblink
from kblink.cli import app

FIXTURES = Path(__file__).parents[1] / "fixtures"
FRUIT = {"id": ["7", "8", "9"], "name": ["Blood orange", "Granny Smith apple", "Red grape"]}


def match(*arguments):
    return CliRunner().invoke(app, ["match", *map(str, arguments)], catch_exceptions=False)


def test_the_readmes_first_example_prints_what_it_says(capsys):
    code = (FIXTURES.parents[1] / "README.md").read_text().split("```")[1].removeprefix("python")
    exec(code)
    said = [line.removeprefix("# ") for line in code.splitlines() if line.startswith("# ")]
    assert capsys.readouterr().out.splitlines() == said and len(said) == 3


def test_a_kb_file_gives_the_engines_answers_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    texts = ["pyrexia x3 days", "insomnai", "ASD", "no headache", "parking ticket"]
    found = kblink.match(texts, FIXTURES / "ailments.obo")
    assert [each.match_id for each in found] == ["AIL:40", "AIL:11", "AIL:30", "AIL:21", None]
    assert [found[n].match_status for n in (0, 2, 3, 4)] == ["accept", "review", "review", "none"]
    gc.collect()
    assert not list(tmp_path.glob("kblink-*"))


@pytest.mark.parametrize(
    "reference",
    [
        pl.DataFrame(FRUIT),
        pd.DataFrame({"ID": [7, 8, 9], "Fruit": FRUIT["name"]}),
        pl.DataFrame(FRUIT).to_arrow(),
        dict(zip([7, 8, 9], FRUIT["name"], strict=True)),
        pl.DataFrame(FRUIT).to_dicts(),
        pl.DataFrame(FRUIT).rows(),
        FRUIT,
    ],
    ids=["polars", "pandas", "arrow", "dict", "rows", "pairs", "columns"],
)
def test_a_reference_is_any_table(reference):
    assert kblink.match("apples, granny smith", reference).match_ranking[0]["id"] == "8"


def test_a_list_of_names_is_its_own_ids():
    found = kblink.match(
        duckdb.sql("SELECT 'red grapes' AS t"), [*FRUIT["name"], None, "Red grape"]
    )
    assert found.select("t, match_id").fetchall() == [("red grapes", "Red grape")]


def test_the_command_pairs_columns_and_keeps_its_inputs(tmp_path):
    (orders := tmp_path / "orders.csv").write_text("Item;Brand\nstainless kettle;Brightwell\n")
    reference, output = FIXTURES / "catalogue.csv", tmp_path / "out.xlsx"
    columns = "--column=item", "--id-column=sku", "--name-column=title", "--attribute=brand"
    match(orders, reference, "--output", output, *columns)
    assert pl.read_excel(output)["Item", "match_id"].rows() == [("stainless kettle", "P04")]
    (names := tmp_path / "names.csv").write_text("name\nkettle\n")
    for reference in (names, tmp_path):
        with pytest.raises(kblink.KblinkError, match="is the reference"):
            match(orders, reference, "--column=item", "--output", names)
    assert names.read_text() == "name\nkettle\n"


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ([], "has no names"),
        (7, "not int"),
        ("missing.obo", "missing.obo"),
        (FIXTURES / "catalogue.csv", "Say which holds the names"),
    ],
)
def test_a_faulty_reference_is_named(reference, cause):
    with pytest.raises(kblink.KblinkError, match=cause):
        kblink.match(["fever"], reference)
