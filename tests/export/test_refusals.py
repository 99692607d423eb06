import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastlr

Y = np.random.default_rng(0).random(40) < 0.5
FRAME = pd.DataFrame({"city": ["a", "b"] * 20, "note": ["it was good", "it was bad"] * 20})


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (fastlr.TextClassifier(), FRAME.note, "cannot split texts .* fastlr serve"),
        (fastlr.TableClassifier(text=["note"]), FRAME, 'text in column "note"; fit with drop='),
        (fastlr.TableClassifier(tags=["note"]), FRAME, 'tags in column "note"'),
        (fastlr.TableClassifier(n_features=8), FRAME[["city"]], 'hashed column "city".*n_features'),
        (fastlr.LogisticRegression(), sparse.eye(40, 30_000).tocsr(), "30,000 columns"),
    ],
)
def test_what_a_target_cannot_express_is_named(model, X, message):
    model.fit(X, Y)
    for export in model.to_onnx, lambda: model.to_sql("rows"):
        with pytest.raises(ValueError, match=message):
            export()


def test_names_that_would_be_misread_are_refused():
    def named(*names):
        return fastlr.LogisticRegression().fit(pd.DataFrame(np.eye(40, 2), columns=names), Y)

    for export, message in [
        (lambda: named("age", "AGE").to_sql("rows"), "'age' and 'AGE' for one"),
        (lambda: named("${env:HOME}", "b").to_sql("rows", "spark"), "cannot spell"),
        (lambda: named("label", "b").to_onnx(), 'cannot be named "label"'),
        (lambda: named("a", "b").to_sql("rows", "oracle"), "duckdb, sqlite, postgres, spark"),
        (lambda: named("a", "b").to_sql(""), "a table's name"),
    ]:
        with pytest.raises(ValueError, match=message):
            export()
