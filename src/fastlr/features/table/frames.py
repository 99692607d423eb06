"""One view of every kind of table: a header, a row count and the cells of each column."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import Cells
from fastlr.cells.names import find_column

_ACCEPTED = "a pandas, Polars or Arrow table, a 2-D array, a list of dicts, or a dict"


class Frame:
    """Converts a column when it is first asked for, so that unused ones can hold anything."""

    def __init__(
        self, header: list[str], n_rows: int, column: Callable[[int], Cells], named: bool = True
    ) -> None:
        self.header, self.n_rows, self.named = header, n_rows, named
        self._column = column
        self._positions = dict(zip(header, range(len(header)), strict=True))
        self._converted: dict[str, Cells] = {}

    def cells(self, name: str, others: Container[str] = ()) -> Cells:
        """The column of this name or one much like it, unless `others` has that one."""
        if name not in self._converted:
            self._converted[name] = self._column(self._position(name, others))
        return self._converted[name]

    def _position(self, name: str, others: Container[str]) -> int:
        if name not in self._positions:
            wanted, name = name, find_column(name, self.header)
            if name in others:
                raise ValueError(f'the table has no column "{wanted}"; "{name}" is another one')
        if len(self._positions) < len(self.header) and Counter(self.header)[name] > 1:
            raise ValueError(f'the table has several columns named "{name}"; rename all but one')
        return self._positions[name]

    def by_position(self, header: list[str]) -> "Frame":
        """This array's columns, under the names that they had in training."""
        if len(header) != len(self.header):
            raise ValueError(
                f"X has {len(self.header)} features, but TableEncoder is expecting {len(header)} "
                "features as input; an array's columns are matched by position"
            )
        return Frame(header, self.n_rows, self._column)


def as_frame(data: Any) -> Frame:
    if isinstance(data, Frame):
        return data
    if isinstance(data, Mapping):
        return _from_dict(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return Frame(data.column_names, data.num_rows, data.column)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return _from_rows(data)
    if isinstance(data, list | tuple):
        return _from_array(np.array(data, dtype=object))
    if hasattr(data, "shape") and hasattr(data, "columns"):
        return _from_data_frame(data)
    if hasattr(data, "to_dict") and np.ndim(data) == 1 and data.index.inferred_type == "string":
        return _from_dict(data.to_dict())  # one row of a pandas table
    if hasattr(data, "__array__"):
        return _from_array(np.asarray(data))
    sparse = "; sparse input needs no encoding" if hasattr(data, "nnz") else ""
    raise TypeError(f"a table must be {_ACCEPTED}, not a {type(data).__name__}{sparse}")


def _from_dict(data: Mapping) -> Frame:
    """One row or, if every value is a list or an array, columns."""
    header, values = list(map(str, data)), list(data.values())
    if not values or not all(isinstance(value, list | np.ndarray) for value in values):
        return Frame(header, 1, lambda i: [values[i]])
    if len(set(map(len, values))) > 1:
        lengths = dict(zip(header, map(len, values), strict=True))
        raise ValueError(f"the table's columns differ in length: {lengths}")
    return Frame(header, len(values[0]), lambda i: _array_cells(values[i]))


def _from_rows(rows: Sequence[Mapping]) -> Frame:
    """A key that some rows lack is null in those."""
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    return Frame(list(map(str, keys)), len(rows), lambda i: [row.get(keys[i]) for row in rows])


def _from_array(array: np.ndarray) -> Frame:
    """The errors have the words that scikit-learn's checks look for."""
    if array.ndim != 2:
        raise ValueError(
            f"a table must be {_ACCEPTED}, but this is {array.ndim}-D. Reshape your data"
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: a table's numbers must be real")
    if not array.shape[1]:
        raise ValueError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    header = [f"x{i}" for i in range(array.shape[1])]
    return Frame(header, len(array), lambda i: _array_cells(array[:, i]), named=False)


def _array_cells(values: list | np.ndarray) -> Cells:
    if isinstance(values, list):
        return values
    to_arrow = partial(pa.array, values, from_pandas=True)
    return _arrow_or_list(to_arrow, values.tolist, values.dtype == object)


def _from_data_frame(data: Any) -> Frame:
    import narwhals as nw

    frame = nw.from_native(data, eager_only=True)
    names = frame.columns

    def column(i: int) -> Cells:
        series = frame.get_column(names[i])
        if series.dtype == nw.Object and frame.implementation.is_polars():
            return series.to_list()  # Arrow would be given their addresses
        return _arrow_or_list(series.to_arrow, series.to_list, series.dtype == nw.Object)

    return Frame(list(map(str, names)), len(frame), column)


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
