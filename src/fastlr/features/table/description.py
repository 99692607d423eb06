"""A fitted table model in plain data, folded: what people look at, and what exporters write out.

A margin is the intercept plus every `Curve`, `Lookup` and `Grid`, and the features that have no
such form: products, hashed categories, texts, tags and vectors. Shares have a last axis of lanes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastlr.features.table.columns import CategoryColumn
from fastlr.features.table.layout import Layout
from fastlr.features.table.terms import Axis, Term, Terms, axis_values


@dataclass(frozen=True, eq=False)
class Scale:
    """How a column's cell picks one of a row of cells, or lies between two.

    - "levels": the place among `points`; then come a cell for missing and, in a category, one for
      any other value. A clock counts from midnight, Monday and January.
    - "bins": the number of `points` at or below the value; then comes a cell for missing.
    - "knots": `np.interp(value, points, places)`, shared between the cells on either side; after
      the last comes one for missing.
    """

    column: str
    part: str  # "value", or of a date: "seconds" on its zone's clocks, "hour", "weekday" or "month"
    kind: str
    points: np.ndarray
    size: int  # the number of cells
    places: np.ndarray | None = None

    def locate(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each value's cell, and its share of the way to the next. Levels come as cells."""
        along = values
        if self.kind != "levels":
            if self.places is None:
                along = self.points.searchsorted(values, "right")
            else:
                along = np.interp(values, self.points, self.places)
            along = np.where(np.isnan(values), self.size - 1, along)
        return along.astype(np.int64), along % 1


@dataclass(frozen=True, eq=False)
class Curve:
    """A number's effect: `missing`, or else the sum of a line, steps and a look-up."""

    column: str
    part: str  # "value" or "seconds"
    knots: np.ndarray  # the line is `np.interp` of these and
    heights: np.ndarray  # these, and past its ends goes on with
    slope: np.ndarray  # this, which is 0 in a smooth model; an infinity counts as that end
    edges: np.ndarray  # the number of these at or below the value picks one of
    steps: np.ndarray  # these; a smooth model has no edges, unless the number is crossed
    values: np.ndarray  # rising; each adds one of
    extras: np.ndarray  # these, and any other value adds nothing
    missing: np.ndarray

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        """Of numbers that are present."""
        shares = np.column_stack([np.interp(numbers, self.knots, each) for each in self.heights.T])
        beyond = np.nan_to_num(numbers - numbers.clip(*self.knots[[0, -1]]), posinf=0, neginf=0)
        shares += (
            beyond[:, None] * self.slope + self.steps[self.edges.searchsorted(numbers, "right")]
        )
        known = np.isin(numbers, self.values)
        shares[known] += self.extras[self.values.searchsorted(numbers[known])]
        return shares


@dataclass(frozen=True, eq=False)
class Lookup:
    """The effect of a category, or of a date's hour, weekday or month."""

    scale: Scale
    shares: np.ndarray  # of each of its cells


@dataclass(frozen=True, eq=False)
class Grid:
    """A pair's effect: the shares of the cells that a row touches, times both scales' weights."""

    scales: tuple[Scale, Scale]
    cells: np.ndarray  # rising, each `left cell * right size + right cell`
    shares: np.ndarray  # of each of these
    other: np.ndarray  # of any other cell

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        (rows, down), (columns, across) = self.scales[0].locate(left), self.scales[1].locate(right)
        shares, total = np.vstack([self.shares, self.other]), np.zeros((len(left), len(self.other)))
        for i, j in (0, 0), (0, 1), (1, 0), (1, 1):
            cells = (rows + i) * self.scales[1].size + columns + j
            places = np.where(np.isin(cells, self.cells), self.cells.searchsorted(cells), -1)
            total += (abs(1 - i - down) * abs(1 - j - across))[:, None] * shares[places]
        return total


