"""From batches of a file's rows to a featuriser, and to blocks of a few megabytes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr import threads
from fastlr.block import Block
from fastlr.classes import encode
from fastlr.cli import labelling
from fastlr.cli.rows import Columns, Rows, report_unlabelled, take
from fastlr.csr import Csr
from fastlr.design import labelled
from fastlr.disk.budget import Budget, resident
from fastlr.features import Weighted
from fastlr.features.table import TableFeaturizer
from fastlr.features.text import TextFeaturizer
from fastlr.matrix import Matrix
from fastlr.packing import pack
from fastlr.readers import Source
from fastlr.readers.files import in_parallel

# A block's entries and its rows' curvature stay in cache from the read to the last sum.
BLOCK_BYTES = 2**22
# Rows featurised to learn how large a row is.
PROBE_ROWS = 64
# Text tokenised at a time, as a byte of it can give several entries of eight bytes.
TEXT_BYTES = 2**19


def fit_featurizer(
    model: Any, source: Source, columns: Columns, classes: Any, budget: Budget
) -> Any:
    before = resident()

    def batches() -> Iterator[Any]:
        parts = (
            Weighted(part.data, part.weights)
            for rows in columns.batches(source, classes)
            for part in _cut(rows, _text_bytes(rows.data) / TEXT_BYTES)
        )
        return budget.watched(parts, before)

    if columns.input == "text":
        return TextFeaturizer.fit_batches(batches(), model._text_options(), budget.n_jobs)
    if columns.input == "table":
        return TableFeaturizer.fit_batches(batches, model._table_options(), budget.n_jobs)
    return None


def _text_bytes(data: Any) -> int:
    """Those of the column that has most, where they are more than a number's."""
    columns = data.columns if isinstance(data, pa.Table) else [data]
    return max(column.nbytes - 16 * len(column) for column in columns)


def _cut(rows: Rows, parts: float) -> Iterator[Rows]:
    n_rows = len(rows.y)
    for span in threads.spans(n_rows, min(max(1, ceil(parts)), n_rows)):
        yield _part(rows, span)


def _part(rows: Rows, span: slice) -> Rows:
    sparse = isinstance(rows.data, Csr)
    return rows._replace(
        data=take(rows.data, np.arange(span.start, span.stop)) if sparse else rows.data[span],
        y=rows.y[span],
        weights=None if rows.weights is None else rows.weights[span],
        carried={name: column[span] for name, column in rows.carried.items()},
    )


@dataclass(frozen=True)
class Packer:
    featurizer: Any
    classes: np.ndarray
    kind: str
    n_jobs: int

    def blocks(self, source: Source, columns: Columns) -> Iterator[tuple[Block, Rows]]:
        """Each block, with the rows that it was made from."""
        batches = self._known(source, columns.batches(source, self.classes.tolist()))
        parts = (part for rows in batches for part in _cut(rows, self._bytes(rows) / BLOCK_BYTES))
        return in_parallel(lambda rows: (self._block(rows), rows), parts, self.n_jobs)

    def _known(self, source: Source, batches: Iterable[Rows]) -> Iterator[Rows]:
        """The batches that have rows, without the labels that only a validation file has."""
        n_labelled = n_rows = 0
        unknown: dict[Any, None] = {}  # in the order met
        for rows in batches:
            n_labelled, n_rows = n_labelled + len(rows.y), n_rows + len(rows.present)
            if self.kind == "lists" and len(rows.y):
                y, strangers = labelling.without_unknown(rows.y, self.classes)
                rows, unknown = rows._replace(y=y), unknown | dict.fromkeys(strangers)
            if len(rows.y):
                yield rows
        report_unlabelled(source, n_labelled, n_rows)
        labelling.warn_of_unknown(list(unknown))

    def _bytes(self, rows: Rows) -> float:
        """About what the rows take in a pass."""
        n_rows = len(rows.y)
        if self.featurizer is None:
            entries = len(rows.data.indices) if isinstance(rows.data, Csr) else rows.data.size
        else:
            probe = take(rows.data, np.arange(0, n_rows, ceil(n_rows / PROBE_ROWS)))
            entries = len(self.featurizer.transform(probe, 1).indices) * n_rows / len(probe)
        return 6 * entries + 9 * n_rows * (1 if self.kind == "binary" else len(self.classes))

    def _block(self, rows: Rows) -> Block:
        targets = encode(rows.y, self.classes, self.kind)
        softmax = len(self.classes) if self.kind == "softmax" else None
        return labelled(self._matrix(rows.data), targets, softmax, rows.weights)

    def _matrix(self, data: Any) -> Matrix:
        if self.featurizer is None:
            return _narrowed(pack(data, 1))
        csr: Csr = self.featurizer.transform(data, 1)
        if isinstance(self.featurizer, TextFeaturizer):  # its values are yet to be scaled
            return Matrix(*csr.shape, csr.indptr, csr.indices, csr.values, 1)
        return pack(csr, 1)


def _narrowed(matrix: Matrix) -> Matrix:
    """With float32 values, if those are the same numbers."""
    if matrix.values is None:
        return matrix
    with np.errstate(over="ignore"):
        values = matrix.values.astype(np.float32)
    return replace(matrix, values=values) if (values == matrix.values).all() else matrix
