"""The scikit-learn transformer from texts to a sparse matrix."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils import Tags

from fastlr.data.matrix import Matrix
from fastlr.estimators.transformer import Transformer
from fastlr.features.featurizer import Batches
from fastlr.features.text import TextFeaturizer, TextOptions


@dataclass(eq=False, repr=False, kw_only=True)
class TextInput:
    """The parameters and the featuriser that the estimators of texts share."""

    ngram_range: tuple[int, int] = (1, 2)
    char_grams: bool | Literal["auto"] = "auto"
    min_df: float = 1
    weighting: str = "tfidf"
    n_features: int | None = None
    n_jobs: int | None = None

    _takes = "text"
    _classifying = False

    def _featurize(self, X: Any, weights: np.ndarray | None) -> tuple[TextFeaturizer, Matrix]:
        options = TextOptions.of(self, self._classifying)
        featurizer, matrix = TextFeaturizer.fit(X, options, self.n_jobs, weights)
        featurizer.options.check_yield(matrix.nnz)
        return featurizer, matrix

    def _fit_featurizer(self, batches: Batches, n_jobs: int) -> TextFeaturizer:
        options = TextOptions.of(self, self._classifying)
        featurizer = TextFeaturizer.fit_batches(batches(), options, n_jobs)
        featurizer.options.check_yield(featurizer.n_features)
        return featurizer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class TextVectorizer(TextInput, Transformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns texts in any script into a float32 SciPy CSR matrix of n-gram features.

    Texts are an iterable of `str`, or a pandas, Polars or Arrow column; a missing one is empty.
    A text given as a list of `str` is taken as already split into tokens. A row of one cell is
    that cell's text, unless the texts that were fitted were lists of tokens.

    Parameters
    ----------
    ngram_range : (int, int), default=(1, 2)
        The fewest and most tokens in a feature. In scripts written without spaces each character
        is a token, and there a range that ends at 2 also takes runs of 3 (of 4 in Thai).
    char_grams : bool or "auto", default="auto"
        Whether to add each word's character 4-grams. "auto" adds them when most texts have at
        most 500 characters. Unless it is False, Korean words get grams of 1 to 3 syllables.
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

    def _to_scipy(self, matrix: Matrix) -> csr_matrix:
        result = matrix.to_scipy()
        if self.featurizer_.options.n_features:
            result.eliminate_zeros()  # those of any buckets under min_df
        return result
