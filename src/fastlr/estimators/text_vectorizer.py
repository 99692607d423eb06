"""The scikit-learn transformer from texts to a sparse matrix."""

from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastlr.data.matrix import Matrix
from fastlr.estimators.saving import SaveMixin
from fastlr.features.text import TextFeaturizer, TextOptions


class TextVectorizer(SaveMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns texts in any script into a float32 SciPy CSR matrix of n-gram features.

    Texts are an iterable of `str`, or a pandas, Polars or Arrow column; a missing one is empty.
    A text given as a list of `str` is taken as already split into tokens.

    Parameters
    ----------
    ngram_range : (int, int), default=(1, 2)
        The fewest and most tokens in a feature. In scripts written without spaces each character
        is a token, and there a range that ends at 2 also takes runs of 3.
    char_grams : bool or "auto", default="auto"
        Whether to add each word's character 4-grams. "auto" adds them when most texts have at
        most 500 characters.
    min_df : int or float, default=1
        Drop the features found in fewer texts than this number or, if a float, this share.
    weighting : {"tfidf", "count", "binary"}, default="tfidf"
        "tfidf" is `(1 + ln count) * idf`, times 0.7 for a character gram, in rows of unit length.
        The others are left unscaled.
    n_features : int, default=None
        Hash the features into this many columns, and keep no vocabulary.
    n_jobs : int, default=None
        Threads; None is every permitted core. The result does not depend on it.

    Attributes
    ----------
    featurizer_ : TextFeaturizer
        The vocabulary, with columns in order of first appearance, and their idf.
    """

    _takes = "text"

    def __init__(
        self,
        *,
        ngram_range: tuple[int, int] = (1, 2),
        char_grams: bool | Literal["auto"] = "auto",
        min_df: float = 1,
        weighting: str = "tfidf",
        n_features: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.ngram_range = ngram_range
        self.char_grams = char_grams
        self.min_df = min_df
        self.weighting = weighting
        self.n_features = n_features
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self._adopt(TextFeaturizer.fit_batches([X], TextOptions.of(self), self.n_jobs))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> csr_matrix:
        featurizer, matrix = TextFeaturizer.fit(X, TextOptions.of(self), self.n_jobs)
        self._adopt(featurizer)
        return self._to_scipy(matrix)

    def transform(self, X: Any) -> csr_matrix:
        check_is_fitted(self)
        return self._to_scipy(self.featurizer_.transform(X, self.n_jobs))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Words as `not good`, character grams as `[ goo]`, hash buckets as `#123`."""
        check_is_fitted(self)
        return np.array(self.featurizer_.names(np.arange(self.featurizer_.n_features)), object)

    def _adopt(self, featurizer: TextFeaturizer) -> None:
        featurizer.options.check_yield(featurizer.n_features)
        self.featurizer_ = featurizer

    def _to_scipy(self, matrix: Matrix) -> csr_matrix:
        result = matrix.to_scipy()
        if self.featurizer_.options.n_features:
            result.eliminate_zeros()  # those of any buckets under min_df
        return result

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags
