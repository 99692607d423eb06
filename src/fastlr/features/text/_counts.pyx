"""Passes over the entries of a text matrix, without the GIL. Each checks every index it follows."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

DAMAGED = "the matrix has an index out of range"


cdef inline bint has_row(
    const int64_t[::1] indptr, Py_ssize_t row, Py_ssize_t n_entries
) noexcept nogil:
    return 0 <= row < indptr.shape[0] - 1 and 0 <= indptr[row] <= indptr[row + 1] <= n_entries


def count_documents(
    const int64_t[::1] indptr,
    const int32_t[::1] columns,
    const int64_t[::1] rows,
    const double[::1] weights,
    double[::1] counts,
):
    """Adds each of `rows`' weights to the counts of the columns that it holds."""
    cdef Py_ssize_t i, entry
    cdef double weight
    if weights.shape[0] != rows.shape[0]:
        raise ValueError("each row needs one weight")
    with nogil:
        for i in range(rows.shape[0]):
            if not has_row(indptr, rows[i], columns.shape[0]):
                raise ValueError(DAMAGED)
            weight = weights[i]
            for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
                if <uint32_t>columns[entry] >= counts.shape[0]:
                    raise ValueError(DAMAGED)
                counts[columns[entry]] += weight


def sum_keys(
    const int64_t[::1] indptr,
    const int32_t[::1] columns,
    const uint64_t[::1] keys,
    uint64_t[::1] sums,
):
    """Writes the sum of the keys of each row's columns."""
    cdef Py_ssize_t row, entry
    cdef uint64_t total
    with nogil:
        for row in range(sums.shape[0]):
            if not has_row(indptr, row, columns.shape[0]):
                raise ValueError(DAMAGED)
            total = 0
            for entry in range(indptr[row], indptr[row + 1]):
                if <uint32_t>columns[entry] >= keys.shape[0]:
                    raise ValueError(DAMAGED)
                total += keys[columns[entry]]
            sums[row] = total


def renumber(int32_t[::1] columns, const int32_t[::1] numbers):
    """Replaces each column `j` with `numbers[j]`."""
    cdef Py_ssize_t entry
    with nogil:
        for entry in range(columns.shape[0]):
            if <uint32_t>columns[entry] >= numbers.shape[0]:
                raise ValueError(DAMAGED)
            columns[entry] = numbers[columns[entry]]


cdef inline double sum_of_squares(const float* values, Py_ssize_t n) noexcept nogil:
    """In four sums, so that no addition waits for the one before."""
    cdef double sums[4]
    cdef Py_ssize_t i, k
    sums[:] = [0, 0, 0, 0]
    for i in range(0, n - 3, 4):
        for k in range(4):
            sums[k] += <double>values[i + k] * values[i + k]
    for i in range(n - n % 4, n):
        sums[0] += <double>values[i] * values[i]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


def scale_rows(
    const int64_t[::1] indptr,
    const int32_t[::1] columns,
    const float[::1] values,
    const double[::1] unseen,
    scaling,
    float[::1] scaled,
):
    """Writes the values as a `Scaling` has them.

    `unseen` has each row's squared values that have no column. If it is None, those are what the
    row lacks of unit length.
    """
    cdef Py_ssize_t row, i, n, n_entries = min(columns.shape[0], values.shape[0], scaled.shape[0])
    cdef const float[::1] scale = scaling.columns
    cdef bint has_scale = scale is not None, unit_length = scaling.unit_rows
    cdef bint implied = unseen is None
    cdef uint32_t n_columns = scale.shape[0] if has_scale else 0
    cdef const int32_t* places
    cdef const float* given
    cdef float* out
    cdef float factor
    cdef double squares, lost, unseen_square = scaling.unseen ** 2
    if not implied and unseen.shape[0] != indptr.shape[0] - 1:
        raise ValueError(DAMAGED)
    with nogil:
        for row in range(indptr.shape[0] - 1):
            if not has_row(indptr, row, n_entries):
                raise ValueError(DAMAGED)
            n = indptr[row + 1] - indptr[row]
            if not n:
                continue
            places, given, out = &columns[indptr[row]], &values[indptr[row]], &scaled[indptr[row]]
            lost = max(1 - sum_of_squares(given, n), 0) if implied else unseen[row]
            for i in range(n):
                if has_scale and <uint32_t>places[i] >= n_columns:
                    raise ValueError(DAMAGED)
                out[i] = given[i] * scale[places[i]] if has_scale else given[i]
                if out[i] == 0:
                    lost += <double>given[i] * given[i]
            squares = sum_of_squares(out, n) + unseen_square * lost
            if unit_length and squares > 0:
                factor = <float>(1 / sqrt(squares))
                for i in range(n):
                    out[i] *= factor
