import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_models import reviews, tags
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import normalize

from fastlr import LogisticRegression, TextClassifier, TextVectorizer
from fastlr.training.folds import Holdout, split

TEXTS, MOODS = reviews(400)
UNSEEN, TRUTH = reviews(2000, seed=1)


def recipe(texts, labels, scaled=True):
    """Tf-idf times 1 + the naive-Bayes ratio, in unit rows, written out densely."""
    X = TextVectorizer().fit_transform(texts).toarray().astype(float)
    counts = np.array([(X[np.array(labels) == k] > 0).sum(axis=0) for k in np.unique(labels)])
    L = np.log1p(counts / (len(counts) * counts.sum(axis=1, keepdims=True) / counts.sum()))
    ratios = abs(L[1] - L[0]) if len(L) == 2 else L.max(axis=0) - L.mean(axis=0)
    return sparse.csr_matrix(normalize(X * (1 + scaled * ratios)))


@pytest.mark.parametrize("case", ["two classes", "three classes", "one rare class"])
def test_the_model_is_the_recipe(case):
    labels = {
        "two classes": MOODS,
        "three classes": [len(some) % 3 for some in tags(TEXTS)],
        "one rare class": ["awful" in text for text in TEXTS],
    }[case]
    X = recipe(TEXTS, labels, scaled=case != "one rare class")
    expected = LogisticRegression(C=20, tol=1e-10).fit(X, labels).decision_function(X)
    model = TextClassifier(tol=1e-10).fit(TEXTS, labels)
    margins = (model.decision_function(TEXTS) - model.logit_shift_) / model.logit_scale_
    assert_allclose(margins, expected, atol=1e-3)


def test_calibration_lowers_the_log_loss():
    noisy = reviews(1500, noise=0.5)
    texts, truth = reviews(2000, seed=1, noise=0.5)
    plain, model = (TextClassifier(calibrate=flag).fit(*noisy) for flag in (False, True))
    assert plain.logit_scale_ == 1 and plain.validation_ is None
    assert (
        log_loss(truth, model.predict_proba(texts))
        < log_loss(truth, plain.predict_proba(texts)) - 0.05
    )
    assert model.validation_["accuracy"] == pytest.approx(model.score(texts, truth), abs=0.07)


def noise(n, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(f"w{k}" for k in row) for row in random.zipf(1.2, (n, 15))]


@pytest.mark.parametrize("rates", [[0.8, 0.2], [0.7, 0.2, 0.1]])
def test_texts_that_say_nothing_get_the_base_rates(rates):
    labels = np.random.default_rng(1).choice(len(rates), 3000, p=rates)
    chances = TextClassifier().fit(noise(3000), labels).predict_proba(noise(500, seed=2))
    assert abs(chances - rates).mean() < 0.025


def test_one_known_word_among_unseen_ones_says_little():
    model = TextClassifier().fit(TEXTS, MOODS)
    alone, lost = model.decision_function(["awful", "awful " + " ".join(noise(5))])
    nothing = model.decision_function([""])[0]
    assert 0 < (lost - nothing) / (alone - nothing) < 0.3


def test_a_saved_model_spells_nothing_that_one_text_alone_said(tmp_path):
    secret = "my card is 4929173605581234"
    model = TextClassifier().fit([*TEXTS, secret], [*MOODS, "bad"])
    model.save(tmp_path / "m.fastlr")
    for saved in (tmp_path / "m.fastlr").read_bytes(), pickle.dumps(model):
        assert b"awful" in saved and not any(part in saved for part in (b"4929173", b"[4929]"))
    why = model.explain(secret)
    assert dict(why)["4929173605581234"] < 0
    assert why.intercept + sum(share for _, share in why) == pytest.approx(why.logit, abs=1e-6)
    strongest = model.strongest_features(1000)["bad"]
    assert not any(name.startswith(("#", "[")) for name, _ in strongest)


def test_held_out_texts_stay_so_when_a_few_are_added():
    texts, labels = noise(1020), np.arange(1020) % 3

    def held(n):
        data = TextClassifier()._data(texts[n::-1], labels[n::-1], None)
        _, (fold,) = split(Holdout(cv=0.2), data.design, data.task, data.featurizer, seed=0)
        return {texts[n - row] for row in np.flatnonzero(fold.counts(data.design.block)[1])}

    before = held(999)
    assert len(before & held(1019)) > 0.95 * len(before) > 180


def test_with_few_rows_the_scale_stays_at_one():
    assert TextClassifier().fit(TEXTS[:40], MOODS[:40]).logit_scale_ == 1
    assert TextClassifier().fit(["好", "差"], [1, 0]).predict(["差", "好"]).tolist() == [0, 1]


@pytest.mark.parametrize("copies", [1, 5])
def test_random_labels_get_no_credit_out_of_fold(copies):
    random, models = np.random.default_rng(0), []
    for _ in range(5):  # one set of texts may hold a pattern by chance
        texts = [" ".join(f"w{k}" for k in random.integers(0, 3000, 20)) for _ in range(600)]
        labels = random.permutation(
            np.arange(600) % 2
        ).tolist()  # even, or the base rate would gain
        models.append(TextClassifier(cv=3).fit(texts * copies, labels * copies))
    assert np.mean([model.validation_["accuracy"] for model in models]) < 0.54
    fresh = [" ".join(f"w{k}" for k in random.integers(0, 3000, 20)) for _ in range(600)]
    assert np.mean([model.decision_function(fresh).std() for model in models]) < 0.19


