"""The numerical kernels. Each releases the GIL and writes into arrays that its caller owns.

They trust their arguments: `data/checks.py` is where users' arrays are checked.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from fastlr.kernels.elementary cimport add_to, exp_negative, largest, total
from fastlr.kernels.loss cimport Labels, Terms, apply_curvature, logistic_terms, softmax_terms
from fastlr.kernels.rows cimport (
    DENSE_DOUBLES, DENSE_FLOATS, DOUBLES, FLOATS, GATHER, ONES, SCATTER, SCATTER_SQUARES,
    SHORT_ONES, Doubles, Matrix, address, multiply, row_start, span, unpack,
)
from fastlr.kernels.sparse_weights cimport SparseWeights, add_feature, open_weights

from libc.math cimport fabs

import numpy as np

include "kernels/layout.pxi"
include "kernels/coordinates.pxi"
include "kernels/pruning.pxi"
include "kernels/tiny.pxi"

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__)
    #define fastlr_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #elif defined(_M_X64)
    #include <windows.h>
    #define fastlr_has_avx2() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
    #else
    #define fastlr_has_avx2() 0
    #endif
    """
    bint fastlr_has_avx2()

cdef type ARRAY = np.ndarray
HAS_AVX2 = fastlr_has_avx2()  # whether this machine can run the other build

# A chunk of rows is small enough that its entries and margins stay in cache between the gather,
# the loss and the scatter. But large tables would evict each other, so they get long turns.
cdef enum:
    CHUNK_MARGINS = 256
    CHUNK_ENTRIES = 4096
    LARGE_TABLE = 1 << 18
    LONG_TURN = 1 << 19


cdef Matrix open_matrix(matrix) except *:
    cdef Matrix x
    x.n_rows, x.n_columns = matrix.n_rows, matrix.n_columns
    x.indptr = <const int64_t*> address(matrix.indptr)
    x.indices, x.values = address(matrix.indices), address(matrix.values)
    x.index_size = 0 if matrix.indices is None else matrix.indices.itemsize
    x.value_size = 0 if matrix.values is None else matrix.values.itemsize
    if x.value_size == 0:
        x.form = SHORT_ONES if x.index_size == 2 else ONES
    elif x.index_size:
        x.form = FLOATS if x.value_size == 4 else DOUBLES
    else:
        x.form = DENSE_FLOATS if x.value_size == 4 else DENSE_DOUBLES
    return x


cdef Labels open_labels(block, double C) except *:
    cdef Labels y = Labels(block.n_lanes, NULL, NULL, NULL, NULL, NULL, C)
    if block.softmax:
        y.classes = <const int32_t*> address(block.targets)
    else:
        y.targets = <const uint8_t*> address(block.targets)
    y.weights = <const double*> address(block.weights)
    y.cell_weights = <const double*> address(block.cell_weights)
    y.offsets = <const double*> address(block.offsets)
    return y


