"""From a table of numbers, categories, dates and text to a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.data.checks import pack
from fastlr.data.design import Design
from fastlr.data.matrix import Matrix
from fastlr.estimators.base import Classifier
from fastlr.estimators.table_encoder import TableInput
from fastlr.features.table import TableFeaturizer, TableOptions
from fastlr.features.table.roles import resolve
from fastlr.labels.counts import counted
from fastlr.labels.task import Task
from fastlr.predictor import effects
from fastlr.support.errors import InputError, Option
from fastlr.support.rules import Rule, check, is_whole
from fastlr.training.inference import Summary, summarise
from fastlr.training.pipeline import Pipeline, Recipe
from fastlr.training.tables.inference import in_own_terms
from fastlr.training.tables.pipeline import TablePipeline

RULES: dict[str, Rule] = {
    "pairs": (
        lambda v: is_whole(v) or (isinstance(v, str) and v == "auto"),
        '"auto", or 0 or more',
    ),
    "monotone": (
        lambda v: (
            v is None or (isinstance(v, Mapping) and all(way in (1, -1) for way in v.values()))
        ),
        "a dict from column to 1 or -1",
    ),
}


@dataclass(eq=False, repr=False, kw_only=True)
class TableClassifier(TableInput, Classifier):
    """Logistic regression on smooth effects of a table's columns, and on pairs that it finds.

    A table is a pandas, Polars or Arrow table, a 2-D array, a list of dicts, or one row as a dict.
    Labels are one class for each row, lists of labels, or several 0/1 columns (one-vs-all).

    Parameters
    ----------
    C : float or "auto", default="auto"
        "auto" learns a strength for each column and pair, and `C_` multiplies them all. A number is
        one fit with one penalty, and no automatic pairs.
    smooth : bool, default=True
        False gives the features of `TableEncoder`, and "auto" then takes the one C with the least
        held-out log loss. So do `bins=0` and an L1 term.
    pairs : "auto" or int, default="auto"
        The most pairs of columns to find, beside those in `cross`.
    monotone : dict, default=None
        1 for each number whose effect may only rise, and -1 for each whose effect may only fall.
    cv : int, float, splitter or list of (train, test), default=None
        The rows that `validation_` is scored on, which have no part in the strengths and pairs of
        the model that is scored. None is a fifth of the rows or, if they are few, three folds.
    number, categorical, date, text, tags, vector, drop, bins, degree, cross, n_features, \
ngram_range, char_grams, min_df
        As in `TableEncoder`. A smooth effect has up to twice `bins` pieces, and at most 64.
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
    smooth: bool = True
    pairs: int | str = "auto"
    monotone: Mapping[Any, int] | None = None

    _auto_Cs = np.logspace(-2, 1, 7)

    def _options(self) -> TableOptions:
        options = TableOptions.of(self)
        return replace(options, smooth=bool(self.smooth and options.bins > 1 and not self.l1_ratio))

    def _suited(self, task: Task) -> Task:
        check(vars(self), RULES)
        options = self._options()
        if self.pairs not in ("auto", 0) and not (options.smooth and self.C == "auto"):
            needs = Option("C", "auto"), ", ", Option("smooth", True), ", bins and no L1 term"
            raise InputError(Option("pairs"), " are found only with ", *needs)
        if self.monotone and task.softmax:
            advice = " does not apply to softmax; use ", Option("multi_class", "ovr")
            raise InputError(Option("monotone"), *advice)
        if self.monotone and (options.degree > 1 or (options.bins > 1 and not options.smooth)):
            ways = ", and either smooth effects with no L1 term or ", Option("bins", 0)
            raise InputError(Option("monotone"), " needs ", Option("degree", 1), *ways)
        return super()._suited(task)

    def _recipe(self, task: Task) -> Recipe:
        return replace(super()._recipe(task), pipeline=self._pipeline)

    def _pipeline(self, recipe: Recipe, featurizer: Any, design: Design) -> Pipeline:
        sign = 1 if recipe.task.positive else -1  # the one lane is the later class's logit
        header, given = list(featurizer.roles), self.monotone or {}
        return TablePipeline(
            recipe,
            featurizer,
            design,
            smooth=self._options().smooth,
            pairs=inf if isinstance(self.pairs, str) else self.pairs,
            monotone={resolve(column, header): sign * way for column, way in given.items()},
        )

    def _featurize(self, X: Any, weights: np.ndarray | None) -> tuple[TableFeaturizer, Matrix]:
        featurizer, matrix = super()._featurize(X, weights)
        return featurizer, pack(matrix, self.n_jobs)

    def importances(self, label: Any = None) -> dict[str, float]:
        """Each column's and pair's weight in the model, largest first.

        It is the mean size of its share in `explain`, over the training rows and, unless `label`
        names one, over several classes.
        """
        return effects.importances(self.predictor_, label)

    def effect(self, column: str, other: str | None = None, *, label: Any = None) -> pa.Table:
        """The values of a column, or of a pair, and each one's `share` of the logit.

        A null stands for a missing value. With several classes there is a `share_<class>` for
        each, unless `label` names one. A date's parts are named as in "when hour".
        """
        found = effects.effect(
            self.predictor_, [column, *([] if other is None else [other])], label
        )
        headings = [f"share_{each}" for each in found.labels] if found.labels[1:] else ["share"]
        arrays = [pa.array(each, from_pandas=True) for each in (*found.values, *found.shares.T)]
        return pa.table(arrays, names=[*found.names, *headings])

    def summary(
        self, X: Any, y: Any, sample_weight: Any = None, alpha: float = 0.05, *, trials: Any = None
    ) -> Summary:
        """Odds ratios, tests and `1 - alpha` limits of a fit with `C=numpy.inf` and `bins=0`.

        The arguments are those that `fit` was given. A number's odds ratio is for one of its own
        units, and a level's is against the first level of its category.
        """
        predictor = self.predictor_
        if not (np.all(vars(self)["C_"] == inf) and self.bins <= 1):
            needs = Option("C", inf), " and ", Option("bins", 0)
            raise InputError("summary is for a plain maximum-likelihood fit, with ", *needs)
        for name in ("monotone", "class_weight", "negative_rate"):
            if getattr(self, name):
                raise InputError("summary does not apply to a fit with ", Option(name))
        y, task = counted(y, trials), predictor.task
        rows = self._known_rows(X, y, sample_weight, None, task, predictor.featurizer)
        return summarise(
            *in_own_terms(predictor, rows), True, max(self.tol, vars(self)["gap_"]), alpha
        )
