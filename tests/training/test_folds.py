import numpy as np
import pytest

from fastlr.data.checks import pack
from fastlr.data.design import MemoryDesign
from fastlr.features.identity import Identity
from fastlr.labels.task import Task
from fastlr.training import shuffling
from fastlr.training.folds import Holdout, group_places, split

CLASSES = np.repeat([0, 1, 2], [900, 90, 10])
X = np.random.default_rng(0).normal(size=(1000, 2))


def splits(y, cv, X=X, weights=None, places=None, **holdout):
    """The rows that each fold trains on, and those that it holds out."""
    task, targets = Task.find(y)
    block = task.block(targets, pack(X), weights)
    block.places = holdout.pop("values", None)
    holdout = Holdout(cv=cv, places=places, **holdout)
    design, found = split(holdout, MemoryDesign(block), task, Identity(X.shape[1]), seed=0)
    counts = [each.counts(design.block) for each in found]
    return [tuple(np.flatnonzero(part * block.row_weights) for part in both) for both in counts]


def test_folds_are_stratified_shuffled_and_hold_each_row_out_once():
    found = splits(CLASSES, 5)
    assert sorted(np.concatenate([held for _, held in found])) == list(range(1000))
    for train, held in found:
        assert sorted([*train, *held]) == list(range(1000))
        assert np.bincount(CLASSES[held]).tolist() == [180, 18, 2]
        assert len(set(np.diff(held))) > 5


@pytest.mark.parametrize("share", [0.1, 0.2, 0.7])
def test_a_share_is_held_out_of_each_class(share):
    ((_, held),) = splits(CLASSES, share)
    assert np.bincount(CLASSES[held]) == pytest.approx(share * np.bincount(CLASSES), abs=1)


def test_a_rare_label_is_spread_over_the_folds():
    targets = np.column_stack([np.arange(1000) % 2, CLASSES == 2])
    assert [targets[held, 1].sum() for _, held in splits(targets, 5)] == [2] * 5


@pytest.mark.parametrize("most_stratified", [10, 10_000])
def test_groups_stay_together_and_weightless_rows_take_no_part(most_stratified, monkeypatch):
    monkeypatch.setattr(shuffling, "MOST_STRATIFIED", most_stratified)
    groups, weights = np.arange(1000) % 37, np.arange(1000) % 3
    found = splits(CLASSES, 3, weights=weights, places="groups", values=group_places(groups))
    assert len(found) == 3
    for train, held in found:
        assert not set(groups[train]) & set(groups[held])
        assert sorted([*train, *held]) == np.flatnonzero(weights).tolist()


def test_neither_the_order_of_the_rows_nor_a_few_more_reshuffle_the_split():
    ((_, held),), order = splits(CLASSES, 0.2), np.random.default_rng(1).permutation(1000)
    ((_, reordered),) = splits(CLASSES[order], 0.2, X[order])
    assert sorted(order[reordered]) == held.tolist()
    ((_, of_fewer),) = splits(CLASSES[10:], 0.2, X[10:])
    assert len(set(of_fewer + 10) - set(held)) <= 3


@pytest.mark.parametrize("cv", [0.25, 3, 50])
def test_time_folds_never_see_the_future(cv):
    moments = np.random.default_rng(0).integers(0, 20, 1000).astype(float)
    found = splits(CLASSES, cv, places="times", values=moments)
    assert len(found) == {0.25: 1, 3: 3, 50: 19}[cv]
    for train, held in found:
        assert set(train) == set(np.flatnonzero(moments < moments[held].min()))
    assert moments[found[-1][1]].max() == 19
