"""Parquet, whose columns keep their own types."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.readers.files import BLOCK_BYTES, File
from fastlr.readers.sheet import Request, Sheet
from fastlr.support.errors import quoted

# Rows read to learn how large a row is in memory; the file only tells its encoded size.
PROBE_ROWS = 256
# Bytes of buffer for all the columns read, and for each. Larger ones save calls to the system.
BUFFERS, LEAST_BUFFER, MOST_BUFFER = 1 << 25, 1 << 13, 1 << 20
# Spark's sparse vectors are handed over as lists, so each row takes 8 bytes for every place.
LONGEST_VECTOR = 10_000
_VECTOR = pa.list_(pa.float64())


@contextmanager
def _open(file: File, n_columns: int = 1) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    buffer = min(max(BUFFERS // n_columns, LEAST_BUFFER), MOST_BUFFER)
    with pa.OSFile(file.path) as stream:
        try:
            # Reading through a buffer keeps a huge row group out of memory. In nanoseconds, Spark's
            # and Hive's dates would wrap around outside the years 1677 to 2262.
            yield ParquetFile(
                stream, buffer_size=buffer, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeError) as error:
            cause = quoted(str(error))
            raise ValueError(f"{file.name} cannot be read as Parquet: {cause}") from None


def _row_bytes(probe: Any) -> float:
    return max(probe.nbytes / len(probe), 1) if probe else 1


def parquet_bytes(file: File) -> int:
    with _open(file) as parquet:
        probe = next(parquet.iter_batches(PROBE_ROWS), None)
        return int(_row_bytes(probe) * parquet.metadata.num_rows)


def dictionary_bytes(file: File, names: Collection[str]) -> int:
    """What reading these columns holds at the least: each one's dictionary, raw and decoded."""
    with _open(file) as parquet:
        if not parquet.num_row_groups:
            return 0
        group = parquet.metadata.row_group(0)
        chunks = map(group.column, range(group.num_columns))
        coded = (c for c in chunks if c.path_in_schema in names and c.dictionary_page_offset)
        return 2 * sum(chunk.data_page_offset - chunk.dictionary_page_offset for chunk in coded)


def _is_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and kind.names == ["type", "size", "indices", "values"]


def _leaves(name: str, cells: pa.Array, request: Request) -> Iterator[tuple[str, pa.Array]]:
    """A struct gives columns such as `user.age`, unless it is asked for by its own name."""
    if not pa.types.is_struct(cells.type) or _is_vector(cells.type) or request.expects(name):
        yield name, cells
        return
    for key, inner in zip(cells.type.names, cells.flatten(), strict=True):
        yield from _leaves(f"{name}.{key}", inner, request)


def _as_lists(vectors: pa.Array, place: str) -> pa.Array:
    """Spark's vectors, of which the sparse ones have a size and indices."""
    _, sizes, indices, values = vectors.flatten()
    if sizes.null_count == len(sizes):
        return values.cast(_VECTOR)
    rows = values.to_pylist()
    for row, (size, places) in enumerate(zip(sizes.to_pylist(), indices.to_pylist(), strict=True)):
        if size is None:
            continue
        if not max(places, default=-1) < size <= LONGEST_VECTOR:
            raise ValueError(
                f"{place} has a sparse vector of {size:,} places, over the limit of "
                f"{LONGEST_VECTOR:,}; save it as LIBSVM"
            )
        dense = np.zeros(size)
        dense[places] = rows[row]
        rows[row] = dense
    return pa.array(rows, _VECTOR)


def open_parquet(file: File, request: Request) -> Sheet:
    with _open(file) as parquet:
        # pandas stores a frame's unnamed index as a column, though it is no part of the data.
        stored = [f for f in parquet.schema_arrow if not f.name.startswith("__index_level_")]
    leaves = [
        (name, _VECTOR if _is_vector(cells.type) else cells.type, field.name)
        for field in stored
        for name, cells in _leaves(field.name, pa.nulls(0, field.type), request)
    ]
    schema = pa.schema([leaf[:2] for leaf in leaves])
    parents = {name: parent for name, _, parent in leaves}

    def batches(names: list[str]) -> Iterator[pa.Table]:
        wanted = list(dict.fromkeys(map(parents.__getitem__, names)))

        def table(batch: pa.RecordBatch) -> pa.Table:
            found = dict(leaf for top in wanted for leaf in _leaves(top, batch[top], request))
            for name in names:
                if _is_vector(found[name].type):
                    found[name] = _as_lists(found[name], f'column "{name}" of {file.name}')
            return pa.table({name: found[name] for name in names})

        with _open(file, len(wanted) or 1) as parquet:
            if not (probe := next(parquet.iter_batches(PROBE_ROWS, columns=wanted), None)):
                yield pa.table({name: pa.nulls(0, schema.field(name).type) for name in names})
                return
            rows = max(PROBE_ROWS, int(BLOCK_BYTES / _row_bytes(table(probe))))
            yield from map(table, parquet.iter_batches(rows, columns=wanted))

    return Sheet(schema, batches, typed=True)
