"""Matching the column that someone asks for to the header that a table really has."""

import re
import unicodedata
from collections.abc import Container, Sequence

# Enough names to spot a typo in, and few enough for a one-line message.
MOST_LISTED = 40
# Columns that only number the rows, as spreadsheets and pandas name them.
ROW_NUMBERS = {"id", "index", "row", "row number", "unnamed: 0", "编号", "序号"}
# As in order_id, Order No., PassengerId and 订单编号.
_ID_ENDING = re.compile(r"((?<![A-Za-z])(?i:id|no\.?)|[a-z]I[dD]|[编序单]号)$")


def numbered(position: int) -> str:
    """The name of the column at 0-based `position` when the file gives it none."""
    return f"column{position + 1}"


def folded(name: str) -> str:
    """What is left of a name without its case, width and spacing; an underscore is a space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def row_number_names(header: Sequence[str]) -> list[str]:
    """The names that stand for a row's number, such as a first column with no name."""
    headed = any(not re.fullmatch(r"column\d+", name) for name in header)
    unnamed = numbered(0) if headed and numbered(1) not in header else None
    return [name for name in header if folded(name) in ROW_NUMBERS or name == unnamed]


def id_names(header: Sequence[str]) -> set[str]:
    """The names that stand for an ID, whether of the row or of something that many rows share."""
    return {*row_number_names(header), *filter(_ID_ENDING.search, header)}


def matching_columns(wanted: str, header: Sequence[str]) -> list[str]:
    """The name equal to `wanted`, or else those that fold alike. `3` stands for `column3`."""
    if wanted in header:
        return [wanted]
    key = folded(wanted)
    matches = [name for name in header if folded(name) == key]
    return matches or [name for name in header if key.isdecimal() and name == f"column{key}"]


def find_column(wanted: str, header: Sequence[str], owner: str = "the table") -> str:
    """The one name in `header` that `wanted` means. `owner` names the table in the error."""
    matches = matching_columns(wanted, header)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f'"{wanted}" could be any of the columns {matches} of {owner}')
    listed = ", ".join(" ".join(name.split())[:60] for name in header[:MOST_LISTED])
    more = f" and {len(header) - MOST_LISTED} more" if len(header) > MOST_LISTED else ""
    raise ValueError(f'{owner} has no column "{wanted}"; its columns are {listed}{more}')


def apart(name: str, answers: Container[str]) -> str:
    """A kept column's name in the output. The true `label` is often kept beside ours."""
    return f"input_{name}" if name in answers else name
