"""The training data as sums over blocks of rows: the seam between solvers and where rows live."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import ceil, inf, sqrt
from typing import Any, TypeVar

import numpy as np

from fastlr.data import passes
from fastlr.data.block import Block
from fastlr.data.centring import Shift, block_levels, far_levels
from fastlr.data.matrix import Matrix
from fastlr.data.passes import Sums
from fastlr.kernels import dense
from fastlr.support import threads
from fastlr.support.lazy import cached_property

Change = Callable[[Block], Block]
Result = TypeVar("Result")

# Work in one call of a kernel, about a twentieth of a second: Ctrl-C is heard between calls.
WORK_PER_BLOCK = 50_000_000
# Columns at which a one-hot field is looked for, from the left, before giving up on the rest.
MOST_FIELD_TRIES = 1000


@dataclass(frozen=True)
class Shape:
    """What choosing a solver needs to know about the data."""

    n_rows: int
    n_columns: int
    n_lanes: int
    softmax: bool
    nnz: int
    dense: bool = False
    ones: bool = False  # every stored value is 1
    overhead: float = 50_000  # nanoseconds that a pass takes however few the rows
    byte_cost: float = 0.0  # nanoseconds for each byte of a pass's sums, if they must travel
    solver_bytes: float = inf  # the most that a method may keep beside its vectors

    @classmethod
    def of(cls, block: Block) -> "Shape":
        matrix = block.matrix
        return cls(
            n_rows=matrix.n_rows,
            n_columns=matrix.n_columns,
            n_lanes=block.n_lanes,
            softmax=block.softmax,
            nnz=matrix.nnz,
            dense=matrix.indptr is None,
            ones=matrix.values is None,
        )

    def __add__(self, other: "Shape") -> "Shape":
        """That of the rows of both."""
        return replace(
            self,
            n_rows=self.n_rows + other.n_rows,
            nnz=self.nnz + other.nnz,
            dense=self.dense and other.dense,
            ones=self.ones and other.ones,
        )

    @property
    def bytes_to_fit(self) -> int:
        """What the rows take while they are solved in memory."""
        per_entry = 4 if self.ones else 8 if self.dense else 12
        return self.nnz * per_entry + self.n_rows * (16 + 9 * self.n_lanes)

    @property
    def work(self) -> float:
        """Roughly the nanoseconds that one thread takes for one pass."""
        per_entry = (0.4 if self.dense else 1) * (1 + (self.n_lanes - 1) / 4)
        return self.nnz * per_entry + 5 * self.n_rows * self.n_lanes


class Design(ABC):
    """Anything that can sum a pass over its blocks: memory, files or a cluster.

    Solvers need only `total`. Training also needs `mapped` and `gathered`.
    """

    shape: Shape
    room: float = inf  # bytes of rows that may be `gathered`
    start_share: float = 0.0  # of the rows, whose fit in memory is a good start for all of them

    @abstractmethod
    def total(self, task: Callable[..., Sums], *args: Any) -> Sums:
        """`task(blocks, *args)` summed over runs of blocks that together hold each row once."""

    def totals(self, task: Callable[..., Sums], items: Sequence[Any]) -> Iterator[Sums]:
        """`total(task, item)` for each item in turn."""
        return (self.total(task, item) for item in items)

    def mapped(self, change: Change) -> "Design":
        """Every block after `change`, which keeps the columns and the lanes."""
        raise NotImplementedError

    def gathered(self, change: Change) -> Block:
        """What `change` keeps of every block, in order, as one in memory."""
        raise NotImplementedError

    def in_memory(self, change: Change, function: "Callable[[Design], Result]") -> Result:
        """`function` of the `gathered` rows, called wherever there is room for them."""
        return function(MemoryDesign(block := self.gathered(change), block.matrix.n_jobs))

    def loaded(self, n_designs: int) -> "Design":
        """In memory, where the quicker methods can have the rows, if this many would fit."""
        return self

    @cached_property
    def centred(self) -> "tuple[Design, Shift] | None":
        """The rows with their far-off columns moved to zero, and the move; None if none is."""
        levels = self._far_levels()
        return None if levels is None else (self.mapped(Shift(levels).centre), Shift(levels))

    def _far_levels(self) -> np.ndarray | None:
        if self.shape.ones or not self.shape.nnz:
            return None
        sums, counts = self.total(block_levels, self.shape.n_columns)
        everywhere = counts[:-1] == counts[-1]
        return sums * everywhere / counts[-1] if everywhere.any() else None

    def with_lanes(self, lanes: np.ndarray) -> "Design":
        """Only these lanes, given in rising order."""
        if len(lanes) == self.shape.n_lanes:
            return self
        return _Mapped(self, replace(self.shape, n_lanes=len(lanes)), Block.with_lanes, lanes)

    def frozen(self, coefficients: np.ndarray) -> "Design":
        """No columns, and the margins under `coefficients` as offsets."""
        return _Mapped(self, replace(self.shape, n_columns=0, nnz=0), Block.frozen, coefficients)

    @cached_property
    def label_weights(self) -> Sums:
        """The weight of each lane's positive rows, and of the others."""
        return self.total(passes.label_weights, self.shape.n_lanes)

    @cached_property
    def fields(self) -> list[slice]:
        """Runs of columns that add up to 1 in every row: one-hot encoded fields."""
        top = min(2**52 // self.shape.n_rows, 2**62 // (self.shape.nnz + 1))
        (sums,) = self.total(passes.random_projection, self.shape.n_columns, top)
        whole, marks = int(sums[-1]), sums[:-1].clip(0, sums[-1]).astype(np.int64)
        # Other columns get a mark that spoils the sum of any run they are in.
        others = marks != sums[:-1]
        if others.all():
            return []
        marks[others] = 1
        through, fields, start = np.cumsum(marks), [], 0
        for _ in range(MOST_FIELD_TRIES):
            if start == len(marks):
                break
            aim = through[start] - marks[start] + whole
            last = min(int(through.searchsorted(aim)), len(marks) - 1)
            if through[last] == aim:
                fields.append(slice(start, last + 1))
            start = fields[-1].stop if through[last] == aim else start + 1
        return fields


class _Mapped(Design):
    """Another design, with `change(block, argument)` applied to each block as it goes by."""

    def __init__(self, source: Design, shape: Shape, change: Callable, argument: Any) -> None:
        self.source, self.shape, self.change = source, shape, (change, argument)

    def total(self, task: Callable[..., Sums], *args: Any) -> Sums:
        return self.source.total(_on_changed, *self.change, task, *args)


def _on_changed(
    blocks: Iterable[Block], change: Callable, argument: Any, task: Callable[..., Sums], *args: Any
) -> Sums:
    return task((change(block, argument) for block in blocks), *args)


def add(first: Sums, second: Sums) -> Sums:
    """The sum of two results of one pass, made in the first one's arrays."""
    for total, more in zip(first, second, strict=True):
        total += more
    return first


def total_on_threads(
    runs: Sequence[Iterable[Block]], task: Callable[..., Sums], *args: Any
) -> Sums:
    """One thread for each run of blocks. Sums are added in a fixed order, for repeatable bits."""
    if len(runs) == 1:
        return task(threads.watch(runs[0]), *args)
    return reduce(add, threads.run(lambda run: task(threads.watch(run), *args), runs, len(runs)))


class MemoryDesign(Design):
    """All rows at hand, which the methods that visit single rows or columns need."""

    def __init__(self, block: Block, n_jobs: int | None = None) -> None:
        self.block, self.n_jobs, self.shape = block, n_jobs, Shape.of(block)

    @cached_property
    def runs(self) -> list[list[Block]]:
        if not isinstance(self.block.targets, np.ndarray):
            return [[self.block]]
        shape = self.shape
        count = threads.count(self.n_jobs, shape.work)
        # Each thread's sums are as long as the columns, and one thread adds them all up.
        count = min(count, ceil(sqrt((shape.nnz + shape.n_rows) / (shape.n_columns + 1))))
        each = ceil(shape.work / count / WORK_PER_BLOCK)
        blocks = [self.block[rows] for rows in self.block.matrix.spans(count * each)]
        return [blocks[span] for span in threads.spans(len(blocks), count)]

    def total(self, task: Callable[..., Sums], *args: Any) -> Sums:
        return total_on_threads(self.runs, task, *args)

    def totals(self, task: Callable[..., Sums], items: Sequence[Any]) -> Iterator[Sums]:
        """An item for each thread, which spares adding up their sums."""
        count = threads.count(self.n_jobs, self.shape.nnz)
        for first in range(0, len(items), count):
            yield from threads.run(partial(task, [self.block]), items[first : first + count], count)

    def mapped(self, change: Change) -> "MemoryDesign":
        return MemoryDesign(change(self.block), self.n_jobs)

    def gathered(self, change: Change) -> Block:
        return change(self.block)

    def _far_levels(self) -> np.ndarray | None:
        columns, levels = far_levels(self.block.matrix)
        return np.bincount(columns, levels, self.shape.n_columns) if len(columns) else None

    @cached_property
    def fields(self) -> list[slice]:
        return super().fields if (self.block.matrix.row(0)[1] == 1).any() else []

    def curvature(self, C: float, coefficients: np.ndarray) -> np.ndarray:
        """Every row's curvature (for softmax, probabilities), as lanes × rows."""
        parts = [block.curvature(C, coefficients).T for run in self.runs for block in run]
        return np.concatenate(parts, axis=1, out=np.empty((len(parts[0]), self.shape.n_rows)))

    def margins(self, coefficients: np.ndarray) -> np.ndarray:
        matrix = self.block.matrix
        return matrix.margins(
            coefficients, self.block.offsets, dense.or_core(matrix, coefficients.shape[1])
        )

    def transposed_product(self, values: np.ndarray) -> np.ndarray:
        """[X 1]ᵀ·values."""
        matrix = self.block.matrix

        def part(rows: slice) -> Sums:
            product = np.zeros((matrix.n_columns + 1, values.shape[1]))
            dense.or_core(matrix, values.shape[1]).add_transposed(
                matrix[rows], values[rows], product
            )
            return (product,)

        return reduce(add, threads.run(part, matrix.spans(len(self.runs)), len(self.runs)))[0]

    def with_lanes(self, lanes: np.ndarray) -> "MemoryDesign":
        if len(lanes) == self.shape.n_lanes and isinstance(self.block.targets, np.ndarray):
            return self
        return MemoryDesign(self.block.with_lanes(lanes), self.n_jobs)

    def with_matrix(self, matrix: Matrix) -> "MemoryDesign":
        return MemoryDesign(replace(self.block, matrix=matrix), self.n_jobs)

    def with_margins(self, margins: np.ndarray) -> "MemoryDesign":
        return MemoryDesign(self.block.with_margins(margins), self.n_jobs)

    def frozen(self, coefficients: np.ndarray) -> "MemoryDesign":
        return self.with_margins(self.margins(coefficients))
