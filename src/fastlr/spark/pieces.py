"""The packed rows that Spark caches, and what the executors do with them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import labelled
from fastlr.data.matrix import Matrix
from fastlr.data.passes import Sums

# Past this, a label column is taken for a mistake, such as a column of IDs.
MOST_CLASSES = 10_000


def too_many_classes(name: str) -> ValueError:
    return ValueError(f'column "{name}" has over {MOST_CLASSES:,} classes; is it the label?')


@dataclass
class Piece:
    """A batch of checked rows, packed before the classes of the other batches were known."""

    partition: int
    matrix: Matrix
    labels: np.ndarray  # each row's place in `classes` or, without them, rows × labels of 0 or 1
    classes: list | None
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Piece":
        weights = None if self.weights is None else self.weights[rows]
        return replace(
            self, matrix=self.matrix.take(rows), labels=self.labels[rows], weights=weights
        )


@dataclass(frozen=True)
class Layout:
    """What all pieces share, which makes each a block of one problem."""

    n_columns: int
    n_lanes: int
    classes: list | None  # None for an array of labels

    @property
    def softmax(self) -> bool:
        return self.classes is not None and self.n_lanes > 1

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {value: place for place, value in enumerate(self.classes or ())}

    def targets(self, piece: Piece) -> np.ndarray:
        # A piece that Spark lost is packed anew, from a source that may have changed since.
        if (
            piece.matrix.n_columns != self.n_columns
            or piece.labels.shape[1:] not in ((), (self.n_lanes,))
            or not self._places.keys() >= set(piece.classes or ())
        ):
            raise ValueError("the data frame changed during the fit; checkpoint it first")
        if piece.classes is None:
            return piece.labels
        return np.array([self._places[value] for value in piece.classes], np.int32)[piece.labels]

    def block(self, matrix: Matrix, targets: np.ndarray, weights: np.ndarray | None) -> Block:
        return labelled(matrix, targets, self.n_lanes if self.softmax else None, weights)


@dataclass
class Survey:
    """What a run of pieces holds. Surveys of different runs merge."""

    n_rows: int = 0
    nnz: int = 0
    dense: bool = True
    ones: bool = True
    widths: set[int] = field(default_factory=set)
    label_lengths: set[int] = field(default_factory=set)
    classes: set = field(default_factory=set)
    error: ValueError | None = None

    @classmethod
    def of(cls, piece: Piece | ValueError) -> "Survey":
        if isinstance(piece, ValueError):
            return cls(error=piece)
        matrix = piece.matrix
        return cls(
            matrix.n_rows,
            matrix.nnz,
            dense=matrix.indptr is None,
            ones=matrix.values is None,
            widths={matrix.n_columns},
            label_lengths=set(piece.labels.shape[1:]),
            classes=set(piece.classes or ()),
        )

    def merge(self, other: "Survey") -> "Survey":
        self.n_rows += other.n_rows
        self.nnz += other.nnz
        self.dense &= other.dense
        self.ones &= other.ones
        self.widths |= other.widths
        self.label_lengths |= other.label_lengths
        if len(self.classes) <= MOST_CLASSES:
            self.classes |= other.classes
        self.error = self.error or other.error
        return self


def run_pass(
    pieces: Iterable[Piece], layout: Layout, task: Callable[..., Sums], args: tuple
) -> Iterator[Sums]:
    """One task's share of a pass. It holds one piece at a time, and keeps nothing afterwards."""
    blocks = (layout.block(each.matrix, layout.targets(each), each.weights) for each in pieces)
    yield task(blocks, *args)
