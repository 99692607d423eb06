"""Tables of numbers, categories, dates and text to a sparse matrix."""

from fastlr.features.table.featurizer import TableFeaturizer
from fastlr.features.table.options import TableOptions

__all__ = ["TableFeaturizer", "TableOptions"]
