from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from optimality import Reference, sample, stacked
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import KFold
from tables import mixed_table

import fastlr
from fastlr import LogisticRegression, TableClassifier, TextClassifier
from fastlr.cli import main

pytestmark = pytest.mark.usefixtures("small_blocks")


def from_disk(model, paths, **options):
    model = fastlr.fit_files(model, paths, memory="1G", **options)
    assert model.disk_["passes"] > 2  # and so not solved in memory
    return model


def libsvm(X, y, name="rows.svm"):
    dump_svmlight_file(X, y, name, zero_based=False, multilabel=y.ndim == 2)
    return name


def reviews(n_rows, classes=2, seed=0):
    """Texts of ten words, sorted by label."""
    random = np.random.default_rng(seed)
    y = np.sort(random.integers(0, classes, n_rows))
    words = random.integers(0, 40, (n_rows, 10)) + 4 * y[:, None]
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"review": texts, "label": np.char.add("c", y.astype(str))})


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("task", ["binary", "softmax", "ovr", "labels"])
def test_rows_sorted_by_label_reach_the_optimum(task, l1_ratio):
    X, y = sample(0, 2000, 150, 0.05, 2 if task == "binary" else 3, 3 * (task == "labels"))
    order = np.argsort(y.sum(axis=1) if y.ndim == 2 else y, kind="stable")
    X, y = X[order], y[order]
    model = LogisticRegression(l1_ratio=l1_ratio, multi_class="ovr" if task == "ovr" else "auto")
    from_disk(model, libsvm(X, y))
    reference = Reference(X, np.eye(3)[y] if task == "ovr" else y, l1_ratio=l1_ratio)
    assert model.disk_["rows"] == 2000
    assert reference.excess(stacked(model)) <= model.gap_ + 1e-11 <= 1e-4


def test_many_labels_are_solved_in_groups():
    X, y = sample(1, 1000, 20, 0.3, labels=40)
    model = from_disk(LogisticRegression(cv=0.2), libsvm(X, y))
    coefficients = stacked(model)[:, np.argsort(model.classes_.astype(int))]
    assert Reference(X, y).excess(coefficients) <= model.gap_ + 1e-11 <= 1e-4


def test_a_column_far_from_zero_and_weights():
    X, y = sample(2, 3000, 4)
    X[:, 0] += 7e7
    frame = pd.DataFrame(X, columns=list("abcd"))
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    frame.assign(y=y, w=weights).to_parquet("rows.parquet")
    model = from_disk(LogisticRegression(cv=0.2), "rows.parquet", label="y", weight="w")
    assert Reference(X, y, sample_weight=weights).excess(stacked(model)) <= model.gap_ + 1e-9
    assert model.gap_ <= 1e-4
    assert model.validation_["auc"] > 0.7
    assert model.score(frame, y) > 0.7


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_weighted_table_gives_the_model_that_memory_does(name):
    frame, random = mixed_table(2000).to_pandas().drop(columns="member"), np.random.default_rng(0)
    y = random.random(len(frame)) < np.where(frame.city == "Lima", 0.5, 0.1)
    weights = random.integers(0, 3, len(y))
    rows = frame.assign(label=y * 1, w=weights)
    rows.to_csv(name, index=False) if name.endswith("csv") else rows.to_parquet(name)
    parameters = {"C": 0.1, "tol": 1e-10, "class_weight": "balanced", "text": ["review"]}
    parameters["cross"] = [("city", "age")]
    model = from_disk(TableClassifier(**parameters), name, weight="w")
    expected = TableClassifier(**parameters).fit(frame, y, weights)
    assert model.coef_.shape == expected.coef_.shape
    np.testing.assert_allclose(model.predict_proba(frame), expected.predict_proba(frame), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_text_is_scaled_and_calibrated_as_in_memory(classes):
    frame = reviews(3000, classes).assign(w=np.arange(3000) % 3)
    frame.to_csv("reviews.csv", index=False)
    parameters = {"tol": 1e-8, "char_grams": False, "C": 3}
    model = from_disk(TextClassifier(**parameters), "reviews.csv", weight="w")
    expected = TextClassifier(**parameters).fit(frame.review, frame.label, frame.w)
    for name in "scale", "unseen_scale", "names":
        found, wanted = (each.featurizer_.state()[name] for each in (model, expected))
        np.testing.assert_allclose(found, wanted, rtol=1e-5)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=2e-3)
    assert model.logit_scale_ == pytest.approx(expected.logit_scale_, rel=0.25)
    model.save("m.fastlr")
    assert main(["eval", "m.fastlr", "reviews.csv"]) == 0


def test_copies_of_a_text_are_held_out_together():
    frame = reviews(400)
    frame["label"] = np.random.default_rng(0).permutation(frame.label)
    pd.concat([frame] * 5).to_csv("copies.csv", index=False)
    assert from_disk(TextClassifier(), "copies.csv").validation_["auc"] < 0.65


def test_C_and_the_threshold_are_chosen_on_folds():
    X, y = sample(3, 4000, 100, 0.1)
    X, y = X[np.argsort(y)], np.sort(y)
    model = from_disk(LogisticRegression(C="auto", threshold=("recall", 0.9)), libsvm(X, y))
    expected = LogisticRegression(C="auto").fit(X, y)
    assert (model.validation_["rows"], model.validation_["folds"]) == (4000, 3)
    assert abs(np.log10(model.C_ / expected.C_)) <= 0.51
    assert model.predict(X)[y == 1].mean() == pytest.approx(0.9, abs=0.04)


