import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastlr

X, y = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def legend(ax):
    ax.figure.savefig(io.BytesIO(), dpi=20)
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_path_names_the_largest_coefficients_of_a_class():
    names = ["_a", r"$\b$", "c", "d", "e", "f"]  # matplotlib hides the first, and parses the second
    path = fastlr.regularization_path(pd.DataFrame(X, columns=names), y, Cs=[1, 0.01, 0.1])
    coefs = np.array([path.coef(step)[2] for step in (1, 2, 0)])
    order = np.argsort(-abs(coefs).max(axis=0))[: coefs.any(axis=0).sum()]
    ax = fastlr.plot.regularization_path(path, label=2)
    assert legend(ax) == [names[column] for column in order]
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [[0.01, 0.1, 1], coefs[:, order[0]]])
    with pytest.raises(ValueError, match="label="):
        fastlr.plot.regularization_path(path)


@pytest.mark.parametrize(("multi_class", "label"), [("auto", None), ("ovr", 1)])
def test_the_validation_curve_peaks_at_the_chosen_c(multi_class, label):
    model = fastlr.LogisticRegressionCV(Cs=[1, 1e-3, 0.1], cv=3, multi_class=multi_class).fit(X, y)
    curve, mark = fastlr.plot.validation_curve(model, label).lines
    chosen = model.C_ if label is None else model.C_[label]
    assert curve.get_xdata()[curve.get_ydata().argmax()] == mark.get_xdata()[0] == chosen


def test_convergence_has_a_line_for_each_model():
    models = [fastlr.LogisticRegression(solver=name).fit(X, y) for name in ("newton", "l-bfgs")]
    ax = fastlr.plot.convergence(*models, x="iteration")
    assert legend(ax) == ["newton", "l-bfgs, then cholesky"]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), models[1].history_["gap"], atol=1e-15)
    with pytest.raises(ValueError, match="fitted"):
        fastlr.plot.convergence(fastlr.LogisticRegression())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, None])
def test_the_boundary_lies_at_the_threshold(frame):
    data = frame({"u": X[:, 0], "v": X[:, 1]}) if frame else X[:, :2]
    model = fastlr.LogisticRegression(threshold=0.3).fit(data, y == 0)
    ax = fastlr.plot.decision_boundary(model, data, y == 0)
    traced = ax.collections[1].get_paths()[0].vertices
    logits = traced @ model.coef_[0] + model.intercept_
    np.testing.assert_allclose(logits, np.log(0.3 / 0.7), atol=0.02)
    assert ax.get_xlabel() == ("u" if frame else "x0")


def test_the_boundary_takes_a_pipeline_but_only_two_features():
    model = make_pipeline(StandardScaler(), fastlr.LogisticRegression()).fit(X[:, :2], y)
    assert legend(fastlr.plot.decision_boundary(model, X[:, :2], y)) == ["0", "1", "2"]
    with pytest.raises(ValueError, match="two features"):
        fastlr.plot.decision_boundary(model, X, y)
