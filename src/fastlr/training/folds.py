"""Which rows each fold trains on and holds out, alike wherever the rows are.

A split is a rule that gives each row of a block two counts. Shuffled ones go by a hash of the row,
so neither the rows' order nor the way they are cut into blocks has a say.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import inf
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.features.featurizer import Featurizer
from fastlr.labels.task import Task
from fastlr.support.errors import InputError, Option

# Up to this many rows are dealt out class by class. With more, chance is even enough.
MOST_STRATIFIED = 200_000
# Times drawn to find where the periods begin.
MOST_TIMES = 200_000
# Its multiples, modulo 1, spread evenly over any range after any number of them.
GOLDEN = (5**0.5 - 1) / 2


class Split(Protocol):
    def counts(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """How often each row is trained on, and how often it is held out."""


class Listed(NamedTuple):
    """Counts for all the rows of the data."""

    trained: np.ndarray
    held: np.ndarray

    def counts(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(block.first_row, block.first_row + block.n_rows)
        return self.trained[rows], self.held[rows]


class Range(NamedTuple):
    """Holds out the rows whose places are from `low` up to `high`."""

    low: float
    high: float
    past_only: bool = False  # whether places are times, and later rows are not trained on

    def counts(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        places: Any = block.places
        held = (self.low <= places) & (places < self.high)
        return places < self.low if self.past_only else ~held, held


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """The held-out rows: those of `validation`, or else of `splits`, or else as `cv` says."""

    cv: float | None = None  # a number of folds, or a share to hold out once
    default: bool = False  # whether `cv` is our choice, and not the user's
    places: Literal["groups", "times"] | None = None  # what the blocks carry
    splits: Sequence[Split] = ()
    validation: Design | None = None


def split(
    holdout: Holdout, design: Design, task: Task, featurizer: Featurizer, seed: int
) -> tuple[Design, Sequence[Split]]:
    """The splits, and the rows with the places that those go by."""
    cv = holdout.cv
    if cv is None:
        return design, holdout.splits
    if holdout.places == "times":
        return design, periods(design, cv)
    cuts = [0, cv] if cv < 1 else np.arange(cv + 1) / cv
    ranges = [Range(*ends) for ends in pairwise(cuts)]
    grouped = holdout.places == "groups"
    together = grouped or not featurizer.repeats_by_chance
    if design.shape.n_rows > MOST_STRATIFIED:
        keys = _groups if grouped else partial(_contents, featurizer) if together else _numbers
        return design.mapped(partial(_placed, keys, seed)), ranges
    keys = _groups if grouped else partial(_contents, featurizer)
    rows = design.gathered(partial(_keyed_labels, keys, seed))
    return design, _dealt(rows, task, ranges, together)


def periods(design: Design, cv: float) -> list[Range]:
    """Splits that train on the past and hold out what comes next, never parting one moment."""
    times: Any = design.gathered(partial(_some_labels, MOST_TIMES / design.shape.n_rows)).places
    shares = [1 - cv] if cv < 1 else np.arange(1, cv + 1) / (cv + 1)
    later = times[times > times.min()]
    if not len(later):
        raise InputError(Option("time"), " has one value only, so no row is later than another")
    starts = np.unique(np.maximum(np.quantile(times, shares, method="higher"), later.min()))
    return [Range(*ends, past_only=True) for ends in pairwise([*starts, inf])]


def group_places(groups: np.ndarray) -> np.ndarray:
    """A key for each row's group. It goes by the spelling, which every batch and reader shares."""
    groups = groups.astype(str) if groups.dtype == object else groups  # which may not sort
    names, members = np.unique(groups, return_inverse=True)
    spelt = (str(name).encode(errors="replace") for name in names.tolist())
    return np.fromiter(map(zlib.crc32, spelt), np.float64, len(names))[members]


def time_places(times: Any) -> np.ndarray:
    from fastlr.cells.dates import moments  # which loads Arrow

    try:
        places = moments(times)
    except ValueError:
        places = np.array([np.nan])
    if np.isnan(places).any():
        raise InputError(Option("time"), " needs a date or a number in every row")
    return places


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


def _dealt(block: Block, task: Task, ranges: list[Range], together: bool) -> list[Split]:
    """Stratified splits of the rows that have weight. Rows of one place may stay `together`."""
    rows = np.flatnonzero(block.row_weights)
    classes, keys = strata(block, task)[rows].astype(int), np.asarray(block.places)[rows]
    if together:
        keys, members = np.unique(keys, return_inverse=True)
        highest = np.zeros(len(keys), int)
        np.maximum.at(highest, members, classes)
        places = _by_rank(keys, highest)[members]
    else:
        places = _by_rank(_told_apart(keys, classes), classes)
    splits: list[Split] = []
    for low, high, _ in ranges:
        held = np.bincount(rows, (low <= places) & (places < high), block.n_rows)
        if 0 < held.sum() < len(rows) and (len(ranges) > 1 or high * len(keys) >= 1):
            splits.append(Listed(1 - held, held))
    return splits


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


def _placed(keys: Any, seed: int, block: Block) -> Block:
    return replace(block, places=_uniform(keys(block), seed))


def _keyed_labels(keys: Any, seed: int, block: Block) -> Block:
    return _placed(keys, seed, block).without_columns()


def _some_labels(share: float, block: Block) -> Block:
    return block.without_columns().take(np.flatnonzero(block.drawn(share)))
