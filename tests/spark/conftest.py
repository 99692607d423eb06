from types import SimpleNamespace

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from scipy import sparse
from scipy.special import expit, logsumexp


@pytest.fixture(scope="session")
def data():
    """Rows as VectorAssembler leaves them: some sparse, some dense, and at first all ones."""
    random = np.random.default_rng(0)
    X = sparse.random(1200, 300, 0.03, rng=random).toarray()
    X[:300] = X[:300] > 0
    logits = X @ random.normal(0, 1.5, (300, 3))
    weight = random.integers(0, 4, len(X)).astype(float)
    labels = (random.random(logits.shape) < expit(logits - [0, 1, 3])).astype(int)
    kind = np.argmax(logits + random.gumbel(size=logits.shape), axis=1)
    y = {"label": labels[:, 0], "kind": kind, "labels": labels}

    def objective(coef, intercept, label="label", C=1.0, l1_ratio=0.0, weighted=False):
        z, truth = X @ coef.T + intercept, y[label]
        penalty = (l1_ratio * abs(coef) + (1 - l1_ratio) / 2 * coef**2).sum(axis=1)
        costs = C * (weight if weighted else np.ones(len(X)))
        if label == "kind":
            return costs @ (logsumexp(z, axis=1) - z[np.arange(len(z)), truth]) + penalty.sum()
        return costs @ np.logaddexp(0, z * (1 - 2 * truth.reshape(len(z), -1))) + penalty

    return SimpleNamespace(X=X, y=y, weight=weight, objective=objective)


@pytest.fixture(scope="session")
def frame(spark, data):
    def vector(place, row):
        dense = place >= 950 or (place > 700 and place % 3 == 0)
        return Vectors.dense(row) if dense else Vectors.sparse(len(row), *_entries(row))

    columns = [column.tolist() for column in (*data.y.values(), data.weight)]
    rows = list(zip(range(1200), map(vector, range(1200), data.X), *columns, strict=True))
    names = ["id", "features", *data.y, "weight"]
    return spark.createDataFrame(spark.sparkContext.parallelize(rows, 2), names).localCheckpoint()


def _entries(row):
    return np.flatnonzero(row), row[row != 0]
