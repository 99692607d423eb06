"""`fastlr train`: read, fit, save, and say how it went."""

import time
from argparse import Namespace
from typing import Any

import numpy as np

from fastlr.cli.console import aligned, progress
from fastlr.cli.outputs import check_output
from fastlr.cli.plan import Plan, make_plan
from fastlr.disk.budget import parse_size, threads_within
from fastlr.labels.task import Task

# Names shown on a line of the summary.
MOST_NAMES, MOST_CLASSES = 50, 6


def run(args: Namespace) -> None:
    started = time.perf_counter()
    check_output(args.output, [*args.data, *(args.valid or ())], "model", args.force)
    memory = None if args.memory is None else parse_size(args.memory)
    if memory:
        args.threads = threads_within(memory, args.threads)
    plan = make_plan(args)
    with progress("training"):
        from fastlr.estimators.files import fit_source  # only now, as scikit-learn is slow to load
        from fastlr.estimators.saving import classifier_for

        model = classifier_for(plan.columns.input)(**plan.parameters)
        options: dict[str, Any] = {"valid": plan.valid, "memory": memory, "scratch": args.scratch}
        n_rows = fit_source(model, plan.source, plan.columns, scored=True, **options)
    model.save(args.output)
    time_column = plan.columns.time or model.predictor_.featurizer.time_column
    lines = [*_about_data(plan, model, n_rows), *_about_fit(model, time_column)]
    lines += [("time", f"{time.perf_counter() - started:.1f} s"), ("saved", args.output)]
    print(aligned(lines, names=2))


def _names(names: Any, most: int = MOST_NAMES) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def _classes_line(task: Task) -> tuple[str, str]:
    classes = task.classes
    if task.binary:
        positive, negative = classes[task.positive], classes[1 - task.positive]
        return "classes", f"{positive} (the positive class) against {negative}"
    listing = f"{len(classes):,}: {_names(classes, MOST_CLASSES)}"
    return "classes" if task.exclusive else "labels", listing


def _about_data(plan: Plan, model: Any, n_rows: int) -> list[tuple[str, str]]:
    columns, lines = plan.columns, []
    if columns.input == "text":
        lines.append(("text", columns.features[0]))
    if columns.input == "table":
        roles = model.roles_
        lines += [(role, _names(roles.having(role))) for role in dict.fromkeys(roles.values())]
    if plan.unused:
        lines.append(("unused", _names(plan.unused)))
    return [*lines, _classes_line(model.predictor_.task), ("rows", f"{n_rows:,}")]


def _span(values: Any) -> str:
    """A number that may differ from label to label."""
    least, most = np.min(values), np.max(values)
    return f"{least:.3g}" if least == most else f"{least:.3g} to {most:.3g}"


def _about_fit(model: Any, time_column: str | None) -> list[tuple[str, str]]:
    predictor = model.predictor_
    features = f"{predictor.n_features:,}"
    if np.any(model.l1_ratio_):
        features += f", {predictor.coefficients[:-1].any(axis=1).sum():,} of them in use"
    lines = [
        ("features", features),
        ("solver", f"{model.solver_} at C={_span(model.C_)}"),
        ("gap", f"{model.gap_:.1e}"),
    ]
    if model.threshold is not None:
        lines.append(("threshold", _span(predictor.threshold)))
    if (model.validation_ or {}).get("by_time"):
        lines.append(("folds", f'follow time: each holds out later rows by "{time_column}"'))
    return [*lines, ("validation", _validation_line(model.validation_))]


def _validation_line(scores: dict[str, float] | None) -> str:
    if scores is None:
        return "too few rows to hold any out"
    names = {"accuracy": "accuracy", "auc": "AUC", "log_loss": "log loss"}
    names |= {"answered": "answered", "answered_accuracy": "accuracy of answers"}
    shown = ", ".join(f"{name} {scores[key]:.4f}" for key, name in names.items() if key in scores)
    folds = f" in {scores['folds']} folds" if scores["folds"] > 1 else ""
    return f"{shown} on {scores['rows']:,} held-out rows{folds}"
