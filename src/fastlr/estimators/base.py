"""What the classifiers share in fitting: parameters to a recipe, and its result to attributes."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning

from fastlr.data.block import Block
from fastlr.data.design import MemoryDesign
from fastlr.data.matrix import Matrix
from fastlr.estimators import parameters
from fastlr.estimators.fitted import FittedClassifier
from fastlr.estimators.splitters import listed_splits
from fastlr.features.featurizer import Batches, Featurizer
from fastlr.labels.counts import counted, origins, raw_weights, with_features
from fastlr.labels.task import Task
from fastlr.solvers.fit import Fit, Settings
from fastlr.support.errors import InputError, Option, Worded
from fastlr.support.rules import is_real
from fastlr.training.folds import Holdout, group_places, time_places
from fastlr.training.pipeline import Recipe, Trained, train
from fastlr.training.search import Grid
from fastlr.training.shuffling import strata
from fastlr.training.splits import Listed

# 16 GB, of which a fit needs a few copies.
MOST_COEFFICIENTS = 2**31


class Unfinished(Worded, ConvergenceWarning):
    pass


class _Defaults:
    """The parameters that only some classifiers have, at the values that the others go by."""

    C: Any = None
    l1_ratio: Any = 0.0
    calibrate = False
    fit_intercept = True
    penalty_factor: Any = None
    bounds: Any = None
    verbose = 0
    _auto_Cs: ClassVar[np.ndarray]
    _usual_C: ClassVar[float | None] = None  # what C=None starts from, where that is allowed


class Data(NamedTuple):
    """The training rows with their own weights, before anything is learnt from the labels."""

    task: Task
    featurizer: Featurizer
    design: MemoryDesign
    origins: np.ndarray | None = None  # the given row behind each, if counts have made more rows

    @property
    def n_given(self) -> int:
        return self.design.shape.n_rows if self.origins is None else int(self.origins.max()) + 1

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each given row, one for each row of the design."""
        return values if self.origins is None else values[self.origins]


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(_Defaults, FittedClassifier):
    """The fields are the parameters that all classifiers have. Subclasses fit the featuriser."""

    tol: float = 1e-4
    max_iter: int | None = None
    solver: str = "auto"
    class_weight: Any = None
    multi_class: str = "auto"
    positive: Any = None
    threshold: Any = None
    fallback: Any = None
    at_least_one: bool = False
    negative_rate: float | None = None
    cv: Any = None
    random_state: Any = None
    n_jobs: int | None = None

    def _featurize(self, X: Any, weights: np.ndarray | None) -> tuple[Featurizer, Matrix]:
        """The featuriser of `X`, and the matrix that it makes of it."""
        raise NotImplementedError

    def _fit_featurizer(self, batches: Batches, n_jobs: int) -> Featurizer:
        """The same featuriser, from rows that come in batches whenever they are called for."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        trials: Any = None,
        groups: Any = None,
        time: Any = None,
        validation: Any = None,
    ) -> Self:
        """Fit all the rows of `X`.

        With `trials`, `y` counts the successes among them. Rows of one of the `groups` are held out
        together. With `time`, a date or a number for each row, those held out are later than those
        trained on. `validation=(X, y[, sample_weight[, offset[, trials]]])` is used in place of
        `cv`, and never trained on.
        """
        data = self._data(X, counted(y, trials), sample_weight)
        return self._fit(data, groups=groups, time=time, validation=validation)

    def _data(self, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> Data:
        """The checked rows and their features. The model is left as it was."""
        self._check()
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        task, targets = Task.find(y, self.multi_class)
        return self._featurized(X, self._suited(task), targets, sample_weight, offset)

    def _check(self) -> None:
        parameters.check(self.__dict__ | ({"C": self._C} if self._usual_C else {}))

    @property
    def _C(self) -> Any:
        return self._usual_C if self.C is None else self.C

    def _suited(self, task: Task) -> Task:
        """With its positive class and its answers, once the parameters are known to suit it."""
        parameters.check_task(self, task)
        task = replace(task, fallback=self.fallback, at_least_one=bool(self.at_least_one))
        return task.with_positive(self.positive)

    def _featurized(self, X: Any, task: Task, targets: Any, weights: Any, offset: Any) -> Data:
        weights = _row_weights(weights, targets)
        labels = checked_labels(task, targets, weights, offset)
        featurizer, matrix = self._featurize(X, raw_weights(targets, weights))
        if matrix.n_columns * task.n_lanes > MOST_COEFFICIENTS:
            raise InputError(
                f"{matrix.n_columns:,} features for each of {task.n_lanes:,} classes are "
                f"over {MOST_COEFFICIENTS:,} coefficients; use fewer, as with ",
                Option("n_features", ...),
            )
        block = with_features(labels, targets, matrix, places=featurizer.times(X))
        return Data(task, featurizer, MemoryDesign(block, self.n_jobs), origins(targets))

    def _fit(
        self, data: Data, *, groups: Any, time: Any, validation: Any, scored: bool = False
    ) -> Self:
        """With `scored`, rows are held out even if no choice needs them."""
        design, recipe = self._placed(data, groups, time), self._recipe(data.task)
        if validation is not None:
            holdout = Holdout(validation=self._validation_rows(data, validation))
        elif self.cv is None or is_real(self.cv):
            holdout = parameters.holdout(self, groups is not None, time is not None, scored)
            holdout = replace(holdout, counted=data.origins is not None)
        elif time is None:
            y = strata(design.block, data.task)[: data.n_given]
            splits = listed_splits(self.cv, np.empty((len(y), 0)), y, groups)
            holdout = Holdout(splits=[Listed(*map(data.spread, each)) for each in splits])
        else:
            raise ValueError("time= makes its own folds; give cv as a number, or leave it out")
        self._adopt(train(recipe, data.featurizer, holdout, design), recipe.settings)
        return self

    def _placed(self, data: Data, groups: Any, time: Any = None) -> MemoryDesign:
        """The rows with their groups or times, if they have any."""
        if groups is None and time is None:
            return data.design
        block, name = data.design.block, "groups" if time is None else "time"
        places = group_places(np.asarray(groups)) if time is None else time_places(time)
        if places.shape != (data.n_given,):
            raise ValueError(f"{name} has shape {places.shape}; expected ({data.n_given},)")
        return MemoryDesign(replace(block, places=data.spread(places)), self.n_jobs)

    def _validation_rows(self, data: Data, given: Any) -> MemoryDesign:
        if not isinstance(given, tuple | list) or not 2 <= len(given) <= 5:
            raise ValueError("validation must be (X, y[, sample_weight[, offset[, trials]]])")
        X, y, sample_weight, offset, trials = (*given, None, None, None)[:5]
        y = counted(y, trials)
        if offset is None and data.design.block.offsets is not None:
            raise ValueError("validation needs its own offset: (X, y, sample_weight, offset)")
        rows = self._known_rows(X, y, sample_weight, offset, data.task, data.featurizer)
        if not rows.shape.n_rows:
            raise ValueError("the validation set has no rows")
        return rows

    def _known_rows(
        self, X: Any, y: Any, weights: Any, offset: Any, task: Task, featurizer: Featurizer
    ) -> MemoryDesign:
        """Labelled rows, in the terms of a task and a featuriser that have been fitted."""
        targets = task.encode(y)
        labels = checked_labels(task, targets, _row_weights(weights, targets), offset)
        matrix = featurizer.transform(self._input(X, featurizer), self.n_jobs)
        return MemoryDesign(with_features(labels, targets, matrix), self.n_jobs)

    def _penalty(self) -> tuple[float, float, Grid | None]:
        """C and l1_ratio, and the grid from which to choose them instead, if there is one."""
        return self._given_penalty(self.l1_ratio or 0)

    def _given_penalty(self, l1_ratio: float) -> tuple[float, float, Grid | None]:
        l1_ratio = float(l1_ratio)
        if self.C == "auto":
            return 1.0, l1_ratio, Grid(self._auto_Cs, np.array([l1_ratio]), adaptive=True)
        return float(self._C), l1_ratio, None

    def _start(self) -> np.ndarray | None:
        return None

    def _recipe(self, task: Task) -> Recipe:
        (C, l1_ratio, grid), seed = self._penalty(), self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        settings = Settings(
            C=C,
            l1_ratio=l1_ratio,
            penalty_factor=self.penalty_factor,
            bounds=self.bounds,
            fit_intercept=bool(self.fit_intercept),
            tol=float(self.tol),
            max_iter=self.max_iter,
            solver="auto" if self.solver in parameters.SKLEARN_SOLVERS else self.solver,
            seed=int(seed or 0),
        )
        return Recipe(
            task=task,
            settings=settings,
            grid=grid,
            class_weight=self.class_weight,
            negative_rate=self.negative_rate,
            calibrate=self.calibrate,
            lower_C=self._usual_C is not None and self.C is None,
            threshold=self.threshold,
            start=self._start(),
        )

    def _adopt(self, trained: Trained, settings: Settings) -> None:
        """Become a fitted model."""
        self.predictor_, fit = trained.predictor, trained.fit
        self.__dict__.update(
            C_=trained.C,
            l1_ratio_=trained.l1_ratio,
            n_iter_=np.array([fit.n_iter], np.int32),
            gap_=fit.gap,
            solver_=fit.solver,
            history_=fit.history,
            validation_=trained.validation,
        )
        if self.verbose:
            for step, (solver, value, gap, time) in enumerate(fit.history.tolist()):
                print(f"{step:4} {solver:<12} objective {value:.9g}  gap {gap:.1e}  {time:.3f} s")
        warn_if_unfinished(fit, settings)


def warn_if_unfinished(fit: Fit, settings: Settings) -> None:
    if fit.separable:
        warning = Unfinished(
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
        stopped = f"the fit stopped at a gap of {fit.gap:.1e}, above "
        warning = Unfinished(stopped, Option("tol", settings.tol), f": {cause}")
    warnings.warn(warning, stacklevel=5)


def _row_weights(weights: Any, targets: Any) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.asarray(weights, np.float64)
    return weights if weights.ndim else np.full(targets.shape[0], weights)


def checked_labels(task: Task, targets: Any, weights: Any, offset: Any) -> Block:
    """Labels, weights and offsets, checked before any time is spent on features."""
    block = task.block(targets, weights=weights, offsets=offset)
    if weights is not None and not weights.any():
        raise InputError(Option("sample_weight"), " is zero for every row")
    return block
