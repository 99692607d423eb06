"""The estimator and its model among the rest of `pyspark.ml`."""

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression as MLlib
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import MaxAbsScaler, StringIndexerModel
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import functions as F
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import fastlr
from fastlr.spark import LogisticRegression, LogisticRegressionModel


@pytest.fixture(scope="module")
def model(frame):
    return LogisticRegression(tol=1e-10).fit(frame)


def outputs(model, frame, names=("rawPrediction", "probability", "prediction")):
    rows = model.transform(frame).select(*names).collect()
    return [np.array(column) for column in zip(*rows, strict=True)]


def test_the_outputs_are_those_of_mllib(model, frame, data):
    peer = MLlib(regParam=1 / len(data.X), standardization=False, tol=1e-12).fit(frame)
    assert model.transform(frame).dtypes == peer.transform(frame).dtypes
    for ours, theirs in zip(outputs(model, frame), outputs(peer, frame), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert (model.numClasses, model.numFeatures) == (peer.numClasses, peer.numFeatures)
    auc = BinaryClassificationEvaluator(numBins=0).evaluate(model.transform(frame))
    assert auc == pytest.approx(roc_auc_score(data.y["label"], data.X @ model.coefficients))


def test_outputs_can_be_renamed_or_left_out_and_the_threshold_moved(model, frame, data):
    changes = {model.threshold: 0.8, model.rawPredictionCol: "", model.predictionCol: "verdict"}
    changed = model.copy(changes)
    plan = changed.transform(frame)._jdf.queryExecution().executedPlan().toString()
    assert plan.count("fastlr_scores(") == 1
    assert changed.transform(frame).columns == [*frame.columns, "probability", "verdict"]
    (verdicts,) = outputs(changed, frame, ["verdict"])
    expected = expit(data.X @ model.coefficients + model.intercept) > 0.8
    np.testing.assert_array_equal(verdicts, expected)
    np.testing.assert_array_equal(changed.to_local().predict(data.X), expected)
    assert [changed.predict(Vectors.dense(row)) for row in data.X[:20]] == list(expected[:20])


def test_a_class_number_is_its_place_in_the_probabilities_even_if_one_is_absent(frame, data):
    indexer = StringIndexerModel.from_labels(["0", "x", "1", "y", "2", "z"], "kind", "indexed")
    gapped = indexer.transform(frame).drop("label").withColumnRenamed("indexed", "label")
    model = LogisticRegression().fit(gapped)
    local = fastlr.LogisticRegression().fit(data.X, data.y["kind"])
    loss = MulticlassClassificationEvaluator(metricName="logLoss").evaluate(model.transform(gapped))
    assert model.classes_.tolist() == [0, 1, 2, 3, 4, 5]
    assert loss == pytest.approx(log_loss(data.y["kind"], local.predict_proba(data.X)), rel=1e-2)


def test_an_array_of_labels_gets_a_probability_and_a_decision_for_each(frame, data):
    model = LogisticRegression(labelCol="labels").fit(frame)
    logits = data.X @ model.coefficientMatrix.toArray().T + model.interceptVector.toArray()
    raw, probability, prediction = outputs(model, frame)
    np.testing.assert_allclose(raw, logits, atol=1e-12)
    np.testing.assert_allclose(probability, expit(logits), atol=1e-12)
    np.testing.assert_array_equal(prediction, logits > 0)
    np.testing.assert_allclose(model.to_local().predict_proba(data.X), probability, atol=1e-12)


def test_strings_are_hashed_and_string_labels_come_back_as_written(spark, tmp_path):
    texts = ["very good", "not good", "这家店很好吃", "这家店不好吃", None, "good food", "not nice"]
    moods = ["glad", "sad", "glad", "sad", "glad", "glad", "sad"]
    reviews = spark.createDataFrame(zip(texts, moods, strict=True), ["review.text", "mood"])
    estimator = LogisticRegression(featuresCol="review.text", labelCol="mood", C=20)
    estimator.fit(reviews).save(str(tmp_path / "a model"))
    model = LogisticRegressionModel.load(str(tmp_path / "a model"))
    probability, prediction = outputs(model, reviews, ["probability", "prediction"])
    assert prediction.tolist() == moods
    assert model.predict("不好吃") == "sad"
    for local in model.to_local(), fastlr.load(tmp_path / "a model" / "model.fastlr"):
        assert isinstance(local, fastlr.TextClassifier)
        np.testing.assert_allclose(local.predict_proba(texts), probability)


def test_a_pipeline_and_its_model_save_and_load(frame, tmp_path):
    estimator = LogisticRegression(featuresCol="scaled", threshold=0.3).setC(0.5).setL1Ratio(0.5)
    pipeline = Pipeline(stages=[MaxAbsScaler(inputCol="features", outputCol="scaled"), estimator])
    pipeline.save(str(tmp_path / "pipeline"))
    fitted = Pipeline.load(str(tmp_path / "pipeline")).fit(frame)
    fitted.save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    for after, before in zip(outputs(loaded, frame), outputs(fitted, frame), strict=True):
        np.testing.assert_array_equal(after, before)
    local = loaded.stages[-1].to_local()
    assert (local.C, local.l1_ratio, local.threshold_) == (0.5, 0.5, 0.3)
    assert local.gap_ == fitted.stages[-1].gap_
    with pytest.raises(ValueError, match="holds a pyspark.ml.pipeline.PipelineModel"):
        LogisticRegressionModel.load(str(tmp_path / "model"))


def test_cross_validation_chooses_C(frame, tmp_path):
    estimator = LogisticRegression()
    search = CrossValidator(
        estimator=estimator,
        estimatorParamMaps=ParamGridBuilder().addGrid(estimator.C, [1e-4, 1]).build(),
        evaluator=MulticlassClassificationEvaluator(metricName="logLoss"),
        numFolds=2,
        parallelism=2,
        seed=0,
    ).fit(frame)
    assert search.avgMetrics[0] == pytest.approx(np.log(2), abs=0.01)
    search.save(str(tmp_path / "search"))
    assert CrossValidatorModel.load(str(tmp_path / "search")).bestModel.getC() == 1


def test_transform_refuses_what_the_model_cannot_read(spark, model, frame):
    with pytest.raises(TypeError, match="fitted on vectors"):
        model.transform(frame.withColumn("features", F.lit("text")))
    with pytest.raises(ValueError, match='already has a column "prediction"'):
        model.transform(frame.withColumn("prediction", F.lit(0)))
    with pytest.raises(Exception, match="length 2, but the model was fitted on 300"):
        model.transform(spark.createDataFrame([(Vectors.dense(1, 2),)], ["features"])).collect()
