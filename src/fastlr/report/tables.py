"""An evaluation's results as rows of text, which the terminal and the page both show."""

import math
from typing import Any

from fastlr.metrics.curve import LIFT_SHARE
from fastlr.metrics.evaluation import Evaluation

Table = list[list[str]]

NAMES = {
    "accuracy": "accuracy",
    "error_rate": "error rate",
    "answered": "answered",
    "answered_accuracy": "accuracy of answers",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "micro_f1": "micro F1",
    "auc": "AUC",
    "group_auc": "AUC within groups",
    "pr_auc": "PR-AUC",
    "log_loss": "log loss",
    "lift": f"lift in top {LIFT_SHARE:.0%}",
    "predicted_rate": "predicted rate",
    "actual_rate": "actual rate",
}
PER_CLASS = ("precision", "recall", "f1", "auc", "pr_auc", "predicted_rate", "actual_rate")
# A larger confusion matrix cannot be taken in, so its largest mistakes are listed instead.
MOST_IN_MATRIX, MOST_CONFUSIONS = 12, 15
LONGEST_NAME = 60


def figure(value: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:.2e}" if 0 < value < 1e-3 else f"{value:.4f}"


def amount(weight: float) -> str:
    return f"{weight:,.0f}" if weight == int(weight) else f"{weight:,.2f}"


def name(label: object) -> str:
    text = "(none)" if label is None else str(label)
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def overview(results: dict[str, Any]) -> str:
    """What the overall scores are of."""
    rows, n_classes = f"{results['rows']:,} rows", len(results["classes"])
    if "positive" in results:
        positive = name(results["positive"])
        scope = f'the positive class is "{positive}", at a threshold of {results["threshold"]:.3g}'
    elif "micro_f1" in results:
        scope = f"means over {n_classes:,} labels; accuracy counts rows with every label right"
    else:
        scope = f"means over {n_classes:,} classes"
        scope += f", at a threshold of {results['threshold']:.3g}" if "threshold" in results else ""
    rounded = "" if results["exact"] else "; AUC, PR-AUC and lift are of finely rounded scores"
    return f"{rows}; {scope}{rounded}"


def scores(results: dict[str, Any]) -> Table:
    """Each one's name, its value, and its 95% interval if it has one."""
    names = NAMES | {key: key.replace("_", " ") for key in results if "_at_" in key}
    return [
        [title, figure(results[key]), _range(results.get(f"{key}_interval"))]
        for key, title in names.items()
        if key in results
    ]


def _range(ends: list[float] | None) -> str:
    return "" if ends is None or math.isnan(ends[0]) else f"95%: {ends[0]:.3f} to {ends[1]:.3f}"


def coverage(results: dict[str, Any]) -> Table:
    """Accuracy against the share answered. Nothing unless there are several exclusive classes."""
    keys = "answered", "answered_accuracy"
    rows = [
        [f"{row['threshold']:.3g}", *(figure(row[key]) for key in keys)]
        for row in results.get("by_threshold", ())
        if row["answered"]
    ]
    return [["threshold", *(NAMES[key] for key in keys)], *rows] if rows else []


def worst_classes(results: dict[str, Any]) -> list[dict[str, Any]]:
    """By F1, and then the larger first. Those with no rows to judge them by come last."""
    return sorted(results["classes"], key=lambda c: (not c["support"], c["f1"], -c["support"]))


def largest_classes(results: dict[str, Any], most: int) -> list[dict[str, Any]]:
    """All of them in order or, if they are too many, those with the most rows."""
    classes = results["classes"]
    return classes if len(classes) <= most else sorted(classes, key=lambda c: -c["support"])[:most]


def per_class(classes: list[dict[str, Any]]) -> Table:
    rows = [
        [name(row["label"]), amount(row["support"]), *(figure(row[key]) for key in PER_CLASS)]
        for row in classes
    ]
    return [["class", "rows", *(NAMES[key] for key in PER_CLASS)], *rows]


def confusion_matrix(evaluation: Evaluation) -> Table:
    """Nothing for multi-label data, or for many classes."""
    predictor, counts = evaluation.predictor, evaluation.confusions
    answers, n_classes = list(map(name, predictor.answers.tolist())), len(predictor.classes)
    if not predictor.task.exclusive or n_classes > MOST_IN_MATRIX:
        return []
    rows = [
        [label, *(amount(counts[actual, predicted]) for predicted in range(len(answers)))]
        for actual, label in enumerate(answers[:n_classes])
    ]
    return [["actual \\ predicted", *answers], *rows]


def commonest_confusions(evaluation: Evaluation) -> list[tuple[str, str, float]]:
    """Of one class for another, as (actual, predicted, weight). The fallback is no confusion."""
    labels = list(map(name, evaluation.predictor.classes.tolist()))
    return [
        (labels[actual], labels[predicted], weight)
        for (actual, predicted), weight in evaluation.confusions.most_common()
        if actual != predicted and predicted < len(labels) and weight
    ][:MOST_CONFUSIONS]


def confusions(evaluation: Evaluation) -> Table:
    rows = [[f"{a} -> {p}", amount(n)] for a, p, n in commonest_confusions(evaluation)]
    return [["actual -> predicted", "rows"], *rows] if rows else []
