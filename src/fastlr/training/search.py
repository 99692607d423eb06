"""The one out-of-fold routine. Its margins serve C, calibration, thresholds and the score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import log10
from typing import Any, NamedTuple

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Design, MemoryDesign
from fastlr.labels.task import Task
from fastlr.metrics.outcomes import Outcomes
from fastlr.solvers.fit import Fit, Settings, combine
from fastlr.support import threads
from fastlr.training.walk import Walk, solve

# An adaptive search ends when every problem has had this many values of C worse than its best.
PATIENCE = 2
# It goes on past an end of its grid, by at most this many steps of √10, while the last step gained
# this share of the first score.
MOST_WIDENINGS, WORTH_WIDENING = 8, 2e-3
# Scores are known to about this many times the fits' `tol`, as a share of their size.
NOISE = 2
# Threads do more on fits of their own than inside one fit, unless fewer than this share get any.
BUSY_SHARE = 1 / 3


class Fold(NamedTuple):
    design: Design  # the rows to train on, wherever they live
    held: Block  # other rows, unsampled and with no class weights
    unsampled: Design | None = None  # if the design's negatives are a sample, what stands for all
    start: np.ndarray | None = None  # coefficients to go on from at the first C
    settings: Mapping[str, Any] = {}  # its own, where they go by its columns

    @property
    def learnt(self) -> np.ndarray:
        """Whether each lane has both positive and negative rows to train on."""
        return np.minimum(*self.design.label_weights) > 0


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
    adaptive: bool = False  # whether to stop once the scores turn, and go on until they do


class Choice(NamedTuple):
    """A fit, and the penalty that it has: floats, or arrays if each lane has had its own chosen."""

    fit: Fit
    C: Any
    l1_ratio: Any

    @classmethod
    def of(cls, fit: Fit, Cs: np.ndarray, l1_ratios: np.ndarray) -> "Choice":
        return cls(fit, Cs, l1_ratios) if len(Cs) > 1 else cls(fit, Cs.item(), l1_ratios.item())


class Best:
    """For each problem, the point of the grid that has scored best, and what it gave there."""

    def __init__(self, scores: np.ndarray, trials: Sequence[Trial]) -> None:
        self.scores = self.first = scores
        self.noise = NOISE * trials[0].settings.tol * abs(scores) + 1e-12
        self.Cs = np.full(len(scores), trials[0].settings.C)
        self.l1_ratios = np.full(len(scores), trials[0].settings.l1_ratio)
        self.coefficients = _mean_coefficients(trials)  # over the folds
        self.margins = [trial.margins for trial in trials]
        self.setbacks = np.zeros(len(scores), int)

    def consider(self, scores: np.ndarray, trials: Sequence[Trial]) -> None:
        better = (scores > self.scores) | (np.isnan(self.scores) & ~np.isnan(scores))
        # Where the curve is still flat, a score is worse only by the solver's noise.
        worse = scores < self.scores - self.noise * (self.scores - self.first <= self.noise)
        self.setbacks = np.where(better, 0, self.setbacks + worse)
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


def search(folds: Sequence[Fold], settings: Settings, grid: Grid, judge: Judge) -> Best:
    """The best point of the grid by the mean of its folds' scores."""
    sweep, Cs = _Sweep(folds, settings, grid.l1_ratios, judge), np.sort(grid.Cs).tolist()
    for step in np.argsort(grid.Cs, kind="stable").tolist():
        best = sweep.visit(grid.Cs[step], step)
        if grid.adaptive and best.setbacks.min() >= PATIENCE:
            break
    if not grid.adaptive:
        return best
    worth = WORTH_WIDENING * abs(best.first)
    for inner, edge, rising in (Cs[-2], Cs[-1], True), (Cs[1], Cs[0], False):
        for _ in range(MOST_WIDENINGS if edge in sweep.scores else 0):
            scores = sweep.scores[edge]
            gaining = (best.Cs == edge) & (scores - sweep.scores[inner] > worth)
            # Columns of tiny values do nothing until C is far above the usual range.
            unmoved = (best.scores - best.first <= worth) & (best.first - scores <= worth)
            if not (gaining.any() or (rising and unmoved.all())):
                break
            inner, edge = edge, 10 ** (round(2 * log10(edge) + (1 if rising else -1)) / 2)
            sweep.visit(edge, step=-1, fresh=not rising)
    return best


