"""Each training loop on each device. This folder also runs on a bare GPU host:

python -m pytest --confcutdir tests/devices tests/devices
"""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from kblink.index.vectors import nearest, nearest_with_torch, quantise, unit
from kblink.models.encoder.pretrained import encode
from kblink.models.encoder.training import adapt
from kblink.models.graph import skipgram_torch
from kblink.models.graph.walks import Graph
from kblink.models.graph.walks_torch import Walker
from kblink.models.k_ned import training
from kblink.models.k_ned.ranker import MentionRanker
from kblink.models.ms_lstm.network import MultiSenseLstm
from kblink.models.ms_lstm.training import Hyperparameters, predict, train
from kblink.models.random_models import RandomEncoder, random_choices, random_matcher
from kblink.training.batches import batch_size
from kblink.training.checkpoints import Checkpoint
from kblink.training.lazy_adam import LazyAdam

TEXTS = [[1, 2], [2, 1], [3], [1, 3, 4], [4, 4, 2, 1, 3]]
SCHEDULE = Hyperparameters(
    learning_rate=0.02,
    batch_size=2,
    epochs=60,
    max_steps=0,
    patience=0,
    sense_step=0.001,
    word_dropout=0,
    decay=True,
    normalise=False,
    seed=0,
)


def quiet(message):
    pass


def lstm():
    torch.manual_seed(0)
    return MultiSenseLstm(words=5, senses=2, dimensions=8, attention=4, hidden=16, target=5)


def trained_lstm(device, schedule=SCHEDULE, **options):
    model = lstm().to(device)
    train(model, TEXTS, np.eye(5, dtype=np.float32), schedule, **{"progress": quiet} | options)
    return model


