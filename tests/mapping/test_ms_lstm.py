from dataclasses import replace
from math import exp, tanh

import numpy as np
import pytest
import torch

from kblink.index.hubness import hubness, with_bias, with_penalty
from kblink.index.vectors import nearest, quantise
from kblink.models.ms_lstm.network import (
    MAX_SENSE_NORM,
    MultiSenseLstm,
    context_vectors,
    sense_change,
    sense_probabilities,
)
from kblink.models.ms_lstm.stored import StoredMsLstm, WordNumbers, store_ms_lstm
from kblink.models.ms_lstm.training import Hyperparameters, mean_squared_error, predict, train

TEXTS = [[1, 2], [2, 1], [3], [1, 3, 4], [4, 4, 2, 1]]
TARGETS = np.eye(5, dtype=np.float32)
SCHEDULE = Hyperparameters(
    learning_rate=0.02,
    batch_size=2,
    epochs=60,
    max_steps=0,
    patience=0,
    sense_step=0.001,
    word_dropout=0,
    decay=True,
    normalise=True,
    seed=0,
)


def small_model(senses=2, dimensions=8):
    torch.manual_seed(0)
    return MultiSenseLstm(
        words=5, senses=senses, dimensions=dimensions, attention=4, hidden=16, target=5
    )


def quietly(model, schedule=SCHEDULE, **options):
    return train(model, TEXTS, TARGETS, schedule, **{"progress": lambda _: None} | options)


def test_a_words_context_is_the_mean_of_the_other_words():
    generic = torch.tensor([[[1.0, 0], [0, 2], [4, 4]], [[3, 3], [9, 9], [9, 9]]])
    present = torch.tensor([[True, True, True], [True, False, False]])
    contexts = context_vectors(generic, present)
    assert contexts[0].tolist() == [[2, 3], [2.5, 2], [0.5, 1]]
    assert contexts[1, 0].tolist() == [0, 0]


def test_attention_is_equation_4():
    senses, context = torch.tensor([[1.0, 0], [0, 2]]), torch.tensor([1.0, -1])
    w, u = torch.tensor([[0.5, 0.1], [-0.3, 0.2]]), torch.tensor([[0.2, 0.4], [0.7, 0.1]])
    v = torch.tensor([[1.0, 2], [-1, 0.5]])
    # U c = (-0.2, 0.6), W s1 = (0.5, -0.3) and W s2 = (0.2, 0.4).
    first, second = exp(tanh(0.3) + 2 * tanh(0.3)), exp(-tanh(0.0) + 0.5 * tanh(1.0))
    assert sense_probabilities(senses, context, w, u, v).tolist() == pytest.approx(
        [first / (first + second), second / (first + second)]
    )


def test_the_change_of_a_sense_is_equation_5():
    senses, context = torch.tensor([[1.0, 2], [-1, 0]]), torch.tensor([3.0, 1])
    assert sense_change(senses, context).tolist() == [[15, 5], [-9, -3]]


def test_the_update_moves_the_words_of_the_text_and_no_other():
    model = small_model(dimensions=2)
    with torch.no_grad():
        model.generic.weight[1:3] = torch.tensor([[0.0, 1], [3, 1]])
        model.senses.weight[1:3] = torch.tensor([[1.0, 2, -1, 0], [0, 1, 1, 0]])
    before = model.senses.weight.clone()
    model.update_senses(torch.tensor([[1, 2, 0]]), step=0.1)
    assert model.senses.weight[1].tolist() == pytest.approx([2.5, 2.5, -1.9, -0.3])
    assert model.senses.weight[2].tolist() == pytest.approx([0, 1.1, 1, 0])
    assert torch.equal(model.senses.weight[[0, 3, 4]], before[[0, 3, 4]])


def test_the_update_is_bounded():
    model = small_model()
    for _ in range(200):
        model.update_senses(torch.tensor([[1, 2, 3]]), step=50)
    assert model.senses.weight.view(-1, 8).norm(dim=1).max().item() == pytest.approx(MAX_SENSE_NORM)


def test_the_objective_is_equation_3():
    assert (
        mean_squared_error(torch.tensor([[1.0, 2], [0, 0]]), torch.tensor([[0.0, 0], [0, 3]])) == 7
    )


def test_an_untrained_model_answers_with_the_sum_of_the_words():
    torch.manual_seed(0)
    model = MultiSenseLstm(words=9, senses=1, dimensions=30, attention=4, hidden=40, target=30)
    (point,) = predict(model, [list(range(1, 9))])
    assert np.corrcoef(point, model.senses.weight[1:].sum(dim=0).detach())[0, 1] > 0.9


def test_padding_changes_nothing():
    model = small_model().eval()
    assert torch.allclose(
        model(torch.tensor([[1, 2]])), model(torch.tensor([[1, 2, 0, 0]])), atol=1e-6
    )


def test_one_word_and_no_word_give_no_nan():
    one, none = predict(small_model(), [[3], []])
    assert np.isfinite(one).all()
    assert one.any()
    assert not none.any()


@pytest.mark.parametrize("senses", [1, 3])
def test_the_stored_model_answers_as_the_trained_one(tmp_path, senses):
    model, words = small_model(senses), ["ant", "bee", "cow", "dog"]
    with torch.no_grad():
        for values in model.parameters():
            values.normal_()
    weights = {name: values.numpy() for name, values in model.state_dict().items()}
    store_ms_lstm(tmp_path, WordNumbers(words), {"senses": senses}, weights)
    texts = [" ".join(words[number - 1] for number in text) for text in TEXTS]
    assert StoredMsLstm(tmp_path).points([*texts, "unknown"]) == pytest.approx(
        predict(model.double(), [*TEXTS, []]), abs=1e-9
    )


def test_early_stopping_returns_to_the_best_epoch():
    model, scores, points = small_model(), iter([0.1, 0.5, 0.4, 0.3, 0.9]), []

    def validate():
        points.append(predict(model, TEXTS))
        return next(scores)

    curves = quietly(model, replace(SCHEDULE, patience=2), validate=validate)
    assert curves["held-out MRR"] == [0.1, 0.5, 0.4, 0.3]
    assert (predict(model, TEXTS) == points[1]).all()


def test_an_interrupted_training_resumes_to_the_same_model(tmp_path):
    schedule, checkpoint = replace(SCHEDULE, epochs=4), tmp_path / "state.safetensors"
    whole, resumed, messages = small_model(), small_model(), []
    quietly(whole, schedule)

    def interrupt(message):
        if message.startswith("epoch 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quietly(small_model(), schedule, checkpoint=checkpoint, progress=interrupt)
    quietly(resumed, schedule, checkpoint=checkpoint, progress=messages.append)
    assert messages[0].startswith("epoch 3")
    assert predict(resumed, TEXTS) == pytest.approx(predict(whole, TEXTS), abs=1e-6)


def test_a_hub_gives_way_to_the_entity_that_is_meant():
    targets = quantise(np.vstack([np.eye(20), np.ones(20)]))
    points = quantise(np.eye(20) + 0.3)
    assert (nearest(points, targets, 1)[0] == 20).all()
    corrected = with_penalty(targets, 0.5 * hubness(points, np.arange(20), targets))
    assert nearest(with_bias(points), corrected, 1)[0].ravel().tolist() == list(range(20))
    assert not with_bias(np.zeros((1, 20))).any()
