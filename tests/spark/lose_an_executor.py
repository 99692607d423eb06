"""Starts a cluster of two executors, kills one in the middle of a fit, and checks the result.

Until then, no cached rows may have moved between them.
"""

import os
import re
import signal
from pathlib import Path

import numpy as np
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

import fastlr
from fastlr.spark import LogisticRegression
from fastlr.spark.design import SparkDesign

random = np.random.default_rng(0)
X = random.normal(size=(400, 3))
y = (X.sum(axis=1) + random.logistic(size=len(X)) > 0).astype(int)
settings = {
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.executor.memory": "512m",
    "spark.scheduler.minRegisteredResourcesRatio": 1,
    "spark.cores.max": 2,
    "spark.locality.wait": "60s",
    "spark.log.level": "INFO",
}
builder = SparkSession.builder.master("local-cluster[2,1,512]").config(map=settings)

with builder.getOrCreate() as spark:
    context = spark.sparkContext
    reads = context.accumulator(0)

    def read(places):
        reads.add(1)
        return [(Vectors.dense(X[place]), int(y[place])) for place in places]

    rows = context.parallelize(range(len(X)), 8).mapPartitions(read)
    schema = StructType().add("features", VectorUDT()).add("label", "integer")
    frame = spark.createDataFrame(rows, schema)
    own_process = F.java_method(F.lit("java.lang.ProcessHandle"), F.lit("current"))
    executors = {int(row[0]) for row in spark.range(0, 2, 1, 2).select(own_process).collect()}
    assert len(executors) == 2
    total = SparkDesign.total

    def total_after_a_loss(design, *args):
        if len(design.job.rounds) == 3:
            assert reads.value == 8
            logs = "".join(path.read_text() for path in Path().glob("work/*/*/stderr"))
            assert re.search(r"Found block rdd_\S+ locally", logs)
            assert not re.search(r"Found block rdd_\S+ remotely", logs)
            os.kill(min(executors), signal.SIGKILL)
        return total(design, *args)

    SparkDesign.total = total_after_a_loss
    model = LogisticRegression(local_mb=0).fit(frame)
    assert reads.value > 8, "the lost partition was not read again"

local = fastlr.LogisticRegression().fit(X, y)
np.testing.assert_allclose(model.coefficients, local.coef_[0], rtol=1e-8)
np.testing.assert_allclose(model.intercept, local.intercept_[0], rtol=1e-8)
