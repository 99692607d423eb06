import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tables import features, fit, mixed_table

from fastlr.features.table import TableFeaturizer, TableOptions


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        ([1, None, 3], "number"),
        ([Decimal("1.5"), Decimal(2)], "number"),
        ([dt.timedelta(1), dt.timedelta(2)], "number"),
        (["1.5", " 2", ""], "number"),
        ([1, "2", 3], "number"),
        ([None] * 5000 + [1.5], "number"),
        ([True, False], "category"),
        (["12", "34"], "category"),
        (["007", "1.5"], "category"),
        ([1] * 5000 + [2**60], "category"),
        (["12", "?", "34"], "number"),
        (["New York", "Rio de Janeiro", "Lima"] * 5, "category"),
        (["北京", "上海", "乌鲁木齐"], "category"),
        ([dt.date(2024, 3, 5)], "date"),
        (["2024-03-05", "2024-03-06T10:00"], "date"),
        (["not good at all", "I would come again"], "text"),
        (["这家店很好吃", "送得太慢了, 不会再点"], "text"),
        (["the soup was cold and very late"] * 9, "category"),
        ([f"the soup was cold and {k} minutes late" for k in range(150)] * 5, "text"),
        ([["drama", "war"], [], None], "tags"),
        ([[3, 7], [9]], "tags"),
        ([[0.5, 2.0], None, [1.0, 4.0]], "vector"),
        ([None, float("nan"), " "], "drop"),
    ],
)
def test_roles_are_inferred(cells, role):
    table = {"x": cells, "other": [1] * len(cells)}
    for data in (table, pd.DataFrame(table)):
        assert fit(data).roles["x"] == role


def test_a_categorical_type_is_believed():
    assert fit(pd.DataFrame({"x": pd.Categorical([1.5, 2.5])})).roles == {"x": "category"}


@pytest.mark.parametrize(
    "cells",
    [
        [39, 50, "oops", 28],
        ["0", "1"] * 3000 + ["oops"],
        ["1.5", "2.5"] * 3000 + ["oops"],
        ["oops"] * 4 + list(map(str, range(40))),
    ],
)
def test_a_stray_word_among_numbers_is_reported(cells):
    for data in ({"x": cells}, pd.DataFrame({"x": cells}), pa.table({"x": list(map(str, cells))})):
        with pytest.raises(ValueError, match="column \"x\" holds numbers, but 'oops' is not"):
            fit(data)
        assert fit(data, categorical="x").roles == {"x": "category"}


def test_a_stray_word_among_dates_is_reported():
    with pytest.raises(ValueError, match="column \"x\" holds dates, but 'soon' is not"):
        fit({"x": ["2024-03-05", "2024-03-06", "soon"]})


def test_roles_can_be_set_and_are_printed():
    featurizer = fit(mixed_table(), categorical=["AGE"], text="city", drop=[3, "member"])
    assert str(featurizer.roles).splitlines() == [
        "number    price",
        "category  age",
        "date      when",
        "text      city, review",
        "drop      shop, member",
    ]
    kinds = {"age": "string", "price": "number", "city": "string", "when": "date"}
    assert featurizer.kinds == kinds | {"review": "string"}
    row = dict.fromkeys(featurizer.kinds) | {"city": "lima"}
    assert "city: lima" in features(featurizer, row)


def test_a_table_can_be_all_text():
    featurizer = fit({"x": ["good", 5]}, text="x")
    assert features(featurizer, pa.table({"x": [5]})).keys() >= {"x: 5"}


@pytest.mark.parametrize(
    ("name", "cells", "options", "role"),
    [
        ("Unnamed: 0", range(60), {}, "drop"),
        ("PassengerId", range(900, 0, -15), {}, "drop"),
        ("订单编号", [f"A{row}" for row in range(60)], {}, "drop"),
        ("order_id", range(60), {"categorical": ["order_id"]}, "category"),
        ("order_id", range(60), {"cross": [("order_id", "city")]}, "category"),
        ("shop_id", [1, 2, 3] * 20, {}, "category"),
        ("shopId", [1.0, None, 3.0] * 20, {}, "category"),
        ("shop_id", [1, 2, 3] * 20, {"number": "shop_id"}, "number"),
        ("id", [float(row * 7 % 60) for row in range(60)], {}, "drop"),
        ("paid", [row * 7 % 60 for row in range(60)], {}, "number"),
        ("index", [row / 7 for row in range(60)], {}, "number"),
    ],
)
def test_an_id_for_each_row_is_no_feature(name, cells, options, role):
    table = pa.table({name: list(cells), "city": ["Oslo", "Lima"] * 30})
    assert fit(table, **options).roles[name] == role


