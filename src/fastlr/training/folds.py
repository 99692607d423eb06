"""Which rows each fold trains on and holds out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from fastlr.data.block import Block
from fastlr.labels.classes import MULTILABEL, codes

Split = tuple[np.ndarray, np.ndarray]  # the rows to train on, and the rows held out


def strata(block: Block, kind: str) -> np.ndarray:
    """Each row's class or, with several labels, a number for its rarest one."""
    if kind not in MULTILABEL:
        return codes(block.targets, kind)
    rows, lanes = block.targets.nonzero()
    sizes = np.bincount(
        lanes, None if block.weights is None else block.weights[rows], block.n_lanes
    )
    ranks = np.argsort(np.argsort(sizes, kind="stable"))
    rarest = np.full(block.matrix.n_rows, block.n_lanes)
    np.minimum.at(rarest, rows, ranks[lanes])
    return rarest


def shuffled(
    block: Block, kind: str, cv: float, seed: int, groups: np.ndarray | None = None
) -> list[Split]:
    """`cv` stratified folds, or one hold-out of that share, of the rows that have weight.

    Rows of one group stay together, and then the order of the rows does not matter.
    """
    classes = strata(block, kind)
    rows = np.arange(len(classes)) if block.weights is None else np.flatnonzero(block.weights)
    classes, members = classes[rows], None
    if groups is not None:
        groups = groups.astype(str) if groups.dtype == object else groups  # which may not sort
        _, members = np.unique(groups[rows], return_inverse=True)
        highest = np.zeros(members.max(initial=-1) + 1, classes.dtype)
        np.maximum.at(highest, members, classes)
        classes = highest
    order = np.random.default_rng(seed).permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    places = places if members is None else places[members]
    if cv < 1:
        helds = [np.floor((places + 1) * cv) > np.floor(places * cv)]
    else:
        places %= int(cv)
        helds = [places == fold for fold in range(min(int(cv), len(order)))]
    return [(rows[~held], rows[held]) for held in helds if held.any() and not held.all()]


def from_splitter(cv: Any, n_rows: int, split: Callable[[Any], Any], y: Any = None) -> list[Split]:
    """What `split(splitter)` yields for a scikit-learn `cv`, as checked row numbers."""
    numbers, splits = np.arange(n_rows), []
    for train, held in split(check_cv(cv, y, classifier=True)):
        if not (len(train) and len(held)):
            raise ValueError("cv gave a fold with no rows to train on, or none to hold out")
        try:
            splits.append((numbers[np.asarray(train)], numbers[np.asarray(held)]))
        except IndexError as error:
            raise ValueError(f"cv gave a fold that does not fit {n_rows:,} rows: {error}") from None
    if not splits:
        raise ValueError("cv gave no folds; if it is a generator, it has been used up")
    return splits
