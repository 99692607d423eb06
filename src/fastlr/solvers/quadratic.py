"""Minimise slopes·step + ½·stepᵀ·hessian·step + penalty(now + step), for an explicit Hessian.

`table` holds each variable's l1, l2, lower and upper bound.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from fastlr.kernels import core
from fastlr.objective.penalty import L2

# The share by which the diagonal is first raised: duplicate columns make the Hessian singular.
JITTER = 1e-13
WALKING_JITTER = 1e-12  # higher, since downdates cancel digits
SWEEPS_PER_ROUND = 10
MOST_ROUNDS = 50
# Once a round adds less than this share to the step's gain, a fresh Hessian is worth more.
WORTH_A_ROUND = 0.01
# Sweeps that add less than this share found no variable to release.
SOLVED = 1e-14


def factorise(matrix: np.ndarray, ridge: np.ndarray, jitter: float = JITTER) -> np.ndarray:
    """The lower Cholesky factor of matrix + diag(ridge), its diagonal raised just enough."""
    diagonal = matrix.diagonal() + ridge
    if not diagonal.all():  # a variable that nothing depends on
        diagonal += diagonal == 0
    while True:
        raised = np.array(matrix, order="F")
        raised.ravel("K")[:: len(raised) + 1] = diagonal * (1 + jitter)
        factor, failed = dpotrf(raised, lower=True, overwrite_a=True)
        if not failed or jitter > 1:
            return factor
        jitter *= 100


def smooth_step(
    hessian: np.ndarray, slopes: np.ndarray, now: np.ndarray, table: np.ndarray
) -> np.ndarray:
    return dpotrs(factorise(hessian, table[:, L2]), -slopes - table[:, L2] * now, lower=True)[0]


def kinked_step(
    hessian: np.ndarray, slopes: np.ndarray, now: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """Sweeps find the variables that rest at zero or a bound; Cholesky solves for the others."""
    hessian, (l1, l2, lower, upper) = np.ascontiguousarray(hessian), table.T

    def gain(x: np.ndarray) -> float:
        move = x - now
        smooth = move @ (slopes + 0.5 * (hessian @ move + l2 * (x + now)))
        return -smooth - l1 @ (abs(x) - abs(now))

    x, gained = now.copy(), 0.0
    for _ in range(MOST_ROUNDS):
        current = slopes + hessian @ (x - now)
        core.gram_sweeps(hessian, table, x, current, SWEEPS_PER_ROUND)
        before, gained = gained, gain(x)
        side = np.sign(x) * (l1 > 0)
        floor = np.where(side > 0, np.maximum(lower, 0), lower)
        ceiling = np.where(side < 0, np.minimum(upper, 0), upper)
        free = (floor < x) & (x < ceiling) & ((x != 0) | (l1 == 0))
        if not free.any() or (before and gained - before <= SOLVED * abs(gained)):
            break
        downhill = -(current + l2 * x + l1 * side)[free]
        block, walked = hessian[np.ix_(free, free)], x.copy()
        walked[free] = _walk(block, l2[free], downhill, x[free], floor[free], ceiling[free])
        if (reached := gain(walked)) <= gained:
            break
        x, gained = walked, reached
        if before and gained - before <= WORTH_A_ROUND * gained:
            break
    return x - now


def _walk(
    hessian: np.ndarray,
    ridge: np.ndarray,
    downhill: np.ndarray,
    x: np.ndarray,
    floor: np.ndarray,
    ceiling: np.ndarray,
) -> np.ndarray:
    """Follow Newton's step, pinning each variable where it meets its wall, until the rest fit.

    A pin is a rank-one downdate of the inverse, so one factorisation serves them all.
    """
    factor = factorise(hessian, ridge, WALKING_JITTER)
    step = dpotrs(factor, downhill, lower=True)[0]
    pins, pinned = np.empty(hessian.shape), np.zeros(len(x), bool)
    for count in range(len(x)):
        walls = np.where(step > 0, ceiling, floor)
        room = np.divide(walls - x, step, out=np.full(len(x), np.inf), where=abs(step) > 1e-200)
        j = room.argmin()
        x = np.clip(x + min(room[j], 1) * step, floor, ceiling)
        if room[j] >= 1:
            break
        x[j], pinned[j] = walls[j], True
        column = dpotrs(factor, np.eye(1, len(x), j)[0], lower=True)[0]
        column -= pins[:count, j] @ pins[:count]
        if not column[j] > 0:
            break
        pins[count] = column / np.sqrt(column[j])
        step = np.where(pinned, 0, (1 - room[j]) * (step - column * (step[j] / column[j])))
    return x