def test_a_fold_is_what_a_model_of_its_own_rows_would_be():
    options = {"weighting": "binary", "calibrate": False}  # idf alone is learnt from all texts
    fold = np.arange(300), np.arange(300, 400)
    model = TextClassifier(cv=[fold], **options).fit(TEXTS, MOODS)
    apart = TextClassifier(**options).fit(TEXTS[:300], MOODS[:300])
    expected = log_loss(MOODS[300:], apart.predict_proba(TEXTS[300:]))
    assert model.validation_["log_loss"] == pytest.approx(expected, rel=0.02)


def test_weights_are_repeats_and_order_does_not_matter():
    counts = np.random.default_rng(0).integers(0, 4, 400)
    rows = np.repeat(np.arange(400), counts)
    rows = rows[np.argsort(np.array(MOODS)[rows], kind="stable")]
    weighted = TextClassifier(tol=1e-10).fit(TEXTS, MOODS, counts)
    repeated = TextClassifier(tol=1e-10).fit(np.array(TEXTS)[rows], np.array(MOODS)[rows])
    assert weighted.logit_scale_ == pytest.approx(repeated.logit_scale_, rel=0.01)
    assert_allclose(weighted.predict_proba(UNSEEN), repeated.predict_proba(UNSEEN), atol=0.01)


@pytest.mark.parametrize("form", [iter, np.array, pd.Series, pl.Series, pa.array])
def test_any_column_gives_the_same_model(form):
    expected = TextClassifier().fit(TEXTS, MOODS).predict_proba(UNSEEN)
    model = TextClassifier().fit(form(TEXTS), form(MOODS))
    assert_array_equal(model.predict_proba(form(UNSEEN)), expected)


def test_every_text_gets_one_row():
    model = TextClassifier().fit([*TEXTS, "", None], [*MOODS, "bad", "good"])
    assert model.predict_proba(["", None, "two\nlines", "unheard-of"]).shape == (4, 2)
    assert model.predict([]).shape == (0,)
    assert model.predict(["这家店不好吃", "这家店很好吃"]).tolist() == ["bad", "good"]


def test_lists_of_labels_come_back_as_lists():
    model = TextClassifier(threshold="f1").fit(TEXTS, tags(TEXTS))
    assert model.threshold_.shape == (3,)
    assert model.predict(UNSEEN[:20]) == [sorted(some) for some in tags(UNSEEN[:20])]
    assert model.score(UNSEEN, tags(UNSEEN)) > 0.95
    labels, chances = model.predict_top(["the soup"], 2)
    assert labels[0, 0] == "soup" and chances[0, 0] > 0.9 > chances[0, 1]


@pytest.mark.parametrize("multi_class", ["auto", "ovr"])
def test_classes_of_one_text_do_not_upset_the_scale(multi_class):
    rare = [f"rare {k}" for k in range(10)]
    plain = TextClassifier(multi_class=multi_class, cv=5).fit(TEXTS, MOODS)
    model = clone(plain).fit(TEXTS + rare, MOODS + rare)
    assert model.logit_scale_ == pytest.approx(plain.logit_scale_, rel=0.3)


def test_wrong_labels_lower_the_default_c_and_no_other():
    random = np.random.default_rng(0)
    words = random.zipf(1.3, (6000, 12)) % 3000
    texts = [" ".join(f"w{k}" for k in row) for row in words]
    truth = (random.normal(size=3000) * (np.arange(3000) < 30))[words].sum(axis=1)
    truth = truth > np.median(truth)
    labels = truth[:3000] ^ (random.random(3000) < 0.2)
    model, fixed = (TextClassifier(C=C).fit(texts[:3000], labels) for C in (None, 20))
    assert model.C_ < 3 and fixed.C_ == 20
    assert model.score(texts[3000:], truth[3000:]) > fixed.score(texts[3000:], truth[3000:]) + 0.03
    assert TextClassifier().fit(texts[:3000], truth[:3000]).C_ == 20
    with pytest.raises(ValueError, match="C must be"):
        LogisticRegression(C=None).fit([[0], [1]], [0, 1])


def test_c_can_be_chosen():
    model = TextClassifier(C="auto", cv=KFold(3), calibrate=False).fit(TEXTS, MOODS)
    search = GridSearchCV(
        clone(model), {"C": np.logspace(0, 3, 7)}, scoring="neg_log_loss", cv=KFold(3)
    )
    assert search.fit(TEXTS, MOODS).best_params_["C"] == model.C_


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="no features"):
        TextClassifier().fit(["", " "], [0, 1])
    with pytest.raises(ValueError, match="X has 3 rows, but y has 2"):
        TextClassifier().fit(["a", "b", "c"], [0, 1])
    with pytest.raises(ValueError, match="IDs"):
        TextClassifier().fit(MOODS, TEXTS)
    with pytest.raises(TypeError, match="one string"):
        TextClassifier().fit(TEXTS, MOODS).predict("good")
