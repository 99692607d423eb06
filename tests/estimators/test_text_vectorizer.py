import csv
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fastlr import TextVectorizer

TEXTS = ["not good", "good good", "好吃", ""]


def test_counts_and_names():
    vectorizer = TextVectorizer(char_grams=False, weighting="count")
    matrix = vectorizer.fit_transform(TEXTS[:2])
    assert isinstance(matrix, csr_matrix) and matrix.dtype == np.float32
    assert list(vectorizer.get_feature_names_out()) == ["not", "good", "not good", "good good"]
    assert matrix.toarray().tolist() == [[1, 1, 1, 0], [0, 2, 0, 1]]


@pytest.mark.parametrize("n_features", [None, np.int64(50)])
def test_fit_clone_and_pickle_agree(n_features):
    vectorizer = TextVectorizer(n_features=n_features)
    matrix = vectorizer.fit_transform(TEXTS)
    for other in clone(vectorizer).fit(iter(TEXTS)), pickle.loads(pickle.dumps(vectorizer)):
        assert (other.transform(TEXTS) != matrix).nnz == 0


def test_rare_buckets_leave_no_entries():
    matrix = TextVectorizer(n_features=2**20, min_df=2, char_grams=False).fit_transform(TEXTS)
    assert matrix.data.tolist() == [1, 1]


def test_a_grid_search_learns_the_example_reviews():
    with open(Path(__file__).parents[2] / "examples/reviews.csv", encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    pipeline = make_pipeline(TextVectorizer(), LogisticRegression(C=20))
    search = GridSearchCV(pipeline, {"textvectorizer__ngram_range": [(1, 1), (1, 2)]})
    assert search.fit(*zip(*rows, strict=True)).best_score_ > 0.7


def test_inside_a_column_transformer():
    frame = pd.DataFrame({"review": ["so good", None]})
    vectorizer = TextVectorizer(ngram_range=(1, 1), char_grams=False)
    transformer = make_column_transformer((vectorizer, "review"))
    assert transformer.fit_transform(frame).shape == (2, 2)
    assert list(transformer.get_feature_names_out()) == [
        "textvectorizer__so",
        "textvectorizer__good",
    ]


@pytest.mark.parametrize(
    "check",
    [  # check_estimator runs nothing for an estimator of strings; these need no numeric input
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_scikit_learn_conventions(check):
    check("TextVectorizer", TextVectorizer())


def test_transform_needs_a_fit():
    with pytest.raises(NotFittedError):
        TextVectorizer().transform(TEXTS)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ngram_range", 2),
        ("ngram_range", (2, 1)),
        ("ngram_range", (0, 1)),
        ("char_grams", "yes"),
        ("min_df", -1),
        ("min_df", 1.5),
        ("weighting", "tf-idf"),
        ("n_features", 0),
        ("n_features", 2**40),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        TextVectorizer(**{name: value}).fit(TEXTS)


def test_texts_without_features_are_refused():
    with pytest.raises(ValueError, match="no features.*min_df=3"):
        TextVectorizer(min_df=3).fit(TEXTS)
