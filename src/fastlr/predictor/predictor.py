"""A fitted model: from the user's data to logits, probabilities and labels."""

from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from itertools import pairwise
from typing import Any, Self

import numpy as np

from fastlr.data.matrix import per_lane
from fastlr.data.sparse_weights import SparseWeights
from fastlr.features.featurizer import Featurizer, State
from fastlr.features.identity import Identity
from fastlr.kernels import core
from fastlr.labels.task import Task
from fastlr.predictor import storage
from fastlr.support.lazy import cached_property

# The module under `features` and the class for each input, imported only when a model needs it.
FEATURIZERS = {
    "matrix": ("identity", "Identity"),
    "text": ("text", "TextFeaturizer"),
    "table": ("table", "TableFeaturizer"),
}
TASK_PARTS = ("classes", "kind", "positive", "fallback", "at_least_one")


@dataclass(frozen=True, eq=False)
class Predictor:
    """Many threads may share one; `dataclasses.replace` makes a changed copy."""

    # C-ordered float64, (features + 1) × lanes, with the intercepts last; or `SparseWeights`.
    coefficients: Any
    task: Task
    featurizer: Featurizer
    logit_scale: float = 1.0
    logit_shift: np.ndarray | None = None  # for each lane, added to the scaled margins
    threshold: Any = None  # see `Task.checked_threshold`
    # Where the training file had things, and how it was read, so that later files are read alike.
    text_column: str | None = None
    label_columns: list[str] | None = None
    first_index: int | None = None  # of a LIBSVM file's columns
    reading: dict[str, Any] = field(default_factory=dict)
    shrunk: bool = False  # whether its file is compressed

    def __post_init__(self) -> None:
        coefficients, task = self.coefficients, self.task
        if coefficients.shape[1:] != (task.n_lanes,):
            raise ValueError(f"the coefficients do not fit {len(task.classes)} classes")
        if self.n_features != self.featurizer.n_features or self.n_features < 0:
            raise ValueError("the coefficients do not fit the features")
        if not 0 < self.logit_scale < np.inf:
            raise ValueError(f"the logit scale must be positive, not {self.logit_scale!r}")
        if (shift := self.logit_shift) is not None:
            shift = np.array(shift, np.float64)
            if shift.shape != (task.n_lanes,) or not np.isfinite(shift).all():
                raise ValueError(f"the logit shift must be {task.n_lanes} finite numbers")
            object.__setattr__(self, "logit_shift", shift)
        if not isinstance(coefficients, SparseWeights):
            coefficients = np.require(coefficients, np.float64, ["C", "A"])
            object.__setattr__(self, "coefficients", coefficients)
        object.__setattr__(self, "threshold", task.checked_threshold(self.threshold))

    @property
    def classes(self) -> np.ndarray:
        return self.task.classes

    @cached_property
    def answers(self) -> np.ndarray:
        """What `choices` are places in: the classes and, if it can be given, the fallback."""
        task = self.task
        given = not task.thresholded and self.threshold is not None
        return task.answers if given and task.fallback_place == len(task.classes) else task.classes

    @property
    def n_features(self) -> int:
        return len(self.coefficients) - 1

    @property
    def intercepts(self) -> np.ndarray:
        """The logits of a row with no features."""
        shift = 0 if self.logit_shift is None else self.logit_shift
        return self.logit_scale * self.coefficients[-1] + shift

    @property
    def input(self) -> str:
        return self.featurizer.input

    def with_threshold(self, threshold: Any) -> Self:
        return replace(self, threshold=threshold)

    def with_answers(self, **changes: Any) -> Self:
        """With another `fallback` or `at_least_one`."""
        return replace(self, task=replace(self.task, **changes))

    def logits(self, data: Any, offset: Any = None, n_jobs: int | None = None) -> np.ndarray:
        """Rows × lanes."""
        logits = self.calibrated(self.featurizer.margins(data, self.coefficients, n_jobs))
        if offset is not None:
            logits += per_lane(offset, logits.shape)
        return logits

    def predict(self, data: Any, offset: Any = None, n_jobs: int | None = None) -> Any:
        """Each row's class or labels, as the estimator's `predict` gives them."""
        return self.labels(self.logits(data, offset, n_jobs))

    def predict_proba(self, data: Any, offset: Any = None, n_jobs: int | None = None) -> np.ndarray:
        """Rows × classes, in the order of `classes`."""
        return self.task.probabilities(self.logits(data, offset, n_jobs))

    def calibrated(self, margins: np.ndarray) -> np.ndarray:
        """The logits of these margins, in their place."""
        if self.logit_scale != 1 or self.logit_shift is not None:
            core.calibrate(margins, self.logit_scale, self.logit_shift)
        return margins

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Rows × classes."""
        return self.task.probabilities(logits)

    def choices(self, logits: np.ndarray) -> np.ndarray:
        return self.task.choices(logits, self.threshold)

    def labels(self, logits: np.ndarray) -> Any:
        """The choices, in the form that the labels had in training."""
        task = self.task
        choices = task.choices(logits, self.threshold)
        if task.exclusive:
            return self.answers[choices]
        if not task.lists:
            return choices.astype(int)
        chosen = task.classes[choices.nonzero()[1]].tolist()
        ends = np.cumsum(choices.sum(axis=1)).tolist()
        return [chosen[start:stop] for start, stop in pairwise([0, *ends])]

    def top(self, logits: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each row's `k` likeliest classes, best first, and their probabilities."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise ValueError(f"the number of classes to rank must be 1 or more, not {k!r}")
        # Logits still differ where probabilities have been rounded to 0 or 1.
        costs = -self.task.by_class(logits)
        if 8 * k < costs.shape[1]:
            best = np.sort(np.argpartition(costs, k, axis=1)[:, :k], axis=1)
            order = np.argsort(np.take_along_axis(costs, best, 1), axis=1, kind="stable")
            best = np.take_along_axis(best, order, 1)
        else:
            best = np.argsort(costs, axis=1, kind="stable")[:, :k]
        return best, np.take_along_axis(self.probabilities(logits), best, 1)

    def parts(self) -> dict[str, Any]:
        """The fields as model files and pickles hold them, naming no class but the featuriser's."""
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        task = parts.pop("task")
        if isinstance(self.coefficients, SparseWeights):
            parts["coefficients"] = self.coefficients.state()
        return parts | {name: getattr(task, name) for name in TASK_PARTS}

    @classmethod
    def from_parts(cls, **parts: Any) -> Self:
        """The inverse of `parts`. In format 1 a matrix had no featuriser, and its names a field."""
        task = Task.of_kind(**{name: parts.pop(name) for name in TASK_PARTS if name in parts})
        if isinstance(parts["coefficients"], dict):
            parts["coefficients"] = SparseWeights.from_state(parts["coefficients"])
        names = parts.pop("feature_names", None)
        if parts.get("featurizer") is None:
            state = {"n_columns": len(parts["coefficients"]) - 1, "column_names": names}
            parts["featurizer"] = Identity.from_state(state)
        return cls(task=task, **parts)

    def __getstate__(self) -> dict[str, Any]:
        return self.parts()

    def __setstate__(self, parts: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_parts(**parts)))

    def state(self) -> State:
        return self.parts() | {"input": self.input, "featurizer": self.featurizer.state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """For use inside `storage.reading`, which reports whatever is amiss."""
        parts = dict(state)
        input = parts.pop("input")
        if (input, parts["featurizer"]) != ("matrix", None):
            parts["featurizer"] = featurizer_from_state(input, parts["featurizer"])
        predictor = cls.from_parts(**parts)
        names = [*(predictor.label_columns or ()), predictor.text_column or ""]
        named = all(isinstance(name, str) for name in [*names, *predictor.reading.keys()])
        if not named or predictor.first_index not in (None, 0, 1):
            raise ValueError("its description of the columns is damaged")
        dense = isinstance(predictor.coefficients, np.ndarray)
        if dense and not np.isfinite(predictor.coefficients).all():
            raise ValueError("its coefficients are not all finite")
        return predictor

    def save(self, path: storage.Path) -> None:
        storage.write(path, {"predictor": self.state()}, compress=self.shrunk)

    @classmethod
    def load(cls, path: storage.Path) -> Self:
        """Open the file of any classifier."""
        with storage.reading(path) as document:
            if "predictor" not in document:
                raise ValueError(f"it holds a {document['estimator']}, which predicts nothing")
            return cls.from_state(document["predictor"])


def featurizer_from_state(input: str, state: State) -> Featurizer:
    module, name = FEATURIZERS[input]  # looked up, so that a file cannot name what is imported
    return getattr(import_module(f"fastlr.features.{module}"), name).from_state(state)
