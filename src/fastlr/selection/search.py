"""The one out-of-fold routine. Its margins serve C, calibration, thresholds and the score."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from fastlr import threads
from fastlr.block import Block
from fastlr.design import Design, MemoryDesign
from fastlr.solvers.fit import Fit, Settings, fit

# A hasty search ends when every problem has had this many values of C worse than its best.
PATIENCE = 2


class Fold(NamedTuple):
    design: Design  # the rows to train on, wherever they live
    held: Block  # other rows, unsampled and with no class weights
    unsampled: Design | None = None  # if the design's negatives are a sample, what stands for all


class Trial(NamedTuple):
    """One fold fitted at one point of the grid."""

    fold: int
    ratio: int  # a place in the grid's `l1_ratios`
    step: int  # a place in the grid's `Cs`
    settings: Settings
    fit: Fit
    margins: np.ndarray  # of the held rows


# A trial's score for each problem (one, or one for each one-vs-all lane). Higher is better.
Judge = Callable[[Trial], np.ndarray]


@dataclass(frozen=True)
class Grid:
    Cs: np.ndarray
    l1_ratios: np.ndarray
    hasty: bool = False  # whether to stop once the scores have turned


class Best:
    """For each problem, the point of the grid that has scored best, and what it gave there."""

    def __init__(self, scores: np.ndarray, trials: Sequence[Trial]) -> None:
        self.scores = scores
        self.Cs = np.full(len(scores), trials[0].settings.C)
        self.l1_ratios = np.full(len(scores), trials[0].settings.l1_ratio)
        self.coefficients = _mean_coefficients(trials)  # over the folds
        self.margins = [trial.margins for trial in trials]
        self.setbacks = np.zeros(len(scores), int)

    def consider(self, scores: np.ndarray, trials: Sequence[Trial]) -> None:
        better = (scores > self.scores) | (np.isnan(self.scores) & ~np.isnan(scores))
        self.setbacks = np.where(better, 0, self.setbacks + (scores < self.scores))
        if not better.any():
            return
        self.scores = np.where(better, scores, self.scores)
        self.Cs[better] = trials[0].settings.C
        self.l1_ratios[better] = trials[0].settings.l1_ratio
        self.coefficients = np.where(better, _mean_coefficients(trials), self.coefficients)
        self.margins = [
            np.where(better, trial.margins, margins)
            for trial, margins in zip(trials, self.margins, strict=True)
        ]


def solve(
    design: Design, settings: Settings, start: np.ndarray | None, unsampled: Design | None
) -> Fit:
    """`fit`, and then the intercepts that give the `unsampled` rows their true rates.

    Correcting for the sampling is not enough: a model flatters the few negatives that it has
    seen, and would predict several percent too much for the rest.
    """
    result = fit(design, settings, start)
    if unsampled is not None and settings.fit_intercept:
        frozen = unsampled.frozen(result.coefficients)
        shifts = fit(frozen, Settings(tol=1e-9), np.zeros((1, design.shape.n_lanes))).coefficients[
            0
        ]
        varied = np.minimum(*design.label_weights) > 0
        result.coefficients = result.coefficients.copy()  # blocks remember the first by identity
        result.coefficients[-1] += shifts * varied
    return result


def search(folds: Sequence[Fold], settings: Settings, grid: Grid, judge: Judge) -> Best:
    """The best point of the grid by the mean of its folds' scores."""
    best = None
    for trials in _sweep(folds, settings, grid):
        scores = np.array([judge(trial) for trial in trials])
        scored = ~np.isnan(scores)  # a scorer may be undefined on a fold that lacks a class
        with np.errstate(invalid="ignore"):
            mean = scores.sum(axis=0, where=scored) / scored.sum(axis=0)
        if best is None:
            best = Best(mean, trials)
        else:
            best.consider(mean, trials)
        if grid.hasty and best.setbacks.min() >= PATIENCE:
            break
    assert best is not None
    return best


def _sweep(folds: Sequence[Fold], settings: Settings, grid: Grid) -> Iterator[list[Trial]]:
    """Every fold's trial at each point of the grid in turn, warm-started from the C below.

    The folds keep in step, so that only the present point and the best one are ever in memory.
    """
    lines = list(product(range(len(grid.l1_ratios)), range(len(folds))))
    starts: dict[tuple[int, int], np.ndarray] = {}

    def attempt(place: tuple[int, int, int]) -> Trial:
        step, ratio, fold = place
        design, held, unsampled = folds[fold]
        point = replace(settings, C=grid.Cs[step], l1_ratio=grid.l1_ratios[ratio])
        result = solve(design, point, starts.get((ratio, fold)), unsampled)
        starts[ratio, fold] = result.coefficients
        margins = held.matrix.margins(result.coefficients, held.offsets)
        return Trial(fold, ratio, step, point, result, margins)

    count = _threads(folds[0].design, len(lines))
    for step in np.argsort(grid.Cs, kind="stable").tolist():
        trials = threads.run(attempt, [(step, *line) for line in lines], count)
        for first in range(0, len(trials), len(folds)):
            yield trials[first : first + len(folds)]


def _threads(design: Design, n_fits: int) -> int:
    """One fit to a thread if there are enough of them; otherwise each has all threads in turn."""
    if not isinstance(design, MemoryDesign):
        return 1
    count = threads.count(design.n_jobs, design.shape.work)
    return count if n_fits >= count else 1


def _mean_coefficients(trials: Sequence[Trial]) -> np.ndarray:
    if len(trials) == 1:
        return trials[0].fit.coefficients
    return sum(trial.fit.coefficients for trial in trials) / np.float64(len(trials))
