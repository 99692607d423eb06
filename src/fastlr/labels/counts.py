"""Labels that count: successes out of trials, where a label that is not known has had no trial."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastlr.data.block import Block, labelled
from fastlr.data.matrix import Matrix
from fastlr.labels import classes as forms
from fastlr.labels.classes import Y
from fastlr.support.errors import InputError, Option
from fastlr.support.rules import is_real

TRIALS = Option("trials")


@dataclass(frozen=True, eq=False)
class Counts:
    """A positive and a negative weight for each row and label. Arrays are rows × labels."""

    names: np.ndarray
    successes: np.ndarray
    failures: np.ndarray

    @classmethod
    def of(cls, y: Any, trials: Any) -> Self:
        """`trials` is one for all, for each row, or for each row and label."""
        names, successes = _numbers(y, Y)
        trials = _numbers(np.full(len(successes), trials) if is_real(trials) else trials, TRIALS)[1]
        if trials.shape not in (successes.shape, (len(successes), 1)):
            raise InputError(TRIALS, f" has shape {trials.shape}, and ", Y, f" {successes.shape}")
        if (np.isnan(trials) & (successes > 0)).any():
            raise InputError(TRIALS, " is missing in a row that has successes")
        failures = trials - successes
        if (failures < 0).any():
            row = int((failures < 0).any(axis=1).argmax())
            raise InputError(Y, " counts more successes than ", TRIALS, f", first in row {row}")
        unknown = np.isnan(failures)
        return cls(names, np.where(unknown, 0, successes), np.where(unknown, 0, failures))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.successes.shape

    @property
    def rates(self) -> np.ndarray:
        """The share of successes; NaN where there was no trial."""
        trials = self.successes + self.failures
        return self.successes / np.where(trials, trials, np.nan)

    def __len__(self) -> int:
        return len(self.successes)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, successes=self.successes[rows], failures=self.failures[rows])

    def in_order(self, classes: np.ndarray) -> Self:
        """With named labels in the order of a model's."""
        if self.names.dtype.kind not in "UO" or classes.dtype.kind not in "UO":
            return self
        lanes = forms.places_of(classes, self.names.tolist())
        return type(self)(classes, self.successes[:, lanes], self.failures[:, lanes])

    def summed(self, other: Self | None) -> Self:
        """One row, that has the sums of these rows and of those of `other`."""
        parts = [self] if other is None else [self, other]
        successes = sum(part.successes.sum(axis=0, keepdims=True) for part in parts)
        failures = sum(part.failures.sum(axis=0, keepdims=True) for part in parts)
        return replace(self, successes=np.asarray(successes), failures=np.asarray(failures))

    def totals(self, weights: np.ndarray | None) -> np.ndarray:
        """The weight of the raw rows that each row stands for."""
        return (self.successes + self.failures).max(axis=1) * (1.0 if weights is None else weights)

    @cached_property
    def origins(self) -> np.ndarray | None:
        """The row behind each of `block`'s, unless they are the same rows."""
        mixed = np.flatnonzero(np.minimum(self.successes, self.failures).any(axis=1))
        return np.append(np.arange(len(self)), mixed) if len(mixed) else None

    def block(self, matrix: Matrix, weights: Any, offsets: Any) -> Block:
        """Checked rows. One that has both outcomes of a label comes again for the failures."""
        positive = self.successes > 0
        block = labelled(matrix, positive, None, weights, offsets)
        counts = np.where(positive, self.successes, self.failures)
        if self.origins is not None:
            block, again = block.take(self.origins), self.origins[len(self) :]
            block.targets[len(self) :] = 0
            counts = np.vstack([counts, self.failures[again] * positive[again]])
        return block.with_cell_weights(np.ascontiguousarray(counts, np.float64))


def _numbers(given: Any, option: Option) -> tuple[np.ndarray, np.ndarray]:
    """The columns' names, and rows × columns of whole numbers, with NaN for those missing."""
    given = forms.normalised(given, gaps=True)
    named = isinstance(given, dict)
    try:
        columns = given.values() if named else [given.toarray() if hasattr(given, "nnz") else given]
        numbers = np.column_stack([np.asarray(column, np.float64) for column in columns])
    except (TypeError, ValueError):
        raise InputError("with ", TRIALS, ", ", option, " must hold numbers") from None
    wrong = (numbers < 0) | np.isinf(numbers) | (abs(numbers - np.rint(numbers)) > 0)
    if wrong.any():
        advice = f" must hold counts, whole and not negative, but has {numbers[wrong][0]:g}"
        raise InputError("with ", TRIALS, ", ", option, advice)
    return forms.as_array(list(given)) if named else np.arange(numbers.shape[1]), numbers


def counted(y: Any, trials: Any) -> Any:
    """`y` itself, if there are no `trials`."""
    return y if trials is None else Counts.of(y, trials)


def origins(targets: Any) -> np.ndarray | None:
    """The given row behind each row of a block of these targets, unless they are the same."""
    return targets.origins if isinstance(targets, Counts) else None


def raw_weights(targets: Any, weights: Any) -> Any:
    """What each given row weighs to a featuriser."""
    return targets.totals(weights) if isinstance(targets, Counts) else weights


def with_features(labels: Block, targets: Any, matrix: Matrix, places: Any = None) -> Block:
    """The block of these targets, with the matrix and the places of the given rows."""
    if matrix.n_rows != targets.shape[0]:
        raise ValueError(f"X has {matrix.n_rows:,} rows, but y has {targets.shape[0]:,}")
    if (rows := origins(targets)) is not None:
        matrix, places = matrix.take(rows), None if places is None else places[rows]
    return replace(labels, matrix=matrix, places=places)
