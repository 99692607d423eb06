"""A column of any library as `Cells`."""

import datetime as dt
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells.arrow import Cells, is_string, plain, strings, trimmed
from fastlr.cells.scalars import is_missing


def as_cells(column: Any) -> Cells:
    """An Arrow, pandas or Polars column, or any sequence of values."""
    if isinstance(column, Cells):
        return column
    if isinstance(column, np.ndarray):
        to_arrow = partial(pa.array, column, from_pandas=True)
        return _arrow_or_list(to_arrow, column.tolist, column.dtype == object)
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return list(column)
    if series.dtype == nw.Object and series.implementation.is_polars():
        return series.to_list()  # Arrow would be given their addresses
    return _arrow_or_list(series.to_arrow, series.to_list, series.dtype == nw.Object)


def _arrow_or_list(to_arrow: Callable, to_list: Callable[[], list], objects: bool) -> Cells:
    """Arrow's column, unless that would differ from the values that a dict of the row holds."""
    try:
        cells = to_arrow()
    except (pa.ArrowException, OverflowError, TypeError):  # mixed types, or ints past 64 bits
        return to_list()
    if isinstance(getattr(cells.type, "value_type", cells.type), pa.ExtensionType):
        return to_list()  # pandas' intervals and periods
    if objects and pa.types.is_date(cells.type):
        listed = to_list()  # after one date, Arrow cuts the time off any datetime
        if any(issubclass(kind, dt.datetime) for kind in set(map(type, listed))):
            return listed
    return cells


def as_array(cells: Cells) -> pa.Array:
    """The cells as one Arrow type: strings, if they are of several. Strings are trimmed."""
    if isinstance(cells, list):
        values = [None if is_missing(value) else value for value in cells]
        try:
            cells = pa.array(values)
        except (pa.ArrowException, OverflowError, TypeError):
            cells = strings([None if value is None else str(value) for value in values])
    array = plain(cells)
    return trimmed(array) if is_string(array.type) else array


def present(cells: Cells) -> pa.Array:
    """The cells that hold a value."""
    array = as_array(cells)
    floats = pa.types.is_floating(array.type)
    return array.filter(pc.invert(pc.is_nan(array))) if floats else array.drop_null()
