"""How well scores rank the positive rows above the negative ones."""

from typing import NamedTuple, Self

import numpy as np

# Lift is that of this share of the rows, taken from the highest score down.
LIFT_SHARE = 0.1


class Curve(NamedTuple):
    """For each distinct score, from the highest down, the weight of the rows at or above it."""

    scores: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Self:
        """With no rows, it is the curve of one weightless row."""
        if not len(scores):
            return cls(*np.zeros((3, 1)))
        order = np.argsort(scores)[::-1]
        scores, weights = scores[order], weights[order]
        positives = weights * truth[order]
        last = np.append(scores[1:] != scores[:-1], True)
        return cls(scores[last], positives.cumsum()[last], (weights - positives).cumsum()[last])

    @property
    def auc(self) -> float:
        """NaN unless both classes are present."""
        pairs = self.positives[-1] * self.negatives[-1]
        area = np.trapezoid(np.append(0, self.positives), np.append(0, self.negatives))
        return float(area / pairs) if pairs > 0 else np.nan

    @property
    def auc_variance(self) -> float:
        """DeLong's (1988), with a weight as that many rows."""
        variance, auc = 0.0, self.auc
        for own, other, mean in (self.positives, self.negatives, 1 - auc), (*self[:0:-1], auc):
            above = (other - np.diff(other, prepend=0) / 2) / (other[-1] or np.nan)
            variance += (np.diff(own, prepend=0) * (above - mean) ** 2).sum() / (
                own[-1] or np.nan
            ) ** 2
        return float(variance)

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, taken in steps. NaN with no positive row."""
        if not self.positives[-1]:
            return np.nan
        precision = self.positives / (self.positives + self.negatives)
        area = (np.diff(self.positives, prepend=0) * precision).sum()
        return float(area / self.positives[-1])

    @property
    def lift(self) -> float:
        """How many times the overall rate of positives the likeliest `LIFT_SHARE` of rows have."""
        flagged = np.append(0, self.positives + self.negatives)
        found = np.interp(LIFT_SHARE * flagged[-1], flagged, np.append(0, self.positives))
        return float(found / (LIFT_SHARE * self.positives[-1])) if self.positives[-1] else np.nan

    def mirrored(self) -> "Curve":
        """The other class's curve, for scores that are probabilities."""
        own, others = (np.diff(each, prepend=0)[::-1].cumsum() for each in self[:0:-1])
        return Curve(1 - self.scores[::-1], own, others)
