"""Counts against the rows written out, and unknown labels against leaving those rows out."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold

import fastlr
from fastlr import LogisticRegression, TableClassifier, TextClassifier
from fastlr.cli import main

EXACT = {"tol": 1e-11}
PROBLEMS = [
    ((400, 6), {}),
    ((400, 6), {"l1_ratio": 1}),
    ((400, 6), {"solver": "newton"}),
    ((400, 6), {"solver": "dual-cd"}),
    ((400, 6), {"fit_intercept": False}),
    ((400, 6), {"C": np.inf}),
    ((300, 2000), {}),
    ((300, 2000), {"l1_ratio": 0.5}),
]


def log(shape=(400, 6), lanes=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=shape) * (random.random(shape) < min(1, 40 / shape[1]))
    chances = expit(X @ random.normal(size=(shape[1], lanes)) / 2 - 1)
    trials = random.integers(0, 6, chances.shape)
    return X, random.binomial(trials, chances), trials


def written_out(successes, trials):
    rows = np.repeat(np.arange(len(trials)), trials)
    return rows, np.arange(len(rows)) - (np.cumsum(trials) - trials)[rows] < successes[rows]


def with_gaps(shape=(400, 6)):
    X, successes, trials = log(shape)
    return X, np.where(trials > 1, successes > 0, np.nan)


def assert_same_lane(model, lane, other):
    np.testing.assert_allclose(model.coef_[lane], other.coef_[0], atol=2e-5)
    np.testing.assert_allclose(model.intercept_[lane], other.intercept_[0], atol=2e-5)


@pytest.mark.parametrize(("shape", "options"), PROBLEMS)
def test_counts_are_the_rows_written_out(shape, options):
    X, successes, trials = log(shape)
    X, weights = csr_array(X), np.linspace(0.5, 2, len(X))
    several = LogisticRegression(**options, **EXACT).fit(X, successes, weights, trials=trials)
    for lane, (y, n) in enumerate(zip(successes.T, trials.T, strict=True)):
        rows, raw = written_out(y, n)
        expected = LogisticRegression(**options, **EXACT).fit(X[rows], raw, weights[rows])
        one = LogisticRegression(**options, **EXACT).fit(X, y, weights, trials=n)
        assert one.classes_.tolist() == [0, 1]
        assert_same_lane(one, 0, expected)
        assert_same_lane(several, lane, expected)


@pytest.mark.parametrize(("shape", "options"), PROBLEMS)
def test_an_unknown_label_leaves_the_row_out_of_that_fit(shape, options):
    X, Y = with_gaps(shape)
    model = LogisticRegression(**options, **EXACT).fit(X, Y)
    for lane, y in enumerate(Y.T):
        known = ~np.isnan(y)
        assert_same_lane(
            model, lane, LogisticRegression(**options, **EXACT).fit(X[known], y[known])
        )


def test_one_column_of_trials_serves_all_labels_and_offsets_follow_their_rows():
    X, successes, trials = log()
    n, offset = trials.max(axis=1), X[:, :3] ** 2
    model = LogisticRegression(**EXACT).fit(X, successes, offset=offset, trials=n)
    rows, raw = written_out(successes[:, 2], n)
    assert_same_lane(model, 2, LogisticRegression(**EXACT).fit(X[rows], raw, None, offset[rows, 2]))


def test_one_number_of_trials_serves_all_rows():
    model = LogisticRegression(C=np.inf).fit([[0.0], [1.0]], [3, 5], trials=10)
    np.testing.assert_allclose(model.predict_proba([[0.0], [1.0]])[:, 1], [0.3, 0.5])


def test_standard_errors_count_the_trials():
    X, successes, trials = log(lanes=1)
    rows, raw = written_out(successes[:, 0], trials[:, 0])
    model = LogisticRegression(C=np.inf).fit(X[rows], raw.astype(int))
    assert str(model.summary(X, successes, trials=trials)) == str(model.summary(X[rows], raw * 1))


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        lambda Y: pd.DataFrame(Y).astype("boolean"),
        lambda Y: pd.DataFrame(Y).astype("Int8"),
        lambda Y: pd.DataFrame(Y).map({0: "no", 1: "Yes"}.get),
        lambda Y: pa.table({str(k): pa.array(y, from_pandas=True) for k, y in enumerate(Y.T)}),
        lambda Y: np.where(np.isnan(Y), None, Y),
        lambda Y: np.where(np.isnan(Y), None, Y).tolist(),
        lambda Y: 2 * Y - 1,
        np.ndarray.tolist,
        csr_array,
    ],
)
def test_every_way_to_say_unknown(form):
    X, Y = with_gaps()
    expected = LogisticRegression().fit(X, Y).coef_
    np.testing.assert_array_equal(LogisticRegression().fit(X, form(Y)).coef_, expected)


def test_held_out_scores_leave_out_unknown_labels():
    X, Y = with_gaps()
    model = LogisticRegression().fit(X[:200], Y[:200], validation=(X[200:], Y[200:]))
    chances, Y = model.predict_proba(X[200:]), Y[200:]
    known = ~np.isnan(Y)
    areas = [roc_auc_score(y[k], p[k]) for y, p, k in zip(Y.T, chances.T, known.T, strict=True)]
    assert model.validation_["auc"] == pytest.approx(np.mean(areas))
    assert model.validation_["log_loss"] == pytest.approx(log_loss(Y[known], chances[known]))


def test_each_label_chooses_on_its_known_rows():
    X, Y = with_gaps()
    options = {"C": "auto", "threshold": ("recall", 0.8)}
    model = LogisticRegression(**options).fit(X[:200], Y[:200], validation=(X[200:], Y[200:]))
    for lane, y in enumerate(Y.T):
        trained, held = np.split(np.flatnonzero(~np.isnan(y)), [(~np.isnan(y[:200])).sum()])
        alone = LogisticRegression(**options).fit(
            X[trained], y[trained], validation=(X[held], y[held])
        )
        assert model.C_[lane] == alone.C_
        assert model.threshold_[lane] == pytest.approx(alone.threshold_, abs=1e-3)


def test_calibration_does_not_take_unknown_for_no():
    random = np.random.default_rng(0)
    words = random.random((3000, 2)) < 0.5
    texts = [f"{'red' * a} {'big' * b} item{row % 50}" for row, (a, b) in enumerate(words.tolist())]
    Y = random.random(words.shape) < np.where(words, 0.8, 0.2)
    model = TextClassifier().fit(texts, np.where(random.random(Y.shape) < 0.5, Y, np.nan))
    np.testing.assert_allclose(model.predict_proba(texts).mean(axis=0), 0.5, atol=0.04)


@pytest.mark.parametrize("lanes", [1, 3])
@pytest.mark.parametrize("cv", [None, 4, KFold(4)])
def test_held_out_counts_score_as_new_rows_do(lanes, cv):
    X, successes, trials = log((4000, 6), lanes)
    model = LogisticRegression(C="auto", cv=cv).fit(
        X[:2000], successes[:2000], trials=trials[:2000]
    )
    new = X[2000:], successes[2000:], None, None, trials[2000:]
    other = LogisticRegression().fit(
        X[:2000], successes[:2000], trials=trials[:2000], validation=new
    )
    assert model.validation_["log_loss"] == pytest.approx(other.validation_["log_loss"], abs=0.02)


@pytest.mark.parametrize("by", ["groups", "time"])
def test_groups_and_times_are_for_the_given_rows(by):
    X, successes, trials = log(lanes=1)
    rows, raw = written_out(successes[:, 0], trials[:, 0])
    keys = np.arange(len(X)) % 2
    model = LogisticRegression(cv=2).fit(X, successes, trials=trials, **{by: keys})
    expected = LogisticRegression(cv=2).fit(X[rows], raw, **{by: keys[rows]})
    assert model.validation_["log_loss"] == pytest.approx(expected.validation_["log_loss"], 1e-4)


def test_a_table_of_counts_is_the_table_written_out():
    X, successes, trials = log(lanes=1)
    frame = pd.DataFrame({"x": X[:, 0], "city": np.array(list("abcd"))[(X[:, 1:4] > 0).sum(1)]})
    rows, raw = written_out(successes[:, 0], trials[:, 0])
    model = TableClassifier(C=1, bins=0).fit(frame, successes, trials=trials)
    expected = TableClassifier(C=1, bins=0).fit(frame.iloc[rows], raw)
    np.testing.assert_allclose(model.predict_proba(frame), expected.predict_proba(frame), atol=1e-3)


@pytest.mark.parametrize("memory", [None, "2G"])
@pytest.mark.parametrize("labels", [["a"], ["a", "b", "c"]])
def test_counts_in_files(tmp_path, memory, labels):
    X, successes, trials = log(lanes=len(labels))
    shown = [f"{label} shown" for label in labels]
    frame = pd.DataFrame(np.hstack([X, successes, trials]), columns=[*"uvwxyz", *labels, *shown])
    frame.to_csv(path := tmp_path / "log.csv", index=False)
    options = {"label": labels, "trials": shown, "memory": memory}
    model = fastlr.fit_files(LogisticRegression(cv=3, **EXACT), path, **options)
    expected = LogisticRegression(cv=3, **EXACT).fit(X, successes, trials=trials)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    assert model.validation_["auc"] == pytest.approx(expected.validation_["auc"], abs=0.02)


@pytest.mark.parametrize("memory", [None, "2G"])
@pytest.mark.parametrize("gap", ["", "NA"])
def test_unknown_labels_in_files(tmp_path, memory, gap):
    X, Y = with_gaps()
    frame = pd.DataFrame(np.hstack([X, Y]), columns=[*"uvwxyzabc"])
    frame.to_csv(path := tmp_path / "log.csv", index=False, na_rep=gap)
    with pytest.warns(UserWarning, match=f"left out {np.isnan(Y).all(axis=1).sum()} of 400"):
        model = fastlr.fit_files(LogisticRegression(**EXACT), path, label=[*"abc"], memory=memory)
    np.testing.assert_allclose(model.coef_, LogisticRegression(**EXACT).fit(X, Y).coef_, atol=1e-5)


def evaluated(capsys, model, frame, path, *options):
    frame.to_csv(path, index=False)
    capsys.readouterr()
    report = path.with_suffix(".html")
    main([*map(str, ["eval", model, path, "--json", "--report", report]), *options])
    return json.loads(capsys.readouterr().out)


def test_the_commands_score_counts_as_the_rows_written_out(tmp_path, capsys):
    X, successes, trials = log(lanes=1)
    frame = pd.DataFrame({"x": X[:, 0], "label": successes[:, 0], "shown": trials[:, 0]})
    frame.to_csv(path := tmp_path / "log.csv", index=False)
    main(["train", str(path), "--trials", "shown", "-o", model := str(tmp_path / "m.flr")])
    assert fastlr.load(model).feature_names_in_.tolist() == ["x"]
    rows, raw = written_out(successes[:, 0], trials[:, 0])
    counted = evaluated(capsys, model, frame, path, "--trials", "shown")
    expected = evaluated(capsys, model, frame.iloc[rows].assign(label=raw * 1), path)
    assert counted["rows"] == len(frame)
    for name in "accuracy", "accuracy_interval", "auc", "auc_interval", "log_loss", "f1":
        assert counted[name] == pytest.approx(expected[name]), name


@pytest.mark.filterwarnings("ignore:left out")
def test_eval_audit_and_top_scores_leave_out_unknown_labels(tmp_path, capsys):
    X, Y = with_gaps()
    frame, known = pd.DataFrame(np.hstack([X, Y]), columns=[*"uvwxyzabc"]), ~np.isnan(Y)
    rows, labels = frame[[*"uvwxyz"]], frame[[*"abc"]]
    (model := LogisticRegression().fit(rows, labels)).save(path := tmp_path / "m.flr")
    scores, chances = (
        evaluated(capsys, path, frame, tmp_path / "log.csv"),
        model.predict_proba(rows),
    )
    assert scores["log_loss"] == pytest.approx(log_loss(Y[known], chances[known]))
    for own, y, p, k in zip(scores["classes"], Y.T, chances.T, known.T, strict=True):
        assert own["auc"] == pytest.approx(roc_auc_score(y[k], p[k]))
        assert own["actual_rate"] == pytest.approx(y[k].mean())
        assert own["precision"] == pytest.approx(y[k & (p > 0.5)].mean())
    first = np.nanmean(Y[np.arange(len(Y)), chances.argmax(axis=1)])
    assert scores["precision_at_1"] == pytest.approx(first)
    assert model.score_top(rows, labels, 1)["precision"] == pytest.approx(first)
    never = evaluated(capsys, path, frame.assign(c=np.nan), tmp_path / "log.csv")["classes"]
    assert (never[2]["auc"], never[0]["auc"]) == (None, scores["classes"][0]["auc"])
    doubts = fastlr.audit(model, rows, labels).to_pandas().set_index("row").probability
    assert (doubts[np.flatnonzero(~known.any(axis=1))] == 0).all()


@pytest.mark.parametrize(
    ("y", "trials", "cause"),
    [
        ([0.1, 0.5], [10, 10], "y must hold counts.*0.1"),
        ([1, 2], [3, -1], "trials must hold counts.*-1"),
        ([1, 5], [3, 4], "more successes than trials, first in row 1"),
        ([1, 2], [3, None], "trials is missing"),
        (["yes", "no"], [3, 3], "y must hold numbers"),
        ([1, 2], [3, 3, 3], "trials has shape"),
        ([1, 2, 0], [3, 3, 3], "X has 2 rows, but y has 3"),
        ([0, 0], [3, 3], "no successes"),
        ([[1, 1], [np.nan, 0]], None, 'no row says no to "0"'),
        ([[np.nan, 1], [np.nan, 0]], None, 'no row says no to "0"'),
    ],
)
def test_bad_counts_name_the_cause(y, trials, cause):
    with pytest.raises(ValueError, match=cause):
        LogisticRegression().fit([[0.0], [1.0]], y, trials=trials)


def test_cross_validation_takes_unknown_labels_or_says_why_not():
    X, Y = with_gaps()
    model = fastlr.LogisticRegressionCV(Cs=[0.5], **EXACT).fit(X, Y)
    np.testing.assert_allclose(model.coef_, LogisticRegression(C=0.5).fit(X, Y).coef_, atol=1e-4)
    with pytest.raises(ValueError, match="cannot leave out unknown"):
        fastlr.LogisticRegressionCV(scoring="accuracy").fit(X, Y)
    with pytest.raises(TypeError, match="takes no trials"):
        fastlr.LogisticRegressionCV().fit(X, np.ones(400), trials=np.full(400, 2))
