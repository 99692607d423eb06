"""Logits beside their labels. Log loss and accuracy are defined here, and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastlr.data.block import Block
from fastlr.labels.classes import dense
from fastlr.labels.counts import origins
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
    # Rows × lanes, with a mean of 1 in each row: each label's part in the row's weight.
    shares: np.ndarray | None = None

    @classmethod
    def of(cls, task: Task, blocks: Sequence[Block], logits: Sequence[np.ndarray]) -> Self:
        """Of the rows that have weight."""
        weights = np.concatenate([block.row_weights for block in blocks])
        targets = np.concatenate([dense(block.targets) for block in blocks])
        outcomes = cls(task, np.concatenate(logits), targets, weights)
        if any(block.cell_weights is not None for block in blocks):
            outcomes = outcomes._with_cells(np.concatenate([block.cells for block in blocks]))
        return outcomes._weighty()

    @classmethod
    def given(cls, task: Task, logits: np.ndarray, targets: Any, weights: Any) -> Self:
        """Of all the rows, which `origins(targets)` traces back to those given."""
        block, rows = task.block(targets, weights=weights), origins(targets)
        logits = logits if rows is None else logits[rows]
        outcomes = cls(task, logits, dense(block.targets), block.row_weights)
        return outcomes if block.cell_weights is None else outcomes._with_cells(block.cell_weights)

    @classmethod
    def checked(cls, task: Task, logits: np.ndarray, y: Any, weights: Any) -> Self:
        """Of the user's labels and weights."""
        targets = task.encode(y)
        if targets.shape[0] != len(logits):
            raise ValueError(f"X has {len(logits):,} rows, but y has {targets.shape[0]:,}")
        return cls.given(task, logits, targets, weights)._weighty()

    def _with_cells(self, cell_weights: np.ndarray) -> Self:
        means = cell_weights.mean(axis=1)
        shares = cell_weights / np.where(means, means, 1)[:, None]
        return replace(self, weights=self.weights * means, shares=shares)

    def _weighty(self) -> Self:
        if self.weights.all():
            return self
        rows = self.weights > 0
        shares = None if self.shares is None else self.shares[rows]
        return type(self)(
            self.task, self.logits[rows], self.targets[rows], self.weights[rows], shares
        )

    @property
    def lane_weights(self) -> np.ndarray:
        """The weight of each row in each lane, or one column for all lanes."""
        return self.shared(self.weights[:, None])

    def shared(self, values: np.ndarray) -> np.ndarray:
        """Rows × lanes of values, each times its label's part in the row's weight."""
        return values if self.shares is None else values * self.shares

    def mean(self, values: np.ndarray) -> Any:
        """Over the rows; NaN if there are none."""
        if self.shares is not None and values.ndim == 2:
            known = total(self.weights, self.shares)
            return total(self.weights, values * self.shares) / np.where(known, known, np.nan)
        return total(self.weights, values) / (self.weights.sum() or np.nan)

    def losses(self) -> np.ndarray:
        """Rows × problems: one under softmax, and otherwise one for each lane."""
        if self.task.softmax:
            return self.row_losses()[:, None]
        return -log_sigmoid(np.where(self.targets, self.logits, -self.logits))

    def row_losses(self) -> np.ndarray:
        """The log loss of each row's class, or the mean of its labels'."""
        if self.task.thresholded:
            return self.shared(self.losses()).mean(axis=1)
        logs = self.task.log_probabilities(self.logits)
        return -logs[np.arange(len(logs)), self.task.codes(self.targets)]

    def right(self, choices: np.ndarray) -> np.ndarray:
        """Whether each row's class is chosen, or all of its known labels and no other."""
        if self.task.exclusive:
            return choices == self.task.codes(self.targets)
        return self.shared(choices != self.targets).sum(axis=1) == 0

    def curve(self, lane: int) -> Curve:
        """Of the rows whose label is known, and whose logit is not NaN."""
        logits, truth = self.logits[:, lane], self.targets[:, lane]
        if not self.task.positive:
            logits, truth = -logits, 1 - truth
        weights = self.weights if self.shares is None else self.weights * self.shares[:, lane]
        unknown = np.isnan(logits) | (weights == 0)
        rows = ~unknown if unknown.any() else slice(None)
        return Curve.of(logits[rows], truth[rows], weights[rows])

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
