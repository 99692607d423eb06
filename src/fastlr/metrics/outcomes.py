"""Logits beside their labels. Log loss and accuracy are defined here, and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastlr.data.block import Block
from fastlr.labels.classes import dense
from fastlr.labels.links import log_sigmoid
from fastlr.labels.task import Task
from fastlr.metrics.curve import Curve


def total(weights: np.ndarray, values: np.ndarray) -> Any:
    """`weights @ values`, without BLAS, whose threads stall on sums this short."""
    return np.einsum("i,i...->...", weights, values)


@dataclass
class Outcomes:
    task: Task
    logits: np.ndarray  # rows × lanes
    targets: np.ndarray  # never sparse
    weights: np.ndarray

    @classmethod
    def of(cls, task: Task, blocks: Sequence[Block], logits: Sequence[np.ndarray]) -> Self:
        """Of the rows that have weight."""
        weights = np.concatenate([block.row_weights for block in blocks])
        targets = np.concatenate([dense(block.targets) for block in blocks])
        rows = slice(None) if weights.all() else weights > 0
        return cls(task, np.concatenate(logits)[rows], targets[rows], weights[rows])

    @classmethod
    def checked(cls, task: Task, logits: np.ndarray, y: Any, weights: Any) -> Self:
        """Of the user's labels and weights."""
        targets = task.encode(y)
        if targets.shape[0] != len(logits):
            raise ValueError(f"X has {len(logits):,} rows, but y has {targets.shape[0]:,}")
        return cls.of(task, [task.block(targets, weights=weights)], [logits])

    def mean(self, values: np.ndarray) -> Any:
        """Over the rows; NaN if there are none."""
        return total(self.weights, values) / (self.weights.sum() or np.nan)

    def losses(self) -> np.ndarray:
        """Rows × problems: one under softmax, and otherwise one for each lane."""
        if self.task.softmax:
            return self.row_losses()[:, None]
        return -log_sigmoid(np.where(self.targets, self.logits, -self.logits))

    def row_losses(self) -> np.ndarray:
        """The log loss of each row's class, or the mean of its labels'."""
        if self.task.thresholded:
            return self.losses().mean(axis=1)
        logs = self.task.log_probabilities(self.logits)
        return -logs[np.arange(len(logs)), self.task.codes(self.targets)]

    def right(self, choices: np.ndarray) -> np.ndarray:
        """Whether each row's class is chosen, or all of its labels and no other."""
        if self.task.exclusive:
            return choices == self.task.codes(self.targets)
        return (choices == self.targets).all(axis=1)

    def curve(self, lane: int) -> Curve:
        """Of the rows whose logit is not NaN. With none, it is the curve of one weightless row."""
        logits, truth = self.logits[:, lane], self.targets[:, lane]
        if not self.task.positive:
            logits, truth = -logits, 1 - truth
        unknown = np.isnan(logits)
        if unknown.all():
            return Curve(*np.zeros((3, 1)))
        rows = ~unknown if unknown.any() else slice(None)
        return Curve.of(logits[rows], truth[rows], self.weights[rows])

    def summary(self, threshold: Any) -> dict[str, float]:
        """Log loss; accuracy, if classes are exclusive; AUC, if it is defined for any label."""
        task, scores = self.task, {"log_loss": float(self.mean(self.row_losses()))}
        if task.exclusive:
            choices = task.choices(self.logits, task.checked_threshold(threshold))
            scores["accuracy"] = float(self.mean(self.right(choices)))
        if not task.thresholded and threshold is not None:
            answered = task.probabilities(self.logits).max(axis=1) >= threshold
            scores["answered"] = share = float(self.mean(answered))
            right = float(self.mean(answered & self.right(choices)))
            scores["answered_accuracy"] = right / (share or np.nan)
        if task.thresholded:
            areas = np.array([self.curve(lane).auc for lane in range(task.n_lanes)])
            if not np.isnan(areas).all():
                scores["auc"] = float(np.nanmean(areas))
        return scores
