"""Smooth effects, strengths and pairs, on tables whose true logits are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

import fastlr
from fastlr import TableClassifier


def rows(n, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(-1, 1, (n, 4)), columns=["wave", "a", "b", "noise"])
    X["shop"] = np.char.add("s", random.integers(40, size=n).astype(str))
    X["plan"] = random.choice(["p", "q", "r"], n)
    logits = np.sin(4 * X.wave) + 4 * X.a * X.b + (X.plan == "q")
    return X, logits.to_numpy(), (logits + random.logistic(size=n) > 0).to_numpy()


X, LOGITS, Y = rows(3000)
NEW, NEW_LOGITS, NEW_Y = rows(4000, seed=1)


@pytest.fixture(scope="module")
def model():
    return TableClassifier().fit(X, Y)


def test_it_comes_near_the_true_model_and_says_how_near(model):
    loss, least = log_loss(NEW_Y, model.predict_proba(NEW)), log_loss(NEW_Y, expit(NEW_LOGITS))
    assert least < loss < least + 0.015
    assert model.validation_["log_loss"] == pytest.approx(loss, abs=0.025)
    assert model.gap_ <= 1e-4 and model.C_ == 1


def test_the_pair_is_found_and_useless_columns_get_little_weight(model):
    sizes = model.importances()
    assert list(sizes)[:3] == ["a × b", "wave", "plan"]
    assert max(sizes["noise"], sizes["shop"]) < sizes["plan"] / 3


@pytest.mark.parametrize("options", [{"pairs": 0}, {"C": 1}, {"bins": 0}, {"smooth": False}])
def test_some_options_leave_pairs_out(options):
    assert set(TableClassifier(**options).fit(X[:1000], Y[:1000]).importances()) == set(X)


def test_a_saved_model_predicts_alike_row_by_row(model, tmp_path):
    model.save(tmp_path / "m.fastlr")
    for copy in fastlr.load(tmp_path / "m.fastlr"), pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.predict_proba(NEW.iloc[5].to_dict()), model.predict_proba(NEW)[5:6])
        assert copy.importances() == model.importances()
    assert len(set(model.feature_names())) == model.coef_.shape[1]


def test_pairs_learnt_from_noise_do_not_flatter_the_score():
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.integers(25, size=(900, 12))).astype("category")
    scores = TableClassifier().fit(noise, random.integers(2, size=900)).validation_
    assert scores["auc"] < 0.55 and scores["log_loss"] == pytest.approx(np.log(2), abs=0.015)


@pytest.mark.parametrize("several", [False, True])
def test_several_classes_or_labels_share_their_pairs(several):
    def labels(X, y):
        other = X.noise + np.random.default_rng(0).logistic(size=len(X)) > 1
        return np.c_[y, other] if several else np.where(other, 2, y)

    model = TableClassifier().fit(X[:1500], labels(X, Y)[:1500])
    binned = TableClassifier(smooth=False).fit(X[:1500], labels(X, Y)[:1500])
    assert "a × b" in model.importances()
    assert model.validation_["log_loss"] < binned.validation_["log_loss"] - 0.03


def test_unknown_labels_teach_nothing():
    labels = np.c_[Y, X.noise + np.random.default_rng(0).logistic(size=len(X)) > 1].astype(float)
    labels[::2, 0] = labels[1::2, 1] = np.nan
    chances = TableClassifier().fit(X, labels).predict_proba(NEW)
    assert_allclose(chances.mean(axis=0), np.nanmean(labels, axis=0), atol=0.02)
    assert log_loss(NEW_Y, chances[:, 0]) < log_loss(NEW_Y, expit(NEW_LOGITS)) + 0.04


def test_a_weight_is_that_many_copies_in_any_unit():
    counts, few, y = np.random.default_rng(0).integers(4, size=900), X[:900], Y[:900]
    copies = np.repeat(np.arange(900), counts)
    expected = TableClassifier().fit(few.iloc[copies], y[copies]).predict_proba(NEW)
    assert_allclose(TableClassifier().fit(few, y, counts).predict_proba(NEW), expected, atol=0.01)
    in_cents = TableClassifier().fit(few, y, 1000.0 * counts).predict_proba(NEW)
    assert log_loss(NEW_Y, in_cents) == pytest.approx(log_loss(NEW_Y, expected), abs=0.01)


def test_a_sample_that_keeps_the_rare_class_teaches_all_the_rows(monkeypatch, tmp_path):
    monkeypatch.setattr("fastlr.training.tables.sample.MOST_ROWS", 1000)
    many, logits, _ = rows(20_000)
    y = logits - 4 + np.random.default_rng(2).logistic(size=len(many)) > 0
    many.assign(label=y).to_parquet(tmp_path / "rows.parquet")
    on_disk = fastlr.fit_files(TableClassifier(), tmp_path / "rows.parquet", memory="4G")
    for model in on_disk, TableClassifier().fit(many, y):
        assert abs(model.predict_proba(NEW)[:, 1] - expit(NEW_LOGITS - 4)).mean() < 0.012


@pytest.mark.parametrize("options", [{}, {"C": 1}, {"bins": 0}, {"positive": False}])
@pytest.mark.parametrize("way", [1, -1])
def test_a_monotone_effect_goes_one_way_in_every_row(way, options):
    model = TableClassifier(monotone={"wave": way, "a": 1}, **options).fit(X[:800], Y[:800])
    line = NEW.iloc[np.repeat(range(5), 200)].assign(wave=np.tile(np.linspace(-2, 2, 200), 5))
    chances = model.predict_proba(line)[:, int(model.positive_)].reshape(5, 200)
    assert (way * np.diff(chances) > -1e-7).all()
    assert "bins" in options or np.ptp(chances, axis=1).max() > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"plan": 1}}, '"plan" has the role category'),
        ({"monotone": {"a": 2}}, "monotone must be a dict"),
        ({"monotone": {"a": 1}, "cross": [("a", "plan")]}, '"a" is crossed'),
        ({"monotone": {"a": 1}, "smooth": False}, "monotone needs"),
        ({"pairs": 3, "C": 1}, 'only with C="auto"'),
        ({"pairs": -1}, "pairs must be"),
        ({"smooth": "no"}, "smooth must be"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        TableClassifier(**options).fit(X[:100], Y[:100])


def test_a_text_says_as_much_as_held_out_rows_bear_out():
    def words(n, seed, y=None):
        numbers = np.random.default_rng(seed).integers(400, size=(n, 8))
        numbers[:, 0] = numbers[:, 0] if y is None else 400 + 20 * y + numbers[:, 0] % 30
        return [" ".join(f"w{k}" for k in row) for row in numbers]

    def loss(train, test):
        model = TableClassifier().fit(X[:1200].assign(**train), Y[:1200])
        return log_loss(NEW_Y, model.predict_proba(NEW.assign(**test)))

    alone = loss({}, {})
    assert loss({"note": words(1200, 0)}, {"note": words(4000, 1)}) < alone + 0.01
    assert loss({"note": words(1200, 0, Y[:1200])}, {"note": words(4000, 1, NEW_Y)}) < alone - 0.2


def test_the_dual_reaches_the_same_model():
    newton, dual = (
        TableClassifier(solver=name, tol=1e-8).fit(X[:500], Y[:500]) for name in ("auto", "dual-cd")
    )
    assert_allclose(dual.predict_proba(NEW), newton.predict_proba(NEW), atol=1e-3)


def test_a_table_of_one_text():
    notes = {"note": [f"it was w{k % 7} and {'good' if k % 2 else 'bad'} {k}" for k in range(200)]}
    assert TableClassifier().fit(notes, np.arange(200) % 2).predict({"note": "so good"}) == [1]


def test_many_useless_columns_in_few_rows_do_not_call_for_pairs():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(6000, 70))).add_prefix("x")
    y = random.logistic(size=len(X)) < X.iloc[:, :20].to_numpy() @ random.normal(size=20) / 4
    smooth, binned = (
        log_loss(y[1000:], model.fit(X[:1000], y[:1000]).predict_proba(X[1000:]))
        for model in (TableClassifier(), TableClassifier(smooth=False))
    )
    assert smooth < binned + 0.01
