import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from fastlr.metrics.curve import Curve
from fastlr.report.charts import SIZE, calibration, charts

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.beta(1, 20, 200_000)
TRUTH = RANDOM.random(len(SCORES)) < SCORES / 2  # half as common as predicted
CURVE = Curve.of(SCORES, TRUTH, np.ones(len(SCORES)))


def test_the_drawn_roc_curve_is_small_and_has_the_right_area():
    drawn = charts(CURVE, 0.5)
    assert sum(map(len, drawn.values())) < 50_000
    points = re.findall(r'points="(.*?)"', drawn["ROC curve"])[-1]
    x, y = np.array([point.split(",") for point in points.split()], float).T / SIZE
    assert np.trapezoid(1 - y, x) == pytest.approx(roc_auc_score(TRUTH, SCORES), abs=1e-3)


def test_calibration_shows_the_excess():
    predicted, actual = calibration(CURVE)
    assert len(predicted) == 10
    np.testing.assert_allclose(actual, predicted / 2, atol=0.005)
