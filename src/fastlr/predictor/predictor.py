"""All that prediction needs, without scikit-learn or SciPy."""

from dataclasses import dataclass, fields, replace
from importlib import import_module
from itertools import pairwise
from math import isfinite
from typing import Any, Self

import numpy as np

from fastlr.data.checks import pack
from fastlr.data.matrix import Matrix, per_lane
from fastlr.features.featurizer import Featurizer, State
from fastlr.kernels import core
from fastlr.labels.classes import KINDS, MULTILABEL
from fastlr.predictor import storage

# By the name of their module under `features`. Each is imported only when a model needs it.
FEATURIZERS = {"text": "TextFeaturizer", "table": "TableFeaturizer"}

_INDEX, _FLOATS = np.dtype(np.int32), (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model. Many threads may share one; `dataclasses.replace` makes a changed copy."""

    coefficients: np.ndarray  # C-ordered float64, (features + 1) × lanes, with the intercepts last
    classes: np.ndarray
    kind: str  # see `fastlr.labels.classes`
    featurizer: Featurizer | None = None  # without one, the input is a matrix
    logit_scale: float = 1.0
    threshold: Any = None  # a float for two classes, one for each label, and otherwise None
    feature_names: list[str] | None = None  # of a matrix's columns
    # Where the training file had things, so that later files are read alike.
    text_column: str | None = None
    label_columns: list[str] | None = None
    first_index: int | None = None  # of a LIBSVM file's columns

    def __post_init__(self) -> None:
        coefficients, classes, names = self.coefficients, self.classes, self.feature_names
        if self.kind not in KINDS or classes.ndim != 1 or (len(classes) < 2 and self.exclusive):
            raise ValueError(f"{classes.shape} classes do not make a model of kind {self.kind!r}")
        lanes = len(classes) - (self.kind == "binary")
        if coefficients.shape[1:] != (lanes,) or not lanes or (self.kind == "binary" and lanes > 1):
            raise ValueError(f"the coefficients do not fit {len(classes)} classes")
        expected = self.featurizer.n_features if self.featurizer else max(self.n_features, 0)
        if self.n_features != expected or (names is not None and len(names) != expected):
            raise ValueError("the coefficients do not fit the features")
        if not 0 < self.logit_scale < np.inf:
            raise ValueError(f"the logit scale must be positive, not {self.logit_scale!r}")
        object.__setattr__(self, "coefficients", np.require(coefficients, np.float64, ["C", "A"]))
        object.__setattr__(self, "threshold", checked_threshold(self.threshold, self.kind, lanes))

    @property
    def multilabel(self) -> bool:
        return self.kind in MULTILABEL

    @property
    def exclusive(self) -> bool:
        return not self.multilabel

    @property
    def n_features(self) -> int:
        return len(self.coefficients) - 1

    @property
    def input(self) -> str:
        """What the model takes: "matrix", "text" or "table"."""
        inputs = {name: input for input, name in FEATURIZERS.items()}
        return "matrix" if self.featurizer is None else inputs[type(self.featurizer).__name__]

    def with_threshold(self, threshold: Any) -> Self:
        return replace(self, threshold=threshold)

    def names(self, columns: np.ndarray) -> list[str]:
        if self.featurizer is not None:
            return self.featurizer.names(columns)
        names = self.feature_names
        return [f"x{column}" if names is None else names[column] for column in columns.tolist()]

    def logits(self, data: Any, offset: Any = None, n_jobs: int | None = None) -> np.ndarray:
        """Rows × lanes."""
        if self.featurizer is None:
            logits = _matrix_margins(data, self.coefficients, n_jobs)
        else:
            logits = self.featurizer.margins(data, self.coefficients, n_jobs)
        if self.logit_scale != 1:
            logits *= self.logit_scale
        if offset is not None:
            logits += per_lane(offset, logits.shape)
        return logits

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Rows × classes."""
        return probabilities(logits, self.kind)

    def log_probabilities(self, logits: np.ndarray) -> np.ndarray:
        return log_probabilities(logits, self.kind)

    def choices(self, logits: np.ndarray) -> np.ndarray:
        return choices(logits, self.kind, self.threshold)

    def labels(self, logits: np.ndarray) -> Any:
        """The choices, in the form that the labels had in training."""
        choices = self.choices(logits)
        if self.exclusive:
            return self.classes.take(choices)
        if self.kind == "labels":
            return choices.astype(int)
        chosen = self.classes[choices.nonzero()[1]].tolist()
        ends = np.cumsum(choices.sum(axis=1)).tolist()
        return [chosen[start:stop] for start, stop in pairwise([0, *ends])]

    def top(self, logits: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each row's `k` likeliest classes, best first, and their probabilities."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise ValueError(f"the number of classes to rank must be 1 or more, not {k!r}")
        # Logits still differ where probabilities have been rounded to 0 or 1.
        costs = np.hstack([logits, -logits]) if self.kind == "binary" else -logits
        if 8 * k < costs.shape[1]:
            best = np.sort(np.argpartition(costs, k, axis=1)[:, :k], axis=1)
            order = np.argsort(np.take_along_axis(costs, best, 1), axis=1, kind="stable")
            best = np.take_along_axis(best, order, 1)
        else:
            best = np.argsort(costs, axis=1, kind="stable")[:, :k]
        return best, np.take_along_axis(self.probabilities(logits), best, 1)

    def state(self) -> State:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        featurizer = None if self.featurizer is None else self.featurizer.state()
        return state | {"input": self.input, "featurizer": featurizer}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """For use inside `storage.reading`, which reports whatever is amiss."""
        state = dict(state)
        input, featurizer = state.pop("input"), state.pop("featurizer")
        featurizer = None if input == "matrix" else featurizer_from_state(input, featurizer)
        predictor = cls(featurizer=featurizer, **state)
        names = [*(predictor.feature_names or ()), *(predictor.label_columns or ())]
        named = all(isinstance(name, str) for name in [*names, predictor.text_column or ""])
        if not named or predictor.first_index not in (None, 0, 1):
            raise ValueError("its description of the columns is damaged")
        if not np.isfinite(predictor.coefficients).all():
            raise ValueError("its coefficients are not all finite")
        return predictor

    def save(self, path: storage.Path) -> None:
        storage.write(path, {"predictor": self.state()})

    @classmethod
    def load(cls, path: storage.Path) -> Self:
        """Open the file of any classifier."""
        with storage.reading(path) as document:
            if "predictor" not in document:
                raise ValueError(f"it holds a {document['estimator']}, which predicts nothing")
            return cls.from_state(document["predictor"])


def featurizer_from_state(input: str, state: State) -> Featurizer:
    name = FEATURIZERS[input]  # looked up first, so that a file cannot name what is imported
    return getattr(import_module(f"fastlr.features.{input}"), name).from_state(state)


def _matrix_margins(X: Any, coefficients: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """One plain sparse row, as a server brings, skips `pack`, which costs more than the product.

    Repeated columns add up by themselves, and a value that is not finite shows in the margin.
    """
    if getattr(X, "format", None) == "csr" and X.shape[:-1] == (1,):
        indptr, indices, values = X.indptr.astype(np.int64), X.indices, X.data
        laid_out = indptr.tolist() == [0, indices.size] and indices.shape == values.shape
        typed = indices.dtype == _INDEX and values.dtype in _FLOATS
        if laid_out and typed and indices.flags.carray and values.flags.carray:
            row = Matrix(1, X.shape[1], indptr, indices, values)
            if core.check_columns(row, False)[0]:
                margins = row.margins(coefficients)
                if isfinite(margins[0, 0]):
                    return margins
    return pack(X, n_jobs).margins(coefficients)


def probabilities(logits: np.ndarray, kind: str) -> np.ndarray:
    """Rows × classes, from C-ordered float64 logits of rows × lanes."""
    out = np.empty((len(logits), logits.shape[1] + (kind == "binary")))
    if kind == "softmax":
        core.softmax(logits, 1.0, out)
    elif kind == "ovr":
        core.softmax(_log_sigmoid(logits), 1.0, out)
    else:
        core.sigmoid(logits, 1.0, out)
    return out


def log_probabilities(logits: np.ndarray, kind: str) -> np.ndarray:
    """Finite however large the logits are."""
    if kind != "softmax":
        logits = _log_sigmoid(np.hstack([-logits, logits]) if kind == "binary" else logits)
    if kind in ("softmax", "ovr"):
        logits = logits - logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logits


def _log_sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.minimum(logits, 0) - np.log1p(np.exp(-abs(logits)))


def choices(logits: np.ndarray, kind: str, threshold: Any) -> np.ndarray:
    """Each row's class number or, if multi-label, whether it has each label."""
    if threshold is None:
        return logits.argmax(axis=1)
    chosen = logits > 0  # so at 0.5 a tie is negative, as in scikit-learn
    moved = threshold != 0.5
    if moved is not False and np.any(moved):
        chosen = np.where(moved, probabilities(logits, "labels") >= threshold, chosen)
    return chosen if kind in MULTILABEL else chosen[:, 0].view(np.uint8)


def checked_threshold(threshold: Any, kind: str, lanes: int) -> Any:
    if kind in ("softmax", "ovr"):
        if threshold is not None:
            raise ValueError(
                "a threshold applies to two classes or to multi-label data; among "
                f"{lanes} exclusive classes the likeliest is chosen"
            )
        return None
    if threshold is None:
        return 0.5 if kind == "binary" else np.full(lanes, 0.5)
    values = np.array(threshold)
    numbers = values.dtype.kind in "iuf" and values.shape in ((), (lanes,))
    if not (numbers and ((values >= 0) & (values <= 1)).all()):
        each = "" if kind == "binary" else f", or one for each of the {lanes} labels"
        raise ValueError(f"the threshold must be a number from 0 to 1{each}, not {threshold!r}")
    return float(values.item()) if kind == "binary" else np.full(lanes, values, np.float64)
