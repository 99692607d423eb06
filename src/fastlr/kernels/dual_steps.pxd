# One row's step of dual coordinate descent (Yu, Huang and Lin 2011), in the logit of its dual.
#
# The row holds logits t and residuals R = c·(p(t) − y), and the model gives it margins z. With q
# its squared norm, the step solves t + q·(R(t) − R_old) = z by Newton's method.

from libc.math cimport fabs, log
from libc.stdint cimport uint8_t

from fastlr.kernels.elementary cimport add_to, largest, total
from fastlr.kernels.loss cimport tail

cdef struct DualRow:
    Py_ssize_t lanes
    double c
    double q
    double* margins  # z on entry; on return, the change in residuals
    double* logits
    double* residuals
    double* gap  # running estimates for each lane, added to
    double* objective
    double* spare  # 4 × lanes, for softmax

cdef enum:
    MOST_STEPS = 60
    MOST_LANES = 32  # of independent labels, whose working numbers live on the stack


cdef inline bint is_rough(double step) noexcept nogil:
    """A Newton step under 0.3 leaves an error under a sixth of itself, which later epochs mend."""
    return fabs(step) > 0.3


cdef inline void logistic_step(
    DualRow row, const uint8_t* targets, Py_ssize_t lanes
) noexcept nogil:
    """Each lane is mirrored so that its root lies at t <= 0, where the equation is convex."""
    cdef double side[MOST_LANES]
    cdef double mirror[MOST_LANES]
    cdef double t[MOST_LANES]
    cdef double a[MOST_LANES]
    cdef double aim[MOST_LANES]
    cdef double* z = row.margins
    cdef double* logits = row.logits
    cdef double* residuals = row.residuals
    cdef double q = row.q * row.c, inverse = 1.0 / row.c
    cdef double miss, level, moved, e, c = row.c
    cdef Py_ssize_t k, rough
    for k in range(lanes):
        side[k] = 1 - 2 * <int> targets[k]
    for k in range(lanes):
        miss = fabs(residuals[k]) * inverse
        level = side[k] * z[k] + q * miss
        mirror[k] = 1.0 if level > 0.5 * q else 0.0
        aim[k] = q - level if level > 0.5 * q else level
        moved = (1.0 - 2.0 * mirror[k]) * side[k] * logits[k]
        t[k] = min(moved, 0.0)
        a[k] = min(fabs(mirror[k] - miss), 0.5)
    for _ in range(MOST_STEPS):
        rough = 0
        for k in range(lanes):
            moved = t[k] + (aim[k] - t[k] - q * a[k]) / (1.0 + q * a[k] * (1.0 - a[k]))
            moved = min(moved, 0.0)
            e = tail(moved)
            e = e / (1.0 + e)
            # Where q·a is small the equation is all but linear, and even a long step is exact.
            rough += is_rough((moved - t[k]) * min(1.0, 4.0 * q * max(e, a[k])))
            t[k], a[k] = moved, e
        if not rough:
            break
    for k in range(lanes):
        moved = z[k] - logits[k]
        aim[k] = 0.5 * c * a[k] * (1.0 - a[k]) * moved * moved
        a[k] = c * fabs(mirror[k] - a[k])
    add_to(row.gap, aim, lanes)
    for k in range(lanes):
        aim[k] = a[k] * (1.0 - 0.5 * t[k])
        logits[k] = (1.0 - 2.0 * mirror[k]) * side[k] * t[k]
    add_to(row.objective, aim, lanes)
    for k in range(lanes):
        z[k] = side[k] * a[k] - residuals[k]
        residuals[k] = side[k] * a[k]


cdef inline void softmax_step(DualRow row, Py_ssize_t own) noexcept nogil:
    """The Newton system is diagonal plus rank one, so a step is linear in the number of classes."""
    cdef Py_ssize_t k, rough, lanes = row.lanes
    cdef double* p = row.spare
    cdef double* step = row.spare + lanes
    cdef double* one = row.spare + 2 * lanes
    cdef double* other = row.spare + 3 * lanes
    cdef double* t = row.logits
    cdef double* z = row.margins
    cdef double q = row.q * row.c, inverse = 1.0 / row.c
    cdef double level, top, rest, stiff = -log(1.0 + q)
    cdef double rest_before = -row.residuals[own] * inverse
    top, level = largest(t, lanes), z[own] - t[own]
    for k in range(lanes):
        p[k] = row.residuals[k] * inverse
        step[k] = z[k] - t[k] - level
        z[k] -= level + top
        t[k] -= top
    p[own] = max(1.0 - rest_before, 1e-16)
    for k in range(lanes):
        one[k] = p[k] * step[k]
        other[k] = one[k] * step[k]
    level = total(one, lanes)
    row.gap[0] += 0.5 * row.c * (total(other, lanes) - level * level)

    for _ in range(MOST_STEPS):
        for k in range(lanes):
            level = 1.0 / (1.0 + q * p[k])
            one[k] = p[k] * level
            other[k] = one[k] * step[k]
            p[k] = level
        level = total(other, lanes) / total(one, lanes)
        for k in range(lanes):
            # Past `stiff` the exponential takes over, and a linearised rise would overshoot.
            step[k] = min((step[k] - level) * p[k], max(stiff - t[k], 0.0) + 1.5)
            t[k] += step[k]
        top = largest(t, lanes)
        for k in range(lanes):
            t[k] -= top
            p[k] = tail(t[k])
        level, p[own] = p[own], 0
        rest = total(p, lanes)
        p[own] = level
        level = 1.0 / (level + rest)
        rest *= level
        rough = 0
        for k in range(lanes):
            p[k] *= level
            rough += is_rough(step[k] * min(1.0, 4.0 * (q * p[k] + one[k] * q)))
        if not rough:
            break
        for k in range(lanes):
            step[k] = z[k] - t[k] - q * (p[k] - row.residuals[k] * inverse)
        step[own] = z[own] - t[own] - q * (rest_before - rest)

    p[own], level = -rest, t[own]
    for k in range(lanes):
        one[k] = p[k] * fabs(t[k] - level)
        z[k] = row.c * p[k] - row.residuals[k]
        row.residuals[k] = row.c * p[k]
    row.objective[0] += row.c * (rest + 0.5 * total(one, lanes))
