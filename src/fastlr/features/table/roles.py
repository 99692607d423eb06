"""What each column is for: declared by the user, or inferred from its type and first values."""

import re
from numbers import Integral
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells import conversions, scalars
from fastlr.cells.arrow import Cells, is_string, plain, strings, trimmed
from fastlr.cells.names import find_column
from fastlr.cells.numbers import IDENTIFIER
from fastlr.features.table.options import TableOptions

ROLES = ("number", "category", "date", "text", "drop")

# Strings examined to tell numbers, dates, sentences and categories apart.
SAMPLE_ROWS = 1000
# Words among whole numbers are mistakes if they make up at most this share of the cells, or of the
# distinct values. Above both, as in 0, 1, 2, "3 or more", the column holds categories.
STRAY_CELL_SHARE = 0.05
STRAY_DISTINCT_SHARE = 0.2
# The mean words a cell that make a column text: if its cells seldom repeat, and if they often do.
WORDS_IF_DISTINCT = 3
WORDS_IF_REPEATED = 5
# An ID names its row if this share of its values is distinct, among more rows than chance explains.
ROW_ID_SHARE = 0.95
ROW_ID_ROWS = 30

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf|nan)$"
_WHOLE = r"^[+-]?\d+$"
_ISO_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d|$)"
# Two characters of a script without spaces (Thai to Myanmar, Khmer, kana, Han) count as a word.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")


class Roles(dict[str, str]):
    """Each training column's role. It prints as a line for each role."""

    def having(self, role: str) -> list[str]:
        return [name for name in self if self[name] == role]

    def __str__(self) -> str:
        groups = {role: ", ".join(self.having(role)) for role in ROLES}
        return "\n".join(f"{role:<9} {names}" for role, names in groups.items() if names)


def resolve(column: Any, header: list[str]) -> str:
    """The header's name for a column given by name or, if no name is that number, by position."""
    if isinstance(column, Integral) and str(column) not in header:
        if isinstance(column, bool) or not -len(header) <= int(column) < len(header):
            raise ValueError(f"{column} is no position among the table's {len(header)} columns")
        return header[int(column)]
    return find_column(str(column), header)


def declared(options: TableOptions, header: list[str]) -> dict[str, str]:
    roles: dict[str, str] = {}
    given = {"category": options.categorical, "text": options.text, "drop": options.drop}
    for role, columns in given.items():
        for name in (resolve(column, header) for column in columns):
            if roles.setdefault(name, role) != role:
                raise ValueError(f'column "{name}" is given two roles, {roles[name]} and {role}')
    return roles


def present(cells: Cells) -> pa.Array:
    """The cells that hold a value, as one Arrow type."""
    if isinstance(cells, list):
        cells = _typed([value for value in cells if not scalars.is_missing(value)])
    array = plain(cells)
    if is_string(array.type):
        array = trimmed(array)
    if pa.types.is_floating(array.type):
        return array.filter(pc.invert(pc.is_nan(array)))
    return array.drop_null()


def _typed(cells: list) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError, TypeError):
        spelt = strings([str(value) for value in cells])
    whole = _matches(spelt, _WHOLE).false_count == 0 and _matches(spelt, IDENTIFIER).true_count == 0
    return spelt.cast(pa.float64()) if whole else spelt


def sample(cells: Cells) -> pa.Array:
    """The first values that are present. It is empty only if the whole column is."""
    size = SAMPLE_ROWS
    found = present(cells[:size])
    while len(found) < SAMPLE_ROWS and size < len(cells):
        size *= 8
        found = present(cells[:size])
    return found[:SAMPLE_ROWS]


def infer(cells: Cells, first: pa.Array) -> str:
    """The role of a column whose `sample` is `first`."""
    kind = first.type
    if not isinstance(cells, list) and pa.types.is_dictionary(cells.type):
        return "category"
    if pa.types.is_integer(kind):
        longest = max(map(abs, pc.min_max(present(cells)).as_py().values()))
        return "category" if longest >= 2**53 else "number"
    if conversions.is_numeric(kind) or pa.types.is_duration(kind):
        return "number"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "date"
    if not is_string(kind):
        return "category"
    distinct = first.unique()
    if _matches(distinct, _NUMBER).true_count >= len(distinct) / 2:
        return _numerals_role(present(conversions.as_texts(cells)))
    if _matches(distinct, _ISO_DATE).true_count > len(distinct) / 2:
        return "date"
    words = sum(len(_WORD.findall(text[:200])) for text in distinct.to_pylist()) / len(distinct)
    enough = WORDS_IF_DISTINCT if len(distinct) > len(first) / 2 else WORDS_IF_REPEATED
    return "text" if words >= enough else "category"


def is_row_id(cells: Cells) -> bool:
    """Whether a column of IDs has one for each row. In sorted rows, it gives the labels away."""
    array = present(cells)
    if len(array) < ROW_ID_ROWS or not (pa.types.is_integer(array.type) or is_string(array.type)):
        return False
    return len(array.unique()) >= ROW_ID_SHARE * len(array)


def _matches(array: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(array, pattern)


def _numerals_role(array: pa.Array) -> str:
    """Whole numbers that are kept as strings are IDs; other numbers are numbers."""
    distinct, counts = array.value_counts().flatten()
    if _matches(distinct, IDENTIFIER).true_count:
        return "category"
    is_word = pc.invert(_matches(distinct, _NUMBER))
    words = distinct.filter(is_word)
    fractions = _matches(distinct, _WHOLE).false_count > len(words)
    if not len(words):
        return "number" if fractions else "category"
    few_cells = pc.sum(counts.filter(is_word)).as_py() <= max(1, STRAY_CELL_SHARE * len(array))
    few_words = len(words) <= STRAY_DISTINCT_SHARE * len(distinct)
    if few_words or (len(words) < len(distinct) / 2 and (few_cells or fractions)):
        remedy = "convert the column to numbers, or declare it categorical"
        raise scalars.unfit(words[0].as_py(), "numbers", remedy)
    return "category"
