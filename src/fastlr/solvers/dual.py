"""Dual coordinate descent for L2 (Yu, Huang and Lin 2011), with an exact intercept.

The intercept's constraint, that the residuals sum to zero, is held by an augmented Lagrangian.
Epochs track only the change in the coefficients since the last certificate, in float32. Each
certificate rebuilds the coefficients from the duals in float64, so rounding never accumulates.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastlr import threads
from fastlr.design import WORK_PER_BLOCK, MemoryDesign
from fastlr.kernels import core
from fastlr.problem import GAP_FLOOR, Problem
from fastlr.solvers.descent import best_intercepts
from fastlr.solvers.progress import Progress

# The augmented term's weight over the mean squared norm: more would slow every row's step.
AUGMENTATION = 0.03
# Each row's curvature is understated by this factor, with one copy and with two. Such
# over-relaxation saves a fifth of the epochs; below 0.5 it would diverge.
CAUTION = {1: 0.7, 2: 0.9}
# float32 holds about this much improvement of the gap between two certificates.
FLOAT32_REACH = 1e-9
# This gap is a difference of two sums over the rows, and so is known less finely than the primal's.
DUAL_GAP_FLOOR = 8 * GAP_FLOOR
AT_THE_LABELS = 12  # a logit that leaves a residual of 1e-5
# Short rows are shuffled in runs of neighbours, which memory delivers sooner than single rows.
# Long runs would cost epochs on data sorted by label.
ENTRIES_PER_RUN, LONGEST_RUN, FEWEST_RUNS = 100, 6, 5000
MOST_EPOCHS = 40  # between two certificates
# Two copies of the coefficients are averaged up to this often in an epoch, so long as each round
# visits several entries per column.
MOST_MERGES, ENTRIES_PER_MERGE = 4, 2.5


@dataclass
class Duals:
    """What the kernel reads and writes. The large arrays are rows × lanes."""

    rows: np.ndarray  # those with weight
    rho: float
    copies: int
    logits: np.ndarray
    residuals: np.ndarray  # C·weight·(p(logits) − y)
    margins: np.ndarray  # at the last certificate

    @property
    def caution(self) -> float:
        return CAUTION[self.copies]


def solve(
    problem: Problem, start: np.ndarray, progress: Progress, patience: float = np.inf
) -> np.ndarray:
    """Hands over once it seems that more than `patience` further epochs are needed."""
    solver = _Solver(problem, start, progress)
    while not progress.finished:
        hopeful = solver.run_epochs(patience)
        if not np.isfinite(solver.duals.logits.sum()):  # float32 overflowed
            break
        gap = solver.certify()
        progress.advance(solver.objective, gap)
        if not hopeful:
            break
    return solver.best


class _Solver:
    def __init__(self, problem: Problem, start: np.ndarray, progress: Progress) -> None:
        assert isinstance(problem.design, MemoryDesign)
        self.problem, self.design, self.progress = problem, problem.design, progress
        block, shape = self.design.block, self.design.shape
        self.random = np.random.default_rng(progress.seed)
        rows = np.arange(shape.n_rows) if block.weights is None else np.flatnonzero(block.weights)
        norms = block.matrix.norms
        rho = AUGMENTATION * (float(norms[rows].mean()) or 1.0) * problem.fit_intercept
        self.merges = min(MOST_MERGES, int(shape.nnz / ENTRIES_PER_MERGE / max(shape.n_columns, 1)))
        parallel = self.merges and threads.count(self.design.n_jobs, shape.work / 4) > 1
        by_row = (np.empty((shape.n_rows, shape.n_lanes)) for _ in range(3))
        self.duals = Duals(rows, rho, 2 if parallel else 1, *by_row)
        # The best coefficients and the best bound so far. Duals at the labels give the bound 0.
        self.best, self.dual = start, np.zeros(progress.size)
        gap = (
            self._start_warm(start)
            if np.vdot(start[:-1], start[:-1])
            else self._start_cold(start[-1])
        )
        progress.start(self.objective, gap)

    def _start_cold(self, intercepts: np.ndarray) -> np.ndarray:
        """Duals all but at the labels, which stand for zero coefficients. Returns the gap."""
        block, duals = self.design.block, self.duals
        duals.margins[:] = intercepts if block.offsets is None else intercepts + block.offsets
        self.objective = self._loss(duals.margins)
        stiffness = block.weigh(self.problem.C * (block.matrix.norms + duals.rho)[:, None])
        distance = AT_THE_LABELS + np.log1p(stiffness)
        if block.softmax:
            duals.logits[:] = -distance
            duals.logits[np.arange(len(distance)), block.targets] = 0
        else:
            np.multiply(block.targets, 2 * distance, out=duals.logits)
            duals.logits -= distance
        self._loss(duals.logits, duals.residuals)
        return np.ones_like(self.objective)

    def _start_warm(self, start: np.ndarray) -> np.ndarray:
        """Duals at the predictions of `start`. Returns the gap."""
        block, W = self.design.block, start[:-1]
        self.duals.logits = block.matrix.margins(start, block.offsets)
        self.objective = self._loss(self.duals.logits) + 0.5 * self.problem.dots(W, W)
        return self.certify()

    def run_epochs(self, patience: float) -> bool:
        """Go on until the running estimate promises the target. Returns whether there is hope."""
        shape, progress = self.design.shape, self.progress
        target = max(progress.target, FLOAT32_REACH * float(progress.gap.max()), DUAL_GAP_FLOOR)
        changes = np.zeros((self.duals.copies, shape.n_columns + 1, shape.n_lanes), np.float32)
        intercept, gaps = np.zeros((2, shape.n_lanes)), []
        for _ in range(min(MOST_EPOCHS, progress.max_iter or MOST_EPOCHS)):
            gap, objective = self._epoch(changes, intercept)[:, : progress.size]
            gaps.append(float((gap / objective)[progress.pending].max()))
            if not 0 < gaps[-1] < np.inf:
                return gaps[-1] == 0
            if len(gaps) < 2:
                continue
            # An epoch's estimate is of the gap about one epoch before its end.
            if gaps[-1] * min(gaps[-1] / gaps[-2], 1) <= target:
                break
            if len(gaps) >= 5:
                rate = np.log(gaps[-4] / gaps[-1]) / 3
                if np.log(gaps[-1] / target) > patience * max(rate, 1e-9):
                    return False
        return True

    def _epoch(self, changes: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """Visit the rows in a fresh order, on one thread or on two whose copies are averaged."""
        duals, copies = self.duals, self.duals.copies
        order = self._shuffled()
        rounds = max(self.merges * (copies - 1), int(self.design.shape.work / WORK_PER_BLOCK), 1)
        parts = [order[span] for span in threads.spans(len(order), rounds * copies)]
        sweep = partial(core.dual_sweep, self.design.block, self.problem.C, duals)
        flat, total = changes.reshape(copies, -1), np.zeros(intercept.shape)
        halves = threads.spans(flat.shape[1], threads.count(copies, flat.size))
        for first in range(0, len(parts), copies):
            intercepts = np.array([intercept] * copies)
            estimates: Any = np.empty(intercepts.shape)
            shares = zip(parts[first : first + copies], changes, intercepts, estimates, strict=True)
            threads.run(lambda share: sweep(*share), shares, copies)
            if copies > 1:
                threads.run(lambda half: core.average(*flat[:, half]), halves, copies)
            intercept[:] = intercepts.mean(axis=0)
            total += estimates.sum(axis=0)
        return total

    def _shuffled(self) -> np.ndarray:
        rows = self.duals.rows
        entries = self.design.shape.nnz // self.design.shape.n_rows + 1
        run = max(1, min(ENTRIES_PER_RUN // entries, LONGEST_RUN, len(rows) // FEWEST_RUNS))
        skipped = int(self.random.integers(run))  # so that runs differ from epoch to epoch
        runs = rows[skipped : skipped + (len(rows) - skipped) // run * run].reshape(-1, run)
        shuffled = runs.take(self.random.permutation(len(runs)), axis=0).ravel()
        return np.concatenate([rows[:skipped], shuffled, rows[skipped + runs.size :]])

    def certify(self) -> np.ndarray:
        """Make the duals feasible and rebuild the coefficients from them. Returns the true gap."""
        problem, duals, block = self.problem, self.duals, self.design.block
        self._centre(duals.logits)
        # A row's entropy is its loss at its own logits, less residuals · logits.
        entropy = self._loss(duals.logits, duals.residuals)
        relative = duals.logits if block.offsets is None else duals.logits - block.offsets
        entropy -= problem.dots(duals.residuals, relative)
        coefficients = self.design.transposed_product(-duals.residuals)
        coefficients[-1] = self.best[-1]
        half_norm = 0.5 * problem.dots(coefficients[:-1], coefficients[:-1])
        duals.margins = block.matrix.margins(coefficients, block.offsets)
        shift, loss = self._centre(duals.margins)
        coefficients[-1] += shift
        objective = half_norm + (self._loss(duals.margins) if loss is None else loss)
        better = objective < self.objective
        self.best = coefficients if better.all() else np.where(better, coefficients, self.best)
        self.objective = np.where(better, objective, self.objective)
        self.dual = np.fmax(self.dual, entropy - half_norm)
        return np.maximum(1 - self.dual / self.objective, 0) + DUAL_GAP_FLOOR

    def _centre(self, margins: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | None]:
        """Shift margins so that their residuals sum to zero; returns the shift and the loss."""
        if not self.problem.fit_intercept:
            return 0.0, None
        shift, loss = best_intercepts(self.design.with_margins(margins), self.problem.C)
        margins += shift
        return shift, loss

    def _loss(self, margins: np.ndarray, residuals: np.ndarray | None = None) -> np.ndarray:
        block, zero = self.design.block.with_margins(margins), np.zeros((1, margins.shape[1]))

        def evaluate(rows: slice) -> np.ndarray:
            totals, out = (
                np.zeros((3, block.n_lanes)),
                None if residuals is None else residuals[rows],
            )
            core.evaluate(block[rows], self.problem.C, zero, totals, residuals=out)
            return totals[0]

        return self.problem.merge(np.sum(block.matrix.each(evaluate, 40 * block.n_lanes), axis=0))
