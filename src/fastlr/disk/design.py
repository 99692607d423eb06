"""A design whose blocks are in scratch files: each pass reads them again, one at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

from fastlr.data.block import Block
from fastlr.data.design import Change, Design, MemoryDesign, Shape, total_on_threads
from fastlr.data.matrix import Matrix
from fastlr.data.passes import Sums
from fastlr.disk.budget import Budget
from fastlr.disk.scratch import Loader, Scratch

# The share of the room for rows that are solved in memory. They take twice their size while they
# are gathered, and again when solved.
SOLVED_SHARE = 0.2
# The largest share of the rows that is fitted for a start.
START_SHARE = 0.1
# Copies of the explicit Hessian that a Cholesky step holds, besides one for each thread.
HESSIAN_COPIES = 4


class Stored(NamedTuple):
    """A block in the file of this number."""

    file: int
    shape: Shape
    first_row: int
    arrays: list[Loader]  # as in `_arrays`

    def load(self, places: bool = False) -> Block:
        """A pass has no use for the rows' `places`."""
        indptr, indices, values, targets, weights, cell_weights, offsets = (
            load() for load in self.arrays[:-1]
        )
        return Block(
            Matrix(self.shape.n_rows, self.shape.n_columns, indptr, indices, values, n_jobs=1),
            targets=targets,
            n_lanes=self.shape.n_lanes,
            weights=weights,
            cell_weights=cell_weights,
            offsets=offsets,
            places=self.arrays[-1]() if places else None,
            first_row=self.first_row,
        )


def _arrays(block: Block) -> list[Any]:
    rows = block.matrix.indptr, block.matrix.indices, block.matrix.values
    return [*rows, block.targets, block.weights, block.cell_weights, block.offsets, block.places]


def _store(scratch: Scratch, file: int, block: Block, known: dict[int, Loader]) -> Stored:
    """`known` has the arrays that are stored already, by identity."""
    compact = _arrays(replace(block, matrix=block.matrix.compact()))
    arrays = [
        known.get(id(array)) or scratch.put(file, narrow)
        for array, narrow in zip(_arrays(block), compact, strict=True)
    ]
    return Stored(file, Shape.of(block), block.first_row, arrays)


class DiskDesign(Design):
    def __init__(self, scratch: Scratch, budget: Budget, blocks: Sequence[Stored]) -> None:
        self.scratch, self.budget, self.blocks, self.room = scratch, budget, blocks, budget.room
        shape = reduce(add, (block.shape for block in blocks))
        self.shape = replace(shape, solver_bytes=budget.room / 2 / (HESSIAN_COPIES + budget.n_jobs))
        self._solved_share = SOLVED_SHARE * budget.room / max(shape.bytes_to_fit, 1)
        self.start_share = min(self._solved_share, START_SHARE)

    @classmethod
    def write(cls, scratch: Scratch, budget: Budget, blocks: Iterable[Block]) -> Self:
        stored, n_rows = [], 0
        for number, block in enumerate(blocks):
            block.first_row, n_rows = n_rows, n_rows + block.n_rows
            stored.append(_store(scratch, number % scratch.n_files, block, {}))
        return cls(scratch, budget, stored)

    def total(self, task: Callable[..., Sums], *args: Any) -> Sums:
        self.scratch.passes += 1
        runs = [
            map(Stored.load, [block for block in self.blocks if block.file == file])
            for file in range(min(self.scratch.n_files, len(self.blocks)))
        ]
        return total_on_threads(runs, task, *args)

    def mapped(self, change: Change) -> "DiskDesign":
        """Only the arrays that `change` has replaced are written."""
        blocks = []
        for stored in self.blocks:
            block = stored.load(places=True)
            known = dict(zip(map(id, _arrays(block)), stored.arrays, strict=True))
            blocks.append(_store(self.scratch, stored.file, change(block), known))
        return DiskDesign(self.scratch, self.budget, blocks)

    def gathered(self, change: Change) -> Block:
        parts = [change(stored.load(places=True)) for stored in self.blocks]
        return Block.stack(parts, self.budget.n_jobs)

    def loaded(self, n_designs: int) -> Design:
        if self._solved_share < n_designs:
            return self
        return MemoryDesign(self.gathered(lambda block: block), self.budget.n_jobs)
