"""Where a table begins and ends among a sheet's rows: notes above it, its header, totals below."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastlr.cells.names import id_names, numbered
from fastlr.readers.sheet import Request
from fastlr.support.errors import InputError, Option, quoted

Rows = Sequence[Sequence[str]]

# Rows looked at to find the header: more than any title has, with enough data below it.
SAMPLE_ROWS = 100
# Rows at either end that may be a second header or a footer. More would reach into the data.
EDGE_ROWS = 10
# Words that make a cell a sentence, which a column's name seldom is.
SENTENCE_WORDS = 4

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"[^\W\d_]{2}")
_RULE = re.compile(r"--[-+]*")  # as databases draw under a header
_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|合计|总计)\W*")
_FOOTNOTE = re.compile(r"(?i)\(\d+ rows?\b.*\)|total\b.*: *[\d.,]+|# .*")


class Header(NamedTuple):
    start: int  # the number of rows above the data
    width: int
    positions: dict[str, int]


def usual_width(rows: Rows) -> tuple[int, int]:
    """The commonest number of cells in a row (the larger, in a tie), and how many rows have it."""
    counts = Counter(len(row) for row in rows if len(row) > 1 or any(row))
    return max(counts.items(), key=lambda item: item[::-1], default=(1, 0))


def first_row(rows: Rows, request: Request) -> int:
    """Where the table starts, below any title and notes."""
    filled = [sum(map(bool, row)) for row in rows]
    used = [at for at, count in enumerate(filled) if count]
    width = usual_width(rows)[0]
    if not request.has_header(rows[used[0]] if used else ()):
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
        comment = re.match("#.", rows[at][0]) and filled[at] != fullest
        if not (title or comment or (notes and filled[at] <= 2)):
            break
        start = used[used.index(at) + 1]
    # Names that the caller expects overrule the guess, if a row near the top has more of them.
    others = [at for at in used if at < start or (at < start + EDGE_ROWS and _may_head(rows, at))]
    return max([start, *others], key=lambda at: request.n_expected(rows[at]))


def _column(rows: Rows, position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row) and row[position]]


def _mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _is_sentence(cell: str) -> bool:
    return len(cell.split(None, SENTENCE_WORDS)) >= SENTENCE_WORDS


def like_a_value(name: str) -> bool:
    return bool(_NUMBER.fullmatch(name)) or _is_sentence(name)


def _may_head(rows: Rows, at: int) -> bool:
    """Whether a row has names alone, which the rows below it do not repeat."""
    row, below = rows[at], rows[at + 1 :]
    if not below or not 1 < len(row) >= usual_width(below)[0]:
        return False
    return not any(_NUMBER.fullmatch(c) or c in _column(below, k) for k, c in enumerate(row))


def _is_data(first: Sequence[str], data: Rows, request: Request) -> bool:
    """Whether a supposed header is all numbers, or holds an expected name as one more value."""
    counted = first == [str(position) for position in range(len(first))]  # as pandas names columns
    if (counted and len(first) > 1) or (request.predicting and request.n_expected(first)):
        return False
    if all(_NUMBER.fullmatch(cell) for cell in first if cell):
        return True
    data = [row for row in data if row != first]
    alike = []
    for position, cell in enumerate(first):
        below = _column(data, position)
        tests = [test for test in (_NUMBER.fullmatch, _is_sentence) if _mostly(below, test)]
        if _NUMBER.fullmatch in tests and not _NUMBER.fullmatch(cell):
            return False
        if cell in below or any(test(cell) for test in tests):
            alike.append(cell)
    return request.n_expected(alike) > 0 and len(alike) > max(1, len(first) / 2)


def _has_row_names(names: Sequence[str], data: Rows, in_quotes: bool) -> bool:
    """R's `write.table` gives each row a name or a number, and the header no cell for it."""
    rows = [row for row in data if any(row)]
    if not rows or any(len(row) != len(names) + 1 for row in rows) or id_names(names[:1]):
        return False
    firsts = [row[0] for row in rows]
    counted = firsts == [str(number + 1) for number in range(len(rows))]
    named = counted or (in_quotes and len(set(firsts)) == len(firsts))
    return named and any(row[-1] for row in rows)


def find_header(
    rows: Rows, request: Request, owner: str, warn: Callable[..., None], in_quotes: bool = False
) -> Header:
    """From a sheet's first rows. `in_quotes` tells whether its lines begin with a quote."""
    if not any(map(any, rows)):
        raise ValueError(f"{owner} is empty")
    start = first_row(rows, request)
    headed = request.has_header(next(filter(any, rows)))
    # In C4.5's files, which have no header, a bar starts a comment.
    _pass_over([row for row in rows[:start] if row[0][:1] != "|"], "above", owner, warn)
    skipped = start + headed
    if headed and len(rows[start]) > 1 and skipped < len(rows):
        skipped += all(map(_RULE.fullmatch, rows[skipped]))
    data = rows[skipped:]
    names = list(rows[start]) if headed else [""] * max(len(rows[start]), usual_width(data)[0])
    if headed and request.header is None and _is_data(names, data, request):
        raise InputError(
            f"the first row of {owner}, {quoted(', '.join(names))}, looks like data; pass ",
            Option("header", False),
            " (its columns are then 1, 2, 3 and so on), or ",
            Option("header", True),
            " if it is a header",
        )
    if _has_row_names(names, data, in_quotes):
        names.insert(0, "")
    elif data and not any(any(row[len(names) :]) for row in data):  # separators that end each row
        names += [""] * (usual_width(data)[0] - len(names))

    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in positions:
            copies = (f"{name}.{copy}" for copy in range(1, len(names) + 1))
            new = next(copy for copy in copies if copy not in names and copy not in positions)
            warn(f'{owner} has another column named "{name}", which is read as "{new}"')
            name = new
        if name or not headed or _column(data, position):
            positions[name or numbered(position)] = position
    return Header(skipped, len(names), positions)


def count_footer(last: Rows, first: Rows, owner: str, warn: Callable[..., None]) -> int:
    """How many of a table's `last` rows are totals or notes, judging by its `first` rows."""
    starts = _column(first, 0)
    numeric = _mostly(starts, lambda cell: not _WORD.search(cell))
    kept = len(last)
    for at in reversed(range(len(last))):
        if not any(row := last[at]):
            continue
        set_apart = len(row) == 1 and not all(map(any, last[:at][-3:]))  # by an empty row
        misplaced = (numeric or set_apart) and _WORD.search(row[0])
        note = not any(row[1:]) and (misplaced or _FOOTNOTE.fullmatch(row[0]))
        total = _TOTAL.fullmatch(row[0]) and (numeric or (any(row[1:]) and not all(row)))
        if not (note or (total and starts.count(row[0]) < 2)):
            break
        kept = at
    _pass_over(last[kept:], "below", owner, warn)
    while 0 < kept < len(last) and not any(last[kept - 1]):
        kept -= 1
    return len(last) - kept


def _pass_over(rows: Rows, where: str, owner: str, warn: Callable[..., None]) -> None:
    if lines := [", ".join(filter(None, row)) for row in rows if any(row)]:
        more = f" and {len(lines) - 3} more lines" if len(lines) > 3 else ""
        shown = ", ".join(map(quoted, lines[:3]))
        warn(f"passed over what stands {where} the table in {owner}: {shown}{more}")
