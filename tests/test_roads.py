"""One contract for every road to a model: the same classes, roles, optimum and choices."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from optimality import Reference, sample, stacked
from sample_models import reviews
from sklearn.base import clone

import fastlr
from fastlr import LogisticRegression, TableClassifier, TextClassifier
from fastlr.cli import main
from fastlr.features.identity import Identity
from fastlr.training.folds import Holdout
from fastlr.training.pipeline import train

pytestmark = pytest.mark.usefixtures("small_blocks")

N_ROWS = 1200
LABELS = {"signs": ["-1", "+1"], "words": ["no", "yes"], "numbers": [10, 9, 2]}


def in_memory(model, frame):
    X = frame.drop(columns="label")
    return model.fit(X.text if isinstance(model, TextClassifier) else X, frame.label)


def from_files(model, frame):
    frame.to_csv("rows.csv", index=False)
    return fastlr.fit_files(model, "rows.csv")


def from_disk(model, frame):
    frame[:30].to_csv("first.csv", index=False)
    frame[30:].to_csv("rest.csv", index=False)
    fastlr.fit_files(model, ["first.csv", "rest.csv"], memory="1G")
    assert model.disk_["passes"] > 4  # and so not solved in memory
    return model


def by_command(model, frame):
    frame.to_csv("rows.csv", index=False)
    options = ["--tol", str(model.tol), "--C", str(model.C), "-o", "m.fastlr"]
    assert (
        main(["train", "rows.csv", *options, *["--threshold", "f1"] * bool(model.threshold)]) == 0
    )
    return fastlr.load("m.fastlr")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labelled(frame, codes, labels):
    return frame.assign(label=np.array(LABELS[labels], object)[codes].tolist())


def matrix(labels):
    X, y = sample(0, N_ROWS, 5, classes=len(LABELS[labels]))
    return labelled(pd.DataFrame(X.round(3), columns=list("abcde")), y, labels)


def table(labels):
    frame, random = matrix(labels)[["a", "b", "label"]], np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, N_ROWS), unit="D")
    return frame.assign(
        price=[f"${price:.2f}" for price in random.uniform(1, 99, N_ROWS)],
        city=random.choice(["Oslo", "Lima", "北京"], N_ROWS),
        day=days.strftime("%d %b %Y"),
    )


def texts(labels):
    words, moods = reviews(N_ROWS)
    codes = np.where(np.array(moods) == "good", 1, 0)
    codes[::7] = len(LABELS[labels]) - 1
    return labelled(pd.DataFrame({"text": words}), codes, labels)


def assert_alike(found, expected, frame):
    assert found.classes_.tolist() == expected.classes_.tolist() == sorted(set(frame.label))
    assert found.positive_ == expected.positive_
    assert pytest.approx(expected.C_) == found.C_
    assert found.threshold_ == pytest.approx(expected.threshold_, abs=1e-3)
    assert found.logit_scale_ == pytest.approx(expected.logit_scale_, rel=1e-3)
    assert found.validation_ == pytest.approx(expected.validation_, rel=1e-3)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("road", [from_files, from_disk, by_command])
@pytest.mark.parametrize("kind, data", [(TableClassifier, table), (TextClassifier, texts)])
def test_tables_and_texts(kind, data, road, labels):
    frame, threshold = data(labels), "f1" if len(LABELS[labels]) == 2 else None
    model = kind(C="auto", tol=1e-9, threshold=threshold)
    expected, found = in_memory(clone(model), frame), road(model, frame)
    assert_alike(found, expected, frame)
    assert expected.positive_ == (LABELS[labels][1] if threshold else None)
    rows = frame.text if kind is TextClassifier else frame
    assert_allclose(found.predict_proba(rows), expected.predict_proba(rows), atol=1e-3)
    if kind is TableClassifier:
        roles = {"a": "number", "b": "number", "price": "number", "city": "category", "day": "date"}
        assert dict(found.roles_) == dict(expected.roles_) == roles
        assert_allclose(
            found.predict_proba(frame.iloc[0].to_dict()), found.predict_proba(frame[:1])
        )


def on_spark(spark, frame):
    from pyspark.ml.feature import VectorAssembler

    assembler = VectorAssembler(inputCols=list("abcde"), outputCol="features")
    return assembler.transform(spark.createDataFrame(frame.to_dict("records")))


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("road", [in_memory, from_files, from_disk, "spark"])
def test_the_optimum_of_a_matrix(road, labels, request):
    frame = matrix(labels)
    if road == "spark":
        from fastlr.spark import LogisticRegression as OnSpark

        frame["label"] = frame.label.astype(str)  # numbers there are places, as in MLlib
        rows = on_spark(request.getfixturevalue("spark"), frame)
        model = OnSpark(local_mb=0).fit(rows).to_local()
    else:
        model = road(LogisticRegression(), frame)
    classes, codes = np.unique(frame.label, return_inverse=True)
    assert model.classes_.tolist() == classes.tolist()
    assert model.positive_ == (classes[1] if len(classes) == 2 else None)
    excess = Reference(frame[list("abcde")].to_numpy(), codes).excess(stacked(model))
    assert excess <= model.gap_ + 1e-11 <= 1e-4


def through_spark(model, frame, spark):
    """The pipeline on Spark's design: its estimator has as yet no options that hold rows out."""
    from fastlr.spark import LogisticRegression as OnSpark
    from fastlr.spark.training import cached

    with cached(*OnSpark()._inputs(on_spark(spark, frame)), local_bytes=0) as (task, design):
        recipe, holdout = model._recipe(model._suited(task)), Holdout(cv=2)
        trained = train(recipe, Identity(5), holdout, design)
    model._adopt(trained, recipe.settings)
    model.predictor_ = replace(model.predictor_, featurizer=Identity(5, list("abcde")))
    return model


@pytest.mark.parametrize("road", [from_files, from_disk, through_spark])
def test_the_choices_for_a_matrix(road, request):
    frame = matrix("signs")
    model = LogisticRegression(tol=1e-9, cv=2, class_weight="balanced", positive="+1")
    model.set_params(threshold=("recall", 0.8))
    extra = [request.getfixturevalue("spark")] if road is through_spark else []
    expected, found = in_memory(clone(model), frame), road(model, frame, *extra)
    assert_alike(found, expected, frame)
    assert_allclose(found.coef_, expected.coef_, atol=1e-4)


@pytest.mark.parametrize("memory", [None, "1G"])
@pytest.mark.parametrize("option", ["group", "time"])
def test_folds_by_a_column(option, memory):
    frame = matrix("words").assign(visit=np.random.default_rng(0).integers(0, 50, N_ROWS))
    frame.to_csv("rows.csv", index=False)
    found = fastlr.fit_files(
        LogisticRegression(cv=3), "rows.csv", memory=memory, **{option: "visit"}
    )
    by = {"groups" if option == "group" else option: frame.visit}
    expected = LogisticRegression(cv=3).fit(frame[list("abcde")], frame.label, **by)
    assert_alike(found, expected, frame)


def test_python_callers_are_told_of_arguments_and_the_command_line_of_flags(capsys):
    matrix("words").rename(columns={"label": "answer"}).to_csv("rows.csv", index=False)
    with pytest.raises(ValueError, match="with label=; with no header, pass header=False"):
        fastlr.fit_files(TableClassifier(), "rows.csv", memory="1G")
    assert main(["train", "rows.csv", "-o", "m.fastlr"]) == 1
    assert "with --label; with no header, pass --no-header" in capsys.readouterr().err
