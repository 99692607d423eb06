"""A design whose blocks are cached on the executors: each pass is one stateless job."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial, reduce
from math import ceil
from time import perf_counter
from typing import Any, NamedTuple

from pyspark import RDD, Broadcast

from fastlr.data.design import Design, Shape, add
from fastlr.data.passes import Sums
from fastlr.spark.pieces import Layout, run_pass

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


class SparkDesign(Design):
    """`pieces` is a cached RDD of `Piece`. Spark's own recovery covers a lost executor."""

    def __init__(self, pieces: RDD, layout: Layout, shape: Shape) -> None:
        self.pieces, self.layout, self.shape = pieces, layout, shape
        self.rounds: list[Round] = []

    def runs(self) -> RDD:
        """A partition for each core: a task costs tens of milliseconds, however little it does."""
        return self.pieces.coalesce(self.pieces.context.defaultParallelism)

    def total(self, task: Callable[..., Sums], *args: Any) -> Sums:
        started, zero = perf_counter(), task((), *args)
        size = sum(array.nbytes for array in zero)
        pickled = pickle.dumps((self.layout, task, args))
        with ExitStack() as cleanup:
            message: bytes | Broadcast = pickled
            if len(pickled) > BROADCAST_BYTES:
                message = self.pieces.context.broadcast(pickled)
                cleanup.callback(message.destroy)
            sums = self.runs().mapPartitions(partial(_run, message))
            while (count := sums.getNumPartitions()) > 1 and count * size > DRIVER_BYTES:
                sums = _added_in_groups(sums, ceil(count / FAN_IN))
                cleanup.callback(sums.cleanShuffleDependencies)
            total = reduce(add, sums.collect(), zero)
        self.rounds.append(Round(task.__name__, len(pickled), size, perf_counter() - started))
        return total


def _run(message: bytes | Broadcast, pieces: Iterable[Any]) -> Iterator[Sums]:
    return run_pass(pieces, *pickle.loads(message if isinstance(message, bytes) else message.value))


def _added_in_groups(sums: RDD, groups: int) -> RDD:
    """One level of the tree. Unlike `treeReduce` it adds in a fixed order, for repeatable bits."""
    numbered = sums.mapPartitionsWithIndex(lambda place, items: ((place, each) for each in items))
    ordered = numbered.repartitionAndSortWithinPartitions(groups, int).values()
    return ordered.mapPartitions(lambda items: [reduce(add, items)])
