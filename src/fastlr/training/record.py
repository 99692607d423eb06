"""A search's every score and coefficient, for those who want more than its best point."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastlr.solvers.fit import Fit
from fastlr.training.search import Best, Choice, Grid, Judge, Trial


class Record:
    """A judge that asks each fold's own, and notes what goes by. Arrays are folds × ratios × Cs."""

    def __init__(
        self, grid: Grid, judges: Sequence[Judge], room: float, keep_each_best: bool
    ) -> None:
        self.grid, self._judges, self._room = grid, judges, room
        self.n_iter = np.zeros((len(judges), len(grid.l1_ratios), len(grid.Cs)), np.int32)
        self.unfinished: Fit | None = None  # a fit that ended above `tol`
        self._scores: dict[int, np.ndarray] = {}
        self._paths: list[tuple[np.ndarray, np.ndarray]] = []
        self._bests: dict[int, tuple[Best, Fit]] | None = {} if keep_each_best else None

    def judge(self, trial: Trial) -> np.ndarray:
        place = int(np.ravel_multi_index((trial.fold, trial.ratio, trial.step), self.n_iter.shape))
        scores = self._scores[place] = self._judges[trial.fold](trial)
        self.n_iter.flat[place] = trial.fit.n_iter
        if not trial.fit.converged:
            self.unfinished = trial.fit
        if self._room >= 0:
            cells = trial.fit.coefficients.ravel()
            places = np.flatnonzero(cells != 0)
            self._paths.append((places + place * len(cells), cells[places]))
            self._room -= len(places)
        if self._bests is not None:
            best, worst = self._bests.get(trial.fold) or (Best(scores, [trial]), trial.fit)
            best.consider(scores, [trial])
            self._bests[trial.fold] = best, max(worst, trial.fit, key=lambda fit: fit.gap)
        return scores

    @property
    def scores(self) -> np.ndarray:
        """With one more axis if there are several problems."""
        scores = np.array([self._scores[place] for place in range(self.n_iter.size)])
        return scores.reshape(self.n_iter.shape + scores.shape[1:] * (scores.shape[1] > 1))

    def paths(self) -> dict[str, np.ndarray] | None:
        """The non-zeros of all the trials' coefficients laid end to end, if they had room."""
        if self._room < 0:
            return None
        places, values = map(np.concatenate, zip(*self._paths, strict=True))
        return {"places": places, "values": values}

    def averaged(self) -> Choice:
        """The mean of each fold's best coefficients, C and l1_ratio, with the worst gap seen."""
        assert self._bests is not None
        bests, fits = zip(*self._bests.values(), strict=True)
        coefficients, Cs, l1_ratios = (
            np.mean([getattr(best, name) for best in bests], axis=0)
            for name in ("coefficients", "Cs", "l1_ratios")
        )
        worst = max(fits, key=lambda fit: fit.gap)
        result = replace(worst, coefficients=coefficients)
        return Choice.of(result, Cs, l1_ratios)
