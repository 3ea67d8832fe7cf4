import numpy as np
import pytest
import torch

from kblink.models.k_ned.fitting import example_features, new_matcher, weights_of
from kblink.models.k_ned.inference import matcher_logits, ranker_logits
from kblink.models.k_ned.inputs import NetworkInputs
from kblink.models.k_ned.model import matcher_inputs
from kblink.models.k_ned.ranker import MentionRanker
from kblink.models.k_ned.training import Hyperparameters, fit, listwise_loss, score


def test_the_loss_accepts_any_right_candidate():
    logits, row = torch.tensor([1.0, 1.0, 1.0, 1.0, 500.0, 500.0]), torch.tensor([0, 0, 0, 0, 1, 1])
    targets = torch.tensor([True, True, True, False, False, True])
    expected = -(np.log(3 / 4) + np.log(1 / 2)) / 2
    assert listwise_loss(logits, row, targets).item() == pytest.approx(expected, abs=1e-4)


def test_a_killed_run_resumes_to_the_same_weights(build, arts, tmp_path):
    built = build(arts[0])
    resources = built.engine.disambiguator.resources
    features = example_features(resources, np.arange(len(resources.examples)))
    inputs = matcher_inputs(features)
    by_pair = {**inputs.by_pair, "target": resources.training_set.targets(features.batch)}
    train = NetworkInputs(inputs.offsets, inputs.by_mention, by_pair, inputs.by_entity)

    def run(name, progress):
        torch.manual_seed(0)
        matcher = new_matcher(resources, built.settings.linking)
        fit(
            matcher,
            train,
            train.take(np.arange(0)),
            Hyperparameters(4, 8, 0.01, 0, tmp_path / name, progress),
        )
        return matcher.state_dict()

    def kill(news):
        if news.startswith("epoch 2"):
            raise KeyboardInterrupt

    whole, resumed_epochs = run("whole", print), []
    with pytest.raises(KeyboardInterrupt):
        run("killed", kill)
    resumed = run("killed", resumed_epochs.append)
    assert len(resumed_epochs) == 2
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_numpy_answers_as_the_torch_networks_do(build, arts):
    built = build(arts[0])
    resources, random = built.engine.disambiguator.resources, np.random.default_rng(0)
    inputs = matcher_inputs(example_features(resources, np.arange(len(resources.examples))))
    pairs = {"features": random.normal(size=(7, 3)), "real": np.array([1, 1, 0, 0, 1, 1, 0], bool)}
    ranked = NetworkInputs(np.array([0, 3, 4, 7]), {}, pairs, {})
    matcher, ranker = new_matcher(resources, built.settings.linking), MentionRanker([1.0, 0, 2])
    ranker.standardise(pairs["features"])
    torch.manual_seed(0)
    for weight in [*matcher.double().parameters(), *ranker.double().parameters()]:
        torch.nn.init.normal_(weight, std=0.2)
    ours = matcher_logits(weights_of(matcher), resources.corpus.word_vectors, inputs)
    assert np.allclose(ours, score(matcher, inputs)) and ours.std() > 0.1
    assert np.allclose(ranker_logits(weights_of(ranker), ranked), score(ranker, ranked))
