"""`fastlr explain`: the reasons for one prediction, or a model's strongest features."""

import json
import os
from argparse import Namespace
from typing import Any

import numpy as np

from fastlr.cli.batches import one_row
from fastlr.cli.console import printable
from fastlr.cli.inputs import for_model, load_model
from fastlr.predictor import Predictor
from fastlr.predictor.explanations import explain, strongest_features
from fastlr.readers.files import named_format


def run(args: Namespace) -> None:
    predictor = load_model(args)
    labels = None if args.wanted is None else [args.wanted]
    rows = [_typed_row(predictor, text) for text in args.rows]
    if args.data:
        rows.append(_row_of_file(predictor, args))
    if rows:
        print("\n\n".join(_reasons(predictor, row, labels, args.top) for row in rows))
    elif getattr(predictor.featurizer, "measures", None):
        print("\n".join(_columns(predictor, args.wanted, args.top)))
    else:
        print("\n\n".join(_strongest(predictor, labels, args.top)))


def _typed_row(predictor: Predictor, text: str) -> Any:
    if named_format(text) and os.path.isfile(text):
        raise ValueError(f"{text} is a file; to explain a row of it, pass --data {text} --row N")
    if predictor.input == "text":
        return text
    if predictor.input == "table" and text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            raise ValueError(f"the row is not valid JSON: {error}") from None
    as_json = """, or as JSON such as '{"age": 30}'""" if predictor.input == "table" else ""
    raise ValueError(
        f"the model takes a {predictor.input}, not text; give a row by --data FILE --row N{as_json}"
    )


def _row_of_file(predictor: Predictor, args: Namespace) -> Any:
    source, columns = for_model(predictor, args)
    passed = 0
    for rows in columns.batches(source):
        if args.row <= passed + len(rows.present):
            return one_row(predictor, rows, args.row - passed - 1)
        passed += len(rows.present)
    raise ValueError(f"there is no --row {args.row}: {source.name} has {passed:,} rows")


def _predicted(predictor: Predictor, row: Any) -> list[Any]:
    """The class or labels chosen for a row, or else the likeliest."""
    logits = predictor.logits(predictor.featurizer.as_batch(row))
    choices = predictor.choices(logits)
    numbers = choices if predictor.task.exclusive else np.flatnonzero(choices)
    numbers = numbers[numbers < len(predictor.classes)]  # the fallback has no logit
    return predictor.classes[numbers if len(numbers) else logits.argmax(axis=1)].tolist()


def _reasons(predictor: Predictor, row: Any, labels: list[Any] | None, top: int) -> str:
    lines = [f'"{row[:200]}"'] if isinstance(row, str) else []
    for label in labels or _predicted(predictor, row):
        lines += explain(predictor, row, label).lines(top)
    return "\n".join(map(printable, lines))


def _columns(predictor: Predictor, label: Any, top: int) -> list[str]:
    from fastlr.predictor.effects import importances  # which only a table's model needs

    sizes = list(importances(predictor, label).items())
    lines = [printable(f"{size:8.3f}  {name}") for name, size in sizes[:top]]
    more = [f"{'':8}  ({len(sizes) - top:,} more)"] * (len(sizes) > top)
    return ["the mean size of each column's share of the logit", *lines, *more]


def _strongest(predictor: Predictor, labels: list[Any] | None, top: int) -> list[str]:
    blocks = []
    for label, features in strongest_features(predictor, top, labels).items():
        lines = [f"{weight:+8.3f}  {name}" for name, weight in features] or ["  (none)"]
        blocks.append("\n".join(map(printable, [label, *lines])))
    return blocks
