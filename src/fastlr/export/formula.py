"""A model's logits as a sum of a few kinds of term, which every target can spell.

A table's come from its featuriser's own description. Calibration is folded in.
"""

from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from fastlr.export.clocks import zone_offsets
from fastlr.export.functions import NO_CODE, NO_TEXT, Keyed, Pieces, are_codes, spellings
from fastlr.features.table.description import Curve, Grid, Lookup, Scale
from fastlr.predictor import Predictor
from fastlr.support.errors import InputError, Option

# A matrix's columns are named one by one, and no table or caller has more than these.
MOST_COLUMNS = 20_000
SERVE = "score it with fastlr serve or a Predictor"


class Reading(NamedTuple):
    """A column's cell as a "number", "code" or "text"; or a date's "seconds", "hour" and so on."""

    column: str
    part: str


class Effect(NamedTuple):
    reading: Reading
    function: Pieces | Keyed


class Axis(NamedTuple):
    """`place` gives the number of one of `size` cells or, if `between`, a point between two."""

    place: Effect
    size: int
    between: bool


class Pair(NamedTuple):
    """If only one axis is `between`, it is the right. A key is `left cell * right size + right`."""

    left: Axis
    right: Axis
    cells: Keyed


@dataclass(eq=False)
class Formula:
    intercepts: np.ndarray
    # How each column is read: as a "number", "code", "text" or "seconds".
    columns: dict[str, str] = field(default_factory=dict)
    zones: dict[str, Pieces | None] = field(default_factory=dict)  # see `zone_offsets`
    effects: list[Effect] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    products: list[tuple[tuple[Effect | Reading, ...], np.ndarray]] = field(default_factory=list)


def formula_of(predictor: Predictor, target: str) -> Formula:
    if predictor.input == "text":
        raise ValueError(f"{target} cannot split texts into words as this model does; {SERVE}")
    featurizer: Any = predictor.featurizer
    if predictor.input == "table":
        _check_table(featurizer, target)
    elif predictor.n_features > MOST_COLUMNS:
        count = f"{predictor.n_features:,} columns, and the limit for {target} is {MOST_COLUMNS:,}"
        raise ValueError(f"the model has {count}; {SERVE}")
    weights = predictor.logit_scale * np.asarray(predictor.coefficients)
    formula = Formula(predictor.intercepts)
    if predictor.input == "table":
        _Table(formula, featurizer).add(weights)
        return formula
    names = featurizer.names(np.arange(predictor.n_features))
    formula.columns = dict.fromkeys(names, "number")
    factors = ((Reading(name, "number"),) for name in names)
    formula.products = [each for each in zip(factors, weights, strict=False) if each[1].any()]
    return formula


def _check_table(featurizer: Any, target: str) -> None:
    for name in featurizer.parts:
        role = featurizer.roles[name]
        fact = f'{target} cannot express the {role} in column "{name}"; '
        raise InputError(fact, "fit with ", Option("drop", name), f", or {SERVE}")
    for each in featurizer.layout.fields:
        if each.kind == "hashed":
            fact = f'{target} cannot express the hashed column "{each.owners[0]}"; '
            raise InputError(fact, "fit without ", Option("n_features"), f", or {SERVE}")


