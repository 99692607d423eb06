"""A table model as plain data, and as people read it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlr import TableClassifier
from fastlr.features.table.description import Curve, Lookup

RANDOM, N = np.random.default_rng(0), 1500
X = pd.DataFrame(
    {
        "age": np.where(RANDOM.random(N) < 0.1, np.nan, RANDOM.integers(18, 80, N)),
        "price": RANDOM.exponential(20, N),
        "city": RANDOM.choice(["Oslo", "Lima", "北京", None], N),
        "when": pd.to_datetime(RANDOM.integers(1.6e9, 1.7e9, N), unit="s"),
    }
)
LOGITS = np.where(X.city == "Oslo", 1, -1) * np.log(X.price / 14) + (X.age.fillna(0) > 40)
Y = LOGITS + RANDOM.logistic(size=N) > 0
OPTIONS = [
    {},
    {"bins": 0},
    {"smooth": False, "cross": [("city", "price")]},
    {"C": 1, "cross": [("when", "age")]},
]


@pytest.fixture(scope="module", params=OPTIONS, ids=str)
def model(request):
    return TableClassifier(**request.param).fit(X, Y)


def values(rows, source):
    """What an exporter would read from the rows, for a scale or a curve."""
    column = rows[source.column]
    if source.part == "seconds":
        return (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    if source.part != "value":
        return getattr(column.dt, source.part).to_numpy() - (source.part == "month")
    if getattr(source, "kind", None) != "levels":
        return column.to_numpy()
    levels = [*source.points, "missing"]
    return np.array(
        [levels.index(c) if c in levels else len(levels) for c in column.fillna("missing")]
    )


def test_the_description_adds_up_to_the_margin(model):
    rows = X[:300].assign(price=X.price * 3 - 9, age=X.age + np.arange(N) % 2 / 2)
    rows.loc[:5, "city"] = "Bern"
    total = model.intercept_[0]
    for part in model.featurizer_.describe(model.predictor_.coefficients):
        if isinstance(part, Curve):
            numbers = values(rows, part)
            total += np.where(np.isnan(numbers), part.missing, part(np.nan_to_num(numbers))[:, 0])
        elif isinstance(part, Lookup):
            total += part.shares[values(rows, part.scale), 0]
        else:
            total += part(*(values(rows, scale) for scale in part.scales))[:, 0]
    assert_allclose(total, model.decision_function(rows), atol=1e-4)


def test_shares_are_by_column_from_the_average_row(model):
    explanation = model.explain(X.iloc[7])
    assert {name for name, _ in explanation} == set(model.importances()) >= set(X)
    assert explanation.intercept == pytest.approx(model.decision_function(X).mean())
    assert sum(dict(explanation).values()) + explanation.intercept == pytest.approx(
        explanation.logit
    )


def test_importance_is_the_mean_size_of_a_share():
    model = TableClassifier(C=1).fit(X[:150], Y[:150])
    shares = pd.DataFrame([dict(model.explain(row)) for _, row in X[:150].iterrows()])
    expected = shares.abs().mean().sort_values(ascending=False)
    assert model.importances() == pytest.approx(expected.to_dict())
    assert list(model.importances()) == list(expected.index)


@pytest.mark.parametrize("names", [["age"], ["city"], ["price", "city"], ["city", "price"]])
def test_an_effect_is_the_share_that_a_row_with_those_values_gets(model, names):
    share = " × ".join(name for name in X if name in names)
    if share not in model.importances():
        with pytest.raises(ValueError, match="no such pair"):
            model.effect(*names)
        return
    for found in model.effect(*names).to_pylist()[::-3]:
        expected = dict(model.explain(X.iloc[0].to_dict() | found))[share]
        assert found["share"] == pytest.approx(expected, abs=1e-4)


def test_dates_tags_and_classes():
    tags = [["a", "b"][: k % 3] for k in range(N)]
    y = np.where(X.when.dt.weekday == 0, np.arange(N) % 2, np.arange(N) % 3) * (
        RANDOM.random(N) < 0.9
    )
    model = TableClassifier(C=1, cross=[("tags", "city")]).fit(X.assign(tags=tags), y)
    days = model.effect("when weekday").to_pandas().set_index("when weekday")
    assert list(days) == ["share_0", "share_1", "share_2"] and days.share_2.idxmin() == "Monday"
    assert model.effect("when")["when"].to_pandas().dropna().is_monotonic_increasing
    by_tag = model.effect("tags", label=2).to_pydict()
    assert by_tag["tags"] == ["a", "b"] and by_tag["share"][1] > 1
    assert model.effect("city", "tags", label=0).column_names == ["city", "tags", "share"]
    with pytest.raises(ValueError, match='the model has no column "town"'):
        model.effect("town")
