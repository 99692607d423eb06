"""What solvers rely on in a penalty, each against its definition by `value` alone."""

import numpy as np
import pytest

from fastlr.objective.penalty import Penalty

FACTORS = np.array([[0.5], [1.0], [3.0], [0.2]])
PENALTIES = {
    "ridge": Penalty(0.0, 1.0),
    "lasso": Penalty(0.7, 0.0),
    "elastic net": Penalty(0.3, 0.7),
    "factors": Penalty(0.4 * FACTORS, 0.6 * FACTORS),
    "bounded ridge": Penalty(0.0, 1.0, -0.5, FACTORS),
    "bounded lasso": Penalty(FACTORS, 0.0, 0.0, np.inf),
}
GRID = np.linspace(-16, 16, 32_001)
pytestmark = pytest.mark.parametrize("penalty", PENALTIES.values(), ids=PENALTIES)


@pytest.fixture
def W(penalty):
    return penalty.clip(np.array([[0, 1.5, -0.3], [0.4, 0, 0], [-2, 0.1, 0.9], [0, 0, 3]]))


@pytest.fixture
def V():
    return np.random.default_rng(0).normal(size=(4, 3))


def on_grid(penalty):
    """Each column's penalty at each value of the grid, infinite out of bounds."""
    parts, line = [penalty.take(np.array([j])) for j in range(4)], GRID[None]
    return np.array([np.where(p.clip(line) == line, p.value(line), np.inf) for p in parts])


def test_prox_is_the_nearest_cheap_point(penalty, V):
    totals = (GRID - V[..., None]) ** 2 / 2 + 0.8 * on_grid(penalty)
    np.testing.assert_allclose(penalty.prox(V, 0.8), GRID[totals.argmin(axis=2)], atol=2e-3)


def test_change_and_the_diagonal_add_up_to_the_difference(penalty, W, V):
    bend = (penalty.diagonal * V * V).sum(axis=0) / 2
    difference = penalty.value(W + V) - penalty.value(W)
    np.testing.assert_allclose(penalty.change(W, V) + bend, difference)


def test_rates_are_the_one_sided_slopes(penalty, W, V):
    for side, rates in zip((1, -1), penalty.rates(W, V), strict=True):
        for j, unit in enumerate(np.eye(4)[:, :, None] * side * 1e-7):
            slope = (penalty.value(W + unit) - penalty.value(W)) / 1e-7 + side * V[j]
            allowed = (penalty.clip(W + unit) == W + unit)[j]
            np.testing.assert_allclose(rates[j], np.where(allowed, -slope, -np.inf), atol=1e-5)


def test_the_penalty_is_quadratic_within_an_orthant(penalty, W, V):
    far = np.clip(W + 5 * V, *penalty.orthant(W, V))
    bend = penalty.value(W) + penalty.value(far) - 2 * penalty.value((W + far) / 2)
    np.testing.assert_allclose(bend, (penalty.diagonal * (far - W) ** 2).sum(axis=0) / 4, atol=1e-9)
    np.testing.assert_array_equal(penalty.clip(far), far)


def test_fenchel_young_is_the_shortfall_from_the_conjugate(penalty, W, V):
    if not penalty.has_l2:
        V /= np.maximum(penalty.reach(V), 1) * (1 + 1e-12)
    conjugate = (GRID * V[..., None] - on_grid(penalty)).max(axis=2).sum(axis=0)
    shortfall = conjugate - (V * W).sum(axis=0) + penalty.value(W)
    np.testing.assert_allclose(penalty.fenchel_young(W, V), shortfall, atol=1e-5)


def test_the_common_part_leaves_the_least_penalty(penalty, W):
    for j, common in enumerate(penalty.common_part(W)):
        column = penalty.take(np.array([j]))
        shifted = column.value((W[j] - GRID[:, None]).reshape(1, -1)).reshape(-1, 3)
        assert column.value(W[j, None] - common).sum() <= shifted.sum(axis=1).min() + 1e-12
