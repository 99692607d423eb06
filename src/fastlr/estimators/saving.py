"""Estimators to model files and back."""

import re
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import fastlr
from fastlr.predictor import storage
from fastlr.predictor.predictor import Predictor, featurizer_from_state

# The estimators that a file may name. The first for each input is the one that a predictor gets.
CLASSIFIERS = ("LogisticRegression", "LogisticRegressionCV", "TextClassifier", "TableClassifier")
TRANSFORMERS = ("TextVectorizer", "TableEncoder")
_FITTED = re.compile(r"[a-zA-Z]\w*_")
# The fitted attributes that are views of the predictor or the featuriser, which are stored instead.
_DERIVED = ("coef_", "intercept_", "classes_", "featurizer_", "feature_names_in_")


class SaveMixin:
    def save(self: Any, path: storage.Path) -> None:
        """Write one file, whole or not at all, that `fastlr.load` opens in any later release.

        A parameter that is code or data, such as a splitter, a scorer or a list of folds, is left
        out, and has its default in the loaded estimator.
        """
        document = self._document()
        storage.write(path, document, compress=document.get("predictor", {}).get("shrunk", False))

    def _document(self: Any) -> dict[str, Any]:
        check_is_fitted(self)
        names = (kind.__name__ for kind in type(self).__mro__)
        name = next(name for name in names if name in CLASSIFIERS + TRANSFORMERS)
        parameters = self.get_params(deep=False)
        document = {
            "estimator": name,
            "written_by": fastlr.__version__,
            "parameters": {
                key: value
                for key, value in parameters.items()
                if (np.isscalar(value) or key != "cv") and storage.can_store(value)
            },
            "fitted": {
                key: value
                for key, value in vars(self).items()
                if _FITTED.fullmatch(key) and key not in _DERIVED
            },
        }
        if name in TRANSFORMERS:
            document["featurizer"] = self.featurizer_.state()
        else:
            document["predictor"] = self.predictor_.state()
        return document


def load(path: storage.Path) -> Any:
    """The estimator that `save` wrote. A cut, altered, foreign or newer file raises ValueError."""
    with storage.reading(path) as document:
        if "estimator" not in document:
            return from_predictor(Predictor.from_state(document["predictor"]))
        name = document["estimator"]
        if name not in CLASSIFIERS + TRANSFORMERS:
            raise ValueError("it names no estimator of this release")
        estimator = getattr(fastlr, name)()
        known = estimator.get_params(deep=False)
        estimator.set_params(**{k: v for k, v in document["parameters"].items() if k in known})
        fitted = {k: v for k, v in document["fitted"].items() if _FITTED.fullmatch(k)}
        vars(estimator).update(fitted)
        if name in TRANSFORMERS:
            estimator.featurizer_ = featurizer_from_state(estimator._takes, document["featurizer"])
            return estimator
        estimator.predictor_ = Predictor.from_state(document["predictor"])
        if estimator.predictor_.input != estimator._takes:
            raise ValueError(f"its features are not those of a {name}")
        return estimator


def classifier_for(input: str) -> type:
    """The class that takes a "matrix", "text" or "table"."""
    kinds = (getattr(fastlr, name) for name in CLASSIFIERS)
    return next(kind for kind in kinds if kind._takes == input)


def from_predictor(predictor: Predictor, **parameters: Any) -> Any:
    estimator = classifier_for(predictor.input)(**parameters)
    estimator.predictor_ = predictor
    return estimator
