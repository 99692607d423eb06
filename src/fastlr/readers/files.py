"""A path or a pipe, gzipped or not, as blocks of whole UTF-8 lines."""

import codecs
import gzip
import io
import os
import sys
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import chain, islice
from typing import IO, Any, TypeVar

from fastlr.support import threads
from fastlr.support.errors import InputError, Option

Item = TypeVar("Item")
Result = TypeVar("Result")

# The first block shows the file's layout: hundreds of rows, yet quick to look through.
HEAD_BYTES = 1 << 18
# Larger blocks spread Python's overhead thinner; smaller ones stay in cache and hold less memory.
BLOCK_BYTES = 1 << 22
# Arrow's string offsets have 32 bits.
LONGEST_ROW = 1 << 30

GZIP, PARQUET, XLSX, XLS = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def in_parallel(
    function: Callable[[Item], Result], blocks: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """`map` on threads, holding one block per thread. A file of one block starts none."""
    blocks = iter(blocks)
    yield from map(function, islice(blocks, 1))
    for block in blocks:
        count = threads.count(n_jobs)
        yield from threads.run(function, [block, *islice(blocks, count - 1)], count)


class File:
    """One input. A pipe is copied to a temporary file, unless it is text to be read only `once`."""

    def __init__(self, path: str | os.PathLike[str], encoding: str | None, once: bool) -> None:
        self.path = os.fspath(path)
        self.name = "standard input" if self.path == "-" else self.path
        self.encoding = encoding or "utf-8"
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; try cp1252 or gb18030") from None
        self.streamed = False
        if self.path == "-" or not os.path.isfile(self.path):
            self._pipe = self._open_pipe()
            self.streamed = once and not self._pipe.peek(4).startswith((PARQUET, XLSX, XLS))
            if not self.streamed:
                self._spool()

    def _open_pipe(self) -> io.BufferedReader:
        if self.path == "-":
            stdin: Any = sys.stdin.buffer
            return stdin if hasattr(stdin, "peek") else io.BufferedReader(stdin)
        pipe: io.BufferedReader = io.BufferedReader(io.FileIO(self.path))
        weakref.finalize(self, pipe.close)
        return pipe

    def _spool(self) -> None:
        import shutil
        import tempfile

        descriptor, self.path = tempfile.mkstemp(prefix="fastlr-")
        weakref.finalize(self, os.remove, self.path)
        with open(descriptor, "wb") as copy:
            shutil.copyfileobj(self._pipe, copy)

    @cached_property
    def magic(self) -> bytes:
        """The first bytes, which tell the binary formats apart."""
        if self.streamed:
            return b""
        with open(self.path, "rb") as file:
            return file.read(4)

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The file as stored, and its content."""
        with nullcontext(self._pipe) if self.streamed else open(self.path, "rb") as stored:
            zipped = stored.peek(2).startswith(GZIP)
            try:
                yield stored, gzip.GzipFile(fileobj=stored) if zipped else stored  # type: ignore[misc]
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise ValueError(f"{self.name} is a cut or damaged gzip file: {error}") from None
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not {self.encoding} text; name its encoding with ",
                    Option("encoding", ...),
                    ", such as cp1252, gb18030 or utf-16",
                ) from None

    def _read(self) -> Iterator[bytes]:
        with self._open() as (_, content):
            utf8 = codecs.lookup(self.encoding).name == "utf-8"
            stream: Any = content if utf8 else io.TextIOWrapper(content, self.encoding, newline="")
            size, mark = HEAD_BYTES, codecs.BOM_UTF8
            while block := stream.read(size):
                block += stream.readline(LONGEST_ROW)
                if len(block) > LONGEST_ROW:
                    raise ValueError(f"{self.name} has a line of over 1 GiB, which is the limit")
                if not utf8:
                    block = block.encode()
                elif not block.isascii():
                    block.decode()
                yield block.removeprefix(mark)
                size, mark = BLOCK_BYTES, b""

    @cached_property
    def head(self) -> bytes:
        """The first block."""
        blocks = self._read()
        self._rest = blocks if self.streamed else None
        return next(blocks, b"")

    def blocks(self) -> Iterator[bytes]:
        """The content in blocks that end at a line's end; at least one."""
        head = self.head
        if not self.streamed:
            return chain([head], islice(self._read(), 1, None))
        rest, self._rest = self._rest, None
        if rest is None:
            raise ValueError(f"{self.name} has been read already; save it to a file")
        return chain([head], rest)

    def size(self) -> int:
        """About how many bytes the content has, judging gzip by its start."""
        if self.streamed:
            return len(self.head)
        with self._open() as (stored, content):
            sample = len(content.read(BLOCK_BYTES))
            return os.path.getsize(self.path) * sample // max(stored.tell(), 1)
