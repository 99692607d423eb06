"""A fit in one executor's memory: of all rows if they are few enough, or else of a sample."""

from collections.abc import Iterable, Iterator

import numpy as np
from pyspark import TaskContext

from fastlr.data.design import MemoryDesign
from fastlr.data.matrix import Matrix
from fastlr.solvers.fit import Fit, Settings, fit
from fastlr.spark.pieces import Layout, Piece


def draw(share: float, piece: Piece) -> Piece:
    """Some rows of this piece. Every piece gives some, since the rows may be sorted."""
    chances = np.random.default_rng(piece.partition).random(piece.matrix.n_rows)
    return piece.take(np.flatnonzero(chances < share))


def fit_pieces(layout: Layout, settings: Settings, pieces: Iterable[Piece]) -> Iterator[Fit]:
    """The fit of these pieces; or none, if no row of theirs has any weight."""
    design = _joined(layout, sorted(pieces, key=lambda piece: piece.partition))
    if design.shape.n_rows and np.any(design.label_weights):
        yield fit(design, settings)


def _joined(layout: Layout, pieces: list[Piece]) -> MemoryDesign:
    task = TaskContext.get()
    assert task is not None
    targets = np.concatenate([layout.targets(piece) for piece in pieces])
    weights = [piece.weights for piece in pieces if piece.weights is not None]
    matrix = Matrix.stack([piece.matrix for piece in pieces], task.cpus())
    block = layout.block(matrix, targets, np.concatenate(weights) if weights else None)
    return MemoryDesign(block, matrix.n_jobs)
