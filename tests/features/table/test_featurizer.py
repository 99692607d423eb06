"""The features themselves, against their definitions."""

import pickle
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from tables import all_names, dense, features, fit, mixed_table

from fastlr.features.table import TableFeaturizer, TableOptions
from fastlr.features.text import TextFeaturizer, TextOptions

CROSSES = [("city", "member"), ("age", "when")]
EVERYTHING = [{}, {"degree": 3, "cross": CROSSES}, {"n_features": 8, "cross": CROSSES}, {"bins": 0}]


def test_names_say_what_each_column_holds():
    table = mixed_table().drop_columns("review")
    frame = table.to_pandas()
    for part, values in [
        ("hour", frame.when.dt.hour.astype("Int64")),
        ("weekday", frame.when.dt.day_name()),
        ("month", frame.when.dt.strftime("%b")),
    ]:
        frame[f"when {part}"] = values
    frame["member"] = frame.member.map({True: "true", False: "false"})
    featurizer = fit(table, cross=[("city", "price")])

    def meaning(name):
        if name == "city × price is rare or new":
            return None
        if " × " in name:
            return np.logical_and(*map(meaning, name.split(" × ")))
        if name == "when":
            return ((frame.when - frame.when.mean()) / frame.when.std(ddof=0)).fillna(0)
        if name.startswith(("when in [", "when < ", "when >= ")):
            low, high = re.findall(
                r"\d{4}-[-\d :]+", name.replace("< ", "1970-01-01,") + ",2100-01-01"
            )[:2]
            return frame.when.between(pd.Timestamp(low), pd.Timestamp(high), inclusive="left")
        if name.endswith((" has no value", " has another value")):
            return frame[name.split()[0]].isna() & name.endswith("no value")
        if name in frame:
            return ((frame[name] - frame[name].mean()) / frame[name].std(ddof=0)).fillna(0)
        if name.endswith(" is rare or new"):
            column = frame[name.split()[0]]
            return column.map(column.value_counts()) == 1
        if name.endswith(" missing"):
            return frame[name.split(" is ")[0]].isna()
        if " in [" in name:
            column, bounds = name.split(" in [")
            return frame[column].between(*map(float, bounds[:-1].split(",")), inclusive="left")
        if " < " in name or " >= " in name:
            return frame.eval(name)
        column, value = name.split("=")
        return frame[column].map(lambda cell: str(cell).removesuffix(".0")) == value

    names = all_names(featurizer)
    assert len(set(names)) == len(names)
    for name, column in zip(names, dense(featurizer, table).T, strict=True):
        if (expected := meaning(name)) is not None:
            np.testing.assert_allclose(column, np.asarray(expected, float), atol=1e-6, err_msg=name)


def test_each_field_is_a_run_of_columns_with_one_entry_a_row():
    table = mixed_table().drop_columns("review")
    matrix = fit(table, cross=CROSSES, degree=2).transform(table)
    indices = matrix.indices.reshape(len(table), -1)
    assert (indices.max(axis=0)[:-1] < indices.min(axis=0)[1:]).all()
    assert matrix.values.dtype == np.float32


def test_bins_share_out_the_rows_evenly():
    table = {"x": np.random.default_rng(0).lognormal(size=3200)}
    assert dense(fit(table), table)[:, 1:].sum(axis=0).tolist() == [100] * 32 + [0]


def test_a_column_that_is_mostly_zero_still_gets_its_bins():
    table = {"x": np.append(np.zeros(9690), np.arange(310) + 1.5)}
    assert dense(fit(table), table)[:, 1:].sum(axis=0).tolist() == [9690] + [10] * 31 + [0]


@pytest.mark.parametrize(("distinct", "one_hot"), [(255, True), (256, False)])
def test_only_few_whole_numbers_are_one_hot(distinct, one_hot):
    assert ("x=7" in all_names(fit({"x": np.arange(distinct)}))) == one_hot


def test_levels_seen_once_share_a_column_with_new_ones_but_not_with_null():
    featurizer = fit({"c": ["a", "a", "once"]})
    assert features(featurizer, {"c": "a"}) == {"c=a": 1}
    assert features(featurizer, {"c": "once"}) == {"c is rare or new": 1}
    assert features(featurizer, {"c": "new"}) == {"c is rare or new": 1}
    assert features(featurizer, {"c": None}) == {"c is missing": 1}


def test_a_cross_has_the_pairs_seen_twice():
    rng = np.random.default_rng(0)
    table = {name: rng.choice(list("abcdefghij"), 200).tolist() for name in "xy"}
    counts = Counter(f"x={x} × y={y}" for x, y in zip(*table.values(), strict=True))
    expected = {name: count for name, count in counts.items() if count > 1}
    expected["x × y is rare or new"] = 200 - sum(expected.values())
    featurizer = fit(table, cross=[("x", "y"), ("Y", "X")][::-1])
    totals = zip(all_names(featurizer), dense(featurizer, table).sum(axis=0), strict=True)
    assert {name: total for name, total in totals if "×" in name} == expected


