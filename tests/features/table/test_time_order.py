"""A table that comes sorted by a date is validated on its later rows."""

import numpy as np
import pandas as pd
import pytest

from fastlr import TableClassifier, fit_files
from fastlr.cli import main

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "x": RANDOM.normal(size=600),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600) // 4, unit="D"),
        "label": RANDOM.integers(2, size=600),
    }
)
LATE_CLASS = ROWS.assign(label=ROWS.label * (ROWS.index > 500))


@pytest.mark.parametrize(
    ("rows", "by_time"),
    [(ROWS, True), (ROWS[::-1], True), (ROWS.sort_values("x"), False), (LATE_CLASS, False)],
)
def test_the_default_folds_follow_time_if_each_has_every_class(rows, by_time, tmp_path, capsys):
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    in_memory = TableClassifier().fit(rows[["x", "day"]], rows.label)
    for model in in_memory, fit_files(TableClassifier(), path, memory="4G"):
        assert model.validation_.get("by_time", False) == by_time
    assert main(["train", str(path), "-o", str(tmp_path / "m.fastlr")]) == 0
    assert ('later rows by "day"' in capsys.readouterr().out) == by_time
