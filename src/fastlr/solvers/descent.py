"""The loop that every primal method shares: take a direction, search along it, check the gap."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from fastlr.data.design import Design
from fastlr.objective.penalty import Penalty
from fastlr.objective.problem import GAP_FLOOR, Point, Problem
from fastlr.solvers.progress import ROUNDING, Estimate, Progress


class Direction(Protocol):
    order: int  # what it needs of each point, as in `Problem.evaluate`

    def __call__(self, point: Point, taken: np.ndarray) -> np.ndarray | None:
        """A step that keeps within the bounds, or None to hand over to another method.

        `taken` is the share of the last step that the line search took.
        """


Steps = Callable[[Progress], Direction]

# Armijo's share of the promised decrease that a step must deliver.
SUFFICIENT = 0.01
MOST_HALVINGS = 60
# The objective is never negative, so a step is first cut to promise at most this many times it.
# From equal odds on many classes, Newton's step is several times too long.
MOST_PROMISED = 2.5
# Newton's step for an intercept leaves an error of about its square.
LAST_INTERCEPT_STEP = 1e-6
# Within this of each other, intercepts have much the same Hessian.
NEAR_INTERCEPTS = 0.02
# With the loss below this share of the rows' cost, an unpenalised fit looks for separation.
VANISHED = 1e-7
# A step cut below the first share starts damping at the second. Each further one multiplies it by
# the square of the factor, and each full step divides it by the factor.
CUT_SHORT, FIRST_DAMPING, DAMPING_FACTOR = 0.03, 1e-4, 10


class Damping:
    """Levenberg's term, for coefficients whose rows are so far in a tail that nothing curves.

    Their overshoot would shorten the whole step. Its scale is the curvature at zero coefficients,
    shrunk as the loss has shrunk since.
    """

    def __init__(self) -> None:
        self.share: np.ndarray | None = None
        self.scale: np.ndarray | None = None

    def __call__(self, point: Point, taken: np.ndarray) -> np.ndarray | None:
        """What to add to the Hessian's diagonal, without the intercepts; None for nothing."""
        if self.share is None and taken.min() >= CUT_SHORT:
            return None
        share = np.zeros(len(taken)) if self.share is None else self.share
        more = np.where(share > 0, np.clip(share * DAMPING_FACTOR**2, 1e-30, 1), FIRST_DAMPING)
        self.share = np.select(
            [taken < CUT_SHORT, taken == 1], [more, share / DAMPING_FACTOR], share
        )
        if self.scale is None:
            zero = point.problem.evaluate(np.zeros(point.coefficients.shape), order=2)
            self.scale = zero.moments[-1][:-1] / zero.loss
        return self.share * point.loss * self.scale


def descend(point: Point, progress: Progress, direction: Direction) -> Point:
    progress.start(point.objective, point.gap)
    taken = np.ones(progress.size)
    while not progress.finished and (step := direction(point, taken)) is not None:
        if progress.size > 1:
            step *= progress.pending
        if point.problem.softmax:
            _drop_common_part(point.problem.penalty, step)
        promised = point.decrease(step)
        decrement = abs(promised) / point.objective
        point, taken = line_search(point, step, promised, direction.order)
        advance(progress, point, step, decrement)
    return point


def _drop_common_part(penalty: Penalty, step: np.ndarray) -> None:
    """Nothing else holds what all classes share, and if it grew it would take the digits."""
    step[-1] -= step[-1].mean()
    if not penalty.certifiable:
        step[:-1] -= penalty.recession(step[:-1].mean(axis=1, keepdims=True))


def advance(progress: Progress, point: Point, step: np.ndarray, decrement: np.ndarray) -> None:
    """Note an iteration, and give up on problems whose classes the coefficients now separate."""
    problem, rounding = point.problem, np.zeros(progress.size)
    if (doubted := progress.rests_on(point) & (decrement <= progress.at_a_stall)).any():
        gains, rounding = _column_by_column(point)
        # A step that failed promises little too. No true decrement is below one column's own.
        decrement = np.where(doubted, np.maximum(decrement, gains), decrement)
    uncertified = not problem.penalty.certifiable
    estimate = Estimate(decrement, rounding)
    progress.advance(point.objective, point.gap, estimate, step if uncertified else None)
    weight = np.add(*problem.design.label_weights).max() if uncertified else 0
    if point.loss.min() < VANISHED * problem.C * weight:
        progress.close(problem.separates(point.coefficients, slack=0))


