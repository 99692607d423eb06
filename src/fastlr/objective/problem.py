"""The objective C·Σ weight·loss + penalty, its derivatives, and the duality gap.

Coefficients are one (columns + 1) × lanes array with the intercepts last. Under softmax the lanes
are one problem, otherwise each is its own; the objective and the like have an entry per problem.
"""

from dataclasses import dataclass

import numpy as np

from fastlr.data import passes
from fastlr.data.design import Design, MemoryDesign
from fastlr.objective.penalty import EPSILON, Penalty, dots
from fastlr.support.lazy import cached_property

# What rounding may hide of a relative gap; added to each, so that none is understated.
GAP_FLOOR = 8 * EPSILON
# Intercepts this near their optimum meet the dual's constraint to rounding.
NO_STEP = 1e-11
# With more classes, their coupling is dear, and waits until it is wanted.
FEW_CLASSES = 16


@dataclass(eq=False)
class Problem:
    design: Design
    C: float
    penalty: Penalty
    fit_intercept: bool = True
    seed: int = 0  # of the order in which a method visits the rows
    rough: bool = False  # whether it only approximates the real one, so that gaps may be estimates

    @property
    def memory(self) -> MemoryDesign:
        """The design, for the methods that are only chosen when the rows are in memory."""
        assert isinstance(self.design, MemoryDesign)
        return self.design

    @property
    def softmax(self) -> bool:
        return self.design.shape.softmax

    @cached_property
    def table(self) -> np.ndarray:
        """The penalty's table for the variables of one of the `hessians`."""
        shape = self.design.shape
        table = self.penalty.table(shape.n_columns)[: shape.n_columns + self.fit_intercept]
        return np.repeat(table, shape.n_lanes, axis=0) if shape.softmax else table

    def merge(self, lanes: np.ndarray) -> np.ndarray:
        """A sum per lane as a sum per problem."""
        return lanes.sum(keepdims=True) if self.design.shape.softmax else lanes

    def dots(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if self.design.shape.softmax:
            return np.array([np.vdot(first, second)])
        return dots(first, second)

    def evaluate(self, coefficients: np.ndarray, order: int = 1) -> "Point":
        """One pass. `coefficients` must not change afterwards: blocks remember it by identity.

        `order` is the highest moment wanted of each column. The first spares the gap a pass unless
        the intercepts are exact, and the second gives the Hessian's diagonal.
        """
        if order == 2:
            moments = 1 if self.design.shape.ones else 2
        else:
            moments = int(order and self.fit_intercept and not self.softmax)
        coupled = self.softmax and coefficients.shape[1] <= FEW_CLASSES and not self.rough
        totals, coupling, gradient, *sums = self.design.total(
            passes.derivatives, self.C, coefficients, coupled, moments
        )
        if not self.fit_intercept:
            gradient[-1] = 0
        loss = self.merge(totals[0])
        return Point(
            self,
            coefficients,
            objective=loss + self.merge(self.penalty.value(coefficients[:-1])),
            loss=loss,
            odds=self.merge(totals[1]),
            gradient=gradient,
            curvature=totals[2],
            coupling=coupling,
            moments=sums,
            order=order,
        )

    def hessian_product(self, point: "Point", direction: np.ndarray) -> np.ndarray:
        """The loss's Hessian times `direction`, in one pass."""
        (product,) = self.design.total(
            passes.hessian_product, self.C, point.coefficients, direction
        )
        if not self.fit_intercept:
            product[-1] = 0
        return product

    def hessians(self, point: "Point", stride: int = 1) -> np.ndarray:
        """The loss's Hessian for each problem, intercepts included, from every `stride`-th row.

        Under softmax the variables are in the order of `coefficients.ravel()`.
        """
        (halves,) = self.design.total(
            passes.grams, self.C, point.coefficients, self.softmax, stride
        )
        grams = halves.transpose(2, 0, 1) + halves.transpose(2, 1, 0)
        if stride > 1:
            grams *= stride
        if not self.softmax:
            return grams
        size, lanes = point.coefficients.shape
        first, second = np.triu_indices(lanes, 1)
        hessian, own = np.zeros((size, lanes, size, lanes)), np.arange(lanes)
        hessian[:, first, :, second] = hessian[:, second, :, first] = -grams
        hessian[:, own, :, own] = -hessian.sum(axis=3).transpose(1, 0, 2)
        return hessian.reshape(1, size * lanes, -1)

    def separates(self, direction: np.ndarray, slack: float) -> np.ndarray:
        """Whether the objective falls for ever along the unpenalised part of `direction`.

        It does if margins move only towards their labels, but for a share `slack`.
        """
        direction = np.vstack([self.penalty.recession(direction[:-1]), direction[-1]])
        against, towards = map(self.merge, self.design.total(passes.margin_changes, direction))
        return (against <= slack * towards) & (towards > 0.1)


@dataclass(eq=False)
class Point:
    """Coefficients with what one pass tells about them."""

    problem: Problem
    coefficients: np.ndarray
    objective: np.ndarray
    loss: np.ndarray
    odds: np.ndarray
    gradient: np.ndarray  # of the loss alone
    curvature: np.ndarray  # Σ h for h = C·weight·p·(1 − p)
    coupling: np.ndarray  # Σ C·weight·pₖ·pₗ for a few classes; otherwise empty
    moments: list[np.ndarray]  # [X 1]ᵀh first and, at order 2, (X²)ᵀh last
    order: int

    def decrease(self, step: np.ndarray) -> np.ndarray:
        """What the step promises to first order. For Newton's step, the decrement."""
        change = self.problem.penalty.change(self.coefficients[:-1], step[:-1])
        return -self.problem.dots(self.gradient, step) - self.problem.merge(change)

    @cached_property
    def intercept_step(self) -> np.ndarray:
        """Newton's step for the intercepts alone."""
        return self.intercept_step_for(self.gradient[-1])

    def intercept_step_for(self, slope: np.ndarray) -> np.ndarray:
        if not self.problem.fit_intercept:
            return np.zeros_like(slope)
        if not self.problem.softmax:
            return -slope / self.curvature
        return -np.linalg.solve(self._intercepts_hessian, slope)

    @cached_property
    def _intercepts_hessian(self) -> np.ndarray:
        hessian = -self.coupling
        if not len(hessian):
            problem, task = self.problem, passes.intercepts_coupling
            hessian = -problem.design.total(task, problem.C, self.coefficients)[0]
        np.fill_diagonal(hessian, 0)
        diagonal = -hessian.sum(axis=1)
        # Only differences matter, so the class with most curvature stays where it is.
        diagonal[diagonal.argmax()] *= 2
        np.fill_diagonal(hessian, diagonal * (1 + 1e-13))
        return hessian

    @cached_property
    def gap(self) -> np.ndarray:
        """The relative duality gap, or infinity where the penalty allows none.

        The dual point is the predictions p, moved by H·t for the intercept's Newton step t so that
        the residuals sum to zero, then drawn towards the labels until it is feasible. The gap is
        the penalty's Fenchel-Young gap plus Σ KL(dual ‖ p), which χ² or convexity bounds.
        """
        problem, penalty = self.problem, self.problem.penalty
        if not penalty.certifiable:
            return np.full_like(self.objective, np.inf)
        if problem.rough:
            gap = penalty.fenchel_young(self.coefficients[:-1], -self.gradient[:-1])
            return problem.merge(gap + self.gradient[-1] ** 2 / self.curvature) / self.objective
        step = self.intercept_step
        longest = np.ptp(step, keepdims=True) if problem.softmax else abs(step)
        farthest = longest.max()
        # A longer step could take a probability out of [0, 1]. Then only the gap of 1 holds.
        step = step if farthest <= 1 else step * (longest <= 1)
        V = -self.gradient[:-1] if farthest <= NO_STEP else self._pull(step)
        gap = abs(problem.merge(step * self.gradient[-1]))
        if not penalty.has_l2:
            share = penalty.feasible_share(V)
            share = share.min(keepdims=True) if problem.softmax else share
            V *= share
            cut = 1 - share
            gap += np.minimum(cut * self.loss, gap + 2 * cut**2 * np.minimum(self.odds, 1e300))
        gap += problem.merge(penalty.fenchel_young(self.coefficients[:-1], V))
        gap = gap / self.objective + GAP_FLOOR
        return gap if farthest <= 1 else np.maximum(gap, longest > 1)

    def _pull(self, intercept_step: np.ndarray) -> np.ndarray:
        """The loss's negative gradient after this step, to first order."""
        if self.problem.softmax or not self.moments:
            direction = np.zeros(self.coefficients.shape)
            direction[-1] = -intercept_step
            pull = self.problem.hessian_product(self, direction)[:-1]
        else:
            pull = self.moments[0][:-1] * -intercept_step
        pull -= self.gradient[:-1]
        return pull
