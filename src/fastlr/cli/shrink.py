"""`fastlr shrink`: a smaller file of a model, and how far its predictions moved."""

import os
from argparse import Namespace

import numpy as np

import fastlr
from fastlr.cli.batches import pieces
from fastlr.cli.console import aligned, progress
from fastlr.cli.inputs import for_model
from fastlr.cli.outputs import check_output
from fastlr.predictor import Predictor


def run(args: Namespace) -> None:
    check_output(args.output, [args.model, *(args.data or ())], "model", args.force)
    model = fastlr.load(args.model)
    if not hasattr(model, "shrink"):
        raise ValueError(f"{args.model} holds a {type(model).__name__}, which has no weights")
    with progress("shrinking"):
        small = model.shrink(args.size)
        moved = _moved(model.predictor_, small.predictor_, args) if args.data else []
    small.save(args.output)
    sizes = (f"{os.path.getsize(path):,}" for path in (args.model, args.output))
    features = (f"{each.predictor_.n_features:,}" for each in (model, small))
    lines = [("bytes", " to ".join(sizes)), ("features", " to ".join(features)), *moved]
    print(aligned(lines, names=2))


def _moved(before: Predictor, after: Predictor, args: Namespace) -> list[tuple[str, str]]:
    """A row's move is that of whichever of its probabilities moved most."""
    source, columns = for_model(before, args)
    n_rows, n_changed, total, most = 0, 0, 0.0, 0.0
    for rows in columns.batches(source):
        both = (pieces(predictor, rows, args.threads) for predictor in (before, after))
        for (_, old), (_, new) in zip(*both, strict=True):
            moves = abs(before.probabilities(old) - after.probabilities(new)).max(axis=1)
            changed = before.choices(old) != after.choices(new)
            n_changed += int(np.count_nonzero(changed if changed.ndim == 1 else changed.any(1)))
            n_rows, total, most = n_rows + len(old), total + moves.sum(), moves.max(initial=most)
    if not n_rows:
        raise ValueError(f"{source.name} has no rows to compare the predictions on")
    return [
        ("answers", f"{n_changed:,} of {n_rows:,} changed ({n_changed / n_rows:.2%})"),
        ("probabilities", f"moved by {total / n_rows:.2g} on average, and at most by {most:.2g}"),
    ]