def describe(terms: Terms, own: np.ndarray, added: np.ndarray) -> Iterator[Curve | Lookup | Grid]:
    """From the weights of the layout's columns, and of those that the terms have added."""
    layout = terms.layout
    of_fields = [
        own[first : first + field.rule.size]
        for field, first in zip(layout.fields, layout.firsts, strict=True)
    ]
    of_terms = list(zip(terms.terms, np.split(added, terms.firsts[1:]), strict=False))
    for position, field in enumerate(layout.fields):
        if field.kind == "category":
            yield Lookup(scale_of(layout, Axis(position)), of_fields[position])
        elif field.kind == "linear":
            rest = range(position, layout.owned[field.owners[0]].stop)
            weights = {layout.fields[each].kind: of_fields[each] for each in rest}
            smooth = [
                each for each in of_terms if each[0].axes[0].field in rest and not each[0].axes[1:]
            ]
            yield _curve(layout, position, weights, smooth)
    for cross, shares in zip(
        layout.crosses, of_fields[len(of_fields) - len(layout.crosses) :], strict=True
    ):
        if not layout.n_hashed:
            left, right = (scale_of(layout, Axis(field)) for field in cross[:2])
            rows, columns = np.divmod(cross.pairs.astype(np.int64), 2**32)
            yield Grid((left, right), rows * right.size + columns, shares[:-1], shares[-1])
    for term, shares in of_terms:
        if len(term.axes) == 2:
            left, right = (scale_of(layout, axis) for axis in term.axes)
            cells = np.arange(len(shares)) if term.cells is None else term.cells
            yield Grid((left, right), cells, shares, np.zeros(own.shape[1]))


def scale_of(layout: Layout, axis: Axis) -> Scale:
    field = layout.fields[axis.field]
    (name,), size = field.owners, field.rule.size
    column = layout.columns[layout.names.index(name)]
    if isinstance(column, CategoryColumn):
        return Scale(name, "value", "levels", np.array(column.levels.to_pylist(), object), size)
    if field.kind == "category":
        part = field.label.rpartition(" ")[2]
        return Scale(name, part, "levels", np.arange(size - 1), size)
    number, part = layout.number(axis.field), "seconds" if column.role == "date" else "value"
    if field.kind == "bins":
        return Scale(name, part, "bins", np.asarray(number.edges), size)
    places = np.asarray(number.ranks) * axis.steps
    return Scale(name, part, "knots", np.asarray(number.knots), axis.steps + 2, places)


def _curve(
    layout: Layout,
    position: int,
    weights: dict[str, np.ndarray],
    smooth: list[tuple[Term, np.ndarray]],
) -> Curve:
    """`weights` has those of the number's fields, by kind."""
    number, zero = layout.number(position), np.zeros(weights["linear"].shape[1])
    (mean, scale, low, high), (linear,) = number.moments, weights["linear"]
    bends = [axis_values(layout, term.axes[0]) for term, _ in smooth]
    knots = np.unique(
        np.concatenate([[low, high], [] if number.knots is None else number.knots, *bends])
    )
    heights = np.outer((knots.clip(low, high) - mean) / scale, linear)
    missing = sum((weights[kind][-1] for kind in weights if kind != "linear"), zero)
    if number.knots is not None and number.ranks is not None:
        ranks = np.interp(knots, number.knots, number.ranks)
        heights += np.outer(2 * ranks - 1, weights["rank"][0])
        missing = missing + weights["rank"][1]  # its indicator is 2
        for _, shares in smooth:
            marks = np.linspace(0, 1, len(shares) - 1)
            heights += np.column_stack([np.interp(ranks, marks, each) for each in shares[:-1].T])
            missing = missing + shares[-1]
    exact, n_values = weights.get("exact", zero[None]), len(number.wholes)
    name = layout.fields[position].owners[0]
    return Curve(
        column=name,
        part="value" if number is layout.columns[layout.names.index(name)] else "seconds",
        knots=knots,
        heights=heights + exact[n_values],
        slope=zero if number.clipped else linear / scale,
        edges=np.empty(0) if number.edges is None else number.edges,
        steps=weights["bins"][:-1] if "bins" in weights else zero[None],
        values=number.wholes,
        extras=exact[:n_values] - exact[n_values],
        missing=missing,
    )
