import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from tables import all_names, dense, features, fit

from fastlr import TableClassifier, fit_files

RANDOM = np.random.default_rng(0)
TAGS = [RANDOM.choice(list("abcde"), RANDOM.integers(4)).tolist() for _ in range(200)]
VECTORS = RANDOM.normal([1e6, 0, 5], [1, 100, 0.01], (200, 3))
ROWS = pa.table({"user": RANDOM.choice(["u", "v"], 200), "tags": TAGS, "vector": VECTORS.tolist()})


@pytest.mark.parametrize("form", [pa.table, pl.from_arrow, pa.Table.to_pandas, pa.Table.to_pylist])
def test_tags_are_indicators_and_vectors_are_standardised(form):
    featurizer = pickle.loads(pickle.dumps(fit(form(ROWS))))
    columns = pd.DataFrame(dense(featurizer, form(ROWS)), columns=all_names(featurizer))
    assert_allclose(columns.filter(like="tags="), MultiLabelBinarizer().fit_transform(TAGS))
    expected = StandardScaler().fit_transform(VECTORS) / 3**0.5
    assert_allclose(columns.filter(like="vector["), expected, atol=1e-6)


def test_tags_are_crossed_one_by_one():
    featurizer = pickle.loads(pickle.dumps(fit(ROWS, cross=[("user", "tags")], drop="vector")))
    found = features(featurizer, {"user": "v", "tags": ["c", "a", "c", "new"]})
    assert found == dict.fromkeys(
        ["user=v", "tags=a", "tags=c", "tags is rare or new", "user × tags is rare or new"]
        + ["user=v × tags=a", "user=v × tags=c"],
        1,
    )


def test_one_row_of_lists_and_missing_cells():
    featurizer = fit(ROWS.drop_columns("user"))
    assert features(featurizer, {"tags": ["b"], "vector": []}) == {"tags=b": 1}
    assert features(featurizer, {"tags": None, "vector": None}) == {}


def test_vectors_must_have_one_length():
    with pytest.raises(ValueError, match='"vector" holds vectors of 3 numbers, but has one of 2'):
        features(fit(ROWS), {"user": "u", "tags": [], "vector": [1.0, 2.0]})
    with pytest.raises(ValueError, match='"x" has lists of 1 to 2 numbers.*tags='):
        fit({"x": [[0.5], [0.5, 1.5]]})


def test_lists_written_as_strings_train_from_disk_as_lists_do_in_memory(tmp_path):
    y = np.array(["a" in tags for tags in TAGS]) ^ (VECTORS[:, 1] > 120)
    written = {"tags": list(map("|".join, TAGS)), "vector": list(map(str, VECTORS.tolist()))}
    ROWS.to_pandas().assign(label=y, **written).to_csv(tmp_path / "rows.csv", index=False)
    options = {"C": 1, "cross": [("tags", "user")], "tol": 1e-9}
    model = TableClassifier(tags="tags", vector="vector", **options)
    fit_files(model, tmp_path / "rows.csv", memory="4G")
    expected = TableClassifier(**options).fit(ROWS, y).predict_proba(ROWS)
    assert_allclose(model.predict_proba(ROWS), expected, atol=1e-4)
