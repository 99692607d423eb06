import numpy as np
import pytest
from scipy import special

from fastlr.labels.task import Task
from fastlr.metrics.outcomes import Outcomes
from fastlr.training.calibration import logit_scale


@pytest.mark.parametrize("kind, lanes", [("binary", 1), ("labels", 4), ("softmax", 4)])
@pytest.mark.parametrize("scale", [0.3, 2.5])
def test_the_true_scale_is_found(kind, lanes, scale):
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, lanes)) * 2 / scale
    if kind == "softmax":
        targets = (scale * logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    else:
        targets = random.random(logits.shape) < special.expit(scale * logits)
    outcomes = Outcomes.checked(Task.of_kind(np.arange(max(lanes, 2)), kind), logits, targets, None)
    assert logit_scale(outcomes, np.full(lanes, True)) == pytest.approx(scale, rel=0.04)


def test_rows_that_are_all_right_give_platts_target_and_not_certainty():
    targets = np.arange(100) % 2
    outcomes = Outcomes.checked(Task(np.arange(2)), 2.0 * targets[:, None] - 1, targets, None)
    assert special.expit(logit_scale(outcomes, np.array([True]))) == pytest.approx(51 / 52)
