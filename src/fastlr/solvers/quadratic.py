"""Minimise slopes·step + ½·stepᵀ·hessian·step + penalty(now + step), for an explicit Hessian."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import qr
from scipy.linalg.lapack import dpotrf, dpotrs

from fastlr.kernels import core
from fastlr.objective.penalty import L1, L2

# The share by which the diagonal is first raised: duplicate columns make the Hessian singular.
JITTER = 1e-13
# Eigenvalues of the Hessian with a unit diagonal: those that its rounding has blurred, and those
# that are the data's own rounding, as if columns were copies.
BLURRED, NULL = 1e-10, 1e-23
SWEEPS_PER_ROUND = 10
MOST_ROUNDS = 50
# Once a round adds less than this share to the step's gain, a fresh Hessian is worth more.
WORTH_A_ROUND = 0.01
# Sweeps that add less than this share found no variable to release.
SOLVED = 1e-14


class Quadratic:
    """`table` is the penalty's, with a row for each variable."""

    def __init__(self, hessian: np.ndarray, table: np.ndarray) -> None:
        self.hessian, self.table, self.ridge = hessian, table, table[:, L2]
        self.diagonal = hessian.diagonal() + self.ridge
        if not self.diagonal.all():  # a variable that nothing depends on
            self.diagonal += self.diagonal == 0
        self.jitter = JITTER
        self.root: np.ndarray | None = None  # if there is one, rootᵀ·root is hessian + ridge

    def sharpen(self, product: Callable[[np.ndarray], np.ndarray]) -> None:
        """Find a root, by measuring the blurred directions again with the Hessian's `product`.

        Forming the Hessian squares the condition number, and so loses the difference of two
        timestamps. A product takes that difference row by row, before anything is squared.
        """
        scale = np.sqrt(self.diagonal)[:, None]
        sizes, axes = np.linalg.eigh((self.hessian + np.diag(self.ridge)) / scale / scale.T)
        weak = sizes < BLURRED
        blurred, roots = axes[:, weak], np.sqrt(sizes[~weak, None])
        images = [product(axis) + self.ridge * axis for axis in (blurred / scale).T]
        image = np.reshape(images, blurred.T.shape).T / scale
        coupling = axes[:, ~weak].T @ image / roots
        rest, turn = np.linalg.eigh(blurred.T @ image - coupling.T @ coupling)
        upper = roots * axes[:, ~weak].T + coupling @ blurred.T
        # Along copies only rounding pulls, and is held back; but L1 must be free to reach a wall.
        least = NULL if self.table[:, L1].any() else JITTER
        lower = np.sqrt(np.where(rest > NULL, rest, least))[:, None] * (blurred @ turn).T
        self.root = np.vstack([upper, lower]) * scale.T

    def times(self, move: np.ndarray) -> np.ndarray:
        if self.root is None:
            return self.hessian @ move + self.ridge * move
        return self.root.T @ (self.root @ move)

    def factor(self, free: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The lower Cholesky factor for some variables, their diagonal raised just enough."""
        if self.root is not None:
            columns = self.root[:, free]
            return np.asfortranarray(
                qr(columns, mode="r", check_finite=False)[0][: columns.shape[1]].T
            )
        while True:
            raised = np.array(self.hessian[free][:, free].T, order="F")
            raised.ravel("K")[:: len(raised) + 1] = self.diagonal[free] * (1 + self.jitter)
            factor, failed = dpotrf(raised, lower=True, overwrite_a=True)
            if not failed or self.jitter > 1:
                return factor
            self.jitter *= 100

    def smooth_step(self, slopes: np.ndarray, now: np.ndarray) -> np.ndarray:
        return dpotrs(self.factor(), -slopes - self.ridge * now, lower=True)[0]

    def kinked_step(self, slopes: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Sweeps find the variables that rest at zero or a bound; Cholesky solves for the rest."""
        hessian, (l1, l2, lower, upper) = np.ascontiguousarray(self.hessian), self.table.T
        slopes = slopes + l2 * now

        def gain(x: np.ndarray) -> float:
            move = x - now
            return -move @ (slopes + 0.5 * self.times(move)) - l1 @ (abs(x) - abs(now))

        x, gained = now.copy(), 0.0
        for _ in range(MOST_ROUNDS):
            current = slopes + self.times(x - now) - l2 * x
            core.gram_sweeps(hessian, self.table, x, current, SWEEPS_PER_ROUND)
            before, gained = gained, gain(x)
            side = np.sign(x) * (l1 > 0)
            floor = np.where(side > 0, np.maximum(lower, 0), lower)
            ceiling = np.where(side < 0, np.minimum(upper, 0), upper)
            free = (floor < x) & (x < ceiling) & ((x != 0) | (l1 == 0))
            if not free.any() or (before and gained - before <= SOLVED * abs(gained)):
                break
            downhill, walked = -(current + l2 * x + l1 * side)[free], x.copy()
            walked[free] = _walk(self.factor(free), downhill, x[free], floor[free], ceiling[free])
            if (reached := gain(walked)) <= gained:
                break
            x, gained = walked, reached
            if before and gained - before <= WORTH_A_ROUND * gained:
                break
        return x - now


def _walk(
    factor: np.ndarray, downhill: np.ndarray, x: np.ndarray, floor: np.ndarray, ceiling: np.ndarray
) -> np.ndarray:
    """Follow Newton's step, pinning each variable where it meets its wall, until the rest fit."""
    for _ in range(len(x)):
        step = dpotrs(factor, downhill, lower=True)[0]
        walls = np.where(step > 0, ceiling, floor)
        room = np.divide(walls - x, step, out=np.full(len(x), np.inf), where=abs(step) > 1e-200)
        j = room.argmin()
        x = np.clip(x + min(room[j], 1) * step, floor, ceiling)
        if room[j] >= 1:
            break
        downhill = downhill * (1 - room[j])
        x[j], downhill[j] = walls[j], 0
        core.pin(factor.T, j)
    return x
