"""What the classifiers of matrices share: scikit-learn's input rules, inference and export."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn import get_config, linear_model
from sklearn.base import BaseEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from fastlr.data.checks import pack
from fastlr.data.matrix import Matrix
from fastlr.estimators.base import Classifier
from fastlr.features.featurizer import Batches
from fastlr.features.identity import Identity
from fastlr.labels.counts import counted
from fastlr.labels.task import Task
from fastlr.predictor import Predictor
from fastlr.training.inference import Summary, summarise

# `pack` checks the values and copies them only if it must, so scikit-learn is told to do neither.
_AS_IT_IS = {"accept_sparse": True, "dtype": [np.float64, np.float32], "ensure_all_finite": False}


class _Input(BaseEstimator):
    """Takes the attributes that `validate_data` sets, so that a failed fit changes no model."""


@dataclass(eq=False, repr=False, kw_only=True)
class MatrixClassifier(Classifier):
    penalty: str | None = "deprecated"
    dual: bool = False
    fit_intercept: bool = True
    intercept_scaling: float = 1
    penalty_factor: Any = None
    bounds: Any = None
    verbose: int = 0

    has_offset_ = False
    _auto_Cs = np.logspace(-4, 4, 17)

    _takes = "matrix"

    def _suited(self, task: Task) -> Task:
        """The positive class is by default the second, as in scikit-learn."""
        suited = super()._suited(task)
        return replace(suited, positive=task.positive) if self.positive is None else suited

    def _featurize(self, X: Any, weights: np.ndarray | None) -> tuple[Identity, Matrix]:
        seen = _Input()
        if not (_is_plain(X) and X.shape[0] and X.shape[1]):
            try:
                X = validate_data(seen, X, **_AS_IT_IS)
            except ValueError as error:
                if not any(isinstance(cell, str) for cell in np.asarray(X, object).flat):
                    raise
                advice = "use TextClassifier for texts, TableClassifier for tables"
                raise ValueError(f"{str(error)[:100]}. X must hold numbers: {advice}") from None
        return Identity(X.shape[1], _names(seen)), pack(X, self.n_jobs)

    def _fit_featurizer(self, batches: Batches, n_jobs: int) -> Identity:
        return Identity(next(iter(batches())).data.shape[1])

    def _describe_input(self, predictor: Predictor) -> None:
        self.__dict__.pop("feature_names_in_", None)
        _describe(self, predictor.featurizer)

    def _input(self, X: Any, featurizer: Any) -> Any:
        if _is_plain(X) and featurizer.column_names is None and X.shape[1] == featurizer.n_columns:
            return X
        seen = _describe(type(self)(), featurizer)  # of this type, as messages name it
        X = X.to_scipy() if isinstance(X, Matrix) else X
        return validate_data(seen, X, reset=False, ensure_min_samples=0, **_AS_IT_IS)

    def _one_row(self, row: Any, featurizer: Any) -> Any:
        if isinstance(row, dict) or hasattr(row, "to_dict") and np.ndim(row) == 1:
            row = [row[name] for name in featurizer.column_names or row.keys()]
        if np.ndim(row) == 1:
            row = row.reshape(1, -1) if issparse(row) else np.array([row], np.float64)
            featurizer = Identity(featurizer.n_columns)
        return self._input(row, featurizer)

    @property
    def alpha_(self) -> Any:
        return 1 / self.C_

    def _named_penalty(self, l1_ratios: Any, parameter: str) -> Any:
        """The l1 ratios that scikit-learn's older `penalty=` stands for."""
        if self.penalty == "elasticnet" and l1_ratios is None:
            raise ValueError(f'{parameter} must be given when penalty is "elasticnet"')
        if self.penalty not in ("l1", "l2"):
            return 0.0 if l1_ratios is None else l1_ratios
        ratio = float(self.penalty == "l1")
        if l1_ratios is not None and not np.isin(l1_ratios, (0, ratio)).all():
            warnings.warn(f'{parameter} is ignored, as penalty is "{self.penalty}"', stacklevel=6)
        return ratio

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix. Model files are sparse either way."""
        self.predictor_  # noqa: B018  (raises unless fitted)
        arrays = get_config().get("sparse_interface") == "sparray"
        self.coef_ = (csr_array if arrays else csr_matrix)(self.coef_)
        self.intercept_ = np.array(self.intercept_)  # a view would keep the dense array alive
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again."""
        predictor = self.predictor_
        self.predictor_ = replace(predictor, coefficients=np.asarray(predictor.coefficients))
        return self

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        alpha: float = 0.05,
        *,
        trials: Any = None,
    ) -> Summary:
        """Standard errors, Wald tests and `1 - alpha` confidence limits of an unpenalised fit.

        The arguments are those that `fit` was given. Weights count as repeats of their rows.
        """
        predictor = self.predictor_
        if reason := self._why_no_inference():
            raise ValueError(f"summary does not apply: {reason}")
        y = counted(y, trials)
        rows = self._known_rows(X, y, sample_weight, offset, predictor.task, predictor.featurizer)
        slack = max(self.tol, self.__dict__.get("gap_", 0.0))
        return summarise(predictor, rows, self.fit_intercept, slack, alpha)

    def _why_no_inference(self) -> str | None:
        unweighed = self.penalty_factor is not None and not np.any(self.penalty_factor)
        if not (unweighed or np.all(self.__dict__.get("C_", 1) == np.inf)):
            return (
                "a penalty shrinks the coefficients, so their standard errors and p-values would "
                "mislead; fit with C=numpy.inf"
            )
        for name in ("bounds", "class_weight", "negative_rate"):
            if getattr(self, name) is not None:
                return f"{name} makes the fit other than plain maximum likelihood; fit without it"
        return None

    def to_sklearn(self) -> Any:
        """The same model as scikit-learn's `LogisticRegression`, or `OneVsRestClassifier` of them.

        Raises ValueError for what those cannot hold: a moved threshold, an offset, lists of labels.
        """
        predictor = self.predictor_
        usual = predictor.task.checked_threshold(None)
        if np.any(predictor.threshold != usual) or predictor.task.at_least_one:
            raise ValueError(
                "scikit-learn's classes have no threshold; export with threshold_ = None, and "
                "apply yours to the probabilities"
            )
        if self.has_offset_ or predictor.task.lists:
            lacking = "an offset" if self.has_offset_ else "lists of labels; fit a 0/1 matrix"
            raise ValueError(f"scikit-learn's LogisticRegression has no equivalent of {lacking}")
        if predictor.task.binary or predictor.task.softmax:
            return self._exported(predictor, slice(None), predictor.classes)
        lanes = range(len(predictor.classes))
        models = [self._exported(predictor, slice(k, k + 1), np.arange(2)) for k in lanes]
        model = OneVsRestClassifier(linear_model.LogisticRegression(**models[0].get_params()))
        example = predictor.classes if predictor.task.exclusive else np.eye(len(lanes), dtype=int)
        model.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(example)
        model.estimators_, model.classes_ = models, predictor.classes.copy()
        return _describe(model, predictor.featurizer)

    def _exported(self, predictor: Predictor, lanes: slice, classes: np.ndarray) -> Any:
        C, l1_ratio = (
            float(np.broadcast_to(self.__dict__.get(name, default), self.coef_.shape[:1])[lanes][0])
            for name, default in (("C_", 1.0), ("l1_ratio_", 0.0))
        )
        known = linear_model.LogisticRegression().get_params()
        penalty: dict[str, Any] = {"alpha": 1 / C} if "alpha" in known else {"C": C}  # from 1.10
        if l1_ratio or known.get("penalty") != "l2":
            penalty["l1_ratio"] = l1_ratio
        if l1_ratio and known.get("penalty") == "l2":  # before 1.8, l1_ratio alone is ignored
            penalty["penalty"] = "elasticnet"
        model = linear_model.LogisticRegression(
            **penalty,
            fit_intercept=self.fit_intercept,
            class_weight=self.class_weight if lanes == slice(None) else None,
            solver="saga" if l1_ratio else "lbfgs",
        )
        coefficients = predictor.coefficients[:, lanes] * predictor.logit_scale
        model.coef_, model.intercept_ = coefficients[:-1].T.copy(), predictor.intercepts[lanes]
        model.classes_ = classes.copy()
        model.n_iter_ = np.array([max(len(self.__dict__.get("history_", ())) - 1, 0)], np.int32)
        return _describe(model, predictor.featurizer)


def _names(seen: _Input) -> list[str] | None:
    return list(seen.feature_names_in_) if hasattr(seen, "feature_names_in_") else None


def _describe(model: Any, identity: Any) -> Any:
    """Give a model scikit-learn's attributes for these columns."""
    vars(model)["n_features_in_"] = identity.n_columns
    if identity.column_names is not None:
        vars(model)["feature_names_in_"] = np.array(identity.column_names, object)
    return model


def _is_plain(X: Any) -> bool:
    """Whether `X` is a matrix of real numbers that `pack` takes as it is."""
    if type(X) in (np.ndarray, csr_matrix) or issparse(X):
        return bool(len(X.shape) == 2 and X.dtype.kind in "biuf")
    return isinstance(X, Matrix)
