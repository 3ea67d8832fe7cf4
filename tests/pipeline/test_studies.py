"""The optional studies, and carrying models over, on a KB large enough to hold texts out."""

import itertools

import numpy as np
import polars as pl
import pytest
import torch

from benchmarks import gpu, paper_settings
from kblink import KblinkError
from kblink.engine.channels.anchors import Anchors
from kblink.engine.channels.base import Inclusion
from kblink.evaluation.studies import classification, linear, variants
from kblink.kb.entities import Entities
from kblink.kb.texts import load_texts
from kblink.models.graph import corpus, skipgram, skipgram_numba, skipgram_torch
from kblink.models.graph.features import tfidf
from kblink.models.graph.vectors import Space
from kblink.operations.ingest import ingest
from kblink.settings import flatten, resolve
from kblink.workspace.config import Workspace
from kblink.workspace.step import Step

COLOURS = ["red", "green", "blue", "black", "white", "grey"]
THINGS = {"hat": "worn on the head", "boat": "that floats on water", "lamp": "that gives light"}
SIZES = ["huge", "tiny", "old", "new", "cheap", "heavy", "wet", "broken"]
ROWS = [
    {
        "id": f"{s}-{c}-{t}",
        "name": f"{s} {c} {t}",
        "description": f"a {c} {s} thing {use}",
        "types": t,
    }
    for s, c, (t, use) in itertools.product(SIZES, COLOURS, THINGS.items())
]


def add_things(place, *settings):
    pl.DataFrame(ROWS).write_csv(place.root / "things.csv")
    settings += "ms_lstm.enabled=true", "ms_lstm.epochs=3", "ms_lstm.hidden=32", "walks.per_node=4"
    options = ["--task", "map", "--profile", "fast", *(f"--set={each}" for each in settings)]
    place.run("add", "things", place.root / "things.csv", *options)


def facts(place, asset):
    return Workspace.find(place.root).store("things").recorded(asset).summary.facts


def is_warm(place, asset):
    return bool(Workspace.find(place.root).store("things").recorded(asset).summary.trained_in)


def test_the_studies_reach_the_metrics_and_the_report(place):
    classes = "\n".join(f"{row['id']};<b>{row['types']}" for row in ROWS)
    file = place.write("classes.csv", f"Entity ID;Label\n{classes}")
    studies = "studies.baselines=true", "studies.senses=true", "studies.lambdas=0"
    add_things(place, *studies, f"studies.classes={file}", "holdout.graph_seen=0.2")
    built = place.run("build")
    assert "accuracy at ratio 0.5" in built.stdout
    assert "hybrid has a graph-seen" not in built.stderr
    rows = place.sql("SELECT model, protocol, metric, value FROM things.metrics")
    metrics = {row[:3]: row[3] for row in rows}
    compared = ["least squares", "cca", "lstm", "wide lstm", "ms-lstm, no anchors"]
    models = [f"{model}/{space}" for model in compared for space in ("deepwalk", "enhanced")]
    models += ["word vectors", "ms-lstm, one sense", "ms-lstm, no eq. 5", "ms-lstm", "hybrid"]
    assert all((m, p, "mrr") in metrics for m in models for p in ("graph-seen", "held-out"))
    # The KB has no edges, so DeepWalk knows nothing of it.
    assert metrics["λ = 0", "graph-seen", "accuracy at ratio 0.5"] < 0.5
    assert metrics["λ = 0.85", "graph-seen", "accuracy at ratio 0.5"] > 0.9
    assert (
        metrics["cca/enhanced", "graph-seen", "mrr"] > metrics["cca/deepwalk", "graph-seen", "mrr"]
    )
    page = (place.root / "kbs/things/report.html").read_text()
    assert all(part in page for part in ("Accuracy against λ", "one disagree", "&lt;b&gt;boat"))

    file.write_text("id,kind\n1,a\n")
    with pytest.raises(KblinkError, match="needs the columns entity_id and label"):
        place.run("build", "--until", "lambda_study")