def by_log_loss(task: Task, helds: Sequence[Block], trial: Trial) -> np.ndarray:
    """The judge of folds that hold out these rows."""
    outcomes = Outcomes.of(task, [helds[trial.fold]], [trial.margins])
    return -outcomes.mean(outcomes.losses())


def refit(
    design: Design,
    unsampled: Design | None,
    settings: Settings,
    best: Best,
    start: np.ndarray | None,
) -> Choice:
    """One fit for the lanes that share a point of the grid."""
    points, point_of = np.unique([best.Cs, best.l1_ratios], axis=1, return_inverse=True)
    choices = [replace(settings, C=C, l1_ratio=l1_ratio) for C, l1_ratio in points.T.tolist()]
    if len(choices) == 1:
        result = solve(design, choices[0], start, unsampled)
    else:
        coefficients, fits = np.empty_like(best.coefficients), []
        for point, choice in enumerate(choices):
            lanes = np.flatnonzero(point_of == point)
            first = None if start is None else start[:, lanes]
            whole = unsampled and unsampled.with_lanes(lanes)
            fits.append(solve(design.with_lanes(lanes), choice, first, whole))
            coefficients[:, lanes] = fits[-1].coefficients
        result = combine(coefficients, [part for part in fits if len(part.history)])
    return Choice.of(result, best.Cs, best.l1_ratios)


class _Sweep:
    """Fits every fold at one C after another, each warm-started from the C below.

    The folds keep in step, so that only the present point and the best one are ever in memory.
    """

    def __init__(
        self, folds: Sequence[Fold], settings: Settings, l1_ratios: np.ndarray, judge: Judge
    ) -> None:
        self.folds, self.settings, self.l1_ratios, self.judge = folds, settings, l1_ratios, judge
        self.lines = list(product(range(len(l1_ratios)), range(len(folds))))
        self.walks: dict[tuple[int, int], Walk] = {}
        self.scores: dict[float, np.ndarray] = {}  # at each C, for the last ratio
        self.best: Best | None = None

    def visit(self, C: float, step: int, fresh: bool = False) -> Best:
        """A C below the last one needs `fresh` walks."""
        folds, lines = self.folds, self.lines
        for ratio, k in lines if fresh or not self.walks else ():
            self.walks[ratio, k] = Walk(folds[k].design, folds[k].unsampled, folds[k].start)

        def attempt(line: tuple[int, int]) -> Trial:
            ratio, fold = line
            point = replace(
                self.settings, C=C, l1_ratio=self.l1_ratios[ratio], **folds[fold].settings
            )
            result, held = self.walks[line].to(point), folds[fold].held
            margins = held.matrix.margins(result.coefficients, held.offsets)
            return Trial(fold, ratio, step, point, result, margins)

        count = _threads(folds[0].design, len(lines))
        shared = len(lines) - (len(lines) % count == 1)  # an odd one out has all the threads
        trials = [*threads.run(attempt, lines[:shared], count), *map(attempt, lines[shared:])]
        for first in range(0, len(trials), len(folds)):
            self._score(C, trials[first : first + len(folds)])
        assert self.best is not None
        return self.best

    def _score(self, C: float, trials: list[Trial]) -> None:
        scores = np.array([self.judge(trial) for trial in trials])
        scored = ~np.isnan(scores)  # a scorer may be undefined on a fold that lacks a class
        with np.errstate(invalid="ignore"):
            mean = self.scores[C] = scores.sum(axis=0, where=scored) / scored.sum(axis=0)
        if self.best is None:
            self.best = Best(mean, trials)
        else:
            self.best.consider(mean, trials)


def _threads(design: Design, n_fits: int) -> int:
    """How many fits to run side by side, each on one thread. A lone fit uses all the threads."""
    if not isinstance(design, MemoryDesign):
        return 1
    count = threads.count(design.n_jobs, design.shape.work)
    return count if n_fits >= BUSY_SHARE * count else 1


def _mean_coefficients(trials: Sequence[Trial]) -> np.ndarray:
    """Or the last fold's, if each has columns of its own."""
    if len(trials) == 1 or len({len(trial.fit.coefficients) for trial in trials}) > 1:
        return trials[-1].fit.coefficients
    return reduce(np.add, (trial.fit.coefficients for trial in trials)) / len(trials)