def in_batches(table, size, **options):
    batches = [table[start : start + size] for start in range(0, len(table), size)]
    return TableFeaturizer.fit_batches(lambda: batches, TableOptions(**options))


def beside_noise(cells):
    return pa.table({"x": cells, "noise": np.random.default_rng(0).normal(size=len(cells))})


@pytest.mark.parametrize(
    "cells",
    [
        list(range(40)),
        [None, *np.arange(500.0, 100, -1)],
        np.sort(np.random.default_rng(0).choice(2000, 400, replace=False)),
        np.r_[0:100, 0:300],
        np.arange(0, 5000, 100),
    ],
)
def test_a_row_counter_is_dropped_whatever_its_name(cells):
    table = beside_noise(cells)
    for size in (7, len(table)):
        with pytest.warns(UserWarning, match='"x" only counts the rows.*number="x"'):
            assert in_batches(table, size).roles["x"] == "drop"
    assert fit(table, number="x").roles["x"] == fit(table.select(["x"])).roles["x"] == "number"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cells",
    [
        np.arange(20),
        np.arange(2000) % 365,
        np.sort(np.random.default_rng(0).integers(18, 80, 400)),
        np.sort(np.random.default_rng(0).choice(10**6, 400, replace=False)),
        np.linspace(0, 1, 400),
    ],
)
def test_sorted_quantities_and_cycles_are_no_counters(cells):
    assert fit(beside_noise(cells)).roles["x"] == "number"


@pytest.mark.filterwarnings("error")
def test_roles_come_from_all_the_rows_however_they_are_cut():
    random, n = np.random.default_rng(0), 6000
    table = pa.table(
        {
            "order_id": random.permutation(n),
            "user_id": np.r_[random.permutation(n // 2), random.permutation(n // 2)],
            "device_id": np.where(random.random(n) < 0.5, -1, np.arange(n)),
            "note": ["ok"] * 1500 + [f"came late on day {k} again" for k in range(n - 1500)],
            "size": ["1.5"] * 1500 + list(random.choice(["S", "M", "L"], n - 1500)),
            "serial": np.r_[random.integers(9, size=n - 1), 2**60],
            "day": [None] * 2000 + ["01/02/2024"] * (n - 2001) + ["25/02/2024"],
        }
    )
    roles = dict.fromkeys(table.column_names, "category")
    roles |= {"order_id": "drop", "note": "text", "day": "date"}
    for size in (20, 1100, n):
        featurizer = in_batches(table, size)
        assert featurizer.roles == roles and featurizer.spellings["day"]["dayfirst"]


@pytest.mark.filterwarnings("error")
def test_numerals_with_leading_zeros():
    amounts = np.random.default_rng(0).integers(5000, 99_999, 300)
    few, all = ([f"{amount:0{width}}" for amount in amounts] for width in (5, 8))
    assert features(fit({"x": few}), {"x": "07000"}) == features(fit({"x": amounts}), {"x": 7000})
    assert fit({"zip": few, "item_id": few[:150] * 2}).roles.having("category") == [
        "zip",
        "item_id",
    ]
    with pytest.warns(UserWarning, match='"x" has numerals with leading zeros.*number='):
        assert fit({"x": all}).roles["x"] == "category"
    assert fit({"x": all}, number="x").roles["x"] == "number"


def test_a_code_that_has_lost_its_zero_is_matched_where_it_can_be_only_one():
    featurizer = fit({"zip": ["02139", "94103"] * 3})
    for cell in ("02139", "2139", 2139, 2139.0):
        assert list(features(featurizer, {"zip": cell})) == ["zip=02139"]
    assert list(features(fit({"x": ["007", "07", "12"] * 2}), {"x": "7"})) == ["x is rare or new"]


def test_dates_can_be_declared():
    for days in ([20240305, 20240309], ["20240305", "20240309"]):
        assert "x weekday=Tuesday" in features(fit({"x": days}, date="x"), {"x": days[0]})


def test_the_time_column_is_the_first_that_all_the_rows_are_sorted_by():
    days = np.arange(90).astype("datetime64[D]")
    columns = {"same": days[[0] * 90], "turns": np.roll(days, 30), "down": days[::-1], "up": days}
    table = pa.table({"gap": [*days[:-1].tolist(), None]} | columns)
    featurizer = in_batches(table, 30)
    assert featurizer.time_column == "down"
    assert featurizer.times(table).tolist() == list(range(89 * 86400, -1, -86400))
    assert TableFeaturizer.from_state(featurizer.state()).times(table) is None
