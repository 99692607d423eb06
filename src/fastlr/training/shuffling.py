"""Shuffled, stratified splits.

They go by a hash of each row, so neither the rows' order nor the way they are cut into blocks has a
say, and memory, disk and Spark find the same ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.features.featurizer import Featurizer
from fastlr.labels.task import Task
from fastlr.training import repeats
from fastlr.training.splits import Listed, Range, Shared, Split

# Up to this many rows are dealt out class by class. With more, chance is even enough.
MOST_STRATIFIED = 200_000
# Its multiples, modulo 1, spread evenly over any range after any number of them.
GOLDEN = (5**0.5 - 1) / 2

Keys = Callable[[Block], np.ndarray]  # 64 bits for each row


class Shuffler:
    """Each method gives the rows with the places that its splits go by, and those splits."""

    def __init__(self, design: Design, task: Task, cv: float, seed: int) -> None:
        self.design, self.task, self.seed = design, task, seed
        self.ranges = [
            Range(*ends) for ends in pairwise([0, cv] if cv < 1 else np.arange(cv + 1) / cv)
        ]
        self.share = MOST_STRATIFIED / design.shape.n_rows

    def by_group(self) -> tuple[Design, Sequence[Split]]:
        return self._together(self._placed(_groups))

    def keeping_copies(self, featurizer: Featurizer) -> tuple[Design, Sequence[Split]]:
        return self._together(self._placed(partial(_contents, featurizer)))

    def by_content(self, featurizer: Featurizer, judge: bool) -> tuple[Design, Sequence[Split]]:
        """Copies of a text stay together. Other equal rows do if they are `judge`d copies."""
        if not featurizer.repeats_by_chance:
            return self.keeping_copies(featurizer)
        if not judge and self.share < 1:
            return self._placed(_numbers), self.ranges
        design = self._placed(partial(_contents, featurizer))
        sample, unit = design.gathered(partial(sampled_labels, self.share)), None
        if judge:
            rows = np.flatnonzero(sample.row_weights)
            unit = repeats.unit_of(sample.row_weights[rows])
            if self._are_copies(design, sample.take(rows), unit):
                return self._together(design)
        copies = _copies(sample, unit)
        if self.share >= 1 and copies.sum() <= MOST_STRATIFIED:
            rows = np.repeat(np.arange(sample.n_rows), copies)
            classes = strata(sample, self.task)[rows].astype(int)
            places = _by_rank(_told_apart(np.asarray(sample.places)[rows], classes), classes)
            return self.design, self._listed(rows, places, n_units=len(rows))
        if unit is None or sample.weights is None:
            return self._placed(_numbers), self.ranges
        shared = [Shared(self.ranges, fold, unit, self.seed) for fold in range(len(self.ranges))]
        return self._placed(_numbers), shared

    def _placed(self, keys: Keys) -> Design:
        return self.design.mapped(partial(_with_places, keys, self.seed))

    def _together(self, design: Design) -> tuple[Design, Sequence[Split]]:
        """Rows of one place share a fold."""
        if self.share < 1:
            return design, self.ranges
        labels = design.gathered(Block.without_columns)
        rows = np.flatnonzero(labels.row_weights)
        keys, members = np.unique(np.asarray(labels.places)[rows], return_inverse=True)
        highest = np.zeros(len(keys), int)
        np.maximum.at(highest, members, strata(labels, self.task)[rows].astype(int))
        return self.design, self._listed(rows, _by_rank(keys, highest)[members], n_units=len(keys))

    def _listed(self, rows: np.ndarray, places: np.ndarray, n_units: int) -> list[Split]:
        """`rows` has a row's number once for each of its places."""
        n_rows, splits = self.design.shape.n_rows, list[Split]()
        copies = np.maximum(np.bincount(rows, minlength=n_rows), 1)
        for low, high, _ in self.ranges:
            inside = (low <= places) & (places < high)
            if 0 < inside.sum() < len(rows) and (len(self.ranges) > 1 or high * n_units >= 1):
                held = np.bincount(rows, inside, n_rows) / copies
                splits.append(Listed(1 - held, held))
        return splits

    def _are_copies(self, design: Design, sample: Block, unit: float | None) -> bool:
        """Whether the rows that repeat in a sample are copies. With none, they may as well be."""
        keys, members = np.unique(np.asarray(sample.places), return_inverse=True)
        copies, shape = _copies(sample, unit).astype(float), design.shape
        if copies.sum() == len(keys):
            return True
        if repeats.labels_disagree(members, strata(sample, self.task).astype(int), copies):
            return False
        judged = keys[: repeats.rows_to_judge(shape.nnz / shape.n_rows)]
        rows = design.gathered(partial(_one_of_each, judged))
        distinct = _one_of_each(judged, rows).matrix
        return repeats.too_detailed(distinct, n_distinct=len(keys) / min(self.share, 1))


