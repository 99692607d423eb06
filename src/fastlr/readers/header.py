"""Finding the columns that the user names, or that go without saying, in a file's header."""

import re
from collections.abc import Sequence

from fastlr.cells.names import find_column, matching_columns, numbered, row_number_names
from fastlr.readers import Source

LABEL_NAMES = ["label", "labels"]


def column(source: Source, name: str) -> str:
    """The header's spelling of a name."""
    try:
        return find_column(name, source.columns, source.name)
    except ValueError as error:
        if source.format == "libsvm":
            raise ValueError(f'{source.name} is a LIBSVM file, with no column "{name}"') from None
        if re.fullmatch(r"(column)?\d+", name) and numbered(0) not in source.columns:
            raise ValueError(f"{error}. If it has no header, pass --no-header") from None
        raise


def named(source: Source, values: Sequence[str]) -> list[str]:
    """The columns that an option names. A comma separates names, unless it is part of one."""
    names = [
        name
        for value in values
        for name in ([value] if matching_columns(value, source.columns) else value.split(","))
    ]
    return list(dict.fromkeys(column(source, name.strip()) for name in names))


def find_labels(source: Source, given: Sequence[str], text: Sequence[str]) -> list[str]:
    """Those given, or the column called label, or the only one beside the text."""
    if given:
        return named(source, given)
    if source.format == "libsvm":
        return LABEL_NAMES[:1]
    for name in LABEL_NAMES:
        if matching_columns(name, source.columns):
            return [column(source, name)]
    texts = [found for name in text or ["text"] for found in matching_columns(name, source.columns)]
    others = [name for name in source.columns if name not in texts]
    if texts and len(others) == 1:
        return others
    if source.format == "text":
        raise ValueError(
            f"{source.name} reads as plain text, with no labels; if it has some, name its --format"
        )
    try:
        return [column(source, LABEL_NAMES[0])]
    except ValueError as error:
        advice = "" if numbered(0) in source.columns else "; with no header, pass --no-header too"
        raise ValueError(f"{error}. Name the label's column with --label{advice}") from None


def lone_column(names: Sequence[str]) -> str | None:
    """The only one of the columns that is more than a row number."""
    others = set(names).difference(row_number_names(names))
    return others.pop() if len(others) == 1 else None
