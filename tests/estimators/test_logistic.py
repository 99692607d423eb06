import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sample_models import matrix
from scipy import sparse, special, stats
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastlr
from fastlr import LogisticRegression

X, y = matrix()
X3, y3 = matrix(n_classes=3)
Y = np.column_stack([y, X[:, 0] > 1, X[:, 1] + y > 0]).astype(int)


def peer(**options):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), fastlr.LogisticRegressionCV(Cs=2), fastlr.TableClassifier()],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_checks(model):
    assert len(check_estimator(model)) > 50


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_every_argument_and_method_of_scikit_learn_is_here(name):
    ours, theirs = getattr(fastlr, name), getattr(linear_model, name)
    assert set(inspect.signature(theirs).parameters) <= set(inspect.signature(ours).parameters)
    missing = {name for name in dir(theirs) if name[0] != "_" and not hasattr(ours, name)}
    assert missing <= {"set_callbacks", "param"}  # the second is a stray loop variable


def test_alpha_is_the_reciprocal_of_C():
    plain, searched = fastlr.LogisticRegression, fastlr.LogisticRegressionCV
    for alpha, C in (4, 0.25), (0, np.inf):
        model = plain(alpha=alpha).fit(X[:, :2], y)
        assert (model.alpha_, model.C_) == (alpha, C)
        assert (model.coef_ == plain(C=C).fit(X[:, :2], y).coef_).all()
    model = searched(alphas=[4, 0.5]).fit(X, y)
    assert (model.alphas_.tolist(), model.Cs_.tolist()) == ([4, 0.5], [0.25, 2])
    assert searched(alphas=3).fit(X, y).alphas_ == pytest.approx([1e4, 1, 1e-4])
    for both in plain(C=2, alpha=2), plain(C="auto", alpha=2), searched(Cs=3, alphas=[1]):
        with pytest.raises(ValueError, match="not both"):
            both.fit(X, y)
    with pytest.raises(ValueError, match="alpha must be"):
        plain(alpha=-1).fit(X, y)


@pytest.mark.parametrize("data", [(X, y), (X3, y3)], ids=["binary", "softmax"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.01, "fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {1: 3}},
    ],
)
def test_the_model_is_scikit_learns(data, options):
    weights = np.linspace(0, 2, 200)
    ours, theirs = (m(**options).fit(*data, weights) for m in (LogisticRegression, peer))
    for name in vars(theirs):
        if name.endswith("_") and name[0] != "_":
            assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    for method in "decision_function", "predict_proba", "predict_log_proba", "predict":
        assert_allclose(getattr(ours, method)(data[0]), getattr(theirs, method)(data[0]), atol=1e-6)
    assert ours.score(*data, weights) == theirs.score(*data, weights)


@pytest.mark.parametrize("data", [(X3, y3), (X, Y)], ids=["classes", "labels"])
def test_one_vs_all_is_scikit_learns(data):
    ours = LogisticRegression(multi_class="ovr").fit(*data)
    theirs = OneVsRestClassifier(peer()).fit(*data)
    assert_allclose(ours.predict_proba(data[0]), theirs.predict_proba(data[0]), atol=1e-7)
    assert_array_equal(ours.predict(data[0]), theirs.predict(data[0]))
    assert ours.score(*data) == theirs.score(*data)


def test_many_sparse_labels_of_which_one_never_occurs():
    labels = np.column_stack([np.tile(Y, 15), np.zeros(200, int)])
    chances = LogisticRegression().fit(X, sparse.csr_matrix(labels)).predict_proba(X)
    assert_allclose(chances[:, 42:45], LogisticRegression().fit(X, Y).predict_proba(X), atol=1e-3)
    assert chances[:, -1].max() < 1e-9


@pytest.mark.parametrize(
    "old, new",
    [
        ({"penalty": "l1", "solver": "liblinear", "intercept_scaling": 9}, {"l1_ratio": 1}),
        ({"penalty": "l2", "dual": True, "solver": "lbfgs", "l1_ratio": None}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.4, "solver": "saga"}, {"l1_ratio": 0.4}),
        ({"penalty": None}, {"C": np.inf}),
    ],
)
def test_older_arguments_mean_the_same_optimum(old, new):
    assert_array_equal(*(LogisticRegression(**options).fit(X, y).coef_ for options in (old, new)))


