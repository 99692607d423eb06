"""`fastlr train`: read, fit, save, and say how it went."""

import os
import time
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import is_number, is_string
from fastlr.cli.console import aligned, progress
from fastlr.cli.outputs import check_output
from fastlr.cli.plan import Plan, make_plan
from fastlr.disk.budget import parse_size, threads_within
from fastlr.disk.needs import refuse_if_too_large
from fastlr.labels.classes import MULTILABEL, codes, encode
from fastlr.predictor import Predictor
from fastlr.readers import Source, labelling
from fastlr.readers.formats import named_format
from fastlr.readers.rows import Columns, Rows, check_alike, report_unlabelled
from fastlr.training.periods import moments, time_folds

# The share of rows held out for the validation score, when nothing else calls for folds.
HOLD_OUT = 0.2
TIME_FOLDS = 3
# Names shown on a line of the summary.
MOST_NAMES, MOST_CLASSES = 50, 6


def run(args: Namespace) -> None:
    started = time.perf_counter()
    if named_format(args.output) and os.path.isfile(args.output):
        raise ValueError(f"{args.output} is a data file, and no place for a model; try -o m.fastlr")
    check_output(args.output, [*args.data, *(args.valid or ())])
    memory = None if args.memory is None else parse_size(args.memory)
    if memory:
        args.threads = threads_within(memory, args.threads)
    elif args.scratch is not None:
        raise ValueError("--scratch is the folder for --memory; give that too")
    plan = make_plan(args)
    model, n_rows = fit_on_disk(plan, memory, args.scratch) if memory else fit_in_memory(plan)
    model.predictor_ = plan.columns.recorded_in(model.predictor_)
    model.save(args.output)
    lines = [*_about_data(plan, model, n_rows), *_about_fit(model)]
    lines += [("time", f"{time.perf_counter() - started:.1f} s"), ("saved", args.output)]
    print(aligned(lines, names=2))


def fit_in_memory(plan: Plan) -> tuple[Any, int]:
    """The fitted estimator, and the number of rows that it was given."""
    refuse_if_too_large(plan.source, plan.columns, plan.parameters)
    with progress("reading"):
        rows = _read(plan.columns, plan.source)
        classes, kind = labelling.classes_of(rows.y, plan.positive)
        validation = _validation(plan, rows, classes, kind)
    with progress("training"):
        model = _estimator(plan)
        if plan.time:
            model.set_params(cv=time_folds(moments(rows, plan.time), model.cv))
        y = _y(rows.y, classes, kind)
        model.fit(rows.data, y, sample_weight=rows.weights, validation=validation)
    model.predictor_ = replace(model.predictor_, classes=classes, first_index=rows.first_index)
    return model, len(rows.y)


def fit_on_disk(plan: Plan, memory: int, scratch: str | None) -> tuple[Any, int]:
    """As `fit_in_memory`, within `memory` bytes."""
    with progress("training"):
        from fastlr.estimators.files import fit_source  # only now, as scikit-learn is slow to load

        model, choices = _estimator(plan), (plan.valid, plan.positive, plan.time)
        fit_source(model, plan.source, plan.columns, memory, scratch, *choices)
    return model, model.disk_["rows"]


def _estimator(plan: Plan) -> Any:
    """With rows held out, so that there is always a score to show."""
    from fastlr.estimators.parameters import wanted_cv  # slow to load, as in `fit_on_disk`

    model = plan.estimator()
    if plan.time:
        return model.set_params(cv=model.cv or TIME_FOLDS)
    return model if plan.valid or wanted_cv(model) else model.set_params(cv=HOLD_OUT)


def _read(columns: Columns, source: Source, classes: Any = ()) -> Rows:
    rows = columns.read(source, classes)
    report_unlabelled(source, len(rows.y), len(rows.present))
    return rows


def _y(y: Any, classes: np.ndarray, kind: str) -> Any:
    """Estimators sort their classes, so exclusive ones are given by number to keep our order."""
    return y if kind in MULTILABEL else codes(encode(y, classes, kind), kind)


def _validation(plan: Plan, trained: Rows, classes: np.ndarray, kind: str) -> tuple | None:
    if plan.valid is None:
        return None
    columns = plan.columns
    if columns.input == "matrix":
        columns = replace(columns, n_columns=trained.data.shape[1], first_index=trained.first_index)
    elif columns.input == "table":  # a small file alone might suggest other types
        columns = replace(columns, kinds={f.name: _kind(f.type) for f in trained.data.schema})
    check_alike(plan.source, plan.valid)
    rows = _read(columns, plan.valid, classes)
    y = rows.y
    if kind == "lists":
        y, unknown = labelling.without_unknown(y, classes)
        labelling.warn_of_unknown(unknown)
    return rows.data, _y(y, classes, kind), rows.weights


def _kind(stored: pa.DataType) -> str | None:
    if is_number(stored):
        return "number"
    return "date" if pa.types.is_timestamp(stored) else "string" if is_string(stored) else None


def _names(names: Any, most: int = MOST_NAMES) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def _classes_line(predictor: Predictor) -> tuple[str, str]:
    classes = predictor.classes
    if predictor.kind == "binary":
        return "classes", f"{classes[1]} (the positive class) against {classes[0]}"
    return (
        "labels" if predictor.multilabel else "classes",
        f"{len(classes):,}: {_names(classes, MOST_CLASSES)}",
    )


def _about_data(plan: Plan, model: Any, n_rows: int) -> list[tuple[str, str]]:
    columns, lines = plan.columns, []
    if columns.input == "text":
        lines.append(("text", columns.features[0]))
    if columns.input == "table":
        roles = model.roles_
        lines += [(role, _names(roles.having(role))) for role in dict.fromkeys(roles.values())]
    if plan.unused:
        lines.append(("unused", _names(plan.unused)))
    return [*lines, _classes_line(model.predictor_), ("rows", f"{n_rows:,}")]


def _span(values: Any) -> str:
    """A number that may differ from label to label."""
    least, most = np.min(values), np.max(values)
    return f"{least:.3g}" if least == most else f"{least:.3g} to {most:.3g}"


def _about_fit(model: Any) -> list[tuple[str, str]]:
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
    return [*lines, ("validation", _validation_line(model.validation_))]


def _validation_line(scores: dict[str, float] | None) -> str:
    if scores is None:
        return "too few rows to hold any out"
    names = {"accuracy": "accuracy", "auc": "AUC", "log_loss": "log loss"}
    shown = ", ".join(f"{name} {scores[key]:.4f}" for key, name in names.items() if key in scores)
    folds = f" in {scores['folds']} folds" if scores["folds"] > 1 else ""
    return f"{shown} on {scores['rows']:,} held-out rows{folds}"