cdef Py_ssize_t chunk_rows(const Matrix* x, Py_ssize_t lanes) noexcept nogil:
    cdef int64_t entries = row_start(x, x.n_rows) - row_start(x, 0)
    if x.indptr and x.n_columns * lanes > LARGE_TABLE:
        return max(1, min(LONG_TURN // lanes, x.n_rows))
    return max(1, min(CHUNK_MARGINS // lanes, CHUNK_ENTRIES * x.n_rows // (entries + 1)))


cdef void forward(Matrix x, const double* table, Py_ssize_t lanes, double* out) noexcept nogil:
    """out = x·table, where the table's last row is the intercept."""
    cdef const double* intercept = table + x.n_columns * lanes
    cdef Py_ssize_t filled = lanes, size = x.n_rows * lanes
    memcpy(out, intercept, lanes * sizeof(double))
    while filled < size:
        memcpy(out + filled, out, min(filled, size - filled) * sizeof(double))
        filled *= 2
    if x.n_columns:
        multiply[double](GATHER, &x, <double*> table, lanes, out)


cdef void add_rows(
    const double* buffer, Py_ssize_t count, Py_ssize_t lanes, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if lanes == 1:
        out[0] += total(buffer, count)
        return
    for i in range(count):
        add_to(out, buffer + i * lanes, lanes)


cdef void backward(Matrix x, double* table, Py_ssize_t lanes, const double* rows) noexcept nogil:
    """table += xᵀ·rows, with a column of ones for the table's last row."""
    if x.n_columns:
        multiply[double](SCATTER, &x, table, lanes, <double*> rows)
    add_rows(rows, x.n_rows, lanes, table + x.n_columns * lanes)


cdef sparse_forward(Matrix x, SparseWeights weights, double[:, ::1] out):
    cdef Py_ssize_t i, entry, length, longest = 1
    for i in range(x.n_rows):
        longest = max(longest, row_start(&x, i + 1) - row_start(&x, i))
    cdef int32_t[::1] columns = np.empty(longest, np.int32)
    cdef double[::1] values = np.empty(longest)
    cdef Doubles row
    with nogil:
        for i in range(x.n_rows):
            memcpy(&out[i, 0], weights.intercepts, out.shape[1] * sizeof(double))
            row = unpack(&x, i, &columns[0], &values[0])
            length = row_start(&x, i + 1) - row_start(&x, i)
            for entry in range(length):
                add_feature(weights, row.indices[entry], row.values[entry], &out[i, 0])


def margins(matrix, coefficients, offsets, double[:, ::1] out):
    """out = X·W + b + offsets. The coefficients are an array or `SparseWeights`."""
    cdef Matrix x = open_matrix(matrix)
    cdef const double* shift = <const double*> address(offsets)
    cdef const double[:, ::1] table
    if not x.n_rows:
        return
    if isinstance(coefficients, ARRAY):
        table = coefficients
        with nogil:
            forward(x, &table[0, 0], out.shape[1], &out[0, 0])
    else:
        sparse_forward(x, open_weights(coefficients), out)
    if shift:
        with nogil:
            add_to(&out[0, 0], shift, x.n_rows * out.shape[1])


def add_transposed(matrix, const double[:, ::1] values, double[:, ::1] out):
    """out += [X 1]ᵀ·values."""
    cdef Matrix x = open_matrix(matrix)
    if x.n_rows:
        with nogil:
            backward(x, &out[0, 0], out.shape[1], &values[0, 0])


def evaluate(
    block,
    double C,
    const double[:, ::1] coefficients,
    double[:, ::1] totals=None,
    double[:, ::1] gradient=None,
    double[:, ::1] means=None,
    double[:, ::1] squares=None,
    double[:, ::1] stored=None,
    double[:, ::1] residuals=None,
    double[:, ::1] curvatures=None,
):
    """One pass for the loss and whichever of its derivatives are given an array.

    With h = p·(1 − p), adds the loss, the odds and h to `totals`' rows; [X 1]ᵀ(p − y) to
    `gradient`; [X 1]ᵀh to `means`; and (X²)ᵀh to `squares`. Sets the other arrays by row.
    """
    cdef Matrix x = open_matrix(block.matrix), part
    cdef Labels y = open_labels(block, C)
    cdef Py_ssize_t lanes = y.lanes, chunk = chunk_rows(&x, lanes), first = 0, count, done, rows
    cdef Py_ssize_t batch = max(1, CHUNK_MARGINS // lanes)
    cdef double[:, ::1] work = np.empty((3, chunk * lanes)), small = np.empty((3, batch * lanes))
    cdef double* z = &work[0, 0]
    cdef double* residual = &work[1, 0]
    cdef double* curvature = &work[2, 0]
    if totals is not None and (totals.shape[0] != 3 or totals.shape[1] != lanes):
        raise ValueError("totals must be 3 × lanes")
    cdef Terms terms = Terms(&small[0, 0], &small[1, 0], NULL, NULL, &small[2, 0])
    with nogil:
        while first < x.n_rows:
            part = span(x, first, chunk)
            count, done = part.n_rows, 0
            if residuals is not None:
                residual = &residuals[first, 0]
            if curvatures is not None:
                curvature = &curvatures[first, 0]
            forward(part, &coefficients[0, 0], lanes, z)
            if y.offsets:
                add_to(z, y.offsets + first * lanes, count * lanes)
            while done < count:
                rows = min(batch, count - done)
                terms.residual, terms.curvature = residual + done * lanes, curvature + done * lanes
                if stored is not None:
                    terms.stored = &stored[first + done, 0]
                if y.targets:
                    logistic_terms(&y, first + done, rows, z + done * lanes, terms)
                else:
                    softmax_terms(&y, first + done, rows, z + done * lanes, terms)
                if totals is not None:
                    add_rows(terms.loss, rows, lanes, &totals[0, 0])
                    add_rows(terms.odds, rows, lanes, &totals[1, 0])
                    add_rows(terms.curvature, rows, lanes, &totals[2, 0])
                done += rows
            if gradient is not None:
                backward(part, &gradient[0, 0], lanes, residual)
            if means is not None:
                backward(part, &means[0, 0], lanes, curvature)
            if squares is not None:
                multiply[double](SCATTER_SQUARES, &part, &squares[0, 0], lanes, curvature)
            first += count


def add_hessian_product(
    block, double C, const double[:, ::1] stored, const double[:, ::1] direction, double[:, ::1] out
):
    """out += [X 1]ᵀ·H·[X 1]·direction, in one pass, with `stored` as `evaluate` left it."""
    cdef Matrix x = open_matrix(block.matrix), part
    cdef Labels y = open_labels(block, C)
    cdef Py_ssize_t lanes = y.lanes, chunk = chunk_rows(&x, lanes), first = 0
    cdef double[::1] change = np.empty(chunk * lanes)
    with nogil:
        while first < x.n_rows:
            part = span(x, first, chunk)
            forward(part, &direction[0, 0], lanes, &change[0])
            apply_curvature(&y, first, part.n_rows, &stored[first, 0], &change[0])
            backward(part, &out[0, 0], lanes, &change[0])
            first += chunk


def curve(block, double C, Py_ssize_t first, const double[:, ::1] stored, double[:, ::1] change):
    """Multiply the changes of margins, of the rows from `first` on, by their rows' Hessians."""
    cdef Labels y = open_labels(block, C)
    with nogil:
        apply_curvature(&y, first, change.shape[0], &stored[0, 0], &change[0, 0])


def calibrate(double[:, ::1] margins, double scale, const double[::1] shift):
    """Scale the margins and add each lane's shift, if any. NumPy is slow to start on one row."""
    cdef Py_ssize_t i, k, lanes = margins.shape[1]
    cdef bint shifted = shift is not None
    if shifted and shift.shape[0] != lanes:
        raise ValueError(f"{shift.shape[0]} shifts were given for {lanes} lanes")
    for i in range(margins.shape[0]):
        for k in range(lanes):
            margins[i, k] = margins[i, k] * scale + shift[k] if shifted else margins[i, k] * scale


def sigmoid(const double[:, ::1] z, double[:, ::1] out):
    """out = σ(z). With one lane in `z` and two in `out`, the first is the complement."""
    cdef Py_ssize_t k, size = z.shape[0] * z.shape[1]
    cdef double e
    if size == 0:
        return
    cdef const double* source = &z[0, 0]
    cdef double* p = &out[0, 0]
    with nogil:
        if out.shape[1] == z.shape[1]:
            for k in range(size):
                e = exp_negative(-fabs(source[k]))
                p[k] = (1.0 if source[k] > 0 else e) / (1.0 + e)
        else:
            for k in range(size):
                e = exp_negative(-fabs(source[k]))
                p[2 * k] = (e if source[k] > 0 else 1.0) / (1.0 + e)
                p[2 * k + 1] = (1.0 if source[k] > 0 else e) / (1.0 + e)


def softmax(const double[:, ::1] z, double[:, ::1] out):
    """out = softmax(z) by row."""
    cdef Py_ssize_t i, k, lanes = z.shape[1]
    cdef double level
    with nogil:
        for i in range(z.shape[0]):
            level = largest(&z[i, 0], lanes)
            for k in range(lanes):
                out[i, k] = exp_negative(z[i, k] - level)
            level = total(&out[i, 0], lanes)
            for k in range(lanes):
                out[i, k] /= level
