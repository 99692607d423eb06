import numpy as np
import pytest
from scipy import special

from fastlr.labels.task import Task
from fastlr.metrics.outcomes import Outcomes
from fastlr.training.calibration import calibrate


def calibrated(kind, logits, targets):
    task = Task.of_kind(np.arange(max(logits.shape[1], 2)), kind)
    outcomes = Outcomes.checked(task, logits, targets, None)
    held = np.eye(task.n_lanes)[targets] if task.softmax else outcomes.targets
    weights = np.array([held.sum(axis=0), (1 - held).sum(axis=0)])
    return calibrate(outcomes, np.full(task.n_lanes, True), weights)


@pytest.mark.parametrize("kind, lanes", [("binary", 1), ("labels", 4), ("softmax", 4)])
@pytest.mark.parametrize("scale", [0.05, 0.3, 2.5])
def test_the_true_scale_and_shift_are_found(kind, lanes, scale):
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, lanes)) * 2 / scale
    shift = np.linspace(-1.5, 0, lanes)
    if kind == "softmax":
        targets = (scale * logits + shift + random.gumbel(size=logits.shape)).argmax(axis=1)
    else:
        targets = random.random(logits.shape) < special.expit(scale * logits + shift)
    found = calibrated(kind, logits, targets)
    assert found.scale == pytest.approx(scale, rel=0.04)
    errors = found.shift - shift
    assert abs(errors - errors.mean() * (kind == "softmax")).max() < 0.15


def test_the_faint_margins_of_a_strong_penalty_are_stretched_about_the_base_rate():
    random = np.random.default_rng(0)
    evidence = random.normal(size=(20_000, 1)) / 2
    targets = random.random(20_000) < special.expit(evidence[:, 0] - 2)
    margins = special.logit(targets.mean()) + evidence / 40
    assert calibrated("binary", margins, targets).scale == pytest.approx(40, rel=0.1)


def test_rows_that_are_all_right_give_platts_target_and_not_certainty():
    targets = np.arange(100) % 2
    found = calibrated("binary", 2.0 * targets[:, None] - 1, targets)
    assert special.expit(found.logits(np.array([-1, 1]))) == pytest.approx([1 / 52, 51 / 52])


@pytest.mark.parametrize("margin", [0.0, 5.0])
def test_constant_margins_give_the_base_rate(margin):
    found = calibrated("binary", np.full((1000, 1), margin), np.arange(1000) % 10 == 0)
    assert special.expit(found.logits(np.array([margin]))) == pytest.approx(0.1, abs=0.005)
