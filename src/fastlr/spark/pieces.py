"""The packed rows that Spark caches, and what makes each a block of one problem."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastlr.data.block import Block
from fastlr.data.centring import far_levels
from fastlr.data.design import Shape
from fastlr.data.matrix import Matrix
from fastlr.labels.classes import MOST_CLASSES
from fastlr.labels.task import Task


@dataclass
class Piece:
    """A batch of checked rows, packed before the classes of the other batches were known."""

    partition: int
    first_row: int  # within the partition
    matrix: Matrix
    labels: np.ndarray  # each row's place in `classes` or, without them, rows × labels of 0 or 1
    classes: list | None
    weights: np.ndarray | None


@dataclass(frozen=True)
class Unpacker:
    task: Task
    n_columns: int
    first_rows: dict[int, int]  # of each partition

    def __call__(self, piece: Piece) -> Block:
        task, targets = self.task, piece.labels
        numbers = [] if piece.classes is None else task.numbers(piece.classes)
        # A piece that Spark lost is packed anew, from a source that may have changed since.
        lanes_fit = targets.shape[1:] == (() if task.exclusive else (task.n_lanes,))
        if piece.matrix.n_columns != self.n_columns or None in numbers or not lanes_fit:
            raise ValueError("the data frame changed during the fit; checkpoint it first")
        if piece.classes is not None:
            targets = task.targets(np.array(numbers, np.int32)[targets])
        block = task.block(targets, piece.matrix, piece.weights)
        block.first_row = self.first_rows[piece.partition] + piece.first_row
        return block


@dataclass
class Inventory:
    """What a run of pieces holds. Those of different runs merge."""

    shapes: dict[int, Shape] = field(default_factory=dict)  # by width, and as yet without lanes
    rows: Counter[int] = field(default_factory=Counter)  # of each partition
    label_lengths: set[int] = field(default_factory=set)
    classes: set[Any] = field(default_factory=set)
    far: bool = True  # whether every piece has a column far from zero
    error: ValueError | None = None

    @classmethod
    def of(cls, piece: Piece | ValueError) -> "Inventory":
        if isinstance(piece, ValueError):
            return cls(error=piece)
        matrix = piece.matrix
        return cls(
            shapes={matrix.n_columns: Shape.of(Block(matrix, piece.labels, n_lanes=0))},
            rows=Counter({piece.partition: matrix.n_rows}),
            label_lengths=set(piece.labels.shape[1:]),
            classes=set(piece.classes or ()),
            far=bool(len(far_levels(matrix)[0])),
        )

    def merge(self, other: "Inventory") -> "Inventory":
        for width, shape in other.shapes.items():
            self.shapes[width] = self.shapes[width] + shape if width in self.shapes else shape
        self.rows += other.rows
        self.label_lengths |= other.label_lengths
        if len(self.classes) <= MOST_CLASSES:
            self.classes |= other.classes
        self.far &= other.far
        self.error = self.error or other.error
        return self
