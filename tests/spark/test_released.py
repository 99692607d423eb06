"""Spark models that earlier releases saved."""

import json

import numpy as np
import pytest
from pyspark.ml import PipelineModel
from sample_models import FOLDER

from fastlr.spark import LogisticRegressionModel


@pytest.mark.parametrize(
    "name, kind", [("pipeline", PipelineModel), ("text", LogisticRegressionModel)]
)
@pytest.mark.parametrize(
    "folder", sorted(FOLDER.glob("*/spark")), ids=lambda path: path.parent.name
)
def test_a_stored_model_predicts_as_it_did(spark, folder, name, kind):
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    frame = spark.createDataFrame(expected["rows"], expected["columns"])
    rows = kind.load(str(folder / name)).transform(frame).collect()
    assert [row.prediction for row in rows] == expected[name]["labels"]
    np.testing.assert_allclose([row.probability for row in rows], expected[name]["values"], 1e-6)
