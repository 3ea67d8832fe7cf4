"""What is accepted, and what is `none`, when the KB may lack a phrase's entity."""

import numpy as np
import pytest

from kblink.engine.ranking.thresholds import accept_threshold, nil_threshold
from kblink.engine.ranking.trainer import Outcomes
from kblink.training.calibration import Calibration, logit

IDENTITY = Calibration(1.0, 0.0, 0.5)


def outcomes(confidence, right=True, nil=0.0):
    return Outcomes(logit(confidence), *np.broadcast_arrays(right, 0.0, nil, confidence)[:3])


def test_at_most_a_tenth_of_the_phrases_without_an_entity_are_accepted():
    present, absent = np.linspace(0.6, 0.999, 200), np.linspace(0.01, 0.9, 200)
    threshold = accept_threshold(IDENTITY, outcomes(present), outcomes(absent, False), 0.95)
    assert np.mean(absent >= threshold) == pytest.approx(0.1, abs=0.005)


def test_errors_that_refute_the_target_keep_the_threshold_out_of_reach():
    present = outcomes(np.full(200, 0.99), right=np.arange(200) % 2 == 0)
    assert accept_threshold(Calibration(1, 0, 1.01), present, outcomes(np.zeros(0)), 0.95) > 1


def test_most_phrases_without_an_entity_say_none_unless_that_loses_right_answers():
    some = np.full(200, 0.5)
    absent = outcomes(some, False, np.linspace(0.3, 1, 200))
    apart, alike = (outcomes(some, True, np.linspace(0, most, 200)) for most in (0.3, 1))
    assert np.mean(absent.nil > nil_threshold(apart, absent)) > 0.5
    assert np.mean(alike.nil > nil_threshold(alike, absent)) <= 0.03