def test_held_out_rows_are_a_sample_where_they_are_too_many(monkeypatch):
    monkeypatch.setattr("fastlr.training.pipeline.MOST_HELD", 500)
    X, y = sample(3, 4000, 20, 0.3)
    model = from_disk(LogisticRegression(C="auto"), libsvm(X[np.argsort(y)], np.sort(y)))
    assert model.validation_["folds"] == 1
    assert model.validation_["rows"] == pytest.approx(500, rel=0.15)


def test_sampled_negatives_of_a_sorted_file_keep_probabilities_true():
    X, y = sample(4, 12000, 5)
    kept = (y == 0) | (np.arange(len(y)) % 8 == 0)
    X, y = X[kept][np.argsort(y[kept])], np.sort(y[kept])
    model = from_disk(LogisticRegression(negative_rate=0.2), libsvm(X, y))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=1e-5)
    np.testing.assert_allclose(model.coef_, LogisticRegression().fit(X, y).coef_, atol=0.2)


def test_folds_that_run_side_by_side_can_share_the_scratch_files(monkeypatch):
    """The samples are solved in memory, a fold to a thread, and their intercepts from disk."""
    monkeypatch.setattr("fastlr.disk.design.SOLVED_SHARE", 6e-3)
    monkeypatch.setattr("fastlr.support.threads.WORK_PER_THREAD", 1)
    X, y = sample(4, 60_000, 3)
    kept = (y == 0) | (np.arange(len(y)) % 50 == 0)
    pd.DataFrame(X[kept], columns=list("abc")).assign(label=y[kept]).to_parquet("rows.parquet")
    first, second = (
        from_disk(LogisticRegression(negative_rate=0.05, cv=4, n_jobs=2), "rows.parquet")
        for _ in range(2)
    )
    assert first.validation_ == second.validation_
    assert first.validation_["auc"] > 0.7


def test_a_validation_file_is_scored_whole_and_never_trained_on():
    train, valid = reviews(1500), reviews(500, seed=1)
    train.to_csv("train.csv", index=False)
    valid.to_csv("valid.csv", index=False)
    model = from_disk(TextClassifier(tol=1e-7), "train.csv", validation="valid.csv")
    expected = TextClassifier(tol=1e-7)
    expected.fit(train.review, train.label, validation=(valid.review, valid.label))
    assert model.validation_ == pytest.approx(expected.validation_, rel=5e-3)


def test_a_class_is_spelt_as_first_seen_in_whichever_file():
    Path("a.svm").write_text("+1 1:1\n" * 900)
    Path("b.svm").write_text("1 1:1\n-1 2:1\n" * 900)
    model = from_disk(LogisticRegression(), ["a.svm", "b.svm"])
    assert model.classes_.tolist() == ["+1", "-1"]


@pytest.mark.parametrize("more", [[], ["--time", "day"], ["--positive", "no"]])
def test_the_command_line_gives_the_same_summary_with_and_without_memory(more, capsys):
    random = np.random.default_rng(0)
    day, x = random.integers(0, 40, 3000), random.normal(size=3000).round(1)
    label = np.where(x + random.logistic(size=3000) > 0, "yes", "no")
    pq.write_table(pa.table({"day": day, "x": x, "label": label}), "rows.parquet")
    summaries = []
    for option in ([], ["--memory", "1G"]):
        assert main(["train", "rows.parquet", "-o", "m.fastlr", "-C", "1", *more, *option]) == 0
        lines = dict(line.split(None, 1) for line in capsys.readouterr().out.splitlines())
        keys = "classes", "rows", "features", *(["validation"] if "--time" in more else [])
        summaries.append([lines[key] for key in keys])
    assert summaries[0] == summaries[1]


def test_rows_that_fit_are_solved_in_memory(monkeypatch):
    monkeypatch.setattr("fastlr.disk.design.SOLVED_SHARE", 0.2)
    X, y = sample(5, 500, 800, 0.02)
    model = fastlr.fit_files(LogisticRegression(solver="dual-cd"), libsvm(X, y), memory="1G")
    assert Reference(X, y).excess(stacked(model)) <= model.gap_ + 1e-11 <= 1e-4


@pytest.mark.parametrize(
    ("model", "text", "options", "message"),
    [
        (TableClassifier, "x,label\n1,a\n", {}, "takes a TextClassifier()"),
        (TableClassifier(), "x,label\n1,a\n2,a\n", {}, "only one class"),
        (TableClassifier(), "x,label\n1,\n2,\n", {}, "no labelled rows"),
        (TableClassifier(), "x,label\n" + "".join(f"1,{k}\n" for k in range(500)), {}, "like IDs"),
        (TableClassifier(), "x,y\n1,a\n", {"label": "z"}, 'no column "z"'),
        (TableClassifier(), "x,w,label\n1,0,a\n2,0,b\n", {"weight": "w"}, "zero for every row"),
        (TableClassifier(cv=KFold()), "x,label\n1,a\n2,b\n", {}, "a number of folds"),
        (TableClassifier(), "x,label\n1,a\n2,b\n", {"scratch": "absent"}, 'write in "absent"'),
        (TextClassifier(), "text,label\n,a\n,b\n", {}, "gave no features"),
        (TextClassifier(), "1 1:1\n0 2:1\n", {"format": "libsvm"}, "needs a LogisticRegression"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_mistakes_are_named(model, text, options, message):
    Path("rows.csv").write_text(text)
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        fastlr.fit_files(model, "rows.csv", memory="1G", **options)
