"""From a table of numbers, categories, dates and text to a classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlr.data.checks import pack
from fastlr.data.matrix import Matrix
from fastlr.estimators.base import Classifier
from fastlr.estimators.table_encoder import TableInput
from fastlr.features.table import TableFeaturizer


@dataclass(eq=False, repr=False, kw_only=True)
class TableClassifier(TableInput, Classifier):
    """Logistic regression on the features of `TableEncoder`, with C chosen by cross-validation.

    A table is a pandas, Polars or Arrow table, a 2-D array, a list of dicts, or one row as a dict.
    Labels are one class for each row, lists of labels, or several 0/1 columns (one-vs-all).

    Parameters
    ----------
    C : float or "auto", default="auto"
        "auto" takes the value from 0.01 to 10 with the least held-out log loss, for each label.
    cv : int, float, splitter or list of (train, test), default=None
        None is three shuffled folds. Give rows that are in time order a `TimeSeriesSplit`.
    number, categorical, date, text, tags, vector, drop, bins, degree, cross, n_features
        As in `TableEncoder`.
    positive : label, default=None
        Of two classes, the one that `threshold`, `negative_rate`, scores and reasons refer to. None
        is the yes of a yes and a no, or else the later in numeric or alphabetical order.
    l1_ratio, tol, max_iter, class_weight, multi_class, threshold, fallback, at_least_one, \
negative_rate, solver, random_state, n_jobs
        As in `LogisticRegression`.

    Attributes
    ----------
    roles_ : dict
        As in `TableEncoder`.
    featurizer_ : TableFeaturizer
    coef_, intercept_, classes_, gap_, solver_, n_iter_, history_, C_, threshold_, validation_
        As in `LogisticRegression`.
    """

    C: float | str = "auto"
    l1_ratio: float = 0.0

    _auto_Cs = np.logspace(-2, 1, 7)

    def _featurize(self, X: Any, weights: np.ndarray | None) -> tuple[TableFeaturizer, Matrix]:
        featurizer, matrix = super()._featurize(X, weights)
        return featurizer, pack(matrix, self.n_jobs)
