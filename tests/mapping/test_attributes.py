"""Records with several columns: a catalogue with brands, model numbers and prices."""

import json
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from kblink import KblinkError
from kblink.index.attributes import AttributeIndex
from kblink.kb.attributes import kind_of
from kblink.text.values import numbers_in

CATALOGUE = Path(__file__).parents[1] / "fixtures" / "catalogue.csv"
COLUMNS = ["--id-column", "sku", "--name-column", "Title", "--synonym-column", "also sold as"]
COLUMNS += ["--description-column", "Details"]
ATTRIBUTES = ["--attribute", "Brand", "--attribute", "Model", "--attribute", "Price"]
KETTLE = "Stainless steel kettle"


@pytest.fixture(scope="module")
def shop(built, tmp_path_factory):
    place = type(built).create(tmp_path_factory.mktemp("shop"))
    source = shutil.copy(CATALOGUE, place.root)
    place.run("add", "shop", source, *COLUMNS, *ATTRIBUTES, "--profile", "fast", "--task", "map")
    place.run("build")
    return place


@pytest.fixture(scope="module")
def kb(shop):
    return shop.open("shop")


@pytest.fixture
def own(shop, tmp_path):
    return shop.copy(tmp_path / "shop")


def answer(match):
    return match.match_id, match.match_status


def test_a_tables_own_headers_are_read(shop, kb):
    assert answer(kb.map("electric jug")) == ("P03", "accept")
    assert shop.sql("SELECT text FROM shop.descriptions WHERE entity_id = 'P09'") == [
        ("With a clamp.",)
    ]
    kinds = shop.sql("SELECT DISTINCT attribute, kind FROM shop.attributes ORDER BY 1")
    assert kinds == [("Brand", "text"), ("Model", "code"), ("Price", "number")]


@pytest.mark.parametrize(
    ("text", "attributes", "entity", "evidence"),
    [
        (KETTLE, {"brand": "BRIGHTWELL"}, "P04", 'Brand agrees ("Brightwell")'),
        (KETTLE, {"brand": "Halden"}, "P03", 'Brand agrees ("Halden Ltd")'),
        (KETTLE, {"price": "34,50 €"}, "P03", "Price agrees"),
        (KETTLE, {"model": "bw 2200", "brand": None}, "P04", "Model agrees"),
        (f"Brightwell {KETTLE}", {}, "P04", 'its Brand "Brightwell" is in the text'),
        ("cordless phone kxtg6704b", {}, "P02", "both have the code KXTG6704B"),
    ],
)
def test_an_attribute_settles_namesakes(kb, text, attributes, entity, evidence):
    match = kb.map(text, attributes=attributes)
    assert answer(match) == (entity, "accept")
    assert evidence in match.match_evidence


@pytest.mark.parametrize("missing", [None, "", "n/a", float("nan")])
def test_a_missing_value_is_no_evidence(kb, missing):
    match = kb.map(KETTLE, attributes={"brand": missing})
    assert match == kb.map(KETTLE)
    assert match.match_status == "review" and "a tie" in match.match_evidence
    assert answer(kb.map("bench vice", attributes={"brand": "Ferro"})) == ("P11", "accept")


def test_an_attribute_brings_in_an_entity_that_shares_no_word(kb):
    assert kb.map("Drucker", attributes={"model": "lp3000n"}).match_ranking[0]["id"] == "P05"


def test_a_name_whose_attribute_differs_is_not_accepted(kb):
    match = kb.map("steam iron", attributes={"brand": "Tessel"})
    assert answer(match) == ("P10", "review")
    assert 'Brand differs ("Tessel" against "Halden Ltd")' in match.match_evidence


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        ("no wireless mouse M-185X", {}),
        ("wireless mouse M-185X and laser printer LP-3000N", {}),
        ("wireless doorbell", {"brand": "Norvo", "price": "15"}),
        ("drum for LP-3000N", {"brand": "Tessel"}),
        ("laser printer", {"model": "LP-3001N"}),
    ],
)
def test_agreeing_attributes_and_codes_do_not_get_another_thing_accepted(kb, text, attributes):
    assert kb.map(text, attributes=attributes).match_status != "accept"


