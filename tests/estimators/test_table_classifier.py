import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sample_models import table
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit, TimeSeriesSplit

from fastlr import LogisticRegression, TableClassifier, TableEncoder

ROWS, CLICKS = table(600)
FRAME = pd.DataFrame(ROWS)


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_it_learns_a_bump_that_a_line_cannot(form):
    model, (rows, clicks) = TableClassifier().fit(form(ROWS), CLICKS), table(600, seed=1)
    assert model.roles_ == {"age": "number", "city": "category", "when": "date", "note": "text"}
    chances = model.predict_proba(form(rows))
    assert roc_auc_score(clicks, chances[:, 1]) > 0.85
    assert_allclose(model.predict_proba(rows[0] | {"extra": 1}), chances[:1])
    assert len(model.feature_names()) == model.coef_.shape[1]


def test_c_has_the_least_held_out_log_loss():
    cv, X = TimeSeriesSplit(3), TableEncoder().fit_transform(FRAME)
    grid = {"C": np.logspace(-2, 1, 7)}
    search = GridSearchCV(LogisticRegression(), grid, scoring="neg_log_loss", cv=cv).fit(X, CLICKS)
    model = TableClassifier(cv=cv, smooth=False).fit(FRAME, CLICKS)
    assert search.best_params_["C"] == model.C_
    assert model.validation_["log_loss"] == pytest.approx(-search.best_score_, rel=0.01)
    assert_allclose(model.predict_proba(FRAME), search.predict_proba(X), atol=0.01)


def test_several_label_columns():
    noise = np.random.default_rng(5).random(600) < 0.3
    labels = pd.DataFrame({"click": CLICKS, "oslo": FRAME.city == "Oslo", "noise": noise})
    labels.loc[:2, "oslo"] ^= True  # or the city would be the label itself
    model = TableClassifier().fit(FRAME, labels)
    assert model.classes_.tolist() == ["click", "oslo", "noise"]
    assert model.C_[1] >= 1 and model.C_[2] <= 0.1
    assert (model.predict(FRAME)[:, 1] == labels.oslo)[3:].all()
    assert model.strongest_features(1)["oslo"][0][0] == "city=Oslo"


def test_weights_are_repeats():
    counts, folds = np.random.default_rng(0).integers(0, 4, 600), np.arange(600) % 3
    rows = np.repeat(np.arange(600), counts)
    weighted = TableClassifier(cv=PredefinedSplit(folds), tol=1e-10).fit(FRAME, CLICKS, counts)
    repeated = TableClassifier(cv=PredefinedSplit(folds[rows]), tol=1e-10)
    repeated.fit(FRAME.iloc[rows], CLICKS[rows])
    assert_allclose(weighted.predict_proba(FRAME), repeated.predict_proba(FRAME), atol=1e-4)


def test_a_missing_column_is_named():
    with pytest.raises(ValueError, match='no column "city"'):
        TableClassifier(C=1, drop=["note", "when"]).fit(FRAME, CLICKS).predict({"age": 3})


def test_a_label_made_from_a_column_and_a_row_as_a_series():
    with pytest.warns(UserWarning, match='"age" alone predicts'):
        model = TableClassifier(C=1).fit(FRAME, FRAME.age > 40)
    assert_allclose(model.predict_proba(FRAME.iloc[3]), model.predict_proba(FRAME)[3:4])