def test_skipgram_keeps_two_cliques_apart_and_resumes(device, tmp_path):
    pairs = [(a, b) for a in range(12) for b in range(a) if a // 6 == b // 6]
    graph = Graph.of(13, np.array(pairs), np.zeros((0, 2), int), np.zeros(0))
    walks = Walker(graph, device).walk(np.arange(400) % 13, 8, 0.0, np.random.default_rng(0))
    options = {"dimensions": 16, "window": 3, "negative": 5, "epochs": 1, "seed": 0}
    options["learning_rate"] = 0.05
    vectors, losses = skipgram_torch.train(walks, 13, **options, progress=quiet)
    assert losses[-1] < losses[0]
    centred = unit(vectors[:12] - vectors[:12].mean(axis=0))
    assert ((centred @ centred[0] > 0) == (np.arange(12) < 6)).all()

    def kill(message):
        raise KeyboardInterrupt

    options["checkpoint"], messages = tmp_path / "state", []
    with pytest.raises(KeyboardInterrupt):
        skipgram_torch.train(walks, 13, **options, progress=kill)
    resumed, _ = skipgram_torch.train(walks, 13, **options, progress=messages.append)
    assert len(messages) == len(losses) - 1
    assert resumed == pytest.approx(vectors, abs=0.05)


def test_the_skipgram_loss_is_equation_1(device):
    model = skipgram_torch.Skipgram(3, 1, window=2, negative=5).to(device)
    model.nodes[:, 0] = torch.tensor([1.0, 2, 0.5])
    model.contexts[:, 0] = torch.tensor([0.5, -1, 2])
    walks, noise = torch.tensor([[0, 1, -1]], device=device), torch.tensor([[2]], device=device)
    loss = model.descend(walks, noise, rate=0.1)
    near = np.logaddexp(0, 1) + np.logaddexp(0, -1)  # 0 beside 1, and 1 beside 0.
    far = np.logaddexp(0, 2) + np.logaddexp(0, 4)
    assert loss == pytest.approx(near + 5 * far, rel=1e-5)
    slopes = 1 / (1 + np.exp([-1, -2]))  # Node 0 is drawn to context 1, and driven from 2.
    moved = 1 + 0.1 * (slopes[0] * -1 - 5 * slopes[1] * 2)
    assert model.nodes[[0, 2], 0].tolist() == pytest.approx([moved, 0.5], abs=0.01)


def test_lazy_adam_moves_rare_and_common_rows_as_far_as_adam():
    tables = [torch.zeros(2, 1, requires_grad=True) for _ in range(2)]
    optimisers = LazyAdam(tables[:1], torch.tensor(0.01)), torch.optim.Adam(tables[1:], 0.01)
    for step in range(1500):
        gradient = torch.tensor([[1.0], [step % 500 == 100]])
        tables[0].grad, tables[1].grad = gradient.to_sparse(1), gradient
        for optimiser in optimisers:
            optimiser.step()
    lazy, whole = (table.flatten().tolist() for table in tables)
    assert lazy == pytest.approx(whole, rel=0.03)


def test_the_optimiser_of_a_gpu_ends_where_that_of_a_cpu_does(monkeypatch):
    lazy = predict(trained_lstm("cpu"), TEXTS)
    monkeypatch.setattr("kblink.models.ms_lstm.training._LAZY_ON", ())
    model = trained_lstm("cpu")
    assert not model.senses.sparse
    assert predict(model, TEXTS) == pytest.approx(lazy, abs=0.02)


@pytest.mark.parametrize("normalise", [True, False])
def test_ms_lstm_learns_texts_that_differ_only_in_order(device, normalise):
    model = trained_lstm(device, replace(SCHEDULE, normalise=normalise))
    assert predict(model, TEXTS).argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


def test_ms_lstm_can_drop_words_be_judged_between_epochs_and_answer_in_double(device):
    model, targets = lstm().to(device), np.eye(5, dtype=np.float32)

    def accuracy():
        return float(np.mean(predict(model, TEXTS).argmax(axis=1) == range(5)))

    schedule = replace(SCHEDULE, word_dropout=0.1, patience=60)
    train(model, TEXTS, targets, schedule, validate=accuracy, progress=quiet)
    model.double()
    assert accuracy() == 1


def test_the_ranker_learns_in_mixed_precision(device, tmp_path):
    features = np.random.default_rng(0).normal(size=(400, 3, 2)).astype(np.float32)
    right = features[..., 1] == features[..., 1].max(axis=1, keepdims=True)
    pairs = {"features": features.reshape(-1, 2), "real": np.ones(1200), "target": right.ravel()}
    choices, model = (
        training.NetworkInputs(np.arange(0, 1201, 3), {}, pairs, {}),
        MentionRanker([1.0, 0.0]),
    )
    model.to(device).standardise(pairs["features"])
    training.fit(
        model, choices, choices, training.Hyperparameters(4, 32, 0.03, 0, tmp_path / "s", quiet)
    )
    chosen = training.score(model, choices).reshape(-1, 3).argmax(axis=1)
    assert right[range(400), chosen].mean() > 0.9


def test_ms_lstm_trains_to_the_same_points_on_both_devices(gpu):
    on_cpu, on_gpu = (predict(trained_lstm(each), TEXTS) for each in ("cpu", gpu))
    assert abs(on_cpu - predict(lstm(), TEXTS)).max() > 0.5
    assert on_gpu == pytest.approx(on_cpu, abs=0.15)


@pytest.mark.parametrize("way", [1, -1])
def test_a_model_from_one_device_loads_on_the_other(gpu, way, tmp_path):
    first, second = ("cpu", gpu)[::way]
    model, loaded = trained_lstm(first), lstm().to(second)
    Checkpoint(tmp_path / "model", [model], []).save({})
    Checkpoint(tmp_path / "model", [loaded], []).load()
    assert predict(loaded, TEXTS) == pytest.approx(predict(model, TEXTS), abs=0.005)


def test_an_interrupted_ms_lstm_resumes_to_the_same_model(device, tmp_path):
    schedule, checkpoint, messages = replace(SCHEDULE, epochs=6), tmp_path / "state", []

    def interrupt(message):
        if message.startswith("epoch 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained_lstm(device, schedule, checkpoint=checkpoint, progress=interrupt)
    resumed = trained_lstm(device, schedule, checkpoint=checkpoint, progress=messages.append)
    assert messages[0].startswith("epoch 3")
    whole = trained_lstm(device, schedule)
    assert predict(resumed, TEXTS) == pytest.approx(predict(whole, TEXTS), abs=1e-3)


def test_the_encoder_learns_which_texts_belong_together(device):
    torch.manual_seed(0)
    model, texts = RandomEncoder(layers=1).to(device), [f"{n} " * (1 + n % 3) for n in range(16)]
    batch = np.column_stack([np.arange(8), np.arange(8, 16), np.arange(8)])
    adapt(model, texts, 1 + np.arange(16) % 3, [batch] * 15, learning_rate=1e-3, progress=quiet)
    vectors = encode(model, texts)
    assert (vectors[:8] @ vectors[8:].T).argmax(axis=1).tolist() == list(range(8))


def test_the_matcher_learns_and_scores_alike_on_the_cpu(device, tmp_path):
    torch.manual_seed(0)
    model, dev = random_matcher().to(device), random_choices(100, 20, seed=1)
    schedule = training.Hyperparameters(2, 32, 0.01, 0, tmp_path / "state", quiet)
    losses = training.fit(model, random_choices(600, 20), dev, schedule)["train"]
    assert losses[1] < losses[0]
    assert training.score(model, dev) == pytest.approx(training.score(model.cpu(), dev), abs=1e-3)


def test_search_gives_the_same_answers_and_ties(device):
    random = np.random.default_rng(0)
    index = quantise(random.normal(size=(200, 16)))[random.integers(200, size=500)]
    queries = quantise(np.vstack([random.normal(size=(30, 16)), np.zeros(16)]))
    for k in (1, 7, 500):
        found = zip(
            nearest_with_torch(queries, index, k, device), nearest(queries, index, k), strict=True
        )
        assert all(np.array_equal(*both) for both in found)


def test_only_a_gpu_takes_larger_batches():
    assert batch_size(64, 10**6, torch.device("cpu")) == 64
    assert [batch_size(64, n, torch.device("cuda")) for n in (500, 30_000, 10**6)] == [
        64,
        300,
        1024,
    ]


def test_the_benchmark_needs_only_what_a_bare_host_has():
    absent = ["dagster", "polars", "duckdb", "gensim", "scipy", "sklearn", "pydantic", "pandas"]
    absent += ["sentence_transformers", "pyarrow"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import benchmarks.gpu"
    subprocess.run([sys.executable, "-c", code], check=True)
