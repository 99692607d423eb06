"""Shared by the tests of tables."""

import numpy as np
import pyarrow as pa

from fastlr.features.table import TableFeaturizer, TableOptions


def fit(data, **options):
    return TableFeaturizer.fit_batches(lambda: [data], TableOptions(**options))


def dense(featurizer, data, n_jobs=None):
    return featurizer.transform(data, n_jobs).to_scipy().toarray()


def all_names(featurizer):
    return featurizer.names(np.arange(featurizer.n_features))


def features(featurizer, data):
    """The non-zero features of the first row, by name."""
    row = dense(featurizer, data)[0]
    return dict(zip(featurizer.names(np.flatnonzero(row)), row[row != 0].tolist(), strict=True))


def mixed_table(n_rows=300, seed=0):
    """A column of each role, with nulls in all."""
    rng = np.random.default_rng(seed)
    words = ["good", "bad", "hot", "soup", "slow", "not", "好吃"]
    columns = {
        "age": rng.integers(18, 70, n_rows),
        "price": rng.exponential(20, n_rows).round(2),
        "city": rng.choice(["北京", "Paris", "Lima"], n_rows),
        "shop": np.char.add("s", rng.integers(0, n_rows // 2, n_rows).astype(str)),
        "member": rng.random(n_rows) < 0.3,
        "when": rng.integers(1.6e9, 1.7e9, n_rows).astype("datetime64[s]").astype("datetime64[us]"),
        "review": [" ".join(row) for row in rng.choice(words, (n_rows, 6))],
    }
    return pa.table({k: pa.array(v, mask=rng.random(n_rows) < 0.1) for k, v in columns.items()})
