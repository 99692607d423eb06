"""The dual method's iterate, and the certificate that is drawn from it.

The intercept's constraint, that the residuals sum to zero, is held by an augmented Lagrangian.
Epochs track only the change in the coefficients, in float32. Certificates are in float64.
"""

from functools import partial

import numpy as np

from fastlr.data.design import WORK_PER_BLOCK
from fastlr.kernels import core
from fastlr.objective.penalty import dots
from fastlr.objective.problem import GAP_FLOOR, Problem
from fastlr.solvers.descent import best_intercepts
from fastlr.support import threads

# The augmented term's weight over the mean squared norm: more would slow every row's step.
AUGMENTATION = 0.05
# The least that weight times the intercept's curvature should be, or rare labels' intercepts lag.
INTERCEPT_PULL = 10
# Each row's curvature is understated by this factor, with one copy and with two. Such
# over-relaxation saves a fifth of the epochs; below 0.5 it would diverge.
RELAXATION = {1: 0.7, 2: 0.9}
# This gap is a difference of two sums over the rows, and so is known less finely than the primal's.
DUAL_GAP_FLOOR = 8 * GAP_FLOOR
AT_THE_LABELS = 12  # a logit that leaves a residual of 1e-5
# Short rows are shuffled in runs of neighbours, which memory delivers sooner than single rows.
# Long runs would cost epochs on data sorted by label.
ENTRIES_PER_RUN, LONGEST_RUN, FEWEST_RUNS = 100, 6, 5000
# Two copies of the coefficients are averaged up to this often in an epoch, so long as each round
# visits several entries per column.
MOST_MERGES, ENTRIES_PER_MERGE = 4, 2.5
# The fewest lanes whose walk along the rows is worth making apart from the others'.
LANES_PER_SLAB = 8


