# Sweeps of coordinate descent, over rows (the dual) and over columns (L1). Part of _core.pyx.

from libc.math cimport hypot
from libc.stdint cimport int32_t, int64_t

from fastlr.kernels.dual_steps cimport MOST_LANES, DualRow, logistic_step, softmax_step
from fastlr.kernels.loss cimport Labels, cost
from fastlr.kernels.rows cimport (
    GATHER, SCATTER, Doubles, Matrix, multiply, prefetch, prefetch_bytes, prefetch_cells,
    prefetch_row, real, row_start, span,
)

import numpy as np

cdef enum:
    VISIT = 30  # what visiting a column costs beside its entries, in entries


def dual_sweep(
    block, double C, duals, const int64_t[::1] order, float[:, ::1] change, double[:, ::1] intercept
):
    """Update the duals of the rows in `order`, adding the change in the coefficients to `change`.

    `intercept` holds the multiplier of the constraint Σ residuals = 0 and its augmented term: their
    sum is the intercept. One of several `duals.copies` exaggerates its changes by their number,
    standing in for the others. Returns the gap and the objective seen along the way.
    """
    cdef Matrix x = open_matrix(block.matrix), one
    cdef Labels y = open_labels(block, C)
    cdef const double[::1] norms = block.matrix.norms
    cdef const double[:, ::1] base = duals.margins
    cdef double[:, ::1] logits = duals.logits
    cdef double[:, ::1] residuals = duals.residuals
    cdef double rho = duals.rho, copies = duals.copies, pace = copies / len(duals.rows)
    cdef double relaxation = duals.relaxation
    cdef Py_ssize_t n, i, k, lanes = y.lanes, last = order.shape[0] - 1
    # Padded, and holding the running sums too, so that threads share no cache line.
    cdef double[:, ::1] work = np.zeros((9, lanes + 16))
    cdef double* z = &work[0, 8]
    cdef double* multiplier = &work[3, 0]
    cdef double* augmented = &work[4, 0]
    cdef DualRow row = DualRow(lanes, 0, 0, z, NULL, NULL, &work[1, 0], &work[2, 0], &work[5, 0])
    # Rows are asked for this far ahead: the shorter they are, the sooner their turn comes.
    cdef Py_ssize_t ahead = 2 + min(6, 100 * x.n_rows // (block.matrix.nnz * lanes + 1))
    # A short row's lanes take too few loads to hide their wait for a table beyond the cache.
    cdef bint scattered = lanes > 3 and x.index_size == 4 and x.n_columns * lanes > 2**18
    if y.targets and lanes > MOST_LANES:
        raise ValueError(f"the dual takes at most {MOST_LANES} labels at a time")
    work[3:5, :lanes] = intercept
    with nogil:
        for n in range(order.shape[0]):
            i = order[min(n + 2 * ahead + 2, last)]
            if x.indptr:
                prefetch(&x.indptr[i])
            i = order[min(n + ahead, last)]
            prefetch_row(&x, i)
            prefetch(&norms[i])
            if y.targets:
                prefetch(y.targets + i * lanes)
            if y.weights:
                prefetch(y.weights + i)
            prefetch_bytes(<const char*> &base[i, 0], 8 * lanes)
            prefetch_bytes(<const char*> &logits[i, 0], 8 * lanes)
            prefetch_bytes(<const char*> &residuals[i, 0], 8 * lanes)
            if scattered:
                prefetch_cells(&x, order[min(n + 1, last)], <char*> &change[0, 0], 4 * lanes)

            i = order[n]
            for k in range(lanes):
                z[k] = base[i, k] + multiplier[k] + augmented[k]
            one = span(x, i, 1)
            multiply[float](GATHER, &one, &change[0, 0], lanes, z)
            row.c, row.q = cost(&y, i), (norms[i] + rho) * relaxation
            row.logits, row.residuals = &logits[i, 0], &residuals[i, 0]
            if y.classes:
                softmax_step(row, y.classes[i])
            elif lanes == 1:
                logistic_step(row, y.targets + i, 1)
            else:
                logistic_step(row, y.targets + i * lanes, lanes)
            for k in range(lanes):
                # Changes that float32 would hold only as slow subnormals are as good as none.
                z[k] = -copies * z[k] if fabs(z[k]) > 1e-30 else 0.0
                augmented[k] += rho * z[k]
                multiplier[k] += pace * augmented[k]
            multiply[float](SCATTER, &one, &change[0, 0], lanes, z)
    intercept[:] = work[3:5, :lanes]
    return np.asarray(work[1:3, :lanes])


def average(float[::1] first, float[::1] second):
    """Set both arrays to their mean."""
    cdef Py_ssize_t k
    with nogil:
        for k in range(first.shape[0]):
            first[k] = second[k] = <float> 0.5 * (first[k] + second[k])


cdef inline double best_coordinate(
    double now, double slope, double curvature, const double* penalty
) noexcept nogil:
    """The minimiser of one coordinate's quadratic; `penalty` is its l1, l2, lower and upper."""
    cdef double pull = curvature * now - slope
    cdef double kept = max(pull - penalty[0], 0.0) + min(pull + penalty[0], 0.0)
    if curvature + penalty[1] <= 0:
        return now if kept else min(max(0.0, penalty[2]), penalty[3])
    return min(max(kept / (curvature + penalty[1]), penalty[2]), penalty[3])


def weigh_columns(columns, const int64_t[::1] chosen, const double[::1] roots, target):
    """Copy the chosen rows of a transposed matrix, times `roots`, into `target` as float32.

    Returns each copied row's product with `roots` and with itself.
    """
    cdef Unpacker source = Unpacker(columns)
    cdef Matrix out = open_matrix(target), one
    cdef Doubles row
    cdef Py_ssize_t j, e, length
    cdef float* values
    cdef double[:, ::1] moments = np.zeros((2, chosen.shape[0]))
    cdef const float[::1] narrow = np.asarray(roots, np.float32) if not out.indptr else None
    cdef const float* dense
    with nogil:
        for j in range(chosen.shape[0]):
            one, values = span(out, j, 1), <float*> out.values + row_start(&out, j)
            if out.indptr:
                length = read_row(source, chosen[j], &row)
                memcpy(<int32_t*> out.indices + out.indptr[j], row.indices, 4 * length)
                for e in range(length):
                    values[e] = <float> (row.values[e] * roots[row.indices[e]])
            else:
                length = out.n_columns
                dense = <const float*> source.x.values + chosen[j] * length
                for e in range(length):
                    values[e] = dense[e] * narrow[e]
            moments[1, j] = squared_norm(values, length)
            multiply[double](GATHER, &one, <double*> &roots[0], 1, &moments[0, j])
    return np.asarray(moments)


def row_products(matrix, const int64_t[::1] chosen, const double[::1] vector, double[::1] out):
    """Each chosen row's product with the vector."""
    cdef Matrix x = open_matrix(matrix), one
    cdef Py_ssize_t j
    with nogil:
        for j in range(chosen.shape[0]):
            one, out[j] = span(x, chosen[j], 1), 0
            multiply[double](GATHER, &one, <double*> &vector[0], 1, &out[j])


def column_sweep(lane, const double[::1] gradient, double[::1] coefficients, real[::1] image):
    """A sweep over a lane's weighted columns A, with the intercept kept optimal.

    Columns that gained more than the average for their length are then visited again while they
    do, up to one more sweep's work: the slow ones are mostly rare, and cheap.

    `image` is A·step plus the intercept's share, and is kept so. The intercept is the last of
    `coefficients`. Returns Σ curvature·change² over the first visits: how far from done it began.
    """
    cdef Matrix x = open_matrix(lane.matrix), one
    cdef const double[::1] roots = lane.roots
    cdef const double[::1] means = lane.means, curvatures = lane.curvatures
    cdef const double[:, ::1] penalty = lane.penalty
    cdef int64_t[::1] queue = np.arange(x.n_rows, dtype=np.int64)
    cdef double[::1] gains = lane.gains
    cdef double inverse = lane.inverse_total, shift = gradient[x.n_rows], moved, slope, change
    cdef double worthwhile = -1, work = 0, sweep = row_start(&x, x.n_rows) + VISIT * x.n_rows
    cdef Py_ssize_t i, j, n, waiting = x.n_rows, kept
    with nogil:
        for i in range(image.shape[0]):
            shift += roots[i] * image[i]
        moved = shift * shift * inverse
        shift *= -inverse
        while waiting and work < 2 * sweep:
            for n in range(waiting):
                j = queue[n]
                slope = gradient[j] + means[j] * shift
                one = span(x, j, 1)
                multiply[real](GATHER, &one, &image[0], 1, &slope)
                slope = best_coordinate(coefficients[j], slope, curvatures[j], &penalty[j, 0])
                change = slope - coefficients[j]
                gains[j] = (curvatures[j] + penalty[j, 1]) * change * change
                work += row_start(&x, j + 1) - row_start(&x, j) + VISIT
                if change:
                    coefficients[j] = slope
                    multiply[real](SCATTER, &one, &image[0], 1, &change)
                    shift -= change * means[j] * inverse
            if worthwhile < 0:
                moved += total(&gains[0], x.n_rows)
                worthwhile = moved / sweep
            kept = 0
            for n in range(waiting):
                j = queue[kept] = queue[n]
                kept += gains[j] > worthwhile * (row_start(&x, j + 1) - row_start(&x, j) + VISIT)
            waiting = kept
        coefficients[x.n_rows] += shift
        for i in range(image.shape[0]):
            image[i] += shift * roots[i]
    return moved


def gram_sweeps(
    const double[:, ::1] hessian,
    const double[:, ::1] penalty,
    double[::1] coefficients,
    double[::1] slopes,
    int sweeps,
):
    """Cyclic coordinate descent on an explicit quadratic, keeping its `slopes` up to date."""
    cdef Py_ssize_t j, k
    cdef double best, change
    with nogil:
        for _ in range(sweeps):
            for j in range(coefficients.shape[0]):
                best = best_coordinate(coefficients[j], slopes[j], hessian[j, j], &penalty[j, 0])
                change = best - coefficients[j]
                if change:
                    coefficients[j] = best
                    for k in range(coefficients.shape[0]):
                        slopes[k] += change * hessian[j, k]


def pin(double[:, ::1] factor, Py_ssize_t j):
    """Uncouple variable `j` in an upper Cholesky factor, by rotating its row into the rest."""
    cdef double[::1] row = factor[j].copy()
    cdef Py_ssize_t i, k
    cdef double length, cosine, sine, kept
    factor[j, :] = 0
    factor[:, j] = 0
    factor[j, j] = 1
    with nogil:
        for i in range(j + 1, row.shape[0]):
            length = hypot(factor[i, i], row[i])
            cosine, sine = factor[i, i] / length, row[i] / length
            for k in range(i, row.shape[0]):
                kept = factor[i, k]
                factor[i, k] = cosine * kept + sine * row[k]
                row[k] = cosine * row[k] - sine * kept
