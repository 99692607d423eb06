# Newton's method on one lane of a few columns, where Python's own time would be nearly all the
# time. Part of _core.pyx.

from libc.math cimport INFINITY

import numpy as np


cdef bint solve_in_place(double[:, ::1] A, double* b, Py_ssize_t size) noexcept nogil:
    """Gaussian elimination on an upper triangle. Fails where a pivot has lost half its digits."""
    cdef Py_ssize_t i, j, k
    cdef double share
    for i in range(size):
        if not A[i, i] > 1e-8 * A[size, i]:
            return False
        for j in range(i + 1, size):
            share = A[i, j] / A[i, i]
            b[j] -= share * b[i]
            for k in range(j, size):
                A[j, k] -= share * A[i, k]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            b[i] -= A[i, k] * b[k]
        b[i] /= A[i, i]
    return True


def newton_steps(
    block, double C, double ridge, Py_ssize_t size, double[:, ::1] coefficients, double enough
):
    """Take full steps on the first `size` coefficients, for as long as each is a good one.

    Returns the objective and the relative decrement at each point, and whether the last step began
    at a decrement below `enough`.
    """
    cdef Py_ssize_t i, j, last = coefficients.shape[0] - 1
    cdef double[:, ::1] totals = np.empty((3, 1)), A = np.empty((size + 1, size))
    cdef double[:, ::1] gradient = np.empty((last + 1, 1)), stored = np.empty((block.n_rows, 1))
    cdef double[:, :, ::1] half = np.empty((last + 1, last + 1, 1))
    cdef double[::1] step = np.zeros(last + 1)
    cdef double objective, needed = INFINITY, decrement
    records = []
    while True:
        totals[:], gradient[:], half[:] = 0, 0, 0
        evaluate(block, C, coefficients, totals, gradient, stored=stored)
        objective, decrement = totals[0, 0], 0
        for j in range(last):
            objective += 0.5 * ridge * coefficients[j, 0] * coefficients[j, 0]
            gradient[j, 0] += ridge * coefficients[j, 0]
        if not objective <= needed:
            for j in range(size):
                coefficients[j, 0] += step[j]
            return records, False
        add_gram(block.matrix, 1, stored, half)
        for i in range(size):
            for j in range(i, size):
                A[i, j] = half[i, j, 0] + half[j, i, 0]
            A[i, i] += ridge * (i < last)
            A[size, i], step[i] = A[i, i], gradient[i, 0]
        if not solve_in_place(A, &step[0], size):
            return records + [(objective, 1.0)], False
        for j in range(size):
            coefficients[j, 0] -= step[j]
            decrement += step[j] * gradient[j, 0]
        records.append((objective, decrement / objective))
        if decrement <= enough * objective:
            return records, True
        needed = objective - 0.25 * decrement
