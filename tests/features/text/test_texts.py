import sys
from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastlr.features.text import TextFeaturizer, TextOptions

# One of each way in which Python stores a string. The last is short in characters, not in bytes.
TEXTS = ["Plain good", None, "CAFÉ bon", "好吃\nyes", "", "fine 👍", *["好" * 400] * 6]
TOKENS = [["not", "good"], None, ["好吃"]]


def fitted(data):
    featurizer, matrix = TextFeaturizer.fit(data, TextOptions())
    return featurizer.names(np.arange(featurizer.n_features)), matrix.to_scipy().toarray().tolist()


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        iter,
        lambda texts: [np.nan if text is None else text for text in texts],
        lambda texts: [pd.NA if text is None else text for text in texts],
        lambda texts: np.array(texts, object),
        lambda texts: np.array([text or "" for text in texts]),
        lambda texts: [np.str_(text or "") for text in texts],
        pd.Series,
        pd.Index,
        lambda texts: pd.Series(texts, dtype=object, index=range(len(texts), 0, -1)),
        lambda texts: pd.Series(texts, dtype="string[python]"),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.Series(texts, dtype=pd.ArrowDtype(pa.string())),
        pl.Series,
        lambda texts: pl.Series(texts, dtype=pl.Categorical),
        pa.array,
        lambda texts: pa.array(texts, pa.large_string()),
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: pa.array(["cut", None, "off", *texts, "too"])[3:-1],
        lambda texts: pa.chunked_array([texts[:2], [], texts[2:]], pa.string()),
    ],
)
def test_every_container_gives_the_same_matrix(container):
    assert fitted(container(TEXTS)) == fitted(TEXTS)


@pytest.mark.parametrize("container", [pd.Series, pl.Series, pa.array])
def test_columns_of_tokens(container):
    assert fitted(container(TOKENS)) == fitted([["not", "good"], "", ["好吃"]])
    assert "好吃" in fitted(TOKENS)[0] and "好" not in fitted(TOKENS)[0]


@pytest.mark.parametrize(
    "container",
    [
        lambda texts: [(text,) for text in texts],
        lambda texts: [deque([text]) for text in texts],
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: pd.DataFrame({"text": texts}),
        lambda texts: pl.DataFrame({"text": texts}),
        lambda texts: pa.table({"text": texts}),
    ],
)
def test_rows_of_one_cell_are_texts(container):
    assert fitted(container(TEXTS)) == fitted(TEXTS)


def test_a_lone_string_is_a_token_to_a_featurizer_of_tokens_or_of_the_first_format():
    of_tokens = TextFeaturizer.fit([["new york", "a"], ["new"]], TextOptions())[0]
    assert of_tokens.names(of_tokens.transform([["new york"]]).indices[:1]) == ["new york"]
    state = TextFeaturizer.fit(["new york"], TextOptions(char_grams=False))[0].state()
    assert TextFeaturizer.from_state(state).transform([["new york"]]).nnz == 3
    del state["options"]["segmented"]
    assert TextFeaturizer.from_state(state).transform([["new york"]]).nnz == 0


def test_bytes_under_an_arrow_null_are_ignored():
    _, offsets, characters = pa.array(["hidden", "seen"]).buffers()
    column = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\x02"), offsets, characters])
    assert fitted(column) == fitted(["", "seen"])


def test_arrow_offsets_are_checked():
    offsets = pa.py_buffer(np.array([0, 99, 2], np.int32))
    column = pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(b"ab")])
    with pytest.raises(ValueError, match="damaged"):
        fitted(column)


def test_the_callers_strings_and_list_are_left_alone():
    texts = ["好吃" * 100, ["a", "b"]]
    size = sys.getsizeof(texts[0])
    assert_array_equal(TextFeaturizer.hashed(2**20).transform(texts).indptr, [0, 6, 9])
    assert (sys.getsizeof(texts[0]), texts[1]) == (size, ["a", "b"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("one text", "wrap it in a list"),
        (pd.DataFrame({"text": ["a"], "id": [1]}), "select the column"),
        (pl.DataFrame({"text": ["a"], "id": [1]}), "select the column"),
        (pa.table({"text": ["a"], "id": [1]}), "select the column"),
        ({"text": ["a"]}, "not dict"),
        (None, "not NoneType"),
        (["a", 7], "text 1 is of type int"),
        (pa.array([1.5]), "text 0 is of type float"),
        ([b"a"], "decode it"),
        ([["a", 1]], "tokens are not all str"),
    ],
)
def test_what_is_not_texts_is_named(data, message):
    with pytest.raises(TypeError, match=message):
        fitted(data)
