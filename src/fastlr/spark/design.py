"""A design whose blocks are cached on the executors: each pass is one stateless job."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from math import ceil
from time import perf_counter
from typing import Any, NamedTuple

from pyspark import RDD, Broadcast, StorageLevel, TaskContext

from fastlr.data.block import Block
from fastlr.data.design import Change, Design, MemoryDesign, Result, Shape, add
from fastlr.data.passes import Sums

# A round's fixed cost in nanoseconds, and that of each byte of its sums.
ROUND, BYTE_COST = 5e7, 20.0
# The share of a task's memory that a sample takes. All other cores wait while it is fitted.
SAMPLE_SHARE = 0.25
# The driver's memory for held-out rows and their scores.
DRIVER_ROOM = 2**30
# The most that one round sends the driver. Past it, sums go up a tree, which costs a stage a level.
DRIVER_BYTES = 2**25
# Sums that one task of the tree adds up.
FAN_IN = 16
# Smaller arguments travel with the task, which Spark broadcasts anyway. It would broadcast
# a task of over a megabyte a second time, and never release that copy.
BROADCAST_BYTES = 2**19


class Round(NamedTuple):
    """One pass over all partitions, with the bytes that each task is sent and returns."""

    name: str
    sent: int
    returned: int
    seconds: float


@dataclass
class Job:
    """What the designs of one fit share."""

    local_bytes: float  # of rows that one task may hold
    cleanup: ExitStack
    rounds: list[Round] = field(default_factory=list)

    def cached(self, items: RDD) -> RDD:
        self.cleanup.callback(items.unpersist)
        return items.persist(StorageLevel.MEMORY_AND_DISK_DESER)


class SparkDesign(Design):
    """`unpack` makes a block of each item of a cached RDD. Spark recovers from a lost executor."""

    room = DRIVER_ROOM

    def __init__(self, job: Job, items: RDD, unpack: Callable[[Any], Block], shape: Shape) -> None:
        self.job, self.items, self.unpack = job, items, unpack
        self.shape = replace(shape, overhead=ROUND, byte_cost=BYTE_COST)
        self.local_share = job.local_bytes / max(shape.bytes_to_fit, 1)
        self.start_share = self.local_share * SAMPLE_SHARE if self.local_share < 1 else 0

    def mapped(self, change: Change) -> "SparkDesign":
        blocks = self.job.cached(self.items.map(self.unpack).map(change))
        return SparkDesign(self.job, blocks, unchanged, blocks.map(Shape.of).reduce(Shape.__add__))

    def gathered(self, change: Change) -> Block:
        return _joined(self.items.map(self.unpack).map(change).collect(), None)

    def in_memory(self, change: Change, function: Callable[[Design], Result]) -> Result:
        """In one task. With a shuffle, each executor changes its own blocks before they travel."""
        blocks = self.items.map(self.unpack).map(change)
        alone = blocks.coalesce(1, shuffle=change is not unchanged)
        try:
            ((result, caught),) = alone.mapPartitions(partial(_call, function)).collect()
        finally:
            alone.cleanShuffleDependencies()
        for warning in caught:
            warnings.warn(warning, stacklevel=2)
        if isinstance(result, ValueError):
            raise result
        return result

    def total(self, task: Callable[..., Sums], *args: Any) -> Sums:
        started, zero = perf_counter(), task((), *args)
        size = sum(array.nbytes for array in zero)
        pickled = pickle.dumps((self.unpack, task, args))
        with ExitStack() as cleanup:
            message: bytes | Broadcast = pickled
            if len(pickled) > BROADCAST_BYTES:
                message = self.items.context.broadcast(pickled)
                cleanup.callback(message.destroy)
            sums = self.items.mapPartitions(partial(_run, message))
            while (count := sums.getNumPartitions()) > 1 and count * size > DRIVER_BYTES:
                sums = _added_in_groups(sums, ceil(count / FAN_IN))
                cleanup.callback(sums.cleanShuffleDependencies)
            total = reduce(add, sums.collect(), zero)
        name = getattr(task, "func", task).__name__
        self.job.rounds.append(Round(name, len(pickled), size, perf_counter() - started))
        return total


def unchanged(block: Block) -> Block:
    return block


def _run(message: bytes | Broadcast, items: Iterable[Any]) -> Iterator[Sums]:
    """One task's share of a pass. It holds one block at a time, and keeps nothing afterwards."""
    unpack, task, args = pickle.loads(message if isinstance(message, bytes) else message.value)
    yield task(map(unpack, items), *args)


def _joined(blocks: Iterable[Block], n_jobs: int | None) -> Block:
    return Block.stack(sorted(blocks, key=lambda block: block.first_row), n_jobs)


def _call(function: Callable[[Design], Any], blocks: Iterable[Block]) -> Iterator[tuple]:
    """The result or the refusal, with any warnings. Spark would bury them in a Java stack trace."""
    task = TaskContext.get()
    assert task is not None
    with warnings.catch_warnings(record=True) as caught:
        try:
            result = function(MemoryDesign(_joined(blocks, task.cpus()), task.cpus()))
        except ValueError as error:
            result = error
    yield result, [each.message for each in caught]


def _added_in_groups(sums: RDD, groups: int) -> RDD:
    """One level of the tree. Unlike `treeReduce` it adds in a fixed order, for repeatable bits."""
    numbered = sums.mapPartitionsWithIndex(lambda place, items: ((place, each) for each in items))
    ordered = numbered.repartitionAndSortWithinPartitions(groups, int).values()
    return ordered.mapPartitions(lambda items: [reduce(add, items)])
