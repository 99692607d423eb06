"""What is to be predicted: the classes, their order, and how a model's lanes stand for them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fastlr.data.block import Block, labelled
from fastlr.data.matrix import Matrix
from fastlr.labels import classes as forms
from fastlr.labels.classes import Y, listed
from fastlr.labels.counts import Counts
from fastlr.labels.links import log_sigmoid, log_softmax, sigmoid, softmax
from fastlr.support.errors import InputError, Option
from fastlr.support.lazy import cached_property

# How a model file spells each sort of task, as (exclusive, softmax, lists).
KINDS = {
    "binary": (True, False, False),
    "ovr": (True, False, False),
    "softmax": (True, True, False),
    "labels": (False, False, False),
    "lists": (False, False, True),
}
_ZERO = np.array(0.0)  # a Python number takes as long to convert as one row does to compare


@dataclass(frozen=True, eq=False)
class Task:
    """Two exclusive classes have one lane, the logit of `classes[1]`. Otherwise each has its own.

    Targets are class numbers under softmax, and otherwise rows × lanes of 0 or 1, sparse if the
    lanes are many; or `Counts`.
    """

    classes: np.ndarray  # sorted, but for label columns and some stored models
    exclusive: bool = True  # whether each row has exactly one
    softmax: bool = False
    lists: bool = False  # whether several labels come and go as lists, and not as 0/1 columns
    positive: int = 1  # of two classes, the one that thresholds, scores and reasons refer to
    fallback: Any = None  # of several classes, the answer where none reaches the threshold
    at_least_one: bool = False  # of several labels, whether a row always gets its likeliest
    binary: bool = field(init=False)

    def __post_init__(self) -> None:
        if self.classes.ndim != 1 or len(self.classes) <= self.exclusive:
            raise ValueError(f"{self.classes.shape} classes do not make a model")
        binary = self.exclusive and not self.softmax and len(self.classes) == 2
        if type(self.positive) is not int or self.positive not in (1, 1 - binary):
            raise ValueError("the positive class is not one of two")
        object.__setattr__(self, "binary", binary)
        if self.fallback is not None and self.thresholded:
            raise InputError(Option("fallback"), " is for three or more classes, one to a row")
        if np.ndim(self.fallback):
            raise InputError(Option("fallback"), f" must be one label, not {self.fallback!r}")
        if self.at_least_one and self.exclusive:
            raise InputError(Option("at_least_one"), " is for rows that may have several labels")

    @classmethod
    def find(cls, y: Any, multi_class: str = "auto") -> tuple[Self, Any]:
        """The task that the user's labels set, and their targets."""
        if isinstance(y, Counts):
            return cls.of_counts(y), y
        y = forms.normalised(y)
        if forms.is_table(y):
            classes, targets = _indicators(y)
            return cls(classes, exclusive=False), targets
        labels, lengths = forms.flattened(y)
        if len(labels) > 10 * forms.MOST_CLASSES:  # IDs show long before all rows are sorted
            first, numbers = forms.distinct(labels[: 2 * forms.MOST_CLASSES])
            forms.check_classes(first, len(numbers), exclusive=False)
        classes, numbers = forms.distinct(labels)
        task = cls.of_classes(classes, len(numbers), lengths is not None, multi_class)
        return task, task.targets(numbers, lengths)

    @classmethod
    def of_counts(cls, counts: Counts) -> Self:
        if len(counts.names) > 1:
            return cls(counts.names, exclusive=False)
        if not (counts.successes.any() and counts.failures.any()):
            raise InputError(Y, " counts no successes, or no failures; a classifier needs both")
        return cls(np.arange(2))

    @classmethod
    def of_classes(
        cls, classes: np.ndarray, n_labels: int, lists: bool = False, multi_class: str = "auto"
    ) -> Self:
        """From the sorted distinct values of `n_labels` labels."""
        forms.check_classes(classes, n_labels, exclusive=not lists)
        softmax = not lists and len(classes) > 2 and multi_class != "ovr"
        return cls(classes, exclusive=not lists, softmax=softmax, lists=lists)

    @classmethod
    def of_kind(cls, classes: np.ndarray, kind: str, **others: Any) -> Self:
        task = cls(classes, *KINDS[kind], **others)
        if task.kind != kind:
            raise ValueError(f"{len(classes)} classes do not make a model of kind {kind!r}")
        return task

    @property
    def kind(self) -> str:
        """For the model file."""
        if self.exclusive:
            return "binary" if self.binary else "softmax" if self.softmax else "ovr"
        return "lists" if self.lists else "labels"

    @property
    def n_lanes(self) -> int:
        return len(self.classes) - self.binary

    @property
    def thresholded(self) -> bool:
        """Whether each lane is a yes or a no of its own."""
        return self.binary or not self.exclusive

    def with_positive(self, label: Any) -> Self:
        """With None, the yes of a yes and a no, or the greater numeral: `+1`, not `-1`."""
        if label is None:
            return replace(self, positive=_natural_positive(self.classes)) if self.binary else self
        (number,) = self.numbers([label])
        if number is None or not self.binary:
            these = f"{len(self.classes)} {'classes' if self.exclusive else 'labels'}"
            advice = f" must name one of two classes; these {these} are {listed(self.classes)}"
            raise InputError(Option("positive"), advice)
        return replace(self, positive=number)

    def numbers(self, labels: Iterable[Any]) -> list[int | None]:
        """The place of each label among the classes, by its value or else by its spelling."""
        by_value = {label: place for place, label in enumerate(self.classes)}
        by_spelling = {str(label): place for label, place in by_value.items()}
        return [by_value.get(label, by_spelling.get(str(label))) for label in labels]

    def number(self, label: Any) -> int:
        (number,) = self.numbers([label])
        if number is None:
            raise ValueError(f'the model has no class "{label}"; it has {listed(self.classes)}')
        return number

    def encode(self, y: Any) -> Any:
        """The targets of the user's labels."""
        if isinstance(y, Counts):
            if not self.thresholded or len(y.names) != self.n_lanes:
                these = f"{len(self.classes)} {'classes' if self.exclusive else 'labels'}"
                raise InputError(Y, f" has {len(y.names)} columns of counts; the model has {these}")
            return y if self.binary else y.in_order(self.classes)
        y, classes = forms.normalised(y), self.classes
        if forms.is_table(y):
            if self.exclusive:
                raise InputError(Y, " has several columns, but the model gives each row one class")
            targets = _indicators(y, classes)[1]
            if targets.shape[1] != len(classes):
                raise InputError(Y, f" has {targets.shape[1]} labels, and the model {len(classes)}")
            return targets
        labels, lengths = forms.flattened(y)
        if lengths is not None and self.exclusive:
            raise InputError(Y, " has lists of labels, but the model gives each row one class")
        found, numbers = forms.distinct(labels)
        places = self.numbers(found)
        if unknown := [label for label, place in zip(found, places, strict=True) if place is None]:
            raise ValueError(f"the model does not know {listed(unknown)}; it has {listed(classes)}")
        return self.targets(np.array(places, np.int32)[numbers], lengths)

    def targets(self, numbers: np.ndarray, lengths: np.ndarray | None = None) -> Any:
        """From class numbers: one for each row, or end to end for lists of these lengths."""
        if self.binary:
            return numbers.astype(np.uint8, copy=False)[:, None]
        if self.softmax:
            return numbers.astype(np.int32, copy=False)
        from scipy.sparse import csr_array

        ends = np.arange(len(numbers) + 1) if lengths is None else np.append(0, np.cumsum(lengths))
        shape = len(ends) - 1, self.n_lanes
        targets = csr_array((np.ones(len(numbers), bool), numbers, ends), shape)
        targets.sum_duplicates()
        return forms.compact(targets.astype(np.uint8))

    def codes(self, targets: Any) -> np.ndarray:
        """Each row's class number, from the targets of exclusive classes."""
        if self.softmax:
            return targets
        return targets[:, 0] if self.binary else targets @ np.arange(self.n_lanes, dtype=np.int32)

    def block(
        self, targets: Any, matrix: Matrix | None = None, weights: Any = None, offsets: Any = None
    ) -> Block:
        """Checked rows. Without a matrix they have no columns yet."""
        matrix = matrix or Matrix.without_columns(targets.shape[0])
        if isinstance(targets, Counts):
            return targets.block(matrix, weights, offsets)
        return labelled(matrix, targets, self.n_lanes if self.softmax else None, weights, offsets)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Rows × classes, from C-ordered float64 logits of rows × lanes."""
        if self.binary or not self.exclusive:
            return sigmoid(logits, self.binary)
        return softmax(logits if self.softmax else log_sigmoid(logits))

    def log_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Finite however large the logits are."""
        if not self.softmax:
            logits = log_sigmoid(self.by_class(logits))
        return logits if self.thresholded else log_softmax(logits)

    def by_class(self, logits: np.ndarray) -> np.ndarray:
        """A logit for each class."""
        return np.hstack([-logits, logits]) if self.binary else logits

    @cached_property
    def answers(self) -> np.ndarray:
        """The classes and then the fallback: objects, unless it is of their type."""
        kind, given = self.classes.dtype.kind, np.array([self.fallback])
        if given.dtype.kind in ("if" if kind == "f" else kind):
            return np.append(self.classes, given)
        return np.array([*self.classes.tolist(), self.fallback], object)

    @cached_property
    def fallback_place(self) -> int:
        """It may be a class, such as one of "other" rows that the model was trained on too."""
        (number,) = self.numbers([self.fallback]) if self.fallback is not None else [None]
        return len(self.classes) if number is None else number

    def choices(self, logits: np.ndarray, threshold: Any) -> np.ndarray:
        """Each row's place in `answers` or, if multi-label, whether it has each label."""
        if threshold is None:
            return logits.argmax(axis=1)
        if not self.thresholded:
            sure = self.probabilities(logits).max(axis=1) >= threshold
            return np.where(sure, logits.argmax(axis=1), self.fallback_place)
        logits = logits if self.positive else -logits
        chosen = logits > _ZERO  # so at 0.5 a tie is negative, as in scikit-learn
        moved = threshold != 0.5
        if moved is not False and np.any(moved):
            chosen = np.where(moved, sigmoid(logits) >= threshold, chosen)
        if self.at_least_one:
            empty = np.flatnonzero(~chosen.any(axis=1))
            chosen[empty, logits[empty].argmax(axis=1)] = True
        if not self.exclusive:
            return chosen
        return (chosen if self.positive else ~chosen)[:, 0].astype(np.intp)

    def checked_threshold(self, threshold: Any) -> Any:
        """One for each of several labels, and otherwise a float. Several classes need none."""
        shape = () if self.exclusive else (self.n_lanes,)
        if threshold is None and not self.thresholded:
            return None
        if threshold is None:
            return 0.5 if self.binary else np.full(shape, 0.5)
        values = np.array(threshold)
        numbers = values.dtype.kind in "iuf" and values.shape in ((), shape or (1,))
        if not (numbers and ((values >= 0) & (values <= 1)).all()):
            each = "" if self.exclusive else f", or one for each of the {self.n_lanes} labels"
            raise ValueError(f"the threshold must be a number from 0 to 1{each}, not {threshold!r}")
        return float(values.item()) if self.exclusive else np.full(shape, values, np.float64)


def _indicators(y: Any, classes: np.ndarray | None = None) -> tuple[np.ndarray, Any]:
    names, targets, unknown = forms.indicators(y, classes)
    if unknown is not None:
        targets = Counts(names, targets, (1 - targets) * ~unknown)
    return names, targets


def _natural_positive(classes: np.ndarray) -> int:
    if classes.dtype.kind not in "OU":
        return 1
    names = [str(label).strip().lower() for label in classes]
    try:
        return int(not float(names[0]) > float(names[1]))
    except ValueError:
        return int([forms.ANSWERS.get(name) for name in names] != [True, False])
