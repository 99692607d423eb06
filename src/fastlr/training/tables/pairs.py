"""Pairs of columns that act together: scoring them on a fit's residuals, and their terms."""

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from fastlr.data.block import Block
from fastlr.features.table import _table
from fastlr.features.table.layout import Layout
from fastlr.features.table.terms import Axis, Term, n_cells

# The prior variances under which a pair is scored.
VARIANCES = np.geomspace(0.003, 1, 6)
# A number is scored by its rank in this many parts, and in half and a quarter as many.
PARTS = 8
# A pair with a number has a term on each of these many intervals of the rank.
INTERVALS = (3, 8)
# A grid with more cells than this has columns only for those with this much weight.
MOST_DENSE, LEAST_WEIGHT = 1024, 1.5
# Sums are kept for every cell, and not only for those that occur, up to this many cells a row.
DENSE_SUMS = 2
# The log of the evidence that any pair must add.
LEAST_SCORE = 1
# A false pair costs less than a missed one, by about this factor: its strength soon falls.
FALSE_ODDS = 2
# Pairs of one column often explain the same residuals, so a round gives it at most this many.
PAIRS_PER_COLUMN = 3


class Pair(NamedTuple):
    score: float  # the log of the evidence that it adds
    fields: tuple[int, int]
    variance: float


class Scorer:
    """Holds the codes of the rows in each of `fields`, which are ranks or categories."""

    def __init__(self, layout: Layout, block: Block, fields: list[int]) -> None:
        self.layout, self.block = layout, block
        self.codes: dict[int, tuple[np.ndarray, int]] = {}
        for field in fields:
            entries = block.matrix.indptr[:-1] + field
            codes = block.matrix.indices[entries] - layout.firsts[field]
            if layout.fields[field].kind == "rank":
                parts = np.minimum((block.matrix.values[entries] + 1) * (PARTS / 2), PARTS - 1)
                self.codes[field] = np.where(codes, PARTS, parts).astype(np.int32), PARTS + 1
            else:
                found, codes = np.unique(codes, return_inverse=True)
                self.codes[field] = codes.astype(np.int32), len(found)

    def scores(
        self, pairs: list[tuple[int, int]], residuals: np.ndarray, curvatures: np.ndarray
    ) -> Iterator[Pair]:
        block = self.block
        rows = np.empty((block.n_rows, 1 + 2 * block.n_lanes))
        rows[:, 0], rows[:, 1::2], rows[:, 2::2] = 1, residuals, curvatures
        rows = block.weigh(rows)
        for pair in pairs:
            evidence = np.max(
                [
                    _table.cell_evidence(sums, VARIANCES, LEAST_WEIGHT)
                    for sums in self._sums(pair, rows)
                ],
                axis=0,
            )
            yield Pair(evidence.max(), pair, VARIANCES[evidence.argmax()])

    def _sums(self, pair: tuple[int, int], rows: np.ndarray) -> Iterator[np.ndarray]:
        """Over the cells of the pair, with its numbers cut in each way."""
        (left, n_left), (right, n_right) = (self.codes[field] for field in pair)
        ranked = [self.layout.fields[field].kind == "rank" for field in pair]
        sparse = not any(ranked) and n_left * n_right > DENSE_SUMS * len(rows)
        yield (sums := _table.cell_sums(left, n_left, right, n_right, rows, sparse))
        if any(ranked):
            cells = np.divmod(np.arange(len(sums), dtype=np.int32), n_right)
            for shift in (1, 2):  # which leaves the missing cell apart
                left, right = (
                    codes >> shift * rank for codes, rank in zip(cells, ranked, strict=True)
                )
                yield _table.cell_sums(left, n_left, right, n_right, sums, False)


def chosen(pairs: list[Pair]) -> Iterator[Pair]:
    """Those worth adding, best first.

    Among many pairs some score by chance. As in Benjamini and Hochberg (1995), the best k are taken
    if the evidence for the k-th outweighs the odds of k in all.
    """
    pairs, uses = sorted(pairs, reverse=True), Counter[int]()
    needed = np.maximum(np.log(len(pairs) / np.arange(1, len(pairs) + 1) / FALSE_ODDS), LEAST_SCORE)
    passing = np.flatnonzero([pair.score for pair in pairs] > needed)
    for pair in pairs[: passing.max(initial=-1) + 1]:
        if all(uses[field] < PAIRS_PER_COLUMN for field in pair.fields):
            uses.update(pair.fields)
            yield pair


def pair_terms(layout: Layout, fields: tuple[int, int]) -> dict[str, Term]:
    """By the kind of term, with all their cells."""
    if all(layout.fields[field].kind == "category" for field in fields):
        return {"cross": Term("grid", tuple(map(Axis, fields)))}
    grids = {tuple(_axis(layout, field, steps) for field in fields): steps for steps in INTERVALS}
    return {f"pair on {steps}": Term("grid", axes) for axes, steps in grids.items()}


def _axis(layout: Layout, field: int, steps: int) -> Axis:
    if layout.fields[field].kind == "category":
        return Axis(field)
    return Axis(field, min(steps, layout.number(field).intervals))


def can_pair(layout: Layout, fields: tuple[int, int]) -> bool:
    """Whether the cells can be numbered."""
    return prod(max(layout.fields[field].rule.size, 16) for field in fields) < 2**30


def with_cells(layout: Layout, term: Term, block: Block) -> Term:
    """A large grid with only the cells that these rows fill."""
    term = term._replace(cells=None)
    if prod(n_cells(layout, axis) for axis in term.axes) <= MOST_DENSE:
        return term
    fields = block.matrix.indptr[:-1, None] + [axis.field for axis in term.axes]
    cells, weights = np.zeros((block.n_rows, 1), np.int64), block.row_weights[:, None]
    for axis, entries in zip(term.axes, fields.T, strict=True):
        own = block.matrix.indices[entries, None] - layout.firsts[axis.field]
        if axis.steps:
            along = (block.matrix.values[entries, None] + 1) / 2 * axis.steps
            own = np.where(own, axis.steps + 1, np.hstack([np.floor(along), np.ceil(along)]))
            weights = weights / (1 + (own[:, :1] == own[:, 1:]))
        cells = cells * n_cells(layout, axis) + own.astype(np.int64)
    found, members = np.unique(cells.ravel(), return_inverse=True)
    totals = np.bincount(members, np.broadcast_to(weights, cells.shape).ravel())
    return term._replace(cells=found[totals >= LEAST_WEIGHT])
