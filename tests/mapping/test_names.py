"""Names outside medicine, a team's own synonyms, and the hierarchy."""

import pytest

from kblink import KblinkError

NAMES = """University of Arden; Arden; Arden Institute of Technology;
University of Calder, Brindley;
Department of Transport; Halden Tools GmbH; Norvo Ltd; Jane Quillfeather; Society of Glass Blowers;
Renewable energy; Nonrenewable energy; Reversible jacket; Irreversible damage; Phone KX-TG6700B;
Phone KX-TG6704B; Knee pain; Left knee pain; Right knee pain; Ear pain; MS; Multiple sclerosis;
Müller und Söhne; Miller & Sons Ltd"""
ACHES = "Back", "Stomach", "Muscle", "Neck"
OWN = """text;entity_id;expansion
the blowers;X:8;
MS;;multiple sclerosis
L;;left
kn;;knee
gone;X:404;
"""


@pytest.fixture(scope="module")
def made(built, tmp_path_factory):
    place = type(built).create(tmp_path_factory.mktemp("names"))
    rows = [f'X:{n},"{name.strip()}",' for n, name in enumerate(NAMES.split(";"))]
    rows += [f"A:{part},{part} pain,{part} ache" for part in ACHES]
    source = place.write("kb.csv", "\n".join(["id,name,synonyms", *rows]))
    place.run("add", "kb", source, "--synonyms", place.write("own.csv", OWN), "--profile", "fast")
    return place, place.run("build").output


@pytest.fixture(scope="module")
def kb(made):
    return made[0].open("kb")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("phone kxtg6700b", "Phone KX-TG6700B"),
        ("Univ. of Arden", "University of Arden"),
        ("Dept of Transport", "Department of Transport"),
        ("Arden Inst. of Technol.", "Arden Institute of Technology"),
        ("Halden Tools", "Halden Tools GmbH"),
        ("NORVO LIMITED", "Norvo Ltd"),
        ("Mueller und Soehne", "Müller und Söhne"),
        ("Miller & Sons Limited", "Miller & Sons Ltd"),
        ("non-renewable energy", "Nonrenewable energy"),
        ("ear ache", "Ear pain"),
        ("the blowers", "Society of Glass Blowers"),
        ("L kn pain", "Left knee pain"),
        ("ms", "Multiple sclerosis"),
    ],
)
def test_these_are_accepted(kb, text, name):
    match = kb.map(text)
    assert (match.match_name, match.match_status) == (name, "accept")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("AIT", "Arden Institute of Technology"),
        ("UC Brindley", "University of Calder, Brindley"),
        ("J. Quillfeather", "Jane Quillfeather"),
        ("School of Music, University of Arden, 12 Mill Lane, AR1 2BC", "University of Arden"),
        ("renewable energies of all kinds", "Renewable energy"),
    ],
)
def test_these_rank_first(kb, text, name):
    assert kb.map(text).match_name == name


def test_initials_alone_and_a_negating_prefix_are_left_to_a_person(kb):
    assert kb.map("AIT").match_status == "review"
    assert kb.map("reversible damage").match_status != "accept"


def test_another_legal_form_is_left_to_a_person(kb):
    match = kb.map("Norvo GmbH")
    assert (match.match_name, match.match_status) == ("Norvo Ltd", "review")


@pytest.mark.parametrize("text", ["Headache Ag", "insomnia, limited", "Fever 5 kg"])
def test_outside_a_kb_of_companies_such_words_are_no_legal_forms(built, text):
    assert "a variant of" not in built.open().map(text).match_evidence


def test_the_evidence_shows_what_was_spelt_out(kb):
    assert 'read as "left knee pain"' in kb.map("L kn pain").match_evidence
    assert "read as" not in kb.map("Knee pain.").match_evidence


def test_link_finds_the_users_names_too(kb):
    assert [link.match_id for link in kb.link("We met the blowers there.")] == ["X:8"]


def test_an_id_that_the_kb_lacks_is_reported(made):
    assert "'X:404'" in made[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("word,id\nx,AIL:40\n", "has text, and entity_id"),
        ("text,entity_id\nhot,FOO:1\n", "the KB lacks 1 ids"),
        ("text,expansion\nsob,sobbing\nSOB,short of breath\n", "expands 'SOB' both as"),
        ("text,entity_id,expansion\nhot,,\n", "neither entity_id nor expansion"),
    ],
)
def test_a_bad_table_of_synonyms_is_refused(place, content, cause):
    with pytest.raises(KblinkError, match=cause):
        place.run(
            "add", "ail", place.root / "ailments.obo", "--synonyms", place.write("s.csv", content)
        )


def test_a_general_phrase_takes_the_general_entity(place):
    rows = """id,name,parents
H,Abnormality of the heart,
H1,Heart murmur,H
H2,Heart block,H
H3,Enlarged heart,H
K,Abnormality of the kidney,
K1,Kidney stone,K
K2,Kidney cyst,K
"""
    place.run("add", "kb", place.write("kb.csv", rows), "--profile", "fast", "--task", "map")
    place.run("build")
    texts = ["heart problems", "kidney manifestations", "stones in a kidney"]
    assert [match.match_id for match in place.open("kb").map(texts)] == ["H", "K", "K1"]