class Duals:
    """The iteration's state, which the kernel reads and writes."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design, self.block = problem, problem.memory, problem.memory.block
        shape, weights = self.design.shape, self.block.weights
        self.random = np.random.default_rng(problem.seed)
        self.rows = np.arange(shape.n_rows) if weights is None else np.flatnonzero(weights)
        self.rho = self._augmentation() if problem.fit_intercept else 0.0
        self.merges = min(MOST_MERGES, int(shape.nnz / ENTRIES_PER_MERGE / max(shape.n_columns, 1)))
        parallel = self.merges and threads.count(self.design.n_jobs, shape.work / 4) > 1
        self.copies = 2 if parallel else 1
        self.relaxation = RELAXATION[self.copies]
        # Residuals are C·weight·(p(logits) − y).
        self.logits, self.residuals = (np.empty((shape.n_rows, shape.n_lanes)) for _ in range(2))

    def _augmentation(self) -> float:
        """The augmented term's weight, which acts as one more column's squared value."""
        norm = float(self.block.matrix.norms[self.rows].mean()) or 1.0
        positive, negative = self.design.label_weights
        cost = self.problem.C * (positive + negative).max()
        curvature = cost * (positive * negative / (positive + negative) ** 2).min()
        harmless = 0.1 * max(norm, len(self.rows) / cost)
        return max(AUGMENTATION * norm, min(INTERCEPT_PULL / curvature, harmless))

    def start_at_labels(self, start: np.ndarray) -> None:
        """Duals all but at the labels stand for zero coefficients."""
        block = self.block
        stiffness = block.weigh(self.problem.C * (block.matrix.norms + self.rho)[:, None])
        distance = AT_THE_LABELS + np.log1p(stiffness)
        if block.softmax:
            self.logits[:] = -distance
            self.logits[np.arange(len(distance)), block.targets] = 0
        else:
            np.multiply(block.targets, 2 * distance, out=self.logits)
            self.logits -= distance
        _loss(self.problem, self.logits, self.residuals)
        margins = np.empty(self.logits.shape)
        margins[:] = start[-1] if block.offsets is None else start[-1] + block.offsets
        self._reset(start, margins)

    def rebase(self, coefficients: np.ndarray, intercepts: np.ndarray) -> None:
        """Count changes from these coefficients, which must be those of the present residuals."""
        coefficients[-1] = intercepts
        self._reset(coefficients, self.design.margins(coefficients))

    def _reset(self, base: np.ndarray, margins: np.ndarray) -> None:
        self.base, self.margins = base, margins
        self.changes = np.zeros((self.copies, *base.shape), np.float32)
        self.intercept = np.zeros((2, base.shape[1]))

    def coefficients(self) -> np.ndarray:
        coefficients = np.empty(self.base.shape)

        def add(rows: slice) -> None:
            np.add(self.base[rows], self.changes[0, rows], out=coefficients[rows])

        count = threads.count(self.design.n_jobs, coefficients.size)
        threads.run(add, threads.spans(len(coefficients), count), count)
        coefficients[-1] += self.intercept.sum(axis=0)
        return coefficients

    def epoch(self) -> np.ndarray:
        """Visit the rows in a fresh order, on one thread or on two whose copies are averaged.

        Returns estimates of each lane's gap and objective.
        """
        order, copies = self._shuffled(), self.copies
        rounds = max(self.merges * (copies - 1), int(self.design.shape.work / WORK_PER_BLOCK), 1)
        parts = [order[span] for span in threads.spans(len(order), rounds * copies)]
        sweep = partial(core.dual_sweep, self.block, self.problem.C, self)
        flat, total = self.changes.reshape(copies, -1), np.zeros(self.intercept.shape)
        halves = threads.spans(flat.shape[1], threads.count(copies, flat.size))
        for first in range(0, len(parts), copies):
            intercepts = np.array([self.intercept] * copies)
            shares = zip(parts[first:], self.changes, intercepts, strict=False)
            total += sum(threads.run(lambda share: sweep(*share), shares, copies))
            if copies > 1:
                threads.run(lambda half: core.average(*flat[:, half]), halves, copies)
            self.intercept = intercepts.mean(axis=0)
        return total

    def _shuffled(self) -> np.ndarray:
        rows, entries = self.rows, self.design.shape.nnz // self.design.shape.n_rows + 1
        run = max(1, min(ENTRIES_PER_RUN // entries, LONGEST_RUN, len(rows) // FEWEST_RUNS))
        skipped = int(self.random.integers(run))  # so that runs differ from epoch to epoch
        runs = rows[skipped : skipped + (len(rows) - skipped) // run * run].reshape(-1, run)
        shuffled = runs.take(self.random.permutation(len(runs)), axis=0).ravel()
        return np.concatenate([rows[:skipped], shuffled, rows[skipped + runs.size :]])


class Certificate:
    """The best coefficients and lower bound so far. Duals at the labels give the bound 0."""

    def __init__(self, problem: Problem, start: np.ndarray) -> None:
        self.problem, self.design, self.block = problem, problem.memory, problem.memory.block
        size = 1 if problem.softmax else start.shape[1]
        self.coefficients, self.objective, self.dual = start, np.full(size, np.inf), np.zeros(size)

    @property
    def gap(self) -> np.ndarray:
        return np.maximum(1 - self.dual / self.objective, 0) + DUAL_GAP_FLOOR

    def offer(self, coefficients: np.ndarray, margins: np.ndarray | None = None) -> np.ndarray:
        """Make the intercepts exact, in place, and keep what is better. Returns the margins."""
        if margins is None:
            margins = self.design.margins(coefficients)
        if self.problem.fit_intercept:
            shift, loss = self._centre(margins)
            coefficients[-1] += shift
        else:
            loss = _loss(self.problem, margins)
        objective = loss + self._penalty(coefficients)
        better = objective < self.objective
        if not better.all():
            coefficients = np.where(better, coefficients, self.coefficients)
        self.coefficients, self.objective = coefficients, np.fmin(objective, self.objective)
        return margins

    def rebuild(self, logits: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Make the duals feasible, in place, and keep their bound. Returns their coefficients."""
        entropy = self._entropy(logits, residuals)
        coefficients = self.design.transposed_product(-residuals)
        self.dual = np.fmax(self.dual, entropy - self._penalty(coefficients))
        return coefficients

    def bound(self, logits: np.ndarray, residuals: np.ndarray) -> None:
        """The same, but many lanes' coefficients are made a few at a time, and never held whole."""
        shape = self.design.shape
        count = threads.count(self.design.n_jobs, shape.work)
        if shape.dense or shape.n_lanes < LANES_PER_SLAB * max(count, 2):
            self.rebuild(logits, residuals)
            return

        def squares(lanes: slice) -> np.ndarray:
            slab = np.zeros((shape.n_columns + 1, lanes.stop - lanes.start))
            core.add_transposed(self.block.matrix, residuals[:, lanes].copy(), slab)
            return dots(slab[:-1], slab[:-1])

        entropy = self._entropy(logits, residuals)
        slabs = count * max(shape.n_lanes // (2 * LANES_PER_SLAB * count), 1)
        norms = np.concatenate(threads.run(squares, threads.spans(shape.n_lanes, slabs), count))
        self.dual = np.fmax(self.dual, entropy - 0.5 * self.problem.merge(norms))

    def _entropy(self, logits: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Of the duals, once feasible: their loss at their own logits, less residuals · logits."""
        if self.problem.fit_intercept:
            self._centre(logits)
        loss, offsets = _loss(self.problem, logits, residuals), self.block.offsets
        return loss - self.problem.dots(residuals, logits if offsets is None else logits - offsets)

    def _penalty(self, coefficients: np.ndarray) -> np.ndarray:
        return 0.5 * self.problem.dots(coefficients[:-1], coefficients[:-1])

    def _centre(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shift margins so that their residuals sum to zero; returns the shift and the loss."""
        shift, loss = best_intercepts(self.design.with_margins(margins), self.problem.C)
        margins += shift
        return shift, loss


def _loss(problem: Problem, margins: np.ndarray, residuals: np.ndarray | None = None) -> np.ndarray:
    block, zero = problem.memory.block.with_margins(margins), np.zeros((1, margins.shape[1]))

    def evaluate(rows: slice) -> np.ndarray:
        totals, out = np.zeros((3, block.n_lanes)), None if residuals is None else residuals[rows]
        core.evaluate(block[rows], problem.C, zero, totals, residuals=out)
        return totals[0]

    return problem.merge(np.sum(block.matrix.each(evaluate, 40 * block.n_lanes), axis=0))
