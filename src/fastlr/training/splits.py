"""A split is a rule that says how much of each row a fold trains on, and how much it holds out."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from fastlr.data.block import Block


class Split(Protocol):
    def counts(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """What each row's weight is multiplied by in training, and when held out."""


class Listed(NamedTuple):
    """Counts for all the rows of the data."""

    trained: np.ndarray
    held: np.ndarray

    def counts(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(block.first_row, block.first_row + block.n_rows)
        return self.trained[rows], self.held[rows]


class Range(NamedTuple):
    """Holds out the rows whose places are from `low` up to `high`."""

    low: float
    high: float
    past_only: bool = False  # whether places are times, and later rows are not trained on

    def counts(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        places: Any = block.places
        held = (self.low <= places) & (places < self.high)
        return places < self.low if self.past_only else ~held, held


class Shared(NamedTuple):
    """One of `ranges`, where a row that stands for several is shared out as they would be."""

    ranges: list[Range]
    fold: int
    unit: float  # the weight of one raw row
    seed: int

    def counts(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        held = self.ranges[self.fold].counts(block)[1].astype(float)
        copies = np.rint(block.row_weights / self.unit).astype(np.int64)
        rows, shares = copies > 1, [each.high - each.low for each in self.ranges]
        # NumPy gives the last entry whatever share the others leave.
        dealt = block.random(self.seed).multinomial(copies[rows], [*shares, 0])
        held[rows] = dealt[:, self.fold] / copies[rows]
        return 1 - held, held