def test_products_agree_with_scikit_learn():
    array = np.random.default_rng(0).normal(5, 2, (50, 3))
    peer = PolynomialFeatures(3, include_bias=False)
    expected = peer.fit_transform(StandardScaler().fit_transform(array))
    featurizer = fit(array, degree=3, bins=0)
    names = all_names(featurizer)
    positions = [names.index(name.replace(" ", " × ")) for name in peer.get_feature_names_out()]
    np.testing.assert_allclose(dense(featurizer, array)[:, positions], expected, atol=1e-5)
    assert len(names) == len(positions) + 3


def test_text_columns_follow_the_fields():
    table = mixed_table()
    table = table.append_column("title", table["review"][::-1])
    featurizer = fit(table)
    names, matrix = np.array(all_names(featurizer)), dense(featurizer, table)
    for name in ("review", "title"):
        text, expected = TextFeaturizer.fit(table[name], TextOptions())
        own = np.char.startswith(names, f"{name}: ")
        assert list(names[own]) == [f"{name}: {word}" for word in all_names(text)]
        np.testing.assert_allclose(matrix[:, own], expected.to_scipy().toarray(), atol=1e-6)


def test_hashed_columns_are_pinned():
    row = {"city": "北京", "user": 7, "empty": None}
    table = [row, row | {"empty": "x"}]
    featurizer = fit(table, categorical="user", cross=[("city", "user")], n_features=2**20)
    assert featurizer.n_features == 2**20
    assert featurizer.transform(row).indices.tolist() == [706900, 547735, 887039, 209055]


def test_hashed_collisions_within_a_row_are_summed():
    table = mixed_table().select(["city", "shop", "member"])
    matrix = fit(table, n_features=2).transform(table).to_scipy()
    assert matrix.nnz == np.count_nonzero(matrix.toarray())
    assert (matrix.sum(axis=1) == 3).all()


def test_infinite_huge_and_constant_numbers_give_finite_features():
    table = {"x": [1.0, 2.0, 3.0, np.inf, -np.inf], "same": [0.1] * 5, "far": [np.inf] * 5}
    featurizer = fit(table, degree=4)
    matrix = dense(featurizer, table)
    assert (matrix[3, :5] == matrix[2, :5]).all() and (matrix[4, :5] == matrix[0, :5]).all()
    assert not matrix[:, all_names(featurizer).index("same")].any()
    assert np.isfinite(dense(featurizer, {"x": 1e308, "same": -1e308, "far": 0})).all()


@pytest.mark.parametrize("options", EVERYTHING)
def test_every_way_in_gives_the_same_result(options):
    table = mixed_table()
    featurizer, trained = TableFeaturizer.fit_transform(table, TableOptions(**options))
    matrix = dense(featurizer, table)
    np.testing.assert_allclose(trained.to_scipy().toarray(), matrix, atol=1e-6)
    np.testing.assert_allclose(dense(fit(table, **options), table), matrix, atol=1e-6)
    assert (dense(pickle.loads(pickle.dumps(featurizer)), table) == matrix).all()

    weights = np.random.default_rng(0).normal(size=(featurizer.n_features + 1, 3))
    margins = featurizer.margins(table, weights)
    np.testing.assert_allclose(margins, matrix @ weights[:-1] + weights[-1], atol=1e-9)
    singly = [featurizer.margins(row, weights)[0] for row in table.to_pylist()]
    assert (np.array(singly) == margins).all()


@pytest.mark.parametrize("options", EVERYTHING)
def test_batches_give_the_same_featuriser(options):
    table = mixed_table()
    batches = [table[:0], table[:50], table[50:51].to_pylist(), table[51:].to_pandas()]
    streamed = TableFeaturizer.fit_batches(lambda: batches, TableOptions(**options))
    whole = fit(table, **options)
    assert all_names(streamed) == all_names(whole)
    np.testing.assert_allclose(dense(streamed, table), dense(whole, table), atol=1e-5)


def test_whole_weights_are_repeated_rows():
    table, options = mixed_table(), TableOptions(cross=CROSSES, degree=2, drop="review")
    weights = np.random.default_rng(0).integers(0, 4, len(table))
    featurizer, matrix = TableFeaturizer.fit_transform(table, options, sample_weight=weights)
    repeated = TableFeaturizer.fit_batches(
        lambda: [table.take(np.repeat(np.arange(len(table)), weights))], options
    )
    assert all_names(featurizer) == all_names(repeated)
    assert (matrix.to_scipy().toarray() == dense(repeated, table)).all()


def test_small_weights_lose_no_levels():
    table, options = mixed_table(), TableOptions(drop="review")
    featurizer, _ = TableFeaturizer.fit_transform(table, options, sample_weight=np.full(300, 1e-3))
    assert all_names(featurizer) == all_names(TableFeaturizer.fit_batches(lambda: [table], options))
    with pytest.raises(ValueError, match="sample_weight must be 300 numbers"):
        TableFeaturizer.fit_transform(table, options, sample_weight=np.ones(5))


def test_a_column_that_starts_empty_gets_its_role_later():
    batches = [{"x": [1, 2], "c": [None, None]}, {"x": [3, 4], "c": ["a", "a"]}]
    featurizer = TableFeaturizer.fit_batches(lambda: batches, TableOptions(cross=[("x", "c")]))
    assert "c=a" in features(featurizer, {"x": 1, "c": "a"})


