"""Columns that give the labels away, found by what they hold in a sample of the training rows."""

import warnings
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln
from scipy.stats import rankdata

from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.features.table.layout import Layout
from fastlr.labels.task import Task
from fastlr.support.errors import InputError, InputWarning, Option

# The rows looked at, fewer if they would have more entries or labels than this.
SAMPLE_ROWS, SAMPLE_ENTRIES = 4000, 1_000_000
# The log of the ways to deal out the labels, from which no column matches them by chance. It takes
# 32 rows of even classes, or 4 positives in 350.
LEAST_SURPRISE = 20
SUSPECT_AUC = 0.999
# Only a column that leaves less than this share of the labels' variance can come near that AUC.
SUSPECT_VARIANCE = 0.5


def check_leaks(layout: Layout, design: Design, task: Task) -> None:
    shape, width = design.shape, len(layout.fields)
    if not width or not np.any(design.label_weights):
        return
    n_rows = min(SAMPLE_ROWS, SAMPLE_ENTRIES / (shape.nnz / shape.n_rows + shape.n_lanes))
    positive, negative = design.label_weights
    rates = np.append(positive, negative.min()) / (positive + negative)[0]
    shares = n_rows / len(rates) / np.maximum(rates * shape.n_rows, 1)
    rows = design.gathered(partial(_drawn, shares, layout.n_features, width))
    if not rows.n_rows:
        return
    labels, entries = _indicators(rows), rows.matrix.indptr[:-1]
    positives = labels.sum(axis=0)
    ways = gammaln(rows.n_rows + 1) - gammaln(positives + 1) - gammaln(rows.n_rows - positives + 1)
    if not (telling := ways >= LEAST_SURPRISE).any():
        return
    one_label = task.exclusive and not task.binary  # whose lanes must all be given away
    labels, classes = (
        labels[:, positives > 0 if one_label else telling],
        task.classes[-task.n_lanes :][telling],
    )
    for column in layout.columns:
        best = np.zeros(labels.shape[1])
        for position in layout.owned[column.name]:
            numeric = layout.fields[position].rule.size == 1 and rows.matrix.values is not None
            cells = (rows.matrix.values if numeric else rows.matrix.indices)[entries + position]
            if position == layout.owned[column.name][0] and _renames(cells, labels, one_label):
                fact = f'column "{column.name}" is the label itself, perhaps under other names; '
                raise InputError(fact, "leave it out, or pass ", Option("drop", column.name))
            best = np.maximum(best, (_auc_of_numbers if numeric else _auc_of_codes)(cells, labels))
        if (auc := best.mean() if one_label else best.max()) >= SUSPECT_AUC:
            which = "the label" if task.exclusive else f'the label "{classes[best.argmax()]}"'
            fact = f'column "{column.name}" alone predicts {which} with an AUC of {auc:.4f}; '
            advice = "if it is not known before the outcome is, pass ", Option("drop", column.name)
            warnings.warn(InputWarning(fact, *advice), stacklevel=2)


def _indicators(block: Block) -> np.ndarray:
    if block.softmax:
        return block.targets[:, None] == np.arange(block.n_lanes)
    return (block.targets if isinstance(block.targets, np.ndarray) else block.targets.toarray()) > 0


def _drawn(shares: np.ndarray, n_features: int, width: int, block: Block) -> Block:
    """About as many rows of each label, as rare ones say most. The last share is for none."""
    if block.softmax:
        chances = shares[block.targets]
    else:
        chances = block.targets @ shares[:-1]
        chances[chances == 0] = shares[-1]
    drawn = (block.random(0).random(block.n_rows) < chances) & (block.row_weights > 0)
    rows, matrix = np.flatnonzero(drawn & (block.matrix.lengths >= width)), block.matrix
    # Where two hashed fields have merged, the row's entries are not in their places.
    return block.take(rows[matrix.indices[matrix.indptr[rows] + width - 1] < n_features])


def _renames(cells: np.ndarray, labels: np.ndarray, one_label: bool) -> bool:
    """Whether the values stand one to one for the classes, or for a label's yes and no."""
    values, codes = np.unique(cells, return_inverse=True)
    if len(values) != (labels.shape[1] if one_label else 2):
        return False
    if one_label:
        return len(np.unique(codes * len(values) + labels.argmax(axis=1))) == len(values)
    agreeing = (labels == codes[:, None]).sum(axis=0)
    return bool(np.isin(agreeing, (0, len(cells))).any())


def _auc(ranks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    positives = labels.sum(axis=0)
    wins = (ranks * labels).sum(axis=0) - positives * (positives + 1) / 2
    return wins / np.maximum(positives * (len(labels) - positives), 1)


def _auc_of_numbers(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return 0.5 + abs(_auc(rankdata(values)[:, None], labels) - 0.5)


def _auc_of_codes(cells: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row is scored by the other rows of its value, or rare values would seem to know much."""
    _, codes, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    members = csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
    positives, rates = members.T @ labels, labels.mean(axis=0)
    left = (positives * (1 - positives / sizes[:, None])).sum(axis=0)
    suspects = left < SUSPECT_VARIANCE * len(codes) * rates * (1 - rates)
    aucs, own = np.zeros(len(rates)), labels[:, suspects]
    if suspects.any():
        scores = (positives[:, suspects][codes] - own + rates[suspects]) / sizes[codes, None]
        aucs[suspects] = _auc(rankdata(scores, axis=0), own)
    return aucs
