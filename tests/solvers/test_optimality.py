"""Every solver and penalty against the optimality conditions, an outside optimiser and a peer."""

import warnings

import numpy as np
import pytest
from hard_problems import trial
from optimality import Reference, fit_and_check, sample, stacked
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastlr import LogisticRegression

TASKS = {"binary": {}, "softmax": {"classes": 3}, "labels": {"labels": 3}}
SMOOTH = ["dual-cd", "conjugate-gradient", "l-bfgs"]
ANY_PENALTY = ["auto", "newton", "cholesky", "prox-newton", "gradient-descent"]
METHODS = [(s, 0) for s in SMOOTH] + [(s, r) for s in ANY_PENALTY for r in (0, 0.5, 1)]
tasks = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


def medium(task, seed=0):
    """Too large to be polished as a small problem, so that the named solver does all the work."""
    return sample(seed, 1200, 300, 0.1, **task)


@tasks
@pytest.mark.parametrize(("solver", "l1_ratio"), METHODS)
def test_solver_meets_the_optimality_conditions(task, solver, l1_ratio):
    tol = 1e-6 if solver == "gradient-descent" else 1e-9
    model, reference = fit_and_check(
        *medium(task), solver=solver, l1_ratio=l1_ratio, C=0.3, tol=tol
    )
    assert reference.violation(stacked(model)) < tol**0.5
    assert model.history_["objective"][-1] == pytest.approx(reference.objective(stacked(model)))
    assert model.history_["gap"][-1] == model.gap_
    assert len(model.history_) == model.n_iter_[0] + 1
    if solver != "auto":
        assert {model.solver_, *model.history_["solver"]} == {solver}


@tasks
@pytest.mark.parametrize(("solver", "l1_ratio"), METHODS)
def test_gap_never_understates_even_when_stopped_early(task, solver, l1_ratio):
    X, y = medium(task, seed=1)
    weights = np.random.default_rng(1).uniform(0, 3, len(y))
    reference = Reference(X, y, 0.3, l1_ratio, weights)
    best = LogisticRegression(C=0.3, l1_ratio=l1_ratio, tol=1e-11).fit(X, y, weights)
    assert reference.violation(stacked(best)) < 1e-6
    least = reference.objective(stacked(best))
    for stop in {"max_iter": 1}, {"max_iter": 3}, {"tol": 0.1}, {"tol": 1e-3}:
        model = LogisticRegression(C=0.3, l1_ratio=l1_ratio, solver=solver, **stop)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            model.fit(X, y, weights)
        assert 1 - least / reference.objective(stacked(model)) <= model.gap_
        assert bool(caught) == (model.gap_ > model.tol)


@tasks
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("density", [1, 0.3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_small_problems_are_solved_to_rounding(task, l1_ratio, density, fit_intercept):
    X, y = sample(2, 1000, 20, density, **task)
    model, reference = fit_and_check(X, y, l1_ratio=l1_ratio, tol=0.1, fit_intercept=fit_intercept)
    assert reference.violation(stacked(model)) < 1e-11


@pytest.mark.parametrize("solver", [*SMOOTH, *ANY_PENALTY])
@pytest.mark.parametrize("classes", [2, 4])
def test_small_fits_are_polished_to_scikit_learns_digits(solver, classes):
    X, y = sample(3, 200, 8, classes=classes)
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-14).fit(X, y)
    model = LogisticRegression(solver=solver).fit(X, y)
    np.testing.assert_allclose(stacked(model), stacked(peer), atol=1e-9)


@pytest.mark.parametrize("solver", [*SMOOTH, *ANY_PENALTY])
def test_each_solver_reaches_scikit_learns_optimum_unaided(solver):
    X, y = medium({}, seed=3)
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-14).fit(X, y)
    model = LogisticRegression(solver=solver, tol=1e-11).fit(X, y)
    assert solver == "auto" or set(model.history_["solver"]) == {solver}
    np.testing.assert_allclose(stacked(model), stacked(peer), atol=1e-4)


@tasks
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("option", ["offset", "penalty_factor", "unpenalised", "bounds"])
def test_glmnet_options_on_wide_sparse_data(task, l1_ratio, option):
    X, y = sample(4, 400, 3000, 0.03, **task)
    X, random = sparse.hstack([np.cos(np.arange(400))[:, None], X], "csr"), np.random.default_rng(4)
    options = {
        "offset": {"offset": random.normal(size=(400, 3) if task else 400)},
        "penalty_factor": {"penalty_factor": random.uniform(0.2, 5, 3001)},
        "unpenalised": {"penalty_factor": np.r_[0, np.ones(3000)]},
        "bounds": {"bounds": (np.r_[np.zeros(1500), np.full(1501, -np.inf)], 0.2)},
    }[option]
    if option == "bounds" and "classes" in task:
        with pytest.raises(ValueError, match="softmax"):
            LogisticRegression(**options).fit(X, y)
        return
    model, reference = fit_and_check(X, y, l1_ratio=l1_ratio, tol=1e-8, **options)
    assert reference.violation(stacked(model)) < 1e-4


