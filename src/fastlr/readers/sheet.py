"""What every table format provides, and how a header is found among a sheet's first rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import (
    contiguous,
    from_numpy,
    string_buffers,
    strings,
    to_numpy,
    trimmed,
)
from fastlr.cells.names import folded, numbered
from fastlr.support.errors import InputError, Option

# Rows looked at to find the header: more than any title has, with enough data below it.
SAMPLE_ROWS = 100
# A longer cell is text, which would take long to compare with the names expected.
LONGEST_NAME = 1000


class Request(NamedTuple):
    """How the caller wants the rows read: see `Source`."""

    header: bool | None  # None: only if the first row has an expected name
    expect: frozenset[str]  # folded
    predicting: bool
    n_jobs: int | None

    def n_expected(self, names: Sequence[str]) -> int:
        return len(self.expect.intersection(folded(name[:LONGEST_NAME]) for name in names))

    def has_header(self, first: Sequence[str]) -> bool:
        if self.header is None:  # a number names a column only where there is no header
            return self.n_expected([name for name in first if not name.isdecimal()]) > 0
        return self.header


class Sheet(NamedTuple):
    """One file's table."""

    schema: pa.Schema
    batches: Callable[[list[str]], Iterator[pa.Table]]  # of the columns named; at least one
    typed: bool = False  # whether its strings are known to be strings, not numbers or dates
    semicolons: bool = False  # whether it may come from where 1.234 means over a thousand


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of cells in a row (the larger, in a tie), and how many rows have it."""
    counts = Counter(len(row) for row in rows if len(row) > 1 or any(row))
    return max(counts.items(), key=lambda item: item[::-1], default=(1, 0))


def first_row(rows: Sequence[Sequence[str]], request: Request) -> int:
    """Where the table starts, below any title and notes."""
    filled = [sum(map(bool, row)) for row in rows]
    used = [at for at, count in enumerate(filled) if count]
    width = usual_width(rows)[0]
    if not request.has_header(rows[used[0]] if used else []):
        return next((at for at, row in enumerate(rows) if len(row) > 1 or width == 1), 0)
    if not used:
        return 0
    fullest = max(filled)
    start = used[0]
    for at in used[:-1]:
        # A title is one cell; notes such as "Exported,Monday" are narrow and end at an empty row.
        gap = next((later for later in range(at, len(rows)) if not filled[later]), at)
        title = filled[at] == 1 < min(width, fullest) and (rows[at][0] or fullest > 2)
        notes = at < gap < used[-1] and max(filled[at:gap]) < fullest == max(filled[gap:][:3])
        if not (title or notes) or (not title and filled[at] > 2):
            break
        start = used[used.index(at) + 1]
    # Names that the caller expects overrule the guess, if a row above the data holds more of them.
    above = [at for at in used if at < start]
    return max([start, *above], key=lambda at: request.n_expected(rows[at]))


def find_header(
    rows: Sequence[Sequence[str]], request: Request, owner: str
) -> tuple[int, int, dict[str, int]]:
    """From the first rows: how many precede the data, its width, and each column's position."""
    if not any(map(any, rows)):
        raise ValueError(f"{owner} is empty")
    start = first_row(rows, request)
    headed = request.has_header(next(filter(any, rows)))
    header = list(rows[start]) if headed else [""] * len(rows[start])
    start += headed
    data = rows[start:]
    if data and not any(any(row[len(header) :]) for row in data):  # separators that end each row
        header += [""] * (usual_width(data)[0] - len(header))

    positions: dict[str, int] = {}
    for position, name in enumerate(header):
        if name in positions:
            twice = f'{owner} has two columns named "{name}"; rename one, or, if it has no header, '
            raise InputError(twice, "pass ", Option("header", False))
        if name or not headed or any(any(row[position : position + 1]) for row in data):
            positions[name or numbered(position)] = position
    return start, len(header), positions


def _trimmed(column: pa.Array) -> pa.Array:
    """Cells without padding. Most columns have none, as their cells' first and last bytes show."""
    if not len(column) or not column.buffers()[2]:
        return column
    starts, text = string_buffers(column)
    if min(text.take(starts[:-1], mode="clip").min(), text.take(starts[1:] - 1).min()) > ord(" "):
        return column
    return trimmed(column)


def without_header(cells: pa.Table, positions: dict[str, int]) -> pa.Table:
    """The rows that do not repeat the header, as happens when files are joined end to end."""
    import pyarrow.compute as pc  # slow to import, and predicting does without it

    names = {name: at for name, at in positions.items() if name != numbered(at)}
    if len(names) < 2:
        return cells
    repeats = np.ones(len(cells), bool)
    for name, at in names.items():
        repeats &= to_numpy(pc.is_in(contiguous(cells[at]), strings([name])))
        if not repeats.any():
            return cells
    return cells.filter(from_numpy(~repeats))


def tidy(cells: pa.Table, positions: dict[str, int], request: Request) -> pa.Table:
    """The columns at `positions`, trimmed, and without empty rows unless each needs an answer."""
    table = pa.table({name: _trimmed(contiguous(cells[at])) for name, at in positions.items()})
    if request.predicting or not all(column.null_count for column in cells.columns):
        return table
    used = np.logical_or.reduce([to_numpy(column.is_valid()) for column in cells.columns])
    return table.filter(from_numpy(used))