def strata(block: Block, task: Task) -> np.ndarray:
    """Each row's class or, with several labels, a number for its rarest one."""
    if task.exclusive:
        return task.codes(block.targets)
    rows, lanes = block.targets.nonzero()
    sizes = np.bincount(lanes, block.row_weights[rows], block.n_lanes)
    ranks = np.argsort(np.argsort(sizes, kind="stable"))
    rarest = np.full(block.n_rows, block.n_lanes)
    np.minimum.at(rarest, rows, ranks[lanes])
    return rarest


def sampled_labels(share: float, block: Block) -> Block:
    """The same share of the rows, however they are cut into blocks, without their columns."""
    labels = block.without_columns()
    return (
        labels if share >= 1 else labels.take(np.flatnonzero(_uniform(_numbers(block), 0) < share))
    )


def _copies(block: Block, unit: float | None) -> np.ndarray:
    """How many raw rows each stands for."""
    weights = block.row_weights
    return (weights > 0 if unit is None else np.rint(weights / unit)).astype(np.int64)


def _one_of_each(keys: np.ndarray, block: Block) -> Block:
    places: Any = block.places
    rows = np.flatnonzero((places <= keys[-1]) & (block.row_weights > 0))
    found, firsts = np.unique(places[rows], return_index=True)
    return block.take(rows[firsts[np.isin(found, keys)]])


def _by_rank(keys: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Places from 0 to 1, even within each class. A few more rows move the others only a little."""
    order, sizes = np.lexsort((keys, classes)), np.bincount(classes)
    ranks = np.empty(len(keys))
    ranks[order] = np.arange(len(keys))
    ranks -= (np.cumsum(sizes) - sizes)[classes]
    return (ranks + (0.5 + classes * GOLDEN) % 1) / sizes[classes]


def _told_apart(keys: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Fresh keys, from each row's key, its class, and how many rows before it have both."""
    cells = _uniform((keys * 2**53).astype(np.uint64) + classes.astype(np.uint64), 0)
    order = np.argsort(cells, kind="stable")
    earlier = np.empty(len(cells), np.uint64)
    earlier[order] = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return _uniform((cells * 2**53).astype(np.uint64) + earlier, 0)


def _uniform(keys: np.ndarray, seed: int) -> np.ndarray:
    """Numbers from 0 to 1 that look random, by SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> shift) * np.uint64(factor)
    return ((bits ^ bits >> 31) >> 11) / 2**53


def _numbers(block: Block) -> np.ndarray:
    return np.arange(block.first_row, block.first_row + block.n_rows, dtype=np.uint64)


def _groups(block: Block) -> np.ndarray:
    return np.asarray(block.places).astype(np.uint64)


def _contents(featurizer: Featurizer, block: Block) -> np.ndarray:
    """Empty rows are no copies of one another."""
    keys = featurizer.row_keys(block.matrix)
    return np.where(keys, keys, _numbers(block))


def _with_places(keys: Keys, seed: int, block: Block) -> Block:
    return replace(block, places=_uniform(keys(block), seed))
