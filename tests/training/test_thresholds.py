import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import f1_score, precision_recall_curve, precision_score, recall_score

from fastlr import LogisticRegression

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
