"""Values that training never had."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import features, fit

from fastlr import TableClassifier, TableEncoder


def test_a_new_whole_number_shares_no_column_with_a_missing_one():
    featurizer = fit({"term": [12, 24, None] * 9})
    assert not features(featurizer, {"term": 18}).keys() & features(featurizer, {"term": None})


def test_no_trend_is_carried_past_the_last_date():
    featurizer = fit({"day": np.arange(30).astype("datetime64[D]")})
    last, later = (features(featurizer, {"day": day}) for day in ("1970-01-30", "2030-01-01"))
    assert later["day"] == last["day"] > 1.5


def test_booleans_stand_for_0_and_1_only_where_those_were_all():
    featurizer = fit({"member": [0, 1, 1], "count": [0, 1, 2]})
    expected = features(featurizer, {"member": 1, "count": 0})
    assert features(featurizer, {"member": "True", "count": 0}) == expected
    assert features(featurizer, pd.DataFrame({"member": ["TRUE", "0"], "count": 0})) == expected
    with pytest.raises(ValueError, match='"count" holds numbers'):
        features(featurizer, {"member": 1, "count": "True"})


@pytest.mark.parametrize("library", [pd, pl])
def test_a_dict_of_series_is_a_table(library):
    columns = {"a": library.Series(["p", "q", "p"]), "b": library.Series([1.5, 2.5, 0.5])}
    assert fit(columns).transform(columns).n_rows == 3


@pytest.mark.parametrize("method", ["predict", "transform"])
def test_far_more_unseen_values_than_rare_ones_foretell_draw_one_warning(method):
    def rows(n, seed):
        random = np.random.default_rng(seed)
        shops = np.char.add("s", random.zipf(1.2, n).astype(str))
        return pd.DataFrame({"plan": random.choice(["a", "b", "c"], n), "shop": shops})

    model = TableClassifier(C=1) if method == "predict" else TableEncoder()
    use = getattr(model.fit(rows(2000, 0), np.arange(2000) % 2), method)
    with warnings.catch_warnings(action="error"):
        for seed, n in enumerate([50] * 30 + [5000], 1):
            use(rows(n, seed))
        use(rows(49, 1).assign(plan="A"))
    with pytest.warns(
        UserWarning, match='"plan" has values that the model does not know'
    ) as caught:
        use(rows(200, 1).replace({"plan": {"a": "A"}}))
        use(rows(200, 1).assign(plan="A"))
    assert len(caught) == 1
