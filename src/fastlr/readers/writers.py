"""Writing tables as CSV, TSV, JSON Lines or Parquet."""

import gzip
import json
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, groupby
from typing import Any

import pyarrow as pa
from pyarrow import csv

from fastlr.cells.arrow import contiguous, is_list, is_number, strings
from fastlr.readers.files import named_format
from fastlr.support import threads
from fastlr.support.atomic import atomic_write

# Nanoseconds to spell one number.
NUMBER_WORK = 100
# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = re.compile(r"(?![-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z)(?:[\t\r]|\s*[-+=@＋－＝＠])")


def write(
    tables: Iterator[pa.Table], path: str | os.PathLike[str] | None, n_jobs: int | None = None
) -> None:
    """Writes tables as they come.

    The format follows the extension of `path`, and is CSV otherwise; `None` or `"-"` is standard
    output. A file is written whole or not at all.
    """
    name = "-" if path is None else os.fspath(path)
    format = named_format(name) or "csv"
    if format not in ("csv", "tsv", "jsonl", "parquet"):
        raise ValueError(f"cannot write {name}; use .csv, .tsv, .jsonl or .parquet")
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if name == "-" else stack.enter_context(atomic_write(name))
        if name.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        if format == "parquet":
            return _write_parquet(tables, file)
        separator = "\t" if format == "tsv" else ","
        texts = map(_json_lines, tables) if format == "jsonl" else _csv(tables, separator, n_jobs)
        for text in texts:
            file.write(text)
            file.flush()


def _write_parquet(tables: Iterator[pa.Table], file: Any) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables)
    with ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _json_lines(table: pa.Table) -> bytes:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    columns = [
        [None if type(value) is float and not math.isfinite(value) else value for value in values]
        for values in table.to_pydict().values()
    ]
    names = table.column_names
    rows = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    return "".join([encode(row) + "\n" for row in rows]).encode()


def _cell(text: str) -> str:
    """Text as a CSV cell that stays text in a spreadsheet."""
    if _FORMULA.match(text):
        text = "'" + text
    # Some spreadsheets split at semicolons, which would let a formula start within a cell.
    return '"' + text.replace('"', '""') + '"' if re.search('[,;\t"\r\n]', text) else text


def _numbers(table: pa.Table, separator: str, n_jobs: int | None) -> list[bytes]:
    """Each row of a table of numbers, joined."""
    options = csv.WriteOptions(include_header=False, delimiter=separator)

    def lines(rows: slice) -> list[bytes]:
        sink = pa.BufferOutputStream()
        csv.write_csv(table[rows], sink, options)
        return sink.getvalue().to_pybytes().splitlines()

    count = threads.count(n_jobs, NUMBER_WORK * table.num_rows * table.num_columns)
    return list(chain.from_iterable(threads.run(lines, threads.spans(len(table), count), count)))


def _cells(column: pa.Array) -> list[bytes]:
    values = column.to_pylist()
    if is_list(column.type):
        values = ["|".join(map(str, items or ())) for items in values]
    elif pa.types.is_nested(column.type):
        values = list(map(str, values))
    cells = {v: b"" if v is None else _cell(str(v)).encode() for v in set(values)}
    return list(map(cells.__getitem__, values))


def _csv(tables: Iterator[pa.Table], separator: str, n_jobs: int | None) -> Iterator[bytes]:
    for at, table in enumerate(tables):
        columns = []
        for numeric, fields in groupby(table.schema, lambda field: is_number(field.type)):
            run = table.select([field.name for field in fields])
            if numeric:
                columns.append(_numbers(run, separator, n_jobs))
            else:
                columns += [_cells(contiguous(column)) for column in run.columns]
        lines = list(map(separator.encode().join, zip(*columns, strict=True)))
        if at == 0:
            lines.insert(0, separator.encode().join(_cells(strings(table.column_names))))
        yield b"".join([(line or b'""') + b"\n" for line in lines])  # readers skip a blank line
