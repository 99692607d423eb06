import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sample_models import matrix, reviews, table, tags
from scipy import sparse

import fastlr


def test_strongest_features_are_the_largest_coefficients_by_name():
    X, y = matrix(n_columns=8)
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = fastlr.LogisticRegression().fit(frame, np.array(["no", "yes"])[y])
    ranked = sorted(zip(model.coef_[0], frame.columns, strict=True))
    assert model.strongest_features(2) == {
        "no": [(name, -weight) for weight, name in ranked[:2]],
        "yes": [(name, weight) for weight, name in ranked[:-3:-1]],
    }
    assert sum(map(len, model.strongest_features(99).values())) == 8
    assert dict(model.explain(frame.iloc[3])) == dict(model.explain(frame[3:4]))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda X: sparse.csr_matrix(X > 0)])
def test_contributions_are_values_times_coefficients(form):
    X, y = matrix(n_classes=3)
    X = form(X)
    model, cells = fastlr.LogisticRegression().fit(X, y), sparse.csr_array(X).toarray()
    assert_allclose(model.contributions(X).toarray(), cells * model.coef_[model.predict(X)])
    assert_allclose(model.contributions(X, label=1).toarray(), cells * model.coef_[1])
    shares = {f"x{j}": share for j, share in enumerate(cells[0] * model.coef_[2]) if share}
    assert dict(model.explain(X[0], label="2")) == pytest.approx(shares)


@pytest.mark.parametrize("case", ["text", "tags", "table"])
def test_shares_and_intercept_add_up_to_the_logit(case):
    data, y = table() if case == "table" else reviews()
    model = fastlr.TableClassifier() if case == "table" else fastlr.TextClassifier()
    model.fit(data, tags(data) if case == "tags" else y)
    logits, chances = model.decision_function(data), model.predict_proba(data)
    for row in range(5):
        found = model.explain(data[row])
        number = model.classes_.tolist().index(found.label)
        total = found.intercept + sum(share for _, share in found)
        assert total == pytest.approx(logits[row].max(), abs=1e-5)
        assert found.logit == pytest.approx(logits[row].max(), abs=1e-5)
        assert found.probability == pytest.approx(chances[row, number], abs=1e-5)
        sizes = [abs(share) for _, share in found]
        assert sizes == sorted(sizes, reverse=True)


def test_a_text_is_explained_by_its_words():
    model, text = fastlr.TextClassifier().fit(*reviews()), "Tea? AWFUL tea"
    found, opposite = model.explain(text), model.explain(text, label="bad")
    assert found[0].name == "awful" and found[0].share < 0
    assert [text[start:end] for start, end in found.spans["tea"]] == ["Tea", "tea"]
    assert dict(opposite) == {name: -share for name, share in found}
    assert opposite.probability == pytest.approx(1 - found.probability)
    assert "awful" in str(found) and "(intercept)" in str(found)
    assert model.explain("") == []


def test_mistakes_are_named():
    X, y = matrix()
    model = fastlr.LogisticRegression().fit(X, y)
    with pytest.raises(ValueError, match='no class "7"; it has "0", "1"'):
        model.explain(X[0], label=7)
    with pytest.raises(ValueError, match="one row, not 200"):
        model.explain(X)
