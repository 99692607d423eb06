"""`fastlr train`: read everything, fit, save, and say how it went."""

import os
import time
import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.classes import MULTILABEL, codes, encode, find_classes
from fastlr.cli import labelling
from fastlr.cli.console import aligned, progress
from fastlr.cli.outputs import check_output
from fastlr.cli.plan import Plan, make_plan
from fastlr.cli.rows import Columns, Rows, report_unlabelled
from fastlr.predictor import Predictor
from fastlr.readers import Source
from fastlr.readers.arrays import contiguous, is_string, to_numpy
from fastlr.readers.formats import named_format

# The share of rows held out for the validation score, when nothing else calls for folds.
HOLD_OUT = 0.2
TIME_FOLDS = 3
# Names shown on a line of the summary.
MOST_NAMES, MOST_CLASSES = 50, 6


def run(args: Namespace) -> None:
    started = time.perf_counter()
    if args.output == "-" or (named_format(args.output) and os.path.isfile(args.output)):
        raise ValueError(f'"{args.output}" is no place for a model; try -o model.fastlr')
    check_output(args.output, [*args.data, *(args.valid or ())])
    plan = make_plan(args)
    model, n_rows = fit_in_memory(plan)
    columns = plan.columns
    model.predictor_ = replace(
        model.predictor_,
        text_column=columns.features[0] if columns.input == "text" else None,
        label_columns=None if columns.input == "matrix" else columns.labels,
    )
    model.save(args.output)
    lines = [*_about_data(plan, model, n_rows), *_about_fit(model)]
    lines += [("time", f"{time.perf_counter() - started:.1f} s"), ("saved", args.output)]
    print(aligned(lines, names=2))


def fit_in_memory(plan: Plan) -> tuple[Any, int]:
    """The fitted estimator, and the number of rows that it was given."""
    with progress("reading"):
        rows = _read(plan.columns, plan.source)
        classes, kind = _classes(plan, rows.y)
        validation = _validation(plan, rows, classes, kind)
    with progress("training"):
        model = plan.estimator()
        if plan.time:
            model.set_params(cv=time_folds(_moments(rows, plan.time), model.cv or TIME_FOLDS))
        elif validation is None and not model.wants_folds:
            model.set_params(cv=HOLD_OUT)
        y = _y(rows.y, classes, kind)
        model.fit(rows.data, y, sample_weight=rows.weights, validation=validation)
    model.predictor_ = replace(model.predictor_, classes=classes, first_index=rows.first_index)
    return model, len(rows.y)


def _read(columns: Columns, source: Source, classes: Any = ()) -> Rows:
    rows = columns.read(source, classes)
    report_unlabelled(source, len(rows.y), len(rows.present))
    return rows


def _classes(plan: Plan, y: Any) -> tuple[np.ndarray, str]:
    for doubt in labelling.doubts(y):  # first, since they may be why the labels are refused
        warnings.warn(doubt, stacklevel=1)
    classes, kind, _ = find_classes(y)
    if kind in MULTILABEL and plan.positive is not None:
        raise ValueError("--positive is for two exclusive classes, not for multi-label data")
    return classes if kind in MULTILABEL else labelling.ordered(classes, plan.positive), kind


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
    if (plan.valid.format == "libsvm") != (columns.input == "matrix"):
        raise ValueError(
            f"{plan.source.name} is {plan.source.format}, but {plan.valid.name} is not"
        )
    rows = _read(columns, plan.valid, classes)
    y = rows.y
    if kind == "lists":
        y, unknown = labelling.without_unknown(y, classes)
        labelling.warn_of_unknown(unknown)
    return rows.data, _y(y, classes, kind), rows.weights


def _kind(stored: pa.DataType) -> str | None:
    if pa.types.is_integer(stored) or pa.types.is_floating(stored):
        return "number"
    return "date" if pa.types.is_timestamp(stored) else "string" if is_string(stored) else None


def _moments(rows: Rows, name: str) -> np.ndarray:
    """Numbers in the order of the rows' times."""
    column = contiguous(rows.carried[name])
    if is_string(column.type) and column.null_count == 0:  # Parquet's dates may be ISO strings
        column = _as_dates(column)
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int64() if column.type.bit_width == 64 else pa.int32())
    if _kind(column.type) != "number" or column.is_null(nan_is_null=True).true_count:
        raise ValueError(f'the --time column "{name}" needs a date or a number in every row')
    return to_numpy(column)


def _as_dates(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return column


def time_folds(moments: np.ndarray, cv: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Folds that train on the past and hold out what comes next, never splitting one moment."""
    shares = [1 - cv] if cv < 1 else np.arange(1, cv + 1) / (cv + 1)
    cuts = np.unique(np.quantile(moments, shares, method="higher"))
    later = moments[moments > moments.min()]
    if not len(later):
        raise ValueError("the --time column has one value only, so no row is later than another")
    periods = np.searchsorted(np.unique(np.maximum(cuts, later.min())), moments, side="right")
    return [
        (np.flatnonzero(periods < period), np.flatnonzero(periods == period))
        for period in range(1, periods.max() + 1)
    ]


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
