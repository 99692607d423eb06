"""Labelled rows made ready for a fit: a part of them, weighed by class, with negatives sampled."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlr.data.block import Block
from fastlr.labels.classes import MULTILABEL, codes, listed

# With at least this share of the rows, giving the others no weight beats a copy of the matrix.
COPY_BELOW = 0.6
# This many negatives give their mean prediction to about 1%.
FEWEST_STAND_INS = 50_000


def take(block: Block, rows: np.ndarray) -> Block:
    """A copy of these rows."""
    weights, offsets = (None if a is None else a[rows] for a in (block.weights, block.offsets))
    return Block(block.matrix.take(rows), block.targets[rows], block.n_lanes, weights, offsets)


def counted(block: Block, counts: np.ndarray) -> Block:
    """The block with each row's weight times its count, which may be zero."""
    rows = np.flatnonzero(counts)
    if len(rows) < COPY_BELOW * len(counts):
        block, counts = take(block, rows), counts[rows]
        if (counts == 1).all():
            return block
    return replace(block, weights=weights_of(block) * counts)


def weights_of(block: Block) -> np.ndarray:
    return np.ones(block.matrix.n_rows) if block.weights is None else block.weights


def class_totals(block: Block, kind: str) -> np.ndarray:
    """The weight of each exclusive class."""
    n_classes = block.n_lanes + (kind == "binary")
    return np.bincount(codes(block.targets, kind), block.weights, n_classes).astype(np.float64)


def weights_by_class(
    class_weight: Any, classes: np.ndarray, totals: np.ndarray
) -> np.ndarray | None:
    """The weight for each class that scikit-learn's `class_weight` stands for."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        present = totals > 0
        return present * totals.sum() / (present.sum() * np.where(present, totals, 1))
    labels = classes.tolist()
    strangers = [label for label in class_weight if label not in labels]
    if strangers and len(class_weight) - len(strangers) < len(labels):
        raise ValueError(f"class_weight names {listed(strangers)}; y has {listed(labels)}")
    weights = np.array([class_weight.get(label, 1) for label in labels], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("class_weight contains a negative, NaN or infinite value")
    return weights


def class_weighted(block: Block, kind: str, weights: np.ndarray | None) -> Block:
    """The block with each row's weight times its class's."""
    if weights is None:
        return block
    assert kind not in MULTILABEL
    by_row = weights[codes(block.targets, kind)]
    return replace(block, weights=by_row if block.weights is None else by_row * block.weights)


def sample_negatives(block: Block, rate: float, random: np.random.Generator) -> Block:
    """The rows with a positive label and this share of the others, corrected for the sampling.

    For one label an offset does that (King and Zeng 2001), and overfits less than weights would.
    Several labels need the weights, as their negatives include rows that are all kept.
    """
    sample, sampled, factor = _sampled(block, rate, 1, random)
    if block.n_lanes > 1:
        return replace(sample, weights=weights_of(sample) * np.where(sampled, factor, 1))
    offsets = np.zeros((len(sampled), 1)) if sample.offsets is None else sample.offsets
    return replace(sample, offsets=offsets + np.log(factor))


def stand_in(block: Block, rate: float, random: np.random.Generator) -> Block:
    """A fresh weighted sample that can stand for all the rows in finding the intercepts."""
    sample, sampled, factor = _sampled(block, rate, FEWEST_STAND_INS, random)
    return replace(sample, weights=weights_of(sample) * np.where(sampled, factor, 1))


def _sampled(
    block: Block, rate: float, fewest: int, random: np.random.Generator
) -> tuple[Block, np.ndarray, float]:
    """The sample, which of its rows are negatives, and all the negatives' weight over theirs."""
    targets = block.targets
    kept: Any
    if isinstance(targets, np.ndarray):
        kept = targets.any(axis=1) if block.n_lanes > 1 else targets[:, 0] != 0
    else:
        kept = np.ravel(targets.sum(axis=1)) > 0
    negative = ~kept
    if block.weights is not None:
        kept &= block.weights > 0
        negative &= block.weights > 0
    others = np.flatnonzero(negative)
    count = max(fewest, round(rate * len(others)))
    if count >= len(others):
        return block, negative, 1.0
    # One from each of equal stretches: quicker than a shuffle, and even over a sorted file.
    edges = np.arange(count + 1) * len(others) // count
    chosen = others[edges[:-1] + (random.random(count) * np.diff(edges)).astype(np.intp)]
    kept[chosen] = True
    rows, factor = np.flatnonzero(kept), len(others) / count
    if block.weights is not None:
        factor = block.weights[others].sum() / block.weights[chosen].sum()
    return take(block, rows), negative[rows], factor
