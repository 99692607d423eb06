"""A checked matrix in one of the few forms that the kernels read, and ways to lay it out anew."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fastlr.kernels import core
from fastlr.support import threads
from fastlr.support.lazy import cached_property

if TYPE_CHECKING:  # importing SciPy would dominate a short prediction
    from scipy.sparse import csr_matrix

Result = TypeVar("Result")


@dataclass(eq=False)
class Matrix:
    """Sparse rows, or dense ones if `indptr` is None. Never written to: it may be the caller's.

    `indptr` need not start at 0, so that a span of rows is a view.
    """

    n_rows: int
    n_columns: int
    indptr: Any  # int64
    indices: Any  # int32, each once in a row and in any order; after `compact`, perhaps uint16
    values: Any  # float32 or float64; None when all are 1
    n_jobs: int | None = None
    rough: bool = False  # whether dense float32 rows may be multiplied in float32

    @classmethod
    def sparse(
        cls, indptr: Any, indices: Any, values: Any, n_columns: int, n_jobs: int | None = None
    ) -> "Matrix":
        """Of arrays that our own code has made. `checks.pack` is for the user's."""
        return cls(len(indptr) - 1, n_columns, indptr, indices, values, n_jobs)

    @classmethod
    def stack(cls, parts: Sequence["Matrix"], n_jobs: int | None = None) -> "Matrix":
        """The rows of these whole matrices, in the narrowest form that holds them all."""
        lengths, n_columns = np.concatenate([part.lengths for part in parts]), parts[0].n_columns
        if all(part.indptr is None for part in parts):
            values = np.concatenate([part.values for part in parts])
            return cls(len(lengths), n_columns, None, None, values, n_jobs)
        dtypes = {part.dtype for part in parts if part.values is not None}
        dtype = np.result_type(*dtypes) if dtypes else None
        whole = cls.allocate(lengths, n_columns, dtype, n_jobs)
        starts = np.cumsum([0, *(part.nnz for part in parts)])

        def place(k: int) -> None:
            part, entries = parts[k], slice(starts[k], starts[k + 1])
            dense = part.indices is None
            whole.indices[entries] = np.arange(part.nnz) % n_columns if dense else part.indices
            if whole.values is not None:
                whole.values[entries] = 1 if part.values is None else part.values.ravel()

        threads.run(place, range(len(parts)), threads.count(n_jobs, whole.nnz))
        return whole

    @classmethod
    def without_columns(cls, n_rows: int, n_jobs: int | None = None) -> "Matrix":
        return cls(n_rows, 0, None, None, np.empty((n_rows, 0)), n_jobs)

    @classmethod
    def allocate(
        cls, lengths: np.ndarray, n_columns: int, dtype: Any, n_jobs: int | None = None
    ) -> "Matrix":
        """Room for sparse rows of these lengths, with values of `dtype` or, for None, none."""
        indptr = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=indptr[1:])
        values = None if dtype is None else np.empty(indptr[-1], dtype)
        return cls(len(lengths), n_columns, indptr, np.empty(indptr[-1], np.int32), values, n_jobs)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_columns

    @property
    def nnz(self) -> int:
        if self.indptr is None:
            return self.n_rows * self.n_columns
        return int(self.indptr[-1] - self.indptr[0])

    @property
    def dtype(self) -> Any:
        return None if self.values is None else self.values.dtype

    @cached_property
    def lengths(self) -> np.ndarray:
        if self.indptr is None:
            return np.full(self.n_rows, self.n_columns)
        return np.diff(self.indptr)

    @cached_property
    def norms(self) -> np.ndarray:
        """Each row's squared norm."""
        norms = np.empty(self.n_rows)
        self.each(lambda rows: core.row_norms(self[rows], norms[rows]))
        return norms

    def __getitem__(self, rows: slice) -> "Matrix":
        count = rows.stop - rows.start
        if count == self.n_rows:
            return self
        if self.indptr is None:
            values = self.values[rows]
            return Matrix(count, self.n_columns, None, None, values, self.n_jobs, self.rough)
        indptr = self.indptr[rows.start : rows.stop + 1]
        return Matrix(count, self.n_columns, indptr, self.indices, self.values, self.n_jobs)

    def spans(self, parts: int) -> list[slice]:
        """The rows cut into `parts` spans of nearly equal work."""
        if self.indptr is None or parts == 1 or not self.nnz:
            return threads.spans(self.n_rows, parts)
        marks = self.indptr[0] + self.nnz * np.arange(1, parts) // parts
        cuts = [0, *np.searchsorted(self.indptr, marks).tolist(), self.n_rows]
        return [slice(start, stop) for start, stop in pairwise(cuts)]

    def each(self, function: Callable[[slice], Result], lanes: int = 1) -> list[Result]:
        """Call `function` on one span of rows per thread."""
        count = threads.count(self.n_jobs, (self.nnz + self.n_rows) * (1 + lanes // 4) / 2)
        return threads.run(function, self.spans(count), count)

    def margins(
        self, coefficients: np.ndarray, offsets: np.ndarray | None = None, kernels: Any = core
    ) -> np.ndarray:
        """`X @ coefficients[:-1] + coefficients[-1] + offsets`, as rows × lanes."""
        shape = (self.n_rows, coefficients.shape[1])
        if len(coefficients) != self.n_columns + 1:
            raise ValueError(
                f"X has {self.n_columns} features, but the model expects {len(coefficients) - 1}"
            )
        offsets = None if offsets is None else per_lane(offsets, shape)
        out = np.empty(shape)

        def fill(rows: slice) -> None:
            shift = None if offsets is None else offsets[rows]
            kernels.margins(self[rows], coefficients, shift, out[rows])

        self.each(fill, shape[1])
        return out

    def take(self, rows: np.ndarray | slice) -> "Matrix":
        """A copy of these rows."""
        rows = np.arange(self.n_rows, dtype=np.int64)[rows]
        if self.indptr is None:
            return replace(self, n_rows=len(rows), values=self.values[rows])
        taken = Matrix.allocate(self.lengths[rows], self.n_columns, self.dtype, self.n_jobs)
        taken.indices = np.empty(taken.nnz, self.indices.dtype)
        taken.each(lambda part: core.copy_rows(self, rows[part], taken[part]))
        return taken

    def select(self, columns: np.ndarray) -> "Matrix":
        """A copy of these distinct columns."""
        if self.indptr is None:
            return replace(self, n_columns=len(columns), values=self.values.take(columns, axis=1))
        kept, places = np.zeros(self.n_columns, np.uint8), np.full(self.n_columns, -1, np.int32)
        kept[columns], places[columns] = 1, np.arange(len(columns))
        lengths = np.empty(self.n_rows, np.int64)
        self.each(lambda rows: core.count_kept(self[rows], kept, lengths[rows]))
        selected = Matrix.allocate(lengths, len(columns), self.dtype, self.n_jobs)
        self.each(lambda rows: core.copy_kept(self[rows], places, selected[rows]))
        return selected

    @cached_property
    def _column_counts(self) -> list[tuple[slice, np.ndarray]]:
        """Spans of rows, each with its number of entries in every column."""

        def count(rows: slice) -> tuple[slice, np.ndarray]:
            part, counts = self[rows], np.zeros((self.n_columns + 1, 1))
            if self.indptr is None:
                return rows, np.full(self.n_columns, part.n_rows, np.int64)
            core.add_transposed(replace(part, values=None), np.ones((part.n_rows, 1)), counts)
            return rows, counts[:-1, 0].astype(np.int64)

        return self.each(count)

    @property
    def column_lengths(self) -> np.ndarray:
        return np.sum([counts for _, counts in self._column_counts], axis=0)

    @cached_property
    def transposed(self) -> "Matrix":
        """The columns as rows, in float32: enough for a Hessian, not for a gradient."""
        if self.indptr is None:
            values = np.empty((self.n_columns, self.n_rows), np.float32)
            self.each(lambda rows: core.transpose_dense(self.values[rows], values[:, rows]))
            return Matrix(self.n_columns, self.n_rows, None, None, values, self.n_jobs)
        spans, counts = zip(*self._column_counts, strict=True)
        ends = np.cumsum(counts, axis=0)
        dtype = None if self.values is None else np.float32
        out = Matrix.allocate(ends[-1], self.n_rows, dtype, self.n_jobs)
        cursors = out.indptr[:-1] + ends - counts
        threads.run(
            lambda k: core.copy_transposed(self[spans[k]], spans[k].start, cursors[k], out),
            range(len(spans)),
            len(spans),
        )
        return out

    def compact(self) -> "Matrix":
        """The same rows with the narrowest indices, for storing or sending."""
        if self.indices is None or self.values is not None or self.n_columns > 2**16:
            return self
        return replace(self, indices=self.indices.astype(np.uint16))

    def narrowed(self) -> "Matrix":
        """With float32 values, if those are the same numbers."""
        if self.values is None:
            return self
        with np.errstate(over="ignore"):
            values = self.values.astype(np.float32, copy=False)
        return replace(self, values=values) if np.array_equal(values, self.values) else self

    def row(self, i: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns and the values of one row."""
        if self.indptr is None:
            return np.arange(self.n_columns), self.values[i]
        entries = slice(self.indptr[i], self.indptr[i + 1])
        columns = self.indices[entries]
        return columns, np.ones(len(columns)) if self.values is None else self.values[entries]

    def hashes(self) -> np.ndarray:
        """64 bits for each row, from its non-zero values and their columns."""
        out = np.empty(self.n_rows, np.uint64)
        self.each(lambda rows: core.row_hashes(self[rows], out[rows]), lanes=8)
        return out

    def to_scipy(self) -> "csr_matrix":
        from scipy.sparse import csr_matrix

        if self.indptr is None:
            return csr_matrix(self.values)
        values = np.ones(len(self.indices), np.float32) if self.values is None else self.values
        return csr_matrix((values, self.indices, self.indptr), shape=self.shape)


def per_lane(offsets: Any, shape: tuple[int, int]) -> np.ndarray:
    """Offsets, one per row or one per row and lane, as a checked rows × lanes array."""
    offsets = np.asarray(offsets, np.float64)
    if offsets.shape not in ((), shape[:1], (shape[0], 1), shape):
        raise ValueError(f"offset has shape {offsets.shape}; expected {shape[:1]} or {shape}")
    if not np.isfinite(offsets).all():
        raise ValueError("offset contains NaN or infinity")
    columns = offsets[:, None] if offsets.ndim == 1 else offsets
    return np.require(np.broadcast_to(columns, shape), requirements=["C", "A"])
