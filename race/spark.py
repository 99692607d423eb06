"""Races fastlr against MLlib on purchase-18, in one Spark session: `python -m race.spark`.

Both start from the same cached data frame. MLlib gets its best case: for each label, the
fewest iterations that bring it within 1e-4 of the optimum, found by an untimed fit.
"""

import argparse
import os
import sys
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.classification import LogisticRegression as MLlib
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import SparkSession
from pyspark.sql.types import ArrayType, ByteType, StructType

from asv_benchmarks.objective import Fit, fit, objectives
from asv_benchmarks.synthetic import purchase_18
from fastlr.spark import LogisticRegression
from fastlr.support import threads

from .tables import hardware, ratio, seconds, show, target

C, ACCURACY = 0.1, 1e-4
HEADER = ("labels", "side", "time", "rounds", "from the optimum", "lead", "target")


def _lists(values, offsets):
    return pa.ListArray.from_arrays(np.asarray(offsets, np.int32), values)


def _frame(spark, X, Y, folder, partitions):
    """Cached vectors and labels. Parquet is the quick way in."""
    rows = len(Y)
    vectors = pa.StructArray.from_arrays(
        [
            np.zeros(rows, np.int8),
            np.full(rows, X.shape[1], np.int32),
            _lists(X.indices, X.indptr),
            _lists(X.data, X.indptr),
        ],
        ["type", "size", "indices", "values"],
    )
    labels = _lists(Y.ravel(), np.arange(rows + 1) * Y.shape[1])
    table = pa.table({"features": vectors, "labels": labels})
    for number, span in enumerate(threads.spans(rows, partitions)):
        pq.write_table(table[span], Path(folder, f"{number}.parquet"))
    schema = StructType().add("features", VectorUDT()).add("labels", ArrayType(ByteType()))
    frame = spark.read.schema(schema).parquet(folder).cache()
    frame.count()
    return frame


def _coefficients(model):
    return Fit(model.coefficientMatrix.toArray(), model.interceptVector.toArray())


class Race:
    def __init__(self, frame, X, Y, repeats):
        self.frame, self.X, self.Y, self.repeats = frame, X, Y, repeats
        self.best = objectives(self._work(slice(None)), fit(self._work(slice(None)), tol=1e-9))

    def _work(self, labels):
        return self.X, self.Y[:, labels], C, 0, "labels"

    def _timed(self, estimator, frame):
        runs = []
        for _ in range(self.repeats):
            started = perf_counter()
            model = estimator.fit(frame)
            runs.append((perf_counter() - started, model))
        return min(runs, key=lambda run: run[0])

    def _distance(self, model, labels):
        reached = objectives(self._work(labels), _coefficients(model))
        return float((reached / self.best[labels] - 1).max())

    def _with_label(self, label):
        return self.frame.withColumn("label", self.frame.labels[label].cast("double"))

    def mllib(self, label):
        """Seconds, iterations and distance of MLlib's shortest fit that is accurate enough."""
        frame, scale = self._with_label(label), C * len(self.Y)
        estimator = MLlib(regParam=1 / scale, standardization=False)
        for tol in 1e-5, 1e-9:
            history = np.array(estimator.setTol(tol).fit(frame).summary.objectiveHistory) * scale
            if len(arrived := np.flatnonzero(history <= self.best[label] * (1 + ACCURACY))):
                time, model = self._timed(estimator.setMaxIter(int(arrived[0])), frame)
                return time, int(arrived[0]), self._distance(model, [label])
        return inf, len(history), history[-1] / self.best[label] - 1

    def ours(self, label, **options):
        """Seconds, rounds and distance of the fit of one label or, for None, of all."""
        frame = self.frame if label is None else self._with_label(label)
        name, labels = ("labels", slice(None)) if label is None else ("label", [label])
        time, model = self._timed(LogisticRegression(labelCol=name, C=C, **options), frame)
        return time, model.rounds_, self._distance(model, labels)


def _rows(race, chosen, traffic):
    race.ours(0, local_mb=1)  # starts the Python workers and warms the JVM
    theirs = {label: race.mllib(label) for label in chosen}
    times, iterations, distances = np.array(list(theirs.values())).T
    count = race.Y.shape[1]
    every = count * times.mean(), round(count * iterations.mean()), distances.max()
    scaled = "" if len(chosen) == count else f", scaled from {len(chosen)} labels"
    for label, name, rival, (slow, steps, far), wanted in (
        (0, "1", "MLlib", theirs[0], 1),
        (None, str(count), f"MLlib{scaled}", every, 5),
    ):
        yield name, rival, seconds(slow), f"{steps} iterations", f"{far:.0e}", "", ""
        for side, options in ("fastlr", {}), ("fastlr, local_mb=0", {"local_mb": 0}):
            time, rounds, distance = race.ours(label, **options)
            goal = target(f"{wanted}x", slow / time >= wanted and distance <= ACCURACY)
            yield (
                name,
                side,
                seconds(time),
                len(rounds),
                f"{distance:.0e}",
                ratio(slow / time),
                goal,
            )
        traffic += _by_pass(name, rounds, time)


def _by_pass(labels, rounds, time):
    yield (
        labels,
        "packing, and the driver",
        "",
        "",
        "",
        seconds(time - sum(r.seconds for r in rounds)),
    )
    for name in dict.fromkeys(each.name for each in rounds):
        sizes = [each[1:] for each in rounds if each.name == name]
        sent, returned, typical = np.median(sizes, axis=0)
        yield labels, name, len(sizes), f"{sent:,.0f}", f"{returned:,.0f}", seconds(typical)


def main():
    parser = argparse.ArgumentParser("python -m race.spark", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--every", type=int, default=1, help="time MLlib on every n-th label")
    parser.add_argument("--repeats", type=int, default=1, help="take the least of this many fits")
    arguments = parser.parse_args()
    cores = threads.permitted()
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {"spark.driver.memory": "4g", "spark.ui.enabled": False}
    settings["spark.ui.showConsoleProgress"] = False
    builder = SparkSession.builder.master(f"local[{cores}]").config(map=settings)
    X, Y = purchase_18(arguments.rows)
    with builder.getOrCreate() as spark, TemporaryDirectory() as folder:
        spark.sparkContext.setLogLevel("ERROR")
        print(f"{len(Y):,} rows; Spark {spark.version} on {hardware(cores)}\n")
        race, traffic = Race(_frame(spark, X, Y, folder, cores), X, Y, arguments.repeats), []
        show(HEADER, _rows(race, range(0, Y.shape[1], arguments.every), traffic))
    show(("labels", "with local_mb=0", "rounds", "bytes to a task", "back", "each"), traffic)


if __name__ == "__main__":
    main()
