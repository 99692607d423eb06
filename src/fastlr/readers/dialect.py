"""The grammar of cells in CSV and TSV. Arrow does not check quotes, so they are mended here."""

import re
from collections.abc import Iterator
from itertools import islice

from fastlr.readers.bounds import SAMPLE_ROWS
from fastlr.readers.files import BLOCK_BYTES, LONGEST_ROW
from fastlr.support.errors import InputError, Option, quoted

# A character that text does not hold. It splits nothing in a file of one column, and stands in for
# the separators that Arrow cannot take: runs of spaces, or several characters.
UNIT = "\x1f"
# Spark and MySQL put a backslash before a quote in a cell, where others double the quote.
_ESCAPED = rb'[^"\\]*+(?>\\.[^"\\]*+)*+'


def _doubled(run: bytes) -> bytes:
    # Repeated groups are atomic because `*+` alone misbehaves on them before Python 3.11.5.
    return rb'%s(?>""%s)*+' % (run, run)


class Dialect:
    """For one separator, which is written as `mark` in the text that `marked` gives."""

    def __init__(self, separator: str, quotes: bool | None = None) -> None:
        self.separator, self.quotes = separator, quotes
        self.mark = separator if len(separator.encode()) == 1 and separator != " " else UNIT
        ends = re.escape(self.mark).encode() + rb"\r\n"
        body, close = _doubled(rb'[^"]*+'), b'"(?![^%s])' % ends
        # Where a cell can be read with either escape, a bare quote after it tells against doubling.
        bare = rb'(?=%s%s)%s"[^"\r\n]*+(?<![%s ])"' % (_ESCAPED, close, body, ends)
        opening = b"(?!)" if quotes is False else b' *"'
        self.cell = re.compile(
            rb'(?s)(?:%s(?:(?!%s)(%s)|(%s))" *|([^%s]*))(\r\n|[%s]|\Z)'
            % (opening, bare, body, _ESCAPED, ends, ends)
        )
        self.unclosed = re.compile(rb'(?s) *"(?:%s|(?!%s%s)%s)\Z' % (body, body, close, _ESCAPED))
        self.proper = re.compile(rb'(?<![^%s])"(%s)(?:%s|\Z)' % (ends, body, close))
        # What Arrow reads rightly: proper quoted cells, and quotes in the middle of a plain cell.
        # Left for `Mender` to judge are a backslash before a quote, and a TSV's quoted tab or line.
        run = rb'[^"%s]*+(?<!\\)' % (ends if self.mark == "\t" and not quotes else b"")
        self.sound = re.compile(
            rb'(?>[^"]*+(?:(?<![^%s])"%s%s|(?<=[^%s])(?<![%s] )(?<!\A )"))*+[^"]*+'
            % (ends, _doubled(run), close, ends, ends)
        )

    def marked(self, block: bytes) -> bytes:
        if self.mark == self.separator:
            return block
        gap = rb"[ \t]+" if self.separator == " " else re.escape(self.separator.encode())
        if self.quotes is False or b'"' not in block:
            block = re.sub(gap, UNIT.encode(), block)
        else:
            cell = rb'(?:%s|(?m:^))("(?:[^"\\]|\\.|"")*+"(?=%s|[\r\n]|\Z))|%s' % (gap, gap, gap)
            block = re.sub(cell, _with_unit, block)
        if self.separator == " ":  # columns may be lined up
            block = re.sub(rb"(?m)^\x1f|\x1f(?=\r?$)", b"", block)
        return block

    def rows(self, text: bytes) -> Iterator[tuple[list[str], int]]:
        """Each row's trimmed cells, and where it ends. Slow: for a few rows only."""
        row = []
        for cell in self.cell.finditer(text):
            row.append(_content(cell).decode(errors="ignore").strip())
            if cell[4] != self.mark.encode():
                yield row, cell.end()
                row = []
                if cell.end() == len(text):
                    return

    def sample(self, text: bytes) -> list[list[str]]:
        """The first rows, short of a huge one."""
        rows = list(islice(self.rows(text[:BLOCK_BYTES]), SAMPLE_ROWS))
        return [row for row, end in rows if end < BLOCK_BYTES] or [rows[0][0]]