@pytest.mark.parametrize(
    ("kind", "given", "own", "verdict"),
    [
        ("number", "0.5 l", "500 ml", "equal"),
        ("number", "5 ml", "5 l", "other"),
        ("number", "10A", "10B", "other"),
        ("number", "5", "5 kg", "equal"),
        ("number", "1234567", "1234568", "close"),
        ("text", "15 litres", "1.5 litres", "close"),
        ("text", "A+", "A-", "other"),
        ("text", "male", "female", "other"),
        ("text", "Royal", "Royal Consumer", "close"),
        ("code", "kx tg67", "KX-TG67", "equal"),
    ],
)
def test_values_are_compared_as_what_they_are(kind, given, own, verdict):
    index = AttributeIndex(kind, [(0, own)])
    likeness = index.likeness(index.read(given)[0], index.of_entity[0][0])
    assert (
        "equal" if likeness == 1 else "close" if index.is_close(likeness) else "other"
    ) == verdict


def test_deciding_one_namesake_leaves_the_others_alone(own):
    own.run(
        "review", "shop", own.write("decided.csv", f"text,brand,entity_id\n{KETTLE},Halden,P03\n")
    )
    own.run("build", "--force")
    kb = own.open("shop")
    assert kb.map(KETTLE).match_status == "review"
    assert answer(kb.map(KETTLE, attributes={"brand": "Brightwell"})) == ("P04", "accept")
    assert "decided" in kb.map(KETTLE, attributes={"brand": "halden", "price": 34.4}).match_evidence


def test_a_required_attribute_rules_entities_out(own):
    own.run("add", "shop", "--require", "brand")
    own.run("build", "--force")
    kb = own.open("shop")
    ranked = {
        entry["id"] for entry in kb.map("steam iron", attributes={"brand": "Tessel"}).match_ranking
    }
    assert ranked <= {"P05", "P06", "P11"}
    unknown = kb.map("steam iron", attributes={"brand": "Acme"})
    assert 'Brand must be "Acme", which no entity has' in unknown.match_evidence
    assert answer(kb.map("steam iron")) == ("P10", "accept")


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_frames_give_attributes_by_name_or_in_paired_columns(kb, frame):
    rows = frame({"text": [KETTLE] * 2, "PRICE": [22, None], "Maker": [None, "Halden"]})
    assert list(kb.map(rows, attributes={"brand": "maker"})["match_id"]) == ["P04", "P03"]
    with pytest.raises(KblinkError, match="no column 'Make' for the attribute 'Brand'"):
        kb.map(rows, attributes={"brand": "Make"})
    with pytest.raises(KblinkError, match="no attribute 'colour'"):
        kb.map(rows, attributes={"colour": "Maker"})


def test_a_decision_holds_for_its_attributes_alone(own):
    rows = "text,Maker,Price\nhot water thing,Halden,12.50\nhot water thing,Brightwell,12.50\n"
    asked, sheet = own.write("orders.csv", rows), own.root / "review.csv"
    paired = "--input", asked, "--attribute", "Brand=Maker"
    own.run("map", "shop", *paired, "--for-review", "--output", sheet)
    filled = pl.when(Maker="Halden").then(pl.lit("P03")).otherwise(pl.lit("NIL"))
    pl.read_csv(sheet).with_columns(entity_id=filled).write_csv(sheet)  # The price is now 12.5.
    own.run("review", "shop", sheet)
    (record,) = own.root.glob("**/*.review.json")
    assert json.loads(record.read_text())["format"] == 3
    for _ in ("from the decisions", "after they have become labels"):
        own.run("map", "shop", *paired, "--output", own.root / "answers.csv")
        answers = pl.read_csv(own.root / "answers.csv")["match_id", "match_status"].rows()
        assert answers == [("P03", "accept"), (None, "none")]
        other = own.open("shop").map("hot water thing", attributes={"brand": "Norvo"})
        assert other.match_status != "accept" and "decided" not in other.match_evidence
        own.run("build", "--force")
    stored = own.sql("SELECT DISTINCT attributes[1].value FROM shop.mappings ORDER BY 1")
    assert stored == own.sql("SELECT attributes[1].value FROM shop.decisions ORDER BY 1")
    assert stored == [("Brightwell",), ("Halden",)]


