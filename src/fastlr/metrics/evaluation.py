"""A model's scores on labelled rows that come in batches, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlr.labels.classes import dense
from fastlr.labels.links import sigmoid
from fastlr.metrics.curve import Curve
from fastlr.metrics.outcomes import Outcomes, total
from fastlr.predictor import Predictor

# Probabilities kept as they are, which take 64 bytes each to rank. More are counted on a grid.
EXACT_CELLS = 1 << 21
# The grid's steps, shared among the classes, and how far it reaches on either side of zero.
GRID_STEPS, GRID_REACH = 1 << 22, 24.0
# Beyond this many classes the confusion matrix, with its square of cells, is not given.
MOST_CONFUSED = 1000


class Rankings:
    """For each lane, how the probabilities rank the positive rows among the negative ones."""

    def __init__(self, lanes: int) -> None:
        self._lanes, self._steps = lanes, GRID_STEPS // lanes
        self._batches: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._cells = 0
        self._grid: np.ndarray | None = None  # lanes × steps × (negative, positive)

    @property
    def exact(self) -> bool:
        return self._grid is None

    def add(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> None:
        self._batches.append((scores, truth, weights))
        self._cells += scores.size
        if self._cells > EXACT_CELLS:
            if self._grid is None:
                self._grid = np.zeros((self._lanes, self._steps, 2))
            while self._batches:
                self._count(self._grid, *self._batches.pop())

    def _count(
        self, grid: np.ndarray, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
    ) -> None:
        """Add to a grid for each lane, or to one for them all."""
        with np.errstate(divide="ignore"):
            odds = np.log(scores / (1 - scores))
        steps = ((odds / GRID_REACH + 1) * (self._steps / 2)).clip(0, self._steps - 1).astype(int)
        places = 2 * (steps + self._steps * np.arange(len(grid))) + truth
        np.add.at(grid.reshape(-1), places.ravel("F"), np.tile(weights, self._lanes))

    def curves(self) -> Iterator[Curve]:
        if self._grid is not None:
            return map(self._of_counts, self._grid)
        scores, truth, weights = zip(*self._batches, strict=True)
        return (
            Curve.of(_lane(scores, lane), _lane(truth, lane), np.concatenate(weights))
            for lane in range(self._lanes)
        )

    def pooled(self) -> Curve:
        """One curve of every row's answer for every lane, fine enough to draw."""
        if self._lanes == 1:
            return next(self.curves())
        grid = np.zeros((1, self._steps, 2)) if self._grid is None else self._grid
        for batch in self._batches:
            self._count(grid, *batch)
        return self._of_counts(grid.sum(axis=0))

    def _of_counts(self, counts: np.ndarray) -> Curve:
        steps = np.flatnonzero(counts.any(axis=1))[::-1]
        odds = ((steps + 0.5) * (2 / self._steps) - 1) * GRID_REACH
        negatives, positives = counts[steps].cumsum(axis=0).T
        return Curve(sigmoid(odds[:, None])[:, 0], positives, negatives)


def _lane(batches: tuple[np.ndarray, ...], lane: int) -> np.ndarray:
    return np.concatenate([batch[:, lane] for batch in batches])


def _ratio(part: float, whole: float, otherwise: float = 0.0) -> float:
    return float(part / whole) if whole else otherwise


