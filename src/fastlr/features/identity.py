"""The featuriser of a matrix, whose columns are the features already."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import isfinite
from typing import Any, Self

import numpy as np

from fastlr.data.checks import pack
from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import Featurizer, State
from fastlr.kernels import core

_INDEX, _FLOATS = np.dtype(np.int32), (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True)
class Identity(Featurizer):
    n_columns: int
    column_names: list[str] | None = None

    input = "matrix"

    @property
    def n_features(self) -> int:
        return self.n_columns

    @property
    def kinds(self) -> dict[str, str]:
        return dict.fromkeys(self.column_names or (), "number")

    def transform(self, data: Any, n_jobs: int | None = None) -> Matrix:
        return pack(self._array(data), n_jobs)

    def margins(self, data: Any, weights: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """One plain sparse row, as a server brings, skips `pack`, which costs more than it.

        Repeated columns add up by themselves, and a value that is not finite shows in the margin.
        """
        if getattr(data, "format", None) == "csr" and data.shape[:-1] == (1,):
            indptr, indices, values = data.indptr.astype(np.int64), data.indices, data.data
            laid_out = indptr.tolist() == [0, indices.size] and indices.shape == values.shape
            typed = indices.dtype == _INDEX and values.dtype in _FLOATS
            if laid_out and typed and indices.flags.carray and values.flags.carray:
                row = Matrix(1, data.shape[1], indptr, indices, values)
                if core.check_columns(row, False)[0]:
                    margins = row.margins(weights)
                    if isfinite(margins[0, 0]):
                        return margins
        return pack(self._array(data), n_jobs).margins(weights)

    def _array(self, data: Any) -> Any:
        """From a frame, or from rows that are lists or dicts. Names are matched if it has them."""
        if isinstance(data, np.ndarray) or hasattr(type(data), "nnz"):
            return data
        if isinstance(data, list | tuple | dict):
            return self._of_rows([data] if isinstance(data, dict) else data)
        if self.column_names is None:
            return np.asarray(data)
        from fastlr.features.table.frames import as_frame  # which loads Arrow

        frame = as_frame(data)
        return np.column_stack([frame.cells(name, self.kinds) for name in self.column_names])

    def _of_rows(self, rows: Sequence[Any]) -> np.ndarray:
        checked = []
        for place, row in enumerate(rows):
            if isinstance(row, dict):
                names = self.column_names or self.names(np.arange(self.n_columns))
                if absent := [name for name in names if name not in row]:
                    raise ValueError(f'row {place} has no column "{absent[0]}"')
                row = [row[name] for name in names]
            numbers = np.asarray(row)
            if numbers.shape != (self.n_columns,) or numbers.dtype.kind not in "biuf":
                raise ValueError(f"row {place} must be {self.n_columns:,} numbers: {row!r:.100}")
            checked.append(numbers)
        return np.array(checked, np.float64).reshape(len(rows), self.n_columns)

    def names(self, columns: np.ndarray) -> list[str]:
        names = self.column_names
        return [f"x{column}" if names is None else names[column] for column in columns.tolist()]

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        identity = cls(**state)
        names = identity.column_names
        if names is not None and list(map(type, names)) != [str] * identity.n_columns:
            raise ValueError("its description of the columns is damaged")
        return identity
