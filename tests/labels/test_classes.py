from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastlr.labels.task import Task


def find_classes(*arguments):
    task, targets = Task.find(*arguments)
    return task.classes, task.kind, targets


def encode(y, classes, kind):
    return Task.of_kind(classes, kind).encode(y)


COLUMNS = {
    "list": list,
    "tuple": tuple,
    "generator": lambda y: (label for label in y),
    "array": np.array,
    "objects": lambda y: np.array(y, object),
    "pandas": pd.Series,
    "pandas nullable": lambda y: pd.Series(y).convert_dtypes(),
    "categorical": pd.Categorical,
    "pandas category": lambda y: pd.Series(y, dtype="category"),
    "one-column frame": lambda y: pd.DataFrame({"y": y}),
    "polars": pl.Series,
    "arrow": pa.array,
    "chunked": lambda y: pa.chunked_array([y[:1], y[1:]]),
}
SPELLINGS = [
    [1, 0, 1],
    [1, -1, 1],
    [1.0, 0.0, 1.0],
    [True, False, True],
    ["yes", "no", "yes"],
    ["very good ", "007", "好", "007"],
    [2**62 + 1, 5, 2**62, 5],
    [date(2021, 1, 1), date(2020, 1, 1)],
]


@pytest.mark.parametrize("form", COLUMNS.values(), ids=COLUMNS)
def test_labels_are_given_back_as_written(form):
    for labels in SPELLINGS:
        classes, kind, targets = find_classes(form(labels))
        assert classes.tolist() == sorted(set(labels))
        assert classes[Task.of_kind(classes, kind).codes(targets)].tolist() == labels
        assert kind == ("binary" if len(classes) == 2 else "softmax")
        assert_array_equal(encode(form(labels), classes, kind), targets)


def test_strings_from_polars_categories():
    classes, _, targets = find_classes(pl.Series(["b", "a", "b"], dtype=pl.Categorical))
    assert classes.tolist() == ["a", "b"]
    assert targets.ravel().tolist() == [1, 0, 1]


@pytest.mark.parametrize("common", [1, 2, 3])
def test_a_class_of_one_row_among_many_is_found(common):
    y = np.random.default_rng(0).integers(0, common, 100_000) * 10
    y[[7, 99_998]] = -5, 99
    classes, kind, targets = find_classes(y)
    assert_array_equal(classes, np.unique(y))
    assert_array_equal(classes[Task.of_kind(classes, kind).codes(targets)], y)


@pytest.mark.parametrize("n_classes", [3, 50])
def test_one_against_the_rest(n_classes):
    y = np.arange(200) % n_classes
    classes, kind, targets = find_classes(y, "ovr")
    assert kind == "ovr"
    assert sparse.issparse(targets) == (n_classes == 50)
    assert_array_equal(Task.of_kind(classes, kind).codes(targets), y)


@pytest.mark.parametrize("form", [list, pd.Series, pl.Series, pa.array])
def test_lists_of_labels(form):
    classes, kind, targets = find_classes(form([["b", "a"], [], ["b", "b"]]))
    assert (classes.tolist(), kind) == (["a", "b"], "lists")
    assert targets.tolist() == [[1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    "form", [list, np.array, sparse.coo_matrix, sparse.csc_array, lambda y: 2 * np.array(y) - 1]
)
def test_a_matrix_of_labels(form):
    y = [[1, 0, 0], [1, 1, 0]]
    classes, kind, targets = find_classes(form(y))
    assert (classes.tolist(), kind, targets.tolist()) == ([0, 1, 2], "labels", y)


def test_lists_of_label_numbers_are_not_a_matrix():
    assert find_classes([[3, 7], [7, 9]])[0].tolist() == [3, 7, 9]


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_label_columns_are_matched_by_name(form):
    classes, kind, targets = find_classes(form({"tea": ["Yes", "no"], "cake": [0.0, 1.0]}))
    assert (classes.tolist(), targets.tolist()) == (["tea", "cake"], [[1, 0], [0, 1]])
    later = form({"cake": [True], "other": [5], "tea": [False]})
    assert encode(later, classes, kind).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    "y, message",
    [
        ([1, 1], 'only one class, "1"'),
        ([], "no labels"),
        (["a", None, "b"], "no label, first in row 1"),
        (["a", "b", np.nan], "no label, first in row 2"),
        (np.array([0, np.nan, 1]), "NaN .* row 1"),
        (pd.Series(["a", "b", None]), "row 2"),
        (pd.Series(["a", pd.NA, "b"], dtype=object), "row 1"),
        (pa.array([1, None, 0]), "row 1"),
        (np.array([0, np.inf]), "infinity"),
        ([0.5, 1.5], "continuous"),
        ([1, "1"], "mixes int and str"),
        ([["a"], "b"], "mixes"),
        (["b", ["a"]], "mixes"),
        (np.array([[0, 2], [1, 0]]), "only 0 and 1"),
        ({"a": [0, 1], "b": ["x", "y"]}, 'column "b" holds "x", "y"'),
        (np.arange(500), "IDs.* 500 distinct"),
        (np.arange(10**6) % 50_000, "IDs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_labels_get_the_cause(y, message):
    with pytest.raises(ValueError, match=message):
        find_classes(y)


def test_encode_names_unknown_labels_and_matches_spellings():
    classes = np.array(["0", "1"])
    assert encode([1, 0], classes, "binary").ravel().tolist() == [1, 0]
    with pytest.raises(ValueError, match='does not know "1."; it has "0", "1"'):
        encode(["0", "1."], classes, "binary")


@pytest.mark.parametrize(
    "no, yes",
    [("-1", "+1"), ("9", "10"), ("no", "YES"), ("false", "True"), ("bad", "good"), (0, 1)],
)
def test_the_natural_positive_class_is_the_yes(no, yes):
    task = Task.find([yes, no])[0].with_positive(None)
    assert task.classes.tolist() == sorted([no, yes])
    assert task.classes[task.positive] == yes
    assert task.classes[task.with_positive(str(no)).positive] == no


@pytest.mark.parametrize("y", [["a", "b"], ["a", "b", "c"], [["a"], ["c"]]])
def test_the_positive_class_is_one_of_two(y):
    with pytest.raises(ValueError, match="positive must name one of two"):
        Task.find(y)[0].with_positive("c")