class Mender:
    """Makes one file's blocks into whole rows that Arrow cannot misread.

    In a TSV, a cell may simply begin with a quote. `quoting` is what the file has shown of that.
    """

    def __init__(self, dialect: Dialect, width: int, owner: str, trained: bool | None) -> None:
        self.dialect, self.width, self.owner, self.trained = dialect, width, owner, trained
        self.loose = dialect.mark == "\t" and not dialect.quotes
        self.quoting: bool | None = None

    def blocks(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            quoted = b'"' in block and self.dialect.quotes is not False
            yield self._mended(block, blocks) if quoted else block

    def _mended(self, block: bytes, later: Iterator[bytes]) -> bytes:
        """The block with loosely quoted cells quoted properly, extended if it ends within one."""
        parts, done, grammar = [], 0, self.dialect
        while (sound := grammar.sound.match(block, done)) and sound.end() < len(block):
            start = sound.end() - (block[sound.end() - 1 : sound.end()] == b" ")
            if self._is_open(block, start) and (more := next(later, None)):
                block += self._as_much_again(block[start:], more, later)
                continue
            cell = grammar.cell.match(block, start)
            assert cell  # a plain cell can be anything
            if self.loose and cell[3] is None and self._swallows_rows(block, cell):
                cell = _PLAIN_TSV_CELL.match(block, start)
                assert cell
            parts += [block[done:start], self._requoted(cell)]
            done = cell.end()
        return b"".join([*parts, block[done:]])

    def _is_full_row(self, block: bytes, at: int) -> bool:
        """Whether the line that holds this byte has a row's tabs, if quotes count for nothing."""
        start, end = block.rfind(b"\n", 0, at) + 1, block.find(b"\n", at)
        return block.count(b"\t", start, end if end >= 0 else len(block)) == self.width - 1

    def _is_open(self, block: bytes, start: int) -> bool:
        """Whether a cell may go on in the next block."""
        if not self.dialect.unclosed.match(block, start):
            return False
        rows_follow = block.count(b"\n", start) > 1 and self._is_full_row(block, len(block) - 1)
        return not (self.loose and not self.quoting and self.width > 1 and rows_follow)

    def _as_much_again(self, cell: bytes, more: bytes, later: Iterator[bytes]) -> bytes:
        """The blocks that follow an open cell. Doubling a long one keeps rescans linear."""
        if len(cell) > LONGEST_ROW // 2:
            raise ValueError(
                f"{self.owner} has a quote that is not closed within 512 MiB: {quoted(cell)}"
            )
        parts, size = [more], len(more)
        while size < len(cell) > BLOCK_BYTES and (more := next(later, b"")):
            parts.append(more)
            size += len(more)
        return b"".join(parts)

    def _spans_full_rows(self, block: bytes, start: int, end: int) -> bool:
        spans = re.search(rb"[\t\n]", block[start:end])
        return bool(spans) and self._is_full_row(block, start) and self._is_full_row(block, end)

    def _swallows_rows(self, block: bytes, cell: re.Match[bytes]) -> bool:
        """Whether two quotes that could enclose a cell are only parts of two texts."""
        start, end = cell.span(1 if cell[1] is not None else 2)
        several_lines = block.find(b"\n", start, end) >= 0
        if not self._spans_full_rows(block, start, end):
            self.quoting = True if several_lines and self.quoting is None else self.quoting
            return False
        if self.quoting is None:
            self.quoting = self._shown_by(block)
        if self.quoting is None and several_lines:  # on one line, one cell would leave a row short
            raise InputError(
                f"{self.owner} does not show whether {quoted(cell[0])} is one cell in quotes, or "
                "several rows; pass ",
                Option("quotes", True),
                " or ",
                Option("quotes", False),
            )
        return not self.quoting

    def _shown_by(self, block: bytes) -> bool | None:
        """A program that quotes cells leaves no quote bare, and others double none."""
        if b'"' in self.dialect.proper.sub(b"", block):
            return False
        for cell in self.dialect.proper.finditer(block):
            spans = re.search(rb"[\t\n]", cell[1]) and cell.end() < len(block)
            if b'""' in cell[1] or (spans and not self._spans_full_rows(block, *cell.span(1))):
                return True
        return self.trained

    def _requoted(self, cell: re.Match[bytes]) -> bytes:
        if cell[3] is not None and cell[3].count(b'"') % 2 and not self.loose:
            raise InputError(
                f"{self.owner} has a quote that is not closed at the end of its cell, in "
                f"{quoted(cell.string[cell.start() :])}; close it and double any quote inside, or, "
                "if quotes are only part of the text, pass ",
                Option("quotes", False),
            )
        return b'"%s"%s' % (_content(cell).replace(b'"', b'""'), cell[4])


def _content(cell: re.Match[bytes]) -> bytes:
    doubled, escaped, plain, _ = cell.groups()
    if doubled is not None:
        return doubled.replace(b'""', b'"')
    return plain if escaped is None else re.sub(rb'\\(["\\])', rb"\1", escaped)


def _with_unit(match: re.Match[bytes]) -> bytes:
    cell = match[1] or b""
    return cell if match[0] == cell else UNIT.encode() + cell


_PLAIN_TSV_CELL = Dialect("\t", quotes=False).cell
