"""From batches of a file's rows to a featuriser, and to blocks of a few megabytes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.data.block import Block
from fastlr.data.checks import pack
from fastlr.disk.budget import Budget, resident
from fastlr.disk.design import DiskDesign
from fastlr.disk.scratch import Scratch
from fastlr.features.featurizer import Featurizer, Weighted
from fastlr.labels.counts import raw_weights, with_features
from fastlr.labels.task import Task
from fastlr.readers import Source
from fastlr.readers.files import in_parallel
from fastlr.readers.labelling import Unseen
from fastlr.readers.rows import Columns, Rows, take
from fastlr.support import threads
from fastlr.training.folds import group_places, time_places

# A block's entries and its rows' curvature stay in cache from the read to the last sum.
BLOCK_BYTES = 2**22
# Rows featurised to learn how large a row is.
PROBE_ROWS = 64
# Text tokenised at a time, as a byte of it can give several entries of eight bytes.
TEXT_BYTES = 2**19


def featurizer_batches(
    source: Source, columns: Columns, task: Task, budget: Budget
) -> Callable[[], Iterator[Weighted]]:
    """A function that reads the rows anew, in parts that a featuriser can learn from."""
    before, least = resident(), source.least_bytes(columns.features)

    def batches() -> Iterator[Weighted]:
        parts = (
            Weighted(part.data, raw_weights(part.y, part.weights))
            for rows in columns.batches(source, task.classes.tolist())
            for part in _cut(rows, _text_bytes(rows.data) / TEXT_BYTES)
        )
        return budget.watched(parts, before, len(columns.features), least)

    return batches


def _text_bytes(data: Any) -> int:
    """Those of the column that has most, where they are more than a number's."""
    columns = data.columns if isinstance(data, pa.Table) else [data]
    arrow = (column for column in columns if isinstance(column, pa.ChunkedArray))
    return max((column.nbytes - 16 * len(column) for column in arrow), default=0)


def _cut(rows: Rows, parts: float) -> Iterator[Rows]:
    n_rows = len(rows.y)
    for span in threads.spans(n_rows, min(max(1, ceil(parts)), n_rows)):
        cells = {name: getattr(rows, name) for name in ("y", "weights", "groups", "times")}
        cut = {name: column[span] for name, column in cells.items() if column is not None}
        yield rows._replace(data=take(rows.data, span), **cut)


@dataclass(frozen=True)
class Packer:
    featurizer: Featurizer
    task: Task
    budget: Budget
    scratch: Scratch

    def design(self, source: Source, columns: Columns, unseen: Unseen) -> DiskDesign:
        batches = (rows for rows in columns.labelled(source, unseen) if len(rows.y))
        parts = (part for rows in batches for part in _cut(rows, self._bytes(rows) / BLOCK_BYTES))
        blocks = in_parallel(self._block, parts, self.budget.n_jobs)
        return DiskDesign.write(self.scratch, self.budget, blocks)

    def _bytes(self, rows: Rows) -> float:
        """About what the rows take in a pass."""
        n_rows = len(rows.y)
        probe = take(rows.data, np.arange(0, n_rows, ceil(n_rows / PROBE_ROWS)))
        matrix = self.featurizer.transform(probe, 1)
        return n_rows * (
            6 * self.featurizer.growth * matrix.nnz / matrix.n_rows + 9 * self.task.n_lanes
        )

    def _block(self, rows: Rows) -> Block:
        matrix = pack(self.featurizer.transform(rows.data, 1), 1).narrowed()
        places: np.ndarray | None
        if rows.times is not None:
            places = time_places(rows.times)
        elif rows.groups is not None:
            places = group_places(np.asarray(rows.groups))
        else:
            places = self.featurizer.times(rows.data)
        targets = self.task.encode(rows.y)
        labels = self.task.block(targets, weights=rows.weights)
        return with_features(labels, targets, matrix, places)
