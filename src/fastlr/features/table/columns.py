"""A fitted column: how its cells are read, the fields that it makes, and what is saved of it."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from fastlr.cells import conversions, scalars
from fastlr.cells.arrow import Cells, Spelling, string_buffers
from fastlr.cells.evidence import KINDS
from fastlr.cells.parsing import parsed
from fastlr.features.featurizer import State
from fastlr.features.table import _table
from fastlr.features.table.frames import Frame

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
# The parts of a date that come round again, and their levels.
CLOCKS = {"hour": list(map(str, range(24))), "weekday": _WEEKDAYS, "month": _MONTHS}


class Field(NamedTuple):
    """A run of the matrix's columns, in which every row has exactly one entry."""

    rule: _table.Rule
    label: str
    name: Callable[[int], str]  # of a column, counted from the field's first
    kind: str  # linear, missing, rank, bins, exact, category, cross, hashed or product
    crossed: bool = False  # whether this field stands for its table column in a cross
    owners: tuple[str, ...] = ()  # the table's columns that it depends on


def saved(state: Any, key: str, kind: Any) -> Any:
    """`state[key]`, which must be of this Python type or a vector of this NumPy type."""
    value = state.get(key) if isinstance(state, dict) else None
    if not issubclass(kind, np.generic):
        require(type(value) is kind, key)
        return value
    require(isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype == kind, key)
    return np.ascontiguousarray(value)


def saved_or(state: State, key: str, kind: Any, default: Any) -> Any:
    """As `saved`, for a key that earlier models lack. They keep the rule that `default` means."""
    return default if state.get(key) is None else saved(state, key, kind)


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the saved table featuriser is damaged: check its {what}")


def _saved_spelling(state: State, kind: str) -> Spelling:
    _, option, choices, _ = KINDS[kind]
    require(repr(state.get(option, choices[0])) in map(repr, choices), option)
    require(state.get("booleans", True) is True, "booleans")
    return {key: state[key] for key in (option, "booleans") if key in state}


def cells_for(column: Any, frame: Frame, others: Container[str] = ()) -> Cells:
    """The cells of a column or its summary. Any of its strings may show how all are spelt."""
    cells = frame.cells(column.name, others)
    if column.role not in KINDS:
        return cells
    return parsed(cells, column.role, column.name, column.spelling)


def hashed_field(source: Any, label: str, n_hashed: int) -> Field:
    rule = _table.Hashed(source, _table.text_key(label, False), n_hashed)
    return Field(rule, label, "hashed category {}".format, "hashed", crossed=True)


def read_keys(array: pa.Array, numeric: bool, out: np.ndarray) -> bool:
    """Fill `out` with the keys of `as_categories`' result. True if any is a padded numeral."""
    padded = False
    if pa.types.is_int64(array.type):
        out[:] = conversions.raw(array, np.uint64)
    else:
        padded = _table.text_keys(*string_buffers(array), numeric, out)
    conversions.mark_nulls(array, out, _table.MISSING_KEY)
    return padded


