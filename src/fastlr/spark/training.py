"""On the driver: pack and cache a data frame, fit it, and release it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pyspark import RDD, StorageLevel
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame

from fastlr.data.design import Shape
from fastlr.solvers.fit import Fit, Settings, fit
from fastlr.spark import sample
from fastlr.spark.design import SparkDesign
from fastlr.spark.packing import Packer, one_length
from fastlr.spark.pieces import MOST_CLASSES, Layout, Survey, too_many_classes
from fastlr.spark.schema import declared_classes
from fastlr.training.start import as_start, bytes_to_fit, loosened

# The share of the task's memory that a sample takes. All other cores wait while it is fitted.
SAMPLE_SHARE = 0.25
# A round's fixed cost in nanoseconds, which makes Cholesky's few rounds the better choice. It is a
# fifth of the real one, as the choice does not count the bytes of the Hessians.
ROUND = 1e7
# With this many rows for each column, an L2 fit takes only a dozen rounds or so.
TALL = 20


@contextmanager
def cached(frame: DataFrame, packer: Packer) -> Iterator[SparkDesign]:
    """The design of a frame with the columns that `packer` reads. One job packs and surveys it."""
    pieces = _unpickled(frame.mapInArrow(packer, "piece binary"))
    pieces.persist(StorageLevel.MEMORY_AND_DISK_DESER)
    try:
        survey = pieces.map(Survey.of).fold(Survey(), Survey.merge)
        layout = _layout(survey, packer, declared_classes(frame, "label"))
        sizes = survey.n_rows, layout.n_columns, layout.n_lanes, layout.softmax, survey.nnz
        yield SparkDesign(pieces, layout, Shape(*sizes, survey.dense, survey.ones, ROUND))
    finally:
        pieces.unpersist()


def _unpickled(cells: DataFrame) -> RDD:
    """The objects in a column of pickles. `cells.rdd` would send each through Python once more."""
    context: Any = cells.sparkSession.sparkContext
    pickles = getattr(cells._jdf, "as")(context._jvm.org.apache.spark.sql.Encoders.BINARY())
    return RDD(pickles.toJavaRDD(), context, CPickleSerializer())


def _layout(survey: Survey, packer: Packer, declared: int) -> Layout:
    if survey.error:
        raise survey.error
    if not survey.n_rows:
        raise ValueError("the data frame has no rows to learn from")
    n_columns = one_length(list(survey.widths), packer.features)
    if survey.label_lengths:
        return Layout(n_columns, one_length(list(survey.label_lengths), packer.label), None)
    classes = _classes(sorted(survey.classes), packer.label, declared)
    return Layout(n_columns, 1 if len(classes) == 2 else len(classes), classes)


def _classes(seen: list, name: str, declared: int) -> list:
    if max(len(seen), declared) > MOST_CLASSES:
        raise too_many_classes(name)
    if len(seen) == 1:
        raise ValueError(f'column "{name}" holds only one class, {seen[0]!r}; a fit needs two')
    if isinstance(seen[0], str) or seen[0] < 0 or seen[-1] >= MOST_CLASSES:
        return seen
    # MLlib's evaluators take a label for its place in the probabilities, so none is left out.
    return list(map(type(seen[0]), range(max(int(seen[-1]) + 1, declared))))


def solve(design: SparkDesign, settings: Settings, local_bytes: float) -> Fit:
    """Rounds are what cost: one task fits all rows that `local_bytes` holds, or else a sample."""
    share = local_bytes / bytes_to_fit(design.shape)
    if share >= 1:
        alone = _fit_on_one(design, settings, 1) if _suits_one(design.shape, settings) else None
        return alone or fit(design, settings)
    first = _fit_on_one(design, loosened(settings), share * SAMPLE_SHARE) if share else None
    return fit(design, settings, as_start(first.coefficients, design) if first else None)


def _suits_one(shape: Shape, settings: Settings) -> bool:
    """Whether rounds would be many, or mostly overhead. If not, all cores together are sooner."""
    return settings.l1_ratio > 0 or shape.n_rows < TALL * shape.n_columns or shape.work < ROUND


def _fit_on_one(design: SparkDesign, settings: Settings, share: float) -> Fit | None:
    pieces = design.pieces
    if share < 1:
        pieces = design.runs().map(partial(sample.draw, share))
    # With a shuffle each executor draws from its own pieces, and only the sample travels.
    gathered = pieces.coalesce(1, shuffle=share < 1)
    try:
        fits = gathered.mapPartitions(partial(sample.fit_pieces, design.layout, settings)).collect()
    finally:
        gathered.cleanShuffleDependencies()
    return fits[0] if fits else None
