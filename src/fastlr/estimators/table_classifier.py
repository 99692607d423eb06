"""From a table of numbers, categories, dates and text to a classifier."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from fastlr.data.matrix import Matrix
from fastlr.estimators.base import Classifier
from fastlr.estimators.table_encoder import TableAttributes
from fastlr.features.table import TableFeaturizer, TableOptions
from fastlr.features.table.frames import as_frame
from fastlr.features.table.roles import declared


class TableClassifier(TableAttributes, Classifier):
    """Logistic regression on the features of `TableEncoder`, with C chosen by cross-validation.

    A table is a pandas, Polars or Arrow table, a 2-D array, a list of dicts, or one row as a dict.
    Labels are one class for each row, lists of labels, or several 0/1 columns (one-vs-all).

    Parameters
    ----------
    C : float or "auto", default="auto"
        "auto" takes the value from 0.01 to 10 with the least held-out log loss, for each label.
    cv : int, float, splitter or list of (train, test), default=None
        None is three shuffled folds. Give rows that are in time order a `TimeSeriesSplit`.
    categorical, text, drop, bins, degree, cross, n_features
        As in `TableEncoder`.
    l1_ratio, tol, max_iter, class_weight, multi_class, threshold, negative_rate, solver, \
random_state, n_jobs
        As in `LogisticRegression`.

    Attributes
    ----------
    roles_ : dict
        As in `TableEncoder`.
    featurizer_ : TableFeaturizer
    coef_, intercept_, classes_, gap_, solver_, n_iter_, history_, C_, threshold_, validation_
        As in `LogisticRegression`.
    """

    _auto_Cs = np.logspace(-2, 1, 7)

    def __init__(
        self,
        *,
        C: float | str = "auto",
        l1_ratio: float = 0.0,
        categorical: Any = None,
        text: Any = None,
        drop: Any = None,
        bins: int = 32,
        degree: int = 1,
        cross: Any = None,
        n_features: int | None = None,
        class_weight: Any = None,
        multi_class: str = "auto",
        threshold: Any = None,
        negative_rate: float | None = None,
        cv: Any = None,
        tol: float = 1e-4,
        max_iter: int | None = None,
        solver: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.categorical = categorical
        self.text = text
        self.drop = drop
        self.bins = bins
        self.degree = degree
        self.cross = cross
        self.n_features = n_features
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.threshold = threshold
        self.negative_rate = negative_rate
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter
        self.solver = solver
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _featurized(
        self, X: Any, weights: np.ndarray | None
    ) -> tuple[Matrix, TableFeaturizer, None]:
        featurizer, matrix = TableFeaturizer.fit_transform(
            X, TableOptions.of(self), self.n_jobs, weights
        )
        return matrix, featurizer, None

    def _fit(self, X: Any, y: Any, *args: Any) -> Self:
        frame = as_frame(X)
        roles = declared(TableOptions.of(self), frame.header)
        for name, labels in _named_labels(y).items():
            used = name in frame.header and roles.get(name) != "drop"
            if used and np.array_equal(frame.cells(name), labels):
                raise ValueError(
                    f'column "{name}" of X is the label itself; leave it out, or pass drop="{name}"'
                )
        return super()._fit(frame, y, *args)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _named_labels(y: Any) -> dict[str, Any]:
    """The columns of `y` by name. Arrow keeps the name of a table's column as `_name`."""
    if hasattr(y, "columns"):
        frame = as_frame(y)
        return {name: frame.cells(name) for name in frame.header}
    return {str(getattr(y, "name", getattr(y, "_name", ""))): y}
