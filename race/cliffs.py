"""Random problems against scikit-learn's best solver for each, in search of a bad choice."""

import multiprocessing
import os
import signal
import warnings
from math import inf
from statistics import geometric_mean
from time import process_time

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from asv_benchmarks import objective
from asv_benchmarks.workloads import Workload

from . import tables

ACCURACY, WORTH_TIMING = 1e-4, 0.01
# Non-zeros times classes, and coefficients: the largest problems take seconds.
MOST_WORK, MOST_COEFFICIENTS = 2e7, 2e5
NARROW = 3_000  # coefficients, past which an explicit Hessian has no chance


def draw(seed):
    """A workload, its rows' weights, and its description."""
    rng = np.random.default_rng([seed, 13])
    while True:
        n, d = (int(10 ** rng.uniform(*decades)) for decades in ((1.7, 4.5), (0.5, 4.3)))
        density = max(rng.choice([1, 1, 0.1, 0.01]), min(3 / d, 1))
        classes = int(rng.choice([2, 2, 2, 3, 10, 40, 200]))
        small = n * d * density * classes <= MOST_WORK and d * classes <= MOST_COEFFICIENTS
        if small and n * classes <= MOST_WORK / 10 and n >= 2 * classes:
            break
    correlation, scales = rng.choice([0, 0.5, 0.95]), rng.choice([0, 0, 0.5, 2])
    if density == 1:
        X = lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], rng.normal(size=(n, d)))
        X = np.ascontiguousarray(X + rng.choice([0, 0, 3]))
    else:
        X = sparse.random(n, d, density, "csr", rng=rng)
    logits = X @ (rng.normal(size=(d, classes)) * (rng.random((d, 1)) < max(0.1, 5 / d)))
    logits = rng.choice([1, 3]) * (logits - logits.mean(axis=0)) / (logits.std(axis=0).mean() or 1)
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    y[:classes] = np.arange(classes)
    X = X @ sparse.diags(10 ** rng.uniform(-scales, scales, d))
    X = np.ascontiguousarray(X) if density == 1 else X.sorted_indices()
    C, l1_ratio, spread = (
        10 ** rng.uniform(-3, 3),
        rng.choice([0, 0, 0, 0.5, 1]),
        rng.choice([0, 0, 1]),
    )
    work = Workload(X, y, C, l1_ratio, "softmax" if classes > 2 else "binary")
    what = f"{n} x {d}, density {density:.2g}, {classes} classes, C={C:.2g}, l1_ratio={l1_ratio:g}"
    return work, rng.lognormal(0, spread, n), what


def _solvers(work):
    binary = ["liblinear"] * (work.kind == "binary" and work.l1_ratio in (0, 1))
    if work.l1_ratio:
        return [*binary, "saga"]
    narrow = work.X.shape[1] * (work.y.max() + 1) <= NARROW
    return ["lbfgs", "newton-cg", *["newton-cholesky"] * int(narrow), *binary, "sag"]


def _arrival(fit, work, weights, best, tols, limit=0):
    """The CPU time of the first fit that is accurate enough. One that passes `limit` is killed."""
    for tol in tols:
        signal.setitimer(signal.ITIMER_PROF, limit)
        start = process_time()
        model = fit(tol)
        seconds = process_time() - start
        signal.setitimer(signal.ITIMER_PROF, 0)
        if objective.objectives(work, model, weights)[0] <= best * (1 + ACCURACY):
            return seconds
    return inf


def _peer_time(solver, work, weights, best, limit):
    def fit(tol):
        options = {"C": work.C, "l1_ratio": work.l1_ratio, "max_iter": 10**6, "random_state": 0}
        model = LogisticRegression(solver=solver, tol=tol, **options).fit(work.X, work.y, weights)
        return objective.Fit(model.coef_, model.intercept_)

    def child():
        seconds.value = _arrival(fit, work, weights, best, np.logspace(-1, -9, 9), limit)

    context = multiprocessing.get_context("fork")
    seconds = context.Value("d", inf)
    process = context.Process(target=child)
    process.start()
    process.join()
    return seconds.value


def trial(seed):
    """The description, fastlr's time, and the quickest solver that beats it with its time."""
    work, weights, what = draw(seed)

    def fit(tol):
        return objective.fit(work, weights, tol=tol, n_jobs=1)

    best = objective.objectives(work, fit(ACCURACY / 10), weights)[0]
    ours = _arrival(fit, work, weights, best, (30 * ACCURACY, ACCURACY / 2))
    rivals = _solvers(work) if ours > WORTH_TIMING else []
    times = [(_peer_time(solver, work, weights, best, ours), solver) for solver in rivals]
    return what, ours, *min(times, default=(inf, ""))


def cliffs():
    """CPU time to 1e-4 on one thread, for 300 seeds from FASTLR_SEED on: the problems lost."""
    first, rows, times = int(os.environ.get("FASTLR_SEED", 0)), [], []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in range(first, first + 300):
            what, ours, theirs, solver = trial(seed)
            times.append(ours)
            if theirs < ours:
                cells = (
                    tables.seconds(ours),
                    solver,
                    tables.seconds(theirs),
                    tables.ratio(theirs / ours),
                )
                rows.append((theirs / ours, seed, what, *cells))
    header = "seed", "problem", "fastlr", "solver", "its time", "ratio"
    tables.show(header, (row[1:] for row in sorted(rows)))
    timed = sum(each > WORTH_TIMING for each in times)
    print(f"Behind on {len(rows)} of the {timed} that take over {tables.seconds(WORTH_TIMING)}.")
    mean, longest = tables.seconds(geometric_mean(times)), tables.seconds(max(times))
    print(f"fastlr's geometric mean is {mean}, and its longest {longest}.")
