"""How good a model's first answers are: when it is sure enough to give one, or gives several."""

from typing import Any

import numpy as np

from fastlr.labels import classes as forms
from fastlr.labels.counts import Counts
from fastlr.labels.task import Task

# The thresholds at which the accuracy is set against the share of rows answered.
STEPS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# How many of a row's likeliest labels are scored, beside the first, unless that is given.
TOP = 5


class Coverage:
    """Among several classes, the rows that each threshold would answer, and answer rightly."""

    def __init__(self, threshold: float | None) -> None:
        self._own = threshold
        self._thresholds = np.unique([*STEPS, threshold or 0.0])
        self._sums = np.zeros((2, len(self._thresholds)))

    def add(self, probabilities: np.ndarray, actual: np.ndarray, weights: np.ndarray) -> None:
        """`actual` is each row's class number, or -1 for a class that the model lacks."""
        steps = np.searchsorted(self._thresholds, probabilities.max(axis=1), "right") - 1
        right = probabilities.argmax(axis=1) == actual
        for sums, amounts in zip(self._sums, (weights, weights * right), strict=True):
            sums += np.bincount(steps, amounts, len(sums))

    def results(self) -> dict[str, Any]:
        answered, right = self._sums[:, ::-1].cumsum(axis=1)[:, ::-1].tolist()
        steps = {
            step: {"answered": given / answered[0], "answered_accuracy": hits / (given or np.nan)}
            for step, given, hits in zip(self._thresholds.tolist(), answered, right, strict=True)
        }
        own = {} if self._own is None else {"threshold": self._own, **steps[self._own]}
        return own | {"by_threshold": [{"threshold": step, **steps[step]} for step in steps]}


class Ranks:
    """Precision and recall at 1 and at `top`: of each row's likeliest labels, taken together."""

    def __init__(self, task: Task, top: int | None) -> None:
        self.most = min(top or TOP, len(task.classes))
        self._hits, self._picks = np.zeros((2, self.most))
        self._exclusive, self._labels = task.exclusive, 0.0

    def add(self, best: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> None:
        """`weights` are rows × classes, or one column for all."""
        picks = np.take_along_axis(np.broadcast_to(weights, truth.shape), best, 1)
        self._picks += picks.sum(axis=0)
        self._hits += (picks * np.take_along_axis(truth, best, 1)).sum(axis=0)
        self._labels += weights.sum() if self._exclusive else (weights * truth).sum()

    def results(self) -> dict[str, float]:
        results = {}
        for k in 1, self.most:
            hits = self._hits[:k].sum()
            results[f"precision_at_{k}"] = float(hits / (self._picks[:k].sum() or np.nan))
            results[f"recall_at_{k}"] = float(hits / (self._labels or np.nan))
        return results


def known_labels(task: Task, y: Any, n_rows: int) -> tuple[np.ndarray, int]:
    """Rows × classes, whether each row has each, or NaN; and its labels, the model's or not."""
    y = forms.normalised(y)
    if forms.is_table(y):
        targets, n_unknown = task.encode(y), 0
        truth = targets.rates if isinstance(targets, Counts) else forms.dense(targets) == 1
    else:
        labels, lengths = forms.flattened(y)
        found, numbers = forms.distinct(labels)
        places = np.array([-1 if k is None else k for k in task.numbers(found)], int)[numbers]
        lengths = np.ones(len(places), int) if lengths is None else lengths
        truth = np.zeros((len(lengths), len(task.classes)), bool)
        rows = np.repeat(np.arange(len(lengths)), lengths)
        truth[rows[places >= 0], places[places >= 0]] = True
        n_unknown = int(np.count_nonzero(places < 0))
    if len(truth) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(truth):,}")
    return truth, int(np.nansum(truth) + n_unknown)