def _spelt(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _spelt_date(seconds: float) -> str:
    return (
        str(np.datetime64(int(np.clip(seconds, -1e15, 1e15)), "s"))
        .removesuffix("T00:00:00")
        .replace("T", " ")
    )


@dataclass(frozen=True)
class NumberColumn:
    role: ClassVar[str] = "number"
    name: str
    spelling: Spelling
    moments: np.ndarray  # mean, standard deviation, least and greatest of the finite values
    edges: np.ndarray | None  # between the bins; None for no bins
    wholes: np.ndarray  # the values that have a column each
    missing_apart: bool = True  # whether a missing value has a column apart from new `wholes`
    clipped: bool = False  # whether the standardised value goes no further than `moments` say
    knots: np.ndarray | None = None  # rising values, between which the rank is interpolated
    ranks: np.ndarray | None = None  # theirs, from 0 to 1
    spelt: Callable[[float], str] = _spelt

    @property
    def intervals(self) -> int:
        return 0 if self.knots is None else len(self.knots) - 1

    def read(self, cells: Cells, out: np.ndarray) -> None:
        conversions.read_numbers(cells, out.view(np.float64))

    def fields(self, source: int, n_hashed: int) -> list[Field]:
        """The standardised value comes first."""
        name, (mean, scale, low, high) = self.name, self.moments
        scaled = _table.Scaled(source, mean, scale, low, high, self.clipped)
        fields = [Field(scaled, name, lambda _: name, "linear")]
        if self.knots is not None and self.ranks is not None:
            ranked = _table.Ranked(source, self.knots, 2 * self.ranks - 1)
            names = f"{name} (rank)", f"{name} is missing"
            fields.append(Field(ranked, name, names.__getitem__, "rank"))
        elif self.edges is None:
            fields.append(
                Field(_table.Missing(source), name, lambda _: f"{name} is missing", "missing")
            )
        if self.edges is not None:
            fields.append(
                Field(_table.Bins(source, self.edges), name, self._bin, "bins", crossed=True)
            )
        if len(self.wholes):
            rule = _table.Values if self.missing_apart else _table.Levels
            fields.append(
                Field(rule(source, self.wholes.view(np.uint64)), name, self._whole, "exact")
            )
        return fields

    def _bin(self, code: int) -> str:
        assert self.edges is not None
        edges = [self.spelt(edge) for edge in self.edges[max(code - 1, 0) : code + 1]]
        if code > len(self.edges):
            return f"{self.name} is missing"
        if len(edges) == 2:
            return f"{self.name} in [{edges[0]}, {edges[1]})"
        if not edges:
            return f"{self.name} is present"
        return f"{self.name} {'>=' if code else '<'} {edges[0]}"

    def _whole(self, code: int) -> str:
        if code < len(self.wholes):
            return f"{self.name}={self.spelt(self.wholes[code])}"
        if not self.missing_apart:
            return f"{self.name} is new or missing"
        return f"{self.name} has {'another' if code == len(self.wholes) else 'no'} value"

    def state(self) -> State:
        keys = "moments", "edges", "wholes", "missing_apart", "clipped", "knots", "ranks"
        return {key: getattr(self, key) for key in keys} | self.spelling

    @classmethod
    def from_state(cls, name: str, state: State) -> Self:
        moments, wholes = saved(state, "moments", np.float64), saved(state, "wholes", np.float64)
        edges = None if state.get("edges", ()) is None else saved(state, "edges", np.float64)
        require(len(moments) == 4 and np.isfinite(moments).all() and moments[1] > 0, "moments")
        knots, ranks = (saved_or(state, key, np.float64, None) for key in ("knots", "ranks"))
        require(np.shape(knots) == np.shape(ranks), "ranks")
        require(ranks is None or (abs(ranks - 0.5) <= 0.5).all(), "ranks")
        for rising in (each for each in (wholes, edges, knots, ranks) if each is not None):
            require(np.isfinite(rising).all() and (rising[:-1] < rising[1:]).all(), "bins")
        flags = {key: saved_or(state, key, bool, False) for key in ("missing_apart", "clipped")}
        spelling = _saved_spelling(state, "number")
        return cls(name, spelling, moments, edges, wholes, knots=knots, ranks=ranks, **flags)


@dataclass(frozen=True)
class DateColumn:
    role: ClassVar[str] = "date"
    name: str
    spelling: Spelling  # always with the zone on whose clocks the times are taken
    elapsed: NumberColumn | None  # of the seconds since 1970

    def read(self, cells: Cells, out: np.ndarray) -> None:
        conversions.read_seconds(cells, self.spelling["zone"], out.view(np.float64))

    def __post_init__(self) -> None:
        if self.elapsed:
            object.__setattr__(self, "elapsed", replace(self.elapsed, spelt=_spelt_date))

    def fields(self, source: int, n_hashed: int) -> list[Field]:
        fields = [self._field(source, f"{self.name} {part}", CLOCKS[part]) for part in CLOCKS]
        if self.elapsed is None:
            return fields
        elapsed = self.elapsed.fields(source, n_hashed)
        return fields + [field._replace(crossed=False) for field in elapsed]

    @staticmethod
    def _field(source: int, label: str, levels: list[str]) -> Field:
        names = [*(f"{label}={level}" for level in levels), f"{label} is missing"]
        return Field(
            _table.Clock(source, len(levels)), label, names.__getitem__, "category", crossed=True
        )

    def state(self) -> State:
        return self.spelling | {"elapsed": self.elapsed and self.elapsed.state()}

    @classmethod
    def from_state(cls, name: str, state: State) -> Self:
        zone = saved(state, "zone", str)
        try:
            scalars.time_zone(zone)
        except (LookupError, OSError, ValueError):
            raise ValueError(f'column "{name}" needs the unknown time zone {zone!r}') from None
        elapsed = saved_or(state, "elapsed", dict, None)
        spelling = _saved_spelling(state, "date") | {"zone": zone}
        return cls(
            name, spelling, None if elapsed is None else NumberColumn.from_state(name, elapsed)
        )


@dataclass(frozen=True)
class CategoryColumn:
    """`origin` says how training's values came, which decides how others are matched to them.

    After "numbers", the text `007` is 7. After "text" it is not. After "padded" text, such as
    `007`, a number is refused: it may have lost its padding on the way.
    """

    role: ClassVar[str] = "category"
    name: str
    levels: pa.Array  # of large_string; empty when categories are hashed
    origin: str
    novelty: float = 1.0  # the share of training's rows whose value no earlier row had

    def read(self, cells: Cells, out: np.ndarray) -> None:
        if self.origin == "padded" and conversions.holds_numbers(cells):
            raise ValueError(
                "had text such as 007 or 2.50 in training; give it as text, not numbers"
            )
        numeric = self.origin == "numbers"
        if isinstance(cells, list):
            out[:] = [_table.text_key(scalars.text(value), numeric) for value in cells]
        else:
            read_keys(conversions.as_categories(cells), numeric, out)

    def fields(self, source: int, n_hashed: int) -> list[Field]:
        if n_hashed:
            return [hashed_field(source, self.name, n_hashed)]
        keys = np.full(len(self.levels) + 1, _table.MISSING_KEY, np.uint64)
        read_keys(self.levels, self.origin == "numbers", keys[:-1])
        return [
            Field(_table.Levels(source, keys), self.name, self._level, "category", crossed=True)
        ]

    def _level(self, code: int) -> str:
        if code < len(self.levels):
            return f"{self.name}={self.levels[code].as_py()}"
        return f"{self.name} is {'missing' if code == len(self.levels) else 'rare or new'}"

    def state(self) -> State:
        offsets, utf8 = string_buffers(self.levels)
        levels = {"offsets": offsets, "utf8": utf8[: offsets[-1]]}
        return levels | {"spelling": self.origin, "novelty": self.novelty}

    @classmethod
    def from_state(cls, name: str, state: State) -> Self:
        offsets, utf8 = saved(state, "offsets", np.int64), saved(state, "utf8", np.uint8)
        origin = saved(state, "spelling", str)
        require(origin in ("numbers", "text", "padded"), "spelling")
        require(len(offsets) and offsets[0] == 0 and offsets[-1] == len(utf8), "levels")
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(utf8)]
        levels = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
        levels.validate(full=True)  # raises ArrowInvalid, a ValueError
        return cls(name, levels, origin, saved_or(state, "novelty", float, 1.0))


Column = NumberColumn | DateColumn | CategoryColumn
COLUMN_TYPES: dict[str, type[Column]] = {
    "number": NumberColumn,
    "date": DateColumn,
    "category": CategoryColumn,
}


def about(name: str, error: ValueError) -> ValueError:
    """The error from reading a column's cells, completed with the column's name."""
    return ValueError(f'column "{name}" {error}')