@tasks
@pytest.mark.parametrize("solver", ["auto", "newton", "cholesky", "l-bfgs"])
def test_no_penalty_is_maximum_likelihood(task, solver):
    model, reference = fit_and_check(
        *sample(5, 4000, 30, **task), C=np.inf, solver=solver, tol=1e-8
    )
    assert reference.violation(stacked(model)) < 1e-4


def one_hot(seed, n, sizes):
    random = np.random.default_rng(seed)
    starts = np.cumsum([0, *sizes])
    columns = (np.array(sizes) ** random.random((n, len(sizes)))).astype(int) - 1 + starts[:-1]
    indptr = np.arange(n + 1) * len(sizes)
    X = sparse.csr_matrix((np.ones(columns.size), columns.ravel(), indptr), (n, starts[-1]))
    return X, (X @ random.normal(0, 0.5, starts[-1]) + random.logistic(size=n) > 1).astype(int)


@pytest.mark.parametrize(
    ("data", "l1_ratio", "solver"),
    [
        (lambda: sample(6, 500, 5000, 0.02), 0, "dual-cd"),
        (lambda: sample(6, 500, 5000, 0.02), 1, "prox-newton"),
        (lambda: one_hot(6, 4000, [4, 30, 300, 600]), 0, "newton"),
        (lambda: one_hot(6, 4000, [4, 30, 300, 600]), 1, "prox-newton"),
        (lambda: sample(6, 20_000, 12), 0, "cholesky"),
    ],
)
def test_automatic_choice(data, l1_ratio, solver):
    assert fit_and_check(*data(), l1_ratio=l1_ratio)[0].solver_ == solver


def test_a_sampled_hessian_that_misses_a_rare_column_still_converges():
    X, y = sample(7, 60_000, 5)
    X[:, 0] = 0
    X[np.flatnonzero(y)[1:40:4], 0] = X[np.flatnonzero(y == 0)[5], 0] = 50
    assert fit_and_check(X, y, C=100)[0].solver_ == "cholesky"


def test_the_dual_hands_over_when_it_is_slow():
    X, y = sample(8, 600, 3000, 0.03)
    X = sparse.hstack([1e4 * np.cos(np.arange(600))[:, None], X], "csr")
    solvers = fit_and_check(X, y)[0].history_["solver"]
    assert solvers[0] == "dual-cd" != solvers[-1]


@pytest.mark.parametrize(
    "parameters",
    [
        {"solver": "dual-cd", "l1_ratio": 1},
        {"solver": "dual-cd", "C": np.inf},
        {"solver": "l-bfgs", "l1_ratio": 0.5},
        {"solver": "conjugate-gradient", "bounds": (0, 1)},
        {"solver": "cholesky"},
    ],
)
def test_a_solver_that_cannot_apply_says_so(parameters):
    with pytest.raises(ValueError, match='use solver="auto"'):
        LogisticRegression(**parameters).fit(*sample(9, 20, 20_000, 0.01))


@pytest.mark.parametrize("seed", range(80))
def test_random_shapes_scales_penalties_and_weights(seed):
    random = np.random.default_rng(seed)
    n, d = [(25, 4), (300, 15), (40, 120), (2500, 30), (150, 900)][random.integers(5)]
    task = list(TASKS.values())[random.integers(3)]
    X, y = sample(seed, n, d, random.choice([1, 0.3, 0.1]), **task)
    X = X @ sparse.diags(10 ** (random.uniform(-1, 1, d) * random.choice([0, 1, 5])))
    weights = 10 ** (random.uniform(-1, 1, n) * random.choice([0, 1, 3]))
    penalty = {"C": 10 ** random.uniform(-4, 4), "l1_ratio": random.choice([0, 0, 0.3, 1])}
    fit_and_check(X, y, weights, fit_intercept=bool(random.random() < 0.8), **penalty)


@pytest.mark.parametrize("seed", [*range(60), 377, 494])
def test_huge_C_wild_weights_near_copies_and_large_means(seed):
    verdict = trial(seed)
    assert verdict.outcome in ("certified", "separable"), verdict


@pytest.mark.parametrize("strength", [1, 8], ids=["all classes likely", "few likely"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("dtype", "tol"), [("f4", 1e-4), ("f8", 1e-11)])
def test_dense_softmax_on_correlated_columns(strength, fit_intercept, dtype, tol):
    (X, y), random = sample(10, 1200, 40, classes=30, strength=strength), np.random.default_rng(10)
    X = (X @ (np.eye(40) + random.normal(0, 0.3, (40, 40))) + 1).astype(dtype)
    weights, offset = random.integers(4, size=1200) * 1.0, random.normal(0, 0.3, (1200, 30))
    model, reference = fit_and_check(X, y, weights, offset, fit_intercept=fit_intercept, tol=tol)
    assert set(model.history_["solver"]) == {"newton"}
    assert model.history_["gap"][-1] == model.gap_
    assert reference.violation(stacked(model)) < tol**0.5


@tasks
def test_a_strong_penalty_is_solved_from_the_base_rates(task):
    X, y = sample(11, 500, 5000, 0.02, **task)
    model, _ = fit_and_check(X / 10, y, C=1e-3)
    assert (model.solver_, model.n_iter_[0]) == ("dual-cd", 0)
