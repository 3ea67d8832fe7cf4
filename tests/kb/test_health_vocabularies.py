"""UMLS, OMOP, MeSH and ICD-10-CM, on small files laid out as their publishers describe."""

import polars as pl
import pytest

from kblink.errors import KblinkError
from kblink.kb.read import read_kb
from kblink.settings.reading import Reading


def read(path, languages=(), **options):
    return read_kb([path], languages=languages, options=Reading(**options)).kb


def names(kb, active=True):
    return dict(kb.entities.filter(active=active)["entity_id", "name"].rows())


def cell(kb, entity_id, column):
    return kb.entities.filter(entity_id=entity_id).row(0, named=True)[column]


def test_umls(samples):
    kb = read(samples / "umls")
    assert names(kb) == {"C01": "Pain", "C02": "Headache", "C03": '5" gash', "C05": "Head"}
    assert names(kb, active=False) == {"C04": "Ague"}
    assert set(kb.names.filter(entity_id="C02")["text"]) == {"Headache", "Cephalalgia", "Céphalée"}
    assert kb.descriptions["entity_id", "text"].rows() == [("C02", "Pain in the head.")]
    assert set(kb.edges.rows()) == {("C02", "is_a", "C01"), ("C02", "has_finding_site", "C05")}
    assert (cell(kb, "C02", "types"), cell(kb, "C02", "alt_ids")) == (["Sign or Symptom"], ["C09"])


def test_the_filters_of_umls(samples):
    assert names(read(samples / "umls", vocabularies=["nci"])) == {
        "C02": "Cephalalgia",
        "C05": "Head",
    }
    assert names(read(samples / "umls", ["fr"])) == {"C02": "Céphalée"}
    kb = read(samples / "umls", suppressed=["O"])
    assert "C04" in names(kb) and "Head ache NOS" not in kb.names["text"]
    with pytest.raises(KblinkError, match=r"SNOMED.*MSH"):
        read(samples / "umls", vocabularies=["SNOMED"])


def test_omop_answers_with_standard_concepts_and_follows_maps_to(samples):
    kb = read(samples / "omop")
    assert names(kb) == {"11": "Pain", "12": "Headache", "13": "Fever", "21": 'Plaster 2" wide'}
    assert cell(kb, "31", "replaced_by") == ["12"] and cell(kb, "32", "replaced_by") == ["12", "13"]
    assert kb.edges.rows() == [("12", "is_a", "11")]
    assert "Pyrexia" in kb.names.filter(entity_id="13")["text"]


def test_the_filters_of_omop(samples):
    assert set(names(read(samples / "omop", domains=["device"]))) == {"21"}
    kb = read(samples / "omop", vocabularies=["SNOMED"])
    assert set(names(kb)) == {"11", "12", "13"} and cell(kb, "31", "replaced_by") == ["12"]
    assert set(names(read(samples / "omop", concepts=["non-standard"]))) == {"31", "32"}
    with pytest.raises(KblinkError, match=r"Drug.*Condition"):
        read(samples / "omop", domains=["Drug"])


def test_usagi_is_read_and_a_concept_map_is_written(place, samples):
    rows = [
        "sourceCode,sourceName,mappingStatus,equivalence,conceptId,mappingType",
        "A,sore bonce,APPROVED,EQUAL,12,MAPS_TO",
        "B,burning up,UNCHECKED,UNREVIEWED,13,MAPS_TO",
        "D,burning up,APPROVED,EQUAL,12,MAPS_TO",
        "D,burning up,APPROVED,EQUAL,13,MAPS_TO",
        "C,parking fine,APPROVED,UNMATCHED,0,MAPS_TO",
    ]
    options = "--labels", place.write("usagi.csv", "\n".join(rows)), "--task=map", "--profile=fast"
    place.run("add", "omop", samples / "omop", "--domain", "Condition", *options)
    place.run("build")
    place.run("review", "omop", place.write("decided.csv", "text,entity_id\nwidget,NIL\n"))
    texts = (
        "sore bonce",
        "Cephalgia unspecified",
        "burning up",
        "widget",
        "history of fever",
        "parking fine",
    )
    codes = pl.DataFrame({"source_code": ["01", "02", "03", " ", "05", "06"], "text": texts})
    codes.write_csv(given := place.root / "codes.csv")
    place.run(
        "map", "omop", "--input", given, "--output", out := place.root / "SOURCE_TO_CONCEPT_MAP.csv"
    )
    assert out.read_text(encoding="utf-8-sig").splitlines()[1:] == [
        "01,0,kblink,sore bonce,12,SNOMED,1970-01-01,2099-12-31,",
        "02,0,kblink,Cephalgia unspecified,12,SNOMED,1970-01-01,2099-12-31,",
        "widget,0,kblink,widget,0,None,1970-01-01,2099-12-31,",
        "06,0,kblink,parking fine,0,None,1970-01-01,2099-12-31,",
    ]


def test_mesh(samples):
    kb = read(samples / "mesh.xml")
    assert names(kb) == {"D01": "Pain", "D02": "Head Pain"}
    assert kb.names.filter(entity_id="D02")["text", "kind"].sort("text").rows() == [
        ("Cephalalgia", "exact"), ("Head Pain", "preferred"), ("Temple Pain", "narrow"),
    ]  # fmt: skip
    assert kb.descriptions["text"].to_list() == ["Pain above the neck."]
    assert kb.edges.rows() == [("D02", "is_a", "D01")]


def test_icd10cm(samples):
    kb = read(samples / "icd10cm.xml")
    assert set(names(kb)) == {"S00-T88", "S00-S09", "S00", "S00.1", "S00.2", "S00.2X1"}
    assert cell(kb, "S00.2X", "replaced_by") == ["S00.2"] and cell(kb, "S00.1", "alt_ids") == [
        "S001"
    ]
    assert {("S00.2X1", "is_a", "S00.2"), ("S00", "is_a", "S00-S09")} <= set(kb.edges.rows())
    assert set(kb.names.filter(entity_id="S00.1")["text"]) == {"Bruise of brow", "Black eye"}
    whole = names(read(samples / "icd10cm.xml", seventh_characters=True))
    assert whole["S00.1XXA"] == "Bruise of brow, first visit" and "S00.2X1D" in whole


@pytest.mark.parametrize(
    "name", ["mesh.xml", "icd10cm.xml", "umls/MRCONSO.RRF", "omop/CONCEPT.csv"]
)
def test_a_file_that_is_cut_short_is_refused(copy_of, tmp_path, name):
    source = copy_of(name.partition("/")[0])
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[:-30])
    with pytest.raises(KblinkError, match=name.rpartition("/")[2]):
        read(source)
