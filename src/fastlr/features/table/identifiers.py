"""Columns that only name or count the rows. In rows sorted by label, they give the labels away."""

import numpy as np

from fastlr.cells import conversions
from fastlr.cells.arrow import Cells
from fastlr.cells.containers import present
from fastlr.features.table.columns import read_keys

# Fewer rows may differ, or rise, by chance.
FEWEST_ROWS = 30
# An ID names its row if this share of its values is distinct.
ROW_ID_SHARE = 0.95
# Distinct values whose repeats are counted. They estimate the number of all to about 3%.
SAMPLED_VALUES = 1024
# Sorted quantities would have this many ties, were they as dense as a counter that has none.
EXPECTED_TIES = 10
# Times that a counter may start again, as it does in files that were numbered one by one.
MOST_RESTARTS = 20

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Repeats:
    """How often the values with the smallest hashes occur (Bar-Yossef and others 2002)."""

    def __init__(self) -> None:
        self.n_values = 0
        self.hashes = np.empty(0, np.uint64)
        self.counts: np.ndarray = np.empty(0)

    def add(self, cells: Cells) -> None:
        array = conversions.as_categories(present(cells))
        self.n_values += len(array)
        hashes = np.empty(len(array), np.uint64)
        read_keys(array, False, hashes)
        hashes *= _MIXER
        hashes, counts = np.unique((hashes ^ hashes >> 32) * _MIXER, return_counts=True)
        both = np.append(self.hashes, hashes[:SAMPLED_VALUES])
        hashes, places = np.unique(both, return_inverse=True)
        totals = np.bincount(places, np.append(self.counts, counts[:SAMPLED_VALUES]))
        self.hashes, self.counts = hashes[:SAMPLED_VALUES], totals[:SAMPLED_VALUES]

    @property
    def are_rare(self) -> bool:
        """Whether nearly every row has a value of its own."""
        if self.n_values < FEWEST_ROWS or len(self.counts) < ROW_ID_SHARE * self.counts.sum():
            return False
        # The sample may well miss a value that stands for "none" in many of the rows.
        covered = self.hashes[-1] / 2**64 if len(self.hashes) == SAMPLED_VALUES else 1
        return bool(len(self.hashes) / covered >= 0.8 * self.n_values)


def is_row_id(cells: Cells) -> bool:
    repeats = Repeats()
    repeats.add(cells)
    return repeats.are_rare


class Steps:
    """How a column's numbers go from row to row, for as long as they might be a counter's."""

    def __init__(self) -> None:
        self.possible, self.last = True, np.empty(0)
        self.counts, self.totals = np.zeros(2), np.zeros(2)  # of the steps up, and of those down
        self.longest = np.zeros(2)
        self.low, self.high = np.inf, -np.inf

    def add(self, numbers: np.ndarray) -> None:
        """`numbers` has NaN where a row has none."""
        numbers = np.append(self.last, numbers[~np.isnan(numbers)])
        if not (abs(numbers) < 2**53).all() or (numbers != np.floor(numbers)).any():
            self.possible = False
        elif len(numbers):
            steps, self.last = np.diff(numbers), numbers[-1:].copy()
            self.low, self.high = min(self.low, numbers.min()), max(self.high, numbers.max())
            for way, lengths in enumerate((steps[steps > 0], -steps[steps < 0])):
                self.counts[way] += len(lengths)
                self.totals[way] += lengths.sum()
                self.longest[way] = lengths.max(initial=self.longest[way])
            self.possible &= bool(steps.all() and self.counts.min() <= MOST_RESTARTS)

    @property
    def count_rows(self) -> bool:
        way = self.counts.argmax()
        n_steps, n_restarts = self.counts[way], self.counts[1 - way]
        if not self.possible or n_steps + 1 < FEWEST_ROWS * (n_restarts + 1):
            return False
        step = self.totals[way] / n_steps
        if self.high - self.low < step * n_steps / 2:  # a cycle, such as the day of the year
            return False
        return bool(step == self.longest[way] or n_steps / (2 * step) >= EXPECTED_TIES)