def test_a_long_sorted_stream_gets_even_bins_and_exact_moments():
    rng = np.random.default_rng(0)
    numbers = np.sort(np.append(np.zeros(300_000), rng.lognormal(size=310_000)))
    batches = [{"x": part} for part in np.split(numbers, 20)]
    featurizer = TableFeaturizer.fit_batches(lambda: batches, TableOptions())
    matrix = featurizer.transform({"x": numbers})
    counts = np.bincount(matrix.indices[1::2])[1:]
    assert counts[0] == 300_000
    np.testing.assert_allclose(counts[1:], 10_000, rtol=0.02)
    expected = (numbers - numbers.mean()) / numbers.std()
    np.testing.assert_allclose(matrix.values[::2], expected, atol=1e-5)


def test_threads_and_row_order_change_nothing():
    table = mixed_table(30_000).drop_columns("review")
    options = TableOptions(cross=CROSSES)
    featurizer, one = TableFeaturizer.fit_transform(table, options, n_jobs=1)
    three = TableFeaturizer.fit_batches(lambda: [table[::-1]], options, n_jobs=3).transform(
        table, n_jobs=3
    )
    assert (one.indices == three.indices).all() and (one.values == three.values).all()
    weights = np.random.default_rng(0).normal(size=(featurizer.n_features + 1, 1))
    expected = one.to_scipy() @ weights[:-1] + weights[-1]
    np.testing.assert_allclose(featurizer.margins(table, weights, n_jobs=3), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones((2, 400)), {"degree": 2}, "400 columns of numbers makes 80,200 products"),
        (np.ones((2, 20)), {"degree": 9}, "lower the degree"),
        (np.broadcast_to(1.0, (200_000, 120)), {"degree": 2}, "7,260 entries to each of 200,000"),
        (
            {"a": np.arange(40_000), "b": np.arange(40_000)},
            {"categorical": ["a", "b"], "cross": [("a", "b")]},
            r'"a" \(40,000 values\).*n_features=',
        ),
    ],
)
def test_explosions_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        fit(data, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": -1}, "bins must be"),
        ({"degree": 1.5}, "degree must be"),
        ({"n_features": 0}, "n_features must be"),
        ({"cross": ("age", "city")}, "list of pairs"),
        ({"cross": [("age", "town")]}, 'no column "town"'),
        ({"cross": [("age", "age")]}, "with itself"),
        ({"cross": [("age", "review")]}, "its role is text"),
        ({"cross": [("age", "city")], "drop": "city"}, "its role is drop"),
        ({"cross": [("age", "city")], "bins": 0}, "bins must be 2 or more"),
        ({"categorical": "age", "drop": "age"}, "two roles"),
        ({"drop": [9]}, "no position"),
        ({"drop": range(7)}, "no column to learn from"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(mixed_table(20), **options)


def places(state):
    """Every (container, key) in a state."""
    for key in list(state) if isinstance(state, dict) else range(len(state)):
        yield state, key
        if isinstance(state[key], dict | list):
            yield from places(state[key])


def test_a_damaged_state_is_refused_or_works():
    table = mixed_table(30)
    state = fit(table, degree=2, cross=CROSSES[:1]).state()
    refused = 0
    for container, key in list(places(state)):
        good = container[key]
        bad_values = [-1, 10**30, 0.5, "x", "", [], {}, np.ones((2, 2))]
        if isinstance(good, np.ndarray):
            bad_values += [good[:-1], good[::-1], np.tile(good, 2), good * 2 + 1, good.astype("i2")]
        for container[key] in bad_values:
            try:
                featurizer = TableFeaturizer.from_state(state)
                assert dense(featurizer, table).shape[1] == len(all_names(featurizer))
            except ValueError:
                refused += 1
        container[key] = good
    assert refused > 300


def test_prediction_imports_no_heavy_library(tmp_path):
    table = mixed_table().append_column("id", pa.array([1.0, 2.5, None] * 100))
    zoned = table["when"].cast(pa.timestamp("us", "Asia/Tokyo"))
    table = table.append_column("zoned", zoned).append_column("empty", table["age"])
    featurizer = fit(table, categorical="id", cross=CROSSES)
    table = table.drop_columns("empty").append_column("empty", pa.nulls(len(table)))
    spelt = pa.table({name: table[name].cast(pa.string()) for name in table.column_names})
    inputs = [table, spelt, spelt.to_pylist(), spelt.to_pylist()[0]]
    (tmp_path / "case").write_bytes(pickle.dumps((featurizer, inputs)))
    script = (
        "import pickle, sys, numpy\n"
        "featurizer, inputs = pickle.load(open(sys.argv[1], 'rb'))\n"
        "for data in inputs:\n"
        "    featurizer.margins(data, numpy.ones((featurizer.n_features + 1, 1)), 1)\n"
        "print(sorted({'pandas', 'scipy', 'sklearn', 'narwhals'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, tmp_path / "case"]
    assert subprocess.check_output(command, text=True).strip() == "[]"
