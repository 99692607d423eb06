"""Matching the column that someone asks for to the header that a table really has."""

import unicodedata
from collections.abc import Sequence

# Enough names to spot a typo in, and few enough for a one-line message.
MOST_LISTED = 40


def numbered(position: int) -> str:
    """The name of the column at 0-based `position` when the file gives it none."""
    return f"column{position + 1}"


def folded(name: str) -> str:
    """What is left of a name without its case, width and spacing; an underscore is a space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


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
