"""CSV and TSV: choosing the separator, and splitting rows with Arrow."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fastlr.cells.arrow import contiguous, from_numpy, string_buffers, strings, to_numpy, trimmed
from fastlr.cells.names import numbered
from fastlr.readers.bounds import EDGE_ROWS, Rows, count_footer, find_header, first_row, usual_width
from fastlr.readers.dialect import UNIT, Dialect, Mender
from fastlr.readers.files import HEAD_BYTES, File, in_parallel
from fastlr.readers.sheet import Request, Sheet, once
from fastlr.support.errors import quoted

SEPARATORS = "\t,;|"
# From this many columns on, a batch costs more for its width than for its bytes: in Python's calls,
# which threads cannot share, and in the gaps that its small buffers leave in the heap.
MANY_COLUMNS = 1000


class Part(NamedTuple):
    """A block's rows."""

    cells: pa.Table
    short: list[str]  # the rows that lacked their last cells
    ends_short: bool


def choose_dialect(head: bytes, request: Request, preferred: str | None = None) -> Dialect:
    """The separator that sets apart the expected names, or else splits the most rows alike."""

    def merit(dialect: Dialect) -> tuple[int, int, bool, int]:
        rows = dialect.sample(dialect.marked(head))
        first = rows[first_row(rows, request)]
        found = request.n_expected(first) if request.has_header(first) else 0
        if dialect.separator == UNIT:
            return found, 1, False, 0
        widths = {len(first), usual_width(rows)[0]} - {1} if len(first) > 1 else set()
        alike = sum(len(row) in widths for row in rows)
        # Commas also occur in text and in numbers, so they lose a tie.
        usual = dialect.separator in SEPARATORS
        return found, 2 * alike, dialect.separator in "\t;", len(first) * usual

    if request.separator:
        return Dialect(request.separator, request.quotes)
    marks = dict.fromkeys([*SEPARATORS, request.trained.get("separator", ",")])
    present = [mark for mark in marks if mark.encode() in head]
    present = [preferred] if preferred in present else present
    return max((Dialect(mark, request.quotes) for mark in [UNIT, *present]), key=merit)


def open_delimited(file: File, request: Request, preferred: str | None = None) -> Sheet:
    hint = re.match(rb'"?sep=([\t -~])"?\r?\n', file.head)  # Excel's
    head = file.head[hint.end() :] if hint else file.head
    request = request._replace(separator=request.separator or (hint[1].decode() if hint else None))
    dialect = choose_dialect(head, request, preferred)
    head, warn = dialect.marked(head), once()
    rows = dialect.sample(head)
    in_quotes = all(line.startswith(b'"') for line in head[:HEAD_BYTES].split(b"\n", 2)[:2])
    start, width, positions = find_header(rows, request, file.name, warn, in_quotes)
    ends = [0, *(end for _, end in islice(dialect.rows(head), start))]

    def batches(names: list[str]) -> Iterator[pa.Table]:
        def parse(block: bytes) -> Part:
            part = _split(block, dialect, width, file.name)
            cells = part.cells if request.predicting else _only_data(part.cells, positions)
            wanted = {name: _trimmed(contiguous(cells[positions[name]])) for name in names}
            return part._replace(cells=pa.table(wanted))

        later = map(dialect.marked, islice(file.blocks(), 1, None))
        mender = Mender(dialect, width, file.name, request.trained.get("quotes"))
        blocks = mender.blocks(chain([head[ends[-1] :]], later))
        if width > 1 and not file.live:
            blocks = _without_footer(blocks, dialect, rows[start:], file.name, warn)
        if wide := width >= MANY_COLUMNS and not file.live:  # two blocks as one, not side by side
            blocks = _in_pairs(blocks)
        parts = in_parallel(parse, blocks, 1 if wide or file.live else request.n_jobs)
        return _counting_short_rows(parts, width, file.name, warn)

    schema = pa.schema([(name, pa.string()) for name in positions])
    return Sheet(schema, batches, separator=dialect.separator if width > 1 else None)


def _in_pairs(blocks: Iterator[bytes]) -> Iterator[bytes]:
    for block in blocks:
        pa.default_memory_pool().release_unused()
        yield block + next(blocks, b"")


