"""Class weights, and samples of the negatives."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlr.data import passes
from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.labels.classes import listed
from fastlr.labels.task import Task

# This many negatives give their mean prediction to about 1%.
FEWEST_FOR_INTERCEPTS = 50_000


def check_weights(task: Task, design: Design) -> None:
    """Refuse rows that weigh nothing, and labels whose empty cells were surely meant as a no."""
    if not np.any(design.label_weights):
        raise ValueError("the weight is zero for every row")
    never_no = design.label_weights[1] == 0
    if not task.exclusive and never_no.any():
        (unknown,) = design.total(passes.unknown_labels, task.n_lanes)
        if len(names := task.classes[never_no & (unknown > 0)]):
            raise ValueError(
                f"no row says no to {listed(names)}: an empty cell, NaN or null means that the "
                "label is not known there; write 0 where it does not apply"
            )


def weights_by_class(class_weight: Any, task: Task, design: Design) -> np.ndarray | None:
    """The weight for each class that scikit-learn's `class_weight` stands for."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        positive, negative = design.label_weights
        totals = np.append(negative, positive) if task.binary else positive
        present = totals > 0
        return present * totals.sum() / (present.sum() * np.where(present, totals, 1))
    labels = task.classes.tolist()
    strangers = [label for label in class_weight if label not in labels]
    if strangers and len(class_weight) - len(strangers) < len(labels):
        raise ValueError(f"class_weight names {listed(strangers)}; y has {listed(labels)}")
    weights = np.array([class_weight.get(label, 1) for label in labels], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("class_weight contains a negative, NaN or infinite value")
    return weights


def class_weighted(task: Task, weights: np.ndarray | None, block: Block) -> Block:
    """The block with each row's weight times its class's."""
    if weights is None:
        return block
    return replace(block, weights=block.row_weights * weights[task.codes(block.targets)])


def sample_negatives(task: Task, rate: float, seed: int, block: Block) -> Block:
    """The rows with a positive label and this share of the others, corrected for the sampling.

    For one label an offset does that (King and Zeng 2001), and overfits less than weights would.
    Several labels need the weights, as their negatives include rows that are all kept.
    """
    sample, factors = _sampled(task, block, rate, 1, block.random(seed))
    if block.n_lanes > 1:
        return sample.counted(factors)
    offsets = np.zeros((sample.n_rows, 1)) if sample.offsets is None else sample.offsets
    return replace(sample, offsets=offsets + np.log(1 / rate if task.positive else rate))


def sample_for_intercepts(task: Task, rate: float, seed: int, block: Block) -> Block:
    """A fresh weighted sample that can stand for all the rows in finding the intercepts."""
    sample, factors = _sampled(task, block, rate, FEWEST_FOR_INTERCEPTS, block.random(seed + 1))
    return sample.counted(factors)


def _sampled(
    task: Task, block: Block, rate: float, fewest: int, random: np.random.Generator
) -> tuple[Block, np.ndarray]:
    """The sample, and what its rows must count for to give the negatives all their weight."""
    if block.n_lanes > 1:
        kept = np.ravel(block.targets.sum(axis=1)) > 0
    else:
        kept = block.targets[:, 0] == task.positive
    negative = ~kept
    if block.weights is not None:
        kept &= block.weights > 0
        negative &= block.weights > 0
    others = np.flatnonzero(negative)
    count = max(fewest, round(rate * len(others)))
    if count >= len(others):
        return block, np.ones(block.n_rows)
    # One from each of equal stretches: quicker than a shuffle, and even over a sorted file.
    edges = np.arange(count + 1) * len(others) // count
    chosen = others[edges[:-1] + (random.random(count) * np.diff(edges)).astype(np.intp)]
    kept[chosen] = True
    rows, factor = np.flatnonzero(kept), len(others) / count
    if block.weights is not None:
        factor = block.weights[others].sum() / block.weights[chosen].sum()
    return block.take(rows), np.where(negative[rows], factor, 1)
