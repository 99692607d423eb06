"""`fastlr eval`: score a model a batch at a time, then print the results and write the report."""

import json
import math
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from fastlr.cli.batches import one_row, pieces
from fastlr.cli.console import aligned, printable, progress
from fastlr.cli.inputs import for_model, load_model
from fastlr.cli.outputs import check_output
from fastlr.metrics.evaluation import Evaluation
from fastlr.metrics.groups import GroupAuc
from fastlr.readers.header import column
from fastlr.readers.labelling import Unseen
from fastlr.readers.rows import Rows
from fastlr.report import tables
from fastlr.report.mistakes import WorstMistakes
from fastlr.report.page import page
from fastlr.support.atomic import atomic_write

PRINTED_CLASSES = 30


def run(args: Namespace) -> None:
    if args.report is not None:
        check_output(args.report, [args.model, *args.data], "report", args.force)
    predictor = load_model(args)
    source, columns = for_model(predictor, args, args.keep, labelled=True)
    columns = replace(columns, group=args.group and column(source, args.group))
    within = GroupAuc(predictor.task) if args.group else None
    evaluation, worst = Evaluation(predictor, args.top), WorstMistakes(predictor)
    n_read, unseen = 0, Unseen(predictor.task)
    with progress("evaluating") as count:
        for rows in columns.labelled(source, unseen):
            if len(rows.y):
                _score(rows, n_read, evaluation, worst, within, args.threads)
            for part, logits in pieces(predictor, rows.unseen, args.threads) if rows.unseen else ():
                weights = None if rows.unseen.weights is None else rows.unseen.weights[part]
                evaluation.add_unseen(logits, weights, unseen.is_fallback(rows.unseen.y[part]))
            n_read += len(rows.present)
            count(len(rows.present))
        results = evaluation.results() | (within.results() if within else {})
        if args.report is not None:
            html = page(evaluation, results, worst.mistakes, args.model, source.name)
            with atomic_write(args.report) as file:
                file.write(html.encode(errors="replace"))
    print(
        json.dumps(_without_nan(results), default=str) if args.json else _text(evaluation, results)
    )


def _score(
    rows: Rows,
    n_before: int,
    evaluation: Evaluation,
    worst: WorstMistakes,
    within: GroupAuc | None,
    n_jobs: int | None,
) -> None:
    predictor = evaluation.predictor
    targets = predictor.task.encode(rows.y)
    numbers = n_before + 1 + np.flatnonzero(rows.present)
    for part, logits in pieces(predictor, rows, n_jobs):
        weights = None if rows.weights is None else rows.weights[part]
        losses = evaluation.add(logits, targets[part], weights)
        if within:
            within.add(rows.groups[part].to_pylist(), logits, targets[part], weights)
        for place in worst.candidates(losses):
            row = part.start + place
            data = one_row(predictor, rows, row)
            kept = {name: cells[row].as_py() for name, cells in rows.carried.items()}
            worst.add(losses[place], numbers[row], data, logits[[place]], targets[[row]], kept)


def _without_nan(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_nan, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _text(evaluation: Evaluation, results: dict[str, Any]) -> str:
    shown = tables.largest_classes(results, PRINTED_CLASSES)
    per_class = aligned(tables.per_class(shown))
    if hidden := len(results["classes"]) - len(shown):
        per_class += f"\nand {hidden:,} with fewer rows, which --json lists"
    parts = [printable(tables.overview(results)), aligned(tables.scores(results)), per_class]
    confusion = tables.confusion_matrix(evaluation) or tables.confusions(evaluation)
    return "\n\n".join(
        filter(None, [*parts, aligned(confusion), aligned(tables.coverage(results))])
    )
