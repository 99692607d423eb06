"""The scikit-learn transformer from a table to a sparse matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastlr.data.matrix import Matrix
from fastlr.estimators.transformer import Transformer
from fastlr.features.featurizer import Batches
from fastlr.features.table import TableFeaturizer, TableOptions
from fastlr.features.table.roles import Roles


@dataclass(eq=False, repr=False, kw_only=True)
class TableInput:
    """The parameters, the featuriser and the attributes that the estimators of tables share."""

    number: Any = None
    categorical: Any = None
    date: Any = None
    text: Any = None
    tags: Any = None
    vector: Any = None
    drop: Any = None
    bins: int = 32
    degree: int = 1
    cross: Any = None
    n_features: int | None = None
    ngram_range: tuple[int, int] = (1, 2)
    char_grams: bool | str = "auto"
    min_df: float = 1
    n_jobs: int | None = None

    _takes = "table"

    def _options(self) -> TableOptions:
        return TableOptions.of(self)

    def _featurize(self, X: Any, weights: np.ndarray | None) -> tuple[TableFeaturizer, Matrix]:
        return TableFeaturizer.fit_transform(X, self._options(), self.n_jobs, weights)

    def _fit_featurizer(self, batches: Batches, n_jobs: int) -> TableFeaturizer:
        return TableFeaturizer.fit_batches(batches, self._options(), n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    @property
    def roles_(self: Any) -> Roles:
        return self.featurizer_.roles

    @property
    def n_features_in_(self) -> int:
        return len(self.roles_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(list(self.roles_), object)


class TableEncoder(TableInput, Transformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns a table of numbers, categories, dates and text into a float32 SciPy CSR matrix.

    A table is a pandas, Polars or Arrow table, a 2-D array, a list of dicts, or one row as a dict.
    `transform` matches columns by name (an array's by position) and ignores any others.

    - A number gives a standardised column, and one-hot quantile bins with one for missing. Whole
      numbers with at most 255 distinct values are one-hot encoded as well.
    - A category is one-hot, with a column for missing and one for values seen once or never.
    - A date gives one-hot hour, weekday and month, in the time zone that it had in training, and
      counts as a number too, which goes no further than training's first and last dates.
    - A text gives the features of `TextVectorizer`.
    - A list of tags gives a 1 for each, and a vector its standardised elements.

    Parameters
    ----------
    number, categorical, date, text, tags, vector, drop : column or list of columns, default=None
        Columns, by name or position, whose role is not to be inferred. Integer IDs are taken for
        quantities unless their name, such as `user_id`, or `categorical` says otherwise.
    bins : int, default=32
        The most quantile bins for a number. With 0, a number gives only its standardised value and
        a missing indicator.
    degree : int, default=1
        Add the powers and products of the standardised numbers, up to this degree.
    cross : list of pairs of columns, default=None
        Add a one-hot field for the combinations of each pair. A number takes part by its bins, and
        a date by its hour, its weekday and its month.
    n_features : int, default=None
        Hash all categories and crosses into this many columns, and each text column into as many
        more. No levels or words are then kept.
    ngram_range, char_grams, min_df
        As in `TextVectorizer`, for every text column.
    n_jobs : int, default=None
        Threads; None is every permitted core. The result does not depend on it.

    Attributes
    ----------
    roles_ : dict
        "number", "category", "date", "text", "tags", "vector" or "drop" for each column. One with
        no values, or that names or counts the rows, is dropped. `print` shows a line for each role.
    featurizer_ : TableFeaturizer
    """

    def transform(self, X: Any) -> csr_matrix:
        check_is_fitted(self)
        matrix, unseen = self.featurizer_.transform(X, self.n_jobs), self.featurizer_.unseen
        unseen.warn(unseen.count(matrix, matrix.n_rows), matrix.n_rows)
        return matrix.to_scipy()
