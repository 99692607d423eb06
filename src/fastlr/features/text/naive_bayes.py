"""Scales for text columns, from how well each tells the classes apart (Wang and Manning 2012)."""

from collections.abc import Iterable
from functools import partial
from math import ceil

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.data.passes import Sums
from fastlr.features.text.counts import count_documents
from fastlr.labels.task import Task
from fastlr.support import threads

# With a rarer class than this out of two, its ratios are mostly noise.
RAREST_CLASS = 0.1
# Classes × columns that one pass counts, unless a single class has more: 8 MB.
COUNTS_PER_PASS = 2**20


def column_factors(design: Design, task: Task) -> tuple[np.ndarray, float]:
    """`1 + r` for each column, and the rarest's, which serves for those that no row holds.

    A count is the weight of a class's rows that hold a column. With π the class's share of all
    counts and L = ln(1 + count / (K·π)), r is |L₁ − L₀| for two classes, or else max L − mean L.
    """
    n_columns = design.shape.n_columns
    totals, entries = design.total(_class_sizes, task)
    present = np.flatnonzero(entries)
    n_classes, (highest, total) = np.count_nonzero(totals), np.zeros((2, n_columns), np.float32)
    parts = min(len(present), ceil(len(present) * n_columns / COUNTS_PER_PASS))
    groups = [present[span] for span in threads.spans(len(present), parts)]
    counted = design.totals(partial(_documents, task=task, n_columns=n_columns), groups)
    for group, (counts,) in zip(groups, counted, strict=True):
        for k, row in zip(group, counts, strict=True):
            ratios = np.multiply(row, entries.sum() / n_classes / entries[k], dtype=np.float32)
            total += np.log(np.add(ratios, 1, out=ratios), out=ratios)  # log1p has no SIMD loop
            np.maximum(highest, ratios, out=highest)
    if n_classes < 2 or (n_classes == 2 and totals[totals > 0].min() < RAREST_CLASS * totals.sum()):
        return np.ones(n_columns, np.float32), 1.0
    reach, unheld = 2 if n_classes == 2 else 1, np.flatnonzero(highest == 0)
    highest[unheld] = highest.max(initial=0)
    rarest = 1 + reach * (1 - 1 / n_classes) * float(highest.min()) if n_columns else 1.0
    factors = 1 + reach * (highest - total / np.float32(n_classes))
    factors[unheld] = rarest
    return factors, rarest


def _classes(block: Block, task: Task) -> np.ndarray:
    """Rows of several labels count as one class."""
    return task.codes(block.targets) if task.exclusive else np.zeros(block.n_rows, int)


def _class_sizes(blocks: Iterable[Block], task: Task) -> Sums:
    """The weight of each class's rows, and of their entries."""
    totals, entries = np.zeros((2, len(task.classes)))
    for block in blocks:
        classes, weights = _classes(block, task), block.row_weights
        totals += np.bincount(classes, weights, len(totals))
        entries += np.bincount(classes, weights * block.matrix.lengths, len(totals))
    return totals, entries


def _documents(blocks: Iterable[Block], group: np.ndarray, task: Task, n_columns: int) -> Sums:
    """For each class of the group, the weight of its rows that hold each column."""
    counts = np.zeros((len(group), n_columns))
    for block in blocks:
        classes = np.where(block.row_weights > 0, _classes(block, task).astype(int), -1)
        for k, row in zip(group, counts, strict=True):
            count_documents(block.matrix, np.flatnonzero(classes == k), block.weights, row)
    return (counts,)
