"""From texts in any script to a calibrated classifier."""

from dataclasses import dataclass

import numpy as np

from fastlr.estimators.base import Classifier
from fastlr.estimators.text_vectorizer import TextInput


@dataclass(eq=False, repr=False, kw_only=True)
class TextClassifier(TextInput, Classifier):
    """Logistic regression on the n-grams of texts, with calibrated probabilities.

    Texts are an iterable of `str`, or a pandas, Polars or Arrow column. Labels are one class for
    each text, a list of labels for each, or a 0/1 matrix. The features are `TextVectorizer`'s, each
    scaled by how well naive Bayes finds that it tells the classes apart.

    Parameters
    ----------
    C : float or "auto", default=None
        None is 20, or less if calibration shows that the model is learning wrong labels by heart.
        "auto" takes the value from 1 to 1,000 with the least held-out log loss.
    calibrate : bool, default=True
        Find, on held-out texts, the scale and shift of the logits that give the least log loss.
    cv : int, float, splitter or list of (train, test), default=None
        None holds out a fifth of the texts, or uses folds if `C` or `threshold` needs them. With
        None or a number, copies of one text are held out together.
    ngram_range, char_grams, min_df, weighting, n_features
        As in `TextVectorizer`.
    positive : label, default=None
        Of two classes, the one that `threshold`, `negative_rate`, scores and reasons refer to. None
        is the yes of a yes and a no, or else the later in numeric or alphabetical order.
    l1_ratio, tol, max_iter, class_weight, multi_class, threshold, fallback, at_least_one, \
negative_rate, solver, random_state, n_jobs
        As in `LogisticRegression`.

    Attributes
    ----------
    logit_scale_, logit_shift_ : float, and array shaped as `intercept_`
        The logits are the margins of `coef_` and `intercept_`, times the first, plus the second.
    featurizer_ : TextFeaturizer
    coef_, intercept_, classes_, gap_, solver_, n_iter_, history_, C_, threshold_, validation_
        As in `LogisticRegression`.
    """

    C: float | str | None = None
    l1_ratio: float = 0.0
    calibrate: bool = True

    _classifying = True
    _usual_C = 20.0
    _auto_Cs = np.logspace(0, 3, 7)
