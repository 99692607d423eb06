import numpy as np
import pytest
from numpy.testing import assert_allclose
from sample_models import matrix
from sklearn.datasets import make_classification
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

from fastlr import LogisticRegression

X, y = matrix(300, 20)


@pytest.mark.parametrize("n_classes, multi_class", [(2, "auto"), (3, "auto"), (3, "ovr")])
def test_the_validation_score_is_that_of_out_of_fold_predictions(n_classes, multi_class):
    X, y = matrix(n_classes=n_classes)
    plain = LogisticRegression(multi_class=multi_class)
    chances = cross_val_predict(plain, X, y, cv=KFold(4), method="predict_proba")
    expected = {"rows": 200, "folds": 4, "log_loss": log_loss(y, chances)}
    expected["accuracy"] = accuracy_score(y, chances.argmax(axis=1))
    if n_classes == 2:
        expected["auc"] = roc_auc_score(y, chances[:, 1])
    assert plain.fit(X, y).validation_ is None
    assert plain.set_params(cv=KFold(4)).fit(X, y).validation_ == pytest.approx(expected)


def test_a_validation_set_chooses_but_is_not_trained_on():
    weights = np.linspace(0, 2, 200)
    model = LogisticRegression(C="auto").fit(
        X[:100], y[:100], validation=(X[100:], y[100:], weights)
    )
    fits = [LogisticRegression(C=C).fit(X[:100], y[:100]) for C in np.logspace(-4, 4, 17)]
    losses = [log_loss(y[100:], fit.predict_proba(X[100:]), sample_weight=weights) for fit in fits]
    best = fits[np.argmin(losses)]
    assert model.C_ == best.C
    assert model.validation_["log_loss"] == pytest.approx(min(losses))
    assert_allclose(model.coef_, best.coef_, atol=1e-7)


def test_auto_gets_past_the_values_at_which_l1_leaves_nothing():
    model = LogisticRegression(C="auto", l1_ratio=1).fit(X, y)
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("options", [{}, {"threshold": "f1"}, {"C": "auto"}])
def test_a_warm_start_counts_with_folds_too(options):
    model = LogisticRegression(warm_start=True, **options)
    assert model.fit(X, y).n_iter_[0] > model.fit(X, y).n_iter_[0]


@pytest.mark.parametrize(
    "options", [{"threshold": ("recall", 0.9)}, {"negative_rate": 0.5, "cv": 3}]
)
def test_a_positive_first_class_mirrors_a_positive_second(options):
    first = LogisticRegression(positive=0, **options).fit(X, y, validation=(X[:99], y[:99]))
    second = LogisticRegression(**options).fit(X, 1 - y, validation=(X[:99], 1 - y[:99]))
    assert (first.positive_, second.positive_) == (0, 1)
    assert_allclose(first.coef_, -second.coef_, atol=1e-7)
    assert first.threshold_ == pytest.approx(second.threshold_)
    assert first.validation_ == pytest.approx(second.validation_)
    assert (first.predict(X) == 1 - second.predict(X)).all()
    assert first.explain(X[0]).logit == pytest.approx(second.explain(X[0]).logit)


def test_time_holds_out_the_later_rows():
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).permutation(300)
    later = days >= np.sort(days)[240]
    expected = LogisticRegression(cv=[(~later, later)]).fit(X, y).validation_
    found = LogisticRegression(cv=0.2).fit(X, y, time=days).validation_
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "options, arguments, message",
    [
        ({}, {"validation": (X, y + 1)}, 'does not know "2"'),
        ({}, {"validation": (X[:, :3], y)}, "3 features"),
        ({}, {"validation": (X[:0], y[:0])}, "no rows"),
        ({}, {"validation": X}, "must be"),
        ({}, {"validation": (X, y), "offset": X[:, 0]}, "its own offset"),
        ({"cv": 3}, {"groups": [1, 2]}, "groups"),
        ({"cv": [([0, 1], [300])]}, {}, "does not fit"),
        ({}, {"time": X[:5, 0]}, "time has shape"),
        ({}, {"time": X[:, 0], "groups": y}, "not both"),
        ({"cv": iter([])}, {}, "no folds"),
        ({"C": "auto"}, {"groups": np.zeros(300)}, "too few"),
    ],
)
def test_mistakes_are_named(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**options).fit(X, y, **arguments)


def test_validation_accuracy_is_that_of_the_models_own_threshold():
    X, y = make_classification(600, 5, weights=[0.8], flip_y=0.2, random_state=0)
    held = X[400:], y[400:]
    for threshold in (0.1, ("recall", 0.9)):
        model = LogisticRegression(threshold=threshold).fit(X[:400], y[:400], validation=held)
        assert model.validation_["accuracy"] == pytest.approx(model.score(*held))
        assert model.validation_["accuracy"] < model.set_threshold(0.5).score(*held)
