"""What the transformers share: a featuriser, behind scikit-learn's methods."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastlr.data.matrix import Matrix
from fastlr.estimators.saving import SaveMixin
from fastlr.features.featurizer import Weighted


class Transformer(SaveMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Subclasses fit the featuriser, as those of `Classifier` do."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.featurizer_ = self._fit_featurizer(lambda: [Weighted(X, None)], self.n_jobs)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> csr_matrix:
        self.featurizer_, matrix = self._featurize(X, None)
        return self._to_scipy(matrix)

    def transform(self, X: Any) -> csr_matrix:
        check_is_fitted(self)
        return self._to_scipy(self.featurizer_.transform(X, self.n_jobs))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Such as `not good`, `[ goo]`, `age in [30, 35)` and `city=Paris × when hour=18`."""
        check_is_fitted(self)
        return np.array(self.featurizer_.names(np.arange(self.featurizer_.n_features)), object)

    def _to_scipy(self, matrix: Matrix) -> csr_matrix:
        return matrix.to_scipy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
