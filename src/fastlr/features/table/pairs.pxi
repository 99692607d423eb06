# The evidence that two columns act together, from the residuals in the cells of their cross.

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np


def cell_sums(
    const int32_t[::1] left,
    int64_t n_left,
    const int32_t[::1] right,
    int64_t n_right,
    const double[:, ::1] rows,
    bint sparse,
):
    """The sum of `rows` for each pair of codes: in order or, if `sparse`, for those that occur."""
    cdef Py_ssize_t i, k, n = rows.shape[0], width = rows.shape[1]
    cdef int64_t cell, n_cells = 0 if sparse else n_left * n_right
    cdef KeyTable table = KeyTable()
    cdef Entry* entry
    cdef bint valid = left.shape[0] == right.shape[0] == n
    table.allocate(n if sparse else 0)
    result = np.zeros((n if sparse else n_cells, width))
    cdef double[:, ::1] sums = result
    with nogil:
        for i in range(n if valid else 0):
            if not (0 <= left[i] < n_left and 0 <= right[i] < n_right):
                valid = False
                break
            cell = left[i] * n_right + right[i]
            if sparse:
                entry = table.find(cell)
                if not entry.value:
                    n_cells += 1
                    entry[0] = Entry(cell, n_cells)
                cell = entry.value - 1
            for k in range(width):
                sums[cell, k] += rows[i, k]
    if not valid:
        raise ValueError("the codes do not fit the rows or the cells")
    return result[:n_cells]


def cell_evidence(const double[:, ::1] sums, const double[::1] variances, double least):
    """For each prior variance τ, ½ Σ [G²τ / (1 + τH) − ln(1 + τH)] over cells and lanes.

    A row of `sums` is a cell's count and then G and H for each lane. Counts below `least` are
    passed over.
    """
    cdef Py_ssize_t cell, k, t
    cdef double G, H, spread
    result, rests = np.zeros(variances.shape[0]), np.ones(variances.shape[0])
    cdef double[::1] gains = result, products = rests  # multiplying spares most of the logarithms
    with nogil:
        for cell in range(sums.shape[0]):
            if sums.shape[1] == 0 or sums[cell, 0] < least:
                continue
            for k in range(1, sums.shape[1] - 1, 2):
                G, H = sums[cell, k], sums[cell, k + 1]
                for t in range(variances.shape[0]):
                    spread = 1 + variances[t] * H
                    gains[t] += G * G * variances[t] / spread
                    products[t] *= spread
                    if products[t] > 1e100:
                        gains[t] -= log(products[t])
                        products[t] = 1
    return 0.5 * (result - np.log(rests))
