"""Bad input gets one line that names the column, raised on the driver."""

import numpy as np
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fastlr.data.matrix import Matrix
from fastlr.labels.task import Task
from fastlr.spark import LogisticRegression
from fastlr.spark.pieces import Piece, Unpacker

GOOD = {"x": "array(double(id), 1)", "label": "id % 2", "weight": "1"}


def fit(spark, rows=8, **changes):
    frame = spark.range(0, rows, 1, 2).withColumns(
        {name: F.expr(sql) for name, sql in (GOOD | changes).items()}
    )
    frame = frame.withColumn("features", F.when(frame.x.isNotNull(), array_to_vector("x")))
    return LogisticRegression(weightCol="weight").fit(frame)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": "if(id = 5, null, array(1d))"}, '"features" holds nulls'),
        ({"x": "array(if(id = 5, double('nan'), 1))"}, '"features" holds NaN'),
        ({"x": "array_repeat(1d, if(id = 5, 2, 3))"}, '"features" must have one length'),
        ({"x": "array_repeat(1d, if(id < 4, 2, 3))"}, '"features" must have one length'),
        ({"label": "nullif(id % 2, 1)"}, '"label" holds nulls'),
        ({"label": "if(id = 5, double('nan'), id % 2)"}, '"label" holds nan, which is not a class'),
        ({"label": "id / 2"}, '"label" holds 0.5, which is not a class'),
        ({"label": "'yes'"}, "only one class, 'yes'"),
        ({"label": "id", "rows": 20_002}, "over 20,000 classes"),
        ({"label": "array(id)"}, "a 0 or a 1 for each label"),
        ({"label": "array(1, nullif(id % 2, 1))"}, '"label" holds nulls'),
        ({"label": "array_repeat(1, if(id < 4, 2, 3))"}, '"label" must have one length'),
        ({"weight": "id - 1"}, '"weight" holds a negative'),
        ({"rows": 0}, "no rows"),
    ],
)
def test_bad_values(spark, changes, message):
    with pytest.raises(ValueError, match=message) as caught:
        fit(spark, **changes)
    assert "\n" not in str(caught.value)


def test_minus_one_and_one_are_two_classes(spark):
    model = fit(spark, label="if(id < 4, -1, 1)")
    assert model.classes_.tolist() == [-1, 1]
    assert model.coefficients[0] > 0


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"labelCol": "lable"}, ValueError, 'no column "lable"; its columns are id, features'),
        ({"featuresCol": "id"}, TypeError, '"id" is of type bigint.*VectorAssembler'),
        ({"labelCol": "features"}, TypeError, '"features" is of type vector'),
        ({"weightCol": "labels"}, TypeError, "must hold numbers"),
        ({"C": 0}, ValueError, "C must be above 0"),
        ({"C": np.nan}, ValueError, "C must be above 0"),
        ({"l1_ratio": 2}, ValueError, "l1_ratio must be from 0 to 1"),
    ],
)
def test_bad_parameters(frame, options, error, message):
    with pytest.raises(error, match=message):
        LogisticRegression(**options).fit(frame)


def test_only_classic_data_frames_are_taken():
    remote = type("DataFrame", (DataFrame,), {"__module__": "pyspark.sql.connect.dataframe"})
    with pytest.raises(TypeError, match="from Spark Connect"):
        LogisticRegression().fit(object.__new__(remote))
    with pytest.raises(TypeError, match="use fastlr.LogisticRegression"):
        LogisticRegression().fit(np.ones((2, 2)))


@pytest.mark.parametrize(
    "classes, exclusive, width", [("ab", True, 2), ("ac", True, 3), ("ab", False, 3)]
)
def test_a_piece_that_changed_when_read_again_never_reaches_a_kernel(classes, exclusive, width):
    matrix = Matrix(2, 3, None, None, np.ones((2, 3)))
    unpack = Unpacker(Task(np.array(list(classes)), exclusive), width, {0: 0})
    with pytest.raises(ValueError, match="changed during the fit"):
        unpack(Piece(0, 0, matrix, np.arange(2), ["a", "b"], None))
