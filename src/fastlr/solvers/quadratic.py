"""Minimise slopes·step + ½·stepᵀ·hessian·step + penalty(now + step), for an explicit Hessian.

`table` holds each variable's l1, l2, lower and upper bound.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from fastlr.kernels import core

# The share by which the diagonal is first raised: duplicate columns make the Hessian singular.
JITTER = 1e-13
SWEEPS_PER_ROUND = 10
MOST_ROUNDS = 50
# Once a round adds less than this share to the step's gain, a fresh Hessian is worth more.
WORTH_A_ROUND = 0.01


def solve_positive(matrix: np.ndarray, ridge: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve (matrix + diag(ridge))·x = right. A variable with no curvature at all stays at 0."""
    diagonal = matrix.diagonal() + ridge
    if not diagonal.all():
        right, diagonal = right * (diagonal > 0), diagonal + (diagonal == 0)
    jitter = JITTER
    while True:
        raised = np.array(matrix, order="F")
        raised.ravel("K")[:: len(raised) + 1] = diagonal * (1 + jitter)
        _, solution, failed = dposv(raised, right, lower=True, overwrite_a=True)
        if not failed or jitter > 1:
            return solution
        jitter *= 100


def smooth_step(
    hessian: np.ndarray, slopes: np.ndarray, now: np.ndarray, table: np.ndarray
) -> np.ndarray:
    return solve_positive(hessian, table[:, 1], -slopes - table[:, 1] * now)


def kinked_step(
    hessian: np.ndarray, slopes: np.ndarray, now: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """Coordinate descent finds which variables rest at zero or a bound; Cholesky solves the rest."""
    hessian, (l1, l2, lower, upper) = np.ascontiguousarray(hessian), table.T
    x, solved, gained = now.copy(), None, 0.0
    for _ in range(MOST_ROUNDS):
        current = slopes + hessian @ (x - now)
        before = gained
        gained = (now - x) @ (slopes + current + l2 * (x + now)) / 2 + l1 @ (abs(now) - abs(x))
        if before and solved is None and gained - before < WORTH_A_ROUND * gained:
            break
        core.gram_sweeps(hessian, table, x, current, SWEEPS_PER_ROUND)
        side = np.sign(x) * (l1 > 0)
        floor = np.where(side > 0, np.maximum(lower, 0), lower)
        ceiling = np.where(side < 0, np.minimum(upper, 0), upper)
        free = (floor < x) & (x < ceiling) & ((x != 0) | (l1 == 0))
        pattern = np.where(free, side, 2)
        if not free.any() or np.array_equal(pattern, solved):
            break
        downhill = -(current + l2 * x + l1 * side)[free]
        block = hessian[np.ix_(free, free)]
        x[free], whole = _walk(block, l2[free], downhill, x[free], floor[free], ceiling[free])
        solved = pattern if whole else None
    return x - now


def _walk(
    hessian: np.ndarray,
    ridge: np.ndarray,
    downhill: np.ndarray,
    x: np.ndarray,
    floor: np.ndarray,
    ceiling: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """The best of a few points along Newton's step, clipped to the box; and whether it all fits."""
    step = solve_positive(hessian, ridge, downhill)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        room = np.where(step == 0, np.inf, (np.where(step > 0, ceiling, floor) - x) / step)
    if room.min() >= 1:
        return np.clip(x + step, floor, ceiling), True
    walls = np.sort(room[room < 1])
    sizes = np.append(walls[np.geomspace(1, len(walls), 8).astype(int) - 1], 1.0)[:, None]
    trials = np.where(sizes >= room, np.where(step > 0, ceiling, floor), x + sizes * step)
    moves = trials - x
    values = ((0.5 * (moves @ hessian + ridge * moves) - downhill) * moves).sum(axis=1)
    return trials[values.argmin()], False
