"""Exports, run by the real engines, against Python."""

import json
from functools import cache

import engines
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sample_models import FOLDER

import fastlr
from fastlr.estimators.saving import from_predictor
from fastlr.export import query, sql_terms
from fastlr.export.formula import formula_of
from fastlr.predictor import Predictor, storage

pytestmark = pytest.mark.filterwarnings("ignore::fastlr.support.errors.InputWarning")
# Spark takes seconds to plan each query, so it gets those that hold the most.
quick = pytest.mark.parametrize("engine", ["onnx", "duckdb", "sqlite", "postgres"])

PARTS = [
    "'",
    '"',
    "`",
    "\\",
    "--",
    "/*",
    ";",
    "%s",
    "?",
    ":a",
    "{0}",
    "$",
    "é",
    "北",
    "👍",
    "\u00a0",
]
PARTS += [" x ", ".", ",", "NULL", "select", "\n.", "\\'", "_1", "v1"]
LEVELS = ["${env:HOME}", "NA", "nan", "007", "7", "true", "a", "A", "a\x07\x0b\tb"]
N = 1500


def awkward(random, count):
    words = {"".join(random.choice(PARTS, 3)).strip() + "z" for _ in range(count)}
    return sorted(word for word in words if "${" not in word)


@cache
def sample(seed):
    """Rows to train on, new rows, and two logits in which every column and some pairs count."""
    random = np.random.default_rng(seed)
    levels = [*LEVELS, *awkward(random, 12)]
    seconds = random.integers(1.6e9, 1.7e9, N) * 10**6 + random.integers(0, 999_000, N)
    x, y, count = random.normal(size=N), random.lognormal(size=N), random.integers(0, 9, N)
    level, shop = random.integers(0, len(levels), N), random.integers(0, 30, N)
    logit = 2 * x * np.log(y) + 2 * np.sin(level) * x + np.cos(count * 2) + np.sin(shop)
    logits = np.column_stack([logit, np.cos(level) + np.sin(seconds / 3.6e9 / 24 * 2 * np.pi)])
    columns = [
        (x, None, [np.nan, np.inf, -np.inf, 25.0, -25.0]),
        (y, None, [0.0, 1e-9]),
        (count, None, [-3, 12]),
        (np.array(levels)[level], None, ["new", "", "  ", " a ", "TRUE", "1", "7.0"]),
        (10**8 + shop, None, [5]),
        (2**60 + shop % 4, None, [2**60 + 9]),
        (x > 1, None, []),
        (seconds, pa.timestamp("us"), [-1_500_000, 951_782_400 * 10**6]),
        (
            seconds[::-1],
            pa.timestamp("us", "Europe/Oslo"),
            [1_679_792_399_000_000, 1_679_792_400_000_000],
        ),
        (
            (seconds[::-1] // 86_400_000_000).astype(np.int32) + count.astype(np.int32),
            pa.date32(),
            [-40],
        ),
    ]
    names = [f"{word}{place}" for place, word in enumerate(awkward(random, 30)[::2])]
    old, new = {}, {}
    for name, (values, kind, odd) in zip(names, columns, strict=False):
        old[name] = pa.array(values, kind, mask=random.random(N) < 0.03)
        new[name] = pa.concat_arrays([pa.array([*odd, None], old[name].type), old[name]])[:200]
    return pa.table(old), pa.table(new), logits + random.logistic(size=(N, 2))


@cache
def fitted(kind):
    table, new, logits = sample(seed=list(MODELS).index(kind))
    names, (labels, options) = table.column_names, MODELS[kind]
    options = options | {"categorical": names[3:6]}
    if kind == "binned":
        options["cross"] = [(names[0], names[3]), (names[3], names[4]), (names[8], names[2])]
    return fastlr.TableClassifier(**options).fit(table, labels(logits)), new


MODELS = {
    "smooth": (
        lambda z: np.where(z[:, 0] > 0, "it's", 'no "{x"'),
        {"threshold": 0.3},
    ),
    "binned": (
        lambda z: z[:, 0] > 0,
        {"smooth": False, "degree": 2, "bins": 5, "C": 0.1, "positive": False},
    ),
    "softmax": (lambda z: (z > 0).sum(axis=1), {"threshold": 0.6, "fallback": -1, "pairs": 2}),
    "ovr": (
        lambda z: np.array(["a", "b", "c"])[(z > 0).sum(axis=1)],
        {"multi_class": "ovr", "pairs": 0},
    ),
    "labels": (
        lambda z: pd.DataFrame(z > 0, columns=["x'", "y"]),
        {"at_least_one": True, "threshold": 0.6, "pairs": 2},
    ),
}


def check(score, model, table, data=None):
    data = table if data is None else data
    labels, chances = score(model, table)
    assert_allclose(chances, model.predict_proba(data), rtol=0, atol=1e-6)
    expected = model.predict(data)
    if expected.ndim == 2:
        expected = np.array(["|".join(model.classes_[row == 1]) for row in expected])
    assert labels == expected.tolist()


def test_the_samples_have_every_kind_of_term():
    formulas = [formula_of(fitted(kind)[0].predictor_, "SQL") for kind in ("smooth", "binned")]
    shapes = {(pair.left.between, pair.right.between) for each in formulas for pair in each.pairs}
    assert len(shapes) == 3 and formulas[1].products
    assert set(formulas[0].columns.values()) == {"number", "code", "text", "seconds"}


def test_an_awkward_table_with_the_default_recipe(score):
    check(score, *fitted("smooth"))


@quick
@pytest.mark.parametrize("kind", ["binned", "softmax", "ovr", "labels"])
def test_awkward_tables_with_other_features_and_answers(score, kind):
    check(score, *fitted(kind))


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgres", "spark"])
def test_long_lists_are_joined_a_few_in_each_stage(score, monkeypatch):
    monkeypatch.setattr(sql_terms, "MOST_CASES", 15)
    for module in query, sql_terms:
        monkeypatch.setattr(module, "MOST_JOINS", 2)
    random = np.random.default_rng(0)
    codes = random.integers(0, 20, (3, 900))
    words = np.array([*LEVELS, *awkward(random, 20)])
    table = pa.table({"a": words[codes[0]], "b": codes[1], "c": words[codes[2]]})
    model = fastlr.TableClassifier(categorical=["a", "b", "c"], cross=[("a", "b")], pairs=0)
    model.fit(table, np.sin(codes).sum(axis=0) > random.logistic(size=900))
    assert model.to_sql("t").count("LEFT JOIN") > 4
    check(score, model, table)


def test_sqlite_indexes_a_list_of_40_000_levels():
    table = pa.table({"user": np.arange(80_000) // 2})
    model = fastlr.TableClassifier(categorical=["user"], smooth=False, C=1)
    model.fit(table, np.random.default_rng(0).random(80_000) < 0.5)
    model.coef_[:] = np.arange(model.coef_.size)
    plan = engines.sqlite_rows(
        f"EXPLAIN QUERY PLAN {model.to_sql(engines.TABLE, 'sqlite')}", table[:1]
    )
    assert any(step[-1].startswith("SEARCH fastlr_list1") for step in plan)


@pytest.mark.parametrize("classes", [2, 33])
def test_a_matrix_with_calibration_and_vast_logits(score, classes):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a b", "_0", "c"])
    model = fastlr.LogisticRegression().fit(X, np.arange(200) % classes)
    model.logit_scale_, model.logit_shift_ = 3.0, np.arange(len(model.intercept_)) / 9 + 0.1
    X.iloc[:20] *= 1e5
    check(score, model, pa.table(X), X)


@quick
def test_a_table_model_of_the_first_format(score):
    """The stored one, less its column of text."""
    with storage.reading(FOLDER / "1" / "table.fastlr") as document:
        state = document["predictor"]
    n_own = Predictor.from_state(state).featurizer.layout.n_features
    for column in state["featurizer"]["columns"]:
        column["role"] = column["role"].replace("text", "drop")
    state["coefficients"] = state["coefficients"][[*range(n_own), -1]]
    rows = json.loads((FOLDER / "1" / "table.json").read_text())["inputs"]
    table = pa.table(pd.DataFrame(rows).astype("string"))
    for name, kind in (
        model := from_predictor(Predictor.from_state(state))
    ).featurizer_.kinds.items():
        if kind == "date":
            times = pd.to_datetime(table[name].to_pandas(), format="ISO8601", utc=True)
            table = table.drop_columns(name).append_column(name, pa.array(times))
    check(score, model, table)


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgres"])
def test_numbers_and_dates_may_be_text_but_no_word_is_a_number(score):
    random = np.random.default_rng(0)
    days = (np.datetime64("2024-01-01T05:00") + random.integers(0, 10**5, 300)).astype(str)
    frame = pd.DataFrame({"price": random.normal(size=300), "day": days})
    model = fastlr.TableClassifier().fit(frame, frame.price > random.logistic(size=300))
    days = ["2024-01-31", "", "2024-02-01 07:00:00", None]
    check(score, model, pa.table({"price": [" 0.5", " ", "NA", "-1e-1"], "day": days}))
    check(score, model, pa.table({"price": [1.0], "day": ["2024-01-31T23:30:00-05:00"]}))
    for row in {"price": ["cheap"], "day": [""]}, {"price": [""], "day": ["cheap"]}:
        with pytest.raises(Exception, match="cheap"):
            score(model, pa.table(row))


@quick
def test_a_row_that_a_matrix_model_cannot_score_gets_no_probability(score):
    model = fastlr.LogisticRegression().fit([[0, 1], [1, 0], [1, 1]], list("abc"))
    _, chances = score(model, pa.table({"x0": [None, np.nan, 1], "x1": [1.0, 1, 1]}))
    assert np.isnan(chances).all(axis=1).tolist() == [True, True, False]