def _column_by_column(point: Point) -> tuple[np.ndarray, np.ndarray]:
    """The shares of the objective that moving the best single coefficient could remove, and that
    the rounding of the margins' terms could hide."""
    problem, W = point.problem, point.coefficients[:-1]
    moments = (point if point.order == 2 else problem.evaluate(point.coefficients, 2)).moments
    squares, total = moments[-1][:-1], moments[0][-1]
    rates = np.maximum(np.maximum(*problem.penalty.rates(W, point.gradient[:-1])), 0)
    gains = rates * (rates / (2 * (squares + problem.penalty.diagonal) + 1e-100))
    terms = problem.dots(abs(W), np.sqrt(squares / total))
    return problem.merge(gains.max(axis=0, initial=0)) / point.objective, GAP_FLOOR * terms


def line_search(
    point: Point, step: np.ndarray, promised: np.ndarray, order: int = 1
) -> tuple[Point, np.ndarray]:
    """Backtrack by interpolation, each problem on its own. Also gives the share taken."""
    problem, size = point.problem, np.ones_like(promised)
    if (promised > (most := MOST_PROMISED * point.objective)).any():
        size = most / np.maximum(promised, most)
    coefficients = point.coefficients + (step if size.min() == 1 else size * step)
    for _ in range(MOST_HALVINGS):
        if problem.penalty.bounded:  # rounding may overshoot a bound
            coefficients[:-1] = problem.penalty.clip(coefficients[:-1])
        trial = problem.evaluate(coefficients, order)
        rise = trial.objective - point.objective
        good = rise <= ROUNDING * point.objective - SUFFICIENT * size * np.maximum(promised, 0)
        if good.all():
            return trial, size
        with np.errstate(all="ignore"):
            best = 0.5 * size * promised / (rise + size * promised)
        size = np.where(good, size, size * np.fmin(np.fmax(best, 0.1), 0.5))
        coefficients = point.coefficients + size * step
    return problem.evaluate(np.where(good, coefficients, point.coefficients), order), size * good


def best_intercepts(
    frozen: Design, C: float, near: Point | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The exact intercepts of a design with no columns, and the loss there, rounded up.

    The Hessian of a point that is very `near` saves forming another.
    """
    point = Problem(frozen, C, Penalty()).evaluate(np.zeros((1, frozen.shape.n_lanes)), 0)
    for _ in range(200):
        step = (near or point).intercept_step_for(point.gradient[-1])[None]
        if abs(step).max() <= LAST_INTERCEPT_STEP:
            return point.coefficients[0] + step[0], point.loss
        # Far in a tail the curvature vanishes: at most double the distance gone so far.
        reach = 4 + abs(point.coefficients).max()
        longest = abs(step).max(keepdims=True) if frozen.shape.softmax else abs(step)
        step = step * (reach / np.maximum(longest, reach))
        point, _ = line_search(point, step, point.decrease(step), order=0)
    return point.coefficients[0], point.loss


def with_exact_intercepts(point: Point) -> np.ndarray:
    """The coefficients with exact intercepts, which make the mean prediction the base rate.

    This only lowers the objective, so the point's gap still holds.
    """
    problem, coefficients, step = point.problem, point.coefficients.copy(), point.intercept_step
    if abs(step).max() > LAST_INTERCEPT_STEP:
        coefficients[-1] += step * (abs(step).max() < 0.1)
        near = (
            point
            if abs(step).max() < NEAR_INTERCEPTS and not len(point.coupling) and problem.softmax
            else None
        )
        step, _ = best_intercepts(problem.design.frozen(coefficients.copy()), problem.C, near)
    coefficients[-1] += step
    return coefficients
