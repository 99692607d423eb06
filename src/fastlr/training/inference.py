"""Standard errors and Wald tests of a maximum-likelihood fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr, ndtri

from fastlr.data.design import Design
from fastlr.labels.classes import listed
from fastlr.predictor import Predictor
from fastlr.solvers.costs import MOST_HESSIAN_CELLS
from fastlr.solvers.fit import Settings, fit

# A column is taken for a combination of others if they leave less than this share of its variance.
COLLINEAR = 1e-12
# The model's own rows give an objective within its gap of their optimum; this allows for estimates.
GAP_ALLOWANCE = 10


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Arrays with the intercept first, which print as a table.

    Unless there are two classes they have a row for each of `classes`. Under softmax those are
    all but the first, against which they are measured.
    """

    names: list[str]
    classes: list[Any]
    reference: Any  # under softmax, the first class
    coef: np.ndarray
    std_error: np.ndarray
    alpha: float
    log_likelihood: float

    @property
    def z(self) -> np.ndarray:
        return self.coef / self.std_error

    @property
    def p_value(self) -> np.ndarray:
        return 2 * ndtr(-abs(self.z))

    @property
    def lower(self) -> np.ndarray:
        return self.coef + ndtri(self.alpha / 2) * self.std_error

    @property
    def upper(self) -> np.ndarray:
        return self.coef - ndtri(self.alpha / 2) * self.std_error

    @property
    def odds_ratio(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(self.coef)

    def __repr__(self) -> str:
        level = f"{100 * (1 - self.alpha):g}%"
        limits = f"{level} lower", f"{level} upper"
        titles = "coef", "std error", "z", "p-value", *limits, "odds ratio"
        arrays = self.coef, self.std_error, self.z, self.p_value, self.lower, self.upper
        tables = np.stack([*arrays, self.odds_ratio], axis=-1).reshape(-1, len(self.names), 7)
        width, lines = max(map(len, self.names)), []
        for label, table in zip(self.classes, tables, strict=True):
            against = "" if self.reference is None else f" against {self.reference}"
            lines.append(f"{label}{against}")
            lines.append(" " * width + "".join(f"{title:>12}" for title in titles))
            for name, row in zip(self.names, table, strict=True):
                lines.append(f"{name:<{width}}" + "".join(f"{value:12.4g}" for value in row))
        return "\n".join([*lines, f"log-likelihood {self.log_likelihood:.4f}"])


def summarise(
    predictor: Predictor, design: Design, intercept: bool, gap: float, alpha: float
) -> Summary:
    """Polish the predictor's fit of `design`, which was within `gap`, and invert its Hessian."""
    _check(design, alpha)
    softmax, start = design.shape.softmax, np.array(predictor.coefficients)
    shift = np.zeros(predictor.n_features)
    if intercept and design.centred:
        design, move = design.centred
        shift, start = move.levels, move.apply(start)

    settings = Settings(np.inf, fit_intercept=intercept, tol=0.0, solver="cholesky")
    problem, polished = settings.problem(design), fit(design, settings, start)
    if polished.separable or problem.separates(start, slack=0).any():
        raise ValueError(
            "summary does not apply: the classes are separable, so the likelihood has no maximum"
        )
    point = problem.evaluate(polished.coefficients)
    least = problem.evaluate(start).objective * (1 - GAP_ALLOWANCE * gap - 1e-9)
    if (least > point.objective).any():
        raise ValueError(
            "the model is not the fit of these rows; give summary the X, y, sample_weight and "
            "offset that fit was given"
        )

    names = [*predictor.featurizer.names(np.arange(predictor.n_features)), "intercept"]
    order = np.roll(np.arange(len(names)), 1)[0 if intercept else 1 :]
    names, coef = [names[j] for j in order], polished.coefficients[order].T
    lanes = np.arange(1, len(coef)) if softmax else np.zeros(1, int)
    places = (order * (len(coef) if softmax else 1) + lanes[:, None]).ravel()
    # Each coefficient on the columns as given is this combination of those on the centred ones.
    back = np.eye(len(order))
    back[0, 1:] -= shift[order[1:]]
    errors = [
        _errors(hessian[np.ix_(places, places)], back, names) for hessian in problem.hessians(point)
    ]
    coef = (coef[1:] - coef[0] if softmax else coef) @ back.T
    shape = coef.shape[1:] if predictor.task.binary else coef.shape
    classes = predictor.classes.tolist()
    return Summary(
        names=names,
        classes=classes[-len(coef) :],
        reference=classes[0] if softmax else None,
        coef=coef.reshape(shape),
        std_error=np.reshape(errors, shape),
        alpha=alpha,
        log_likelihood=-float(point.loss.sum()),
    )


def _check(design: Design, alpha: float) -> None:
    shape = design.shape
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha!r}")
    if shape.n_lanes ** (1 + shape.softmax) * (shape.n_columns + 1) ** 2 > MOST_HESSIAN_CELLS:
        raise ValueError(
            f"summary does not apply: the covariance of {shape.n_columns * shape.n_lanes:,} "
            "coefficients is too large; keep fewer columns"
        )
    if not np.minimum(*design.label_weights).all():
        raise ValueError("summary does not apply: a class or label is on no row, or on every row")


def _errors(hessian: np.ndarray, back: np.ndarray, names: list[str]) -> np.ndarray:
    """The roots of the covariance's diagonal. Variables run through `names` for each class."""
    scale = np.sqrt(np.diag(hessian))
    scale[scale == 0] = 1
    factor, failed_at = lapack.dpotrf(hessian / scale / scale[:, None], lower=True, clean=True)
    weak = np.flatnonzero(np.diag(factor)[: failed_at or None] ** 2 < COLLINEAR).tolist()
    if weak or failed_at:
        culprits = list(dict.fromkeys(names[j % len(names)] for j in weak or [failed_at - 1]))
        raise ValueError(
            f"summary does not apply: the columns are collinear. {listed(culprits)} can be made "
            "from earlier ones or the intercept; drop such columns, and one level of a category"
        )
    root = lapack.dtrtri(factor, lower=True)[0] / scale  # its transpose times it is the covariance
    return np.linalg.norm(root.reshape(len(root), -1, len(names)) @ back.T, axis=0).ravel()
