"""The rows from which strengths and pairs are learnt, weighed as so much evidence."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.labels.task import Task
from fastlr.training import repeats
from fastlr.training.shuffling import strata

# More rows would make the strengths little better. There are fewer if they are wide, or have many
# labels.
MOST_ROWS, MOST_ENTRIES, MOST_MARGINS = 65_000, 2_000_000, 250_000
# However wide they are, fewer say too little.
FEWEST_ROWS = 4000
# Weights that need scaling by less than this share are taken as they are.
NEARLY_ONE = 0.1
# Smooth terms and pairs, and the copies made on the way, take this many times a row's own bytes.
GROWTH = 25


class Sample(NamedTuple):
    block: Block  # equal rows of equal labels are one, and a weight of 1 is one observation
    scale: float  # what the rows' own weights were multiplied by
    own: np.ndarray  # the part of each row's weight that is one observation, with its copies
    whole: bool  # whether it has all the rows


def draw(design: Design, task: Task) -> Sample:
    """A weight of 3 and three copies give the same sample, in whatever order the rows come."""
    shape = design.shape
    n_rows = min(
        MOST_ROWS, MOST_MARGINS / shape.n_lanes, MOST_ENTRIES * shape.n_rows / (shape.nnz + 1)
    )
    share = min(
        max(n_rows, FEWEST_ROWS) / shape.n_rows, design.room / (GROWTH * shape.bytes_to_fit)
    )
    block = design.gathered(partial(_drawn, _shares(design, task, share)))
    if not block.n_rows:  # the few rows that have weight were missed
        block, share = design.gathered(partial(_drawn, np.ones(2))), 1
    if task.binary and share < 1:
        negative, positive = _shares(design, task, share)
        block = replace(block, offsets=np.full((block.n_rows, 1), np.log(positive / negative)))
    weights, unit = block.row_weights, repeats.unit_of(block.row_weights)
    keys, members = np.unique(block.matrix.hashes(), return_inverse=True)
    labels = block.targets if block.softmax else block.targets @ _label_keys(block.n_lanes)
    _, firsts, merged = np.unique(keys[members] + labels.astype(np.uint64), True, True)
    totals = np.bincount(merged, weights)
    counts = _recur_by_chance(block, task, members, unit)
    # Copies and other weights are worth Kish's effective number of rows.
    scale = 1 / (unit or weights.mean()) if counts else totals.sum() / (totals @ totals)
    scale = 1 if abs(scale - 1) < NEARLY_ONE else scale
    own = np.minimum(totals * scale, 1 if counts else np.inf)
    rows = replace(block.take(firsts), weights=totals * scale, places=None)
    if block.cell_weights is not None:
        rows.cell_weights = np.zeros((len(firsts), block.n_lanes))
        np.add.at(rows.cell_weights, merged, block.lane_weights / totals[merged, None])
    return Sample(rows, float(scale), own, whole=share >= 1)


def _shares(design: Design, task: Task, share: float) -> np.ndarray:
    """Of the negatives and the positives. The rarer of two classes gets up to half the sample."""
    if not task.binary or share >= 1:
        return np.full(2, min(share, 1.0))
    rates = np.concatenate(design.label_weights[::-1])
    rates = (rates / rates.sum()).clip(1e-12)
    rarer = min(share / 2 / rates.min(), 1.0)
    commoner = (share - rarer * rates.min()) / rates.max()
    return np.array([rarer, commoner] if rates[0] < rates[1] else [commoner, rarer])


def _drawn(shares: np.ndarray, block: Block) -> Block:
    chances = shares[0] if shares[0] == shares[1] else shares[block.targets[:, 0]]
    drawn = block.random(1).random(block.n_rows) < chances
    return block.take(np.flatnonzero(drawn & (block.row_weights > 0)))


def _label_keys(n_lanes: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1, 2**40, n_lanes)


def _recur_by_chance(block: Block, task: Task, members: np.ndarray, unit: float | None) -> bool:
    """Whether equal rows, and so whole weights, are as many observations."""
    copies = np.ones(block.n_rows) if unit is None else np.rint(block.row_weights / unit)
    firsts = np.unique(members, return_index=True)[1]
    if copies.sum() == len(firsts):
        return False
    if repeats.labels_disagree(members, strata(block, task).astype(int), copies):
        return True
    judged = firsts[: repeats.rows_to_judge(block.matrix.nnz / block.n_rows)]
    return not repeats.too_detailed(block.matrix.take(judged), len(firsts))
