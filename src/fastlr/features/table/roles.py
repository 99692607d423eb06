"""What each column is for: declared by the user, or inferred from its type and first values."""

import re
from numbers import Integral
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells import conversions
from fastlr.cells.arrow import Cells, is_string
from fastlr.cells.containers import present
from fastlr.cells.evidence import Evidence, without_missing
from fastlr.cells.names import find_column
from fastlr.cells.parsing import gather
from fastlr.features.table.options import TableOptions

ROLES = ("number", "category", "date", "text", "drop")

# Strings examined to tell sentences from categories.
SAMPLE_ROWS = 1000
# The mean words a cell that make a column text: if its cells seldom repeat, and if they often do.
WORDS_IF_DISTINCT = 3
WORDS_IF_REPEATED = 5
# An ID names its row if this share of its values is distinct, among more rows than chance explains.
ROW_ID_SHARE = 0.95
ROW_ID_ROWS = 30

# Far quicker than parsing: no digit (and not "inf" or "infinity"), or a digit right after a letter.
_PLAINLY_A_WORD = r"(?i)^[^0-9０-９]*[^0-9０-９fy]$|[a-df-su-z]\d"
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


def sample(cells: Cells) -> pa.Array:
    """The first values that are present. It is empty only if the whole column is."""
    size = SAMPLE_ROWS
    found = present(cells[:size])
    while len(found) < SAMPLE_ROWS and size < len(cells):
        size *= 8
        found = present(cells[:size])
    return found[:SAMPLE_ROWS]


def find_evidence(name: str, cells: Cells, first: pa.Array) -> Evidence | None:
    """What a column's strings show. Those that begin mostly with words stay strings at any rate."""
    if not is_string(first.type) or _is_categorical(cells):
        return None
    values = without_missing(first)
    worded = pc.match_substring_regex(values, _PLAINLY_A_WORD).true_count
    place = f'column "{name}"'
    if 2 * worded > len(values) - values.null_count:
        return None
    start = gather(Evidence(place), first)
    if start.n_values and start.mostly_words:
        return None
    return gather(Evidence(place), present(cells)) if len(first) == SAMPLE_ROWS else start


def is_kept_as_text(cells: Cells, evidence: Evidence) -> bool:
    """Whether strings are all plain whole numbers, which whatever typed the table's other columns
    would have typed too, had they not been meant as IDs."""
    mixed = isinstance(cells, list) and conversions.holds_numbers(cells)
    return evidence.whole and not mixed and evidence.n_values == len(present(cells))


def _is_categorical(cells: Cells) -> bool:
    return not isinstance(cells, list) and pa.types.is_dictionary(cells.type)


def infer(cells: Cells, first: pa.Array) -> str:
    """The role of a column whose `sample` is `first`. Strings are words by now."""
    kind = first.type
    if _is_categorical(cells):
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
    words = sum(len(_WORD.findall(text[:200])) for text in distinct.to_pylist()) / len(distinct)
    enough = WORDS_IF_DISTINCT if len(distinct) > len(first) / 2 else WORDS_IF_REPEATED
    return "text" if words >= enough else "category"


def is_row_id(cells: Cells) -> bool:
    """Whether a column of IDs has one for each row. In sorted rows, it gives the labels away."""
    array = present(cells)
    if len(array) < ROW_ID_ROWS or not (pa.types.is_integer(array.type) or is_string(array.type)):
        return False
    return len(array.unique()) >= ROW_ID_SHARE * len(array)
