"""What every featuriser offers, so that its callers need not know which one they hold."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from fastlr.data.design import Change, Design
from fastlr.data.matrix import Matrix
from fastlr.labels.task import Task

# What a model file can hold: JSON values, numeric NumPy arrays, and lists and dicts of those.
State = dict[str, Any]


class Weighted(NamedTuple):
    """A batch to be fitted, in which a row's weight counts as that many copies."""

    data: Any
    weights: np.ndarray | None


# Gives the training rows in batches, anew whenever it is called.
Batches = Callable[[], Iterable[Weighted]]


def weighted(batch: Any) -> Weighted:
    return batch if isinstance(batch, Weighted) else Weighted(batch, None)


class Parts(NamedTuple):
    """Features or phrases, their shares of a margin, and their (start, end) in a text."""

    names: list[str]
    shares: np.ndarray
    spans: Mapping[str, list[tuple[int, int]]]


class Upkeep(NamedTuple):
    """What it means to drop each column."""

    costs: np.ndarray  # the room that it takes in a shrunk file, in weights; 0 if it must stay
    slack: np.ndarray  # from 0 to 1: how much it would be missed though it had no weight
    heirs: np.ndarray  # the column that takes its rows, or -1

    @classmethod
    def none(cls, n_columns: int) -> "Upkeep":
        return cls(np.zeros(n_columns), np.zeros(n_columns), np.full(n_columns, -1))


class Featurizer(Protocol):
    """A fitted, immutable map from the user's data to columns. Many threads may share one."""

    input: ClassVar[str]  # "matrix", "text" or "table"
    repeats_by_chance: ClassVar[bool] = True  # whether equal rows may be other than copies
    time_column: str | None = None  # a date by which the training rows came sorted; never saved

    @property
    def n_features(self) -> int: ...

    @property
    def growth(self) -> float:
        """About how many times as long a row gets through what is learnt from the labels."""
        return 1

    @property
    def kinds(self) -> dict[str, str]:
        """How to read each column that it knows by name: "number", "date", "string" or "list"."""
        return {}

    @property
    def spellings(self) -> dict[str, Any]:
        """How training spelt each column's numbers or dates."""
        return {}

    def transform(self, data: Any, n_jobs: int | None = None) -> Matrix: ...

    def margins(self, data: Any, weights: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """`transform(data) @ weights[:-1] + weights[-1]`, as rows × lanes.

        `weights` is C-ordered float64, (n_features + 1) × lanes, with the intercepts last.
        """

    def names(self, columns: np.ndarray) -> list[str]:
        """A readable name for each of these columns."""

    def as_batch(self, row: Any) -> Any:
        """One row, as `explain` takes it, in the form that `transform` takes."""
        return row

    def explain(self, row: Any, column_weights: np.ndarray) -> Parts:
        """The parts of one row's product with `column_weights`."""
        columns, values = self.transform(self.as_batch(row)).row(0)
        shares = values * column_weights[columns]
        return Parts(self.names(columns[shares != 0]), shares[shares != 0], {})

    def averages(self, lane: int) -> np.ndarray | float:
        """What `explain` gives for the average row, if its shares are to be measured from that."""
        return 0.0

    def folded(self, column_weights: np.ndarray) -> np.ndarray:
        """The weights as people would read them, with fragments' added to their wholes'."""
        return column_weights

    def check(self, design: Design, task: Task) -> None:
        """Refuse, or warn of, columns of the training rows that give their labels away."""
        return None

    def row_keys(self, matrix: Matrix) -> np.ndarray:
        """64 bits for each row of a transformed matrix, equal for copies of one row."""
        return matrix.hashes()

    def times(self, data: Any) -> np.ndarray | None:
        """Each row's time in the `time_column`, if there is one."""
        return None

    def supervised(self, design: Design, task: Task) -> tuple[Self, Change | None]:
        """This featuriser after learning what it can from the labels of some transformed rows.

        With it comes the change, if any, that turns rows of this one into rows of that one.
        """
        return self, None

    def upkeep(self) -> Upkeep:
        return Upkeep.none(self.n_features)

    def pruned(self, worth: np.ndarray, named: float, bits: int) -> tuple[Self, np.ndarray]:
        """A smaller featuriser, and the column here of each of its columns.

        It may lack the columns whose `worth` is not above 0, the names of all but the worthiest
        share `named`, and all but `bits` bits of the mantissas of its scales.
        """
        return self, np.arange(self.n_features)

    def state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The inverse of `state`. It trusts nothing: an inconsistent state raises ValueError."""
