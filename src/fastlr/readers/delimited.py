"""CSV and TSV. Arrow splits the cells; the quotes, which it does not check, are checked here."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
from pyarrow import csv

from fastlr.readers.files import BLOCK_BYTES, LONGEST_ROW, File, in_parallel
from fastlr.readers.sheet import (
    SAMPLE_ROWS,
    Request,
    Sheet,
    find_header,
    first_row,
    tidy,
    usual_width,
    without_header,
)
from fastlr.support.errors import quoted

SEPARATORS = "\t,;|"
# Stands in for the separator in a file of one column, whose commas are then part of the text.
NO_SEPARATOR = "\x1f"


class Dialect:
    """The grammar of cells for one separator. With `flat`, quotes span neither cells nor lines."""

    def __init__(self, separator: str, flat: bool = False) -> None:
        self.separator = separator
        ends = re.escape(separator).encode() + rb"\r\n"
        run = rb'[^"%s]*+' % (ends if flat else b"")
        # Repeated groups are atomic because `*+` alone misbehaves on them before Python 3.11.5.
        body = rb'%s(?>""%s)*+' % (run, run)
        self._cell = re.compile(
            rb'(?: *"(%s)" *|([^%s]*))(\r\n|[%s]|\Z)' % (body, ends, ends),
        )
        self._unclosed = re.compile(rb' *"%s\Z' % body)
        # What Arrow reads rightly: proper quoted cells, and quotes in the middle of a plain cell.
        self._sound = re.compile(
            rb'(?>[^"]*+(?:(?<![^%s])"%s"(?![^%s])|(?<=[^%s])(?<![%s] )(?<!\A )"))*+[^"]*+'
            % (ends, body, ends, ends, ends)
        )

    def rows(self, text: bytes) -> Iterator[tuple[list[str], int]]:
        """Each row's trimmed cells, and where it ends. Slow: for the first rows only."""
        row = []
        for cell in self._cell.finditer(text):
            inside, plain, end = cell.groups()
            content = plain if inside is None else inside.replace(b'""', b'"')
            row.append(content.decode(errors="ignore").strip())
            if end != self.separator.encode():
                yield row, cell.end()
                row = []
                if cell.end() == len(text):
                    return

    def sample(self, text: bytes) -> list[list[str]]:
        """The first rows, short of a huge one."""
        rows = list(islice(self.rows(text[:BLOCK_BYTES]), SAMPLE_ROWS))
        return [row for row, end in rows if end < BLOCK_BYTES] or [rows[0][0]]

    def mend(self, block: bytes, later: Iterator[bytes], owner: str) -> bytes:
        """The block with loosely quoted cells quoted properly, extended if it ends within one."""
        parts, done = [], 0
        while (stop := self._sound_until(block, done)) < len(block):
            start = stop - (block[stop - 1 : stop] == b" ")
            parts.append(block[done:start])
            if self._unclosed.match(block, start) and (more := next(later, None)):
                block, done = _extended(block[start:], more, later, owner), 0
                continue
            cell = self._cell.match(block, start)
            assert cell  # a plain cell can be anything
            parts.append(self._requoted(cell, owner))
            done = cell.end()
        return b"".join([*parts, block[done:]])

    def _sound_until(self, block: bytes, start: int) -> int:
        sound = self._sound.match(block, start)
        return sound.end() if sound else len(block)

    def _requoted(self, cell: re.Match[bytes], owner: str) -> bytes:
        inside, plain, end = cell.groups()
        if inside is None and plain.count(b'"') % 2 and self.separator != "\t":
            raise ValueError(
                f"{owner} has a quote that is not closed at the end of its cell, in "
                f"{quoted(cell.string[cell.start() :])}; close it, and double any quote inside"
            )
        return b'"%s"%s' % (plain.replace(b'"', b'""') if inside is None else inside, end)


