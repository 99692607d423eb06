import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sample_models import matrix
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, log_loss, make_scorer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

from fastlr import LogisticRegression, LogisticRegressionCV
from fastlr.estimators import logistic_cv

X, y = matrix(120, 8)
CS = [0.01, 0.3, 10.0]


def peer(**options):
    same = {"l1_ratios": (0,), "scoring": "neg_log_loss", "solver": "newton-cholesky", "tol": 1e-11}
    return linear_model.LogisticRegressionCV(use_legacy_attributes=False, **same | options)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"Cs": [1.0, 0.01, 0.1], "cv": TimeSeriesSplit(2), "fit_intercept": False},
        {"refit": False, "class_weight": "balanced"},
        {"scoring": None, "cv": ShuffleSplit(2, random_state=0)},
        {"scoring": "neg_brier_score", "Cs": 2},
    ],
    ids=str,
)
def test_it_is_scikit_learns(n_classes, options):
    X, y = matrix(120, 8, n_classes)
    y, weights, options = np.array(list("abc"))[y], np.linspace(0.5, 2, 120), {"Cs": CS} | options
    ours, theirs = (m(**options).fit(X, y, weights) for m in (LogisticRegressionCV, peer))
    for name in "Cs_", "C_", "l1_ratios_", "l1_ratio_", "scores_", "coefs_paths_", "coef_":
        assert_allclose(
            getattr(ours, name), getattr(theirs, name), atol=1e-6, strict=name[0] != "l"
        )
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    if options.get("scoring") != "neg_brier_score":
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize(
    "scoring",
    [
        "neg_log_loss",
        make_scorer(log_loss, response_method="predict_proba", greater_is_better=False),
    ],
)
def test_every_point_of_the_grid_is_a_plain_fit(scoring):
    offset, cv = np.sin(np.arange(120)), KFold(2)
    model = LogisticRegressionCV(Cs=CS, l1_ratios=(0, 1), cv=cv, scoring=scoring)
    model.fit(sparse.coo_matrix(X), y, offset=offset)
    for (fold, ratio, step), score in np.ndenumerate(model.scores_):
        train, held = list(cv.split(X))[fold]
        plain = LogisticRegression(C=CS[step], l1_ratio=ratio)
        plain.fit(X[train], y[train], offset=offset[train])
        assert_allclose(model.coefs_paths_[fold, ratio, step, :, :-1], plain.coef_, atol=1e-6)
        assert score == pytest.approx(
            -log_loss(y[held], plain.predict_proba(X[held], offset[held]))
        )
    ratio, step = np.unravel_index(model.scores_.mean(axis=0).argmax(), (2, 3))
    assert (model.l1_ratio_, model.C_) == (ratio, CS[step])


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
def test_each_label_has_its_own_c(scoring):
    Y = np.column_stack([X[:, 0] > 0, np.random.default_rng(1).random(120) < 0.5, y])
    options = {"Cs": CS, "cv": KFold(3), "scoring": scoring}
    model = LogisticRegressionCV(**options).fit(X, Y)
    assert len(set(model.C_)) > 1
    for k in range(3):
        alone = LogisticRegressionCV(**options).fit(X, Y[:, k])
        assert model.C_[k] == alone.C_
        assert_allclose(model.scores_[..., k], alone.scores_, atol=1e-7)
        assert_allclose(model.coef_[k], alone.coef_[0], atol=1e-6)


def test_weights_are_repeats():
    counts, groups = np.random.default_rng(0).integers(0, 4, 120), np.arange(120) % 3
    weighted = LogisticRegressionCV(Cs=CS, cv=GroupKFold(3)).fit(X, y, counts, groups=groups)
    rows = np.repeat(np.arange(120), counts)
    repeated = LogisticRegressionCV(Cs=CS, cv=GroupKFold(3)).fit(
        X[rows], y[rows], groups=groups[rows]
    )
    assert_allclose(weighted.scores_.mean(axis=0), repeated.scores_.mean(axis=0))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-7)


def test_no_weight_is_no_row():
    kept = np.arange(120) % 7 < 4
    weighted = LogisticRegressionCV(Cs=CS).fit(X, y, kept)
    assert_allclose(weighted.scores_, LogisticRegressionCV(Cs=CS).fit(X[kept], y[kept]).scores_)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score", "accuracy"])
@pytest.mark.parametrize("multi_class", ["auto", "ovr"])
def test_a_class_missing_from_a_fold(scoring, multi_class):
    labels = np.append([2, 2], y[2:])
    model = LogisticRegressionCV(Cs=CS, cv=KFold(3), scoring=scoring, multi_class=multi_class)
    model.fit(X, labels)
    assert np.isfinite(model.scores_).all()
    assert model.predict_proba(X).shape == (120, 3)
    assert accuracy_score(labels, model.predict(X)) > 0.75


def test_metadata_goes_to_the_splitter_and_the_scorer_that_request_it():
    groups, marks = np.arange(120) % 3, np.linspace(0, 1, 120)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        LogisticRegressionCV().fit(X, y, marks=marks)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight="marks")
        options = {"Cs": CS, "cv": GroupKFold(3), "scoring": scorer}
        ours, theirs = (
            m(**options).fit(X, y, groups=groups, marks=marks) for m in (LogisticRegressionCV, peer)
        )
        assert_allclose(ours.scores_, theirs.scores_)
        assert ours.score(X, y, marks=marks) == theirs.score(X, y, marks=marks)


def test_large_paths_are_not_kept_but_found_again(monkeypatch):
    expected, data = LogisticRegressionCV(Cs=CS).fit(X, y).coefs_paths_, X.copy()
    monkeypatch.setattr(logistic_cv, "MOST_KEPT_COEFFICIENTS", 50)
    model = LogisticRegressionCV(Cs=CS).fit(data, y)
    assert_array_equal(model.coefs_paths_, expected)
    assert len(pickle.dumps(model)) < data.nbytes
    with pytest.raises(AttributeError, match="too large to be saved"):
        _ = pickle.loads(pickle.dumps(model)).coefs_paths_
    data *= 2
    with pytest.raises(AttributeError, match="changed"):
        _ = model.coefs_paths_


def test_an_unfinished_fold_warns():
    with pytest.warns(ConvergenceWarning):
        LogisticRegressionCV(Cs=[100.0], max_iter=1, refit=False).fit(X, y)


def test_threads_do_not_change_the_choice():
    X, y = matrix(8000, 100)
    one, two, again = (LogisticRegressionCV(Cs=CS, cv=3, n_jobs=n).fit(X, y) for n in (1, 2, 2))
    assert_allclose(one.scores_, two.scores_, rtol=1e-3)
    assert_array_equal(two.coef_, again.coef_)
