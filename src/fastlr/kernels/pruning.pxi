# Softmax's Hessian on dense float32 rows, without the classes that a row has all but ruled out.
# Part of _core.pyx.

from libc.stdint cimport int32_t

import numpy as np


cdef inline float narrow_dot(const float* a, const float* b, Py_ssize_t length) noexcept nogil:
    cdef float strands[32]
    cdef float rest = 0
    cdef Py_ssize_t e = 0, k
    for k in range(32):
        strands[k] = 0
    while e + 32 <= length:
        for k in range(32):
            strands[k] += a[e + k] * b[e + k]
        e += 32
    for k in range(8):
        strands[k] += strands[k + 8] + strands[k + 16] + strands[k + 24]
    for k in range(e, length):
        rest += a[k] * b[k]
    for k in range(4):
        rest += strands[k] + strands[k + 4]
    return rest


def prune(
    const double[:, ::1] p, const double[::1] costs, const double[::1] least, float[:, ::1] out
):
    """out = cost·p where that reaches the class's `least`, or else 0. Returns the counts."""
    cdef int32_t[::1] counts = np.empty(p.shape[0], np.int32)
    cdef Py_ssize_t i, k, lanes = p.shape[1]
    cdef int32_t kept
    cdef double c
    with nogil:
        for i in range(p.shape[0]):
            kept, c = 0, costs[i]
            for k in range(lanes):
                out[i, k] = <float> (c * p[i, k] if c * p[i, k] >= least[k] else 0.0)
            for k in range(lanes):
                kept += out[i, k] > 0
            counts[i] = kept if kept > 1 else 0
            if kept == 1:  # a class alone has nothing to lose to
                for k in range(lanes):
                    out[i, k] = 0
    return np.asarray(counts)


def centre_rows(const float[:, ::1] masses, const float[::1] inverses, float[:, ::1] change):
    """Multiply each row's change of margins by diag(m) − m·mᵀ/Σm, where `inverses` are 1/Σm."""
    cdef Py_ssize_t i, k, lanes = change.shape[1]
    cdef float mean
    with nogil:
        for i in range(change.shape[0]):
            mean = narrow_dot(&masses[i, 0], &change[i, 0], lanes) * inverses[i]
            for k in range(lanes):
                change[i, k] = masses[i, k] * (change[i, k] - mean)


def add_pruned_product(
    const float[:, ::1] X, cells, const float[:, ::1] direction, float[:, ::1] out
):
    """out += Hessian·direction, for the masses in the sparse `cells`. Both are transposed."""
    cdef Matrix masses = open_matrix(cells)
    cdef const int32_t* lanes
    cdef const float* mass
    cdef const float* x
    cdef float* line
    cdef double[::1] change = np.empty(direction.shape[0])
    cdef double mean, whole
    cdef float factor
    cdef Py_ssize_t i, j, k, count, width = X.shape[1]
    with nogil:
        for i in range(X.shape[0]):
            count, mean, whole = masses.indptr[i + 1] - masses.indptr[i], 0, 0
            lanes = <const int32_t*> masses.indices + masses.indptr[i]
            mass, x = <const float*> masses.values + masses.indptr[i], &X[i, 0]
            for k in range(count):
                change[k] = narrow_dot(x, &direction[lanes[k], 0], width)
                change[k] += direction[lanes[k], width]
                mean, whole = mean + mass[k] * change[k], whole + mass[k]
            for k in range(count):
                factor, line = <float> (mass[k] * (change[k] - mean / whole)), &out[lanes[k], 0]
                line[width] += factor
                for j in range(width):
                    line[j] += factor * x[j]
