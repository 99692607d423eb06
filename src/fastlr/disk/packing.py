"""From batches of a file's rows to a featuriser, and to blocks of a few megabytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.data.block import Block
from fastlr.data.checks import pack
from fastlr.data.design import labelled
from fastlr.data.matrix import Matrix
from fastlr.disk.budget import Budget, resident
from fastlr.features.featurizer import Weighted
from fastlr.features.table import TableFeaturizer, TableOptions
from fastlr.features.text import TextFeaturizer, TextOptions
from fastlr.labels.classes import encode
from fastlr.readers import Source
from fastlr.readers.files import in_parallel
from fastlr.readers.rows import Columns, Rows, take
from fastlr.support import threads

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
        return TextFeaturizer.fit_batches(batches(), TextOptions.of(model), budget.n_jobs)
    if columns.input == "table":
        return TableFeaturizer.fit_batches(batches, TableOptions.of(model), budget.n_jobs)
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
    return rows._replace(
        data=take(rows.data, span),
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
        batches = columns.labelled_batches(source, self.classes, self.kind)
        batches = (rows for rows in batches if len(rows.y))
        parts = (part for rows in batches for part in _cut(rows, self._bytes(rows) / BLOCK_BYTES))
        return in_parallel(lambda rows: (self._block(rows), rows), parts, self.n_jobs)

    def _bytes(self, rows: Rows) -> float:
        """About what the rows take in a pass."""
        n_rows = len(rows.y)
        if self.featurizer is None:
            entries = len(rows.data.indices) if isinstance(rows.data, Matrix) else rows.data.size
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
            return pack(data, 1).narrowed()
        csr: Matrix = self.featurizer.transform(data, 1)
        if isinstance(self.featurizer, TextFeaturizer):  # its values are yet to be scaled
            return csr
        return pack(csr, 1)
