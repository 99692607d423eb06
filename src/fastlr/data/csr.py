"""Compressed sparse rows without SciPy, whose import would dominate a short prediction."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


class Csr(NamedTuple):
    """Row `i` holds columns `indices[indptr[i]:indptr[i + 1]]`, each once, in any order."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    values: np.ndarray | None  # float32 or float64; None when all are 1
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.n_columns

    def to_scipy(self) -> "csr_matrix":
        from scipy.sparse import csr_matrix

        values = np.ones(len(self.indices), np.float32) if self.values is None else self.values
        return csr_matrix((values, self.indices, self.indptr), shape=self.shape)
