"""From the user's files to Arrow tables and sparse matrices, whole or in batches."""

from fastlr.labels.spelling import Labels, labels
from fastlr.readers.formats import FORMATS
from fastlr.readers.libsvm import LibsvmRows
from fastlr.readers.source import Source, read

__all__ = ["FORMATS", "Labels", "LibsvmRows", "Source", "labels", "read"]
