"""How every classifier fits: labels to targets, rows to folds, parameters to a recipe."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning

from fastlr.data.block import Block
from fastlr.data.checks import pack
from fastlr.data.design import Design, MemoryDesign, labelled
from fastlr.data.matrix import Matrix
from fastlr.estimators import parameters
from fastlr.estimators.fitted import FittedClassifier
from fastlr.features.featurizer import Featurizer
from fastlr.labels.classes import encode, find_classes
from fastlr.predictor import Predictor
from fastlr.solvers.fit import Fit, Settings
from fastlr.training.folds import Split, from_splitter, shuffled, strata
from fastlr.training.pipeline import Recipe, Trained, train
from fastlr.training.search import Fold, Grid
from fastlr.training.weights import (
    class_totals,
    class_weighted,
    counted,
    sample_negatives,
    stand_in,
    take,
    weights_by_class,
)

# 16 GB, of which a fit needs a few copies.
MOST_COEFFICIENTS = 2**31


@dataclass
class Data:
    """The training rows with their own weights, before anything is learnt from the labels."""

    block: Block
    classes: np.ndarray
    kind: str
    featurizer: Featurizer | None
    feature_names: list[str] | None
    class_weights: np.ndarray | None


class Classifier(FittedClassifier):
    """Subclasses give `_featurized`, and have these parameters or leave them at these values."""

    C: Any
    l1_ratio: Any
    tol: float
    max_iter: int | None
    class_weight: Any
    multi_class: str
    cv: Any
    threshold: Any
    negative_rate: float | None
    solver: str
    random_state: Any
    calibrate = False
    fit_intercept = True
    penalty_factor: Any = None
    bounds: Any = None
    verbose = 0

    _auto_Cs: np.ndarray

    def _featurized(self, X: Any, weights: np.ndarray | None) -> tuple[Any, Any, list[str] | None]:
        """The matrix of `X`, the featuriser that made it, and its columns' names if it had any."""
        raise NotImplementedError

    def _adapted(self, data: Data, counts: np.ndarray | None) -> tuple[Block, Featurizer | None]:
        """All rows, and the featuriser, after learning what they can from the labels of some.

        `counts` says how often each row is among those; None is all of them, once.
        """
        return data.block, data.featurizer

    def _copies(self, data: Data) -> np.ndarray | None:
        """A number for each row, shared by rows that no default fold may part."""
        return None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: Any = None,
    ) -> Self:
        """Fit all the rows of `X`.

        Rows of one of the `groups` are held out together. `validation=(X, y[, sample_weight])` is
        used in place of `cv`, and never trained on.
        """
        return self._fit(X, y, sample_weight, None, groups, validation)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any, validation: Any
    ) -> Self:
        data = training_data(self, X, y, sample_weight, offset)
        recipe = recipe_for(self, data.classes, data.kind, data.class_weights)
        block, featurizer = self._adapted(data, None)
        design, unsampled = designs_for(self, data, block, recipe)
        if validation is not None:
            folds = [Fold(design, self._validation_rows(data, featurizer, validation), unsampled)]
        else:
            cuts = self._splits(parameters.wanted_cv(self), data, groups, recipe)
            folds = [self._fold(data, recipe, split) for split in cuts]
            # Where each fold has scaled the columns its own way, the dual is quicker from scratch.
            recipe = replace(recipe, cold_refit=block is not data.block and not self.l1_ratio)
        adopt(self, recipe, train(recipe, design, folds, unsampled), featurizer, data.feature_names)
        return self

    def _penalty(self) -> tuple[float, float, Grid | None]:
        """C and l1_ratio, and the grid from which to choose them instead, if there is one."""
        return self._given_penalty(self.l1_ratio or 0)

    def _given_penalty(self, l1_ratio: float) -> tuple[float, float, Grid | None]:
        l1_ratio = float(l1_ratio)
        if self.C == "auto":
            return 1.0, l1_ratio, Grid(self._auto_Cs, np.array([l1_ratio]), hasty=True)
        return float(self.C), l1_ratio, None

    def _start(self) -> np.ndarray | None:
        return None

    def _splits(self, cv: Any, data: Data, groups: Any, recipe: Recipe) -> list[Split]:
        n_rows = data.block.matrix.n_rows
        if cv is None:
            return []
        if groups is not None and np.shape(groups) != (n_rows,):
            raise ValueError(f"groups has shape {np.shape(groups)}; expected ({n_rows},)")
        if parameters.is_real(cv):
            together = self._copies(data) if groups is None else np.asarray(groups)
            return shuffled(data.block, data.kind, cv, recipe.settings.seed, together)
        arguments = np.empty((n_rows, 0)), strata(data.block, data.kind), groups
        return from_splitter(cv, n_rows, lambda splitter: splitter.split(*arguments))

    def _fold(self, data: Data, recipe: Recipe, split: Split) -> Fold:
        counts = np.bincount(split[0], minlength=data.block.matrix.n_rows)
        block, _ = self._adapted(data, counts)
        design, unsampled = designs_for(self, data, counted(block, counts), recipe)
        return Fold(design, take(block, split[1]), unsampled)

    def _validation_rows(self, data: Data, featurizer: Featurizer | None, given: Any) -> Block:
        if not isinstance(given, tuple | list) or not 2 <= len(given) <= 4:
            raise ValueError("validation must be (X, y), or (X, y, sample_weight[, offset])")
        X, y, sample_weight, offset = (*given, None, None)[:4]
        if offset is None and data.block.offsets is not None:
            raise ValueError("validation needs its own offset: (X, y, sample_weight, offset)")
        targets = encode(y, data.classes, data.kind)
        if not targets.shape[0]:
            raise ValueError("the validation set has no rows")
        block = unfeatured(targets, len(data.classes), data.kind, sample_weight, offset)
        return with_matrix(block, pack(self._transformed(X, data, featurizer), self.n_jobs))

    def _transformed(self, X: Any, data: Data, featurizer: Any) -> Any:
        return featurizer.transform(X, self.n_jobs)


