"""What is gathered from a column, batch by batch, to fit it.

`repeats` is the number of rows that each row stands for, or None for one each.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells import conversions
from fastlr.cells.arrow import Cells, Spelling
from fastlr.cells.containers import present
from fastlr.features.table import _table
from fastlr.features.table.columns import CategoryColumn, DateColumn, read_keys
from fastlr.features.table.lists import Vector, items_of, read_vectors
from fastlr.features.table.options import TableOptions
from fastlr.features.table.quantiles import NumberSummary

# Rows counted between returns to Python, for Ctrl-C.
COUNTED_ROWS = 2**17
# Vectors converted at a time, which bounds the memory for their copies.
VECTOR_ROWS = 2**11


class DateSummary:
    role, distinct = "date", 24

    def __init__(self, name: str, spelling: Spelling, options: TableOptions) -> None:
        self.name, self.spelling = name, spelling
        self.elapsed = NumberSummary(name, {}, options)
        self.rising, self.falling, self.last = True, True, np.empty(0)

    @property
    def sorted(self) -> bool:
        """Whether every row has a time, they differ, and they come in order, up or down."""
        return self.rising != self.falling

    def add(self, cells: Cells, repeats: np.ndarray | None) -> None:
        seconds = np.empty(len(cells))
        conversions.read_seconds(cells, self.spelling["zone"], seconds)
        self.elapsed.add_numbers(seconds, repeats)
        steps, self.last = np.diff(np.append(self.last, seconds)), seconds[-1:].copy()
        self.rising &= bool((steps >= 0).all())
        self.falling &= bool((steps <= 0).all())

    def column(self) -> DateColumn:
        """Every row to be predicted may be later than training's, so no trend is carried on."""
        elapsed = replace(self.elapsed.column(), spelling={}, wholes=np.empty(0), clipped=True)
        return DateColumn(self.name, self.spelling, elapsed)


class CategorySummary:
    """The levels seen at least twice. Hashed categories need none, and so no memory."""

    role = "category"

    def __init__(self, name: str, hashed: bool) -> None:
        self.name, self.hashed, self.n_rows = name, hashed, 0
        self.origin: str | None = None
        self.tally = _table.Tally()
        self.levels = [pa.nulls(0, pa.large_string())]

    @property
    def distinct(self) -> int:
        return self.tally.distinct

    def add(self, cells: Cells, repeats: np.ndarray | None) -> None:
        self.n_rows += len(cells)
        if not self.origin and len(values := present(cells[:100]) or present(cells)):
            self.origin = "numbers" if conversions.is_numeric(values.type) else "text"
        for start in range(0, len(cells), COUNTED_ROWS):
            rows = slice(start, start + COUNTED_ROWS)
            array = conversions.as_categories(cells[rows])
            keys = np.empty(len(array), np.uint64)
            padded = read_keys(array, self.origin == "numbers", keys)
            if padded and self.origin == "text":
                self.origin = "padded"
            if not self.hashed:
                repeated = self.tally.add(keys, None if repeats is None else repeats[rows])
                self.levels.append(array.take(repeated).cast(pa.large_string()))

    def column(self) -> CategoryColumn:
        levels = pc.ascii_trim_whitespace(pa.concat_arrays(self.levels))
        origin = self.origin or "text"
        if origin == "padded" and _are_codes_of_one_width(levels):
            origin = "numbers"
        novelty = self.distinct / max(self.n_rows, 1)
        return CategoryColumn(self.name, levels.sort(), origin, novelty)


def _are_codes_of_one_width(levels: pa.Array) -> bool:
    """Such as postcodes. One that has lost its zeros on the way can then be only one of them."""
    numerals = levels.filter(pc.match_substring_regex(levels, r"^[-+]?\d*\.?\d*$"))
    digits = pc.ascii_is_decimal(numerals).false_count == 0
    return digits and len(pc.binary_length(numerals).unique()) == 1


class TagsSummary(CategorySummary):
    role = "tags"

    def __init__(self, name: str) -> None:
        super().__init__(name, hashed=False)

    def add(self, cells: Cells, repeats: np.ndarray | None) -> None:
        items, lengths = items_of(cells, "tags")
        super().add(items, None if repeats is None else np.repeat(repeats, lengths))


class VectorSummary:
    """Sums of the elements' distances from the first vector's, which keeps their squares small."""

    role = "vector"

    def __init__(self, name: str) -> None:
        self.name, self.origin, self.sums = name, np.empty(0), np.empty((3, 0))

    def add(self, cells: Cells, repeats: np.ndarray | None) -> None:
        for start in range(0, len(cells), VECTOR_ROWS):
            rows = slice(start, start + VECTOR_ROWS)
            vectors = read_vectors(cells[rows], len(self.origin))
            known = ~np.isnan(vectors)
            if not len(self.origin):
                self.origin = np.nan_to_num(vectors[known.argmax(axis=0), range(known.shape[1])])
                self.sums = np.zeros((3, len(self.origin)))
            weights = np.ones(len(vectors)) if repeats is None else repeats[rows]
            moved = np.where(known, vectors - self.origin, 0)
            self.sums += [weights @ known, weights @ moved, weights @ moved**2]

    def column(self) -> Vector:
        """Rows have about unit length, as a category's have, however many elements there are."""
        means, squares = self.sums[1:] / np.maximum(self.sums[0], 1)
        variances = squares - means**2
        scales = np.sqrt(np.where(variances > 1e-12 * squares, variances, 1) * len(means))
        return Vector(self.name, self.origin + means, scales)
