import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from tables import features, fit, mixed_table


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
        (["the soup was cold and very late"] * 9, "text"),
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
        ("order_id", range(60), {"cross": [("order_id", "city")]}, "number"),
        ("shop_id", [1, 2, 3] * 20, {}, "number"),
        ("paid", range(60), {}, "number"),
        ("index", [row / 7 for row in range(60)], {}, "number"),
    ],
)
def test_an_id_for_each_row_is_no_feature(name, cells, options, role):
    table = pa.table({name: list(cells), "city": ["Oslo", "Lima"] * 30})
    assert fit(table, **options).roles[name] == role
