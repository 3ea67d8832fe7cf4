import random
import shutil

import pytest

from kblink.engine.engine import load_engine
from kblink.evaluation.linking import evaluate_links
from kblink.results import Query

MEDICAL = [
    {"id": "fever", "name": "Fever", "synonyms": ["pyrexia"], "description": "A high temperature."},
    {"id": "neck", "name": "Stiff neck", "description": "The neck is hard to turn."},
    {
        "id": "heart",
        "name": "Atrial septal defect",
        "synonyms": ["ASD"],
        "description": "A hole between the upper chambers of the heart, heard as a murmur.",
    },
    {
        "id": "autism",
        "name": "Autism spectrum disorder",
        "synonyms": ["ASD"],
        "description": "Differences in speech, social behaviour and interests.",
    },
]
RETIRED = """format-version: 1.2

[Term]
id: X:1
name: Fever

[Term]
id: X:2
name: Febrile state
is_obsolete: true
replaced_by: X:1

[Term]
id: X:3
name: Vapours
is_obsolete: true
"""


def at(text, mention, **columns):
    start = text.index(mention)
    return Query(text, start=start, end=start + len(mention), **columns)


def one(built, query, top=5):
    [[link]] = built.engine.link([query], top=top)
    return link


@pytest.fixture(scope="module")
def medical(build):
    return build(MEDICAL)


@pytest.fixture(scope="module")
def encoded(build, tiny_encoder, tmp_path_factory):
    copy = shutil.copytree(tiny_encoder, tmp_path_factory.mktemp("copy") / "encoder")
    built = build(MEDICAL, profile="default", encoder=str(copy))
    shutil.rmtree(copy)
    return built


@pytest.mark.parametrize("profile", ["paper", "fast"])
def test_the_concept_tells_the_poet_from_the_song(build, arts, profile):
    built = build(*arts, profile=profile)
    poet = one(built, Query("Famous poems written by Li Bai"))
    song = one(built, Query("Li Bai has a singer and a chorus"))
    assert (poet.match_id, song.match_id) == ("poet:Li Bai", "song:Li Bai")
    assert "concept poet, from" in poet.match_evidence
    assert '"poems"' in poet.match_evidence
    assert "concept song, from" in song.match_evidence
    assert '"singer"' in song.match_evidence


def test_without_the_concept_nothing_tells_them_apart(build, arts):
    built = build(*arts, profile="paper", **{"linking.conceptualisation": False})
    for text in ("Famous poems written by Li Bai", "Li Bai has a singer and a chorus"):
        link = one(built, Query(text))
        assert link.match_status == "review"
        assert "concept" not in link.match_evidence


def test_a_kb_without_labels_trains_on_weak_ones(medical):
    assert "weak labels" in medical.summaries["k_ned"].facts["trained on"]
    murmur = one(medical, at("ASD with a heart murmur", "ASD"))
    assert (murmur.match_id, murmur.match_status) == ("heart", "review")
    assert '"murmur"' in murmur.match_evidence
    assert one(medical, at("ASD and delayed speech", "ASD")).match_id == "autism"
    assert one(medical, at("ASD", "ASD")).match_status == "review"


def test_each_mention_found_gets_a_link(medical):
    found, nothing = medical.engine.link(
        [Query("Fevers and a stiff neck"), Query("all well")], top=5
    )
    assert [(k.start, k.end, k.mention, k.match_id, k.match_status) for k in found] == [
        (0, 6, "Fevers", "fever", "accept"),
        (13, 23, "stiff neck", "neck", "accept"),
    ]
    assert nothing == []


def test_a_span_that_names_nothing_is_nil(medical):
    link = one(medical, at("a broken toe", "toe"))
    assert (link.match_status, link.match_id, link.match_name) == ("none", None, None)
    assert link.match_ranking == []
    assert link.match_evidence == 'no name matches "toe"'


def test_given_candidates_are_the_set_to_choose_among(medical):
    link = one(medical, at("ASD again", "ASD", candidates=("neck", "fever", "nonesuch")))
    assert {entry["id"] for entry in link.match_ranking} == {"neck", "fever"}
    assert "candidate nonesuch is not in the KB" in link.match_evidence
    assert one(medical, at("ASD", "ASD", candidates=("nonesuch",))).match_status == "none"
    assert one(medical, Query("fever and ASD", candidates=("autism",))).match_id == "autism"


