"""One view of every kind of table: a header, a row count and the cells of each column."""

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import Cells, Spelling, spelling_of
from fastlr.cells.containers import as_cells
from fastlr.cells.names import find_column

_ACCEPTED = "a pandas, Polars or Arrow table, a 2-D array, a list of dicts, or a dict"


class Frame:
    """Converts a column when it is first asked for, so that unused ones can hold anything."""

    def __init__(
        self,
        header: list[str],
        n_rows: int,
        column: Callable[[int], Cells],
        named: bool = True,
        schema: pa.Schema | None = None,
    ) -> None:
        self.header, self.n_rows, self.named = header, n_rows, named
        self._column, self._schema = column, schema
        self._positions = dict(zip(header, range(len(header)), strict=True))
        self._converted: dict[str, Cells] = {}

    def cells(self, name: str, others: Container[str] = ()) -> Cells:
        """The column of this name or one much like it, unless `others` has that one."""
        if (cells := self._converted.get(name)) is None:
            cells = self._converted[name] = self._column(self._position(name, others))
        return cells

    def spelling(self, name: str) -> Spelling | None:
        """How a column was written, if it has been read from a file's text already."""
        return self._schema and spelling_of(self._schema.field(self._position(name, ())))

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
        return Frame(data.column_names, data.num_rows, data.column, schema=data.schema)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return _from_rows(data)
    if isinstance(data, list | tuple):
        return _from_array(np.array(data, dtype=object))
    if not isinstance(data, np.ndarray):
        import narwhals as nw

        table = nw.from_native(data, eager_only=True, pass_through=True)
        if isinstance(table, nw.DataFrame):
            names, column = table.columns, table.get_column
            return Frame(list(map(str, names)), len(table), lambda i: as_cells(column(names[i])))
    if hasattr(data, "to_dict") and np.ndim(data) == 1 and data.index.inferred_type == "string":
        return _from_dict(data.to_dict())  # one row of a pandas table
    if hasattr(data, "__array__"):
        return _from_array(np.asarray(data))
    sparse = "; sparse input needs no encoding" if hasattr(data, "nnz") else ""
    raise TypeError(f"a table must be {_ACCEPTED}, not a {type(data).__name__}{sparse}")


def _from_dict(data: Mapping) -> Frame:
    """One row or, if every value is a list, an array or a series, columns."""
    header, values = list(map(str, data)), list(data.values())
    if not values or not all(map(_is_column, values)):
        return Frame(header, 1, lambda i: [values[i]])
    if len(set(map(len, values))) > 1:
        lengths = dict(zip(header, map(len, values), strict=True))
        raise ValueError(f"the table's columns differ in length: {lengths}")
    return Frame(header, len(values[0]), lambda i: as_cells(values[i]))


def _is_column(value: Any) -> bool:
    return isinstance(value, list) or (
        hasattr(value, "__array__")
        and hasattr(value, "__len__")
        and not isinstance(value, np.generic)
    )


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
    return Frame(header, len(array), lambda i: as_cells(array[:, i]), named=False)
