"""`map` on cells as people type them: with details, cues, placeholders and several concepts."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.fixture(scope="module")
def kb(built):
    return built.open()


def parts(kb, text, **options):
    found = kb.map(text, **options).match_parts
    return [(p["name"], p["assertion"], text[p["start"] : p["end"]]) for p in found]


@pytest.mark.parametrize(
    "cell",
    [
        "{}",
        "  {}\t",
        "{} x3 days",
        "{} X 3 DAYS",
        "{}  for\u00a03  days",
        "c/o {} since Monday",
        "{} - ongoing",
        "Pt c/o {} for the past 2 weeks",
        "3 day history of {}",
        "{} (12/03/2024)",
        "{}, 3 times a day",
        "{} 2/52",
        "{} 500 mg bid",
        "1. {}",
        "{} (+)",
        "{}, n/a",
    ],
)
def test_details_and_filler_do_not_change_the_answer(kb, cell):
    for name in ("Fever", "Type 2 diabetes"):
        match, clean = kb.map(text := cell.format(name)), kb.map(name)
        assert (match.match_status, match.match_ranking) == ("accept", clean.match_ranking)
        assert parts(kb, text) == [(name, "affirmed", name)]


@pytest.mark.parametrize("text", ["pain 0/10", "fever x0", "fever 0 days"])
def test_a_count_of_zero_is_no_detail(kb, text):
    match = kb.map(text)
    assert (match.match_status, match.match_assertion) == ("review", "negated")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("ibuprofen 200mg x3 days", "Ibuprofen 200 mg tablet"),
        ("ibuprofen 400 mg tablet since Monday", "Ibuprofen 400 mg tablet"),
        ("ibuprofen 600 mg", "Ibuprofen"),
        ("roadster x3", "Roadster X3 convertible"),
        ("galaxy plus x2", "Galaxy Plus"),
        ("patient transport driver since 2019", "Patient transport driver"),
        ("HER2(-)", "HER2-"),
        ("HER2- since May", "HER2-"),
        ("absent speech x 2 years", "Absent speech"),
        ("migraine without aura - ongoing", "Migraine without aura"),
        ("no speech", "Absent speech"),
        ("no appetite", "Poor appetite"),
        ("does not walk", "Inability to walk"),
        ("cleft lip and palate", "Cleft lip and palate"),
        ("cleft lip/palate", "Cleft lip and palate"),
        ("marketing & sales manager", "Sales and marketing manager"),
        ("Dept of Physics, University of Arden, North Campus", "University of Arden, North Campus"),
        ("unknown", "Unknown"),
    ],
)
def test_what_belongs_to_a_name_stays(awkward_names, text, name):
    assert [part[:2] for part in parts(awkward_names, text)] == [(name, "affirmed")]


@pytest.mark.parametrize("name", ["Ibuprofen 200 mg tablet", "Absent speech", "HER2-"])
def test_a_cue_before_such_a_name_still_counts(awkward_names, name):
    assert parts(awkward_names, f"?{name}") == [(name, "possible", name)]


def test_another_dose_is_not_accepted_as_the_only_one(awkward_names):
    assert awkward_names.map("aspirin capsule 300 mg").match_status != "accept"


@pytest.mark.parametrize("text", ["n/a", "N/A.", "-", "none", "Unknown", "see above", "?", "(tbd)"])
def test_a_placeholder_has_no_answer(kb, text):
    match = kb.map(text)
    assert (match.match_status, match.match_assertion, match.match_parts) == ("none", None, [])
    assert "placeholder" in match.match_evidence


def test_a_placeholder_is_no_spelling_of_a_name(awkward_names):
    assert [match.match_name for match in awkward_names.map(["n/a", "na"])] == [None, "NA"]


@pytest.mark.parametrize(
    ("text", "assertion", "status"),
    [
        ("no fever", "negated", "review"),
        ("fever (-)", "negated", "review"),
        ("the patient denies any fever since Monday", "negated", "review"),
        ("yesterday's examination at the clinic showed no fever", "negated", "review"),
        ("?fever", "possible", "review"),
        ("r/o fever", "possible", "review"),
        ("risk of fever", "hypothetical", "review"),
        ("mother has fever", "family", "review"),
        ("h/o fever", "historical", "accept"),
    ],
)
def test_only_what_is_or_was_there_is_accepted(kb, text, assertion, status):
    match = kb.map(text)
    assert (match.match_id, match.match_assertion) == ("AIL:40", assertion)
    assert match.match_status == status
    assert status == "accept" or assertion in match.match_evidence


@pytest.mark.parametrize("join", [", ", "; ", "/", " and ", " & ", " + ", "\n", " x3 days ", "，"])
def test_several_concepts_are_parts_and_need_a_person(awkward_names, join):
    match = awkward_names.map(text := f" cough{join}fever")
    assert parts(awkward_names, text) == [
        ("Cough", "affirmed", "cough"),
        ("Fever", "affirmed", "fever"),
    ]
    assert match.match_status == "review"
    assert "2 concepts" in match.match_evidence
    assert match.match_ranking[0]["id"] == match.match_id
    assert {entry["name"] for entry in match.match_ranking[:2]} == {"Cough", "Fever"}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("no fever, has cough", ["negated Fever", "affirmed Cough"]),
        ("cough no fever", ["affirmed Cough", "negated Fever"]),
        ("denies fever, cough or aura", ["negated Fever", "negated Cough", "negated Aura"]),
        ("short fingers and toes", ["affirmed Short finger", "affirmed Short toe"]),
        ("cleft lip and palate, ?fever", ["affirmed Cleft lip and palate", "possible Fever"]),
        ("absent speech, cough", ["affirmed Absent speech", "affirmed Cough"]),
        ("migraine without aura, cough", ["affirmed Migraine without aura", "affirmed Cough"]),
        ("fever, xqzzv, cough", ["affirmed Fever", "affirmed Cough"]),
    ],
)
def test_each_part_has_its_own_words_and_assertion(awkward_names, text, wanted):
    assert [f"{said} {name}" for name, said, _ in parts(awkward_names, text)] == wanted


def test_one_concept_said_twice_or_at_length_is_one_part(kb):
    assert kb.map("fever/pyrexia").match_status == "accept"
    text = "A hole in the wall between the chambers of the heart, with pain, and not a fever."
    assert parts(kb, text) == [("Atrial septal defect", "affirmed", text)]


def test_parts_keep_to_the_branch_the_candidates_and_the_context(kb):
    assert [name for name, *_ in parts(kb, "fever, insomnia", under="AIL:10")] == ["Insomnia"]
    given = pl.DataFrame({"text": ["fever, headache, insomnia"], "candidates": ["AIL:40|AIL:21"]})
    assert {part["id"] for part in kb.map(given)["match_parts"][0]} == {"AIL:40", "AIL:21"}
    found = parts(kb, "ASD, fever", context="Autism spectrum disorder (ASD) runs on.")
    assert [name for name, *_ in found] == ["Autism spectrum disorder", "Fever"]


def test_ms_lstm_does_not_accept_a_denial(kb):
    match = kb.map("denies headache", model="ms-lstm")
    assert (match.match_status, match.match_assertion) == ("review", "negated")


PIECES = ["fever", "knee pain", "left", "no", "(-)", "?", ",", "/", "and", "with", "x3 days", "("]
PIECES += [")", "c/o", "n/a", "\n", "İ", "\u200b", "-", "not", "mother", "2", "plus", "\x1c"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=7), st.sampled_from(["", " "]))
def test_any_cell_has_consistent_parts_whatever_the_ranking_length(kb, pieces, gap):
    match, long = kb.map(text := gap.join(pieces), top=1), kb.map(text, top=30)
    assert (match.match_parts, match.match_status) == (long.match_parts, long.match_status)
    assert (match.match_id is None) == (not match.match_parts) == (match.match_assertion is None)
    assert all(0 <= part["start"] < part["end"] <= len(text) for part in match.match_parts)
    if match.match_id:
        said = [(part["id"], part["assertion"]) for part in match.match_parts]
        assert (match.match_id, match.match_assertion) in said
    assert match.match_status != "accept" or len(match.match_parts) == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("<b>Cough</b>", [("Cough", "affirmed", "Cough")]),
        ("<h2><mark>Co</mark>ugh</h2>", [("Cough", "affirmed", "Co</mark>ugh")]),
        ('<P class="x">Short <i>toe</i></P><br/>', [("Short toe", "affirmed", "Short <i>toe")]),
        (
            "<p>no <b>fever</b>, cough</p>",
            [("Fever", "negated", "fever"), ("Cough", "affirmed", "cough")],
        ),
        (
            "<li>fever</li><li>cough</li>",
            [("Fever", "affirmed", "fever"), ("Cough", "affirmed", "cough")],
        ),
    ],
)
def test_formatting_tags_are_left_out(awkward_names, text, said):
    parts = awkward_names.map(text).match_parts
    assert [(part["name"], part["assertion"]) for part in parts] == [each[:2] for each in said]
    assert all(each[2] in text[p["start"] : p["end"]] for p, each in zip(parts, said, strict=True))


def test_a_text_of_tags_alone_has_no_answer(awkward_names):
    assert awkward_names.map("<p><br></p>").match_status == "none"
