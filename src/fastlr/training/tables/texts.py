"""How much a table's texts may say. Only held-out rows can tell: the labels set their scales."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastlr.data.block import Block
from fastlr.features.table import TableFeaturizer
from fastlr.solvers.fit import Settings
from fastlr.training.search import Fold
from fastlr.training.walk import solve

# A text's variance is divided by this, at most this many times, while that lowers the log loss.
STEP, MOST_STEPS = 8, 4

# The held-out log loss of folds with these margins.
Loss = Callable[[Sequence[Fold], Sequence[np.ndarray]], float]


def scaled(factors: np.ndarray, block: Block) -> Block:
    """With the first columns multiplied by these."""
    matrix = block.matrix
    values = np.pad(factors, (0, matrix.n_columns - len(factors)), constant_values=1)
    values = values.astype(np.float32)[indices := matrix.indices.astype(np.int32, copy=False)]
    if matrix.values is not None:
        values *= matrix.values
    return block.with_matrix(replace(matrix, indices=indices, values=values))


def with_factors(rows: Any, factors: np.ndarray) -> Any:
    """A `Fold` or a `Prepared`, with its training rows `scaled`."""
    change = partial(scaled, factors)
    unsampled = rows.unsampled and rows.unsampled.mapped(change)
    return rows._replace(design=rows.design.mapped(change), unsampled=unsampled)


def weakened(
    featurizer: TableFeaturizer, folds: list[Fold], settings: Settings, loss: Loss
) -> tuple[np.ndarray, list[Fold]]:
    """The best factors for the featuriser's columns, and the folds with those, ready to go on."""

    def tried(factors: np.ndarray) -> tuple[float, list[Fold]]:
        trials, margins = [], []
        for fold in folds:
            if (factors < 1).any():
                fold = with_factors(fold, factors)._replace(held=scaled(factors, fold.held))
            own = replace(settings, **fold.settings)
            start = solve(fold.design, own, None, fold.unsampled).coefficients
            trials.append(fold._replace(start=start))
            margins.append(fold.held.matrix.margins(start, fold.held.offsets))
        return loss(trials, margins), trials

    factors = np.ones(featurizer.n_features)
    least, best = tried(factors)
    for first, end, _ in zip(featurizer.ends, featurizer.ends[1:], featurizer.texts, strict=False):
        for _ in range(MOST_STEPS):
            lower = factors.copy()
            lower[first:end] /= STEP**0.5
            if (trial := tried(lower))[0] >= least:
                break
            factors, (least, best) = lower, trial
    return factors, best
