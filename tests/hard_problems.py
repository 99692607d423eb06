"""Seeded problems that strain the certificate, and their trial against an independent reference.

`python tests/hard_problems.py 0 1000` tries that range of seeds. The test suite tries a few.
"""

import sys
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from optimality import Reference, stacked
from scipy import sparse

from fastlr import LogisticRegression
from fastlr.support.threads import serial_blas

SHAPES = [(25, 4), (300, 15), (20, 100), (1500, 8), (600, 60), (80, 200), (5000, 3)]
COLUMNS = ["plain", "scales", "timestamps", "near copies", "copies", "large means", "one-hot"]
# Of the objective: what float64 margins can be trusted to, when they are small differences.
SLACK = 1e-9


def _columns(random, kind, n, d):
    """The matrix, and tame columns with the same span from which to draw the labels."""
    if kind == "one-hot":
        size = max(2, d // 4)
        codes = np.minimum(random.zipf(1.5, (d // size, n)) - 1, size - 1)
        X = np.hstack([np.eye(size)[field] for field in codes])
        return X, X
    tame = random.normal(size=(n, d)) * (random.random((n, d)) < random.choice([1, 1, 0.3]))
    X, half = tame.copy(), d // 2
    if kind == "scales":
        X *= 10 ** random.uniform(-5, 8, d)
    elif kind == "timestamps":
        X[:, 0] = (1.7e9 + random.uniform(0, 10 ** random.uniform(5, 8.5), n)).round()
        X[:, 1] = X[:, 0] + (5 * tame[:, 1]).round()
    elif kind == "near copies":
        X[:, :half] = X[:, -half:] + 10 ** random.uniform(-9, -4) * tame[:, :half]
        X *= 10 ** random.uniform(0, 6)
    elif kind == "copies":
        X[:, :half] = X[:, -half:]
    elif kind == "large means":
        X += 10 ** random.uniform(0, 7, d) * (random.random(d) < 0.4)
    return X, tame


def draw(seed):
    """X, y, the weights, the estimator's parameters, and the kind of columns."""
    random = np.random.default_rng([seed, 12])
    (n, d), kind = SHAPES[random.integers(len(SHAPES))], random.choice(COLUMNS)
    X, tame = _columns(random, kind, n, d)
    classes = random.choice([2, 2, 3, 6 if d < 50 else 3])
    logits = tame @ random.normal(size=(X.shape[1], classes))
    logits *= random.choice([0.5, 2, 6]) / (logits.std() + 1e-9)
    y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    y[:classes] = np.arange(classes)
    if classes > 2 and random.random() < 0.3:
        y = np.eye(classes, dtype=int)[y]
    weights = random.lognormal(0, random.choice([0, 0, 2, 5]), n)
    parameters = {
        "C": random.choice(
            [10 ** random.uniform(-4, 4), 10 ** random.uniform(4, 12), np.inf], p=[0.5, 0.3, 0.2]
        ),
        "l1_ratio": random.choice([0, 0, 0.3, 1]),
        "fit_intercept": bool(random.random() < 0.7),
    }
    return sparse.csr_matrix(X) if random.random() < 0.4 else X, y, weights, parameters, kind


class Verdict(NamedTuple):
    gap: float  # as reported
    excess: float  # the share of the objective that the reference removed
    warning: str

    @property
    def outcome(self):
        if "separable" in self.warning:
            return "separable"
        if self.excess > self.gap + SLACK:
            return "understated"
        return "unfinished" if self.warning else "certified"


def trial(seed):
    X, y, weights, parameters, _ = draw(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = LogisticRegression(**parameters).fit(X, y, weights)
    reference, W = Reference(X, y, sample_weight=weights, **parameters), stacked(model)
    with np.errstate(all="ignore"), serial_blas():
        least = min(reference.exact_objective(reference.improved(start)) for start in (W, 0 * W))
        excess = float(1 - least / reference.exact_objective(W))
    return Verdict(model.gap_, excess, " ".join(str(each.message) for each in caught))


if __name__ == "__main__":
    outcomes = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        verdict = trial(seed)
        outcomes[verdict.outcome] += 1
        if verdict.outcome in ("understated", "unfinished"):
            print(f"seed {seed}: {verdict.outcome}, {verdict}")
    print(dict(outcomes))
    sys.exit(outcomes["understated"] > 0)
