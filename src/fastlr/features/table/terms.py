"""Smooth effects and pairs: columns made from a row's fields, which follow all the others."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import State
from fastlr.features.table import _table
from fastlr.features.table.columns import require, saved, saved_or
from fastlr.features.table.layout import Layout

SHAPES = {"grid": _table.GRID, "tents": _table.TENTS, "ramps": _table.RAMPS}
MOST_STEPS = 64


class Axis(NamedTuple):
    """A category's levels or, with `steps`, a rank's knots at equal steps and its missing cell."""

    field: int  # its position in the layout
    steps: int = 0


class Term(NamedTuple):
    shape: str  # see `_table.Term`
    axes: tuple[Axis, ...]
    cells: np.ndarray | None = None  # of a grid, those with a column each, if not all; row-major

    def state(self) -> State:
        return {
            "shape": self.shape,
            "axes": np.array(self.axes, np.int64).ravel(),
            "cells": self.cells,
        }

    @classmethod
    def from_state(cls, state: State) -> "Term":
        require(saved(state, "shape", str) in SHAPES, "terms")
        axes, cells = saved(state, "axes", np.int64), saved_or(state, "cells", np.int64, None)
        require(
            len(axes) in (2, 4) and (cells is None or (np.diff(cells, prepend=-1) > 0).all()),
            "terms",
        )
        return cls(
            state["shape"], tuple(Axis(*axis) for axis in axes.reshape(-1, 2).tolist()), cells
        )


def n_cells(layout: Layout, axis: Axis) -> int:
    return axis.steps + 2 if axis.steps else layout.fields[axis.field].rule.size


def axis_values(layout: Layout, axis: Axis) -> np.ndarray:
    """The numbers at a rank's knots."""
    column = layout.number(axis.field)
    assert column.ranks is not None and column.knots is not None
    return np.interp(np.linspace(0, 1, axis.steps + 1), column.ranks, column.knots)


class Terms:
    def __init__(self, layout: Layout, terms: Sequence[Term] = ()) -> None:
        self.layout, self.terms = layout, terms
        kernels = list(map(self._kernel, terms))
        self.firsts = [0, *accumulate(kernel.size for kernel in kernels)]
        self._expansion = _table.Expansion(kernels)
        self.n_features, self.most_entries = self._expansion.size, self._expansion.most_entries
        self._ones = not any(axis.steps for term in terms for axis in term.axes)

    def _kernel(self, term: Term) -> _table.Term:
        layout, axes, size = self.layout, [], 1
        for axis in term.axes:
            require(0 <= axis.field < len(layout.fields) and 0 <= axis.steps <= MOST_STEPS, "terms")
            require(
                layout.fields[axis.field].kind == ("rank" if axis.steps else "category"), "terms"
            )
            axes.append((axis.field, layout.firsts[axis.field], n_cells(layout, axis), axis.steps))
            size *= n_cells(layout, axis)
        require(term.cells is None or term.cells.max(initial=0) < size, "terms")
        return _table.Term(SHAPES[term.shape], axes[0], axes[1] if axes[1:] else None, term.cells)

    def expanded(self, matrix: Matrix) -> Matrix:
        """`matrix` has the layout's fields first in every row."""
        if not self.terms:
            return matrix
        ones, indices = matrix.values is None, matrix.indices.astype(np.int32, copy=False)
        values = (
            np.ones(len(indices), np.float32)
            if ones
            else matrix.values.astype(np.float32, copy=False)
        )
        indptr, indices, values = self._expansion.expand(
            matrix.indptr, indices, values, matrix.n_columns
        )
        n_columns = matrix.n_columns + self.n_features
        return Matrix.sparse(
            indptr, indices, None if ones and self._ones else values, n_columns, matrix.n_jobs
        )

    def owners(self, term: Term) -> tuple[str, ...]:
        return tuple(name for axis in term.axes for name in self.layout.fields[axis.field].owners)

    def names(self, columns: np.ndarray) -> list[str]:
        """Of the columns of grids, such as `age near 35 × city=Oslo (8 pieces)`."""
        names = []
        for column, owner in zip(
            columns, np.searchsorted(self.firsts, columns, "right") - 1, strict=True
        ):
            term, place = self.terms[owner], column - self.firsts[owner]
            sizes = [n_cells(self.layout, axis) for axis in term.axes]
            cells = np.unravel_index(place if term.cells is None else term.cells[place], sizes)
            name = " × ".join(map(self._cell_name, term.axes, map(int, cells)))
            steps = max(axis.steps for axis in term.axes)
            names.append(f"{name} ({steps} pieces)" if steps else name)
        return names

    def _cell_name(self, axis: Axis, cell: int) -> str:
        field = self.layout.fields[axis.field]
        if not axis.steps:
            return field.name(cell)
        if cell > axis.steps:
            return field.name(1)
        values = axis_values(self.layout, axis)
        digits = 1 - int(np.floor(np.log10(max(np.diff(values).min(), 1e-300))))
        spelt = self.layout.number(axis.field).spelt(round(float(values[cell]), digits))
        return f"{field.label} near {spelt}"

    def as_grids(self, weights: np.ndarray) -> tuple["Terms", np.ndarray]:
        """The same function, with each smooth term's weights as its heights at the knots.

        A row then has two entries for the term, and every column a meaning.
        """
        terms, parts = [], [weights[:0]]
        for term, first, end in zip(self.terms, self.firsts, self.firsts[1:], strict=False):
            parts.append(weights[first:end])
            terms.append(term._replace(shape="grid"))
            if term.shape != "grid":
                steps = term.axes[0].steps
                alone = _table.Expansion(
                    [_table.Term(SHAPES[term.shape], (0, 0, steps + 2, steps))]
                )
                ranks = np.append(np.linspace(-1, 1, steps + 1), 2).astype(np.float32)
                rows = alone.expand(np.arange(steps + 3), (ranks > 1).astype(np.int32), ranks, 2)
                zeros = np.zeros((2, weights.shape[1]))
                padded = np.vstack([zeros, parts[-1], zeros[0]])
                parts[-1] = Matrix.sparse(*rows, 2 + alone.size).margins(padded)
        return Terms(self.layout, terms), np.vstack(parts)
