"""The coefficients for each of many values of C."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.estimators import parameters
from fastlr.estimators.base import warn_if_unfinished
from fastlr.estimators.logistic import LogisticRegression
from fastlr.solvers import path
from fastlr.solvers.anchors import Certified
from fastlr.solvers.fit import Settings, fit
from fastlr.support.rules import is_real
from fastlr.training.pipeline import Pipeline
from fastlr.training.walk import Walk

# The largest C of a default path, over the smallest.
PATH_SPAN = 1e3
# L2 has no C at which all coefficients are zero; it starts where this little L1 would make them so.
LEAST_L1_RATIO = 0.01
NOT_FOR_PATHS = {"C", "alpha", "penalty", "cv", "threshold", "fallback", "warm_start"}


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
    """Solve every C to `tol`, each from the solutions beside it.

    `Cs` is a list, or a count: that many, over three decades from the C at which the first
    coefficient leaves zero. `options` are `LogisticRegression`'s, such as `tol` and `n_jobs`.
    """
    parameters.check({"Cs": Cs})
    if unused := NOT_FOR_PATHS.intersection(options):
        raise TypeError(f"regularization_path takes no {min(unused)}")
    model = LogisticRegression(l1_ratio=l1_ratio, **options)
    task, featurizer, whole, _ = model._data(X, y, sample_weight, offset)
    recipe = model._recipe(task)
    design, unsampled, *_ = Pipeline(recipe, featurizer, whole).prepared(whole)
    settings = recipe.settings
    if is_real(Cs):
        Cs = _first_C(design, settings) * np.geomspace(1, PATH_SPAN, Cs)
    Cs = np.array(Cs, np.float64)

    order = np.argsort(Cs, kind="stable")
    points = _points(design, unsampled, settings, Cs[order].tolist())
    places, values, levels, gaps = zip(*(points[k] for k in np.argsort(order)), strict=True)
    starts, width = np.cumsum([0, *map(len, places)]), design.shape.n_columns * design.shape.n_lanes
    coefs = csr_matrix((np.concatenate(values), np.concatenate(places), starts), (len(Cs), width))
    intercepts = np.vstack(levels)
    shaped = intercepts[:, 0] if task.binary else intercepts
    return Path(Cs, coefs, shaped, np.array(gaps), task.classes, list(featurizer.kinds) or None)


def _points(
    design: Design, unsampled: Design | None, settings: Settings, Cs: list[float]
) -> list[Certified]:
    """For rising `Cs`. What the method for whole paths cannot certify is fitted a C at a time."""
    points: list[Any] = [None] * len(Cs)
    whole = not (unsampled or settings.max_iter or design.centred) and settings.solver == "auto"
    if whole and Cs[-1] < np.inf:
        problem = replace(settings, C=Cs[-1]).problem(design)
        if path.suits(problem, settings.tol):
            points = path.solve(problem, Cs, settings.tol, _null(design, settings)[-1, 0])
    walk = Walk(design, unsampled)
    for step, C in enumerate(Cs):
        if points[step] is None:
            result = walk.to(replace(settings, C=C))
            warn_if_unfinished(result, settings)
            cells = result.coefficients[:-1].T.ravel()
            places = np.flatnonzero(cells != 0)
            points[step] = Certified(
                places, cells[places], result.coefficients[-1].copy(), result.gap
            )
    return points


def _null(design: Design, settings: Settings) -> np.ndarray:
    """Zero coefficients, and the best intercepts for them."""
    coefficients = np.zeros((design.shape.n_columns + 1, design.shape.n_lanes))
    plain = Settings(fit_intercept=settings.fit_intercept)
    coefficients[-1] = fit(design.mapped(Block.without_columns), plain).coefficients[-1]
    return coefficients


def _first_C(design: Design, settings: Settings) -> float:
    """Where the loss's pull on some coefficient, with all of them zero, equals its L1 penalty."""
    with_l1 = replace(settings, C=1.0, bounds=None, l1_ratio=max(settings.l1_ratio, LEAST_L1_RATIO))
    problem = with_l1.problem(design)
    pull = problem.evaluate(_null(design, settings), order=0).gradient[:-1]
    return 1 / (float(problem.penalty.reach(pull).max()) or 1.0)