def test_a_retired_candidate_follows_its_replacement(build):
    link = one(build(RETIRED), at("hot", "hot", candidates=("X:2", "X:3")))
    assert link.match_id == "X:1"
    assert link.match_evidence.endswith(
        "candidate X:2 is replaced by X:1; candidate X:3 is retired"
    )


def test_the_context_column_helps(medical):
    for context, meant in (("A heart murmur.", "heart"), ("Social speech.", "autism")):
        assert one(medical, at("has ASD", "ASD", context=context)).match_id == meant


def test_the_ranking_orders_the_candidates(medical):
    query = at("ASD in the heart", "ASD")
    first, second = one(medical, query).match_ranking
    assert (first["id"], second["id"]) == ("heart", "autism")
    assert 1 >= first["score"] + second["score"] > first["score"] > second["score"]
    assert len(one(medical, query, top=1).match_ranking) == 1


@pytest.mark.parametrize("name", ["medical", "encoded"])
def test_an_answer_does_not_depend_on_its_batch(request, name):
    engine = request.getfixturevalue(name).engine
    queries = [
        Query("ASD, fever and a heart murmur"),
        at("ASD in speech", "ASD"),
        at("?", "?"),
        at("feverish", "fever", candidates=("fever", "neck")),
        Query(""),
        Query("long " * 300 + "ASD " + "speech " * 300),
    ]
    alone = [engine.link([query], top=5)[0] for query in queries]
    assert engine.link(queries * 3, top=5) == alone * 3
    assert engine.link(queries[::-1], top=5) == alone[::-1]


def test_a_build_answers_after_it_is_moved(encoded, tmp_path):
    moved = {name: shutil.copytree(path, tmp_path / name) for name, path in encoded.outputs.items()}
    queries = [at("ASD of the heart", "ASD", candidates=("heart", "neck"))]
    assert load_engine(moved, "kb").link(queries, top=5) == encoded.engine.link(queries, top=5)


@pytest.mark.parametrize(
    "kb",
    [
        [{"id": "a", "name": "Apple"}],
        [{"id": "a", "name": "Apple"}, {"id": "b", "name": "Apple"}, {"id": "c", "name": "+"}],
        [
            {"id": "a", "name": "Apple", "parents": ["b"]},
            {"id": "b", "name": "苹果", "parents": ["a"]},
        ],
    ],
)
@pytest.mark.parametrize("profile", ["paper", "default"])
def test_the_barest_kbs_build_and_answer(build, tiny_encoder, kb, profile):
    phrases = [{"text": "pomme", "entity_id": "a"}]
    built = build(kb, phrases, phrases, profile=profile, encoder=str(tiny_encoder))
    assert one(built, Query("two apples")).match_name == "Apple"
    assert evaluate_links(built.engine, built.labels(phrases), "dev") == []


@pytest.mark.parametrize(
    "part",
    ["word2vec", "attention", "entity_context", "entity_relations", "priors", "similarities"],
)
def test_a_part_can_be_switched_off(build, part):
    query = at("ASD with a heart murmur and a fever", "ASD")
    related = [row | {"parents": ["fever"]} if row["id"] == "heart" else row for row in MEDICAL]
    engines = [build(related, **{f"linking.{part}": on}).engine for on in (True, False)]
    on, off = (
        next(
            engine.disambiguator.score(engine.disambiguator.finder.find(query.text, ""))
        ).scores.probability
        for engine in engines
    )
    assert on.argmax() == off.argmax()
    assert on.tolist() != off.tolist()


def test_synonyms_and_labelled_names_can_be_switched_off(build, label):
    labels = [label("{} since Monday", "hot flush", "fever")]
    query = Query("pyrexia, then a hot flush")

    def found(**settings):
        return [
            link.mention
            for link in build(MEDICAL, labels, **settings).engine.link([query], top=1)[0]
        ]

    assert found() == ["pyrexia", "hot flush"]
    assert found(**{"linking.synonyms": False}) == ["hot flush"]
    assert found(**{"linking.labelled_names": False}) == ["pyrexia"]


@pytest.fixture(scope="module")
def with_nil(arts, label):
    """Names of songs that also stand for films, which the KB lacks."""
    kb, labels = arts
    films = ["the film {} was shot in {}", "a director cast the film {} in {}"]
    return kb, labels + [
        label(template.replace("in {}", f"in {year}"), row["name"], "NIL")
        for row in kb[9:]
        for template in films
        for year in (1980, 1990)
    ]


