import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import f1_score, precision_recall_curve, precision_score, recall_score

from fastlr import LogisticRegression, load

random = np.random.default_rng(0)
X = random.normal(size=(40_000, 3)).round(1)
Y = 2 * X[:, :2] - [3, 1] + random.logistic(size=(40_000, 2)) > 0
TRAIN, TEST = slice(20_000), slice(20_000, None)


@pytest.mark.parametrize("labels", [Y[:, 0], Y], ids=["binary", "labels"])
@pytest.mark.parametrize(
    "measure, score", [("precision", precision_score), ("recall", recall_score)]
)
def test_a_target_holds_on_new_rows(labels, measure, score):
    model = LogisticRegression(threshold=(measure, 0.8)).fit(X[TRAIN], labels[TRAIN])
    found = score(labels[TEST], model.predict(X[TEST]), average=None)
    assert found[-np.size(model.threshold_) :] == pytest.approx(0.8, abs=0.035)


def test_the_choice_is_the_best_point_of_scikit_learns_curve():
    rows, y, weights = X[:500] * [1, 0, 0], Y[:500, 0], random.uniform(0, 2, 500)  # with ties
    model = LogisticRegression().fit(X, Y[:, 0])
    chances = model.predict_proba(rows)[:, 1]
    precision, recall, _ = precision_recall_curve(y, chances, sample_weight=weights)

    def reached(target, score):
        predicted = model.set_threshold(target, rows, y, weights).predict(rows)
        return pytest.approx(score(y, predicted, sample_weight=weights))

    assert reached("f1", f1_score) == (2 * precision * recall / (precision + recall)).max()
    assert reached(("precision", 0.5), recall_score) == recall[precision >= 0.5].max()
    assert reached(("recall", 0.9), recall_score) == recall[recall >= 0.9].min()


def test_a_threshold_can_be_changed_on_a_fitted_model():
    model = LogisticRegression(threshold=0.2).fit(X[:500], Y[:500, 0])
    chances = model.predict_proba(X)[:, 1]
    assert_array_equal(model.predict(X), chances >= 0.2)
    model.threshold_ = 0.9
    assert_array_equal(model.predict(X), chances >= 0.9)
    assert_array_equal(model.set_params(threshold=0.7).predict(X), chances >= 0.7)
    assert_array_equal(model.set_threshold(0.1).predict(X), chances >= 0.1)
    with pytest.raises(ValueError, match="pass X and y"):
        model.set_threshold("f1")


def test_an_unreachable_precision_says_what_can_be_reached():
    model = LogisticRegression(threshold=("precision", 0.99))
    with pytest.raises(
        ValueError, match=r"0\.99 is out of reach: the most .* is 0\.\d+ at a recall"
    ):
        model.fit(X[:5000, 2:], Y[:5000, 0])
    labels = np.column_stack([X[:5000, 2] > 0, Y[:5000, 0], np.zeros(5000)])
    with pytest.warns(UserWarning, match='out of reach for "1";'):
        model.fit(X[:5000, 2:], labels)
    assert model.threshold_[2] == 0.5


@pytest.mark.parametrize("positives, target", [(1, "f1"), (1, ("recall", 0.9)), (3, "f1")])
def test_a_label_too_rare_to_learn_is_not_put_on_every_row(positives, target):
    labels = np.column_stack([Y[:5000, 0], np.arange(5000) < positives])
    model = LogisticRegression(threshold=target).fit(X[:5000], labels)
    assert model.threshold_[0] < 0.5 and model.threshold_[1] == 0.5
    assert not model.predict(X)[:, 1].any()


CLASSES = (2 * X + random.gumbel(size=X.shape)).argmax(axis=1)
NAMES = np.array(["a", "b", "c"])[CLASSES]


@pytest.mark.parametrize(
    ("y", "fallback", "kind"),
    [
        (NAMES, None, "O"),
        (NAMES, "none of these", "U"),
        (NAMES, "c", "U"),
        (NAMES, -1, "O"),
        (CLASSES, -1, "i"),
        (CLASSES, "other", "O"),
    ],
)
def test_the_fallback_is_given_where_no_class_reaches_the_threshold(y, fallback, kind, tmp_path):
    model = LogisticRegression(threshold=0.7, fallback=fallback).fit(X[:500], y[:500])
    model.save(tmp_path / "m")
    chances = model.predict_proba(X[:500])
    likeliest = model.classes_[chances.argmax(axis=1)].tolist()
    expected = [k if p >= 0.7 else fallback for k, p in zip(likeliest, chances.max(1), strict=True)]
    for each in model, load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert each.predict(X[:500]).tolist() == expected
        assert each.predict(X[:1]).dtype.kind == kind
    assert model.score(X[:500], y[:500]) == np.mean(np.array(expected, object) == y[:500])
    assert model.set_params(fallback="?").predict([[0, 0, 0]]).tolist() == ["?"]
    assert model.set_threshold(None).predict(X[:500]).tolist() == likeliest


@pytest.mark.parametrize("multi_class", ["auto", "ovr"])
def test_the_precision_of_the_answers_holds_on_new_rows(multi_class):
    model = LogisticRegression(threshold=("precision", 0.9), multi_class=multi_class)
    answers = model.fit(X[TRAIN], NAMES[TRAIN]).predict(X[TEST])
    given = np.not_equal(answers, None)
    assert np.mean(answers[given] == NAMES[TEST][given]) == pytest.approx(0.9, abs=0.01)
    assert model.validation_["answered"] == pytest.approx(given.mean(), abs=0.02)
    assert model.validation_["answered_accuracy"] == pytest.approx(0.9, abs=0.001)
    assert model.set_threshold(("precision", 0.5), X[TEST], NAMES[TEST]).threshold_ == 0


@pytest.mark.parametrize("at_least_one", [False, True])
def test_a_shared_threshold_has_the_best_micro_f1(at_least_one):
    labels = 2 * X[:400] - [4, 3, 5] + np.random.default_rng(1).logistic(size=(400, 3)) > 0
    model = LogisticRegression(at_least_one=at_least_one).fit(X[:400], labels)

    def reached():
        return f1_score(labels, model.predict(X[:400]), average="micro")

    model.set_threshold("micro_f1", X[:400], labels)
    best, chosen = reached(), model.threshold_
    assert len(set(chosen)) == 1
    assert model.predict(X).any(axis=1).all() == at_least_one
    for threshold in np.linspace(0.02, 0.98, 49):
        model.threshold_ = threshold
        assert reached() <= best


def test_precision_and_recall_at_k_count_unknown_labels_as_missed():
    model = LogisticRegression().fit(5 * np.eye(3), [["a"], ["b"], ["c"]])
    rows, truth = [[5, 1, 0], [0, 1, 5]], [["a", "b", "new"], ["a"]]
    assert model.score_top(rows, truth, 1) == {"precision": 1 / 2, "recall": 1 / 4}
    assert model.score_top(rows, truth, 2) == {"precision": 2 / 4, "recall": 2 / 4}


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"fallback": "other"}, Y[:, 0], "three or more classes"),
        ({"fallback": ["other"]}, NAMES, "one label"),
        ({"at_least_one": True}, NAMES, "several labels"),
        ({"threshold": "f1"}, NAMES, "when to answer at all"),
        ({"threshold": [0.5] * 3}, NAMES, "a number from 0 to 1"),
        ({"threshold": ("precision", 0.99)}, NAMES[::-1], "out of reach"),
    ],
)
def test_answers_that_do_not_suit_the_labels_are_refused(options, y, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**options).fit(X[:500], y[:500])
