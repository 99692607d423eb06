import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastlr import LogisticRegression, TableClassifier

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income": RANDOM.normal(50_000, 9000, 900),
        "plan": RANDOM.choice(["gold", "basic", "silver"], 900),
        "age": np.where(RANDOM.random(900) < 0.1, np.nan, RANDOM.integers(18, 80, 900)),
    }
)
LOGITS = (X.income - 50_000) / 9000 + (X.plan == "gold") + RANDOM.logistic(size=900)
Y = LOGITS > 0


def plain(X, y, **options):
    return TableClassifier(**{"C": np.inf, "bins": 0} | options).fit(X, y)


@pytest.mark.parametrize("y", [Y, np.digitize(LOGITS, [-1, 1])])
def test_it_is_the_summary_of_the_matrix_that_one_would_make_by_hand(y):
    by_hand = pd.DataFrame(
        {
            "income": X.income,
            "plan=gold": X.plan == "gold",
            "plan=silver": X.plan == "silver",
            "age": X.age.fillna(X.age.mean()),
            "age is missing": X.age.isna(),
        }
    ).astype(float)
    found = plain(X, y).summary(X, y)
    expected = LogisticRegression(C=np.inf).fit(by_hand, y).summary(by_hand, y)
    assert found.names == expected.names
    for name in ("odds_ratio", "std_error", "lower", "upper"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ({}, {"C": 1}, "C=inf and bins=0"),
        ({}, {"degree": 2}, r'not apply to "income\^2"'),
        ({"paid": X.plan == "basic"}, {}, "collinear.*paid"),
        ({"shop": np.where(Y & (X.index < 20), "a", "b")}, {}, '"shop=a" separates'),
        ({"score": LOGITS}, {}, '"score" separates'),
    ],
)
def test_errors_name_the_column(more, options, message):
    with pytest.raises(ValueError, match=message):
        plain(X.assign(**more), Y, **options).summary(X.assign(**more), Y)


def test_other_rows_are_refused():
    with pytest.raises(ValueError, match="not the fit of these rows"):
        plain(X, Y).summary(X[:200], Y[:200])
