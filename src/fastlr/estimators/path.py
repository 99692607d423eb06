"""The coefficients for each of many values of C."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, vstack

from fastlr.data.design import Design
from fastlr.estimators import parameters
from fastlr.estimators.base import warn_if_unfinished
from fastlr.estimators.logistic import LogisticRegression
from fastlr.solvers.fit import Settings, fit
from fastlr.support.rules import is_real
from fastlr.training.pipeline import Pipeline
from fastlr.training.walk import Walk

# The largest C of a default path, over the smallest.
PATH_SPAN = 1e3
# L2 has no C at which all coefficients are zero; it starts where this little L1 would make them so.
LEAST_L1_RATIO = 0.01


@dataclass(frozen=True, eq=False)
class Path:
    """A row for each C, in the order given. With several classes or labels, a row of `coefs` holds
    one's coefficients after another's, and `intercepts` has a column for each."""

    Cs: np.ndarray
    coefs: csr_matrix
    intercepts: np.ndarray
    gaps: np.ndarray
    classes: np.ndarray
    feature_names: list[str] | None

    def coef(self, step: int) -> np.ndarray:
        """The `coef_` of `Cs[step]`."""
        return self.coefs[step].toarray().reshape(self.intercepts[step].size, -1)


def regularization_path(
    X: Any,
    y: Any,
    Cs: Any = 30,
    l1_ratio: float = 1.0,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    **options: Any,
) -> Path:
    """Fit every C to `tol`, each from the solution of the one below.

    `Cs` is a list, or a count: that many, over three decades from the C at which the first
    coefficient leaves zero. `options` are `LogisticRegression`'s, such as `tol` and `n_jobs`.
    """
    parameters.check({"Cs": Cs})
    if unused := {"C", "penalty", "cv", "threshold", "fallback", "warm_start"}.intersection(
        options
    ):
        raise TypeError(f"regularization_path takes no {min(unused)}")
    model = LogisticRegression(l1_ratio=l1_ratio, **options)
    task, featurizer, whole = model._data(X, y, sample_weight, offset)
    recipe = model._recipe(task)
    design, unsampled, *_ = Pipeline(recipe, featurizer, whole).prepared(whole)
    settings = recipe.settings
    if is_real(Cs):
        Cs = _first_C(design, settings) * np.geomspace(1, PATH_SPAN, Cs)
    Cs = np.array(Cs, np.float64)

    rows, walk = {}, Walk(design, unsampled)
    intercepts, gaps = np.empty((len(Cs), design.shape.n_lanes)), np.empty(len(Cs))
    for step in np.argsort(Cs, kind="stable").tolist():
        result = walk.to(replace(settings, C=Cs[step]))
        warn_if_unfinished(result, settings)
        rows[step] = _sparse_row(result.coefficients[:-1].T)
        intercepts[step], gaps[step] = result.coefficients[-1], result.gap
    coefs = vstack([rows[step] for step in range(len(Cs))], "csr")
    shaped = intercepts[:, 0] if task.binary else intercepts
    return Path(Cs, coefs, shaped, gaps, task.classes, list(featurizer.kinds) or None)


def _sparse_row(array: np.ndarray) -> csr_matrix:
    cells = array.ravel()
    places = np.flatnonzero(cells != 0)
    return csr_matrix((cells[places], places, [0, len(places)]), (1, len(cells)))


def _first_C(design: Design, settings: Settings) -> float:
    """Where the loss's pull on some coefficient, with all of them zero, equals its L1 penalty."""
    coefficients = np.zeros((design.shape.n_columns + 1, design.shape.n_lanes))
    plain = Settings(fit_intercept=settings.fit_intercept)
    coefficients[-1] = fit(design.frozen(coefficients), plain).coefficients[-1]
    with_l1 = replace(settings, C=1.0, bounds=None, l1_ratio=max(settings.l1_ratio, LEAST_L1_RATIO))
    problem = with_l1.problem(design)
    pull = problem.evaluate(coefficients).gradient[:-1]
    return 1 / (float(problem.penalty.reach(pull).max()) or 1.0)
