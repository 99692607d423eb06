"""The drop-in for scikit-learn's `LogisticRegression`."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from fastlr.estimators.matrices import MatrixClassifier
from fastlr.labels.counts import counted
from fastlr.predictor import Predictor
from fastlr.training.gaussian import gaussian_coefficients
from fastlr.training.search import Grid


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(MatrixClassifier):
    """Logistic regression on a dense or sparse matrix or a data frame, solved to a certified gap.

    It minimises `C·Σ weight·loss + Σ penalty_factor·(l1_ratio·|w| + (1 − l1_ratio)/2·w²)`, and
    never penalises the intercept. `y` holds two classes, several (softmax), or several labels for
    each row, as a 0/1 matrix or as lists (one-vs-all).

    Parameters
    ----------
    C : float or "auto", default=1.0
        The weight of the loss against the penalty; `numpy.inf` is no penalty. "auto" takes the
        value from 1e-4 to 1e4 with the least held-out log loss, for each one-vs-all label.
    alpha : float, default=1.0
        1 / C, as in scikit-learn 1.10; 0 is no penalty. Give one or the other.
    l1_ratio : float, default=0.0
        0 is L2, 1 is L1, and between them is the elastic net.
    tol : float, default=1e-4
        The most that the objective may be above its optimum, as a share of it.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", default=None
        Multiplies each row's weight. It moves the probabilities away from the true rates.
    solver : str, default="auto"
        Or one of "dual-cd", "newton", "cholesky", "prox-newton", "gradient-descent",
        "conjugate-gradient" and "l-bfgs". scikit-learn's names mean "auto".
    max_iter : int, default=None
        None goes on until `tol` is met or no progress is left.
    multi_class : {"auto", "ovr"}, default="auto"
        "ovr" fits exclusive classes one against the rest, and not by softmax.
    penalty_factor : array with one number for each column, default=None
        0 leaves a column unpenalised.
    bounds : (lower, upper), default=None
        On the coefficients: each is None, a number, or one for each column. Not for softmax.
    positive : label, default=None
        Of two classes, the one that `threshold`, `negative_rate`, scores and reasons refer to. None
        is `classes_[1]`, which `coef_` and `decision_function` always refer to.
    threshold : float, "f1", "micro_f1", ("precision", p) or ("recall", r), default=None
        The probability from which `predict` says yes, or a target to meet on held-out rows. Of
        several classes, the likeliest must reach it. "micro_f1" is shared by several labels.
    fallback : label, default=None
        Of several classes, what `predict` gives where none reaches the threshold.
    at_least_one : bool, default=False
        Of several labels, give a row its likeliest if none reaches the threshold.
    negative_rate : float, default=None
        Train on this share of the rows that have no positive label. Probabilities stay true.
    cv : int, float, splitter or list of (train, test), default=None
        The held-out rows: a number of shuffled, stratified folds, a share to hold out once, or
        your own folds. None holds rows out only if `C` or `threshold` needs them.
    warm_start : bool, default=False
        Start from the present `coef_` and `intercept_`.
    random_state : int or RandomState, default=None
        None is seed 0.
    n_jobs : int, default=None
        Threads; None is every permitted core.
    verbose : int, default=0
        Print `history_` after the fit.
    penalty, dual, intercept_scaling
        As in scikit-learn. The last two change nothing.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn, in float64.
    gap_ : float
        A bound on the objective's relative distance from its optimum; the worst label's. With
        unpenalised columns it is Newton's estimate of that distance.
    solver_ : str
        The method that finished the fit.
    history_ : record array
        The solver, objective, gap and time at the start and after each iteration.
    C_, alpha_, l1_ratio_ : float, or an array if chosen for each label
    positive_ : label, or None unless there are two classes
    threshold_ : float, an array with several labels, or None with several classes and no threshold
    validation_ : dict or None
        Scores on the held-out rows, if there were any.
    """

    penalty: str | None = field(default="deprecated", kw_only=False)
    C: float | str = 1.0
    alpha: float = 1.0
    l1_ratio: float | None = 0.0
    warm_start: bool = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        trials: Any = None,
        groups: Any = None,
        time: Any = None,
        validation: Any = None,
    ) -> Self:
        """Fit all the rows of `X`.

        `offset` is added to the logits: one for each row, or for each row and class. With `trials`,
        `y` counts the successes among them. Rows of one of the `groups` are held out together. With
        `time`, a date or a number for each row, those held out are later than those trained on.
        `validation=(X, y[, sample_weight[, offset[, trials]]])` is used in place of `cv`, and never
        trained on.
        """
        data = self._data(X, counted(y, trials), sample_weight, offset)
        self._fit(data, groups=groups, time=time, validation=validation)
        self.has_offset_ = offset is not None
        return self

    def _penalty(self) -> tuple[float, float, Grid | None]:
        if self.penalty is None:
            return np.inf, 0.0, None
        C, l1_ratio, grid = self._given_penalty(self._named_penalty(self.l1_ratio, "l1_ratio"))
        if self.alpha != 1 and self.C != 1:
            raise ValueError("give C or alpha, which is 1 / C, but not both")
        return C / self.alpha if self.alpha else np.inf, l1_ratio, grid

    def _start(self) -> np.ndarray | None:
        warm = self.warm_start and self.__sklearn_is_fitted__()
        return np.array(self.predictor_.coefficients) if warm else None

    @classmethod
    def from_gaussian_nb(cls, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Gaussian naive Bayes in which all classes share each column's variance.

        Its posterior is a logistic model, whose coefficients are here found in closed form.
        """
        model = cls()
        task, featurizer, design, _ = model._data(X, y, sample_weight)
        if not task.exclusive:
            raise ValueError("from_gaussian_nb needs exclusive classes, one for each row")
        block, matrix = design.block, design.block.matrix
        coefficients = gaussian_coefficients(
            matrix.values if matrix.indptr is None else csr_array(matrix.to_scipy()),
            classes=task.codes(block.targets),
            weights=block.row_weights,
            n_classes=len(task.classes),
        )
        coefficients = np.diff(coefficients) if task.binary else coefficients
        model.predictor_ = Predictor(coefficients, task, featurizer)
        model.solver_ = "gaussian-nb"
        return model
