"""One or more files of one format, read whole or in batches."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from fastlr.cells.names import find_column, folded
from fastlr.readers import libsvm
from fastlr.readers.files import File
from fastlr.readers.folders import TextFolder, open_files, with_keys
from fastlr.readers.formats import FORMATS, OPENERS, detect
from fastlr.readers.parquet import dictionary_bytes, parquet_bytes
from fastlr.readers.sheet import Request, Sheet
from fastlr.readers.typer import IMPOSED, Typer
from fastlr.support.errors import InputError, Option

Path = str | os.PathLike[str]
Wanted = Sequence[str] | Mapping[str, str]

# A workbook is zipped XML; its cells, as Python objects, take about this many times its size.
EXCEL_GROWTH = 15


class Source:
    """Files (or `"-"` for standard input) whose rows follow one another.

    A folder stands for its files. `format` is one of `FORMATS`, and is detected if not given.
    `encoding` is UTF-8 unless given. With `header=False`, the columns are `column1`, `column2` and
    so on. `separator`, `quotes`, `decimal` (`"."` or `","`), `dayfirst` and `zero_based` (for
    LIBSVM) are needed only where a file is ambiguous.

    `expect` lists columns that the caller will ask for, which helps to find the header and to tell
    a table from plain text. With `predicting`, empty rows are kept, and a pipe is streamed and so
    can be read only once. `trained` is the `reading` of a model's training files, which is followed
    wherever the options and these files do not show otherwise.
    """

    def __init__(
        self,
        paths: Path | Iterable[Path],
        *,
        format: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        separator: str | None = None,
        quotes: bool | None = None,
        decimal: str | None = None,
        dayfirst: bool | None = None,
        zero_based: bool | None = None,
        expect: Sequence[str] = (),
        predicting: bool = False,
        trained: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        if format not in (None, *FORMATS):
            raise ValueError(f"unknown format {format!r}; the formats are {', '.join(FORMATS)}")
        if decimal not in (None, ".", ","):
            raise ValueError(f'the decimal mark must be "." or ",", not {decimal!r}')
        if separator is not None and (not separator or {*separator} & {*'"\r\n\0'}):
            raise InputError(Option("separator", ...), f" cannot be {separator!r}")
        if hasattr(paths, "read"):  # its lines would be taken for paths
            raise TypeError("give a file's path, not an open file")
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        self._files = [file for path in paths for file in open_files(path, encoding, predicting)]
        if not self._files:
            raise ValueError("no file to read was given")
        self._request = Request(
            header=header,
            separator=separator,
            quotes=quotes,
            expect=frozenset(map(folded, expect)),
            predicting=predicting,
            trained=trained or {},
            n_jobs=n_jobs,
        )
        stated = {"decimal": decimal, "dayfirst": dayfirst, "quotes": quotes}
        self._stated = {option: value for option, value in stated.items() if value is not None}
        self._zero_based = zero_based
        self._typers: dict[str, Typer] = {}
        self._formats = [
            "folder" if isinstance(file, TextFolder) else format or detect(file, self._request)
            for file in self._files
        ]
        self.name, self.format = self._files[0].name, self._formats[0]
        for file, other in zip(self._files, self._formats, strict=True):
            if (
                not predicting
                and other not in ("parquet", "excel", "folder")
                and not file.head.strip()
            ):
                raise ValueError(f"{file.name} is empty")
            if other != self.format and not {other, self.format} <= {"csv", "tsv", "excel"}:
                raise InputError(
                    f"{self.name} is {self.format} but {file.name} is {other}; "
                    "give files of one format, or name it with ",
                    Option("format", ...),
                )

    @cached_property
    def _sheets(self) -> list[Sheet]:
        if self.format == "libsvm":
            raise ValueError(f"{self.name} is a LIBSVM matrix, which has no named columns")
        files = zip(self._files, self._formats, strict=True)
        return [
            with_keys(OPENERS[format](file, self._request), file.keys) for file, format in files
        ]

    @property
    def columns(self) -> list[str]:
        """The first file's column names."""
        return [] if self.format == "libsvm" else self._sheets[0].schema.names

    @property
    def as_written(self) -> str | None:
        """The kind that leaves a column as the file has it. Only Parquet's have types."""
        return None if self.format == "parquet" else "string"

    def following(self, trained: "Source", spellings: Mapping[str, Any]) -> "Source":
        """These files, to be read as training's were wherever they do not show otherwise."""
        self._request = self._request._replace(trained=trained.reading | {"columns": spellings})
        return self

    @property
    def reading(self) -> dict[str, Any]:
        """How the files were read so far, in plain values: whatever is known of `header`,
        `separator` and `quotes`, and of a `decimal` and `dayfirst` that all the columns share."""
        found = {i for t in self._typers.values() for s in t.spellings.values() for i in s.items()}
        counts = Counter(option for option, _ in found)
        shared = {option: value for option, value in sorted(found) if counts[option] == 1}
        if self.format in ("csv", "tsv") and self._sheets[0].separator:
            shared["separator"] = self._sheets[0].separator
        return {"header": self._request.has_header()} | shared | self._stated

    def shared_file(self, other: "Source") -> str | None:
        """The name of one of `other`'s files that holds just what one of these does."""
        pairs = ((mine, theirs) for theirs in other._files for mine in self._files)
        return next((theirs.name for mine, theirs in pairs if mine.holds_same(theirs)), None)

    def estimate_bytes(self) -> int:
        """About how much memory all the data would take, judging by the start of each file."""
        return sum(map(_estimate_bytes, self._files, self._formats))

    def least_bytes(self, columns: Sequence[str]) -> int:
        """The memory that reading these columns takes, however small the batches are."""
        return dictionary_bytes(self._files[0], set(columns)) if self.format == "parquet" else 0

    def batches(
        self, columns: Wanted | None = None, kinds: Mapping[str, str] | None = None
    ) -> Iterator[pa.Table]:
        """The rows in order, as one or more tables of a few megabytes with one schema.

        `columns` come out under the names given; a mapping gives each new name's column, so one
        can be read twice. `kinds` says of some that they are `"string"`, `"number"` or `"date"`.
        Inferring the others takes a pass over the files, the first time.
        """
        return self._typer(columns, kinds or {}).batches(whole=False)

    def table(
        self, columns: Wanted | None = None, kinds: Mapping[str, str] | None = None
    ) -> pa.Table:
        """All the `batches` in one table."""
        return pa.concat_tables(self._typer(columns, kinds or {}).batches(whole=True))

    def matrices(
        self, n_columns: int | None = None, first_index: int | None = None, whole: bool = False
    ) -> Iterator[libsvm.LibsvmRows]:
        """LIBSVM rows in batches, or `whole`, of one width: a model's, if its numbers are given."""
        if self.format != "libsvm":
            doubt = f"{self.name} looks like {self.format}, not LIBSVM; if it is, pass "
            raise InputError(doubt, Option("format", "libsvm"))
        numbering = libsvm.Numbering(n_columns, first_index, self._zero_based)
        return libsvm.batches(self._files, numbering, self._request.n_jobs, whole)

    def _typer(self, columns: Wanted | None, kinds: Mapping[str, str]) -> Typer:
        for name, kind in kinds.items():
            if kind not in IMPOSED:
                raise ValueError(f'"{name}" cannot be {kind!r}; the kinds are {", ".join(IMPOSED)}')
        key = repr((columns, kinds))
        if key in self._typers and self._typers[key].seen_all:
            return self._typers[key]
        wanted = self.columns if columns is None else columns
        names = dict(wanted) if isinstance(wanted, Mapping) else {name: name for name in wanted}
        sheets = [_select(s, f.name, names) for s, f in zip(self._sheets, self._files, strict=True)]
        kinds = dict(zip(_found(kinds, list(names), self.name), kinds.values(), strict=True))
        shared = dict(self._request.trained)
        own = shared.pop("columns", {})
        trained = {alias: shared | own.get(name, {}) for alias, name in names.items()}
        typer = Typer(self._files, sheets, kinds, self._stated, trained, self._request.n_jobs)
        self._typers[key] = typer
        return typer


