"""All that prediction needs, its reasons and its file format, without scikit-learn or SciPy."""

from fastlr.predictor.predictor import Predictor

__all__ = ["Predictor"]