def test_nil_is_learnt_and_can_be_switched_off(build, with_nil):
    query = at("who was the director of the film Nocturne", "Nocturne")
    built = build(*with_nil)
    link = one(built, query)
    assert (link.match_status, link.match_id) == ("none", None)
    assert [entry["id"] for entry in link.match_ranking] == ["song:Nocturne"]
    assert one(built, at("Who sings Nocturne now?", "Nocturne")).match_id == "song:Nocturne"
    assert one(build(*with_nil, **{"linking.nil": False}), query).match_id == "song:Nocturne"


def test_evaluation_counts_nil_and_unknown_labels(medical, label):
    rows = [
        label("{} and a heart murmur", "ASD", "heart"),
        label("a broken {}", "toe", "NIL"),
        label("a high {}", "fever", "fever"),
        label("a broken {}", "leg", "nonesuch"),
    ]
    metrics = evaluate_links(medical.engine, medical.labels(rows), "test")
    found = {(metric.model, metric.metric): (metric.value, metric.n) for metric in metrics}
    assert found["k-ned", "top-1"] == (0.75, 4)
    assert found["prior", "top-1"] == (0.5, 4)
    assert found["k-ned", "accept precision"][0] == 1
    assert found["k-ned", "concept"][1] == 2
    assert {(metric.task, metric.protocol) for metric in metrics} == {("link", "test")}


def test_confidence_is_calibrated_on_dev(build, arts, label):
    """The linker is sure of these names, but dev says that half of them mean something else."""
    kb, labels = arts
    dev = [
        label(f"take {take} of {{}}", row["name"], row["id"] if take % 2 else "NIL")
        for row in kb[9:]
        for take in range(10)
    ]
    query = at("another take of Nocturne", "Nocturne")
    assert one(build(kb, labels), query).match_status == "accept"
    calibrated = build(kb, labels, dev)
    assert calibrated.summaries["k_ned"].facts["calibrated on"] == "60 dev mentions"
    link = one(calibrated, query)
    assert (link.match_status, link.match_confidence) == ("review", pytest.approx(0.5, abs=0.1))


def test_labels_that_are_coin_flips_score_as_such_when_held_out(build):
    """Each text repeats its mention beside words of its own, which must not give it away."""
    kb = [{"id": kind, "name": "Li Bai", "types": [kind]} for kind in ("poet", "song")]
    rng, labels = random.Random(0), []
    for number in range(400):
        text = f"Li Bai w{number} x{number} y{number} Li Bai"
        meant = rng.choice(["poet", "song"])
        labels += [
            {"text": text, "start": start, "end": start + 6, "entity_id": meant}
            for start in (0, len(text) - 6)
        ]
    built = build(kb, labels)
    assert built.summaries["k_ned"].facts["dev accuracy"] < 0.7
    assert one(built, at("Li Bai again", "Li Bai")).match_status == "review"


def test_rows_that_differ_only_in_context_are_all_learnt(build, label):
    rows = [label("{}", "ASD", "heart") | {"context": f"ward {n}"} for n in range(5)]
    assert build(MEDICAL, rows).summaries["mentions"].facts["labelled mentions"] == 5


def test_a_few_labels_add_to_the_weak_ones(build, label):
    built = build(MEDICAL, [label("{} was closed", "ASD", "heart")])
    assert built.summaries["k_ned"].facts["trained on"].endswith("from the KB, and 1 labelled")
    assert one(built, at("ASD and delayed social speech", "ASD")).match_id == "autism"


def test_dev_rows_that_were_trained_on_do_not_calibrate(build, arts):
    kb, labels = arts
    assert "dev mentions" not in build(kb, labels, labels).summaries["k_ned"].facts["calibrated on"]


def test_a_candidate_may_be_spelt_as_in_an_iri(build):
    link = one(build(RETIRED), at("hot", "hot", candidates=("X_1",)))
    assert link.match_id == "X:1"
    assert "candidate X" not in link.match_evidence


def test_a_function_word_that_few_descriptions_have_chooses_no_namesake(build):
    kb = [{"id": f"n{n}", "name": f"thing{n}", "description": f"kind{n} stuff"} for n in range(40)]
    for kind, said in (("cat", "hunts in the forest"), ("car", "maker, sells saloons")):
        kb.append({"id": kind, "name": "Jaguar", "types": [kind], "description": said})
    built = build(kb)
    with_the, with_a = (
        one(built, Query(f"Jaguar by {word} garage", None, 0, 6)) for word in ("the", "a")
    )
    scores = [{e["id"]: e["score"] for e in link.match_ranking} for link in (with_the, with_a)]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)
    assert '"the"' not in with_the.match_evidence
