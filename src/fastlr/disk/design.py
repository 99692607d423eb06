"""A design whose blocks are in scratch files: each pass reads them again, one at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import vstack

from fastlr.data.block import Block
from fastlr.data.design import Design, Shape, total_on_threads
from fastlr.data.matrix import Matrix
from fastlr.data.passes import Sums
from fastlr.disk.scratch import Loader, Scratch
from fastlr.training.weights import weights_of

# Takes a block and its rows' places among the folds, and gives the rows to keep.
Change = Callable[[Block, Any], Block]


class Stored(NamedTuple):
    """A block in the file of this number."""

    file: int
    shape: Shape
    arrays: list[Loader]  # as in `_arrays`
    places: Loader

    def load(self) -> Block:
        indptr, indices, values, targets, weights, offsets = (load() for load in self.arrays)
        matrix = Matrix(self.shape.n_rows, self.shape.n_columns, indptr, indices, values, 1)
        return Block(matrix, targets, self.shape.n_lanes, weights, offsets)


def _arrays(block: Block) -> list[Any]:
    matrix = block.matrix
    return [
        matrix.indptr,
        matrix.indices,
        matrix.values,
        block.targets,
        block.weights,
        block.offsets,
    ]


def _compact(block: Block) -> list[Any]:
    return _arrays(replace(block, matrix=block.matrix.compact()))


class DiskDesign(Design):
    def __init__(self, scratch: Scratch, blocks: Sequence[Stored], passes: list[str]) -> None:
        self.scratch, self.blocks = scratch, blocks
        self.passes = passes  # the name of each one made, shared with the designs made from this
        shapes = [block.shape for block in blocks]
        self.shape = replace(
            shapes[0],
            n_rows=sum(shape.n_rows for shape in shapes),
            nnz=sum(shape.nnz for shape in shapes),
            ones=all(shape.ones for shape in shapes),
        )

    @classmethod
    def write(cls, scratch: Scratch, blocks: Iterable[tuple[Block, Any]]) -> "DiskDesign":
        """Store whole blocks, each with its rows' places or None."""
        stored = []
        for number, (block, places) in enumerate(blocks):
            file = number % scratch.n_files
            arrays = [scratch.put(file, array) for array in _compact(block)]
            stored.append(Stored(file, Shape.of(block), arrays, scratch.put(file, places)))
        return cls(scratch, stored, [])

    def total(self, task: Callable[..., Sums], *args: Any) -> Sums:
        self.passes.append(task.__name__)
        runs = [
            map(Stored.load, [block for block in self.blocks if block.file == file])
            for file in range(min(self.scratch.n_files, len(self.blocks)))
        ]
        return total_on_threads(runs, task, *args)

    def read(self) -> Iterator[tuple[Block, Any]]:
        """Each block with its places, in order."""
        return ((stored.load(), stored.places()) for stored in self.blocks)

    def changed(self, change: Change) -> "DiskDesign":
        """Every block after `change`. Only the arrays that it has replaced are written."""
        blocks = []
        for old, (block, places) in zip(self.blocks, self.read(), strict=True):
            new = change(block, places)
            same = dict(zip(map(id, _arrays(block)), old.arrays, strict=True))
            arrays = [
                same.get(id(array)) or self.scratch.put(old.file, compact)
                for array, compact in zip(_arrays(new), _compact(new), strict=True)
            ]
            whole = new.matrix.n_rows == block.matrix.n_rows
            blocks.append(
                Stored(old.file, Shape.of(new), arrays, old.places if whole else lambda: None)
            )
        return DiskDesign(self.scratch, blocks, self.passes)

    def mapped(self, change: Callable[[Block], Block]) -> "DiskDesign":
        return self.changed(lambda block, _: change(block))

    def gathered(self, change: Change) -> Block:
        """What `change` keeps of every block, as one in memory."""
        parts = [change(block, places) for block, places in self.read()]
        matrix = Matrix.stack([part.matrix for part in parts], self.scratch.n_files)
        targets: Any = [part.targets for part in parts]
        dense = isinstance(targets[0], np.ndarray)
        targets = np.concatenate(targets) if dense else vstack(targets, format="csc")
        weights = offsets = None
        if any(part.weights is not None for part in parts):
            weights = np.concatenate([weights_of(part) for part in parts])
        if parts[0].offsets is not None:
            offsets = np.concatenate([part.offsets for part in parts if part.offsets is not None])
        return Block(matrix, targets, self.shape.n_lanes, weights, offsets)
