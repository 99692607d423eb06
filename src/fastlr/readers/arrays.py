"""Arrow arrays to and from Python and NumPy.

`pa.array`, `pa.scalar` and `Array.to_numpy` import pandas, which takes longer than a short
prediction. These work on buffers instead.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _offsets(items: Sequence[Sequence]) -> np.ndarray:
    return np.cumsum(np.fromiter(map(len, [(), *items]), np.int64)).astype(np.int32)


def _validity(items: Sequence[object]) -> pa.Buffer | None:
    return _bits(np.array([item is not None for item in items])) if None in items else None


def strings(texts: Sequence[str | None]) -> pa.Array:
    """A string array. A lone surrogate, such as half of a cut emoji, becomes `?`."""
    validity = _validity(texts)
    items: Any = texts if validity is None else [text or "" for text in texts]
    if not all(map(str.isascii, items)):  # else a text's length is its number of bytes
        items = [text.encode(errors="replace") for text in items]
        data = b"".join(items)
    else:
        data = "".join(items).encode()
    buffers = [validity, pa.py_buffer(_offsets(items)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def string_lists(rows: Sequence[Sequence[str | None] | None]) -> pa.Array:
    lists = [row or () for row in rows]
    items = strings([item for row in lists for item in row])
    buffers = [_validity(rows), pa.py_buffer(_offsets(lists))]
    return pa.Array.from_buffers(pa.list_(pa.string()), len(rows), buffers, children=[items])


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    """A one-dimensional array, null where `valid` is false."""
    if values.dtype.kind in "OUT":
        items = values.tolist()
        return strings(items) if all(isinstance(item, str) for item in items) else pa.array(items)
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.nulls(0, column.type)


def to_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A read-only view of numbers or booleans that hold no null."""
    column = contiguous(column)
    if pa.types.is_boolean(column.type):
        return np.from_dlpack(column.cast(pa.uint8())).view(bool)
    return np.from_dlpack(column)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def blank(column: pa.Array, where: pa.Array) -> pa.Array:
    """`column` with nulls at the rows that `where` marks."""
    import pyarrow.compute as pc

    return pc.if_else(where, pa.nulls(1, column.type)[0], column) if where.true_count else column
