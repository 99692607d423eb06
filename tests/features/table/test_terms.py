import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from tables import dense, fit

from fastlr.features.table import TableFeaturizer, _table
from fastlr.features.table.terms import Axis, Term

RANDOM = np.random.default_rng(0)
ROWS = {"x": RANDOM.exponential(size=33), "c": RANDOM.choice(["p", "q"], 33)}
BASE = fit(ROWS, smooth=True)
RANKS, RANK, CATEGORY = (rankdata(ROWS["x"]) - 1) / 32, 1, 2


def added(*terms, rows=ROWS):
    return dense(BASE.with_terms(terms), rows)[:, BASE.n_features :]


def test_tents_and_ramps_follow_their_formulas():
    tents = [
        2 ** (-level / 2) * np.maximum(0, 1 - abs(2 ** (level + 1) * RANKS - 2 * k - 1))
        for level in range(3)
        for k in range(2**level)
    ]
    assert_allclose(added(Term("tents", (Axis(RANK, 8),))), np.transpose(tents), atol=1e-5)
    ramps = (4 * RANKS[:, None] - range(4)).clip(0, 1)
    assert_allclose(added(Term("ramps", (Axis(RANK, 4),))), ramps, atol=1e-5)
    assert not added(Term("tents", (Axis(RANK, 8),)), rows={"x": None, "c": "p"}).any()


def test_a_grid_is_the_product_of_its_axes_weights():
    hats = np.maximum(0, 1 - abs(3 * RANKS[:, None] - range(5)))
    levels = ROWS["c"][:, None] == ["p", "q", "missing", "other"]
    expected, axes = (
        np.einsum("ij,ik->ijk", hats, levels).reshape(33, -1),
        (Axis(RANK, 3), Axis(CATEGORY)),
    )
    assert_allclose(added(Term("grid", axes)), expected, atol=1e-5)
    cells = np.array([1, 4, 13])
    assert_allclose(added(Term("grid", axes, cells)), expected[:, cells], atol=1e-5)


def test_folding_keeps_the_function():
    terms = [Term("tents", (Axis(RANK, 16),)), Term("ramps", (Axis(RANK, 4),))]
    weights, rows = RANDOM.normal(size=(19, 2)), {"x": [None, -1, 0.3, 1.7, 99], "c": ["p"] * 5}
    grids, heights = BASE.with_terms(terms).terms.as_grids(weights)
    assert_allclose(
        added(*grids.terms, rows=rows) @ heights, added(*terms, rows=rows) @ weights, atol=1e-4
    )


@pytest.mark.parametrize(
    "damage",
    [
        {"shape": "x"},
        {"axes": np.array([9, 3])},
        {"axes": np.array([RANK, 0])},
        {"axes": np.array([CATEGORY, 3])},
        {"axes": np.array([RANK, 10**12])},
        {"cells": np.array([2, 2])},
        {"cells": np.array([99])},
    ],
)
def test_a_damaged_term_is_refused(damage):
    state = BASE.with_terms([Term("grid", (Axis(RANK, 3),))]).state()
    state["terms"][0] |= damage
    with pytest.raises(ValueError, match="damaged"):
        TableFeaturizer.from_state(state)


def test_the_kernel_refuses_rows_without_its_fields():
    expansion = _table.Expansion([_table.Term(_table.GRID, (1, 0, 3, 0))])
    for indptr in ([0, 1], [0, 3], [-2, 0]):
        with pytest.raises(ValueError, match="outside"):
            expansion.expand(np.array(indptr), np.zeros(2, np.int32), np.ones(2, np.float32), 3)
