import numpy as np
import pytest

from fastlr.data.design import labelled
from fastlr.data.matrix import Matrix
from fastlr.training.folds import shuffled

CLASSES = np.repeat([0, 1, 2], [900, 90, 10])


def block(targets, n_classes=None, weights=None):
    return labelled(Matrix.without_columns(targets.shape[0]), targets, n_classes, weights)


def test_folds_are_stratified_shuffled_and_hold_each_row_out_once():
    splits = shuffled(block(CLASSES, 3), "softmax", 5, seed=0)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(1000))
    for train, held in splits:
        assert sorted([*train, *held]) == list(range(1000))
        assert np.bincount(CLASSES[held]).tolist() == [180, 18, 2]
        assert len(set(np.diff(held))) > 5


@pytest.mark.parametrize("share", [0.1, 0.2, 0.7])
def test_a_share_is_held_out_of_each_class(share):
    ((_, held),) = shuffled(block(CLASSES, 3), "softmax", share, seed=0)
    assert np.bincount(CLASSES[held]) == pytest.approx(share * np.bincount(CLASSES), abs=1)


def test_a_rare_label_is_spread_over_the_folds():
    targets = np.column_stack([np.arange(1000) % 2, CLASSES == 2])
    assert [targets[held, 1].sum() for _, held in shuffled(block(targets), "labels", 5, 0)] == [
        2
    ] * 5


def test_groups_stay_together_and_weightless_rows_take_no_part():
    groups, weights = np.arange(1000) % 37, np.arange(1000) % 3
    for train, held in shuffled(block(CLASSES, 3, weights), "softmax", 3, 0, groups):
        assert not set(groups[train]) & set(groups[held])
        assert sorted([*train, *held]) == np.flatnonzero(weights).tolist()
