"""`fastlr predict`: a row out for each row in, a batch at a time."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import from_labels, from_numpy, lists
from fastlr.cells.names import apart
from fastlr.cli.batches import pieces
from fastlr.cli.console import progress
from fastlr.cli.inputs import for_model, load_model
from fastlr.cli.outputs import check_output
from fastlr.predictor import Predictor
from fastlr.readers import writers


def run(args: Namespace) -> None:
    to_file = args.output not in (None, "-")
    if to_file:
        check_output(args.output, [args.model, *args.data], "predictions", args.force)
    predictor = load_model(args)
    source, columns = for_model(predictor, args, keep=args.keep)
    names = from_labels(predictor.answers)

    def batches() -> Iterator[pa.Table]:
        for rows in columns.batches(source):
            for part, logits in pieces(predictor, rows, args.threads):
                answers = _answers(predictor, names, logits, args.top)
                kept = {apart(name, answers): cells[part] for name, cells in rows.carried.items()}
                yield pa.table(kept | answers)
                count(len(logits))

    with progress("predicting", wanted=to_file or not sys.stdout.isatty()) as count:
        writers.write(batches(), args.output, args.threads)


def _answers(
    predictor: Predictor, names: pa.Array, logits: np.ndarray, top: int | None
) -> dict[str, Any]:
    choices = predictor.choices(logits)
    if not predictor.task.exclusive:
        chosen = names.take(from_numpy(choices.nonzero()[1]))
        answers = {"label": lists(chosen, choices.sum(axis=1))}
    else:
        answers = {"label": names.take(from_numpy(choices))}
    if top is None:
        headings = (f"p_{label}" for label in predictor.classes.tolist())
        columns = map(from_numpy, predictor.probabilities(logits).T)
        return answers | dict(zip(headings, columns, strict=True))
    numbers, probabilities = predictor.top(logits, top)
    for rank in range(numbers.shape[1]):
        answers[f"label_{rank + 1}"] = names.take(from_numpy(numbers[:, rank]))
        answers[f"probability_{rank + 1}"] = from_numpy(probabilities[:, rank])
    return answers
