"""The drop-in for scikit-learn's `LogisticRegressionCV`."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from fastlr.data.block import Block
from fastlr.estimators.base import Data, warn_if_unfinished
from fastlr.estimators.matrices import MatrixClassifier
from fastlr.estimators.scorers import LOG_LOSS, fold_scorer, scorer_for
from fastlr.estimators.splitters import listed_splits
from fastlr.metrics.outcomes import Outcomes
from fastlr.support.rules import is_real
from fastlr.training.folds import Holdout, split
from fastlr.training.pipeline import Pipeline, Recipe
from fastlr.training.record import Record
from fastlr.training.search import Best, Fold, Grid, refit, search
from fastlr.training.shuffling import strata
from fastlr.training.splits import Listed

# The non-zeros of the folds' paths that a model keeps. More are found again if they are read.
MOST_KEPT_COEFFICIENTS = 2**20


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(MatrixClassifier):
    """`LogisticRegression` with C and l1_ratio chosen by cross-validation.

    Under one-vs-all each label has its own choice, and the scorer sees one label at a time.

    Parameters
    ----------
    Cs : int or list of floats, default=10
        A count stands for that many values from 1e-4 to 1e4, evenly spaced in their logarithm.
    alphas : int or list of floats, default=10
        1 / Cs, as in scikit-learn 1.10. Give one or the other.
    l1_ratios : list of floats, default=(0.0,)
    cv : int, float, splitter or list of (train, test), default=None
        None or a count gives scikit-learn's stratified folds, five by default, in the rows' order.
    scoring : str or callable, default="neg_log_loss"
        Any scikit-learn scorer; None is accuracy. `score` uses it too.
    refit : bool, default=True
        If false, the model is the mean of each fold's best, and `gap_` the worst of theirs.
    use_legacy_attributes : False
        Only scikit-learn's newer layout of the attributes is offered.
    others
        As in `LogisticRegression`.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float, or an array with one for each one-vs-all label
    Cs_, alphas_, l1_ratios_ : array
    scores_ : array of folds × l1_ratios × Cs, and under one-vs-all × labels
    n_iter_ : array of folds × l1_ratios × Cs
    coefs_paths_ : array of folds × l1_ratios × Cs × rows of `coef_` × (features + intercept)
        Built when it is read.
    others
        As in `LogisticRegression`.
    """

    Cs: Any = 10
    alphas: Any = 10
    l1_ratios: Any = (0.0,)
    scoring: Any = LOG_LOSS
    refit: bool = True
    use_legacy_attributes: bool = False

    # Repeats the fit, for paths too large to keep. It holds the training rows, and is never saved.
    _again = None  # type: Any

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> Self:
        """`params` may be `groups` and, with metadata routing on, whatever is requested."""
        if "trials" in params:
            raise TypeError(
                'LogisticRegressionCV takes no trials; LogisticRegression(C="auto") does'
            )
        to_split, to_score = self._routed("fit", sample_weight, params)
        data = self._data(X, y, sample_weight, offset)
        recipe = self._recipe(data.task)
        splits = self._splits(data, X, to_split, recipe.settings.seed)
        pipeline = Pipeline(recipe, data.featurizer, data.design)
        folds, record, best = self._search(X, pipeline, splits, to_score, MOST_KEPT_COEFFICIENTS)
        whole = pipeline.prepared(data.design)
        if self.refit:
            choice = refit(whole.design, whole.unsampled, recipe.settings, best, best.coefficients)
        else:
            choice = record.averaged()
        self._adopt(pipeline.finish(whole, choice, folds, best.margins), recipe.settings)
        if record.unfinished and choice.fit.converged:
            warn_if_unfinished(record.unfinished, recipe.settings)
        self.has_offset_ = offset is not None
        self.Cs_, self.l1_ratios_ = record.grid.Cs, record.grid.l1_ratios
        self.scores_, self.n_iter_ = record.scores, record.n_iter
        self.sparse_paths_ = record.paths()
        self._again = None
        if self.sparse_paths_ is None:
            twin, given = type(self)(**self.get_params(deep=False)), (y, sample_weight, offset)
            self._again = partial(twin._repeat, X, given, recipe, splits, to_score)
        return self

    def _penalty(self) -> tuple[float, float, Grid]:
        if self.penalty is None:
            raise ValueError("penalty=None leaves nothing to choose; put numpy.inf among the Cs")
        Cs, alphas = self.Cs, self.alphas
        if not (is_real(alphas) and alphas == 10):
            if not (is_real(Cs) and Cs == 10):
                raise ValueError("give Cs or alphas, which are 1 / Cs, but not both")
            Cs = alphas if is_real(alphas) else [1 / each if each else np.inf for each in alphas]
        Cs = np.logspace(-4, 4, Cs) if is_real(Cs) else Cs
        l1_ratios = self._named_penalty(self.l1_ratios, "l1_ratios")
        return 1.0, 0.0, Grid(np.array(Cs, np.float64), np.array(l1_ratios, np.float64, ndmin=1))

    def _splits(self, data: Data, X: Any, to_split: dict, seed: int) -> list[Listed]:
        cv, block, task = 5 if self.cv is None else self.cv, data.design.block, data.task
        groups, y = to_split.get("groups"), strata(block, task)
        if not is_real(cv):
            y = task.classes[y] if task.exclusive else y
            return listed_splits(cv, X, y, **to_split)
        if cv < 1 or groups is not None:
            holdout = Holdout(cv=cv, places=None if groups is None else "groups")
            design, splits = split(holdout, self._placed(data, groups), task, data.featurizer, seed)
            placed = design.gathered(Block.without_columns)
            return [Listed(*each.counts(placed)) for each in splits]
        rows = np.flatnonzero(block.row_weights)  # a row with no weight takes no place in a fold
        if self.cv is None:  # fewer folds where no class has the rows for five
            cv = int(np.clip(np.bincount(y[rows]).max() if task.exclusive else len(rows), 2, cv))
        splitter = (StratifiedKFold if task.exclusive else KFold)(cv)
        folds = [(rows[train], rows[held]) for train, held in splitter.split(rows, y[rows])]
        return listed_splits(folds, X, y)

    def _search(
        self, X: Any, pipeline: Pipeline, splits: list[Listed], to_score: dict, room: float
    ) -> tuple[list[Fold], Record, Best]:
        recipe, folds = pipeline.recipe, pipeline.folds(Holdout(splits=splits))
        if not 0 < len(folds) == len(splits):
            raise ValueError("cv leaves a fold no rows with weight to train on or to hold out")
        assert recipe.grid is not None
        judges = [
            fold_scorer(self.scoring, X, pipeline, fold.held, each.held > 0, to_score)
            for fold, each in zip(folds, splits, strict=True)
        ]
        record = Record(recipe.grid, judges, room, keep_each_best=not self.refit)
        best = search(folds, recipe.settings, recipe.grid, record.judge)
        if np.isnan(best.scores).all():
            raise ValueError(
                f"scoring={self.scoring!r} is undefined on every fold; use fewer folds"
            )
        return folds, record, best

    def _repeat(
        self, X: Any, given: tuple, recipe: Recipe, splits: list[Listed], to_score: dict
    ) -> Record:
        data = self._data(X, *given)
        pipeline = Pipeline(recipe, data.featurizer, data.design)
        return self._search(X, pipeline, splits, to_score, np.inf)[1]

    @property
    def alphas_(self) -> np.ndarray:
        return 1 / self.Cs_

    @property
    def coefs_paths_(self) -> np.ndarray:
        size, lanes = self.predictor_.coefficients.shape
        paths = self.sparse_paths_
        if paths is None:
            if self._again is None:
                raise AttributeError("coefs_paths_ was too large to be saved; fit again to read it")
            record = self._again()
            if not np.allclose(record.scores, self.scores_, equal_nan=True):
                raise AttributeError("coefs_paths_ needs the training data, which has been changed")
            paths = record.paths()
        assert paths is not None
        dense = np.zeros((*self.n_iter_.shape, size, lanes))
        dense.put(paths["places"], paths["values"])
        return dense.swapaxes(-1, -2)[..., : size - (not self.fit_intercept)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_again"}

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> float:
        """By `scoring`: the negative log loss, unless that was changed."""
        predictor, logits = self._logits(X, offset)
        to_score = self._routed("score", sample_weight, params)[1]
        if self.scoring == LOG_LOSS:
            outcomes = Outcomes.checked(predictor.task, logits, y, sample_weight)
            return -float(outcomes.mean(outcomes.row_losses()))
        return scorer_for(self.scoring, predictor.task)(predictor, logits, X, y, to_score)

    def _routed(self, method: str, sample_weight: Any, params: dict) -> tuple[dict, dict]:
        """The splitter's arguments, and the scorer's."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not get_config()["enable_metadata_routing"]:
            if strangers := set(params) - ({"groups"} if method == "fit" else set()):
                raise ValueError(
                    f"{method} takes {min(strangers)} only with "
                    "sklearn.set_config(enable_metadata_routing=True)"
                )
            return params, weights
        routed = process_routing(self, method, **weights, **params)
        to_split = routed["splitter"]["split"] if method == "fit" else {}
        return to_split, routed["scorer"]["score"] if callable(self.scoring) else weights

    def get_metadata_routing(self) -> MetadataRouter:
        """A scorer given by name always gets the weights; a callable one what it requests."""
        router = MetadataRouter(owner=self).add_self_request(self)
        splitting = MethodMapping().add(caller="fit", callee="split")
        router.add(splitter=self.cv, method_mapping=splitting)
        if callable(self.scoring):
            both = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=self.scoring, method_mapping=both.add(caller="score", callee="score"))
        return router
