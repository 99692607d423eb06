"""CSV and TSV. Arrow splits the cells; the quotes, which it does not check, are checked here."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
from pyarrow import csv

from fastlr.readers.files import LONGEST_ROW, File, in_parallel, quoted
from fastlr.readers.sheet import (
    SAMPLE_ROWS,
    Layout,
    Sheet,
    find_header,
    first_row,
    tidy,
    usual_width,
)

SEPARATORS = "\t,;|"
# Stands in for the separator in a file of one column, whose commas are then part of the text.
NO_SEPARATOR = "\x1f"


class Dialect:
    """The grammar of cells for one separator."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        ends = re.escape(separator).encode() + rb"\r\n"
        # A TSV cell may simply begin with a quote. Were it to swallow rows, it would hold a tab and
        # a line break, so such a span is not taken for a quoted cell.
        guard = rb'(?!(?:[^"\t\n]++|"")*+(?:\t(?:[^"\n]++|"")*+\n|\n(?:[^"\t]++|"")*+\t))'
        body = (guard if separator == "\t" else b"") + rb'[^"]*+(?:""[^"]*+)*+'
        self._cell = re.compile(
            rb'(?: *"(%s)" *|([^%s]*))(\r\n|[%s]|\Z)' % (body, ends, ends),
        )
        self._unclosed = re.compile(rb' *"%s\Z' % body)
        # What Arrow reads rightly: proper quoted cells, and quotes in the middle of a plain cell.
        self._sound = re.compile(
            rb'(?:[^"]*+(?:(?<![^%s])"%s"(?![^%s])|(?<=[^%s])(?<![%s] )(?<!\A )"))*+[^"]*+'
            % (ends, body, ends, ends, ends)
        )

    def rows(self, text: bytes) -> Iterator[tuple[list[str], int]]:
        """Each row's trimmed cells, and where it ends. Slow: for the first rows only."""
        row = []
        for cell in self._cell.finditer(text):
            inside, plain, end = cell.groups()
            row.append((plain if inside is None else inside.replace(b'""', b'"')).decode().strip())
            if end != self.separator.encode():
                yield row, cell.end()
                row = []
                if cell.end() == len(text):
                    return

    def sample(self, text: bytes) -> list[list[str]]:
        return [row for row, _ in islice(self.rows(text), SAMPLE_ROWS)]

    def mended(self, blocks: Iterator[bytes], owner: str) -> Iterator[bytes]:
        """The blocks cut between rows only, with every loosely quoted cell quoted properly."""
        for block in blocks:
            parts, done = [], 0
            while (stop := self._sound_until(block, done)) < len(block):
                start = stop - (block[stop - 1 : stop] == b" ")
                if self._unclosed.match(block, start) and (more := next(blocks, None)):
                    parts.append(block[done:start])
                    block, done = _extended(block[start:], more, blocks, owner), 0
                    continue
                cell = self._cell.match(block, start)
                assert cell  # a plain cell can be anything
                parts += [block[done:start], self._requoted(cell, owner)]
                done = cell.end()
            yield b"".join([*parts, block[done:]]) if parts else block

    def _sound_until(self, block: bytes, start: int) -> int:
        sound = b'"' in block and self._sound.match(block, start)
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


def choose_dialect(head: bytes, layout: Layout, separators: str = SEPARATORS) -> Dialect:
    """The separator that sets apart the expected names, or else splits the most rows alike."""

    def merit(dialect: Dialect) -> tuple[int, int, bool, int]:
        rows = dialect.sample(head)
        width, alike = usual_width(rows)
        found = layout.n_expected(rows[first_row(rows, layout)]) if layout.header else 0
        if dialect.separator == NO_SEPARATOR:
            return found, 1, False, 0
        # Commas also occur in text and in numbers, so they lose a tie.
        return found, alike * 2 if width > 1 else 0, dialect.separator in "\t;", width

    present = [separator for separator in separators if separator.encode() in head]
    return max(map(Dialect, [NO_SEPARATOR, *present]), key=merit)


def open_delimited(file: File, layout: Layout, separators: str = SEPARATORS) -> Sheet:
    declared = re.match(rb'"?sep=([\t -~])"?\r?\n', file.head)  # Excel's hint
    head = file.head[declared.end() :] if declared else file.head
    dialect = (
        Dialect(declared[1].decode()) if declared else choose_dialect(head, layout, separators)
    )
    skipped, width, positions = find_header(dialect.sample(head), layout, file.name)
    ends = [0, *(end for _, end in islice(dialect.rows(head), skipped))]

    def batches(names: list[str]) -> Iterator[pa.Table]:
        def parse(block: bytes) -> pa.Table:
            table = _split(block, dialect.separator, width, file.name)
            return tidy(table, {name: positions[name] for name in names}, layout)

        blocks = chain([head[ends[-1] :]], islice(file.blocks(), 1, None))
        return in_parallel(parse, dialect.mended(blocks, file.name))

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
