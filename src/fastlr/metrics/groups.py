"""The AUC within groups of rows, such as one user's: how well a model ranks what each is shown."""

from typing import Any

import numpy as np

from fastlr.labels.counts import origins
from fastlr.labels.task import Task
from fastlr.metrics.outcomes import Outcomes


class GroupAuc:
    """Keeps every row's scores, as a group's rows may lie anywhere in the data."""

    def __init__(self, task: Task) -> None:
        self.task, self._numbers = task, dict[Any, int]()
        self._parts: list[tuple[np.ndarray, ...]] = []

    def add(self, groups: list[Any], logits: np.ndarray, targets: Any, weights: Any) -> None:
        """Rows whose group is None are in none."""
        task, numbers = self.task, self._numbers
        members = np.array(
            [-1 if g is None else numbers.setdefault(g, len(numbers)) for g in groups]
        )
        outcomes, rows = Outcomes.given(task, logits, targets, weights), origins(targets)
        members = members if rows is None else members[rows]
        scores, truth = outcomes.logits, outcomes.targets
        if task.exclusive and not task.binary:
            scores = task.log_probabilities(scores)
            truth = task.codes(truth)[:, None] == np.arange(task.n_lanes)
        part = members, scores, outcomes.lane_weights * truth, outcomes.lane_weights * (truth == 0)
        self._parts.append(tuple(each[members >= 0] for each in part))

    def results(self) -> dict[str, float]:
        """The mean over the groups that have both kinds of row, and over any several classes."""
        if not self._numbers:
            return {"group_auc": np.nan, "groups": 0}
        members, *columns = map(np.concatenate, zip(*self._parts, strict=True))
        aucs = np.array(
            [_aucs(members, *lane) for lane in zip(*(c.T for c in columns), strict=True)]
        )
        scored = ~np.isnan(aucs)
        means = [lane[kept].mean() for lane, kept in zip(aucs, scored, strict=True) if kept.any()]
        return {
            "group_auc": float(np.mean(means or np.nan)),
            "groups": int(scored.any(axis=0).sum()),
        }


def _aucs(
    members: np.ndarray, scores: np.ndarray, positives: np.ndarray, negatives: np.ndarray
) -> np.ndarray:
    """Each group's, from the rows' positive and negative weights. A tie counts as half."""
    order = np.lexsort((scores, members))
    members, scores = members[order], scores[order]
    starts = np.flatnonzero(np.append(True, (np.diff(members) != 0) | (np.diff(scores) != 0)))
    members = members[starts]
    positives, negatives = (np.add.reduceat(each[order], starts) for each in (positives, negatives))
    totals = np.bincount(members, negatives)
    below = np.cumsum(negatives) - negatives / 2 - (np.cumsum(totals) - totals)[members]
    pairs = np.bincount(members, positives) * totals
    return np.bincount(members, positives * below) / np.where(pairs > 0, pairs, np.nan)