def training_data(model: Classifier, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
    """The checked rows and their features. The model is left as it was."""
    parameters.check(model.__dict__)
    if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
    classes, kind, targets = find_classes(y, model.multi_class)
    block = unfeatured(targets, len(classes), kind, sample_weight, offset)
    parameters.check_task(model, kind, block.n_lanes)
    matrix, featurizer, names = model._featurized(X, block.weights)
    block = with_matrix(
        block, matrix if featurizer and featurizer.input == "text" else pack(matrix, model.n_jobs)
    )
    if block.matrix.n_columns * block.n_lanes > MOST_COEFFICIENTS:
        raise ValueError(
            f"{block.matrix.n_columns:,} features for each of {block.n_lanes:,} classes are "
            f"over {MOST_COEFFICIENTS:,} coefficients; use fewer, as with n_features="
        )
    class_weights = None
    if model.class_weight is not None:
        totals = class_totals(block, kind)
        class_weights = weights_by_class(model.class_weight, classes, totals)
    return Data(block, classes, kind, featurizer, names, class_weights)


def recipe_for(
    model: Classifier, classes: np.ndarray, kind: str, class_weights: np.ndarray | None
) -> Recipe:
    C, l1_ratio, grid = model._penalty()
    seed = model.random_state
    settings = Settings(
        C,
        l1_ratio,
        model.penalty_factor,
        model.bounds,
        bool(model.fit_intercept),
        float(model.tol),
        model.max_iter,
        "auto" if model.solver in parameters.SKLEARN_SOLVERS else model.solver,
        seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else int(seed or 0),
    )
    choices = grid, model.calibrate, model.threshold, class_weights, model._start()
    return Recipe(classes, kind, settings, *choices)


def designs_for(
    model: Classifier, data: Data, block: Block, recipe: Recipe
) -> tuple[MemoryDesign, Design | None]:
    """The rows to train on and, if their negatives are a sample, what stands for all."""
    block = class_weighted(block, data.kind, data.class_weights)
    if model.negative_rate is None or model.negative_rate == 1:
        return MemoryDesign(block, model.n_jobs), None
    random = np.random.default_rng(recipe.settings.seed)
    sample = sample_negatives(block, model.negative_rate, random)
    unsampled = stand_in(block, model.negative_rate, random)
    return MemoryDesign(sample, model.n_jobs), MemoryDesign(unsampled, model.n_jobs)


def adopt(
    model: Classifier,
    recipe: Recipe,
    trained: Trained,
    featurizer: Featurizer | None,
    feature_names: list[str] | None = None,
) -> None:
    """Make the model a fitted one."""
    fit, choices = trained.fit, (trained.logit_scale, trained.threshold, feature_names)
    model.predictor_ = Predictor(
        fit.coefficients, recipe.classes, recipe.kind, featurizer, *choices
    )
    model.__dict__.update(
        C_=trained.C,
        l1_ratio_=trained.l1_ratio,
        n_iter_=np.array([fit.n_iter], np.int32),
        gap_=fit.gap,
        solver_=fit.solver,
        history_=fit.history,
        validation_=trained.validation,
    )
    if model.verbose:
        for step, (solver, objective, gap, time) in enumerate(fit.history.tolist()):
            print(f"{step:4} {solver:<12} objective {objective:.9g}  gap {gap:.1e}  {time:.3f} s")
    warn_if_unfinished(fit, recipe.settings)


def warn_if_unfinished(fit: Fit, settings: Settings) -> None:
    if fit.separable:
        message = (
            "the classes are separable, so with no penalty there is no finite optimum and the "
            "coefficients' size is arbitrary; give a finite C"
        )
    elif fit.converged:
        return
    else:
        capped = settings.max_iter is not None and fit.n_iter >= settings.max_iter
        cause = "raise max_iter or leave it at None" if capped else "it could make no more progress"
        if not capped and settings.solver != "auto":
            cause += '; use solver="auto"'
        message = f"the fit stopped at a gap of {fit.gap:.1e}, above tol={settings.tol:g}: {cause}"
    warnings.warn(message, ConvergenceWarning, stacklevel=5)


def unfeatured(targets: Any, n_classes: int, kind: str, weights: Any, offset: Any) -> Block:
    """Labels, weights and offsets, checked before any time is spent on features."""
    n_rows = targets.shape[0]
    if weights is not None:
        weights = np.asarray(weights, np.float64)
        weights = weights if weights.ndim else np.full(n_rows, weights)
    softmax = n_classes if kind == "softmax" else None
    block = labelled(Matrix.without_columns(n_rows), targets, softmax, weights, offset)
    if weights is not None and not weights.any():
        raise ValueError("sample_weight is zero for every row")
    return block


def with_matrix(block: Block, matrix: Matrix) -> Block:
    if matrix.n_rows != block.matrix.n_rows:
        raise ValueError(f"X has {matrix.n_rows:,} rows, but y has {block.matrix.n_rows:,}")
    return Block(matrix, block.targets, block.n_lanes, block.weights, block.offsets)
