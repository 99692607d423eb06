"""A path or a pipe, compressed or not, as blocks of whole UTF-8 lines."""

import bz2
import codecs
import filecmp
import gzip
import io
import lzma
import os
import select
import sys
import time
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import chain, islice, starmap, zip_longest
from operator import eq
from typing import IO, Any, TypeVar

import pyarrow as pa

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

# Seconds of silence on a pipe after which what has come is answered: at its start, where a header
# and some rows show more than a header alone, and later on. A trickle is answered this often too.
FIRST_SILENCE, SILENCE, LONGEST_WAIT = 0.05, 0.002, 0.5

PARQUET, XLSX, XLS = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_EXTENSIONS = {
    **{name: name for name in ("csv", "tsv", "parquet", "jsonl", "libsvm")},
    **{"tab": "tsv", "json": "jsonl", "ndjson": "jsonl", "svm": "libsvm"},
    **{"xlsx": "excel", "svmlight": "libsvm"},
}


def _unzip(stored: IO[bytes]) -> IO[bytes]:
    import zipfile

    try:
        archive = zipfile.ZipFile(stored)
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise OSError(f"it holds {len(names)} files, not one; unzip it first")
        return archive.open(names[0])
    except (zipfile.BadZipFile, RuntimeError) as error:  # the latter for a password
        raise OSError(str(error)) from None


UNPACKERS: dict[str, Callable[[Any], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": lambda stored: io.BufferedReader(pa.CompressedInputStream(stored, "zstd")),
    "zip": _unzip,
}


def named_format(path: str) -> str | None:
    """The format that a file's extension stands for, under that of its compression."""
    _, *extensions = os.path.basename(path).lower().split(".")
    if extensions and extensions[-1] in UNPACKERS:
        extensions.pop()
    return _EXTENSIONS.get(extensions[-1]) if extensions else None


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
    """One input. A pipe is copied to a temporary file, unless it is text to be read only `once`.

    `keys` are the values of the `key=value` folders that it lies in.
    """

    streamed = False
    live = False  # a pipe whose next line may wait for the answer to the last

    def __init__(
        self,
        path: str | os.PathLike[str],
        encoding: str | None,
        once: bool,
        keys: dict[str, str | None] | None = None,
    ) -> None:
        self.path, self.keys = os.fspath(path), keys or {}
        self.name = "standard input" if self.path == "-" else self.path
        self.encoding = encoding or "utf-8"
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; try cp1252 or gb18030") from None
        self._packing = self.name.lower().rpartition(".")[2]
        if self.path == "-" or not os.path.isfile(self.path):
            self._pipe = self._open_pipe()
            self.streamed = once and not self._pipe.peek(4).startswith((PARQUET, XLSX, XLS))
            self.live = self.streamed and os.name == "posix" and not self._pipe.seekable()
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
        if self.streamed or self._packing == "zip":  # a workbook is a zip file too
            return b""
        with open(self.path, "rb") as file:
            return file.read(4)

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The file as stored, and its content."""
        with ExitStack() as stack:
            stored = self._pipe if self.streamed else stack.enter_context(open(self.path, "rb"))
            # A pipe has no name to tell by, and a browser may unpack a .gz without renaming it.
            gzipped = stored.peek(2).startswith(b"\x1f\x8b")
            packing = "gz" if gzipped else "" if self._packing == "gz" else self._packing
            try:
                yield stored, UNPACKERS[packing](stored) if packing in UNPACKERS else stored
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                if packing not in UNPACKERS:
                    raise
                raise ValueError(f"{self.name} cannot be unpacked as .{packing}: {error}") from None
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
            while block := self._arrived(stream, size) if self.live else stream.read(size):
                if block[-1:] not in ("\n", b"\n"):
                    block += stream.readline(LONGEST_ROW)
                if len(block) > LONGEST_ROW:
                    raise ValueError(f"{self.name} has a line of over 1 GiB, which is the limit")
                if block[257:265] in (b"ustar\x0000", b"ustar  \0"):
                    raise ValueError(f"{self.name} is a tar archive; unpack it first")
                if not utf8:
                    block = block.encode()
                elif not block.isascii():
                    block.decode()
                yield block.removeprefix(mark)
                size, mark = BLOCK_BYTES, b""

    def _arrived(self, stream: Any, size: int) -> Any:
        """Waits for the start of a line, and takes whatever follows it without a pause."""
        take = partial(stream.read1, size) if hasattr(stream, "read1") else stream.readline
        silence = FIRST_SILENCE if size == HEAD_BYTES else SILENCE
        parts = [take()]
        deadline, taken = time.monotonic() + LONGEST_WAIT, len(parts[0])
        while parts[-1] and taken < size and time.monotonic() < deadline:
            if not select.select([self._pipe], [], [], silence)[0]:
                break
            parts.append(take())
            taken += len(parts[-1])
        return parts[0][:0].join(parts)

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
        """About how many bytes the content has, judging a compressed file by its start."""
        if self.streamed:
            return len(self.head)
        with self._open() as (stored, content):
            sample = len(content.read(BLOCK_BYTES))
            return os.path.getsize(self.path) * sample // max(stored.tell(), 1)

    def holds_same(self, other: "File") -> bool:
        """Whether two inputs are one, or copies of one, even if only one of them is compressed."""
        if os.path.samefile(self.path, other.path):
            return True
        if self.keys != other.keys or os.path.isdir(self.path) or os.path.isdir(other.path):
            return False
        if {self.magic, other.magic} & {PARQUET, XLSX, XLS}:
            return filecmp.cmp(self.path, other.path, shallow=False)
        return self.head == other.head and all(
            starmap(eq, zip_longest(self.blocks(), other.blocks()))
        )