def _extended(cell: bytes, more: bytes, blocks: Iterator[bytes], owner: str) -> bytes:
    """An open cell with the blocks that follow: at least as much again, so rescans stay linear."""
    parts, size = [cell, more], len(more)
    while size < len(cell) and (more := next(blocks, b"")):
        parts.append(more)
        size += len(more)
    if len(cell) > LONGEST_ROW // 2:
        raise ValueError(f"{owner} has a quote that is not closed within 512 MiB: {quoted(cell)}")
    return b"".join(parts)


def _mended(blocks: Iterator[bytes], dialect: Dialect, width: int, owner: str) -> Iterator[bytes]:
    """Blocks of whole rows that Arrow cannot misread.

    A TSV cell may simply begin with a quote. That is how it is read while every line is a full row.
    """
    flat = dialect.separator == "\t"
    for block in blocks:
        if flat and b'"' in block:
            if b'"' in block[block.rfind(b"\n", 0, -1) + 1 :]:  # the next line may close it
                block += next(blocks, b"")
            flat = all(line.count(b"\t") == width - 1 for line in block.splitlines() if line)
        if b'"' in block:
            block = (Dialect("\t", flat=True) if flat else dialect).mend(block, blocks, owner)
        yield block


def choose_dialect(head: bytes, request: Request, preferred: str | None = None) -> Dialect:
    """The separator that sets apart the expected names, or else splits the most rows alike."""

    def merit(dialect: Dialect) -> tuple[int, int, bool, int]:
        rows = dialect.sample(head)
        first = rows[first_row(rows, request)]
        found = request.n_expected(first) if request.has_header(first) else 0
        if dialect.separator == NO_SEPARATOR:
            return found, 1, False, 0
        widths = {len(first), usual_width(rows)[0]} - {1} if len(first) > 1 else set()
        alike = sum(len(row) in widths for row in rows)
        # Commas also occur in text and in numbers, so they lose a tie.
        return found, 2 * alike, dialect.separator in "\t;", len(first)

    present = [mark for mark in SEPARATORS if mark.encode() in head]
    present = [preferred] if preferred in present else present
    return max(map(Dialect, [NO_SEPARATOR, *present]), key=merit)


def open_delimited(file: File, request: Request, preferred: str | None = None) -> Sheet:
    declared = re.match(rb'"?sep=([\t -~])"?\r?\n', file.head)  # Excel's hint
    head = file.head[declared.end() :] if declared else file.head
    dialect = (
        Dialect(declared[1].decode()) if declared else choose_dialect(head, request, preferred)
    )
    skipped, width, positions = find_header(dialect.sample(head), request, file.name)
    ends = [0, *(end for _, end in islice(dialect.rows(head), skipped))]

    def batches(names: list[str]) -> Iterator[pa.Table]:
        def parse(block: bytes) -> pa.Table:
            table = _split(block, dialect.separator, width, file.name)
            if not request.predicting:
                table = without_header(table, positions)
            return tidy(table, {name: positions[name] for name in names}, request)

        blocks = chain([head[ends[-1] :]], islice(file.blocks(), 1, None))
        return in_parallel(parse, _mended(blocks, dialect, width, file.name), request.n_jobs)

    schema = pa.schema([(name, pa.string()) for name in positions])
    return Sheet(schema, batches, semicolons=dialect.separator == ";")


def _split(block: bytes, separator: str, width: int, owner: str) -> pa.Table:
    """Every cell as a string, or null if it is empty."""
    names = [str(position) for position in range(width)]
    if not block:
        return pa.table([pa.nulls(0, pa.string())] * width, names)
    ragged = []

    def judge(row: csv.InvalidRow) -> str:
        if not row.text.strip(f" \t{separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        return csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
            csv.ParseOptions(
                delimiter=separator,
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
        if not ragged:
            raise ValueError(f"{owner} cannot be read as CSV: {quoted(str(error))}") from None
        raise ValueError(
            f"{owner} has {width} columns, but this row has {ragged[0].actual_columns}: "
            f"{quoted(ragged[0].text)}; mend the row, and quote any cell that holds {separator!r}"
        ) from None
