"""On the executors: Arrow batches of a data frame, checked and packed into pieces to cache."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from pyspark import TaskContext

from fastlr.cells.arrow import is_list, to_numpy
from fastlr.data.checks import LARGEST_SQUARED_NORM, pack, sparse_rows
from fastlr.data.matrix import Matrix
from fastlr.features.text import TextFeaturizer
from fastlr.spark.pieces import Piece


@dataclass(frozen=True)
class Packer:
    """The user's names for the columns, for messages; and the featuriser of a string column."""

    features: str
    label: str
    weight: str | None
    featurizer: TextFeaturizer | None

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """A cell for each batch: its pickled piece, or else what is wrong with it.

        Spark would try a task that raises again, then bury the message in a Java stack trace.
        """
        n_rows = 0
        for batch in filter(len, batches):
            try:
                packed: Piece | ValueError = self._piece(batch, n_rows)
                n_rows += len(batch)
            except ValueError as error:
                packed = error
            yield pa.record_batch({"piece": [pickle.dumps(packed, pickle.HIGHEST_PROTOCOL)]})
            if isinstance(packed, ValueError):
                return

    def _piece(self, batch: pa.RecordBatch, first_row: int) -> Piece:
        features, label = batch["features"], batch["label"]
        if self.featurizer:
            matrix = pack(self.featurizer.transform(features, n_jobs=1), n_jobs=1)
        else:
            matrix = vectors(features, self.features)
        _refuse_nulls(label, self.label)
        if is_list(label.type):
            labels, classes = _indicators(label, self.label), None
        else:
            labels, classes = _classes(label, self.label)
        weights = _weights(batch["weight"], self.weight) if self.weight else None
        task = TaskContext.get()
        assert task is not None
        matrix = matrix.narrowed().compact()  # every round copies it from the JVM to Python
        return Piece(task.partitionId(), first_row, matrix, labels, classes, weights)


def vectors(column: pa.StructArray, name: str) -> Matrix:
    """MLlib vectors, as `unwrap_udt` gives them. One column may mix sparse and dense ones."""
    _refuse_nulls(column, name)
    _, sizes, indices, values = column.flatten()
    lengths = to_numpy(values.value_lengths())
    dense = to_numpy(indices.is_null())
    widths = lengths.copy()
    widths[~dense] = to_numpy(sizes.drop_null())
    width = one_length(widths, name)
    numbers = to_numpy(values.flatten())
    if dense.all():
        return _checked(numbers.reshape(len(column), width), numbers, name)
    columns = to_numpy(indices.flatten())
    if dense.any():
        implied, given = np.repeat(dense, lengths), columns
        columns = np.empty(len(numbers), np.int32)
        columns[implied], columns[~implied] = np.tile(np.arange(width), dense.sum()), given
    rows = sparse_rows(np.append(0, lengths.cumsum()), columns, numbers, (len(column), width), 1)
    return _checked(rows, numbers, name)


def _checked(X: np.ndarray | Matrix, numbers: np.ndarray, name: str) -> Matrix:
    try:
        return pack(X, n_jobs=1)
    except ValueError:
        if (abs(numbers) < LARGEST_SQUARED_NORM**0.5).all():
            raise
        raise ValueError(  # `pack` would name a row of this batch, which the user cannot find
            f'column "{name}" holds NaN, infinity or a value above 1e100; '
            "fill those values, as Imputer does, or drop their rows"
        ) from None


def _refuse_nulls(column: pa.Array, name: str) -> None:
    if column.null_count:
        raise ValueError(f'column "{name}" holds nulls; fill them, or drop their rows with dropna')


def one_length(lengths: ArrayLike, name: str) -> int:
    shortest, longest = np.asarray(lengths).min(), np.asarray(lengths).max()
    if shortest != longest:
        raise ValueError(
            f'column "{name}" must have one length in every row, not {shortest} and {longest}'
        )
    return int(longest)


def _indicators(column: pa.ListArray, name: str) -> np.ndarray:
    width, cells = one_length(to_numpy(column.value_lengths()), name), column.flatten()
    _refuse_nulls(cells, name)
    values = to_numpy(cells)
    ones = values == 1
    if not (width and (ones | (values == 0)).all()):
        raise ValueError(f'the arrays in column "{name}" must hold a 0 or a 1 for each label')
    return ones.view(np.uint8).reshape(len(column), width)


def _classes(column: pa.Array, name: str) -> tuple[np.ndarray, list]:
    encoded = column.dictionary_encode()
    classes = encoded.dictionary.to_pylist()
    for value in classes:
        if isinstance(value, float) and not value.is_integer():
            raise ValueError(
                f'column "{name}" holds {value}, which is not a class; '
                "use whole numbers, strings or booleans"
            )
    return to_numpy(encoded.indices).astype(np.min_scalar_type(len(classes))), classes


def _weights(column: pa.Array, name: str) -> np.ndarray:
    _refuse_nulls(column, name)
    weights = to_numpy(column)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f'column "{name}" holds a negative, NaN or infinite weight')
    return weights
