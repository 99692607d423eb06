"""Local models on Spark, against their own predictions."""

import numpy as np
import pandas as pd
import pytest
from pyspark.errors import IllegalArgumentException
from pyspark.ml.classification import LogisticRegression as MLlib
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

import fastlr
from fastlr.spark import LogisticRegression, transform


def assert_scores(scored, model, X):
    rows = scored.select("probability", "prediction").collect()
    np.testing.assert_allclose([row[0] for row in rows], model.predict_proba(X), atol=1e-12)
    assert [row[1] for row in rows] == list(model.predict(X))


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "a.mount": np.where(random.random(300) < 0.1, np.nan, random.normal(size=300)),
            "city`s": random.choice(["Oslo", "Lima", None], 300),
            "seen": pd.Timestamp(2024, 1, 1) + pd.to_timedelta(random.integers(0, 999, 300), "h"),
            "taste": random.normal(size=(300, 2)).tolist(),
        }
    )
    return table, table.seen.dt.hour // 8 + (random.random(300) < 0.3)


def test_a_table_is_found_by_name_and_a_doubtful_time_zone_is_refused(spark, table):
    X, y = table
    model = fastlr.TableClassifier(C=1, threshold=0.6).fit(X, y)
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        frame = spark.createDataFrame(X[X.columns[::-1]].astype({"seen": str}))
        frame = frame.withColumns(
            {"seen": F.to_timestamp("seen"), "taste": array_to_vector("taste")}
        )
        with pytest.raises(ValueError, match="clocks of Asia/Tokyo"):
            transform(model, frame)
        shown = frame.withColumn("seen", frame.seen.cast("timestamp_ntz"))
        assert_scores(transform(model, shown), model, X)
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)
    with pytest.raises(ValueError, match='"seen"'):
        transform(model, frame.drop("seen"))


def test_text_with_lists_of_labels(spark):
    texts, labels = ["red car", "big red", "big", "none"], [["a"], ["a", "b"], ["b"], []]
    model = fastlr.TextClassifier().fit(texts * 3, labels * 3)
    frame = spark.createDataFrame([(text,) for text in texts], ["body"])
    assert_scores(transform(model.predictor_, frame, featuresCol="body"), model, texts)


def test_a_matrix_is_vectors_or_named_columns(spark, frame, data):
    model = fastlr.LogisticRegression().fit(data.X, np.array(["x", "y", "z"])[data.y["kind"]])
    assert_scores(transform(model, frame), model, data.X)
    X = pd.DataFrame(data.X[:, :2], columns=["u", "v"])
    assert_scores(transform(model.fit(X, data.y["label"]), spark.createDataFrame(X)), model, X)
    with pytest.raises(ValueError, match="offset"):
        transform(model.fit(X, data.y["label"], offset=X.u), frame)


def test_outputs_have_mllibs_metadata_so_that_labels_of_1_and_2_are_refused(frame):
    shifted = frame.withColumn("label", frame.label + 1)
    ours, theirs = (
        estimator.fit(shifted).transform(shifted)
        for estimator in (LogisticRegression(), MLlib(maxIter=0))
    )
    for name in "rawPrediction", "probability", "prediction":
        expected = theirs.schema[name].metadata["ml_attr"]
        expected.pop("name", None)
        assert ours.schema[name].metadata["ml_attr"] == expected
    with pytest.raises(IllegalArgumentException, match="length=2"):
        BinaryClassificationEvaluator().evaluate(ours)
