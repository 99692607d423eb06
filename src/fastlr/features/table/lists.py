"""Columns whose cells are lists: tags, such as genres, and vectors, such as embeddings."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells import conversions, scalars
from fastlr.cells.arrow import Cells, from_numpy, is_list, plain
from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import State
from fastlr.features.table import _table
from fastlr.features.table.columns import CategoryColumn, Column, about, require, saved
from fastlr.features.table.description import Grid, describe
from fastlr.features.table.layout import Cross, Layout
from fastlr.features.table.terms import Terms
from fastlr.support.errors import InputError, Option

# What parts the items of a list that is written as one string, such as `a|b` or `[0.5, 2]`.
SEPARATORS = {"tags": re.compile(r"[|,;]"), "vector": re.compile(r"[\s|,;]+")}
_PLURAL_IDS = re.compile(r"((?<![A-Za-z])(?i:ids?)|[a-z]I[dD]s?)$")


def items_of(cells: Cells, role: str) -> tuple[Cells, np.ndarray]:
    """The items of all the lists, end to end, and each row's number of them."""
    if not isinstance(cells, list):
        array = plain(cells)
        if is_list(array.type):
            lengths = pc.list_value_length(array).cast(pa.int64())
            counts = conversions.raw(lengths, np.int64).copy() if len(array) else np.zeros(0, int)
            conversions.mark_nulls(lengths, counts, 0)
            return array.flatten(), counts
        cells = array.to_pylist()
    rows = [_listed(cell, role) for cell in cells]
    return [item for row in rows for item in row], np.fromiter(map(len, rows), np.int64, len(rows))


def _listed(cell: Any, role: str) -> Any:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return cell
    if isinstance(cell, str):
        items = SEPARATORS[role].split(cell.strip().strip("[]"))
        return [bare for item in items if (bare := item.strip().strip("'\""))]
    return () if scalars.is_missing(cell) else [cell]


class ListShapes:
    """What tells vectors from tags: they are numbers, and as many in every row."""

    def __init__(self) -> None:
        self.shortest, self.longest, self.numeric, self.whole = np.inf, 0, True, True

    def add(self, cells: Cells) -> None:
        items, lengths = items_of(cells, "tags")
        if not len(items):
            return
        self.shortest = min(self.shortest, lengths[lengths > 0].min())
        self.longest = max(self.longest, lengths.max())
        self.numeric &= conversions.holds_numbers(items)
        if self.numeric and self.whole:
            numbers = np.empty(len(items))
            conversions.read_numbers(items, numbers)
            self.whole = not (np.floor(numbers) < numbers).any()

    def role(self, name: str) -> str:
        if not self.longest:
            return "drop"
        ragged = self.shortest < self.longest
        if not self.numeric or (
            self.whole and (ragged or self.longest == 1 or _PLURAL_IDS.search(name))
        ):
            return "tags"
        if ragged:
            fact = f'column "{name}" has lists of {self.shortest} to {self.longest} numbers, '
            ways = "pad them to one length, or name it in ", Option("tags", ...), " or "
            raise InputError(fact, "which make no vector; ", *ways, Option("drop", ...))
        return "vector"


def exploded(
    name: str, cells: Mapping[str, Cells], others: Sequence[str]
) -> tuple[dict, np.ndarray]:
    """A row for each tag in column `name`, with the `others` of its row; and that row's number."""
    items, lengths = items_of(cells[name], "tags")
    rows, columns = np.repeat(np.arange(len(lengths)), lengths), {name: items}
    for other in others:
        column = cells[other]
        listed = isinstance(column, list)
        columns[other] = (
            [column[row] for row in rows] if listed else plain(column).take(from_numpy(rows))
        )
    return columns, rows


