"""The passes over runs of blocks that solvers are made of.

Each takes the blocks first and returns a tuple of arrays, to be summed over all runs. The arrays do
not grow with the number of rows, and each pass is a plain function that Spark can send.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastlr.data.block import Block
from fastlr.kernels import core, dense

Sums = tuple[np.ndarray, ...]

# Cells of weighted rows handed to BLAS at a time: they stay in cache, and memory stays bounded.
CELLS_PER_PRODUCT = 2**16
PAIRS_PER_PRODUCT = 2**21


def label_weights(blocks: Iterable[Block], n_lanes: int) -> Sums:
    """The weight of each lane's positive rows, and of the others."""
    positive, negative = np.zeros((2, n_lanes))
    for block in blocks:
        targets, weights = block.targets, block.weights
        if block.softmax:
            counts = np.bincount(targets, weights, n_lanes)
            positive += counts
            negative += counts.sum() - counts
        elif block.cell_weights is not None:
            positive += _column_sums(block.cell_weights * targets, block.row_weights)
            negative += _column_sums(block.cell_weights * (1 - targets), block.row_weights)
        elif weights is None or not isinstance(targets, np.ndarray):
            weights = np.ones(targets.shape[0]) if weights is None else weights
            counts = _column_sums(targets, weights)
            positive += counts
            negative += np.where(counts < weights.sum() * (1 - 1e-13), weights.sum() - counts, 0)
        else:
            positive += _column_sums(targets, weights)
            negative += _column_sums(1 - targets, weights)
    return positive, negative


def unknown_labels(blocks: Iterable[Block], n_lanes: int) -> Sums:
    """The number of rows in which each lane's label is not known."""
    weights = (block.cell_weights for block in blocks if block.cell_weights is not None)
    return (sum(((each == 0).sum(axis=0) for each in weights), np.zeros(n_lanes)),)


def _column_sums(targets: Any, weights: np.ndarray) -> np.ndarray:
    if isinstance(targets, np.ndarray):  # einsum, unlike @, makes no float64 copy
        return np.einsum("i,ik->k", weights, targets)
    return weights @ targets


def derivatives(
    blocks: Iterable[Block], C: float, coefficients: np.ndarray, coupled: bool, moments: int
) -> Sums:
    """The kernel's totals, the intercepts' coupling, the gradient, and 0, 1 or 2 moments."""
    lanes = coefficients.shape[1]
    totals, coupling = np.zeros((3, lanes)), np.zeros((lanes, lanes) if coupled else 0)
    sums = [np.zeros(coefficients.shape) for _ in range(1 + moments)]
    for block in blocks:
        block.evaluate(C, coefficients, totals, *sums)
        if coupled:
            coupling += intercepts_coupling([block], C, coefficients)[0]
    return totals, coupling, *sums


def intercepts_coupling(blocks: Iterable[Block], C: float, coefficients: np.ndarray) -> Sums:
    """Σ C·weight·pₖ·pₗ."""
    coupling = np.zeros((coefficients.shape[1],) * 2)
    for block in blocks:
        p = block.curvature(C, coefficients)
        p = p if block.weights is None else p * np.sqrt(block.weights)[:, None]
        coupling += p.T @ p
    return (C * coupling,)


def hessian_product(
    blocks: Iterable[Block], C: float, coefficients: np.ndarray, direction: np.ndarray
) -> Sums:
    product = np.zeros(direction.shape)
    for block in blocks:
        kernels, stored = (
            dense.or_core(block.matrix, block.n_lanes),
            block.curvature(C, coefficients),
        )
        kernels.add_hessian_product(block, C, stored, direction, product)
    return (product,)


def grams(
    blocks: Iterable[Block], C: float, coefficients: np.ndarray, softmax: bool, stride: int
) -> Sums:
    """Halves of [X 1]ᵀ·diag(h)·[X 1] over every `stride`-th row: columns × columns × weightings.

    h is each lane's curvature; under softmax, C·pₖ·pₗ for each pair of classes k < l.
    """
    size, lanes = coefficients.shape
    pairs = np.triu_indices(lanes, 1) if softmax else ()
    halves = np.zeros((size, size, len(pairs[0]) if pairs else lanes))
    for block in blocks:
        stored = block.curvature(C, coefficients)
        full = block.matrix.indptr is None
        cells = CELLS_PER_PRODUCT // size if full else PAIRS_PER_PRODUCT
        step = stride * max(128, cells // halves.shape[2])
        for start in range(0, len(stored), step):
            span = slice(start, min(start + step, len(stored)))
            rows = slice(span.start, span.stop, stride)
            weights = stored[rows]
            if pairs:
                weights = block.weigh(C * weights, rows)[:, pairs[0]] * weights[:, pairs[1]]
            if full:
                _add_dense_gram(block.matrix.values[rows], weights, halves)
            else:
                core.add_gram(block.matrix[span], stride, np.ascontiguousarray(weights), halves)
    return (halves,)


def _add_dense_gram(X: np.ndarray, weights: np.ndarray, halves: np.ndarray) -> None:
    columns = np.ones((len(halves), len(X)))  # transposed, so that NumPy's inner loops are long
    columns[:-1] = X.T
    if weights.shape[1] == 1:
        columns *= np.sqrt(0.5 * weights.T)
        halves[:, :, 0] += columns @ columns.T
        return
    weighted = columns[:, None] * np.ascontiguousarray(0.5 * weights.T)
    halves += (columns @ weighted.reshape(-1, len(X)).T).reshape(halves.shape)


def random_projection(blocks: Iterable[Block], n_columns: int, top: int) -> Sums:
    """[X 1]ᵀr for random whole numbers r below `top`, so that the sums of indicators are exact."""
    sums, random = np.zeros((n_columns + 1, 1)), np.random.default_rng(0)
    for block in blocks:
        marks = random.integers(1, top, (block.matrix.n_rows, 1)).astype(np.float64)
        core.add_transposed(block.matrix, marks, sums)
    return (sums[:, 0],)


def margin_changes(blocks: Iterable[Block], direction: np.ndarray) -> Sums:
    """By how much a move along `direction` turns margins against their labels, and towards them."""
    against, towards = np.zeros((2, direction.shape[1]))
    for block in blocks:
        change = block.matrix.margins(direction)
        if block.softmax:
            change = change[np.arange(len(change)), block.targets, None] - change
        else:
            change *= 2.0 * block.targets - 1
        change *= block.lane_weights > 0
        against -= np.minimum(change, 0).sum(axis=0)
        towards += np.maximum(change, 0).sum(axis=0)
    return against, towards
