"""What all the strings of a column show it to be: numbers, dates or words, and how they are spelt.

A kind has two spellings: a number's decimal mark is a point or a comma, and a date has its day or
its month first. `Evidence` counts the cells that each spelling cannot read. The kind is then chosen
over all the files, and its spelling for each file. A data frame is one more file.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells.arrow import Spelling, blank, strings
from fastlr.cells.grammar import (
    IDENTIFIER,
    TIMESTAMP,
    cast,
    find_offsets,
    parse_dates,
    parse_numbers,
    zone_of,
)
from fastlr.cells.scalars import MISSING
from fastlr.support.errors import InputError, Option, quoted

# Up to this share of other cells (or just one) are slips in a column of numbers or dates. Beyond
# it they are taken as meant, as in ticket codes or "1, 2, 3, more".
STRAY_SHARE = 0.1
# A batch with this many distinct words, and few numbers, shows at once that a column is strings.
DECISIVE_WORDS = 200
# The start of a text shows that it is no number or date, so the rest need not be looked at.
TELLING_LENGTH = 200


class Grammar(NamedTuple):
    parse: Callable[[pa.Array, Any], pa.Array]
    option: str
    choices: tuple[Any, Any]
    question: str


KINDS = {
    "number": Grammar(parse_numbers, "decimal", (".", ","), "a decimal mark or a thousands mark"),
    "date": Grammar(parse_dates, "dayfirst", (True, False), "the day or the month first"),
}
_MISSING = strings(sorted(MISSING))
_CODES = r"^-?\d+$|^\d+(,[1-9]\d?|,0)+$"


def _as_digits(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """A column that held only 0 and 1 in training may have them as False and True."""
    if not spelling.get("booleans") or cast(cells, pa.float64()) is not None:
        return cells
    for word, digit in ("false", "0"), ("true", "1"):
        cells = pc.replace_substring_regex(cells, f"(?i)^{word}$", digit)
    return cells


def without_missing(cells: pa.Array) -> pa.Array:
    return blank(cells, pc.is_in(cells, _MISSING))


class Evidence:
    """What the trimmed cells of one column of one file have shown so far.

    What the user has `stated` is never doubted; it is None where there is no option to state it
    with. How a model was `trained` holds until the cells show otherwise.
    """

    def __init__(
        self,
        place: str,
        imposed: str | None = None,
        stated: Spelling | None = None,
        trained: Spelling | None = None,
    ) -> None:
        self.place, self.imposed, self.stated, self.trained = place, imposed, stated, trained or {}
        self.choices = {
            kind: (stated[option],) if stated and option in stated else choices
            for kind, (_, option, choices, _) in KINDS.items()
            if imposed in (None, kind)
        }
        self.n_values = 0
        self.whole = not imposed  # every value is a plain integer
        self.codes = not imposed  # every value is one, or a list such as 1,10
        self.words = False  # known to be strings, whatever may follow
        self.misfits: Counter[tuple[str, Any]] = Counter()
        self.first_misfit: dict[tuple[str, Any], str] = {}
        self.two_ways: dict[str, str] = {}  # by kind, a cell that the spellings read differently
        self.offsets: set[int | None] = set()

    def add(self, cells: pa.Array, numbers: pa.Array | None = None) -> None:
        """`numbers` is the text of further cells, which the file itself stores as numbers."""
        if self.words:
            return
        if numbers is not None:
            self._add_stored(without_missing(numbers).drop_null())
        if cells.nbytes > TELLING_LENGTH * len(cells):
            cells = pc.utf8_slice_codeunits(cells, 0, TELLING_LENGTH)
        cells = _as_digits(without_missing(cells).drop_null(), self.trained)
        self.n_values += len(cells)
        if not len(cells) or self._add_plain(cells):
            return
        distinct, counts = pc.value_counts(cells).flatten()
        for kind in self.choices:
            if self._try(kind, distinct, counts) and kind == "number":
                self._rule_out("date", len(cells))
                break
        if not self.imposed:
            self.codes = self.codes and not pc.match_substring_regex(distinct, _CODES).false_count
            self.whole = self.whole and cast(distinct, pa.int64()) is not None
            identifiers = pc.match_substring_regex(distinct, IDENTIFIER).true_count
            self.words |= identifiers > 0 or (self.mostly_words and len(distinct) > DECISIVE_WORDS)

    def _add_stored(self, numbers: pa.Array) -> None:
        self.n_values += len(numbers)
        self._rule_out("date", len(numbers))
        if len(numbers) and not self.imposed:
            self.codes, self.whole = False, self.whole and cast(numbers, pa.int64()) is not None
            self.words = pc.match_substring_regex(numbers, IDENTIFIER).true_count > 0

    def _try(self, kind: str, distinct: pa.Array, counts: pa.Array) -> bool:
        """Reads the cells in each spelling of `kind`, and tells whether one of them read all."""
        readings = [KINDS[kind].parse(distinct, choice) for choice in self.choices[kind]]
        for choice, values in zip(self.choices[kind], readings, strict=True):
            if values.null_count:
                unread = values.is_null()
                self.misfits[kind, choice] += pc.sum(counts.filter(unread)).as_py()
                self.first_misfit.setdefault((kind, choice), distinct.filter(unread)[0].as_py())
        if len(differing := distinct.filter(pc.not_equal(readings[0], readings[-1]))):
            self.two_ways.setdefault(kind, differing[0].as_py())
        if kind == "date" and any(values.null_count < len(values) for values in readings):
            self.offsets |= find_offsets(distinct)
        return not all(values.null_count for values in readings)

    def _rule_out(self, kind: str, n_cells: int) -> None:
        self.misfits.update({(kind, choice): n_cells for choice in KINDS[kind].choices})

    def _add_plain(self, cells: pa.Array) -> bool:
        """The quick way through a batch of ordinary numbers or dates that teach nothing new."""
        if "." in self.choices.get("number", ()) and self._are_plain_numbers(cells):
            self._rule_out("date", len(cells))
        elif "date" in self.choices and cast(cells, TIMESTAMP) is not None:
            self.whole = self.codes = False
            self.offsets.add(None)
            self._rule_out("number", len(cells))
        else:
            return False
        return True

    def _are_plain_numbers(self, cells: pa.Array) -> bool:
        if not self.whole and self.best("number") == ["."]:
            return cast(cells, pa.float64()) is not None
        if cast(cells, pa.int64()) is None:
            return False
        longest = pc.max(pc.binary_length(cells)).as_py()
        zeros = pc.max(pc.binary_length(cells.filter(pc.starts_with(cells, "0")))).as_py()
        return longest < 16 and (zeros or 1) == 1

    @property
    def mostly_words(self) -> bool:
        return 2 * min(map(self.strays, self.choices)) >= self.n_values

    @property
    def in_doubt(self) -> bool:
        return any(len(self.best(kind)) > 1 for kind in self.two_ways)

    def strays(self, kind: str) -> int:
        return min(self.misfits[kind, choice] for choice in self.choices[kind])

    def best(self, kind: str) -> list[Any]:
        """The spellings that read the most cells."""
        return [c for c in self.choices[kind] if self.misfits[kind, c] == self.strays(kind)]

    def describe_strays(self, kind: str) -> str:
        example = self.first_misfit.get((kind, self.best(kind)[0]))
        which = f"{quoted(example)} is" if example else "some cells are"
        return (
            f"{self.place} holds {kind}s, but {which} not one (cells like it: {self.strays(kind)})"
        )

    def choose(self, kind: str, hint: Any) -> Any:
        """The spelling to read by, if one is known. `hint` decides where the cells do not."""
        if self.strays(kind):
            way_out = [", or keep the cells as they are with ", Option("categorical", ...)]
            advice = "; correct or empty it"
            raise InputError(self.describe_strays(kind), advice, *([] if self.imposed else way_out))
        if len(best := self.best(kind)) == 1:
            return best[0]
        if kind in self.two_ways:
            _, option, (one, other), question = KINDS[kind]
            if hint is None:
                cell = quoted(self.two_ways[kind])
                doubt = f"{self.place} does not show whether {cell} has {question}; "
                if self.stated is None:
                    raise InputError(doubt, f"convert the column to {kind}s first")
                raise InputError(doubt, "pass ", Option(option, one), " or ", Option(option, other))
            self.choices[kind] = (hint,)  # on a pipe, later cells must be read as this one was
        return hint


def kind_of(stored: pa.DataType) -> str:
    return "date" if pa.types.is_timestamp(stored) else "number"


def keep_codes(columns: Collection[Evidence], in_quotes: bool = False, n_pointed: int = 0) -> None:
    """Marks as strings the columns of one file whose numerals are codes, though they would parse.

    They are if they are `in_quotes` where numbers are not. And `1,10` is a list where as many
    columns have decimal points as have commas; `n_pointed` counts those that are typed already.
    """
    numeric = [each for each in columns if "number" in each.choices and not each.mostly_words]
    marks = Counter(each.best("number")[0] for each in numeric if len(each.best("number")) == 1)
    for each in numeric:
        if each.codes and in_quotes:
            each.words = True
        elif each.codes and each.best("number") == [","] and marks["."] + n_pointed >= marks[","]:
            each.words = True
            cell = quoted(each.first_misfit["number", "."])
            reason = f"{cell} has a comma where other numbers have points"
            warnings.warn(f"{each.place} is read as strings, since {reason}", stacklevel=2)


def infer_type(files: Sequence[Evidence]) -> pa.DataType:
    """A column's type, from its evidence in each file."""
    n_values = sum(evidence.n_values for evidence in files)
    if any(evidence.words for evidence in files):
        return pa.string()
    zone = zone_of(set().union(*(evidence.offsets for evidence in files)))
    dates = TIMESTAMP if "zone" in files[0].trained else pa.timestamp("us", zone)
    types = {"number": pa.int64() if all(e.whole for e in files) else pa.float64(), "date": dates}
    if files[0].imposed:
        return types[files[0].imposed]
    for kind in KINDS:
        strays = sum(evidence.strays(kind) for evidence in files)
        if 2 * strays >= n_values:
            continue
        if strays <= max(1, STRAY_SHARE * n_values):
            return types[kind]
        worst = max(files, key=lambda evidence: evidence.strays(kind))
        warnings.warn(f"{worst.describe_strays(kind)}, so it is read as strings", stacklevel=2)
    return pa.string()


