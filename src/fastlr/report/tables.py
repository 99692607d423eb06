"""An evaluation's results as rows of text, which the terminal and the page both show."""

import math
from typing import Any

from fastlr.metrics.curve import LIFT_SHARE
from fastlr.metrics.evaluation import Evaluation

Table = list[list[str]]

NAMES = {
    "accuracy": "accuracy",
    "error_rate": "error rate",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "micro_f1": "micro F1",
    "precision_at_1": "precision at 1",
    "auc": "AUC",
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
    text = str(label)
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
    rounded = "" if results["exact"] else "; AUC, PR-AUC and lift are of finely rounded scores"
    return f"{rows}; {scope}{rounded}"


def scores(results: dict[str, Any]) -> Table:
    return [[title, figure(results[key])] for key, title in NAMES.items() if key in results]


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


def confusion(evaluation: Evaluation) -> Table:
    """The matrix, or its largest mistakes. Nothing for multi-label data."""
    labels, counts = list(map(name, evaluation.predictor.classes.tolist())), evaluation.confusions
    if not evaluation.predictor.task.exclusive:
        return []
    if len(labels) <= MOST_IN_MATRIX:
        rows = [
            [label, *(amount(counts[actual, predicted]) for predicted in range(len(labels)))]
            for actual, label in enumerate(labels)
        ]
        return [["actual \\ predicted", *labels], *rows]
    mistakes = [(a, p, count) for (a, p), count in counts.most_common() if a != p and count]
    rows = [[f"{labels[a]} -> {labels[p]}", amount(n)] for a, p, n in mistakes[:MOST_CONFUSIONS]]
    return [["actual -> predicted", "rows"], *rows]