def _without_footer(
    blocks: Iterator[bytes], dialect: Dialect, first: Rows, owner: str, warn: Callable[..., None]
) -> Iterator[bytes]:
    last = next(blocks)
    for block in blocks:
        yield last
        last = block
    cut = len(last)
    for _ in range(EDGE_ROWS):
        start = last.rfind(b"\n", 0, max(cut - 1, 0)) + 1
        # A line with an odd quote ends a cell of several lines, and a long one is no note.
        if last.count(b'"', start, cut) % 2 or cut - start > HEAD_BYTES:
            break
        cut = start
    rows, ends = zip(*dialect.rows(last[cut:]), strict=True)
    yield last[: cut + [0, *ends][len(rows) - count_footer(rows, first, owner, warn)]]


def _counting_short_rows(
    parts: Iterator[Part], width: int, owner: str, warn: Callable[..., None]
) -> Iterator[pa.Table]:
    n_short, example, ends_short = 0, "", False
    for cells, short, last in parts:
        n_short, example = n_short + len(short), example or "".join(short[:1])
        ends_short = last or (ends_short and not len(cells))
        yield cells
    if n_short == 1 and ends_short:
        raise ValueError(
            f"{owner} may be cut short: its last row, {quoted(example)}, is the only one with "
            f"fewer than {width} cells; complete it or remove it"
        )
    if n_short:
        warn(
            f"{owner} has {n_short:,} row{'s' * (n_short > 1)} with fewer than {width} cells, such "
            f"as {quoted(example)}; the last cells of such a row are read as empty"
        )


def _split(block: bytes, dialect: Dialect, width: int, owner: str) -> Part:
    """Every cell as a string, or null if it is empty."""
    names = [str(position) for position in range(width)]
    if not block:
        return Part(pa.table([pa.nulls(0, pa.string())] * width, names), [], False)
    ragged: list[csv.InvalidRow] = []

    def judge(row: csv.InvalidRow) -> str:
        ragged.append(row)
        return "error" if row.actual_columns > width and shown(row) else "skip"

    def shown(row: csv.InvalidRow) -> str:
        filled = row.text.strip(f" \t{dialect.mark}")
        return filled and row.text.replace(dialect.mark, dialect.separator)

    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
            csv.ParseOptions(
                delimiter=dialect.mark,
                quote_char=dialect.quotes is not False and '"',
                newlines_in_values=True,
                ignore_empty_lines=width > 1,
                invalid_row_handler=judge,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged or ragged[-1].actual_columns < width:
            raise ValueError(f"{owner} cannot be read as CSV: {quoted(str(error))}") from None
        raise ValueError(
            f"{owner} has {width} columns, but this row has {ragged[-1].actual_columns}: "
            f"{quoted(shown(ragged[-1]))}; mend the row, and quote any cell that holds "
            f"{dialect.separator!r}"
        ) from None
    if not (short := list(filter(shown, ragged))):
        return Part(table, [], False)
    padded = "".join(f"{row.text}{dialect.mark * (width - row.actual_columns)}\n" for row in short)
    numbers = np.arange(1, len(table) + len(ragged) + 1)
    numbers = np.delete(numbers, [row.number - 1 for row in ragged])
    order = np.argsort(np.append(numbers, [row.number for row in short]))
    both = pa.concat_tables([table, _split(padded.encode(), dialect, width, owner).cells])
    return Part(both.take(from_numpy(order)), list(map(shown, short)), order[-1] >= len(table))


def _trimmed(column: pa.Array) -> pa.Array:
    """Cells without padding. Most columns have none, as their cells' first and last bytes show."""
    if not len(column) or not column.buffers()[2]:
        return column
    starts, text = string_buffers(column)
    if min(text.take(starts[:-1], mode="clip").min(), text.take(starts[1:] - 1).min()) > ord(" "):
        return column
    return trimmed(column)


def _only_data(cells: pa.Table, positions: dict[str, int]) -> pa.Table:
    """The rows that are not empty, nor the header again, as where files were joined end to end."""
    import pyarrow.compute as pc  # slow to import, and predicting does without it

    names = {name: at for name, at in positions.items() if name != numbered(at)}
    unwanted = np.full(len(cells), len(names) > 1)
    for name, at in names.items():
        if unwanted.any():
            unwanted &= to_numpy(pc.is_in(contiguous(cells[at]), strings([name])))
    if all(column.null_count for column in cells.columns):
        unwanted |= np.logical_and.reduce([to_numpy(column.is_null()) for column in cells.columns])
    return cells.filter(from_numpy(~unwanted)) if unwanted.any() else cells
