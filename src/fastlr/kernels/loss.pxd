# The two losses and their derivatives, on small buffers of rows × lanes margins.

from libc.math cimport fabs, log1p
from libc.stdint cimport int32_t, uint8_t

from fastlr.kernels.elementary cimport exp_negative, largest, log1p_unit, total

cdef struct Labels:
    Py_ssize_t lanes
    const uint8_t* targets  # rows × lanes of 0 or 1, for independent lanes; or NULL
    const int32_t* classes  # each row's lane, for softmax; or NULL
    const double* weights  # or NULL
    const double* cell_weights  # rows × lanes that multiply `weights`, or NULL
    const double* offsets  # rows × lanes, or NULL
    double C

# Each is rows × lanes, and all but `stored` carry the factor C·weight.
cdef struct Terms:
    double* loss
    double* odds  # of being wrong: they bound what scaling a dual point costs
    double* residual  # p − y
    double* curvature  # p·(1 − p)
    double* stored  # what a Hessian product needs: `curvature` again, or softmax's p


cdef inline double cost(const Labels* y, Py_ssize_t i) noexcept nogil:
    return y.C * y.weights[i] if y.weights else y.C


cdef inline double tail(double x) noexcept nogil:
    """exp(x) for x <= 0, stopping where products with it would turn subnormal and slow."""
    return exp_negative(-500.0 if x < -500.0 else x)


cdef inline void logistic_terms(
    const Labels* y, Py_ssize_t first, Py_ssize_t count, const double* margins, Terms out
) noexcept nogil:
    cdef Py_ssize_t i, k, size = count * y.lanes
    cdef const uint8_t* targets = y.targets + first * y.lanes
    cdef double e, share, against, c
    # The output buffers hold the inputs at first: loops over few arrays vectorise more readily.
    if y.lanes == 1:
        for i in range(count):
            out.curvature[i] = cost(y, first + i)
    else:
        for i in range(count):
            c = cost(y, first + i)
            for k in range(y.lanes):
                out.curvature[i * y.lanes + k] = c
    if y.cell_weights:
        for k in range(size):
            out.curvature[k] *= y.cell_weights[first * y.lanes + k]
    for k in range(size):
        out.residual[k] = 1 - 2 * <int> targets[k]
    for k in range(size):
        out.stored[k] = tail(-fabs(margins[k]))
    for k in range(size):
        out.odds[k] = out.residual[k] * margins[k]
    for k in range(size):
        out.loss[k] = out.curvature[k] * (log1p_unit(out.stored[k]) + max(out.odds[k], 0.0))
    for k in range(size):
        e, c, against = out.stored[k], out.curvature[k], out.odds[k]
        share = 1.0 / (1.0 + e)
        out.residual[k] *= c * share * (1.0 if against > 0 else e)
        out.odds[k] = c * (1.0 / e if against > 0 else e)
        out.curvature[k] = out.stored[k] = c * e * share * share


cdef inline void softmax_terms(
    const Labels* y, Py_ssize_t first, Py_ssize_t count, const double* margins, Terms out
) noexcept nogil:
    cdef Py_ssize_t i, k, at, own, lanes = y.lanes
    cdef double top, c, mine, others, share, behind
    for i in range(count):
        top = largest(margins + i * lanes, lanes)
        for k in range(i * lanes, (i + 1) * lanes):
            out.residual[k] = margins[k] - top
    for k in range(count * lanes):
        out.stored[k] = tail(out.residual[k])
        out.loss[k] = out.odds[k] = 0
    for i in range(count):
        at = i * lanes
        own = at + y.classes[first + i]
        c, mine, behind = cost(y, first + i), out.stored[own], -out.residual[own]
        # The other classes are summed apart: 1 − p would lose a confident row's digits.
        out.stored[own] = 0
        others = total(out.stored + at, lanes)
        out.stored[own] = mine
        share = 1.0 / (mine + others)
        for k in range(at, at + lanes):
            out.stored[k] *= share
            out.residual[k] = c * out.stored[k]
            out.curvature[k] = out.residual[k] * (1.0 - out.stored[k])
        out.residual[own] = -c * others * share
        out.curvature[own] = -out.residual[own] * out.stored[own]
        out.loss[at] = c * (behind + log1p(others + (mine - 1.0)))
        out.odds[at] = c * others / mine


cdef inline void apply_curvature(
    const Labels* y, Py_ssize_t first, Py_ssize_t count, const double* stored, double* change
) noexcept nogil:
    """Multiply each row's change of margins by that row's Hessian, in place."""
    cdef Py_ssize_t i, k, lanes = y.lanes
    cdef double own, mean, c
    cdef double* u
    cdef const double* p
    if y.targets:
        for k in range(count * lanes):
            change[k] *= stored[k]
        return
    for i in range(count):
        u, p = change + i * lanes, stored + i * lanes
        own, c = u[y.classes[first + i]], cost(y, first + i)
        for k in range(lanes):
            u[k] = p[k] * (u[k] - own)
        mean = total(u, lanes)
        for k in range(lanes):
            u[k] = c * (u[k] - p[k] * mean)
