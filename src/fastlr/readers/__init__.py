"""From the user's files to Arrow tables and sparse matrices, whole or in batches."""

from fastlr.readers.formats import FORMATS
from fastlr.readers.libsvm import Matrix
from fastlr.readers.source import Source, read
from fastlr.readers.targets import Labels, labels

__all__ = ["FORMATS", "Labels", "Matrix", "Source", "labels", "read"]
