"""A string is the same value in a file, a data frame and a dict."""

import csv
import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import dense, fit

import fastlr
from fastlr.cells.dates import moments
from fastlr.cells.parsing import holds_words
from fastlr.features.table import TableFeaturizer, TableOptions
from fastlr.readers import Source

ROWS = range(40)
WRITTEN = {
    "count": [str(i % 7) for i in ROWS],
    "price": [f"€{i + 1}.{i * 7:03},50" if i % 9 else "N/A" for i in ROWS],
    "share": [f"{i},5%" for i in ROWS],
    "day": [f"{1 + i % 28:02}/03/2023" for i in ROWS],
    "due": [f"{1 + i % 5:02}/04/2023" for i in ROWS],  # only the other column shows its order
    "seen": [f"{1 + i % 28} Jun 2023 {i % 24}:15+09:00" for i in ROWS],
    "code": [f"{i % 3:03}" for i in ROWS],
    "region": [["NA", "EU"][i % 2] for i in ROWS],
}


@pytest.fixture
def path(tmp_path):
    pd.DataFrame(WRITTEN).to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    return tmp_path / "a.tsv"


def test_every_road_gives_the_same_roles_and_features(path):
    table = fastlr.read(path)
    from_file = fit(table)
    assert list(from_file.roles.values()) == ["number"] * 3 + ["date"] * 3 + ["category"] * 2
    expected = dense(from_file, table)
    records = list(csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t"))
    for data in WRITTEN, records, pd.DataFrame(WRITTEN), pl.DataFrame(WRITTEN):
        featurizer = fit(data)
        assert (featurizer.roles, featurizer.spellings) == (from_file.roles, from_file.spellings)
        assert (dense(featurizer, data) == expected).all()
        assert (dense(featurizer, table) == expected).all()
    assert (np.vstack([dense(from_file, record) for record in records]) == expected).all()


def test_a_model_keeps_its_spelling_until_a_column_shows_another(path):
    in_batches = TableFeaturizer.fit_batches(Source(path).batches, TableOptions())
    row = {name: cells[1] for name, cells in WRITTEN.items()}
    typed = {"price": 2500, "due": dt.date(2023, 2, 1), "seen": dt.datetime(2023, 6, 1, 9)}
    spelt = {"price": "2.500", "due": "01/02/2023", "seen": "2023-06-01T00:00Z"}
    for featurizer in in_batches, pickle.loads(pickle.dumps(fit(WRITTEN))):
        assert (dense(featurizer, row | spelt) == dense(featurizer, row | typed)).all()
        other = dense(featurizer, [row | spelt, row | {"price": "1.5", "due": "01/31/2023"}])
        expected = typed | {"price": 2.5, "due": dt.date(2023, 1, 2)}
        assert (other[0] == dense(featurizer, row | expected)).all()


def test_a_doubt_that_training_does_not_answer_is_an_error():
    featurizer = fit({"x": [dt.date(2024, 1, 1)]})
    for call in featurizer.transform, fit:
        with pytest.raises(ValueError, match="day or the month first; convert the column"):
            call({"x": "01/02/2024"})


def test_many_words_among_numbers_are_levels_with_one_warning(tmp_path):
    frame = pd.DataFrame({"x": ["1.5", "2.5", "4.5", "more"] * 5, "y": "a"})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for load in lambda: frame, lambda: fastlr.read(tmp_path / "a.csv"):
        with pytest.warns(UserWarning, match="'more'.*read as strings") as caught:
            assert fit(load()).roles["x"] == "category"
        assert len(caught) == 1


@pytest.mark.parametrize(
    "times",
    [
        [10, None, 9],
        ["10", "", "09"],
        ["1,5", "NA", "0,5"],
        ["1 Apr 2024", None, "25 Mar 2024"],
        ["01/04/2024", None, "25/03/2024"],
        ["2024-03-01T03:00Z", None, "2024-03-01T09:00+08:00"],
        [dt.date(2024, 4, 1), None, dt.date(2024, 3, 25)],
        [dt.datetime(2024, 4, 1, 0, 0, 0, 2000), None, dt.datetime(2024, 4, 1, 0, 0, 0, 1000)],
        [dt.timedelta(2), None, dt.timedelta(1)],
        [dt.time(2), None, dt.time(1)],
    ],
)
def test_times_of_any_type_are_put_in_order(times):
    for column in (
        times,
        tuple(times),
        np.array(times),
        pd.Series(times),
        pl.Series(times),
        pa.array(times),
    ):
        later, missing, earlier = moments(column)
        assert earlier < later and np.isnan(missing)


def test_words_are_no_times():
    with pytest.raises(ValueError, match="column \"when\" .* 'soon'"):
        moments(["2024-01-01", "2024-01-02", "soon"], "when")
    assert holds_words(pa.array(["table 5", "very good", "7"]))
    assert not any(holds_words(pa.array(cells)) for cells in [["$5", "007"], ["5 Mar 2024"], [1]])


def test_lists_of_codes_beside_floats_are_levels_as_in_a_file():
    with pytest.warns(UserWarning, match="'4,12' has a comma"):
        assert fit({"a": ["4,12", "3"], "b": [0.5, 1.5]}).roles["a"] == "category"
    assert fit({"a": ["4,12", "3"], "b": [5, 1]}).roles["a"] == "number"
