import numpy as np
import pandas as pd
import pytest
from sample_models import reviews, tags

import fastlr

random = np.random.default_rng(0)
X = random.normal(size=(600, 3))
FLIPPED = np.arange(600) % 20 == 0
CLEAR = np.sort(X, axis=1)[:, -1] - np.sort(X, axis=1)[:, -2] > 0.5


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (fastlr.LogisticRegression(), np.asarray),
        (fastlr.LogisticRegression(multi_class="ovr", cv=3), np.asarray),
        (fastlr.LogisticRegressionCV(Cs=3), np.asarray),
        (fastlr.TableClassifier(), lambda X: pd.DataFrame(X, columns=["a", "b", "c"])),
    ],
)
def test_wrong_labels_come_first_with_the_right_ones_beside_them(model, form):
    names, truth, wrong = np.array(["a", "b", "c"]), X[CLEAR].argmax(axis=1), FLIPPED[CLEAR]
    given = names[(truth + wrong) % 3]
    table = fastlr.audit(model, form(X[CLEAR]), given).to_pandas()
    assert list(table) == ["row", "label", "suggested", "probability"]
    assert sorted(table.row) == list(range(len(given)))
    assert (table.label == given[table.row]).all() and table.probability.is_monotonic_decreasing
    first = table[: wrong.sum()]
    assert wrong[first.row].mean() > 0.85
    assert (first.suggested == names[truth[first.row]]).mean() > 0.85
    assert not hasattr(model, "coef_")


def test_a_text_is_not_judged_by_a_model_of_its_copies():
    texts, labels = reviews(300, noise=0)
    odd = ["awful awful awful, says customer 7731"] * 6
    table = fastlr.audit(fastlr.TextClassifier(), iter(texts + odd), labels + ["good"] * 6)
    assert sorted(table["row"].to_pylist()[:6]) == list(range(300, 306))


def test_a_missing_label_among_several_is_suggested():
    texts = reviews(300)[0]
    given = tags(texts)
    row = next(k for k, some in enumerate(given) if "soup" in some)
    complete, given[row] = sorted(given[row]), [tag for tag in given[row] if tag != "soup"]
    first = fastlr.audit(fastlr.TextClassifier(), texts, given).to_pylist()[0]
    assert (first["row"], first["label"], first["suggested"]) == (row, sorted(given[row]), complete)


def test_groups_are_held_out_whole_and_rows_with_no_weight_are_left_out():
    groups, weights = np.arange(600) // 10, np.arange(600) % 10
    rows, labels = 5 * np.eye(60)[groups], groups % 2
    apart, together = (
        fastlr.audit(fastlr.LogisticRegression(), rows + X[:, :1], labels, weights, groups=each)
        for each in (None, groups)
    )
    assert sorted(together["row"].to_pylist()) == np.flatnonzero(weights).tolist()
    assert np.mean(apart["probability"]) < 0.1 and np.mean(together["probability"]) > 0.4
