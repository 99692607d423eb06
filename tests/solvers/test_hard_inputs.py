"""Inputs on which other tools stop early, fail or give another answer."""

import tracemalloc

import numpy as np
import pytest
from optimality import Reference, fit_and_check, sample, stacked
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastlr import LogisticRegression

SHAPES = {"narrow": (2000, 10, 1.0), "wide": (300, 2500, 0.04)}
shapes = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
penalties = pytest.mark.parametrize("l1_ratio", [0, 1])
classes = pytest.mark.parametrize("classes", [2, 3])


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def like(original, X):
    return sparse.csr_matrix(X) if sparse.issparse(original) else X


@shapes
@penalties
@classes
@pytest.mark.parametrize("C", [1e-6, 1e-2, 1e2, 1e5, 1e8])
def test_any_C(shape, l1_ratio, classes, C):
    fit_and_check(*sample(0, *shape, classes), C=C, l1_ratio=l1_ratio)


@shapes
@penalties
@classes
def test_weights_over_twelve_orders_of_magnitude(shape, l1_ratio, classes):
    X, y = sample(1, *shape, classes)
    fit_and_check(X, y, 10 ** np.random.default_rng(1).uniform(-6, 6, len(y)), l1_ratio=l1_ratio)


@shapes
@penalties
@classes
@pytest.mark.parametrize(
    "fault", ["huge row", "empty", "scales", "far", "duplicates", "lone class"]
)
def test_awkward_rows_and_columns(shape, l1_ratio, classes, fault):
    original, y = sample(2, *shape, classes)
    X, random = dense(original), np.random.default_rng(2)
    n, d = X.shape
    if fault == "huge row":
        X[7] *= 1e6
    elif fault == "empty":
        X[::3], X[:, ::3] = 0, 0
    elif fault == "scales":
        X *= 10 ** random.uniform(-6, 9, d)
    elif fault == "far":
        X[:, 0], X[:, 1] = 7e7 + random.normal(y, 2), 1.7e9 + random.uniform(0, 3e7, n)
        X[:, 2], X[:, 3] = 5, 1e9
    elif fault == "duplicates":
        X[:, d // 2 :] = X[:, : d // 2] * (
            1 + random.normal(size=(n, 1)) * (np.arange(d // 2) % 2) / 1e6
        )
    else:
        y = np.minimum(y, classes - 2)
        y[-1] = classes - 1
    fit_and_check(like(original, X), y, l1_ratio=l1_ratio)


@pytest.mark.parametrize(("d", "density"), [(5, 0.9), (40_000, 0.0005)], ids=SHAPES)
@pytest.mark.parametrize("C", [1e-4, 1, 100])
def test_one_positive_in_ten_thousand(d, density, C):
    X = sparse.random(20_000, d, density, "csr", rng=3)
    y = np.arange(20_000) % 10_000 == 5
    model = LogisticRegression(C=C).fit(X, y)
    residual = C * (model.predict_proba(X)[:, 1] - y)
    z, w = model.decision_function(X), model.coef_[0]
    objective = C * np.logaddexp(0, np.where(y, -z, z)).sum() + w @ w / 2
    assert abs(residual.sum()) < 1e-9 * C  # the mean prediction is the base rate
    # Strong convexity bounds the distance to the optimum by half the squared gradient.
    assert ((X.T @ residual + w) ** 2).sum() / 2 < 1e-3 * objective


@penalties
def test_a_gap_swamped_by_rounding_gives_way_to_the_decrement_promptly(l1_ratio):
    X, y = sample(10, 2000, 10)
    model, _ = fit_and_check(X * 1e15, y, C=1e4, l1_ratio=l1_ratio)
    assert model.gap_ < 1e-12
    assert model.n_iter_ < 25


@penalties
def test_parity_of_one_hot_columns_is_learnt(l1_ratio):
    columns = np.arange(60_000) % 6000
    X = sparse.csr_matrix((np.ones(60_000), columns, np.arange(60_001)))
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, columns % 2)
    size = abs(model.coef_)
    assert model.score(X, columns % 2) == 1
    np.testing.assert_allclose(10 / (1 + np.exp(size)), 1 if l1_ratio else size, rtol=0.03)


@shapes
@classes
def test_separable_classes_with_no_penalty(shape, classes):
    X, _ = sample(4, *shape)
    y = dense(X)[:, :classes].argmax(axis=1)
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert model.score(X, y) == 1
    assert model.n_iter_ < 100


@pytest.mark.parametrize("n", [200, 50_000])
def test_one_separating_indicator_with_no_penalty(n):
    X, y = sample(5, n, 4)
    X[:, 0] = y * (np.arange(n) % 20 == 0)
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticRegression(C=np.inf).fit(X, y)
    fit_and_check(X, y, C=np.inf, bounds=(-9, 9))


@shapes
@penalties
@classes
def test_dense_sparse_sorted_and_weighted_agree(shape, l1_ratio, classes):
    X, y = sample(6, *shape, classes)
    counts = np.random.default_rng(6).integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    rows = rows[np.argsort(y[rows])]
    fits = (dense(X), y, counts), (sparse.csr_matrix(X), y, counts), (X[rows], y[rows])
    model = LogisticRegression(l1_ratio=l1_ratio, tol=1e-12)
    first, *others = (stacked(model.fit(*data)) for data in fits)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-4)


