"""A formula's terms as SQL. Each is a list of expressions, one for each lane."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from sqlglot import exp

from fastlr.export.clocks import clock
from fastlr.export.dialects import Dialect
from fastlr.export.formula import Axis, Effect, Formula, Pair, Reading
from fastlr.export.functions import LARGEST, NO_CODE, Keyed, Pieces
from fastlr.export.query import MOST_JOINS, SOURCE, Query, Sql, case, chain, literal, number

# A CASE tries its keys in turn. More than these go in a list, which the engine joins by hashing.
MOST_CASES = 128


def _double(value: Sql) -> Sql:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


class Terms:
    def __init__(self, query: Query, formula: Formula, dialect: Dialect) -> None:
        self.query, self.formula, self.dialect = query, formula, dialect
        self._made: dict[Any, Any] = {}

    def logits(self) -> list[Sql]:
        sums, n_joins = [[number(each)] for each in self.formula.intercepts], 0

        def summed() -> list[Sql]:
            return self.query.let([self._long(chain(exp.Add, parts)) for parts in sums])

        for term in self._terms():
            if (n_joins := n_joins + len(self.query.joins(term))) > MOST_JOINS:
                sums, n_joins = [[total] for total in summed()], 1
            for parts, part in zip(sums, term, strict=True):
                parts.append(part)
        return summed()

    def _long(self, value: Sql) -> Sql:
        return self.dialect.filled(
            self.dialect.long, value=value, cell=value.find(exp.Column) or number(0)
        )

    def _terms(self) -> Iterator[list[Sql]]:
        yield from map(self._effect, self.formula.effects)
        yield from map(self._pair, self.formula.pairs)
        if self.formula.products:
            factors, weights = zip(*self.formula.products, strict=True)
            products = [chain(exp.Mul, list(map(self._value, each))) for each in factors]
            yield [
                chain(
                    exp.Add,
                    [
                        exp.Mul(this=number(w), expression=x)
                        for w, x in zip(lane, products, strict=True)
                    ],
                )
                for lane in np.transpose(weights).tolist()
            ]

    def _value(self, source: Effect | Reading) -> Sql:
        """A name for it, made once."""
        if source not in self._made:
            if isinstance(source, Effect):
                value = self._long(self._effect(source)[0])
            else:
                value = self._read(source)
                value = value if source.part in ("text", "cell") else _double(value)
            self._made[source] = self.query.named(value)
        return self._made[source]

    def _read(self, reading: Reading) -> Sql:
        (name, part), dialect = reading, self.dialect
        if part == "cell":
            return exp.column(name, SOURCE, quoted=True)
        if part == "text":
            return dialect.text(exp.column(name, SOURCE, quoted=True))
        if part in ("hour", "weekday", "month"):
            seconds = self._value(Reading(name, "seconds"))
            return clock(part, seconds, lambda value: self.query.named(exp.Floor(this=value)))
        cell, text = (self._value(Reading(name, each)) for each in ("cell", "text"))

        def filled(template: str) -> Sql:
            return dialect.filled(template, cell=cell, text=text)

        missing = dialect.is_missing(text)
        if part == "number":
            return case([(missing, exp.null())], filled(dialect.number))
        if part == "code":
            none = exp.In(
                this=exp.Lower(this=text), expressions=list(map(literal, ["", "nan", "-nan"]))
            )
            return case([(none, number(NO_CODE))], filled(dialect.code))
        zoned, instant, naive = map(filled, (dialect.zoned, dialect.instant, dialect.clock))
        seconds = case([(missing, exp.null()), (zoned, _double(instant))], _double(naive))
        if (offsets := self.formula.zones[name]) is None:
            return seconds
        seconds = self.query.named(seconds)
        return seconds + case([(zoned, self._pieces(seconds, offsets)[0])], number(0))

    def _effect(self, effect: Effect) -> list[Sql]:
        value, function = self._value(effect.reading), effect.function
        if isinstance(function, Keyed):
            return self._keyed(value, function)
        return self._pieces(value, function)

    def _rows(self, table: np.ndarray, place: Sql) -> list[Sql]:
        """A column of numbers is one string: as many expressions would swamp the planner."""
        dialect = self.dialect
        lists = (dialect.listed(list(map(repr, each))) for each in table.T.astype(float).tolist())
        return [
            dialect.filled(dialect.item, numbers=exp.Literal.string(each), place=place)
            for each in lists
        ]

    def _matched(self, key: Sql, keys: np.ndarray, values: np.ndarray, default: float) -> Sql:
        """The one of `values` that goes with the key."""
        pairs = [
            (literal(each), number(value))
            for each, value in zip(keys.tolist(), values.tolist(), strict=True)
            if self.dialect.name != "postgres" or "\0" not in str(each)  # which it cannot hold
        ]
        if len(pairs) <= MOST_CASES:
            return case(pairs, number(default), of=key)
        # SQLite indexes the list only if the key has no declared type, as a sum has none.
        found = self.query.join(key if keys.dtype == object else key + number(0), pairs)
        return exp.Coalesce(this=_double(found), expressions=[number(default)])

    def _place_among(self, key: Sql, keys: np.ndarray) -> Sql:
        """Or the number of keys, if it is none of them."""
        return self.query.named(_double(self._matched(key, keys, np.arange(len(keys)), len(keys))))

    def _keyed(self, key: Sql, keyed: Keyed) -> list[Sql]:
        if keyed.rows.shape[1] == 1:
            return [self._matched(key, keyed.keys, keyed.rows[:, 0], 0)]
        return self._rows(np.pad(keyed.rows, [(0, 1), (0, 0)]), self._place_among(key, keyed.keys))

    def _pieces(self, x: Sql, pieces: Pieces) -> list[Sql]:
        """A missing value has a last piece to itself."""

        def among(first: int, last: int) -> Sql:
            if first == last:
                return exp.Literal.number(first)
            middle = (first + last) // 2
            below = exp.LT(this=x, expression=number(pieces.breaks[middle]))
            return case([(below, among(first, middle))], among(middle + 1, last))

        missing, last = x.is_(exp.null()), len(pieces.breaks)
        piece = case([(missing, exp.Literal.number(last + 1))], among(0, last))
        piece = self.query.named(self._long(piece))
        bases = self._rows(np.vstack([pieces.bases, pieces.missing]), piece)
        if not pieces.slopes.any():
            return bases
        (anchor,) = self._rows(np.append(pieces.anchors, 0)[:, None], piece)
        way = self.query.named(case([(exp.Abs(this=x) <= number(LARGEST), x - anchor)], number(0)))
        slopes = self._rows(np.pad(pieces.slopes, [(0, 1), (0, 0)]), piece)
        return [
            chain(exp.Add, [base, exp.Mul(this=slope, expression=way)])
            for base, slope in zip(bases, slopes, strict=True)
        ]

    def _sides(self, axis: Axis) -> tuple[Sql, list[Sql]]:
        """The cell at or below a row's place, and the weights of it and of the next."""
        if axis not in self._made:
            place = self._value(axis.place)
            below = exp.Floor(this=place)
            cell, *weights = self.query.let([below, below + number(1) - place, place - below])
            self._made[axis] = cell, weights
        return self._made[axis]

    def _pair(self, pair: Pair) -> list[Sql]:
        left, right, cells = pair
        if not right.between:
            key = self._value(left.place) * number(right.size) + self._value(right.place)
            return self._keyed(self.query.named(key), cells)
        rows, columns = np.divmod(cells.keys.astype(np.int64), right.size)
        if left.between:
            (row, down), n_rows = self._sides(left), left.size
        else:
            used, rows = np.unique(rows, return_inverse=True)
            row = self._place_among(self._value(left.place), used.astype(np.float64))
            down, n_rows = [number(1)], len(used)
        shares = np.zeros(((n_rows + 1) * right.size + 1, cells.rows.shape[1]))
        shares[rows * right.size + columns] = cells.rows
        column, across = self._sides(right)
        corner = self.query.named(row * number(right.size) + column)
        corners = [
            [
                chain(exp.Mul, [down[i], across[j], share])
                for share in self._rows(shares[i * right.size + j :], corner)
            ]
            for i, j in product(range(len(down)), range(2))
        ]
        return [chain(exp.Add, lane) for lane in zip(*corners, strict=True)]
