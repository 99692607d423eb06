"""Parquet, whose columns keep their own types."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from fastlr.readers.files import BLOCK_BYTES, File
from fastlr.readers.sheet import Request, Sheet
from fastlr.support.errors import quoted

# Rows read to learn how large a row is in memory; the file only tells its encoded size.
PROBE_ROWS = 256


@contextmanager
def _open(file: File) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with pa.OSFile(file.path) as stream:
        try:
            # Reading through a buffer keeps a huge row group out of memory.
            yield ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeError) as error:
            cause = quoted(str(error))
            raise ValueError(f"{file.name} cannot be read as Parquet: {cause}") from None


def _row_bytes(parquet: Any, names: list[str] | None = None) -> float:
    probe = next(parquet.iter_batches(PROBE_ROWS, columns=names), None)
    return max(probe.nbytes / len(probe), 1) if probe else 1


def parquet_bytes(file: File) -> int:
    with _open(file) as parquet:
        return int(_row_bytes(parquet) * parquet.metadata.num_rows)


def open_parquet(file: File, request: Request) -> Sheet:
    with _open(file) as parquet:
        # pandas stores a frame's unnamed index as a column, though it is no part of the data.
        fields = [f for f in parquet.schema_arrow if not f.name.startswith("__index_level_")]
    schema = pa.schema([(field.name, field.type) for field in fields])

    def batches(names: list[str]) -> Iterator[pa.Table]:
        with _open(file) as parquet:
            if not parquet.metadata.num_rows:
                yield pa.table({name: pa.nulls(0, schema.field(name).type) for name in names})
            rows = max(PROBE_ROWS, int(BLOCK_BYTES / _row_bytes(parquet, names)))
            for batch in parquet.iter_batches(rows, columns=names):
                yield pa.table({name: batch[name] for name in names})

    return Sheet(schema, batches, typed=True)
