"""What every classifier does once it is fitted. A `Predictor` does the work."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_consistent_length

from fastlr.data.sparse_weights import SparseWeights
from fastlr.estimators.saving import SaveMixin
from fastlr.features.featurizer import Featurizer
from fastlr.metrics.answers import known_labels
from fastlr.metrics.outcomes import Outcomes
from fastlr.predictor import explanations, shrinking, storage
from fastlr.predictor.predictor import Predictor
from fastlr.support.errors import Option
from fastlr.support.sizes import in_bytes
from fastlr.training.thresholds import as_target, thresholds

_BY_HAND = frozenset({"coef_", "intercept_", "classes_"})
# What describes the weights that a fit found, and so is not true of a shrunk model's.
_OF_THE_FIT = ("gap_", "history_", "validation_", "scores_", "coefs_paths_")


class FittedClassifier(SaveMixin, ClassifierMixin, BaseEstimator):
    """`coef_` and `intercept_` are views of the predictor's array, so edits in place take effect.

    Once one is assigned, the predictor is instead built from them whenever it is needed.
    """

    coef_: Any
    intercept_: Any
    classes_: Any
    n_jobs: int | None
    _takes: str  # the featuriser's `input`
    _predictor: Predictor | None = None
    _other_fields: dict[str, Any] = {}  # the predictor's other `parts`, after an assignment

    @property
    def predictor_(self) -> Predictor:
        """All that prediction needs, in a form that does without scikit-learn."""
        return self._predictor or self._assembled()

    @predictor_.setter
    def predictor_(self, predictor: Predictor) -> None:
        coefficients = predictor.coefficients
        sparse = isinstance(coefficients, SparseWeights)
        self.__dict__.update(
            _predictor=predictor,
            coef_=(coefficients.to_scipy() if sparse else coefficients[:-1]).T,
            intercept_=coefficients[-1],
            classes_=predictor.classes,
        )
        self._describe_input(predictor)

    def _describe_input(self, predictor: Predictor) -> None:
        """Set the fitted attributes that say what the model takes."""
        self.__dict__["featurizer_"] = predictor.featurizer

    def _assembled(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        coef = np.atleast_2d(self.coef_.toarray() if issparse(self.coef_) else self.coef_)
        coefficients = np.empty((coef.shape[1] + 1, len(coef)))
        coefficients[:-1], coefficients[-1] = coef.T, self.__dict__.get("intercept_", 0.0)
        classes = np.asarray(self.__dict__.get("classes_", np.arange(max(len(coef), 2))))
        fields = self._other_fields
        if fields.get("shape") != coef.shape:
            featurizer = None if self._takes == "matrix" else fields.get("featurizer")
            fields = {"kind": "binary" if len(coef) == 1 else "softmax", "featurizer": featurizer}
        fields = {name: value for name, value in fields.items() if name != "shape"}
        return Predictor.from_parts(coefficients=coefficients, classes=classes, **fields)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._predictor is not None and name in _BY_HAND:
            fields = self._predictor.parts() | {"shape": self.coef_.shape}
            del fields["coefficients"], fields["classes"]
            self.__dict__.update(_predictor=None, _other_fields=fields)
        elif name == "threshold" and "coef_" in self.__dict__ and not as_target(value):
            self.threshold_ = value
        elif name in ("fallback", "at_least_one") and "coef_" in self.__dict__:
            self.predictor_ = self.predictor_.with_answers(**{name: value})
        object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        views = _BY_HAND if self._predictor else ()
        return {name: value for name, value in state.items() if name not in views}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self._predictor:
            self.predictor_ = self._predictor

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def threshold_(self) -> Any:
        """The probability from which `predict` says yes, or names a class; one for each label."""
        return self.predictor_.threshold

    @threshold_.setter
    def threshold_(self, threshold: Any) -> None:
        self.predictor_ = self.predictor_.with_threshold(threshold)

    @property
    def positive_(self) -> Any:
        """Of two classes, the one that thresholds, scores and reasons refer to; otherwise None."""
        task = self.predictor_.task
        return task.classes.tolist()[task.positive] if task.binary else None

    @property
    def logit_scale_(self) -> float:
        """What calibration multiplies the margins by."""
        return self.predictor_.logit_scale

    @logit_scale_.setter
    def logit_scale_(self, scale: float) -> None:
        self.predictor_ = replace(self.predictor_, logit_scale=float(scale))

    @property
    def logit_shift_(self) -> np.ndarray:
        """What calibration then adds to each lane's."""
        shift = self.predictor_.logit_shift
        return np.zeros(self.predictor_.task.n_lanes) if shift is None else shift

    @logit_shift_.setter
    def logit_shift_(self, shift: Any) -> None:
        lanes = self.predictor_.task.n_lanes
        self.predictor_ = replace(self.predictor_, logit_shift=np.broadcast_to(shift, lanes))

    def _input(self, X: Any, featurizer: Featurizer) -> Any:
        """`X` as the featuriser takes it."""
        return X

    def _logits(self, X: Any, offset: Any) -> tuple[Predictor, np.ndarray]:
        predictor = self._predictor or self._assembled()
        data = self._input(X, predictor.featurizer)
        return predictor, predictor.logits(data, offset, self.n_jobs)

    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The logits: of `classes_[1]` if there are two classes, and otherwise rows × classes."""
        predictor, logits = self._logits(X, offset)
        return logits[:, 0] if predictor.task.binary else logits

    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """Rows × classes, in the order of `classes_`."""
        predictor, logits = self._logits(X, offset)
        return predictor.task.probabilities(logits)

    def predict_log_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        predictor, logits = self._logits(X, offset)
        return predictor.task.log_probabilities(logits)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """Each row's class; or its labels, as a 0/1 matrix or as lists, as they were in `fit`."""
        predictor, logits = self._logits(X, offset)
        return predictor.labels(logits)

    def predict_top(self, X: Any, k: int, offset: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `k` likeliest classes or labels, best first, and their probabilities."""
        predictor, logits = self._logits(X, offset)
        numbers, chances = predictor.top(logits, k)
        return predictor.classes[numbers], chances

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows predicted rightly; with several labels, in every label."""
        predictor, logits = self._logits(X, offset)
        if not predictor.task.thresholded and predictor.threshold is not None:
            check_consistent_length(y, logits, sample_weight)  # the fallback may be of any type
            right = np.asarray(y, object).ravel() == predictor.labels(logits).astype(object)
            return float(np.average(right, weights=sample_weight))
        if predictor.task.exclusive:  # a class that the model lacks is merely wrong
            return float(accuracy_score(y, predictor.labels(logits), sample_weight=sample_weight))
        outcomes = Outcomes.checked(predictor.task, logits, y, sample_weight)
        return float(outcomes.mean(outcomes.right(predictor.choices(outcomes.logits))))

    def score_top(self, X: Any, y: Any, k: int) -> dict[str, float]:
        """The "precision" and "recall" of `predict_top`. A label that the model lacks is missed."""
        predictor, logits = self._logits(X, None)
        truth, n_labels = known_labels(predictor.task, y, len(logits))
        picks = np.take_along_axis(truth, predictor.top(logits, k)[0], 1)
        hits, n_picks = float(np.nansum(picks)), np.count_nonzero(~np.isnan(picks))
        return {"precision": hits / (n_picks or np.nan), "recall": hits / (n_labels or np.nan)}

    def set_threshold(
        self, threshold: Any, X: Any = None, y: Any = None, sample_weight: Any = None
    ) -> Self:
        """Change `threshold_`: to a number, or to meet a target on rows not trained on."""
        if target := as_target(threshold):
            if X is None or y is None:
                raise ValueError(f"threshold={threshold!r} needs held-out rows: pass X and y")
            predictor, logits = self._logits(X, None)
            target.check(predictor.task)
            outcomes = Outcomes.checked(predictor.task, logits, y, sample_weight)
            threshold = thresholds(outcomes, target)
        self.threshold_ = threshold
        return self

    def strongest_features(self, n: int = 10) -> dict[Any, list[tuple[str, float]]]:
        """For each class, the `n` features that speak most for it, with their weight towards it."""
        return explanations.strongest_features(self.predictor_, n)

    def explain(self, row: Any, label: Any = None) -> explanations.Explanation:
        """One row's (name, share) pairs, which with its `intercept` add up to its `logit`.

        The logit is that of `label`: by default the positive of two classes, or else the likeliest.
        """
        predictor = self.predictor_
        return explanations.explain(predictor, self._one_row(row, predictor.featurizer), label)

    def _one_row(self, row: Any, featurizer: Featurizer) -> Any:
        return row

    def contributions(self, X: Any, label: Any = None) -> csr_matrix:
        """Rows × features: each feature's share of the logit that `explain` would take."""
        predictor = self.predictor_
        data = self._input(X, predictor.featurizer)
        return explanations.contributions(predictor, data, label, self.n_jobs).to_scipy()

    def feature_names(self) -> np.ndarray:
        """The name of each column of `coef_`."""
        predictor = self.predictor_
        return np.array(predictor.featurizer.names(np.arange(predictor.n_features)), object)

    def shrink(self, size: str | int) -> Self:
        """A new model whose file is at most `size`: a number of bytes, or such as "2M".

        Its weights are rounded and the smallest are dropped, so it has no `gap_` or `validation_`.
        """
        predictor, small = self.predictor_, copy(self)
        for name in _OF_THE_FIT:
            small.__dict__.pop(name, None)

        def file_size(candidate: Predictor) -> int:
            small.predictor_ = candidate
            return storage.compressed_size(small._document())

        most = in_bytes(size, Option("size", ...), "2M or 500K")
        small.predictor_ = shrinking.shrunk(predictor, most, file_size)
        return small

    def to_sql(self, table: str, dialect: str = "duckdb", keep: Iterable[str] = ()) -> str:
        """One SELECT that gives the `keep` columns of `table`, then `label` and each `p_CLASS`.

        The dialect is "duckdb", "sqlite", "postgres" or "spark".
        """
        from fastlr.export.sql import to_sql

        return to_sql(self.predictor_, table, dialect, keep)

    def to_onnx(self) -> Any:
        """A `ModelProto` with an [n, 1] input for each column, and `label` and `probabilities`."""
        from fastlr.export.onnx import to_onnx

        return to_onnx(self.predictor_)

    def to_sklearn(self) -> Any:
        raise ValueError(
            f"scikit-learn has no equivalent of {type(self).__name__}'s features; put a "
            "TextVectorizer or a TableEncoder before a LogisticRegression, and export that"
        )
