"""Passes over the entries of a text matrix, without the GIL. Each checks every index it follows."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t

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
    if weights.shape[0] != rows.shape[0]:
        raise ValueError("each row needs one weight")
    with nogil:
        for i in range(rows.shape[0]):
            if not has_row(indptr, rows[i], columns.shape[0]):
                raise ValueError(DAMAGED)
            for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
                if <uint32_t>columns[entry] >= counts.shape[0]:
                    raise ValueError(DAMAGED)
                counts[columns[entry]] += weights[i]


def renumber(int32_t[::1] columns, const int32_t[::1] numbers):
    """Replaces each column `j` with `numbers[j]`."""
    cdef Py_ssize_t entry
    with nogil:
        for entry in range(columns.shape[0]):
            if <uint32_t>columns[entry] >= numbers.shape[0]:
                raise ValueError(DAMAGED)
            columns[entry] = numbers[columns[entry]]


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
    cdef Py_ssize_t row, entry, n_entries = min(columns.shape[0], values.shape[0], scaled.shape[0])
    cdef const float[::1] scale = scaling.columns
    cdef bint has_scale = scale is not None, unit_length = scaling.unit_rows
    cdef bint implied = unseen is None
    cdef float value
    cdef double squares, given, lost, unseen_square = scaling.unseen ** 2
    if not implied and unseen.shape[0] != indptr.shape[0] - 1:
        raise ValueError(DAMAGED)
    with nogil:
        for row in range(indptr.shape[0] - 1):
            if not has_row(indptr, row, n_entries):
                raise ValueError(DAMAGED)
            squares = given = lost = 0
            for entry in range(indptr[row], indptr[row + 1]):
                value = values[entry]
                given += <double>value * value
                if has_scale:
                    if <uint32_t>columns[entry] >= scale.shape[0]:
                        raise ValueError(DAMAGED)
                    if scale[columns[entry]] == 0:
                        lost += <double>value * value
                    value *= scale[columns[entry]]
                scaled[entry] = value
                squares += <double>value * value
            squares += unseen_square * (lost + (max(1 - given, 0) if implied else unseen[row]))
            if unit_length and squares > 0:
                squares = 1 / sqrt(squares)
                for entry in range(indptr[row], indptr[row + 1]):
                    scaled[entry] = <float>(scaled[entry] * squares)
