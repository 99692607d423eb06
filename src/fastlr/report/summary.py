"""An evaluation in two sentences, for a reader who knows none of its scores by name."""

from typing import Any

from fastlr.metrics.evaluation import Evaluation
from fastlr.report.tables import amount, commonest_confusions, name, worst_classes


def percent(share: float) -> str:
    """Never rounded to all or none."""
    return f"{min(max(share, 0.001), 0.999):.1%}" if 0 < share < 1 else f"{share:.0%}"


def summary(evaluation: Evaluation, results: dict[str, Any]) -> str:
    task = evaluation.predictor.task
    if not task.exclusive:
        return _of_labels(results)
    first = _of_answers(results) if "answered" in results else _of_accuracy(results)
    return f"{first} {_of_positives(results) if task.binary else _of_mistakes(evaluation, results)}"


def _of_accuracy(results: dict[str, Any]) -> str:
    low, high = map(percent, results["accuracy_interval"])
    commonest = max(results["classes"], key=lambda row: row["support"])
    return (
        f"The model is right on {percent(results['accuracy'])} of these {results['rows']:,} rows "
        f"(expect {low} to {high} on others like them), where always answering "
        f'"{name(commonest["label"])}" would be right on {percent(commonest["actual_rate"])}.'
    )


def _of_answers(results: dict[str, Any]) -> str:
    if not results["answered"]:
        return f"The model is sure enough to answer none of these {results['rows']:,} rows."
    return (
        f"The model answers {percent(results['answered'])} of these {results['rows']:,} rows, and "
        f"{percent(results['answered_accuracy'])} of its answers are right."
    )


def _of_positives(results: dict[str, Any]) -> str:
    row = next(row for row in results["classes"] if row["label"] == results["positive"])
    label = f'"{name(row["label"])}"'
    if not row["predicted"]:
        return f"It never answers {label}."
    right = f"{percent(row['precision'])} of the rows that it calls {label} really are"
    if not row["support"]:
        return f"No row is {label}, but it calls {amount(row['predicted'])} so."
    return f"It finds {percent(row['recall'])} of the {label} rows, and {right}."


def _of_mistakes(evaluation: Evaluation, results: dict[str, Any]) -> str:
    confusions, worst = commonest_confusions(evaluation), worst_classes(results)[0]
    if not confusions:
        return "It takes none of its classes for another."
    actual, predicted, _ = confusions[0]
    return (
        f'It does worst on "{name(worst["label"])}", and its commonest mistake is to take '
        f'"{actual}" for "{predicted}".'
    )


def _of_labels(results: dict[str, Any]) -> str:
    first = (
        f"On these {results['rows']:,} rows the model finds {percent(results['micro_recall'])} of "
        f"the labels, and {percent(results['micro_precision'])} of those that it gives are right."
    )
    if not any(row["predicted"] for row in results["classes"]):
        first = f"The model gives none of these {results['rows']:,} rows a label."
    return f"{first} Its likeliest label is right for {percent(results['precision_at_1'])} of them."
