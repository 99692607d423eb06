"""The fields of the numbers, dates and categories, in the order of the matrix's columns.

Saved weights depend on this order: each column's own fields, products, hashed categories, crosses.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import combinations_with_replacement, groupby, product
from typing import Any, NamedTuple

import numpy as np

from fastlr.cells.arrow import Cells
from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import State
from fastlr.features.table import _table
from fastlr.features.table.columns import (
    Column,
    Field,
    NumberColumn,
    about,
    hashed_field,
    require,
    saved,
)
from fastlr.features.table.options import check_added_entries, count_products
from fastlr.support import threads

# Nanoseconds, roughly, to make one entry of the matrix.
ENTRY_WORK = 4
# Larger blocks spread the Python calls for each column over more rows; smaller ones stay in cache.
BLOCK_ENTRIES = 2**21
LEAST_BLOCK_ROWS = 2**10


class Cross(NamedTuple):
    left: int  # the positions of two fields
    right: int
    pairs: np.ndarray  # uint64 `left code << 32 | right code` of the pairs with a column each

    @classmethod
    def from_state(cls, state: State) -> "Cross":
        left, right = saved(state, "left", int), saved(state, "right", int)
        return cls(left, right, saved(state, "pairs", np.uint64))


class Layout:
    """`n_hashed` is the number of columns that categories and crosses share, or 0 for one-hot."""

    def __init__(
        self, columns: Sequence[Column], degree: int, n_hashed: int, crosses: Sequence[Cross] = ()
    ) -> None:
        self.columns, self.degree, self.n_hashed, self.crosses = columns, degree, n_hashed, crosses
        self.names = [column.name for column in columns]
        self.fields: list[Field] = []
        self.owned: dict[str, range] = {}  # the positions of each column's own fields
        hashed = [bool(n_hashed) and column.role == "category" for column in columns]
        self._add_columns([i for i in range(len(columns)) if not hashed[i]])
        self.n_added = self._add_products() + len(crosses)
        n_plain = len(self.fields)
        self._add_columns([i for i in range(len(columns)) if hashed[i]])
        self.fields += [self._cross_field(cross) for cross in crosses]
        self._place(n_plain if n_hashed else len(self.fields))

    def _add_columns(self, sources: list[int]) -> None:
        for source in sources:
            column, start = self.columns[source], len(self.fields)
            own = column.fields(source, self.n_hashed)
            self.fields += [field._replace(owners=(column.name,)) for field in own]
            self.owned[column.name] = range(start, len(self.fields))

    def _add_products(self) -> int:
        numbers = [c.name for c in self.columns if c.role == "number"]
        n_products = count_products(len(numbers), self.degree)
        positions: dict[tuple, int] = {(name,): self.owned[name][0] for name in numbers}
        for degree in range(2, self.degree + 1):
            for factors in combinations_with_replacement(numbers, degree):
                positions[factors] = len(self.fields)
                rule = _table.Product((positions[factors[:-1]], positions[factors[-1:]]))
                self.fields.append(_product_field(rule, factors))
        return n_products

    def _cross_field(self, cross: Cross) -> Field:
        sources = cross.left, cross.right
        require(all(0 <= source < len(self.fields) for source in sources), "crosses")
        left, right = self.fields[cross.left], self.fields[cross.right]
        label = f"{left.label} × {right.label}"
        owners = left.owners + right.owners
        if self.n_hashed:
            return hashed_field(sources, label, self.n_hashed)._replace(owners=owners)
        left_codes, right_codes = np.divmod(cross.pairs, 2**32)
        require((left_codes < left.rule.size).all(), "crosses")
        require((right_codes < right.rule.size).all(), "crosses")

        def name(code: int) -> str:
            if code == len(cross.pairs):
                return f"{label} is rare or new"
            left_code, right_code = divmod(int(cross.pairs[code]), 2**32)
            return f"{left.name(left_code)} × {right.name(right_code)}"

        return Field(_table.Levels(sources, cross.pairs), label, name, "cross", owners=owners)

    def _place(self, n_plain: int) -> None:
        """Give each of the first `n_plain` fields its own columns; the others share the rest."""
        rules = [field.rule for field in self.fields]
        starts = np.cumsum([0, *(rule.size for rule in rules[:n_plain])]).tolist()
        self.hashed_from: int = starts[-1]
        self.n_features = self.hashed_from + (self.n_hashed if n_plain < len(rules) else 0)
        self.firsts: list[int] = starts[:-1] + starts[-1:] * (len(rules) - n_plain)
        self.plan = _table.Plan(rules, self.firsts, len(self.columns))

    def sources(self, pairs: Sequence[Sequence[str]]) -> list[tuple[int, int]]:
        """The pairs of fields that cross these pairs of columns. A date gives three."""
        return [both for a, b in pairs for both in product(self._crossed(a), self._crossed(b))]

    def _crossed(self, name: str) -> list[int]:
        return [position for position in self.owned[name] if self.fields[position].crossed]

    def number(self, position: int) -> NumberColumn:
        """The column, or a date's elapsed time, that makes the field at this position."""
        column: Any = self.columns[self.names.index(self.fields[position].owners[0])]
        return getattr(column, "elapsed", column)

    def name(self, column: int) -> str:
        position = bisect_right(self.firsts, column) - 1
        return self.fields[position].name(column - self.firsts[position])

    def matrix(
        self, cells: Sequence[Cells], n_rows: int, n_jobs: int | None, parts: Sequence[Matrix] = ()
    ) -> Matrix:
        """The fields of these cells, one `Cells` a column, with `parts` to their right."""
        check_added_entries(self.n_added, n_rows)
        width = len(self.fields)
        indptr = sum((part.indptr for part in parts), width * np.arange(n_rows + 1, dtype=np.int64))
        starts = indptr[:-1]
        indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)

        def encode(rows: slice) -> None:
            inputs = self._read([column[rows] for column in cells], rows.stop - rows.start)
            self.plan.encode(inputs, starts[rows], indices, values)

        threads.run(encode, *blocks(n_rows, width, n_jobs))
        n_columns = self.n_features
        if parts:
            lengths = np.column_stack([np.full(n_rows, width), *(part.lengths for part in parts)])
            numbers = np.arange(len(parts) + 1, dtype=np.min_scalar_type(len(parts)))
            owners = np.repeat(np.tile(numbers, n_rows), lengths.ravel())
        for number, part in enumerate(parts, 1):
            places = owners == number
            indices[places], values[places] = part.indices + n_columns, part.values
            n_columns += part.n_columns
        if self.hashed_from < self.n_features:
            _table.sum_repeats(indptr, indices, values, self.hashed_from, self.n_hashed)
        return Matrix.sparse(indptr, indices[: indptr[-1]], values[: indptr[-1]], n_columns)

    def _read(self, cells: Sequence[Cells], n_rows: int) -> np.ndarray:
        inputs = np.empty((len(cells), n_rows), np.uint64)
        for i, column in enumerate(self.columns):
            try:
                column.read(cells[i], inputs[i])
            except ValueError as error:
                raise about(column.name, error) from None
        return inputs


def blocks(n_rows: int, width: int, n_jobs: int | None) -> tuple[list[slice], int]:
    """The rows in blocks, and the threads to give them."""
    n_threads = threads.count(n_jobs, ENTRY_WORK * n_rows * width)
    rounds = -(-n_rows // (n_threads * max(LEAST_BLOCK_ROWS, BLOCK_ENTRIES // (width + 1))))
    return threads.spans(n_rows, n_threads * rounds), n_threads


def _product_field(rule: _table.Rule, factors: tuple[str, ...]) -> Field:
    powers = [(name, len(list(repeats))) for name, repeats in groupby(factors)]
    label = " × ".join(name if power == 1 else f"{name}^{power}" for name, power in powers)
    return Field(rule, label, lambda _: label, "product", owners=tuple(dict(powers)))
