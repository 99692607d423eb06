"""From texts in any script to a calibrated classifier."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from sklearn.utils import Tags

from fastlr.data.matrix import Matrix
from fastlr.estimators.base import Classifier
from fastlr.features.featurizer import Weighted
from fastlr.features.text import TextFeaturizer, TextOptions


class TextClassifier(Classifier):
    """Logistic regression on the n-grams of texts, with calibrated probabilities.

    Texts are an iterable of `str`, or a pandas, Polars or Arrow column. Labels are one class for
    each text, a list of labels for each, or a 0/1 matrix. The features are `TextVectorizer`'s, each
    scaled by how well naive Bayes finds that it tells the classes apart.

    Parameters
    ----------
    C : float or "auto", default=20.0
        "auto" takes the value from 1 to 1,000 with the least held-out log loss.
    calibrate : bool, default=True
        Find, on held-out texts, the multiplier of the logits that gives the least log loss.
    cv : int, float, splitter or list of (train, test), default=None
        None holds out a fifth of the texts, or uses folds if `C` or `threshold` needs them. With
        None or a number, copies of one text are held out together.
    ngram_range, char_grams, min_df, weighting, n_features
        As in `TextVectorizer`.
    positive : label, default=None
        Of two classes, the one that `threshold`, `negative_rate`, scores and reasons refer to. None
        is the yes of a yes and a no, or else the later in numeric or alphabetical order.
    l1_ratio, tol, max_iter, class_weight, multi_class, threshold, negative_rate, solver, \
random_state, n_jobs
        As in `LogisticRegression`.

    Attributes
    ----------
    logit_scale_ : float
        The calibration's multiplier: logits are this times the margins of `coef_` and `intercept_`.
    featurizer_ : TextFeaturizer
    coef_, intercept_, classes_, gap_, solver_, n_iter_, history_, C_, threshold_, validation_
        As in `LogisticRegression`.
    """

    _takes = "text"
    _auto_Cs = np.logspace(0, 3, 7)

    def __init__(
        self,
        *,
        C: float | str = 20.0,
        l1_ratio: float = 0.0,
        calibrate: bool = True,
        ngram_range: tuple[int, int] = (1, 2),
        char_grams: bool | Literal["auto"] = "auto",
        min_df: float = 1,
        weighting: str = "tfidf",
        n_features: int | None = None,
        class_weight: Any = None,
        multi_class: str = "auto",
        positive: Any = None,
        threshold: Any = None,
        negative_rate: float | None = None,
        cv: Any = None,
        tol: float = 1e-4,
        max_iter: int | None = None,
        solver: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.calibrate = calibrate
        self.ngram_range = ngram_range
        self.char_grams = char_grams
        self.min_df = min_df
        self.weighting = weighting
        self.n_features = n_features
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.positive = positive
        self.threshold = threshold
        self.negative_rate = negative_rate
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter
        self.solver = solver
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _featurize(self, X: Any, weights: np.ndarray | None) -> tuple[TextFeaturizer, Matrix]:
        featurizer, matrix = TextFeaturizer.fit(X, TextOptions.of(self), self.n_jobs, weights)
        featurizer.options.check_yield(matrix.nnz)
        return featurizer, matrix

    def _fit_featurizer(
        self, batches: Callable[[], Iterable[Weighted]], n_jobs: int
    ) -> TextFeaturizer:
        featurizer = TextFeaturizer.fit_batches(batches(), TextOptions.of(self), n_jobs)
        featurizer.options.check_yield(featurizer.n_features)
        return featurizer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
