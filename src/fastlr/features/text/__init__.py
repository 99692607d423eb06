"""Texts to n-gram features, in any script."""

from fastlr.features.text.featurizer import TextFeaturizer
from fastlr.features.text.options import TextOptions

__all__ = ["TextFeaturizer", "TextOptions"]
