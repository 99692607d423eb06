"""Turning columns of text into numbers and dates, by what all their cells show.

A kind has two spellings: a number's decimal mark is a point or a comma, and a date has its day or
its month first. `Evidence` counts the cells that each spelling cannot read. The kind is then
chosen over all the files, and its spelling for each file.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells.arrow import blank, strings
from fastlr.cells.numbers import IDENTIFIER, cast, parse_numbers
from fastlr.cells.scalars import MISSING
from fastlr.cells.timestamps import TIMESTAMP, parse_dates
from fastlr.support.errors import Ambiguous, quoted

# Up to this share of other cells (or just one) are slips in a column of numbers or dates. Beyond
# it they are taken as meant, as in ticket codes or "1, 2, 3, more".
STRAY_SHARE = 0.1
# A batch with this many distinct words, and few numbers, settles a column as strings at once.
SETTLING_WORDS = 200
# The start of a text shows that it is no number or date, so the rest need not be looked at.
TELLING_LENGTH = 200


class Kind(NamedTuple):
    parse: Callable[[pa.Array, Any], pa.Array]
    spellings: tuple[Any, Any]
    question: str


KINDS = {
    "number": Kind(
        parse_numbers,
        (".", ","),
        "has a decimal mark or a thousands mark; "
        "pass --decimal . or --decimal , (decimal= in Python)",
    ),
    "date": Kind(
        parse_dates,
        (False, True),
        "has the day or the month first; pass --day-first or --month-first (dayfirst= in Python)",
    ),
}


_MISSING = strings(MISSING)


def _without_missing(cells: pa.Array) -> pa.Array:
    return blank(cells, pc.is_in(cells, _MISSING))


class Evidence:
    """What the cells of one column of one file have shown so far."""

    def __init__(self, owner: str, name: str, imposed: str | None, stated: dict[str, Any]) -> None:
        self.place = f'column "{name}" of {owner}'
        self.imposed = imposed
        self.spellings = {
            kind: KINDS[kind].spellings if stated[kind] is None else (stated[kind],)
            for kind in ([imposed] if imposed else KINDS)
        }
        self.n_values = 0
        self.whole = not imposed  # every value is a plain integer
        self.words = False  # settled as strings
        self.misfits: Counter[tuple[str, Any]] = Counter()
        self.first_misfit: dict[tuple[str, Any], str] = {}
        self.two_ways: dict[str, str] = {}  # by kind, a cell that the spellings read differently

    def add(self, cells: pa.Array) -> None:
        if self.words:
            return
        if cells.nbytes > TELLING_LENGTH * len(cells):
            cells = pc.utf8_slice_codeunits(cells, 0, TELLING_LENGTH)
        cells = _without_missing(cells).drop_null()
        self.n_values += len(cells)
        if not len(cells) or self._add_plain_numbers(cells):
            return
        distinct, counts = pc.value_counts(cells).flatten()
        for kind in self.spellings:
            if self._try(kind, distinct, counts) and kind == "number":
                self._rule_out_dates(len(cells))
                break
        if not self.imposed:
            self.whole = self.whole and cast(distinct, pa.int64()) is not None
            few = 2 * min(map(self.strays, KINDS)) > self.n_values
            identifiers = pc.match_substring_regex(distinct, IDENTIFIER).true_count
            self.words = identifiers > 0 or (few and len(distinct) > SETTLING_WORDS)

    def _try(self, kind: str, distinct: pa.Array, counts: pa.Array) -> bool:
        """Reads the cells in each spelling of `kind`, and tells whether one of them read all."""
        readings = [KINDS[kind].parse(distinct, spelling) for spelling in self.spellings[kind]]
        for spelling, values in zip(self.spellings[kind], readings, strict=True):
            if values.null_count:
                unread = values.is_null()
                self.misfits[kind, spelling] += pc.sum(counts.filter(unread)).as_py()
                self.first_misfit.setdefault((kind, spelling), distinct.filter(unread)[0].as_py())
        if len(differing := distinct.filter(pc.not_equal(readings[0], readings[-1]))):
            self.two_ways.setdefault(kind, differing[0].as_py())
        return not all(values.null_count for values in readings)

    def _rule_out_dates(self, n_numbers: int) -> None:
        self.misfits.update({("date", order): n_numbers for order in KINDS["date"].spellings})

    def _add_plain_numbers(self, cells: pa.Array) -> bool:
        """The quick way through a batch of ordinary numbers that can teach nothing new."""
        if "." not in self.spellings.get("number", ()):
            return False
        if not self.whole and self.best("number") == ["."]:
            plain = cast(cells, pa.float64()) is not None
        elif plain := cast(cells, pa.int64()) is not None:
            longest = pc.max(pc.binary_length(cells)).as_py()
            zeros = pc.max(pc.binary_length(cells.filter(pc.starts_with(cells, "0")))).as_py()
            plain = longest < 16 and (zeros or 1) == 1
        if plain:
            self._rule_out_dates(len(cells))
        return plain

    def strays(self, kind: str) -> int:
        return min(self.misfits[kind, spelling] for spelling in self.spellings[kind])

    def best(self, kind: str) -> list[Any]:
        """The spellings that read the most cells."""
        return [s for s in self.spellings[kind] if self.misfits[kind, s] == self.strays(kind)]

    def describe_strays(self, kind: str) -> str:
        example = self.first_misfit.get((kind, self.best(kind)[0]))
        which = f"{quoted(example)} is" if example else "some cells are"
        return (
            f"{self.place} holds {kind}s, but {which} not one (cells like it: {self.strays(kind)})"
        )

    def spelling(self, kind: str, hint: Any) -> Any:
        """The spelling to read by. `hint` decides where the column's own cells do not."""
        if self.strays(kind):
            way_out = "" if self.imposed else ", or pass the column to --categorical or --drop"
            raise ValueError(f"{self.describe_strays(kind)}; correct or empty it{way_out}")
        best = self.best(kind)
        if len(best) == 1 or kind not in self.two_ways:
            return best[0]
        if hint is None:
            cell = quoted(self.two_ways[kind])
            raise Ambiguous(f"{self.place} does not show whether {cell} {KINDS[kind].question}")
        return hint

    def convert(self, cells: pa.Array, target: pa.DataType, spelling: Any) -> pa.Array:
        cells = _without_missing(cells)
        if target == pa.int64():
            return cells.cast(target)
        return KINDS[_kind_of(target)].parse(cells, spelling)


