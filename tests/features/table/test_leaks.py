import numpy as np
import pandas as pd
import pytest

from fastlr import TableClassifier, fit_files

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame({"x": RANDOM.normal(size=600), "c": RANDOM.choice(list("pqr"), 600)})
CLASSES = RANDOM.integers(3, size=600)
YES = CLASSES == 0


@pytest.fixture(params=["memory", "disk"])
def train(request, tmp_path):
    def run(leak, y, **options):
        model, rows = TableClassifier(C=1, **options), NOISE.assign(leak=leak)
        if request.param == "memory":
            return model.fit(rows, y)
        labels = y if isinstance(y, pd.DataFrame) else pd.DataFrame({"label": y})
        rows.join(labels).to_parquet(tmp_path / "rows.parquet")
        return fit_files(model, tmp_path / "rows.parquet", label=list(labels), memory="4G")

    return run


@pytest.mark.parametrize(
    ("leak", "y", "options"),
    [
        (np.where(YES, "stayed", "left"), YES, {}),
        (np.where(YES, "stayed", "left"), YES, {"n_features": 64}),
        (np.where(YES, 7, 2), YES, {"bins": 0}),
        (np.where(YES, "closed", None), YES, {}),
        (np.array([5, 1, 3])[CLASSES], CLASSES, {}),
        (~YES, pd.DataFrame({"a": CLASSES == 1, "b": YES}), {}),
    ],
)
def test_the_label_under_other_names_is_refused(train, leak, y, options):
    with pytest.raises(ValueError, match='"leak" is the label itself.*drop="leak"'):
        train(leak, y, **options)
    assert train(leak, y, drop="leak", **options).roles_["leak"] == "drop"


@pytest.mark.parametrize(
    ("leak", "y"),
    [
        (RANDOM.random(600) - YES, YES),
        (np.where(YES, RANDOM.random(600), np.nan), YES),
        (np.array(["won", "lost", "void"])[CLASSES], YES),
        (CLASSES * 10 + RANDOM.integers(3, size=600), CLASSES),
        (pd.to_datetime(RANDOM.integers(99, size=600) + 100 * YES, unit="D"), YES),
    ],
)
def test_a_column_that_alone_predicts_the_label_draws_a_warning(train, leak, y):
    with pytest.warns(UserWarning, match='"leak" alone predicts the label'):
        train(leak, y)


@pytest.mark.parametrize(
    ("leak", "y"),
    [
        (3 * YES + RANDOM.normal(size=600), YES),
        (np.char.add("s", RANDOM.integers(1500, size=600).astype(str)), YES),
        (YES, CLASSES),
        (np.arange(600) == 9, np.arange(600) == 9),
    ],
)
def test_strong_columns_rare_values_and_chance_raise_no_alarm(train, leak, y):
    assert train(leak, y).roles_["leak"] != "drop"
