import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import mixed_table

from fastlr import TableEncoder


@parametrize_with_checks([TableEncoder()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_it_survives_clone_and_pickle():
    frame = mixed_table().to_pandas()
    encoder = TableEncoder(categorical=["age"], degree=2, cross=[("city", "when")])
    matrix = encoder.fit_transform(frame)
    assert matrix.format == "csr" and matrix.dtype == np.float32
    assert encoder.roles_["age"] == "category"
    assert list(encoder.feature_names_in_) == list(frame)
    for copy in (clone(encoder).fit(frame), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_allclose(copy.transform(frame).toarray(), matrix.toarray(), atol=1e-6)
        assert list(copy.get_feature_names_out()) == list(encoder.get_feature_names_out())


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        TableEncoder().transform({"x": 1})


def test_it_names_its_features_inside_a_column_transformer():
    frame = mixed_table().to_pandas()
    both = make_column_transformer((TableEncoder(), ["city"]), ("passthrough", ["age"])).fit(frame)
    assert "tableencoder__city=北京" in both.get_feature_names_out()


def test_a_search_finds_that_a_ring_needs_degree_two():
    points = np.random.default_rng(0).normal(size=(400, 2))
    pipeline = make_pipeline(TableEncoder(bins=0), LogisticRegression(C=100))
    search = GridSearchCV(pipeline, {"tableencoder__degree": [1, 2]}, cv=3)
    scores = search.fit(points, np.hypot(*points.T) < 1.2).cv_results_["mean_test_score"]
    assert scores[0] < 0.7 and scores[1] > 0.97
