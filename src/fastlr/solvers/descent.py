"""The loop that every primal method shares: take a direction, search along it, check the gap."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from fastlr.data.design import Design
from fastlr.objective.penalty import Penalty
from fastlr.objective.problem import Point, Problem
from fastlr.solvers.progress import ROUNDING, Progress


class Direction(Protocol):
    order: int  # what it needs of each point, as in `Problem.evaluate`

    def __call__(self, point: Point) -> np.ndarray | None:
        """A step that keeps within the bounds, or None to hand over to another method."""


Steps = Callable[[Progress], Direction]

# Armijo's share of the promised decrease that a step must deliver.
SUFFICIENT = 0.01
MOST_HALVINGS = 60
# Newton's step for an intercept leaves an error of about its square.
LAST_INTERCEPT_STEP = 1e-6
# With the loss below this share of the rows' cost, an unpenalised fit looks for separation.
VANISHED = 1e-7


def descend(point: Point, progress: Progress, direction: Direction) -> Point:
    if direction.order == 2 > point.order:
        point = point.problem.evaluate(point.coefficients, order=2)
    progress.start(point.objective, point.gap)
    while not progress.finished and (step := direction(point)) is not None:
        if progress.size > 1:
            step *= progress.pending
        promised = decrease(point, step)
        decrement = abs(promised) / point.objective
        point = line_search(point, step, promised, direction.order)
        advance(progress, point, step, decrement)
    return point


def advance(progress: Progress, point: Point, step: np.ndarray, decrement: np.ndarray) -> None:
    """Note an iteration, and give up on problems whose classes the coefficients now separate."""
    problem, moved = point.problem, progress.pending
    idle = moved & (point.objective >= progress.objective * (1 - ROUNDING))
    if problem.penalty.certifiable and (idle & (point.gap > progress.stop.tol)).any():
        # The decrement may be about to stand in for the gap. It is only as good as the step was,
        # so the columns are asked one by one whether it is rounding that holds them up.
        decrement = np.where(_single_gains(point) > ROUNDING, 1.0, decrement)
    uncertified = not problem.penalty.certifiable
    progress.advance(point.objective, point.gap, decrement, step if uncertified else None)
    weight = np.add(*problem.design.label_weights).max() if uncertified else 0
    if point.loss.min() < VANISHED * problem.C * weight:
        progress.close(problem.separates(point.coefficients, slack=0))


def _single_gains(point: Point) -> np.ndarray:
    """The share of the objective that moving the best single coefficient could remove."""
    problem, W = point.problem, point.coefficients[:-1]
    squares = problem.evaluate(point.coefficients, order=2).moments[-1][:-1]
    rates = np.maximum(np.maximum(*problem.penalty.rates(W, point.gradient[:-1])), 0)
    gains = rates * (rates / (2 * (squares + problem.penalty.diagonal) + 1e-100))
    return problem.merge(gains.max(axis=0, initial=0)) / point.objective


def decrease(point: Point, step: np.ndarray) -> np.ndarray:
    """The decrease that the step promises to first order. For Newton's step, the decrement."""
    problem, change = point.problem, point.problem.penalty.change
    slope = problem.dots(point.gradient, step)
    return -slope - problem.merge(change(point.coefficients[:-1], step[:-1]))


def line_search(point: Point, step: np.ndarray, promised: np.ndarray, order: int = 1) -> Point:
    """Backtrack by interpolation, each problem on its own. The full step usually stands."""
    problem, size = point.problem, np.ones_like(promised)
    coefficients = point.coefficients + step
    for _ in range(MOST_HALVINGS):
        if problem.penalty.bounded:  # rounding may overshoot a bound
            coefficients[:-1] = problem.penalty.clip(coefficients[:-1])
        trial = problem.evaluate(coefficients, order)
        rise = trial.objective - point.objective
        good = rise <= ROUNDING * point.objective - SUFFICIENT * size * np.maximum(promised, 0)
        if good.all():
            return trial
        with np.errstate(all="ignore"):
            best = 0.5 * size * promised / (rise + size * promised)
        size = np.where(good, size, size * np.fmin(np.fmax(best, 0.1), 0.5))
        coefficients = point.coefficients + size * step
    return problem.evaluate(np.where(good, coefficients, point.coefficients), order)


def best_intercepts(frozen: Design, C: float) -> tuple[np.ndarray, np.ndarray]:
    """The exact intercepts of a design with no columns, and the loss there, rounded up."""
    point = Problem(frozen, C, Penalty()).evaluate(np.zeros((1, frozen.shape.n_lanes)), 0)
    for _ in range(200):
        step = point.intercept_step[None]
        if abs(step).max() <= LAST_INTERCEPT_STEP:
            return point.coefficients[0] + step[0], point.loss
        # Far in a tail the curvature vanishes: at most double the distance gone so far.
        reach = 4 + abs(point.coefficients).max()
        longest = abs(step).max(keepdims=True) if frozen.shape.softmax else abs(step)
        step = step * (reach / np.maximum(longest, reach))
        point = line_search(point, step, decrease(point, step), order=0)
    return point.coefficients[0], point.loss


def with_exact_intercepts(point: Point) -> np.ndarray:
    """The coefficients with exact intercepts, which make the mean prediction the base rate.

    This only lowers the objective, so the point's gap still holds.
    """
    problem, coefficients, step = point.problem, point.coefficients.copy(), point.intercept_step
    if abs(step).max() > LAST_INTERCEPT_STEP:
        coefficients[-1] += step * (abs(step).max() < 0.1)
        step, _ = best_intercepts(problem.design.frozen(coefficients.copy()), problem.C)
    coefficients[-1] += step
    return coefficients
