"""KBs and texts in other languages."""

import shutil
from pathlib import Path

import pytest

from kblink.text.assertion import AssertionReader
from kblink.text.compounds import with_compounds_split
from kblink.text.identification import identify_language

FIXTURES = Path(__file__).parents[1] / "fixtures"
FAST = "--profile", "fast", "--task", "map"
THESAURUS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
<urn:e:1> a skos:Concept; skos:prefLabel "Renewable energy"@en, "Énergie renouvelable"@fr .
<urn:e:2> a skos:Concept; skos:prefLabel "Nonrenewable energy"@en, "Énergie non renouvelable"@fr .
<urn:e:3> a skos:Concept; skos:prefLabel "Heat pump"@en, "Pompe à chaleur"@fr .
"""


def test_a_french_kb_needs_no_flag(place):
    source = shutil.copy(FIXTURES / "energies.csv", place.root)
    assert "names in fr, by its words" in place.run("add", "kb", source, *FAST).output
    place.run("build")
    texts = [
        "énergies renouvelables",
        "les panneaux solaires photovoltaïques",
        "pas de pompe à chaleur",
    ]
    answers = [(m.match_id, m.match_status, m.match_assertion) for m in place.open("kb").map(texts)]
    assert answers == [
        ("E2", "accept", "affirmed"),
        ("E4", "accept", "affirmed"),
        ("E8", "review", "negated"),
    ]


def test_every_language_is_matched_and_the_users_is_shown(place):
    place.run("add", "kb", place.write("kb.ttl", THESAURUS), "--input-language", "fr", *FAST)
    place.run("build")
    answers = place.open("kb").map(["énergies renouvelables", "heat pumps"])
    assert [match.match_name for match in answers] == ["Énergie renouvelable", "Pompe à chaleur"]


def test_a_german_compound_meets_its_parts(place):
    names = ["Fachkraft für Logistik im Lager", "Fachkraft für Pflege", "Leiter einer Bäckerei"]
    rows = "".join(f"{n},{name}\n" for n, name in enumerate(names))
    place.run("add", "kb", place.write("kb.csv", f"id,name\n{rows}"), "--language", "de", *FAST)
    place.run("build")
    matches = place.open("kb").map(["Bäckereileiterin", "Pflegefachkräfte"])
    assert [match.match_ranking[0]["id"] for match in matches] == ["2", "1"]


def test_texts_in_another_language_are_mapped_by_the_untouched_encoder(place):
    """With the smaller multilingual model, since the usual one is a download of 2 GB."""
    encoder = "encoder=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    options = (
        "--input-language",
        "es",
        "--task",
        "map",
        "--set",
        encoder,
        "--set",
        "ms_lstm.enabled=false",
    )
    place.run("add", "ail", place.root / "ailments.obo", *options)
    assert "as pretrained" in place.run("build").output
    matches = place.open().map(["dolor de cabeza", "fiebre", "dolor en la rodilla izquierda"])
    assert [match.match_id for match in matches] == ["AIL:21", "AIL:40", "AIL:23"]


@pytest.mark.parametrize(
    ("names", "tag"),
    [
        (["Leiter einer Bäckerei", "Fachkraft für Pflege", "Verkäufer im Handel"], "de"),
        (["Dolor de cabeza", "Fiebre en los niños", "Pérdida de peso"], "es"),
        (["Spina bifida", "Alopecia areata", "Macula", "Angina"], "en"),
    ],
)
def test_the_language_of_names_is_identified(names, tag):
    assert identify_language(names) == tag


@pytest.mark.parametrize(
    ("language", "text", "split"),
    [
        ("de", "Dampfkesselheizer im Werk", "Dampf Kessel Heizer im Werk"),
        ("de", "Historikerin", "Historikerin"),
        ("nl", "fietsenmaker", "fiets maker"),
        ("en", "blackbird", "blackbird"),
    ],
)
def test_compounds_are_split(language, text, split):
    assert with_compounds_split(text, language) == split


@pytest.mark.parametrize(
    ("language", "before", "assertion"),
    [
        ("de", "keine", "negated"),
        ("de", "Verdacht auf", "possible"),
        ("nl", "geen", "negated"),
        ("es", "sin", "negated"),
        ("it", "senza", "negated"),
        ("pt", "sem", "negated"),
        ("pt", "dor no", "affirmed"),
        ("sv", "no", "negated"),
    ],
)
def test_cues_are_those_of_the_language(language, before, assertion):
    span = len(before) + 1, len(before) + 6
    said = AssertionReader.load(None, language).read(f"{before} migra", [span])
    assert said[0].assertion == assertion
