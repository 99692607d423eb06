"""A column's cells as numbers, times, levels or texts. Strings have been through `parsing.py`.

Arrow converts the usual types. The others go to `scalars.py`, which also words the errors.
"""

import unicodedata
from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells import scalars
from fastlr.cells.arrow import (
    Cells,
    blank,
    is_number,
    is_string,
    plain,
    string_buffers,
    strings,
    to_numpy,
)
from fastlr.cells.grammar import on_clocks

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_numeric(kind: pa.DataType) -> bool:
    return is_number(kind) or pa.types.is_decimal(kind)


def raw(array: pa.Array, dtype: Any) -> np.ndarray:
    """The fixed-width values, with anything at all in the place of a null."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def mark_nulls(array: pa.Array, out: np.ndarray, mark: float) -> None:
    if array.null_count:
        np.putmask(out, to_numpy(array.is_null()), out.dtype.type(mark))


def _spelt(array: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    """Each value as a string. One that recurs is spelt once, if Arrow can tell that it does."""
    if not (is_string(array.type) or pa.types.is_primitive(array.type)):
        return strings(list(map(spell, array.to_pylist())))
    encoded = array.dictionary_encode(null_encoding="encode")
    return strings(list(map(spell, encoded.dictionary.to_pylist()))).take(encoded.indices)


def read_numbers(cells: Cells, out: np.ndarray) -> None:
    """Fill `out` with float64 values, NaN where missing."""
    if isinstance(cells, list):
        for row, value in enumerate(cells):  # for one row, quicker than assigning a list
            out[row] = scalars.number(value)
        return
    array = plain(cells)
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # directly, the last place can be off
    if pa.types.is_duration(array.type):
        np.divide(raw(array, np.int64), _TICKS_PER_SECOND[array.type.unit], out)
    elif is_numeric(array.type) or pa.types.is_boolean(array.type):
        array = array.cast(pa.float64(), safe=False)
        with np.errstate(invalid="ignore"):  # a null's place can hold a signalling NaN
            np.add(raw(array, np.float64), 0.0, out)  # makes -0 plain 0
    else:
        read_numbers(array.to_pylist(), out)
    mark_nulls(array, out, np.nan)


def read_seconds(cells: Cells, zone: str, out: np.ndarray) -> None:
    """Fill `out` with seconds since 1970 on the clocks of `zone`, NaN where missing."""
    if isinstance(cells, list):
        out[:] = [scalars.seconds(value, zone) for value in cells]
        return
    array = plain(cells)
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if not pa.types.is_timestamp(array.type):
        read_seconds(array.to_pylist(), zone, out)
        return
    if array.type.tz is not None:
        array = on_clocks(array, zone)
    out[:] = raw(array, np.int64) // _TICKS_PER_SECOND[array.type.unit]
    mark_nulls(array, out, np.nan)


def as_categories(cells: Cells) -> pa.Array:
    """The cells as int64 or, where they are not all such, as strings."""
    if isinstance(cells, list):
        return strings(list(map(scalars.text, cells)))
    array = plain(cells)
    if is_string(array.type) and _is_composed(array):
        return array
    if pa.types.is_floating(array.type):
        return _float_categories(array)
    if pa.types.is_decimal(array.type):
        return pc.replace_substring_regex(array.cast(pa.string()), r"^0E.*", "0")
    if pa.types.is_boolean(array.type) or pa.types.is_uint64(array.type):
        return array.cast(pa.string())
    if pa.types.is_integer(array.type) or pa.types.is_null(array.type):
        return array.cast(pa.int64())
    return _spelt(array, scalars.text)


def _is_composed(array: pa.Array) -> bool:
    """Whether the strings are in NFC already, as nearly all are: `é` is one character, not two."""
    if not len(array):
        return True
    offsets, utf8 = string_buffers(array)
    utf8 = utf8[offsets[0] : offsets[-1]]
    is_ascii = utf8.max(initial=0) < 0x80
    return is_ascii or unicodedata.is_normalized("NFC", str(utf8.data, "utf-8", "ignore"))


def _float_categories(array: pa.Array) -> pa.Array:
    array = blank(array, pc.is_nan(array))
    largest = pc.max(pc.abs(array.filter(pc.is_finite(array)))).as_py()
    scalars.check_exact(largest or 0.0, f"float{array.type.bit_width}")
    try:
        return array.cast(pa.int64())
    except pa.ArrowInvalid:
        # Arrow's spelling is the shortest that reads back, so a float32's 0.1 stays 0.1.
        return _spelt(array.cast(pa.string()), lambda text: scalars.text(scalars.number(text)))


def holds_numbers(cells: Cells) -> bool:
    if isinstance(cells, list):
        return any(isinstance(value, Number) and value == value for value in cells)
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return is_numeric(kind) and cells.null_count < len(cells)


def as_texts(cells: Cells) -> Cells:
    if isinstance(cells, list):
        return list(map(scalars.text, cells))
    return cells if is_string(cells.type) else as_categories(cells).cast(pa.large_string())
