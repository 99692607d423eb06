# Kernels that check a matrix or lay it out anew. Part of _core.pyx.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastlr.kernels.bytes cimport mix
from fastlr.kernels.rows cimport Doubles, Matrix, real, row_start, unpack

import numpy as np


cdef class Unpacker:
    """A matrix with the spare buffers that reading its rows in one general form takes."""

    cdef Matrix x
    cdef int32_t[::1] columns
    cdef double[::1] values

    def __cinit__(self, matrix):
        self.x = open_matrix(matrix)
        cdef Py_ssize_t i, longest = 1
        for i in range(self.x.n_rows):
            longest = max(longest, row_start(&self.x, i + 1) - row_start(&self.x, i))
        self.columns, self.values = np.empty(longest, np.int32), np.empty(longest)


cdef inline Py_ssize_t read_row(Unpacker source, Py_ssize_t i, Doubles* row) noexcept nogil:
    row[0] = unpack(&source.x, i, &source.columns[0], &source.values[0])
    return row_start(&source.x, i + 1) - row_start(&source.x, i)


def check_columns(matrix, bint find_repeats):
    """Whether every 32-bit index is a column, and whether some row names a column twice."""
    cdef Matrix x = open_matrix(matrix)
    cdef const uint32_t* indices = <const uint32_t*> x.indices
    cdef uint64_t[::1] seen = np.zeros(x.n_columns // 64 + 1 if find_repeats else 1, np.uint64)
    cdef uint32_t highest = 0
    cdef uint64_t repeated = 0, bit
    cdef int64_t e, start = x.indptr[0], stop = x.indptr[x.n_rows]
    cdef Py_ssize_t i, falls = 0
    if start == stop:
        return True, False
    with nogil:
        highest = indices[start]
        for e in range(start + 1, stop):
            highest = max(highest, indices[e])
            falls += indices[e] <= indices[e - 1]
        # Rows that only ever rise, as most do, cannot repeat: discount the falls between rows.
        for i in range(1, x.n_rows):
            e = x.indptr[i]
            if x.indptr[i - 1] < e < stop:
                falls -= indices[e] <= indices[e - 1]
        if find_repeats and falls and highest < x.n_columns:
            for i in range(x.n_rows):
                start, stop = x.indptr[i], x.indptr[i + 1]
                for e in range(start, stop):
                    bit = <uint64_t> 1 << (indices[e] & 63)
                    repeated |= seen[indices[e] >> 6] & bit
                    seen[indices[e] >> 6] |= bit
                for e in range(start, stop):
                    seen[indices[e] >> 6] = 0
    return highest < x.n_columns, repeated != 0


def all_ones(const real[::1] values):
    cdef Py_ssize_t e, start = 0, others = 0
    with nogil:
        while start < values.shape[0] and not others:
            for e in range(start, min(start + 4096, values.shape[0])):
                others += values[e] != 1
            start += 4096
    return not others


cdef inline double squared_norm(const real* values, Py_ssize_t length) noexcept nogil:
    cdef double strands[8]
    cdef double rest = 0
    cdef Py_ssize_t e = 0, k
    for k in range(8):
        strands[k] = 0
    while e + 8 <= length:
        for k in range(8):
            strands[k] += <double> values[e + k] * values[e + k]
        e += 8
    for k in range(e, length):
        rest += <double> values[k] * values[k]
    return rest + total(strands, 8)


def row_norms(matrix, double[::1] out):
    """Each row's squared norm: not finite exactly where the row cannot be used."""
    cdef Matrix x = open_matrix(matrix)
    cdef Py_ssize_t i
    cdef int64_t start, length
    with nogil:
        for i in range(x.n_rows):
            start = row_start(&x, i)
            length = row_start(&x, i + 1) - start
            if x.value_size == 8:
                out[i] = squared_norm(<const double*> x.values + start, length)
            elif x.value_size == 4:
                out[i] = squared_norm(<const float*> x.values + start, length)
            else:
                out[i] = length


def row_hashes(matrix, uint64_t[::1] out):
    """A sum over each row's non-zero entries, so their order and their storage do not matter."""
    cdef Unpacker source = Unpacker(matrix)
    cdef Doubles row
    cdef Py_ssize_t i, e
    cdef uint64_t key, bits
    with nogil:
        for i in range(out.shape[0]):
            out[i] = 0
            for e in range(read_row(source, i, &row)):
                key = <uint64_t> row.indices[e]
                memcpy(&bits, &row.values[e], 8)
                out[i] += mix((key + 1) * 0x9E3779B97F4A7C15ULL ^ bits) if bits << 1 else 0


def copy_rows(matrix, const int64_t[::1] rows, target):
    """Copy these rows of a sparse matrix into `target`, whose `indptr` has room for them."""
    cdef Matrix x = open_matrix(matrix), out = open_matrix(target)
    cdef Py_ssize_t i
    cdef int64_t start, at, length
    with nogil:
        for i in range(rows.shape[0]):
            start, at, length = x.indptr[rows[i]], out.indptr[i], out.indptr[i + 1] - out.indptr[i]
            memcpy(
                <char*> out.indices + at * x.index_size,
                x.indices + start * x.index_size,
                length * x.index_size,
            )
            if x.value_size:
                memcpy(
                    <char*> out.values + at * x.value_size,
                    x.values + start * x.value_size,
                    length * x.value_size,
                )


def count_kept(matrix, const uint8_t[::1] kept, int64_t[::1] out):
    """How many entries of each row lie in the kept columns."""
    cdef Unpacker source = Unpacker(matrix)
    cdef Doubles row
    cdef Py_ssize_t i, e, count
    with nogil:
        for i in range(source.x.n_rows):
            count = 0
            for e in range(read_row(source, i, &row)):
                count += kept[row.indices[e]]
            out[i] = count


def copy_kept(matrix, const int32_t[::1] places, target):
    """Copy the entries whose column has a place, -1 being none, into rows sized by `count_kept`."""
    cdef Unpacker source = Unpacker(matrix)
    cdef Matrix out = open_matrix(target)
    cdef Doubles row
    cdef Py_ssize_t i, e
    cdef int64_t at, stop
    cdef int32_t place
    with nogil:
        for i in range(source.x.n_rows):
            read_row(source, i, &row)
            at, stop, e = out.indptr[i], out.indptr[i + 1], 0
            # Every entry is written and only kept ones advance: a branch would be mispredicted.
            while at < stop:
                place = (<int32_t*> out.indices)[at] = places[row.indices[e]]
                if out.value_size == 8:
                    (<double*> out.values)[at] = row.values[e]
                elif out.value_size == 4:
                    (<float*> out.values)[at] = <float> row.values[e]
                at += place >= 0
                e += 1


def copy_transposed(matrix, Py_ssize_t first_row, int64_t[::1] cursors, target):
    """Append each entry to its column's row of `target`, whose values are float32 or absent."""
    cdef Unpacker source = Unpacker(matrix)
    cdef Matrix out = open_matrix(target)
    cdef Doubles row
    cdef Py_ssize_t i, e
    cdef int64_t at
    with nogil:
        for i in range(source.x.n_rows):
            for e in range(read_row(source, i, &row)):
                at = cursors[row.indices[e]]
                cursors[row.indices[e]] = at + 1
                (<int32_t*> out.indices)[at] = <int32_t> (first_row + i)
                if out.value_size:
                    (<float*> out.values)[at] = <float> row.values[e]


def transpose_dense(const real[:, ::1] values, float[:, :] out):
    """In tiles, so that both orders stay in cache."""
    cdef Py_ssize_t top, i, j
    cdef float* line
    with nogil:
        for top in range(0, values.shape[0], 32):
            for j in range(values.shape[1]):
                line = &out[j, 0]
                for i in range(top, min(top + 32, values.shape[0])):
                    line[i] = <float> values[i, j]


cdef inline void add_outer(
    Doubles row, Py_ssize_t length, const double* w, Py_ssize_t lanes, double* out, Py_ssize_t last
) noexcept nogil:
    """`add_gram` for one row. Called with a constant 1, its loops over lanes compile away."""
    cdef Py_ssize_t a, b, k
    cdef double* line
    cdef double x, first = w[0]
    for k in range(lanes):
        out[(last * (last + 1) + last) * lanes + k] += 0.5 * w[k]
    for a in range(length):
        line, x = out + row.indices[a] * (last + 1) * lanes, row.values[a]
        for k in range(lanes):
            line[row.indices[a] * lanes + k] += 0.5 * x * x * w[k]
            line[last * lanes + k] += x * w[k]
        for b in range(a):
            for k in range(lanes):
                line[row.indices[b] * lanes + k] += (
                    x * (first if lanes == 1 else w[k]) * row.values[b]
                )


def add_gram(matrix, Py_ssize_t stride, const double[:, ::1] weights, double[:, :, ::1] out):
    """Add half of [X 1]ᵀ·diag(w)·[X 1] over every `stride`-th row, for each lane w of `weights`.

    `out` is columns × columns × lanes. Adding its transpose to it gives the whole.
    """
    cdef Unpacker source = Unpacker(matrix)
    cdef Doubles row
    cdef Py_ssize_t i, length, lanes = weights.shape[1], last = source.x.n_columns
    with nogil:
        for i in range(weights.shape[0]):
            length = read_row(source, i * stride, &row)
            if lanes == 1:
                add_outer(row, length, &weights[i, 0], 1, &out[0, 0, 0], last)
            else:
                add_outer(row, length, &weights[i, 0], lanes, &out[0, 0, 0], last)