@shapes
@penalties
def test_a_constant_label_and_a_weightless_class_stop_nothing(shape, l1_ratio):
    X, Y = sample(7, *shape, labels=40)
    Y[:, 3], Y[:, 20] = 0, 1
    model = LogisticRegression(l1_ratio=l1_ratio, tol=1e-9).fit(X, sparse.csr_matrix(Y))
    np.testing.assert_allclose(model.predict_proba(X).mean(axis=0), Y.mean(axis=0), atol=1e-9)
    assert not model.coef_[[3, 20]].any()
    for label in 0, 21, 39:
        alone = LogisticRegression(l1_ratio=l1_ratio, tol=1e-9).fit(X, Y[:, label])
        np.testing.assert_allclose(model.coef_[label], alone.coef_[0], atol=1e-3)

    X, y = sample(7, *shape, classes=4)
    model.fit(X, y, sample_weight=y != 1)
    without = LogisticRegression(l1_ratio=l1_ratio, tol=1e-9).fit(X[y != 1], y[y != 1])
    np.testing.assert_allclose(
        model.predict_proba(X)[:, [0, 2, 3]], without.predict_proba(X), atol=1e-3
    )


def timestamps(n, others):
    """The signal is in the difference of the first two columns, 1e-8 of their spread."""
    random = np.random.default_rng(11)
    start, length = (1.7e9 + random.uniform(0, 3e8, n)).round(), random.exponential(5, n).round()
    y = (0.6 * length - 3 + random.logistic(size=n) > 0).astype(int)
    rest = sparse.random(n, others, min(1, 10 / others), rng=11)
    return (
        sparse.hstack([np.c_[start, column], rest], "csr") for column in (start + length, length)
    ), y


@pytest.mark.parametrize(
    "parameters",
    [
        {"C": np.inf},
        {"C": np.inf, "solver": "newton"},
        {"C": np.inf, "solver": "prox-newton"},
        {"C": np.inf, "bounds": (-9, 9)},
        {"C": 1e9},
        {"C": 1e9, "l1_ratio": 1},
    ],
)
@pytest.mark.parametrize("others", [1, 150])
def test_two_timestamps_fit_as_well_as_one_and_their_difference(parameters, others):
    both, y = timestamps(3000, others)
    raw, tame = ((X, LogisticRegression(**parameters).fit(X, y)) for X in both)
    reached, least = (Reference(X, y, np.inf).exact_objective(stacked(m)) for X, m in (raw, tame))
    assert 1 - least / reached <= raw[1].gap_ + 1e-7 <= 1e-4


def test_rare_classes_under_wild_weights_are_not_left_in_the_wrong_tail():
    random = np.random.default_rng(12)
    X = np.hstack([np.eye(15)[np.minimum(random.zipf(1.5, 900), 15) - 1] for _ in range(4)])
    y = (X @ random.normal(0, 0.5, (60, 25)) + random.gumbel(size=(900, 25))).argmax(axis=1)
    X, weights = sparse.csr_matrix(X), random.lognormal(0, 2, 900)
    with pytest.warns(ConvergenceWarning, match="separable"):
        free = LogisticRegression(C=np.inf).fit(X, y, weights)
    held, loss = LogisticRegression(C=100).fit(X, y, weights), Reference(X, y, np.inf, 0, weights)
    assert loss.objective(stacked(free)) < loss.objective(stacked(held))


@classes
def test_large_means_with_no_intercept_on_wide_data(classes):
    random = np.random.default_rng(13)
    X = random.normal(size=(20, 6000)) + 10 ** random.uniform(0, 6, 6000)
    fit_and_check(X, np.arange(20) % classes, C=10, fit_intercept=False, max_iter=100)


@shapes
@penalties
@classes
@pytest.mark.parametrize("C", [1e-6])
def test_a_warm_start_from_unrelated_data_on_another_scale(shape, l1_ratio, classes, C):
    model = LogisticRegression(C=C, l1_ratio=l1_ratio, warm_start=True)
    model.fit(*sample(14, *shape, classes))
    X, y = sample(15, *shape, classes)
    reference = Reference(X * 1e9, y, C, l1_ratio)
    cold = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X * 1e9, y)
    warm, least = (reference.objective(stacked(m)) for m in (model.fit(X * 1e9, y), cold))
    assert 1 - least / warm <= model.gap_ + 1e-12 <= 1e-4


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@penalties
def test_a_million_columns_cost_a_few_vectors(l1_ratio):
    X, y = sparse.random(300, 10**6, 5e-5, "csr", rng=8), np.arange(300) % 2
    model = LogisticRegression(C=10, l1_ratio=l1_ratio, n_jobs=2)
    assert peak_bytes(lambda: model.fit(X, y)) < 16 * 8 * 10**6


@pytest.mark.parametrize("form", ["dense", "sparse", "int64"])
def test_float32_is_not_copied_to_float64(form):
    X, y = sample(9, 20_000, 100)
    X = X.astype(np.float32)
    size, exact = X.nbytes, LogisticRegression(tol=1e-10, n_jobs=2).fit(X.astype(np.float64), y)
    if form != "dense":
        X = sparse.csr_array(X)
    if form == "int64":
        X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    model = LogisticRegression(tol=1e-10, n_jobs=2)
    assert peak_bytes(lambda: model.fit(X, y)) < size * (1.5 if form == "int64" else 0.5)
    np.testing.assert_allclose(model.coef_, exact.coef_, atol=1e-6)