def test_a_decision_on_the_text_alone_holds_unless_an_attribute_differs(own):
    own.run("review", "shop", own.write("decided.csv", "text,entity_id\nsmoother,P10\n"))
    kb = own.open("shop")
    assert answer(kb.map("smoother", attributes={"brand": "Halden"})) == ("P10", "accept")
    assert kb.map("smoother", attributes={"brand": "Norvo"}).match_status != "accept"


def test_a_decision_on_the_text_alone_gives_way_to_a_namesakes_own_value(own):
    phone = "Cordless phone with answering machine"
    own.run("review", "shop", own.write("decided.csv", f"text,entity_id\n{phone},P01\n"))
    kb = own.open("shop")
    assert "decided" in kb.map(phone, attributes={"price": 90}).match_evidence
    assert kb.map(phone, attributes={"price": 139}).match_id == "P02"


def test_labels_teach_which_attribute_to_trust(place):
    """Each name has two entities. A row's maker points to the right one, and its depot not."""
    things = [
        f"{a} {b}"
        for a in ("red", "blue", "oak", "tin", "big", "old", "flat", "soft")
        for b in ("hat", "cup", "box", "mat", "jar", "pen", "fan", "bag")
    ]
    sides = [("Arden", "North"), ("Birch", "South")]
    entities = [(f"{n}-{s}", name, *sides[s]) for n, name in enumerate(things) for s in (0, 1)]
    rows = [
        (f"one {name}", key, maker, sides[maker == "Arden"][1]) for key, name, maker, _ in entities
    ]
    pl.DataFrame(entities, ["id", "name", "maker", "depot"], orient="row").write_csv(
        place.root / "kb.csv"
    )
    labelled = pl.DataFrame(rows, ["text", "entity_id", "maker", "depot"], orient="row")
    labelled.head(100).write_csv(place.root / "dev.csv")
    options = "--attribute", "maker", "--attribute", "depot", "--dev", place.root / "dev.csv"
    place.run("add", "kb", place.root / "kb.csv", *options, "--profile", "fast", "--task", "map")
    place.run("build")
    answers = place.open("kb").map(labelled.tail(28))
    assert answers["match_id"].to_list() == answers["entity_id"].to_list()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--attribute", "Brand"], "--id-column and --name-column"),
        ([*COLUMNS, "--attribute", "Colour"], "no column 'Colour'"),
        ([*COLUMNS, "--attribute", "Brand", "--attribute", "brand"], "given twice"),
        ([*COLUMNS, "--attribute", "context"], "another meaning"),
    ],
)
def test_a_wrong_column_is_named(place, options, cause):
    with pytest.raises(KblinkError, match=cause):
        place.run("add", "shop", CATALOGUE, *options)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["$1,299.00", "15", "7.5"], "number"),
        (["01234", "90210", "10001"], "code"),
        (["KX-1", "B200", "77Z"], "code"),
        (["Lyon", "San José", "Oslo"], "text"),
    ],
)
def test_an_attributes_kind_is_told_from_its_values(values, kind):
    assert kind_of(pl.Series(values)) == kind


@pytest.mark.parametrize(
    ("cell", "numbers"),
    [
        ("$1,299.00", (1299,)),
        ("1.299,5 kg", (1299.5,)),
        ("1.200", (1.2, 1200)),
        ("８９.５", (89.5,)),
        ("soon", ()),
    ],
)
def test_numbers_are_read_as_people_write_them(cell, numbers):
    assert numbers_in(cell) == numbers