class Evaluation:
    """`add` each batch, then ask for the `results`."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.rankings = Rankings(predictor.coefficients.shape[1])
        self.n_rows = 0
        self._totals: defaultdict[str, float] = defaultdict(float)
        # For each class, the weight of: its rows, the rows given it, both, and its probabilities.
        self._sums = np.zeros((4, len(predictor.classes)))
        self.confusions: Any = Counter()  # float weights, by (actual, predicted) number

    def add(self, logits: np.ndarray, targets: Any, weights: np.ndarray | None) -> np.ndarray:
        """Count some rows. Returns how badly each was got wrong: its log loss, or -1 if right."""
        predictor, task = self.predictor, self.predictor.task
        weights = np.ones(len(logits)) if weights is None else weights
        outcomes = Outcomes(task, logits, dense(targets), weights)
        scores, choices = predictor.probabilities(logits), predictor.choices(logits)
        rows, losses, right = np.arange(len(logits)), outcomes.row_losses(), outcomes.right(choices)
        if not task.exclusive:
            truth = outcomes.targets.astype(bool)
            self._totals["first"] += total(weights, truth[rows, logits.argmax(axis=1)])
            sums = [total(weights, each) for each in (truth, choices, truth & choices)]
        else:
            actual, n_classes = task.codes(targets), scores.shape[1]
            truth = actual[:, None] == np.arange(n_classes)
            self._confuse(actual, choices, weights)
            counted = (actual, weights), (choices, weights), (actual, weights * right)
            sums = [np.bincount(numbers, each, n_classes) for numbers, each in counted]
        self.n_rows += len(logits)
        self._totals["weight"] += weights.sum()
        self._totals["right"] += total(weights, right)
        self._totals["loss"] += total(weights, losses)
        self._sums += [*sums, total(weights, scores)]
        ranked = weights > 0, slice(task.positive, task.positive + 1) if task.binary else np.s_[:]
        self.rankings.add(scores[ranked], truth[ranked], weights[weights > 0])
        return np.where(right | (weights == 0), -1, losses)

    def add_unseen(self, logits: np.ndarray, weights: np.ndarray | None) -> None:
        """Count rows of classes that the model never saw: errors, that have no log loss or rank."""
        weights, predictor = np.ones(len(logits)) if weights is None else weights, self.predictor
        self.n_rows += len(logits)
        self._totals["unseen"] += weights.sum()
        self._sums[1] += np.bincount(predictor.choices(logits), weights, len(predictor.classes))
        self._sums[3] += total(weights, predictor.probabilities(logits))

    def _confuse(self, actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> None:
        n_classes = len(self.predictor.classes)
        pairs, places = np.unique(actual.astype(int) * n_classes + predicted, return_inverse=True)
        for pair, weight in zip(pairs.tolist(), np.bincount(places, weights).tolist(), strict=True):
            self.confusions[divmod(pair, n_classes)] += weight

    def results(self) -> dict[str, Any]:
        """Plain values; NaN where a score is undefined. docs/command-line.md defines each."""
        predictor, task, totals = self.predictor, self.predictor.task, self._totals
        weight = totals["weight"] + totals["unseen"]
        if not totals["weight"]:
            raise ValueError("every row has a weight of zero")
        classes = self._per_class()
        results: dict[str, Any] = {
            "rows": self.n_rows,
            "accuracy": _ratio(totals["right"], weight),
            "error_rate": _ratio(weight - totals["right"], weight),
            "log_loss": _ratio(totals["loss"], totals["weight"]),
        }
        if task.binary:
            own = {
                name: value for name, value in classes[task.positive].items() if name != "support"
            }
            results |= {"positive": own.pop("label"), "threshold": predictor.threshold, **own}
        else:
            results |= _macro([row for row in classes if row["support"] or row["predicted"]])
        results.pop("predicted", None)
        if not task.exclusive:
            actual, predicted, hits, expected = self._sums.sum(axis=1)
            results["micro_f1"] = _ratio(2 * hits, actual + predicted)
            results["precision_at_1"] = _ratio(totals["first"], weight)
            results["predicted_rate"] = _ratio(expected, weight * len(classes))
            results["actual_rate"] = _ratio(actual, weight * len(classes))
        results |= {"exact": self.rankings.exact, "classes": classes}
        if task.exclusive and len(classes) <= MOST_CONFUSED:
            numbers = range(len(classes))
            matrix = [[_count(self.confusions[a, p]) for p in numbers] for a in numbers]
            results["confusion_matrix"] = matrix
        return results

    def _per_class(self) -> list[dict[str, Any]]:
        curves, weight = self.rankings.curves(), self._totals["weight"] + self._totals["unseen"]
        if self.predictor.task.binary:
            positive = next(curves)
            both = [positive.mirrored(), positive]
            curves = iter(both) if self.predictor.task.positive else reversed(both)
        return [
            {
                "label": label,
                "support": _count(actual),
                "predicted": _count(predicted),
                "precision": _ratio(hits, predicted),
                "recall": _ratio(hits, actual),
                "f1": _ratio(2 * hits, actual + predicted),
                "auc": curve.auc,
                "pr_auc": curve.average_precision,
                "lift": curve.lift,
                "predicted_rate": _ratio(expected, weight),
                "actual_rate": _ratio(actual, weight),
            }
            for label, (actual, predicted, hits, expected), curve in zip(
                self.predictor.classes.tolist(), self._sums.T.tolist(), curves, strict=True
            )
        ]


def _macro(classes: list[dict[str, Any]]) -> dict[str, float]:
    """Each score's mean over the classes that have it."""
    means = {}
    for name in ("precision", "recall", "f1", "auc", "pr_auc", "lift"):
        defined = [row[name] for row in classes if not np.isnan(row[name])]
        means[name] = _ratio(sum(defined), len(defined), np.nan)
    return means


def _count(weight: float) -> float:
    return int(weight) if weight == int(weight) else weight
