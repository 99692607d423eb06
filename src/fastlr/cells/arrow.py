"""Arrow arrays to and from Python and NumPy.

`pa.array`, `pa.scalar` and `Array.to_numpy` import pandas, which takes longer than a short
prediction. These work on buffers instead.
"""

import json
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

# An Arrow column or, where Arrow has no one type for them, the Python values.
Cells: TypeAlias = pa.Array | pa.ChunkedArray | list
# How a column's strings are written: any of "decimal", "dayfirst", "zone" and "booleans".
Spelling: TypeAlias = dict[str, Any]


def spelt_field(name: str, kind: pa.DataType, spelling: Spelling | None) -> pa.Field:
    """A column that was read from text says so, and how it was written, in its metadata."""
    return pa.field(
        name, kind, metadata=None if spelling is None else {"fastlr": json.dumps(spelling)}
    )


def spelling_of(field: pa.Field) -> Spelling | None:
    return json.loads((field.metadata or {}).get(b"fastlr", "null"))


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
    filled = [row or () for row in rows]
    items = strings([item for row in filled for item in row])
    buffers = [_validity(rows), pa.py_buffer(_offsets(filled))]
    return pa.Array.from_buffers(pa.list_(pa.string()), len(rows), buffers, children=[items])


def lists(items: pa.Array, lengths: np.ndarray, kept: np.ndarray | None = None) -> pa.Array:
    """Lists of these lengths; or, if `items` are only those `kept`, what is left of such lists."""
    ends = np.append(0, np.cumsum(lengths))
    if kept is not None:
        ends = np.append(0, np.cumsum(kept))[ends]
    return pa.ListArray.from_arrays(from_numpy(ends.astype(np.int32)), items)


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    """A one-dimensional array, null where `valid` is false."""
    if values.dtype.kind in "OUT":
        items = values.tolist()
        return strings(items) if all(isinstance(item, str) for item in items) else pa.array(items)
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_labels(labels: np.ndarray) -> pa.Array:
    """Objects of several types, such as numbered classes and a named fallback, become strings."""
    if labels.dtype != object:
        return from_numpy(labels)
    items = labels.tolist()
    kinds = set(map(type, items)) - {type(None)}
    if len(kinds) == 1 and kinds != {str}:
        return pa.array(items)
    return strings([None if item is None else str(item) for item in items])


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.nulls(0, column.type)


def plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One Arrow array, in the ordinary layout of its type."""
    if isinstance(cells, pa.ChunkedArray) and cells.num_chunks > 1:
        return pa.concat_arrays([plain(chunk) for chunk in cells.chunks])
    array = contiguous(cells)
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    if pa.types.is_float16(array.type):
        return array.cast(pa.float32())
    if not pa.types.is_dictionary(array.type):
        return array
    values = plain(array.dictionary)
    if is_string(values.type) and len(values) < len(array):  # repeated, they may pass 2 GB
        values = values.cast(pa.large_string())
    return values.take(array.indices)


def to_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A read-only view of numbers or booleans that hold no null."""
    column = contiguous(column)
    if pa.types.is_boolean(column.type):
        return np.from_dlpack(column.cast(pa.uint8())).view(bool)
    return np.from_dlpack(column)


def string_buffers(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of the strings, and the UTF-8 that they point into."""
    _, offsets, utf8 = array.buffers()
    dtype = np.int64 if pa.types.is_large_string(array.type) else np.int32
    offsets = np.frombuffer(offsets, dtype, array.offset + len(array) + 1)[array.offset :]
    return np.require(offsets, requirements="A"), np.frombuffer(utf8 or b"", np.uint8)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def blank(column: pa.Array, where: pa.Array) -> pa.Array:
    """`column` with nulls at the rows that `where` marks."""
    import pyarrow.compute as pc

    return pc.if_else(where, pa.nulls(1, column.type)[0], column) if where.true_count else column


def trimmed(array: pa.Array) -> pa.Array:
    """Strings without the spaces around them, and null where nothing else is left."""
    import pyarrow.compute as pc

    array = pc.ascii_trim_whitespace(array)
    return blank(array, pc.invert(pc.binary_length(array).cast(pa.bool_())))