def _kind_of(target: pa.DataType) -> str:
    return "date" if target == TIMESTAMP else "number"


def infer_type(tallies: Sequence[Evidence]) -> pa.DataType:
    """A column's type, from its tally in each file."""
    n_values = sum(tally.n_values for tally in tallies)
    if any(tally.words for tally in tallies):
        return pa.string()
    for kind, target in ("number", pa.float64()), ("date", TIMESTAMP):
        strays = sum(tally.strays(kind) for tally in tallies)
        if 2 * strays >= n_values:
            continue
        if strays <= max(1, STRAY_SHARE * n_values):
            return pa.int64() if all(tally.whole for tally in tallies) else target
        worst = max(tallies, key=lambda tally: tally.strays(kind))
        warnings.warn(f"{worst.describe_strays(kind)}, so it is read as strings", stacklevel=2)
    return pa.string()


def _hint(kind: str, tallies: Sequence[Evidence], semicolons: bool) -> Any:
    """The spelling that a file's columns of one kind agree on, if there is one."""
    shown = {tally.best(kind)[0] for tally in tallies if len(tally.best(kind)) == 1}
    if len(shown) == 1:
        return shown.pop()
    # 1.234 is taken at face value, except beside the semicolons that go with decimal commas.
    doubtful = semicolons or any("," in tally.two_ways.get(kind, "") for tally in tallies)
    return "." if kind == "number" and not doubtful else None


def choose_spellings(
    tallies: Mapping[str, Evidence], types: Mapping[str, pa.DataType], semicolons: bool
) -> dict[str, Any]:
    """How to read each column of one file."""
    spellings: dict[str, Any] = {}
    for kind in KINDS:
        alike = {name: tally for name, tally in tallies.items() if _kind_of(types[name]) == kind}
        hint = _hint(kind, list(alike.values()), semicolons)
        spellings |= {name: tally.spelling(kind, hint) for name, tally in alike.items()}
    return spellings