@pytest.mark.parametrize("solver", ["dual-cd", "newton", "cholesky", "l-bfgs", "gradient-descent"])
def test_solvers_by_name_and_their_history(solver, capsys):
    model = LogisticRegression(solver=solver, verbose=1).fit(X, y)
    assert model.history_["solver"][[0, -1]].tolist() == [solver, model.solver_]
    assert_allclose(model.coef_, peer().fit(X, y).coef_, atol=1e-7)
    objective = log_loss(y, model.predict_proba(X), normalize=False) + (model.coef_**2).sum() / 2
    assert model.history_["objective"][-1] == pytest.approx(objective)
    assert len(capsys.readouterr().out.splitlines()) == len(model.history_) == model.n_iter_[0] + 1


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_data_frames_keep_their_names(form):
    columns = dict(zip("abcde", X.T, strict=True))
    model = LogisticRegression().fit(form(columns), y)
    assert list(model.feature_names_in_) == list("abcde")
    assert_allclose(
        model.predict_proba(form(columns)), peer().fit(X, y).predict_proba(X), atol=1e-7
    )
    with pytest.raises(ValueError, match="same order"):
        model.predict(form(dict(reversed(columns.items()))))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_coefficients_can_be_assigned_or_edited():
    model = LogisticRegression()
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.classes_, model.coef_, model.intercept_ = ["a", "b"], np.ones((1, 5)), 0.5
    assert_allclose(model.decision_function(X), X.sum(axis=1) + 0.5)
    model.coef_[0, 1:] = 0
    assert model.predict([[1, -9, 0, 0, 0]]).tolist() == ["b"]

    model = pickle.loads(pickle.dumps(LogisticRegression(threshold=0.3).fit(X, y)))
    model.coef_[:] = 2
    assert_allclose(model.decision_function(X), 2 * X.sum(axis=1) + model.intercept_)
    model.intercept_ = np.array([1.0])
    model.coef_ *= 2
    assert_allclose(model.decision_function(X), 4 * X.sum(axis=1) + 1)
    assert model.threshold_ == 0.3


def test_sparsify_keeps_the_model(tmp_path):
    model = LogisticRegression(C=0.05, l1_ratio=1, multi_class="ovr").fit(X3, y3)
    chances = model.predict_proba(X3)
    model.sparsify().save(tmp_path / "model")
    assert sparse.issparse(model.coef_)
    assert_array_equal(model.predict_proba(X3), chances)
    assert_array_equal(fastlr.load(tmp_path / "model").predict_proba(X3), chances)
    assert isinstance(model.densify().coef_, np.ndarray)


def test_warm_start_goes_on_from_the_coefficients():
    big = matrix(5000, 100)
    model = LogisticRegression(warm_start=True, solver="newton").fit(*big)
    first, kept = model.coef_, model.coef_.copy()
    assert model.n_iter_[0] > 2
    assert model.fit(*big).n_iter_[0] <= 1
    model.set_params(C=0.001).fit(*big)
    assert_array_equal(first, kept)


