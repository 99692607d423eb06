import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from fastlr.metrics.curve import Curve
from fastlr.metrics.intervals import auc_interval, share_interval


@pytest.mark.parametrize(("right", "rows"), [(0, 10), (7, 10), (20, 20), (918, 1000)])
def test_a_share_has_wilsons_interval(right, rows):
    expected = stats.binomtest(right, rows).proportion_ci(method="wilson")
    assert share_interval(right / rows, rows) == pytest.approx(list(expected), abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_aucs_interval_holds_the_truth_about_as_often_as_it_says(n_classes):
    random = np.random.default_rng(0)

    def draw(n_rows):
        truth = np.eye(n_classes)[random.integers(n_classes, size=n_rows)]
        scores = 1.5 * truth + random.normal(size=truth.shape)
        return truth, scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    real, held = roc_auc_score(*draw(100_000)), []
    for truth, scores in (draw(200) for _ in range(400)):
        lanes = range(n_classes == 2, n_classes)
        curves = [Curve.of(scores[:, k], truth[:, k], np.ones(200)) for k in lanes]
        spreads = [(curve.auc_variance, curve.positives[-1]) for curve in curves]
        low, high = auc_interval(np.mean([curve.auc for curve in curves]), spreads, worth=1)
        held.append(low <= real <= high)
    assert 0.92 < np.mean(held) < 0.995


def test_a_perfect_ranking_of_a_few_rows_is_not_certain():
    curve = Curve.of(np.arange(10.0), np.arange(10) > 4, np.ones(10))
    assert auc_interval(curve.auc, [(curve.auc_variance, 5)], worth=1)[0] < 0.6
