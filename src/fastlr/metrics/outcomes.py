"""Held-out margins beside their labels, and how good they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import MemoryDesign, labelled
from fastlr.data.matrix import Matrix
from fastlr.labels.classes import MULTILABEL, codes, dense
from fastlr.metrics.curve import Curve
from fastlr.objective.penalty import Penalty
from fastlr.objective.problem import Problem
from fastlr.predictor.predictor import choices, log_probabilities
from fastlr.training.weights import weights_of


@dataclass
class Outcomes:
    """Rows that a model was not trained on. All have weight."""

    kind: str
    logits: np.ndarray  # rows × lanes
    targets: np.ndarray  # never sparse
    weights: np.ndarray

    @classmethod
    def of(cls, kind: str, blocks: Sequence[Block], logits: Sequence[np.ndarray]) -> Self:
        weights = np.concatenate([weights_of(block) for block in blocks])
        targets = np.concatenate([dense(block.targets) for block in blocks])
        rows = slice(None) if weights.all() else weights > 0
        return cls(kind, np.concatenate(logits)[rows], targets[rows], weights[rows])

    @classmethod
    def checked(cls, kind: str, logits: np.ndarray, targets: Any, weights: Any) -> Self:
        """Of targets and weights that have yet to be checked against the logits."""
        n_classes = logits.shape[1] if kind == "softmax" else None
        block = labelled(Matrix.without_columns(len(logits)), targets, n_classes, weights)
        return cls.of(kind, [block], [logits])

    def curve(self, lane: int) -> Curve:
        """Of the rows whose logit is not NaN. With none, it is the curve of one weightless row."""
        logits = self.logits[:, lane]
        unknown = np.isnan(logits)
        if unknown.all():
            return Curve(*np.zeros((3, 1)))
        rows = ~unknown if unknown.any() else slice(None)
        return Curve.of(logits[rows], self.targets[rows, lane], self.weights[rows])

    def log_loss(self) -> float:
        """With several labels, their mean."""
        if self.kind != "ovr":
            return float(losses(self.logits, self.targets, self.weights).mean())
        logs = log_probabilities(self.logits, self.kind)[self.targets != 0]
        return -float(np.average(logs, weights=self.weights))

    def summary(self, threshold: Any) -> dict[str, float]:
        """Log loss; accuracy, if classes are exclusive; AUC, if it is defined for any label."""
        scores = {"log_loss": self.log_loss()}
        if self.kind not in MULTILABEL:
            right = choices(self.logits, self.kind, threshold) == codes(self.targets, self.kind)
            scores["accuracy"] = float(np.average(right, weights=self.weights))
        if self.kind == "binary" or self.kind in MULTILABEL:
            areas = np.array([self.curve(lane).auc for lane in range(self.logits.shape[1])])
            if not np.isnan(areas).all():
                scores["auc"] = float(np.nanmean(areas))
        return scores


def losses(logits: np.ndarray, targets: Any, weights: np.ndarray | None) -> np.ndarray:
    """The mean log loss of each problem: one under softmax, and otherwise one for each lane."""
    n_rows, lanes = logits.shape
    block = Block(Matrix.without_columns(n_rows), dense(targets), lanes, weights, logits)
    problem = Problem(MemoryDesign(block, 1), 1.0, Penalty(), fit_intercept=False)
    loss = problem.evaluate(np.zeros((1, lanes))).loss
    return loss / ((n_rows if weights is None else weights.sum()) or np.nan)
