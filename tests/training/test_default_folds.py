"""The default folds mimic new data, and the search finds C wherever it lies."""

import numpy as np
import pandas as pd
import pytest
from sample_models import matrix
from scipy import sparse
from sklearn.metrics import log_loss

from fastlr import LogisticRegression
from fastlr.training import shuffling


@pytest.fixture(params=[300, 10**6], ids=["by chance", "dealt"])
def sizes(request, monkeypatch):
    """Both ways to shuffle: that for many rows, and that for few."""
    monkeypatch.setattr(shuffling, "MOST_STRATIFIED", request.param)


def one_hot(*columns):
    return sparse.hstack([sparse.eye(column.max() + 1, format="csr")[column] for column in columns])


def auto(X, y, weights=None):
    return LogisticRegression(C="auto").fit(X, y, weights)


@pytest.mark.parametrize("relabelled", [0, 0.05])
def test_copies_of_detailed_rows_share_a_fold(sizes, relabelled):
    random = np.random.default_rng(0)
    X = sparse.hstack([random.normal(size=(500, 3)), one_hot(random.integers(0, 900, 500))], "csr")
    rows = random.permutation(np.repeat(np.arange(500), 3))
    y = random.integers(0, 2, 500)[rows] ^ (random.random(1500) < relabelled)
    assert auto(X[rows], y).validation_["auc"] < 0.57


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("redundant", [1, 2])
def test_few_combinations_are_split_freely(sizes, noise, redundant):
    """Columns that say the same, as a town and its postcode do, make no row detailed."""
    random = np.random.default_rng(1)
    town = random.integers(0, 80, 4000)
    y = 2 * random.normal(size=80)[town] + noise * random.logistic(size=4000) > 0
    assert auto(one_hot(*[town] * (redundant + 3 * noise)), y).validation_["auc"] > 0.8


@pytest.mark.parametrize("unit", [1, 1e-3, 7000])
def test_counts_are_shared_out_as_their_raw_rows_are(sizes, unit):
    random = np.random.default_rng(2)
    raw = pd.DataFrame({"a": random.integers(0, 70, 6000), "b": random.integers(0, 5, 6000)})
    raw["y"] = random.normal(size=70)[raw.a] + random.logistic(size=6000) > 1
    cells = raw.value_counts().reset_index()
    expected = auto(one_hot(raw.a, raw.b), raw.y)
    found = auto(one_hot(cells.a, cells.b), cells.y, unit * cells["count"])
    assert found.validation_["auc"] == pytest.approx(expected.validation_["auc"], abs=0.012)
    assert abs(np.log10(found.C_ * unit / expected.C_)) < 0.7


@pytest.mark.parametrize("detailed", [False, True])
def test_a_weight_is_that_many_copies_in_the_folds_too(detailed):
    X, y = matrix(300, 6 if detailed else 2)
    X, counts = X if detailed else X.round(), np.random.default_rng(0).integers(0, 4, 300)
    rows = np.repeat(np.arange(300), counts)[::-1]
    weighted, repeated = auto(X, y, counts), auto(X[rows], y[rows])
    assert weighted.C_ == repeated.C_
    assert weighted.validation_["log_loss"] == pytest.approx(
        repeated.validation_["log_loss"], rel=1e-4
    )


@pytest.mark.parametrize("column_unit, weight_unit", [(1e-3, 1), (1e3, 1), (1, 1e-9), (1, 1e9)])
def test_the_search_goes_wherever_the_best_C_is(column_unit, weight_unit):
    (X, y), weights = matrix(600, 40), np.random.default_rng(0).uniform(0.5, 1.5, 100)

    def least_loss(X, weights):
        model = LogisticRegression(C="auto").fit(
            X[:100], y[:100], weights, validation=(X[100:], y[100:])
        )
        return log_loss(y[100:], model.predict_proba(X[100:]))

    found = least_loss(X * column_unit, weights * weight_unit)
    assert found == pytest.approx(least_loss(X, weights), abs=1e-4)
