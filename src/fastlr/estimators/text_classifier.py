"""From texts in any script to a calibrated classifier."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.utils import Tags

from fastlr.data.block import Block
from fastlr.estimators.base import Classifier, Data
from fastlr.features.text import TextFeaturizer, TextOptions
from fastlr.features.text.counts import class_counts, copy_keys
from fastlr.labels.classes import MULTILABEL, codes
from fastlr.training.naive_bayes import column_factors
from fastlr.training.weights import weights_of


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
        self.threshold = threshold
        self.negative_rate = negative_rate
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter
        self.solver = solver
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _featurized(self, X: Any, weights: np.ndarray | None) -> tuple[Any, TextFeaturizer, None]:
        featurizer, matrix = TextFeaturizer.fit(X, TextOptions.of(self), self.n_jobs, weights)
        featurizer.options.check_yield(len(matrix.indices))
        return matrix, featurizer, None

    def _adapted(self, data: Data, counts: np.ndarray | None) -> tuple[Block, TextFeaturizer]:
        """Columns that no training row holds are dropped, as an unseen text's words would be."""
        block, featurizer, matrix = data.block, data.featurizer, data.block.matrix
        assert isinstance(featurizer, TextFeaturizer)
        weights = weights_of(block) if counts is None else weights_of(block) * counts
        if data.kind in MULTILABEL:
            n_classes, classes = 1, np.zeros(len(weights), int)
        else:
            n_classes, classes = len(data.classes), codes(block.targets, data.kind).astype(int)
        totals = np.bincount(classes, weights, n_classes)
        classes[weights == 0] = -1
        documents = class_counts(matrix, classes, n_classes, weights, self.n_jobs)
        factors = column_factors(documents, totals)
        scaled = featurizer.rescale(matrix, factors, self.n_jobs)
        block = replace(block, matrix=scaled)
        return block, featurizer.scaled(factors) if counts is None else featurizer

    def _copies(self, data: Data) -> np.ndarray:
        return copy_keys(data.block.matrix)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
