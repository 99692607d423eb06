import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import recall_score

from fastlr import LogisticRegression
from fastlr.data.checks import pack
from fastlr.labels.task import Task
from fastlr.training.weights import sample_negatives

random = np.random.default_rng(0)
X = random.normal(size=(100_000, 2))
Y = X @ [[1, 1], [0.5, -0.5]] - [4, 3] + random.logistic(size=(100_000, 2)) > 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_the_sample_has_every_positive_and_the_weight_of_all(form):
    weights = np.arange(100_000) % 3
    task = Task(np.arange(2), exclusive=False)
    sample = sample_negatives(task, 0.1, 0, task.block(form(Y), pack(X), weights))
    positive, counted = sparse.csr_array(sample.targets).sum(axis=1) > 0, Y[weights > 0].any(axis=1)
    assert positive.sum() == counted.sum()
    assert (~positive).sum() == round(0.1 * (~counted).sum())
    assert sample.weights.sum() == pytest.approx(weights.sum())


@pytest.mark.parametrize("labels", [Y[:, 0], Y], ids=["binary", "labels"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_sampling_finds_the_same_model(labels, fit_intercept):
    columns = X if fit_intercept else np.column_stack([X, np.ones(len(X))])
    whole, sampled = (
        LogisticRegression(negative_rate=rate, fit_intercept=fit_intercept).fit(columns, labels)
        for rate in (None, 0.1)
    )
    assert_allclose(sampled.coef_, whole.coef_, atol=0.05)
    assert_allclose(sampled.intercept_, whole.intercept_, atol=0.05)
    assert not np.array_equal(sampled.coef_, whole.coef_)


@pytest.mark.parametrize("labels", [Y[:, 0], Y], ids=["binary", "labels"])
def test_probabilities_stay_true_where_the_sample_is_overfitted(labels):
    ids = sparse.csr_matrix((np.ones(100_000), random.integers(0, 5000, 100_000), range(100_001)))
    wide, lanes = sparse.hstack([X, ids], "csr"), labels.ndim
    model = LogisticRegression(C=3, negative_rate=0.05).fit(wide[:70_000], labels[:70_000])
    mean = model.predict_proba(wide[:70_000]).mean(axis=0)[-lanes:]
    assert_allclose(mean, labels[:70_000].mean(axis=0), rtol=0.03)


def test_thresholds_and_scores_use_unsampled_rows():
    model = LogisticRegression(negative_rate=0.1, threshold=("recall", 0.5)).fit(X, Y[:, 1])
    whole = LogisticRegression(threshold=("recall", 0.5)).fit(X, Y[:, 1])
    assert model.validation_ == pytest.approx(whole.validation_, rel=0.01)
    assert recall_score(Y[:, 1], model.predict(X)) == pytest.approx(0.5, abs=0.02)
