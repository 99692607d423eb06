"""On the driver: pack and cache a data frame, fit it, and release it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from pyspark import RDD
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame

from fastlr.features.featurizer import Featurizer
from fastlr.labels.classes import MOST_CLASSES
from fastlr.labels.task import Task
from fastlr.spark.design import Job, SparkDesign, unchanged
from fastlr.spark.packing import Packer, one_length
from fastlr.spark.pieces import Inventory, Unpacker
from fastlr.spark.schema import declared_classes
from fastlr.training.folds import Holdout
from fastlr.training.pipeline import Recipe, Trained, train

# With this many rows for each column, an L2 fit takes only a dozen rounds or so.
TALL = 20
# Whole numbers from 0 and below this are taken for places in MLlib's probabilities.
MOST_PLACES = 10_000
# Nanoseconds of a pass on one thread, below which rounds are mostly overhead.
LITTLE_WORK = 1e7


@contextmanager
def cached(
    frame: DataFrame, packer: Packer, local_bytes: float
) -> Iterator[tuple[Task, SparkDesign]]:
    """The task and the rows of a frame with the columns that `packer` reads. One job packs them."""
    with ExitStack() as cleanup:
        job = Job(local_bytes, cleanup)
        pieces = job.cached(_unpickled(_one_task_a_core(frame).mapInArrow(packer, "piece binary")))
        found = pieces.map(Inventory.of).fold(Inventory(), Inventory.merge)
        if found.error:
            raise found.error
        if not found.rows:
            raise ValueError("the data frame has no rows to learn from")
        n_columns = one_length(list(found.shapes), packer.features)
        task = _task(found, packer.label, declared_classes(frame, "label"))
        partitions, sizes = zip(*sorted(found.rows.items()), strict=True)
        first_rows = dict(zip(partitions, accumulate(sizes, initial=0), strict=False))
        shape = replace(found.shapes[n_columns], n_lanes=task.n_lanes, softmax=task.softmax)
        design = SparkDesign(job, pieces, Unpacker(task, n_columns, first_rows), shape)
        if not found.far:  # spares the round that would find that out
            design.centred = None
        yield task, design


def _one_task_a_core(frame: DataFrame) -> DataFrame:
    """A task costs tens of milliseconds, however little it does.

    Partitions that were merged once cached would be read from other executors in every round.
    """
    context = frame.sparkSession.sparkContext
    growing = context.getConf().get("spark.dynamicAllocation.enabled", "").lower() == "true"
    return frame if growing else frame.coalesce(context.defaultParallelism)


def _unpickled(cells: DataFrame) -> RDD:
    """The objects in a column of pickles. `cells.rdd` would send each through Python once more."""
    context: Any = cells.sparkSession.sparkContext
    pickles = getattr(cells._jdf, "as")(context._jvm.org.apache.spark.sql.Encoders.BINARY())
    return RDD(pickles.toJavaRDD(), context, CPickleSerializer())


def _task(found: Inventory, name: str, declared: int) -> Task:
    if found.label_lengths:
        return Task(np.arange(one_length(list(found.label_lengths), name)), exclusive=False)
    seen = sorted(found.classes)
    if max(len(seen), declared) > MOST_CLASSES:
        raise ValueError(f'column "{name}" has over {MOST_CLASSES:,} classes; is it the label?')
    if len(seen) == 1:
        raise ValueError(f'column "{name}" holds only one class, {seen[0]!r}; a fit needs two')
    if not isinstance(seen[0], str) and seen[0] >= 0 and seen[-1] < MOST_PLACES:
        # MLlib's evaluators take a label for its place in the probabilities, so none is left out.
        seen = list(map(type(seen[0]), range(max(int(seen[-1]) + 1, declared))))
    return Task(np.array(seen), softmax=len(seen) > 2)


def train_on(
    design: SparkDesign, recipe: Recipe, featurizer: Featurizer, holdout: Holdout
) -> Trained:
    """Rounds are what cost: where they would be many or mostly overhead, one task does it all."""
    shape, run = design.shape, partial(train, recipe, featurizer, holdout)
    many_rounds = recipe.settings.l1_ratio > 0 or shape.n_rows < TALL * shape.n_columns
    if design.local_share >= 1 and (many_rounds or shape.work < LITTLE_WORK):
        return design.in_memory(unchanged, run)
    return run(design)
