"""Exact, fast logistic regression for text, tables and matrices."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use: scikit-learn takes a second to import, and prediction does without it.
_HOMES = {
    "read": "readers",
    "fit_files": "estimators.files",
    "audit": "estimators.auditing",
    "load": "estimators.saving",
    "LogisticRegression": "estimators.logistic",
    "LogisticRegressionCV": "estimators.logistic_cv",
    "regularization_path": "estimators.path",
    "TextClassifier": "estimators.text_classifier",
    "TableClassifier": "estimators.table_classifier",
    "TextVectorizer": "estimators.text_vectorizer",
    "TableEncoder": "estimators.table_encoder",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":  # not in __all__, since it needs an extra
        return import_module("fastlr.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastlr' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fastlr.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
