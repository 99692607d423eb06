"""The sides of a race: fastlr, and each peer called as its own documentation advises."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import glum
import numpy as np
import skglm
import snapml
from cyanure import estimators as cyanure
from joblib import cpu_count
from liblinear import liblinearutil as liblinear
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from asv_benchmarks import objective, synthetic
from asv_benchmarks.workloads import Workload

from . import outside

CORES = cpu_count()
NO_CAP = 100_000  # iterations: the tolerance alone ends a fit
NARROW = 6_000  # coefficients; past this, a peer that builds their whole Hessian has no chance
logging.disable(logging.WARNING)  # cyanure logs every fit


class Side(NamedTuple):
    fit: Callable  # (workload, tol=) -> Fit
    loosest: float = 0.1  # the top of its ladder of tolerances
    applies: Callable = lambda work: True
    power: int = 2  # distance falls with at most this power of `tol`: 2 for a gradient, 1 for a gap
    overhead: float = 0  # seconds that a fit may spend beside those that it reports


# A peer takes (X, y, l1_ratio, tol) and returns a function from C to (coefficients, intercepts),
# so that along a path it converts the data once and starts warm where it can.


def _liblinear(options, X, y, l1_ratio, tol):
    problem = liblinear.problem(y, X if sparse.issparse(X) else _every_cell(X))

    def solve(C):
        model = liblinear.train(problem, f"{options} -B 1 -c {C} -e {tol} -q")
        weights = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,))
        weights = weights * (1 if model.label[0] == 1 else -1)
        return weights[:-1], weights[-1]

    return solve


def _every_cell(X):
    """LIBLINEAR reads an array row by row in Python; this is its quickest way in."""
    rows, columns = X.shape
    indices = np.tile(np.arange(columns, dtype=np.int32), rows)
    return sparse.csr_matrix((X.ravel(), indices, np.arange(rows + 1) * columns), X.shape)


def _refitter(model, X, y, strength):
    def solve(C):
        vars(model).update(strength(C))
        model.fit(X, y)
        return np.array(model.coef_), np.array(model.intercept_)

    return solve


def _sklearn(solver, X, y, l1_ratio, tol, dual=False):
    options = {"max_iter": NO_CAP, "warm_start": True, "random_state": 0}
    model = LogisticRegression(solver=solver, dual=dual, l1_ratio=l1_ratio, tol=tol, **options)
    return _refitter(model, X, y, lambda C: {"C": C})


def _intelex(solver, X, y, l1_ratio, tol):
    from sklearnex.linear_model import LogisticRegression  # only for x86

    model = LogisticRegression(solver=solver, tol=tol, max_iter=NO_CAP)
    return _refitter(model, X, y, lambda C: {"C": C})


def _snapml(X, y, l1_ratio, tol):
    """The dual solver only: the primal one, which L1 needs, returns an intercept of zero."""
    options = {"fit_intercept": True, "n_jobs": CORES, "max_iter": NO_CAP, "random_state": 0}
    model = snapml.LogisticRegression(dual=True, tol=tol, **options)
    return _refitter(model, X, y, lambda C: {"regularizer": 1 / C})


def _skglm(X, y, l1_ratio, tol):
    model = skglm.SparseLogisticRegression(l1_ratio=l1_ratio, tol=tol, max_iter=100)
    model.warm_start = True
    columns = X.tocsc() if sparse.issparse(X) else X
    return _refitter(model, columns, y, lambda C: {"alpha": 1 / (C * len(y))})


def _glum(X, y, l1_ratio, tol):
    options = {"family": "binomial", "max_iter": NO_CAP, "warm_start": True}
    model = glum.GeneralizedLinearRegressor(l1_ratio=l1_ratio, gradient_tol=tol, **options)
    return _refitter(model, X, y, lambda C: {"alpha": 1 / (C * len(y))})


def _cyanure(X, y, l1_ratio, tol):
    penalty = {0: "l2", 1: "l1"}.get(l1_ratio, "elasticnet")
    options = {"n_threads": CORES, "max_iter": NO_CAP, "verbose": False}

    def solve(C):
        alpha = 1 / (C * len(y))
        strengths = {"lambda_1": alpha * (l1_ratio or 1), "lambda_2": alpha * (1 - l1_ratio)}
        model = cyanure.Classifier("logistic", penalty, tol=tol, **strengths, **options).fit(X, y)
        return model.coef_.T, model.intercept_

    return solve


def _fit(peer, threaded, work, tol):
    """A peer with no threads of its own gets every core by fitting several labels at once."""
    X, y, C, l1_ratio, kind = work

    def fit_one(target):
        return list(map(peer(X, target, l1_ratio, tol), np.atleast_1d(C).tolist()))

    if kind != "labels":
        fits = fit_one(y)
    elif threaded:
        fits = sum(map(fit_one, y.T.copy()), [])
    else:
        with ThreadPoolExecutor(CORES) as pool:
            fits = sum(pool.map(fit_one, y.T.copy()), [])
    coefs, intercepts = zip(*fits, strict=True)
    return objective.Fit(np.vstack(coefs), np.hstack(list(map(np.ravel, intercepts))))


def _peer(peer, loosest, penalties, softmax=False, threaded=False, narrow=False):
    def applies(work):
        penalty = {0: "l2", 1: "l1"}.get(work.l1_ratio, "mixed")
        classes = work.y.max() + 1 if work.kind == "softmax" else 1
        too_wide = narrow and work.X.shape[1] * classes > NARROW
        return penalty in penalties.split() and (softmax or classes == 1) and not too_wide

    return Side(partial(_fit, peer, threaded), loosest, applies)


def _outside(fit, program):
    def applies(work):
        return program in os.environ and work.l1_ratio and work.kind in ("binary", "path")

    return Side(fit, 0.1, applies, power=1, overhead=outside.OVERHEAD)


ANY = "l2 l1 mixed"
THREADS = f"-m {CORES}"
PEERS = {
    "LIBLINEAR dual": _peer(partial(_liblinear, "-s 7"), 10, "l2"),
    "LIBLINEAR Newton": _peer(partial(_liblinear, f"-s 0 -R {THREADS}"), 0.1, "l2", threaded=True),
    "LIBLINEAR Newton, a core a fit": _peer(partial(_liblinear, "-s 0 -R"), 0.1, "l2"),
    "LIBLINEAR L1": _peer(partial(_liblinear, f"-s 6 -R {THREADS}"), 0.1, "l1", threaded=True),
    "Snap ML": _peer(_snapml, 0.1, "l2", threaded=True),
    "scikit-learn lbfgs": _peer(partial(_sklearn, "lbfgs"), 1e-2, "l2", softmax=True),
    "scikit-learn newton-cg": _peer(partial(_sklearn, "newton-cg"), 1e-2, "l2", softmax=True),
    "scikit-learn newton-cholesky": _peer(
        partial(_sklearn, "newton-cholesky"), 1e-2, "l2", softmax=True, narrow=True
    ),
    "scikit-learn sag": _peer(partial(_sklearn, "sag"), 0.1, "l2", softmax=True),
    "scikit-learn saga": _peer(partial(_sklearn, "saga"), 0.1, ANY, softmax=True),
    "scikit-learn liblinear": _peer(partial(_sklearn, "liblinear"), 0.1, "l2 l1"),
    "scikit-learn liblinear dual": _peer(partial(_sklearn, "liblinear", dual=True), 10, "l2"),
    "scikit-learn-intelex lbfgs": _peer(partial(_intelex, "lbfgs"), 1e-2, "l2", softmax=True),
    "scikit-learn-intelex newton-cg": _peer(
        partial(_intelex, "newton-cg"), 1e-2, "l2", softmax=True
    ),
    "adelie": _outside(outside.adelie, "FASTLR_ADELIE"),
    "glmnet": _outside(outside.glmnet, "FASTLR_RSCRIPT"),
    "skglm": _peer(_skglm, 1e-2, "l1 mixed"),
    "glum": _peer(_glum, 1e-2, ANY, threaded=True, narrow=True),
    "cyanure": _peer(_cyanure, 0.1, ANY, softmax=True, threaded=True),
}
FASTLR = Side(objective.fit, power=1)


def forced(solver):
    return FASTLR._replace(fit=partial(objective.fit, solver=solver))


def warm_up(side, work):
    """A toy fit of the same kind, which pays for imports and just-in-time compilation."""
    if side.overhead:  # it warms up in its own process
        return
    X, y = synthetic.dense(100, 5)
    y = {"softmax": y + (X[:, 0] > 0), "labels": np.c_[y, 1 - y]}.get(work.kind, y)
    X = sparse.csr_matrix(X) if sparse.issparse(work.X) else X
    C = np.array([0.5, 1]) if work.kind == "path" else 1
    side.fit(Workload(X, y, C, work.l1_ratio, work.kind), tol=1e-3)


def compile_in_parent(name, work):
    """Numba takes seconds, so children inherit its work. Neither step here uses OpenMP."""
    if name == "skglm":
        warm_up(PEERS[name], work)
    elif name.startswith("LIBLINEAR"):
        _compile_liblinear()


@cache
def _compile_liblinear():
    liblinear.problem(np.zeros(1), sparse.csr_matrix([[1.0]]))
