"""Which rows are held out. The default folds mimic how new data would differ from the old."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import inf
from typing import Any, Literal

import numpy as np

from fastlr.data import passes
from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.features.featurizer import Featurizer
from fastlr.labels.task import Task
from fastlr.support.errors import InputError, Option
from fastlr.training.shuffling import Shuffler, sampled_labels
from fastlr.training.splits import Range, Split

# Rows drawn to find where the periods begin.
MOST_TIMES = 200_000


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """The held-out rows: those of `validation`, or else of `splits`, or else as `cv` says."""

    cv: float | None = None  # a number of folds, or a share to hold out once
    default: bool = False  # whether `cv` is our choice, and not the user's
    counted: bool = False  # whether the rows were made from successes out of trials
    # What the blocks carry: the user's groups or times, or the dates that the rows came sorted by.
    places: Literal["groups", "times", "dates"] | None = None
    splits: Sequence[Split] = ()
    validation: Design | None = None


def split(
    holdout: Holdout, design: Design, task: Task, featurizer: Featurizer, seed: int
) -> tuple[Design, Sequence[Split]]:
    """The rows with the places that the splits go by, and the splits."""
    cv = holdout.cv
    if cv is None:
        return design, holdout.splits
    if holdout.places in ("times", "dates"):
        sample = design.gathered(partial(sampled_labels, MOST_TIMES / design.shape.n_rows))
        periods = _periods(np.asarray(sample.places)[sample.row_weights > 0], cv)
        if holdout.places == "times" and not periods:
            raise InputError(Option("time"), " has one value only, so no row is later than another")
        if holdout.places == "times" or (periods and _have_every_class(sample, periods)):
            return design, periods
    shuffler = Shuffler(design, task, cv, seed)
    if holdout.places == "groups":
        return shuffler.by_group()
    if holdout.counted and task.n_lanes > 1:  # whose counts cannot be dealt out label by label
        return shuffler.keeping_copies(featurizer)
    return shuffler.by_content(featurizer, judge=holdout.default or holdout.counted)


def follow_time(splits: Sequence[Split]) -> bool:
    return any(isinstance(each, Range) and each.past_only for each in splits)


def _periods(times: np.ndarray, cv: float) -> list[Range]:
    """Splits that train on the past and hold out what comes next, never parting one moment."""
    later = times[times > times.min(initial=inf)]
    if not len(later):
        return []
    shares = [1 - cv] if cv < 1 else np.arange(1, cv + 1) / (cv + 1)
    starts = np.unique(np.maximum(np.quantile(times, shares, method="higher"), later.min()))
    return [Range(*ends, past_only=True) for ends in pairwise([*starts, inf])]


def _have_every_class(rows: Block, periods: list[Range]) -> bool:
    def varied(block: Block) -> np.ndarray:
        return np.minimum(*passes.label_weights([block], rows.n_lanes)) > 0

    parts = (rows.counted(counts) for period in periods for counts in period.counts(rows))
    return all((varied(part) == varied(rows)).all() for part in parts)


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