def _found(wanted: Iterable[str], header: list[str], owner: str) -> list[str]:
    exact = set(header)
    if len(exact) < len(header):
        raise ValueError(f"{owner} has two columns of one name; rename one")
    return [name if name in exact else find_column(name, header, owner) for name in wanted]


def _select(sheet: Sheet, owner: str, names: dict[str, str]) -> Sheet:
    """The sheet with just these columns, under these names."""
    found = _found(names.values(), sheet.schema.names, owner)

    def batches(_: list[str]) -> Iterator[pa.Table]:
        for batch in sheet.batches(list(dict.fromkeys(found))):
            yield batch.select(found).rename_columns(list(names))

    fields = [sheet.schema.field(old).with_name(new) for old, new in zip(found, names, strict=True)]
    return sheet._replace(schema=pa.schema(fields), batches=batches)


def _estimate_bytes(file: File, format: str) -> int:
    if format == "parquet":
        return parquet_bytes(file)
    if format == "excel":
        return EXCEL_GROWTH * file.size()
    if format == "folder":
        return file.size()
    head = file.head
    if format == "libsvm":
        needed = 12 * head.count(b":") + 16 * head.count(b"\n")
    else:  # the text, and an offset for each cell
        needed = len(head) + 4 * sum(map(head.count, b"\n,;\t"))
    return file.size() * needed // max(len(head), 1)


def read(
    paths: Path | Iterable[Path],
    *,
    columns: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    n_columns: int | None = None,
    first_index: int | None = None,
    **options: Any,
) -> "pa.Table | libsvm.LibsvmRows":
    """Reads files as one Arrow table, or LIBSVM files as a `LibsvmRows`, which unpacks to `X, y`.

    `columns` and `kinds` are as in `Source.batches`, `n_columns` and `first_index` as in
    `Source.matrices`, and the other options as in `Source`.
    """
    source = Source(paths, **{"expect": [*(columns or kinds or ())], **options})
    if source.format == "libsvm" and columns is None:
        return next(source.matrices(n_columns, first_index, whole=True))
    try:
        return source.table(columns, kinds)
    except InputError as error:  # here, it is not an estimator's option that keeps strings
        parts = [Option("kinds", ...) if p == Option("categorical", ...) else p for p in error.args]
        raise type(error)(*parts) from None