def choose_spellings(
    columns: Mapping[str, Evidence], types: Mapping[str, pa.DataType], semicolons: bool = False
) -> dict[str, Spelling]:
    """How to read each column of one file."""
    spellings: dict[str, Spelling] = {}
    for kind, (_, option, _, _) in KINDS.items():
        alike = {name: each for name, each in columns.items() if kind_of(types[name]) == kind}
        shown = [(e.best(kind)[0], e) for e in alike.values() if len(e.best(kind)) == 1]
        news = {choice for choice, each in shown if choice != each.trained.get(option)}
        # 1.234 is taken at face value, except beside the semicolons that go with decimal commas.
        doubtful = semicolons or any("," in each.two_ways.get(kind, "") for each in alike.values())
        usual = "." if kind == "number" and not doubtful else None
        for name, each in alike.items():
            default = each.trained.get(option, usual if kind in each.two_ways else None)
            hint = next(iter(news)) if len(news) == 1 else default
            choice = each.choose(kind, hint)
            spellings[name] = {} if choice is None else {option: choice}
    return spellings


def parse(
    cells: pa.Array, target: pa.DataType, spelling: Spelling, numbers: pa.Array | None = None
) -> pa.Array:
    """Trimmed strings that `Evidence` has seen, as the type and in the spelling chosen for them."""
    if numbers is not None:
        return pc.coalesce(parse(cells, target, spelling), without_missing(numbers).cast(target))
    cells = _as_digits(without_missing(cells), spelling)
    if kind_of(target) == "date":
        zone = spelling.get("zone", "UTC")
        return parse_dates(cells, spelling.get("dayfirst", False), zone).cast(target)
    if target == pa.int64():
        return cells.cast(target)
    return parse_numbers(cells, spelling.get("decimal", "."))
