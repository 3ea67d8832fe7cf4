"""The `accurate` profile's cross-encoder, from the model hub."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.ranking.reranking import RerankerScores
from kblink.models.reranker.build import ENGLISH
from kblink.models.reranker.stored import CrossEncoder, store_cross_encoder
from kblink.models.reranker.training import adapt


@pytest.fixture
def pretrained():
    return AutoModelForSequenceClassification.from_pretrained(
        ENGLISH
    ), AutoTokenizer.from_pretrained(ENGLISH)


def test_the_stored_model_scores_as_torch_does_in_any_batch(pretrained, tmp_path):
    model, tokenizer = pretrained
    phrases, passages = (
        ["sore head"] * 3,
        ["Headache: pain in the head", "Garden hose", "Knee pain"],
    )
    with torch.no_grad():
        wanted = model(**tokenizer(phrases, passages, padding=True, return_tensors="pt")).logits[
            :, 0
        ]
    store_cross_encoder(model, tokenizer, tmp_path)
    score = CrossEncoder(tmp_path, 1)
    assert score(phrases, passages) == pytest.approx(wanted.numpy(), abs=0.6)
    assert score(phrases[1:2], passages[1:2])[0] == score(phrases, passages)[1]


def test_adapting_teaches_made_up_words_within_its_budget(pretrained, tmp_path):
    words = {"zorp": "red", "blick": "green", "vunt": "blue"}
    groups = [(w, [c, *(o for o in words.values() if o != c)]) for w, c in words.items()] * 200
    trained, _ = adapt(*pretrained, groups, max_tokens=7000, learning_rate=2e-4, progress=len)
    assert 0 < trained < len(groups)
    store_cross_encoder(*pretrained, tmp_path)
    score = CrossEncoder(tmp_path, 1)
    assert [score([word] * 3, list(words.values())).argmax() for word in words] == [0, 1, 2]


def test_reranked_rows_share_the_probability_that_they_had():
    zeros, logits = np.zeros(4, dtype=int), np.array([2.0, 1.5, 0.0, 1.0])
    batch = CandidateBatch(zeros, np.array([5, 6, 7, -1]), zeros, zeros, {})
    moved = RerankerScores(np.array([0, 1]), np.array([-3.0, 4.0])).applied(batch, logits, 0.5)
    assert moved[1] > moved[0]
    assert batch.softmax(moved)[2:] == pytest.approx(batch.softmax(logits)[2:], abs=1e-6)


def test_only_the_rows_in_doubt_are_reranked(place, tmp_path):
    small = "--set", "encoder_size=small", "--set", "ms_lstm.enabled=false", "--task", "map"
    place.run("add", "ail", place.root / "ailments.obo", "--profile", "accurate", *small)
    assert "the reranker is" in place.run("build").output
    texts = ["Insomnia", "sore knees"]
    sure, doubtful = place.open().map(texts)
    other = place.copy(tmp_path / "other")  # Dagster keeps a workspace's job for this process.
    other.run("add", "ail", "--set", "reranker.enabled=false")
    other.run("build", "--force")
    plain = other.open().map(texts)
    assert sure.match_ranking == plain[0].match_ranking
    assert doubtful.match_ranking != plain[1].match_ranking
