import numpy as np
import pytest
from numpy.testing import assert_allclose
from sample_models import matrix

from fastlr import LogisticRegression, regularization_path


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("n_classes, multi_class", [(2, "auto"), (3, "auto"), (3, "ovr")])
def test_each_point_is_a_plain_fit(l1_ratio, n_classes, multi_class):
    X, y = matrix(n_classes=n_classes)
    Cs, weights = [1, 0.01, np.inf, 0.1, 0.1, 10], np.linspace(0, 2, 200)
    options = {"l1_ratio": l1_ratio, "multi_class": multi_class}
    path = regularization_path(X, y, Cs=Cs, sample_weight=weights, **options)
    assert path.Cs.tolist() == Cs and path.gaps.max() <= 1e-4
    for step, C in enumerate(Cs):
        plain = LogisticRegression(C=C, **options).fit(X, y, weights)
        assert_allclose(path.coef(step), plain.coef_, atol=1e-6)
        assert_allclose(path.intercepts[step], plain.intercept_.squeeze(), atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_default_path_starts_where_the_first_coefficient_leaves_zero(n_classes):
    X, y = matrix(n_classes=n_classes)
    path = regularization_path(X, y)
    assert len(path.Cs) == 30
    assert abs(path.coef(0)).max() < 1e-9
    assert LogisticRegression(C=1.01 * path.Cs[0], l1_ratio=1).fit(X, y).coef_.any()


def test_an_unpenalised_column_is_on_the_whole_path():
    path = regularization_path(*matrix(), Cs=[1e-4], penalty_factor=[1, 1, 0, 1, 1])
    assert path.coefs.indices.tolist() == [2]


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="Cs"):
        regularization_path(*matrix(), Cs=[-1])
    with pytest.raises(TypeError, match="takes no C"):
        regularization_path(*matrix(), C=1)