class _Table:
    """Fills a formula. What a look-up gives any other key is moved to the intercepts."""

    def __init__(self, formula: Formula, featurizer: Any) -> None:
        self.formula, self.featurizer = formula, featurizer
        self.keys: dict[str, tuple[np.ndarray, np.ndarray]] = {}  # a category's, and their cells
        self.axes: dict[tuple, Axis] = {}
        for column in featurizer.layout.columns:
            if column.role == "category":
                self._add_category(column.name, column.levels.to_pylist(), column.origin)
            elif column.role == "date":
                formula.columns[column.name] = "seconds"
                formula.zones[column.name] = zone_offsets(column.spelling["zone"])
            else:
                formula.columns[column.name] = "number"

    def _add_category(self, name: str, levels: list[str], origin: str) -> None:
        if origin == "numbers" and are_codes(levels):
            part, keys = "code", np.array([*levels, NO_CODE], np.float64)
            cells = np.arange(len(keys))
        else:
            places = spellings(levels, origin == "numbers") | {NO_TEXT: len(levels)}
            part, keys, cells = "text", np.array([*places], object), np.array([*places.values()])
        self.formula.columns[name], self.keys[name] = part, (keys, cells)

    def add(self, weights: np.ndarray) -> None:
        adders: dict[type, Any] = {Curve: self._curve, Lookup: self._lookup, Grid: self._grid}
        for term in self.featurizer.describe(weights):
            adders[type(term)](term)
        self._products(weights)

    def _reading(self, column: str, part: str) -> Reading:
        return Reading(column, self.formula.columns[column] if part == "value" else part)

    def _effect(self, reading: Reading, function: Pieces | Keyed) -> None:
        if isinstance(function, Pieces) or len(function.keys):
            self.formula.effects.append(Effect(reading, function))

    def _curve(self, curve: Curve) -> None:
        reading = self._reading(curve.column, curve.part)
        line = Pieces.through(curve.knots, curve.heights, curve.missing, curve.slope)
        self._effect(reading, line.plus_steps(curve.edges, curve.steps))
        self._effect(reading, Keyed.of(curve.values, curve.extras))

    def _lookup(self, lookup: Lookup) -> None:
        reading, shares = self._reading(lookup.scale.column, lookup.scale.part), lookup.shares
        if lookup.scale.part == "value":
            keys, cells = self.keys[reading.column]
        else:  # a clock's last cell is for a missing time
            cells = np.arange(len(shares) - 1)
            keys = cells.astype(np.float64)
        self.formula.intercepts = self.formula.intercepts + shares[-1]
        self._effect(reading, Keyed.of(keys, shares[cells] - shares[-1]))

    def _axis(self, scale: Scale) -> Axis:
        """Its cells are counted down from the last, which a look-up's zero then stands for."""
        name = scale.column, scale.part, scale.kind, scale.size
        if name not in self.axes:
            last, zero = scale.size - 1, np.zeros(1)
            function: Pieces | Keyed
            if scale.places is not None:
                function = Pieces.through(scale.points, last - scale.places[:, None], zero)
            elif scale.kind == "bins":
                function = Pieces.steps(scale.points, last - np.arange(last)[:, None], zero)
            else:
                clock = np.arange(last, dtype=np.float64), np.arange(last)
                keys, cells = self.keys[scale.column] if scale.part == "value" else clock
                function = Keyed(keys, (last - cells[:, None]).astype(np.float64))
            place = Effect(self._reading(scale.column, scale.part), function)
            self.axes[name] = Axis(place, scale.size, between=scale.places is not None)
        return self.axes[name]

    def _grid(self, grid: Grid) -> None:
        left, right = map(self._axis, grid.scales)
        rows, columns = np.divmod(left.size * right.size - 1 - grid.cells, right.size)
        if left.between and not right.between:
            left, right, rows, columns = right, left, columns, rows
        cells = Keyed.of((rows * right.size + columns).astype(np.float64), grid.shares - grid.other)
        self.formula.intercepts = self.formula.intercepts + grid.other
        if len(cells.keys):
            self.formula.pairs.append(Pair(left, right, cells))

    def _products(self, weights: np.ndarray) -> None:
        layout, numbers = self.featurizer.layout, []
        for column in layout.columns:
            if column.role == "number":
                mean, scale, *ends = column.moments
                knots, slope = np.unique(ends), 0 if column.clipped else 1 / scale
                line = Pieces.through(knots, (knots[:, None] - mean) / scale, np.zeros(1), slope)
                numbers.append(Effect(Reading(column.name, "number"), line))
        degrees = range(2, layout.degree + 1)
        factors = (each for n in degrees for each in combinations_with_replacement(numbers, n))
        fields = zip(layout.fields, layout.firsts, strict=True)
        rows = (weights[first] for each, first in fields if each.kind == "product")
        self.formula.products = [each for each in zip(factors, rows, strict=True) if each[1].any()]


def plain_answers(predictor: Predictor) -> list[Any]:
    """The answers as a column of one type can hold them: numbers, booleans or else strings."""
    answers = predictor.answers.tolist()
    types = {type(answer) for answer in answers if answer is not None}
    if types in ({bool}, {int}, {float}):
        return answers
    return [None if answer is None else str(answer) for answer in answers]