def test_models_are_carried_over_until_too_much_has_changed(place):
    add_things(place)
    place.run("build")
    before = dict(place.sql("SELECT entity_id, vector FROM things.entity_vectors"))

    def build_with(*colours):
        new = [{"id": c, "name": f"huge {c} boat", "description": "that floats"} for c in colours]
        pl.DataFrame(ROWS + new).write_csv(place.root / "things.csv")
        place.run("build", "--force")
        return [is_warm(place, a) for a in ("entity_vectors", "ms_lstm", "mapper")]

    colours = ["mauve", "teal", "pink", "gold", "tan", "rust", "lime", "plum"]
    assert build_with(*colours[:4]) == [True] * 3
    after = dict(place.sql("SELECT entity_id, vector FROM things.entity_vectors"))
    assert all(after[entity] == vector for entity, vector in before.items())
    assert max(before, key=lambda entity: np.dot(before[entity], after["teal"])).endswith("boat")
    assert place.open("things").map("boat, teal and huge").match_id == "teal"
    # Four more are as few, but the changes add up. Only what the ranker consults trains again.
    assert "anchors" not in place.open("things")._answerer.engine.phrases.model.channels
    assert build_with(*colours) == [True, True, False]
    assert place.open("things").map("huge plum boat", model="ms-lstm").match_name.endswith("boat")
    assert build_with(*colours, *(f"shade{n}" for n in range(len(ROWS) // 2))) == [False] * 3
    maps = [path.read_bytes() for path in place.root.glob("kbs/things/outputs/report/*/map.*")]
    assert (len(maps), len(set(maps))) == (4, 2)


@pytest.mark.parametrize("news", ["damage", "labels"])
def test_a_kept_model_trains_again_after_a_damaged_ranker_or_many_labels(place, news):
    add_things(place)
    place.run("build")
    if news == "damage":
        (manifest,) = place.root.glob("kbs/things/outputs/mapper/*/manifest.json")
        manifest.write_text("{")
        pl.DataFrame(ROWS[len(ROWS) // 10 :]).write_csv(place.root / "things.csv")
    else:
        rows = "".join(f"my {row['name']},{row['id']}\n" for row in ROWS[::2])
        place.run("add", "things", "--labels", place.write("labels.csv", f"text,entity_id\n{rows}"))
    place.run("build", "--force")
    assert not is_warm(place, "entity_vectors")


def test_a_model_that_the_ranker_consults_trains_again_with_it(place, monkeypatch):
    monkeypatch.setattr(Anchors, "inclusion", Inclusion.REQUIRED)
    add_things(place)
    place.run("build")
    pl.DataFrame(ROWS[len(ROWS) // 10 :]).write_csv(place.root / "things.csv")
    place.run("build", "--force")
    assert not any(is_warm(place, asset) for asset in ("entity_vectors", "ms_lstm", "mapper"))


@pytest.mark.parametrize(("share", "length"), [(1, 20), (0.5, 10), (0.01, 6)])
def test_a_budget_that_two_walks_exceed_shortens_them(place, share, length):
    add_things(place)
    place.run("build", "--until", "walks")
    nodes = facts(place, "walks")["nodes"]
    place.run("add", "things", f"--set=walks.max_tokens={int(share * 40 * nodes)}")
    place.run("build", "--until", "walks")
    assert facts(place, "walks")["tokens"] == 2 * length * nodes


def test_walks_that_were_put_off_are_taken_when_the_vectors_train_after_all(place):
    def vectors(*settings):
        place.run("add", "things", *(f"--set={each}" for each in settings))
        place.run("build", "--force")
        walks = Workspace.find(place.root).store("things").recorded("walks").folder
        return len(corpus.walk_files(walks)), place.sql("FROM things.entity_vectors")

    add_things(place)
    place.run("build")
    pl.DataFrame(ROWS[1:]).write_csv(place.root / "things.csv")
    rounds, late = vectors("skipgram.dimensions=20")
    assert rounds == 0
    assert vectors("carry_over=0") == (4, late)


def test_a_carried_model_is_not_examined_on_what_it_trained_on(place):
    labels = place.write("labels.csv", "text,entity_id\na cap,old-red-hat\na ship,old-red-boat\n")
    add_things(place, "holdout.limit=5", f"labels={labels}")
    place.run("build")
    (first,) = place.root.glob("kbs/things/outputs/texts/*")
    gone = load_texts(first).filter(split="report")["entity_id"][0]
    pl.DataFrame(ROWS).filter(pl.col("id") != gone).write_csv(place.root / "things.csv")
    place.run("build", "--force")
    # Another text takes the place of the one that is gone, but the models have seen it.
    examined = (
        "FROM things.metrics JOIN things.releases USING (build_id) WHERE protocol = 'held-out'"
    )
    counts = place.sql(f"SELECT DISTINCT release_id, n {examined} ORDER BY release_id")
    assert counts == [("r1", 5), ("r2", 4)]
    labels.write_text("text,entity_id\na cap,old-red-hat\n")
    place.run("build", "--until", "entity_vectors")
    assert not is_warm(place, "entity_vectors")


def test_a_study_of_senses_needs_ms_lstm():
    with pytest.raises(KblinkError, match=r"ms_lstm\.enabled=true"):
        resolve({"sources": ["kb.csv"], "profile": "fast", "studies.senses": True})


@pytest.mark.parametrize("fit", [linear.least_squares, linear.cca])
def test_a_linear_map_undoes_a_linear_map(fit):
    random = np.random.default_rng(0)
    texts = random.normal(size=(200, 6))
    targets = texts @ random.normal(size=(6, 6)) + 3
    of_texts, of_targets = fit(texts[:150], targets[:150])
    distances = np.linalg.norm(of_texts(texts[150:])[:, None] - of_targets(targets[150:]), axis=2)
    assert distances.argmin(axis=1).tolist() == list(range(50))


def test_word_vectors_are_read_in_word2vecs_format(tmp_path):
    (tmp_path / "words.txt").write_text("2 2\nred 3 0\nhat 0 4\n")
    vectors = linear.read_word_vectors(tmp_path / "words.txt")
    assert linear.averaged(vectors, ["A red hat", "blue"]).tolist() == [[0.6, 0.8], [0, 0]]
    (tmp_path / "glove.txt").write_text("red 3 0\nhat 0 4\n")
    with pytest.raises(KblinkError, match="first line"):
        linear.read_word_vectors(tmp_path / "glove.txt")


def test_the_gpu_benchmark_has_the_replications_settings():
    settings = resolve({"sources": ["kb"], "profile": "paper"} | paper_settings.REVERSE_DICTIONARY)
    lstm = gpu.SHAPE | gpu.SCHEDULE | {"dropout": gpu.DROPOUT}
    repeated = dict(flatten({"walks": gpu.WALKS, "skipgram": gpu.SKIPGRAM, "ms_lstm": lstm}))
    assert settings.pick(tuple(repeated)) == repeated


def test_batched_vectors_classify_cora_as_well_as_gensims(shared_data, tmp_path):
    cora, written = shared_data / "tasks" / "cora", {"sources": ["cora"], "walks.lambda": 0.5}
    settings = resolve(
        written | {"features.compounds": False, "skipgram.negative": 2, "retrofit": 0}
    )
    kb = ingest([cora / "kb.jsonl.gz"], settings).kb
    kb.save(tmp_path)
    tfidf(kb.descriptions, settings.features).write_parquet(tmp_path / "text_features.parquet")
    inputs = {"entities": tmp_path, "text_features": tmp_path}
    step = Step(settings, inputs, tmp_path, tmp_path, lambda news: None)
    inputs["walks"] = variants.rerun(step, corpus.build_walks, "walks", {})
    skipgram.build_entity_vectors(step)
    by_gensim = Space.load(tmp_path).entity_vectors
    walks, options = (
        corpus.read_walks(inputs["walks"]),
        settings.skipgram.model_dump(exclude={"batched"}),
    )
    options |= {"nodes": walks.max() + 1, "seed": 0, "progress": step.progress}
    by_torch, _ = skipgram_torch.train(torch.from_numpy(walks), **options)
    by_numba, _ = skipgram_numba.train(walks, **options, checkpoint=tmp_path / "state")
    labels = dict(pl.read_ndjson(cora / "classes.jsonl.gz")["entity_id", "label"].rows())
    classes = np.array([labels[entity] for entity in Entities.load(tmp_path).ids])
    gensims, *batched = (
        classification.accuracy((vectors - vectors.mean(axis=0))[: len(classes)], classes, 0.5)
        for vectors in (by_gensim, by_torch, by_numba)
    )
    assert gensims > 0.8
    assert batched == pytest.approx([gensims] * 2, abs=0.02)
