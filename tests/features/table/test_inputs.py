"""The same table in any container, and the same value in any type, give the same features."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix
from tables import all_names, dense, features, fit, mixed_table

CONTAINERS = {
    "pandas": lambda table: table.to_pandas().set_axis(np.arange(len(table))[::-1] * 2),
    "nullable": lambda table: table.to_pandas().convert_dtypes(),
    "objects": lambda table: table.to_pandas().convert_dtypes().astype(object),
    "categorical": lambda table: table.to_pandas().astype({"city": "category", "shop": "category"}),
    "arrow-backed": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda table: pl.from_arrow(table).cast({"city": pl.Categorical}),
    "views": lambda table: pa.table(pl.from_arrow(table).cast({"city": pl.Categorical})),
    "batch": lambda table: table.to_batches()[0],
    "chunks": lambda table: pa.concat_tables([table[:7], table[7:7], table[7:]]),
    "rows": lambda table: table.to_pylist(),
    "records": lambda table: table.to_pandas().to_dict("records"),
    "columns": lambda table: table.to_pydict(),
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_are_interchangeable(convert):
    table = mixed_table()[3:]
    featurizer = fit(table)
    expected = dense(featurizer, table)
    assert (dense(featurizer, convert(table)) == expected).all()
    other = fit(convert(table))
    assert other.roles == featurizer.roles
    assert (dense(other, table) == expected).all()


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": pd.cut([1, 2], 2)}),
        pd.DataFrame({"x": pd.period_range("2024-01", periods=2, freq="M")}),
        pd.DataFrame({"x": pd.arrays.SparseArray([0.0, 1.5])}),
        pd.DataFrame({"x": [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 5)]}),
        pd.DataFrame({"x": [dt.time(1), dt.time(2)]}),
        pl.DataFrame({"x": pl.Series(["a", "b"], dtype=pl.Object)}),
        pl.DataFrame({"x": pl.Series([2**100, 2**100 + 1], dtype=pl.Int128)}),
    ],
)
def test_unusual_types_agree_with_their_python_values(frame):
    twice = (pd if isinstance(frame, pd.DataFrame) else pl).concat([frame, frame])
    featurizer = fit(twice)
    first, second = dense(featurizer, frame)
    assert (first != second).any()
    assert (dense(featurizer, {"x": frame["x"].to_list()}) == [first, second]).all()


def test_every_column_may_arrive_as_strings():
    table = mixed_table()
    featurizer = fit(table)
    spelt = pa.table({name: table[name].cast(pa.string()) for name in table.column_names})
    rows = [{k: f" {v or ''} " for k, v in row.items()} for row in spelt.to_pylist()]
    for data in (spelt, rows, pa.Table.from_pylist(rows)):
        assert (dense(featurizer, data) == dense(featurizer, table)).all()


def forms(value):
    """The value in a dict, and in an Arrow column."""
    return [{"x": value}, pa.table({"x": [value]})]


@pytest.mark.parametrize(
    "spellings",
    [
        [7, 7.0, "7", "7.0", " 7", np.int8(7), np.uint64(7), np.float32(7), Decimal("7.00")],
        [0, -0.0, "0", Decimal("0E-18")],
        [-0.1, "-0.1", np.float32(-0.1), Decimal("-0.1")],
        [True, 1, "true", "True", np.True_],
        [2**63 - 1, str(2**63 - 1), np.uint64(2**63 - 1), Decimal(2**63 - 1)],
        [np.uint64(2**64 - 1), str(2**64 - 1)],
        ["北京", "北京".encode(), " 北京 "],
        [dt.date(2024, 3, 5), "2024-03-05", dt.datetime(2024, 3, 5)],
        [uuid.UUID(int=5), str(uuid.UUID(int=5))],
    ],
)
def test_a_category_is_the_same_in_any_type(spellings):
    for trained in spellings:
        for table in ({"x": [trained] * 2}, pa.table({"x": [trained] * 2})):
            featurizer = fit(table, categorical="x")
            for data in (data for value in spellings for data in forms(value)):
                assert featurizer.transform(data).indices.tolist() == [0], (table, data)


def test_padded_text_matches_the_numbers_that_it_was_read_as():
    featurizer = fit({"zip": [2134, 2134], "rate": [2.5, 2.5]}, categorical=["zip", "rate"])
    assert features(featurizer, {"zip": "02134", "rate": "2.50"}) == {"zip=2134": 1, "rate=2.5": 1}


def test_padded_ids_stay_as_written_and_refuse_numbers():
    featurizer = fit({"x": ["007", "7"] * 2})
    assert all_names(featurizer)[:2] == ["x=007", "x=7"]
    for data in forms(7):
        with pytest.raises(ValueError, match='column "x" .* give it as text'):
            featurizer.transform(data)
    assert features(featurizer, pd.DataFrame({"x": [np.nan]})) == {"x is missing": 1}


@pytest.mark.parametrize("base", [2**53, 2**63 - 9, 2**64 - 9, 10**25])
def test_long_ids_do_not_merge(base):
    ids = [base + i for i in range(4)] * 2
    for table in ({"x": ids}, pd.DataFrame({"x": ids})):
        featurizer = fit(table)
        assert featurizer.transform(table).indices.tolist() == [0, 1, 2, 3] * 2
        for data in forms(float(base)):
            with pytest.raises(ValueError, match='column "x" .* lost digits'):
                featurizer.transform(data)


@pytest.mark.parametrize(
    "spellings",
    [
        [3, 3.0, "3", "3e0", Decimal("3.00"), np.float16(3), dt.timedelta(seconds=3)],
        [0.7, "0.7", Decimal("0.7"), np.float32(0.7)],
        [0, -0.0, False, "-0"],
    ],
)
def test_a_number_is_the_same_in_any_type(spellings):
    for training in ([0, 1, 2, 3, 4], np.arange(9) / 10, np.arange(9, dtype="f4") / 10):
        featurizer = fit({"x": training})
        expected = dense(featurizer, {"x": spellings[0]})
        for data in (data for value in spellings for data in forms(value)):
            np.testing.assert_allclose(dense(featurizer, data), expected, atol=1e-6)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), ""])
def test_every_kind_of_null_is_missing(missing):
    table = mixed_table()
    featurizer, row = fit(table), dict.fromkeys(table.column_names, missing)
    for data in (row, pd.DataFrame([row])):
        names = features(featurizer, data)
        assert len(names) == 10 and all(name.endswith(("missing", "no value")) for name in names)


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "+08:00"])
def test_dates_are_read_on_the_clocks_of_the_training_zone(zone):
    featurizer = fit(pa.table({"x": pa.array([0], pa.timestamp("ns", zone))}))
    assert featurizer.spellings == {"x": {"zone": zone}}
    for value in [
        dt.datetime(2024, 3, 1, 5, 59, 59, 999999),
        dt.datetime(2024, 2, 29, 21, 30, tzinfo=dt.UTC),
        pd.Timestamp("2024-02-29 16:30", tz="America/New_York"),
        np.datetime64("2024-03-01T05:59:59.999999999"),
        "2024-03-01 05:30",
        "2024-02-29T21:30:00Z",
        "Feb 29, 2024 4:30 PM -0500",
        "1 Mar 2024 5:30",
        "20240301T053000",
        "2024-03-01T05:30:00+08:00",
    ]:
        for data in forms(value):
            assert list(features(featurizer, data))[:3] == [
                "x hour=5",
                "x weekday=Friday",
                "x month=Mar",
            ]


def test_dates_with_and_without_an_offset_can_share_a_column():
    table = pa.table({"x": ["2024-03-01T08:00+08:00", None, "2024-03-01"]})
    featurizer = fit(table)
    matrix = dense(featurizer, table)
    assert (matrix[[0, 2]] == dense(featurizer, pa.table({"x": [dt.date(2024, 3, 1)]}))).all()


@pytest.mark.parametrize(
    ("column", "value"),
    [("age", "ten"), ("age", dt.date.min), ("when", "soon"), ("when", 1.7e9), ("city", [1])],
)
def test_a_value_of_the_wrong_kind_is_reported_with_its_column(column, value):
    table = mixed_table()
    row = table.to_pylist()[0] | {column: value}
    for data in (row, pa.Table.from_pylist([row])):
        with pytest.raises(ValueError, match=f'^column "{column}" holds .*, but '):
            fit(table).transform(data)


def test_columns_are_matched_by_name():
    table = mixed_table()
    featurizer, frame = fit(table), table.to_pandas()
    shuffled = frame.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}")
    assert (dense(featurizer, shuffled.assign(extra=object())) == dense(featurizer, table)).all()
    for data in (frame.drop(columns="city"), frame.drop(columns="city").iloc[0].to_dict()):
        with pytest.raises(ValueError, match='no column "city"'):
            featurizer.transform(data)


def test_a_missing_column_is_not_taken_for_its_namesake():
    with pytest.raises(ValueError, match='no column "X"'):
        fit({"x": [1, 2], "X": [3, 4]}).transform({"x": 1})


def test_a_key_that_only_some_rows_lack_is_null():
    featurizer = fit({"x": [1, 2], "c": ["a", "a"]})
    assert "c is missing" in features(featurizer, [{"x": 1}, {"x": 1, "c": "a"}])


def test_columns_need_not_be_named_by_strings():
    frame = pd.DataFrame({5: [1, 2], 0: [3, 3], ("a", "b"): [1.5, 2]})
    featurizer = fit(frame, categorical=[0])
    assert featurizer.roles == {"5": "number", "0": "category", "('a', 'b')": "number"}
    assert (dense(featurizer, frame.to_dict("records")) == dense(featurizer, frame)).all()


def test_arrays_are_matched_by_position():
    frame = mixed_table().to_pandas()
    featurizer = fit(frame, drop="shop")
    assert (dense(featurizer, frame.to_numpy()) == dense(featurizer, frame)).all()
    assert list(fit(frame.to_numpy(), drop=3).roles.values()) == list(featurizer.roles.values())
    with pytest.raises(ValueError, match="matched by position"):
        featurizer.transform(frame.to_numpy()[:, 1:])


def test_chunks_may_have_dictionaries_of_their_own():
    kind = pa.dictionary(pa.int8(), pa.string())
    chunks = [pa.array([f"{letter}{i}" for i in range(100)] * 2, kind) for letter in "ab"]
    assert fit(pa.table({"x": pa.chunked_array(chunks)})).n_features == 202


def test_no_rows_give_no_rows():
    table = mixed_table()
    featurizer = fit(table)
    weights = np.ones((featurizer.n_features + 1, 2))
    for data in ([], table[:0], table.to_pandas()[:0]):
        assert featurizer.transform(data).shape == (0, featurizer.n_features)
        assert featurizer.margins(data, weights).shape == (0, 2)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([], ValueError, "no rows"),
        ([1, 2], ValueError, "1-D"),
        (pd.Series([1, 2]), ValueError, "1-D"),
        ("data.csv", TypeError, "not a str"),
        (csr_matrix((2, 2)), TypeError, "sparse"),
        (pl.LazyFrame({"x": [1]}), TypeError, "not a LazyFrame"),
        ({"x": [1], "y": [1, 2]}, ValueError, "differ in length"),
        (pa.table([[1], [2]], names=["x", "x"]), ValueError, 'several columns named "x"'),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), ValueError, "'x'"),
    ],
)
def test_what_is_no_table_is_refused(data, error, message):
    with pytest.raises(error, match=message):
        fit(data)


def test_a_category_is_the_same_composed_or_decomposed():
    featurizer = fit(pa.table({"city": ["K\u00f6ln", "Ko\u0308ln", "Lima", "Lima", None]}))
    column = all_names(featurizer).index("city=K\u00f6ln")
    for data in ({"city": "Ko\u0308ln"}, pa.table({"city": ["Ko\u0308ln", "K\u00f6ln"]})):
        assert dense(featurizer, data)[:, column].all()
