"""The fit is the optimum, wherever the rows lie and whichever way it is reached."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyspark
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression as Peer

import fastlr
from fastlr.spark import LogisticRegression, design, training

TOL = 1e-4
ACROSS, SAMPLED, ON_ONE = 0, 0.2, 256


def reached(model, data, **problem):
    weights = model.coefficientMatrix.toArray(), model.interceptVector.toArray()
    return data.objective(*weights, **problem)


def optimum(data, label="label", C=1.0, l1_ratio=0.0, weighted=False):
    local = fastlr.LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-9)
    local.fit(sparse.csr_array(data.X), data.y[label], data.weight if weighted else None)
    return data.objective(local.coef_, local.intercept_, label, C, l1_ratio, weighted)


def assert_optimal(model, data, **problem):
    distance = np.max(reached(model, data, **problem) / optimum(data, **problem) - 1)
    assert -1e-8 <= distance <= model.gap_ + 1e-12
    assert model.gap_ <= TOL


@pytest.mark.parametrize(
    ("label", "l1_ratio", "local_mb"),
    [
        ("label", 1.0, ACROSS),
        ("kind", 0.0, SAMPLED),
        ("labels", 0.5, SAMPLED),
        ("kind", 1.0, ON_ONE),
        ("labels", 0.0, ON_ONE),
    ],
)
def test_each_model_and_penalty_reaches_the_weighted_optimum(
    frame, data, label, l1_ratio, local_mb
):
    options = {"C": 0.2, "l1_ratio": l1_ratio}
    estimator = LogisticRegression(labelCol=label, weightCol="weight", local_mb=local_mb, **options)
    model = estimator.fit(frame)
    assert_optimal(model, data, label=label, weighted=True, **options)
    assert bool(model.rounds_) == (local_mb != ON_ONE)
    assert (model.coefficientMatrix.toArray() == 0).any() == (l1_ratio > 0)


@pytest.mark.parametrize(
    "arrange",
    [
        pytest.param(lambda frame: frame.coalesce(1), id="one"),
        pytest.param(lambda frame: frame.repartition(16), id="sixteen"),
        pytest.param(lambda frame: frame.where("id < 0").union(frame.coalesce(1)), id="empty"),
        pytest.param(lambda frame: frame.repartitionByRange(2, "label"), id="sorted by label"),
    ],
)
def test_the_result_does_not_depend_on_the_partitions(frame, data, arrange):
    model = LogisticRegression(C=0.2, local_mb=SAMPLED).fit(arrange(frame))
    assert model.rounds_
    assert_optimal(model, data, C=0.2)


def test_dense_vectors_with_no_intercept_match_scikit_learn(spark):
    random = np.random.default_rng(1)
    X = random.normal(size=(600, 3))
    y = X @ [1, -2, 0.5] + random.logistic(size=600) > 1
    rows = spark.createDataFrame(zip(X.tolist(), y.tolist(), strict=True), ["x", "label"])
    rows = rows.withColumn("features", array_to_vector("x"))
    model = LogisticRegression(fitIntercept=False, local_mb=ACROSS).fit(rows)
    peer = Peer(fit_intercept=False, solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(model.coefficients, peer.coef_[0], rtol=1e-8)
    assert model.intercept == 0


@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_a_column_far_from_zero_loses_no_digits(spark, form):
    random = np.random.default_rng(2)
    X = random.normal(size=(600, 2)) + [1e9, 0]
    near = X - [1e9, 0]
    y = near.sum(axis=1) + random.logistic(size=600) > 0
    vectors = (Vectors.dense(x) if form == "dense" else Vectors.sparse(2, [0, 1], x) for x in X)
    rows = spark.createDataFrame(zip(vectors, y.tolist(), strict=True), ["features", "label"])
    model = LogisticRegression(local_mb=0.01).fit(rows)
    peer = Peer(solver="newton-cholesky", tol=1e-12).fit(near, y)
    logits = X @ model.coefficients + model.intercept
    np.testing.assert_allclose(logits, peer.decision_function(near), atol=1e-5)


def test_a_label_that_the_sample_misses_starts_at_its_base_rate(frame):
    rare = frame.withColumn("labels", F.array(F.col("id") == 7, F.lit(False)))
    model = LogisticRegression(labelCol="labels", C=1e-3, local_mb=0.01).fit(rare)
    assert model.interceptVector[0] == pytest.approx(np.log(1 / 1199), abs=0.01)
    assert model.interceptVector[1] < -20
    assert len(model.rounds_) < 10


def test_wide_sums_go_up_a_tree_and_all_is_released(spark, frame, data, monkeypatch):
    monkeypatch.setattr(design, "ROUND", 0)  # conjugate gradients, as on wide data
    monkeypatch.setattr(design, "DRIVER_BYTES", 5000)
    monkeypatch.setattr(design, "BROADCAST_BYTES", 1000)
    context, made = spark.sparkContext, []
    broadcast = context.broadcast
    monkeypatch.setattr(context, "broadcast", lambda it: made.append(broadcast(it)) or made[-1])
    cached = set(context._jsc.getPersistentRDDs())
    model = LogisticRegression(C=0.02, local_mb=ACROSS).fit(frame)
    assert_optimal(model, data, C=0.02)
    assert "hessian_product" in {each.name for each in model.rounds_}
    assert made
    assert not any(each._jbroadcast.isValid() or Path(each._path).exists() for each in made)
    with pytest.raises(ValueError, match="weight is zero for every row"):
        LogisticRegression(weightCol="weight").fit(frame.withColumn("weight", F.lit(0)))
    assert set(context._jsc.getPersistentRDDs()) == cached


def test_tall_rows_that_one_task_could_hold_are_left_to_all_cores(frame, data, monkeypatch):
    monkeypatch.setattr(training, "LITTLE_WORK", 1000)
    monkeypatch.setattr(training, "TALL", 2)
    model = LogisticRegression(C=0.02).fit(frame)
    assert model.rounds_
    assert_optimal(model, data, C=0.02)


def test_a_fit_that_ends_above_tol_says_so(frame):
    with pytest.warns(ConvergenceWarning):
        model = LogisticRegression(C=100, maxIter=1).fit(frame)
    assert model.gap_ > TOL


def test_executors_import_neither_scikit_learn_nor_mllib():
    modules = ", ".join(f"fastlr.spark.{m}" for m in ("design", "packing", "pieces", "udf"))
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "fastlr.spark.udf" in loaded
    assert not {"sklearn", "pyspark.ml", "joblib"} & set(loaded)


def test_a_fit_survives_the_loss_of_an_executor(spark_environment, tmp_path, monkeypatch):
    for part in "bin", "jars", "python":  # a cluster writes its logs under Spark's home
        (tmp_path / part).symlink_to(Path(pyspark.__file__).with_name(part))
    monkeypatch.setenv("SPARK_HOME", str(tmp_path))
    script = Path(__file__).with_name("lose_an_executor.py")
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True, timeout=300)
