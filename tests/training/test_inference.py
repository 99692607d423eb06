import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sample_models import matrix
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastlr import LogisticRegression

X, y = matrix(500, 4)


def summary(X, y, *extras, **options):
    return LogisticRegression(**{"C": np.inf} | options).fit(X, y, *extras).summary(X, y, *extras)


def assert_same(ours, theirs):
    pairs = {"coef": "params", "std_error": "bse", "z": "tvalues", "p_value": "pvalues"}
    for name, their_name in pairs.items():
        assert_allclose(getattr(ours, name), getattr(theirs, their_name).T, rtol=1e-6, atol=1e-12)
    assert_allclose(np.stack([ours.lower, ours.upper], -1), theirs.conf_int(), rtol=1e-6)
    assert ours.log_likelihood == pytest.approx(theirs.llf)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("shape", [(500, 4), (20_000, 30)])
def test_it_is_statsmodels(form, shape):
    X, y = matrix(*shape)
    X = X * np.geomspace(0.01, 100, shape[1]) + 1
    assert_same(summary(form(X), y, tol=1e-2), sm.Logit(y, sm.add_constant(X)).fit(disp=0))


def test_weights_an_offset_and_no_intercept():
    counts, offset = 1 + np.arange(500) % 3, np.sin(np.arange(500))
    theirs = sm.GLM(y, X, sm.families.Binomial(), offset, freq_weights=counts).fit(tol=1e-14)
    assert_same(summary(X, y, counts, offset, fit_intercept=False), theirs)


def test_softmax_is_measured_against_the_first_class():
    X, y = matrix(500, 4, n_classes=3)
    ours = summary(X, y)
    assert_same(ours, sm.MNLogit(y, sm.add_constant(X)).fit(disp=0))
    assert "2 against 0" in str(ours)


def test_each_label_is_its_own_model():
    labels = np.column_stack([y, np.arange(500) % 3 == 0])
    assert_allclose(summary(X, labels).std_error[1], summary(X, labels[:, 1]).std_error)


def test_a_column_far_from_zero_keeps_its_digits():
    near, far = summary(X, y), summary(X + [7e7, 0, 0, 0], y)
    assert_allclose(far.std_error[1:], near.std_error[1:], rtol=1e-6)
    assert far.std_error[0] == pytest.approx(7e7 * near.std_error[1], rel=1e-6)
    assert far.coef[0] == pytest.approx(near.coef[0] - 7e7 * near.coef[1], rel=1e-6)


def test_it_prints_names_and_odds_ratios():
    ours = summary(pd.DataFrame(X, columns=["age", "b", "c", "d"]), y)
    _, titles, intercept, age, *_ = str(ours).splitlines()
    assert titles.endswith("odds ratio") and intercept.startswith("intercept")
    assert age.split()[0] == "age"
    assert float(age.split()[-1]) == pytest.approx(np.exp(ours.coef[1]), rel=1e-3)


@pytest.mark.parametrize(
    "columns, options, message",
    [
        (X, {"C": 1}, "penalty"),
        (X, {"bounds": (0, None)}, "bounds"),
        (X, {"class_weight": "balanced"}, "class_weight"),
        (X, {"negative_rate": 0.5}, "negative_rate"),
        (np.column_stack([X, X[:, 0] - X[:, 1]]), {}, 'collinear. "x4"'),
        (np.column_stack([X, X[:, 0] > 0, X[:, 0] <= 0]), {}, 'collinear. "x5"'),
        (np.column_stack([np.zeros(500), X]), {}, 'collinear. "x0"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_says_why_it_does_not_apply(columns, options, message):
    with pytest.raises(ValueError, match=message):
        summary(columns, y, **options)


@pytest.mark.parametrize("column", [y, y * (np.arange(500) < 20)], ids=["wholly", "in part"])
def test_separable_classes_have_no_summary(column):
    with pytest.warns(ConvergenceWarning), pytest.raises(ValueError, match="separable"):
        summary(np.column_stack([X, column]), y)


def test_other_rows_than_the_fits_are_noticed():
    with pytest.raises(ValueError, match="not the fit of these rows"):
        LogisticRegression(C=np.inf).fit(X, y).summary(X[:100], y[:100])