class Tags:
    """A column for each tag and, for each cross, for each pair of a tag and the other's value.

    `layout` takes a row for each tag. Its first column is the tags', and the rest are crossed.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, self.name = layout, layout.columns[0].name
        self.others = [column.name for column in layout.columns[1:]]
        n_fields = len(layout.fields)
        self.kept = [0, *range(n_fields - len(layout.crosses), n_fields)]
        self.fields = [layout.fields[position] for position in self.kept]
        self.firsts = np.cumsum([0, *(field.rule.size for field in self.fields)])
        self.n_features = int(self.firsts[-1])
        self._shifts = (self.firsts[:-1] - np.take(layout.firsts, self.kept)).astype(np.int32)

    def matrix(self, cells: Mapping[str, Cells], n_jobs: int | None) -> Matrix:
        columns, rows = exploded(self.name, cells, self.others)
        entries = self.layout.matrix(list(columns.values()), len(rows), n_jobs).indices
        indices = entries.reshape(len(rows), len(self.layout.fields))[:, self.kept] + self._shifts
        indices, values = indices.ravel(), np.ones(indices.size, np.float32)
        indptr = np.searchsorted(rows, np.arange(len(cells[self.name]) + 1)) * len(self.kept)
        _table.sum_repeats(indptr, indices, values, 0, self.n_features)
        values[:] = 1  # a tag that is listed twice is still one
        return Matrix.sparse(indptr, indices[: indptr[-1]], values[: indptr[-1]], self.n_features)

    def names(self, columns: np.ndarray) -> list[str]:
        owners = np.searchsorted(self.firsts, columns, "right") - 1
        codes = (columns - self.firsts[owners]).tolist()
        return [self.fields[owner].name(code) for owner, code in zip(owners, codes, strict=True)]

    def describe(self, weights: np.ndarray) -> list[Any]:
        """A `Lookup` and a `Grid` for each cross, which every tag of a row adds to its margin."""
        own = np.zeros((self.layout.n_features, weights.shape[1]))
        for position, first, end in zip(self.kept, self.firsts, self.firsts[1:], strict=False):
            own[self.layout.firsts[position] :][: end - first] = weights[first:end]
        lookup, *rest = describe(Terms(self.layout), own, own[:0])
        return [lookup, *(each for each in rest if isinstance(each, Grid))]

    def state(self) -> State:
        crosses = [cross._asdict() for cross in self.layout.crosses]
        return self.layout.columns[0].state() | {"others": self.others, "crosses": crosses}

    @classmethod
    def from_state(cls, name: str, state: State, columns: Mapping[str, Column]) -> Self:
        others = saved(state, "others", list)
        require(all(isinstance(other, str) and other in columns for other in others), "crosses")
        own = [CategoryColumn.from_state(name, state), *(columns[other] for other in others)]
        return cls(Layout(own, 1, 0, list(map(Cross.from_state, saved(state, "crosses", list)))))


def read_vectors(cells: Cells, size: int) -> np.ndarray:
    """Rows × `size`, NaN where missing. With a `size` of 0, the longest row gives it."""
    items, lengths = items_of(cells, "vector")
    size = size or int(lengths.max(initial=0))
    if len(odd := lengths[(lengths != size) & (lengths > 0)]):
        raise ValueError(f"holds vectors of {size} numbers, but has one of {odd[0]}")
    numbers, vectors = np.empty(len(items)), np.full((len(lengths), size), np.nan)
    conversions.read_numbers(items, numbers)
    if np.isinf(numbers).any():
        raise ValueError("holds vectors, but one has an infinite number")
    vectors[lengths > 0] = numbers.reshape(-1, size or 1)
    return vectors


class Vector:
    """Each element less its mean, over its scale. A missing one is at the mean."""

    def __init__(self, name: str, means: np.ndarray, scales: np.ndarray) -> None:
        self.name, self.means, self.scales, self.n_features = name, means, scales, len(means)

    def matrix(self, cells: Mapping[str, Cells], n_jobs: int | None) -> Matrix:
        size = self.n_features
        try:
            vectors = (
                read_vectors(cells[self.name], size)
                if size
                else np.empty((len(cells[self.name]), 0))
            )
        except ValueError as error:
            raise about(self.name, error) from None
        vectors -= self.means
        vectors /= self.scales
        values = np.nan_to_num(vectors, copy=False).clip(-1e30, 1e30).astype(np.float32).ravel()
        indices = np.tile(np.arange(size, dtype=np.int32), len(vectors))
        return Matrix.sparse(np.arange(len(vectors) + 1) * size, indices, values, size)

    def names(self, columns: np.ndarray) -> list[str]:
        return [f"{self.name}[{column}]" for column in columns.tolist()]

    def state(self) -> State:
        return {"means": self.means, "scales": self.scales}

    @classmethod
    def from_state(cls, name: str, state: State) -> Self:
        means, scales = saved(state, "means", np.float64), saved(state, "scales", np.float64)
        require(
            len(means) == len(scales) and np.isfinite(means).all() and (scales > 0).all(), "vectors"
        )
        return cls(name, means, scales)
