import copy
import json
import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sample_models
from numpy.testing import assert_allclose, assert_equal
from sample_models import FOLDER, matrix, outputs
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import fastlr
from fastlr.predictor import Predictor, storage

KEPT = sorted([*FOLDER.glob("*/*.fastlr"), *FOLDER.glob("*/*.pickle")])


@pytest.fixture(scope="module")
def models():
    return sample_models.fitted()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastlr"


def public(model):
    names = [name for name in vars(model) if not name.startswith("_") and name != "featurizer_"]
    return {name: getattr(model, name) for name in names}


def test_a_model_of_every_kind_is_kept(models):
    assert {kept.stem for kept in KEPT} >= set(models)


@pytest.mark.parametrize("kept", KEPT, ids=lambda kept: f"{kept.parent.name}/{kept.name}")
def test_models_of_earlier_releases_predict_as_they_did(kept):
    expected = json.loads(kept.with_suffix(".json").read_text())
    model = fastlr.load(kept) if kept.suffix == ".fastlr" else pickle.loads(kept.read_bytes())
    found = outputs(model, expected["inputs"])
    assert type(model)(**model.get_params()).get_params() == model.get_params()
    # Another processor or compiler may round the float32 features differently.
    assert_allclose(found["values"], expected["values"], rtol=1e-5, atol=1e-7)
    assert found.get("labels") == expected.get("labels")


def test_every_estimator_comes_back_whole(models, path):
    for model, inputs in models.values():
        model.save(path)
        for twin in fastlr.load(path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
            assert type(twin) is type(model)
            assert_equal(public(twin), public(model))
            assert outputs(twin, inputs) == outputs(model, inputs)


@pytest.mark.parametrize(
    "classes",
    [[-1, 1], [0.0, 1.0], [False, True], [" no", "yes "], [b"a", b"b"], [2**70, 2**71]]
    + [[date(2020, 1, 1), date(2021, 1, 1)], [Decimal("1.0"), Decimal("2.50")]],
)
def test_labels_come_back_as_written(classes, path):
    fastlr.LogisticRegression().fit([[0.0], [1.0]], classes).save(path)
    assert repr(fastlr.load(path).predict([[0.0], [1.0]]).tolist()) == repr(classes)


def test_parameters_are_kept_unless_they_are_code(path):
    X, y = matrix()
    frame = pd.DataFrame(X, columns=list("abcde"))
    stored = {"class_weight": {0: 2}, "bounds": (None, np.ones(5)), "threshold": ("recall", 0.8)}
    model = fastlr.LogisticRegression(cv=KFold(3), random_state=np.random.RandomState(0), **stored)
    model.fit(frame, y).save(path)
    back = fastlr.load(path)
    assert_equal({name: getattr(back, name) for name in stored}, stored)
    assert back.cv is None and back.random_state is None
    assert back.threshold_ == model.threshold_
    assert list(back.feature_names_in_) == list("abcde")


def test_an_l1_model_is_small(path):
    X = sparse.random(200, 1_000_000, 2e-5, "csr", rng=0)
    fastlr.LogisticRegression(C=5, l1_ratio=1).fit(X, np.arange(200) % 2).save(path)
    assert path.stat().st_size < 10_000
    assert fastlr.load(path).coef_.any()


def test_a_predictor_alone_loads_as_its_estimator(models, path):
    for name in "softmax", "text", "table":
        model, inputs = models[name]
        model.predictor_.save(path)
        back = fastlr.load(path)
        assert type(back) is type(model)
        assert outputs(back, inputs) == outputs(model, inputs)


def test_what_cannot_predict_says_so(models, path):
    with pytest.raises(NotFittedError):
        fastlr.TextClassifier().save(path)
    models["text-vectorizer"][0].save(path)
    with pytest.raises(ValueError, match="holds a TextVectorizer"):
        Predictor.load(path)


@pytest.mark.parametrize(
    "field, value",
    [
        ("coefficients", np.zeros((3, 1))),
        ("coefficients", np.zeros(3)),
        ("coefficients", "x"),
        ("classes", np.arange(3)),
        ("kind", "other"),
        ("input", "os"),
        ("logit_scale", -1.0),
        ("threshold", 2.0),
        ("text_column", 3),
        ("featurizer", None),
    ],
)
def test_an_inconsistent_model_is_refused(models, path, field, value):
    state = models["text"][0].predictor_.state() | {field: value}
    storage.write(path, {"predictor": state})
    for load in fastlr.load, Predictor.load:
        with pytest.raises(ValueError, match="cannot be loaded"):
            load(path)


@pytest.mark.parametrize("name", ["read", "TableClassifier"])
def test_a_file_can_name_only_its_own_estimator(models, path, name):
    state = models["text"][0].predictor_.state()
    storage.write(path, {"estimator": name, "parameters": {}, "fitted": {}, "predictor": state})
    with pytest.raises(ValueError, match="cannot be loaded"):
        fastlr.load(path)
