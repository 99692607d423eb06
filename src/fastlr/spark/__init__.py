"""Logistic regression as a `pyspark.ml` estimator, and any model's predictions on Spark."""

from importlib import import_module
from typing import Any

__all__ = ["LogisticRegression", "LogisticRegressionModel", "transform"]


# Names load on first use: executors import this package too, and have no need of `pyspark.ml`.
def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fastlr.spark' has no attribute {name!r}")
    module = "scoring" if name == "transform" else "classification"
    return getattr(import_module(f"fastlr.spark.{module}"), name)
