import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_models import FOLDER
from scipy import sparse

import fastlr
from fastlr.data.sparse_weights import SparseWeights, rounded
from fastlr.predictor import Predictor, deflating, shrinking, storage


def corpus(n_classes, seed):
    """Each class has words of its own, among common ones."""
    random = np.random.default_rng(seed)
    labels = np.arange(900) % n_classes
    words = np.hstack(
        [random.zipf(1.5, (900, 6)), 10**6 + 8 * labels[:, None] + random.integers(0, 8, (900, 2))]
    )
    return [" ".join(f"w{word}" for word in row) for row in words], labels


@pytest.fixture(scope="module")
def routing():
    return fastlr.TextClassifier().fit(*corpus(60, seed=0))


@pytest.fixture
def reloaded(tmp_path):
    def reload(model, size):
        small, path = model.shrink(size), tmp_path / "small.fastlr"
        small.save(path)
        assert path.stat().st_size <= size
        return small, fastlr.load(path)

    return reload


def test_a_twentieth_of_the_size_keeps_the_answers_and_claims_no_gap(routing, reloaded):
    texts, labels = corpus(60, seed=1)
    before = routing.predict_proba(texts)
    small, loaded = reloaded(routing, routing.coef_.nbytes // 20)
    assert loaded.score(texts, labels) >= routing.score(texts, labels) - 0.01
    assert abs(loaded.predict_proba(texts) - before).max(axis=1).mean() < 0.02
    assert_array_equal(loaded.predict_proba(texts), small.predict_proba(texts))
    assert not hasattr(loaded, "gap_") and not hasattr(loaded, "validation_")
    assert_array_equal(routing.predict_proba(texts), before)
    assert routing.gap_ <= routing.tol


def test_sparse_weights_answer_as_the_dense_ones_do(routing, reloaded, monkeypatch, tmp_path):
    texts = corpus(60, seed=1)[0][:50]
    monkeypatch.setattr(shrinking, "DENSE_BYTES", 0)
    _, small = reloaded(routing, 30_000)
    assert sparse.issparse(small.coef_)
    dense = pickle.loads(pickle.dumps(small))
    dense.coef_ = small.coef_.toarray()
    assert_allclose(small.predict_proba(texts), dense.predict_proba(texts), atol=1e-12)
    assert small.explain(texts[0]) == dense.explain(texts[0])
    assert small.strongest_features(2) == dense.strongest_features(2)
    assert_allclose(small.contributions(texts).toarray(), dense.contributions(texts).toarray())
    assert sparse.issparse(reloaded(small, 10_000)[1].coef_)

    tracemalloc.start()
    Predictor.load(tmp_path / "small.fastlr").predict(texts[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < routing.coef_.nbytes / 10


@pytest.mark.parametrize(
    "options", [{"n_features": 2**18}, {"l1_ratio": 1}, {"weighting": "count"}]
)
def test_other_text_models_shrink(options, reloaded):
    model, (texts, _) = fastlr.TextClassifier(**options).fit(*corpus(2, 0)), corpus(2, 1)
    _, small = reloaded(model, 8000)
    assert abs(small.predict_proba(texts) - model.predict_proba(texts)).mean() < 0.01
    why = small.explain(texts[0])
    assert why.intercept + sum(share for _, share in why) == pytest.approx(why.logit, abs=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_matrix_model_keeps_its_largest_weights(form, reloaded, monkeypatch):
    monkeypatch.setattr(shrinking, "DENSE_BYTES", 0)
    monkeypatch.setattr(shrinking, "CELLS_PER_STEP", 1000)
    X = np.random.default_rng(0).normal(size=(200, 500))
    model = fastlr.LogisticRegression().fit(X, np.arange(200) % 40)
    _, small = reloaded(model, 5000)
    coef = small.coef_.toarray()
    assert abs(model.coef_[coef != 0]).min() >= abs(model.coef_[coef == 0]).max()
    assert_allclose(coef[coef != 0], model.coef_[coef != 0], rtol=2**-5)
    assert_allclose(small.decision_function(form(X), offset=1), X @ coef.T + model.intercept_ + 1)
    assert_array_equal(small.densify().coef_, coef)


@pytest.mark.parametrize("name", ["binary", "cv", "table", "text", "text-hashed-lists"])
def test_a_stored_model_with_room_to_spare_loses_no_weight(name, reloaded):
    model = fastlr.load(FOLDER / "1" / f"{name}.fastlr")
    _, small = reloaded(model, 2**20)
    assert_allclose(np.sort(small.coef_, None), np.sort(model.coef_, None), rtol=1e-7)


@pytest.mark.parametrize("options", [{}, {"smooth": False, "cross": [("user", "shop")], "C": 1}])
def test_a_table_drops_the_levels_that_matter_least(options, reloaded, tmp_path):
    random = np.random.default_rng(0)
    user, shop, x = random.zipf(1.2, 6000) % 900, random.integers(0, 6, 6000), random.random(6000)
    names = np.array([random.bytes(6).hex() for _ in range(900)])
    table = {
        "user": names[user],
        "shop": shop.astype(str),
        "x": x,
        "note": corpus(2, 0)[0][:60] * 100,
    }
    logit = 2 * np.sin(user) + np.sin(shop) * (4 * x - 2) + 2 * np.cos(user * shop)
    model = fastlr.TableClassifier(categorical=["user", "shop"], text=["note"], **options)
    before = model.fit(table, logit > random.logistic(size=6000)).predict_proba(table)
    assert_allclose(reloaded(model, 2**20)[1].predict_proba(table), before, atol=1e-6)
    _, small = reloaded(model, 11_000)
    n_levels = [len(each.featurizer_.layout.columns[0].levels) for each in (small, model)]
    assert 0 < n_levels[0] < n_levels[1]
    assert abs(small.predict_proba(table) - before).mean() < 0.03
    weights = dict(zip(model.feature_names(), model.coef_[0], strict=True))
    for name, weight in zip(small.feature_names(), small.coef_[0], strict=True):
        if weight and name.startswith(("user", "shop")):
            assert weight == pytest.approx(weights[name], rel=2**-5)


def test_a_size_that_cannot_be_met_is_refused(routing):
    with pytest.raises(ValueError, match=r"too small: .* takes [\d,]+ bytes"):
        routing.shrink("1K")
    with pytest.raises(ValueError, match="size= takes a size with its unit"):
        routing.shrink(2)


def test_rounding_is_to_the_nearest_at_every_scale():
    assert rounded(np.array([1.03, 1.04, -0.99, 0]), 4).tolist() == [1, 1.0625, -1, 0]
    assert rounded(np.array([1.04 * 2.0**-90]), 4) == 1.0625 * 2.0**-90


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f4", "f8", "U3", "?", "M8[s]"])
def test_compression_loses_nothing(dtype, tmp_path):
    numbers = np.random.default_rng(0).integers(-999, 999, 1000)
    arrays = [numbers.astype(dtype).reshape(10, -1), np.sort(numbers).astype(dtype)]
    storage.write(tmp_path / "file", {"arrays": arrays}, compress=True)
    with storage.reading(tmp_path / "file") as document:
        for found, array in zip(document["arrays"], arrays, strict=True):
            assert_array_equal(found, array, strict=True)


def test_damaged_streams_and_indices_are_refused():
    _, data = deflating.deflate(np.zeros(1000))
    for stream, count in (data, 10), (data, 2000), (data[1:], 1000):
        with pytest.raises(ValueError, match="compressed array"):
            deflating.inflate(stream, np.dtype("f8"), count, False)
    whole = {"starts": [0, 1, 2], "lanes": [0, 1], "values": [1, 1], "intercepts": [0, 0]}
    assert np.asarray(SparseWeights.from_state(whole)).tolist() == [[1, 0], [0, 1], [0, 0]]
    for damage in {"lanes": [0, 2]}, {"lanes": [-1, 0]}, {"starts": [0, 3, 2]}, {"values": [1]}:
        with pytest.raises(ValueError, match="damaged"):
            SparseWeights.from_state(whole | damage)
