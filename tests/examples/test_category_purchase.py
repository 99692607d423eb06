import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import fastlr

SCRIPT = Path(__file__).parents[2] / "examples" / "category_purchase.py"


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def test_features_see_only_the_past_and_labels_only_the_next_two_days(example):
    users, events = example.simulate(500)
    today = example.TRAINED_ON
    past = events.filter(pl.col("day") < today)
    assert example.features(users, events, today).equals(example.features(users, past, today))

    expected = np.zeros((len(users), len(example.CATEGORIES)), bool)
    for user, category, day, action in events.iter_rows():
        if action == "buy" and (day - today).days in (0, 1):
            expected[user, example.CATEGORIES.index(category)] = True
    np.testing.assert_array_equal(example.labels(users, events, today), expected)
    assert today + example.HORIZON <= example.TESTED_ON


def test_the_saved_model_ranks_well_and_is_calibrated_a_week_later(example, tmp_path, capsys):
    path = tmp_path / "model.fastlr"
    example.main(["--users", "5000", "--output", str(path)])
    assert "likeliest categories" in capsys.readouterr().out

    users, events = example.simulate(5000)
    window = users, events, example.TESTED_ON
    scores = example.report(fastlr.load(path), example.features(*window), example.labels(*window))
    assert scores["category"].to_list() == example.CATEGORIES
    assert scores["AUC"].mean() > 0.7
    assert scores["predicted"].sum() == pytest.approx(scores["observed"].sum(), rel=0.1)
