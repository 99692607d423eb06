"""A model's scores on labelled rows that come in batches, in bounded memory."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from fastlr.labels.counts import origins
from fastlr.metrics.answers import Coverage, Ranks
from fastlr.metrics.intervals import auc_interval, share_interval
from fastlr.metrics.outcomes import Outcomes, total
from fastlr.metrics.rankings import Rankings
from fastlr.predictor import Predictor

# Beyond this many classes the confusion matrix, with its square of cells, is not given.
MOST_CONFUSED = 1000


def _ratio(part: float, whole: float, otherwise: float = 0.0) -> float:
    return float(part / whole) if whole else otherwise


class Evaluation:
    """`add` each batch, then ask for the `results`."""

    def __init__(self, predictor: Predictor, top: int | None = None) -> None:
        self.predictor, task = predictor, predictor.task
        self._coverage = None if task.thresholded else Coverage(predictor.threshold)
        self._ranks = Ranks(task, top) if top or not task.exclusive else None
        self.rankings = Rankings(predictor.coefficients.shape[1])
        self.n_rows = 0
        self._totals: defaultdict[str, float] = defaultdict(float)
        # For each class, the weight of: its rows, the rows given it, both, and its probabilities.
        self._sums = np.zeros((4, len(predictor.classes)))
        self._unknown = np.zeros(len(predictor.classes))  # by how much each has less than all
        self.confusions: Any = Counter()  # float weights, by (actual, predicted) answer

    def add(self, logits: np.ndarray, targets: Any, weights: np.ndarray | None) -> np.ndarray:
        """Count some rows. Returns how badly each was got wrong: its log loss, or -1 if right."""
        predictor, task = self.predictor, self.predictor.task
        outcomes, n_rows = Outcomes.given(task, logits, targets, weights), len(logits)
        given = np.arange(n_rows) if (rows := origins(targets)) is None else rows
        raw = np.ones(len(given)) if weights is None else weights[given]  # of one trial
        logits, weights = outcomes.logits, outcomes.weights
        scores, choices = predictor.probabilities(logits), predictor.choices(logits)
        losses, right = outcomes.row_losses(), outcomes.right(choices)
        if not task.exclusive:
            truth = outcomes.targets.astype(bool)
            answers = truth, choices, truth & choices
            sums = [total(weights, outcomes.shared(each)) for each in answers]
            if outcomes.shares is not None:
                self._unknown += total(weights, 1 - outcomes.shares)
        else:
            actual, n_classes = task.codes(outcomes.targets), scores.shape[1]
            truth = actual[:, None] == np.arange(n_classes)
            self._confuse(actual, choices, weights)
            counted = (actual, weights), (choices, weights), (actual, weights * right)
            sums = [np.bincount(numbers, each, n_classes)[:n_classes] for numbers, each in counted]
            if self._coverage:
                self._coverage.add(scores, actual, weights)
        if self._ranks:
            self._ranks.add(
                predictor.top(logits, self._ranks.most)[0], truth, outcomes.lane_weights
            )
        self.n_rows += n_rows
        self._totals["weight"] += weights.sum()
        self._totals["squares"] += total(weights, raw)
        self._totals["right"] += total(weights, right)
        self._totals["loss"] += total(weights, losses)
        self._sums += [*sums, total(weights, outcomes.shared(scores))]
        ranked = weights > 0, slice(task.positive, task.positive + 1) if task.binary else np.s_[:]
        self.rankings.add(scores[ranked], truth[ranked], outcomes.lane_weights[weights > 0])
        worst = np.full(n_rows, -1.0)
        np.maximum.at(worst, given, np.where(right | (weights == 0), -1, losses))
        return worst

    def add_unseen(
        self, logits: np.ndarray, weights: np.ndarray | None, of_fallback: Any = False
    ) -> None:
        """Count rows of classes that the model never saw, which have no log loss or rank.

        They are errors, unless they get the fallback and are marked as `of_fallback`.
        """
        weights, predictor = np.ones(len(logits)) if weights is None else weights, self.predictor
        self.n_rows += len(logits)
        self._totals["unseen"] += weights.sum()
        self._totals["squares"] += total(weights, weights)
        scores, choices = predictor.probabilities(logits), predictor.choices(logits)
        n_classes = len(predictor.classes)
        self._totals["right"] += total(weights, (choices == n_classes) & of_fallback)
        self._sums[1] += np.bincount(choices, weights, n_classes)[:n_classes]
        self._sums[3] += total(weights, scores)
        if self._coverage:
            self._coverage.add(scores, np.full(len(logits), -1), weights)
        if self._ranks:
            truth = np.zeros(scores.shape, bool)
            self._ranks.add(predictor.top(logits, self._ranks.most)[0], truth, weights[:, None])

    def _confuse(self, actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> None:
        n_answers = len(self.predictor.classes) + 1
        pairs, places = np.unique(actual.astype(int) * n_answers + predicted, return_inverse=True)
        for pair, weight in zip(pairs.tolist(), np.bincount(places, weights).tolist(), strict=True):
            self.confusions[divmod(pair, n_answers)] += weight

    def results(self) -> dict[str, Any]:
        """Plain values; NaN where a score is undefined. docs/command-line.md defines each."""
        predictor, task, totals = self.predictor, self.predictor.task, self._totals
        weight = totals["weight"] + totals["unseen"]
        if not totals["weight"]:
            raise ValueError("every row has a weight of zero")
        # Uneven weights tell less than as many even ones would (Kish 1965).
        worth = weight / totals["squares"]
        classes = self._per_class()
        spreads = [row.pop("spread") for row in classes]
        results: dict[str, Any] = {
            "rows": self.n_rows,
            "accuracy": _ratio(totals["right"], weight),
            "accuracy_interval": share_interval(totals["right"] / weight, worth * weight),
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
        results["auc_interval"] = auc_interval(results["auc"], spreads[task.binary :], worth)
        results |= self._ranks.results() if self._ranks else {}
        results |= self._coverage.results() if self._coverage else {}
        if not task.exclusive:
            actual, predicted, hits, expected = self._sums.sum(axis=1)
            results["micro_f1"] = _ratio(2 * hits, actual + predicted)
            results["micro_precision"] = _ratio(hits, predicted)
            results["micro_recall"] = _ratio(hits, actual)
            results["predicted_rate"] = _ratio(expected, weight * len(classes))
            results["actual_rate"] = _ratio(actual, weight * len(classes))
        results |= {"exact": self.rankings.exact, "classes": classes}
        if task.exclusive and len(classes) <= MOST_CONFUSED:
            actuals, answers = range(len(classes)), range(len(predictor.answers))
            matrix = [[_count(self.confusions[a, p]) for p in answers] for a in actuals]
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
                "spread": (curve.auc_variance, min(curve.positives[-1], curve.negatives[-1])),
                "pr_auc": curve.average_precision,
                "lift": curve.lift,
                "predicted_rate": _ratio(expected, known),
                "actual_rate": _ratio(actual, known),
            }
            for label, (actual, predicted, hits, expected), known, curve in zip(
                self.predictor.classes.tolist(),
                self._sums.T.tolist(),
                weight - self._unknown,
                curves,
                strict=True,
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
