import json
from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.candidates.retriever import Retriever
from kblink.engine.ranking.ablation import ablate
from kblink.engine.ranking.correction import LabelledBatch, learn, listwise_loss
from kblink.engine.ranking.examples import PhraseExample, labelled_batch
from kblink.engine.ranking.ranker import PhraseRanker
from kblink.engine.ranking.trainer import Outcomes, ScoredBatch, Trainer
from kblink.engine.recognition.scorer import cross_entropy
from kblink.index.vectors import nearest, quantise, unit
from kblink.kb.entities import NIL
from kblink.results import Query
from kblink.training.calibration import Calibration, logit, sigmoid
from kblink.training.small_network import objective


def labelled(phrases, seed):
    """Four candidates, of which the one with the most similar description is right."""
    random = np.random.default_rng(seed)
    entity = np.tile([0, 1, 2, 3, NIL], phrases)
    features = {
        name: random.uniform(0.5, 0.7, len(entity)) * (entity != NIL)
        for name in ("characters_names", "words_descriptions")
    }
    phrase, ones = np.repeat(np.arange(phrases), 5), np.ones(len(entity), dtype=int)
    batch = CandidateBatch(phrase, entity, 2 * ones, -ones, features)
    telling = features["words_descriptions"]
    return LabelledBatch(batch, telling == batch.highest(telling), from_labels=True, phrases=[])


def outcomes(labelled, ranker):
    return Outcomes.of([ScoredBatch(labelled, ranker(labelled.batch))])


def test_training_overrules_the_default_weights():
    default = PhraseRanker({"characters_names": (20, 20), "words_descriptions": (1, 1)}, nil=(0, 0))
    unseen, trained = labelled(200, seed=2), learn(labelled(600, seed=1), default, seed=0)
    assert outcomes(unseen, default).right.mean() < 0.5
    assert outcomes(unseen, trained).right.mean() > 0.8
    stored = PhraseRanker.from_json(json.loads(json.dumps(trained.to_json())))
    assert (stored(unseen.batch) == trained(unseen.batch)).all()


@pytest.mark.parametrize("has_intercept", [False, True], ids=["ranker", "detector"])
def test_the_gradient_is_that_of_the_loss(has_intercept):
    training, random = labelled(6, seed=0), np.random.default_rng(0)
    earlier, sample_weight = random.normal(size=30), training.batch.spread(random.random(6))
    loss = partial(listwise_loss, earlier, training.batch, training.targets, sample_weight)
    if has_intercept:
        loss = partial(cross_entropy, earlier, training.targets, sample_weight)
    weights = random.normal(size=3 * 13 + 24 + has_intercept)
    arguments = random.normal(size=(3, 30)), loss, random.random(len(weights))
    numeric = approx_fprime(weights, lambda w: objective(w, *arguments)[0], 1e-7)
    assert objective(weights, *arguments)[1] == pytest.approx(numeric, abs=1e-3)


def test_the_channels_are_measured_alike_on_one_thread_and_on_several(awkward_names):
    engine = awkward_names._answerer.engine
    examples = [
        PhraseExample(Query(f"{word} {name[:-1]}"), frozenset([entity]))
        for entity, name in enumerate(engine.entities.names)
        for word in ("mild", "her", "old", "some", "bad")
    ]
    channels, index = engine.phrases.model.channels, engine.index
    batch = labelled_batch(examples, Retriever(index, channels), True, print)
    alone, together = (ablate(Trainer(index, channels, [batch], None, 0), n, print) for n in (1, 4))
    assert alone == together and len({row["loss"] for row in alone[0]}) > 2


def overconfident(n, seed):
    random = np.random.default_rng(seed)
    logits = random.normal(4, 4, n)
    return logits, random.random(n) < sigmoid(0.5 * logits - 1)


def test_calibration_finds_the_true_probabilities_and_meets_the_target():
    calibration = Calibration.fit(*overconfident(5000, seed=0), precision=0.9)
    assert (calibration.slope, calibration.intercept) == pytest.approx((0.5, -1), abs=0.1)
    logits, right = overconfident(20_000, seed=1)
    assert 0.9 <= right[calibration.confidence(logits) >= calibration.threshold].mean() < 0.93


def test_a_lucky_run_of_unsure_answers_does_not_lower_the_threshold():
    logits = logit(np.array([0.99, 0.97, 0.93, 0.8, 0.7]))
    assert Calibration(1, 0, 0.7).confirmed_by(logits, 0.95).threshold == pytest.approx(0.93)
    assert Calibration(1, 0, 0.96).confirmed_by(logits, 0.95).threshold == 0.96


def test_a_model_that_is_never_sure_enough_accepts_nothing():
    logits = np.full(400, 8.0)
    calibration = Calibration.fit(logits, np.arange(400) % 2 == 0, precision=0.95)
    assert calibration.confidence(logits).max() < calibration.threshold


def test_search_is_exact_and_the_same_in_any_batch():
    random = np.random.default_rng(0)
    queries, index = random.normal(size=(40, 384)), random.normal(size=(900, 384))
    rows, cosines = nearest(quantise(queries), quantise(index), 3)
    true = np.sort(unit(queries) @ unit(index).T)[:, :-4:-1]
    assert cosines == pytest.approx(true, abs=1e-3)
    alone_rows, alone_cosines = nearest(quantise(queries[7:8]), quantise(index), 3)
    assert (alone_rows[0] == rows[7]).all()
    assert (alone_cosines[0] == cosines[7]).all()
