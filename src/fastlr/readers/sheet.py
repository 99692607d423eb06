"""What every table format is asked for, and what it provides."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import from_numpy
from fastlr.cells.names import folded
from fastlr.support.errors import InputWarning

# A longer cell is text, which would take long to compare with the names expected.
LONGEST_NAME = 1000
# Marks, in a typed sheet's schema, a column of strings that may yet be numbers or dates.
UNTYPED = {"untyped": ""}


class Request(NamedTuple):
    """How the caller wants the rows read: see `Source`. None is an option that was not given."""

    header: bool | None
    separator: str | None
    quotes: bool | None
    expect: frozenset[str]  # folded
    predicting: bool
    trained: Mapping[str, Any]
    n_jobs: int | None

    def expects(self, name: str) -> bool:
        return folded(name[:LONGEST_NAME]) in self.expect

    def n_expected(self, names: Sequence[str]) -> int:
        return len(self.expect.intersection(folded(name[:LONGEST_NAME]) for name in names))

    def has_header(self, first: Sequence[str] = ()) -> bool:
        """As stated; or else as in training, unless the `first` row plainly is one."""
        if self.header is not None:
            return self.header
        words = [cell for cell in first if not cell.isdecimal()]  # 2 names column2, under no header
        return self.trained.get("header", True) or self.n_expected(words) > 0


class Sheet(NamedTuple):
    """One file's table. Where its schema has strings, a batch may have `with_numbers`."""

    schema: pa.Schema
    batches: Callable[[list[str]], Iterator[pa.Table]]  # of the columns named; at least one
    typed: bool = False  # whether its strings are known to be strings, not numbers or dates
    separator: str | None = None
    quoted_codes: bool = False  # whether numerals in quotes are codes, as its numbers have none


def with_numbers(texts: pa.Array, is_number: Sequence[bool]) -> pa.Array:
    """Cells as text, and which of them the file stores as numbers: those are never in doubt."""
    if not any(is_number):
        return texts
    return pa.StructArray.from_arrays([texts, from_numpy(np.array(is_number))], ["text", "number"])


def once() -> Callable[..., None]:
    """A way to warn that says each thing once, however many passes are made over a file."""
    said = set()

    def warn(*parts: Any) -> None:
        if parts not in said:
            said.add(parts)
            warnings.warn(InputWarning(*parts), stacklevel=2)

    return warn