def test_an_unfinished_fit_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        LogisticRegression(max_iter=1).fit(X, y)
    assert caught[0].filename == __file__
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticRegression(C=np.inf).fit(X, X[:, 0] > 0)


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = LogisticRegression().fit(X, y)
    chances = model.predict_proba(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(pd.DataFrame({"a": [np.nan, 1]}), [0, 1])
    assert_array_equal(model.predict_proba(X), chances)


def test_offset_penalty_factor_and_bounds_meet_the_optimality_conditions():
    offset, factor = np.sin(np.arange(200)), np.array([0, 1, 2, 50, 1])
    model = LogisticRegression(penalty_factor=factor, bounds=(None, 0.2)).fit(X, y, offset=offset)
    coef, residuals = model.coef_[0], model.predict_proba(X, offset=offset)[:, 1] - y
    gradient, held = X.T @ residuals + factor * coef, coef == 0.2
    assert 0 < held.sum() < 5 and (gradient[held] < 0).all()
    assert_allclose([*gradient[~held], residuals.sum()], 0, atol=1e-6)


def test_in_scikit_learns_meta_estimators():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    grid = {"logisticregression__C": [1e-4, 1]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(X3, y3)
    assert search.best_params_ == {"logisticregression__C": 1}
    ours, theirs = (CalibratedClassifierCV(m).fit(X, y) for m in (LogisticRegression(), peer()))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


def test_metadata_routing_brings_weights_and_offsets():
    extras = {"sample_weight": np.linspace(0, 2, 200), "offset": X[:, 0]}
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True, offset=True)
        make_pipeline(model).fit(X, y, **extras)
    assert_array_equal(model.coef_, LogisticRegression().fit(X, y, **extras).coef_)


@pytest.mark.parametrize(
    "labels, multi_class", [(y, "auto"), (y3, "auto"), (y3.astype(str), "ovr"), (Y, "auto")]
)
def test_to_sklearn_predicts_alike(labels, multi_class):
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = LogisticRegression(l1_ratio=0.5, multi_class=multi_class).fit(frame, labels)
    exported = model.to_sklearn()
    assert b"fastlr" not in pickle.dumps(exported)
    assert_array_equal(exported.predict(frame), model.predict(frame))
    assert_allclose(exported.predict_proba(frame), model.predict_proba(frame))


def test_to_sklearn_refuses_what_it_cannot_express():
    with pytest.raises(ValueError, match="threshold"):
        LogisticRegression(threshold=0.3).fit(X, y).to_sklearn()
    with pytest.raises(ValueError, match="offset"):
        LogisticRegression().fit(X, y, offset=X[:, 0]).to_sklearn()
    with pytest.raises(ValueError, match="TextClassifier's features"):
        fastlr.TextClassifier().fit(["a", "b"], [0, 1]).to_sklearn()


def gaussians(n_rows, n_classes):
    random = np.random.default_rng(0)
    classes = random.choice(n_classes, n_rows, p=special.softmax(np.arange(n_classes) / 2))
    means = random.normal(size=(n_classes, 3)) / 2
    return (means[classes] + random.normal(size=(n_rows, 3))) * [1, 2, 0.5], classes


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, lambda X: X + 7e7])
def test_gaussian_naive_bayes_gives_the_posterior(n_classes, form):
    X, y = gaussians(300, n_classes)
    means = np.array([X[y == k].mean(axis=0) for k in range(n_classes)])
    spread = (X - means[y]).std(axis=0)
    joint = np.bincount(y) * stats.norm.pdf(X[:, None], means, spread).prod(axis=2)
    model = LogisticRegression.from_gaussian_nb(form(X), y)
    assert_allclose(model.predict_proba(form(X)), joint / joint.sum(axis=1)[:, None], atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fit_approaches_gaussian_naive_bayes_on_its_data(n_classes):
    def distance(n_rows):
        data = gaussians(n_rows, n_classes)
        fitted = LogisticRegression(C=np.inf).fit(*data)
        return abs(fitted.coef_ - LogisticRegression.from_gaussian_nb(*data).coef_).max()

    assert distance(100_000) < min(0.01, distance(100) / 5)


def test_gaussian_naive_bayes_ignores_a_constant_column():
    model = LogisticRegression.from_gaussian_nb(np.column_stack([X, np.full(200, 0.1)]), y)
    assert_allclose(model.coef_[0], [*LogisticRegression.from_gaussian_nb(X, y).coef_[0], 0])


@pytest.mark.parametrize(
    "options",
    [{"C": 0}, {"C": "best"}, {"C": np.nan}, {"l1_ratio": 2}, {"tol": -1}, {"solver": "adam"}]
    + [{"cv": 1}, {"negative_rate": 0}, {"threshold": "f2"}, {"threshold": ("recall", 80)}]
    + [{"threshold": 2}, {"class_weight": {7: 1}}, {"bounds": 0}, {"n_jobs": 0}, {"max_iter": 1.5}],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        LogisticRegression(**options).fit(X, y)


@pytest.mark.parametrize(
    "options, labels",
    [({"threshold": "f1"}, y3), ({"negative_rate": 0.1}, y3), ({"class_weight": "balanced"}, Y)],
)
def test_a_parameter_that_does_not_suit_the_labels_is_named(options, labels):
    with pytest.raises(ValueError, match=next(iter(options))):
        LogisticRegression(**options).fit(X, labels)


@pytest.mark.parametrize("X", [["good", "bad"], [[1.5, "Oslo"], [2.5, "Lima"]]])
def test_strings_are_pointed_to_the_estimators_that_take_them(X):
    with pytest.raises(ValueError, match="TextClassifier for texts, TableClassifier for tables"):
        LogisticRegression().fit(np.array(X, object), [0, 1])
