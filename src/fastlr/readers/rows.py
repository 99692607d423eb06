"""From a file's columns to a model's features, labels and weights, whole or in batches."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import from_numpy, to_numpy
from fastlr.data.matrix import Matrix
from fastlr.predictor import Predictor
from fastlr.readers import LibsvmRows, Source
from fastlr.readers.labelling import read_labels, warn_of_unknown, without_unknown


class Rows(NamedTuple):
    """If labels were asked for, only the rows that have them."""

    data: Any  # an Arrow column of texts, an Arrow table, a Matrix or a dense array
    y: Any  # an Arrow column of labels or of lists, a table of 0/1 columns, or None
    weights: np.ndarray | None
    carried: dict[str, Any]  # Arrow columns, by name
    present: np.ndarray  # for each row of the file, whether it is here
    first_index: int | None = None  # of a LIBSVM file


@dataclass(frozen=True)
class Columns:
    """Which columns to read, and what for."""

    input: str  # "text", "table" or "matrix"
    features: list[str] = field(default_factory=list)  # none in a LIBSVM file
    kinds: Mapping[str, str | None] = field(default_factory=dict)  # of features not inferred
    labels: list[str] = field(default_factory=list)
    separators: str = ""  # a pattern, if a label cell is a list
    weight: str | None = None
    carried: dict[str, str | None] = field(default_factory=dict)  # other columns, and their kinds
    n_columns: int | None = None  # with `first_index`, a model's numbering of LIBSVM columns
    first_index: int | None = None

    def read(self, source: Source, classes: Sequence[Any] = ()) -> Rows:
        """Every row. Labels are spelt as in `classes`."""
        if source.format == "libsvm":
            return self._of_matrix(source.matrix(self.n_columns, self.first_index), classes)
        return self._of_table(source.table(*self._wanted(source)), classes)

    def batches(self, source: Source, classes: Sequence[Any] = ()) -> Iterator[Rows]:
        if source.format == "libsvm":
            matrices = source.matrices(self.n_columns, self.first_index)
            return (self._of_matrix(matrix, classes) for matrix in matrices)
        return (self._of_table(table, classes) for table in source.batches(*self._wanted(source)))

    def labelled_batches(self, source: Source, classes: np.ndarray, kind: str) -> Iterator[Rows]:
        """The batches, less the labels that a model of lists lacks. At the end, it says so."""
        n_labelled = n_rows = 0
        unknown: dict[Any, None] = {}  # in the order met
        for rows in self.batches(source, classes.tolist()):
            n_labelled, n_rows = n_labelled + len(rows.y), n_rows + len(rows.present)
            if kind == "lists" and len(self.labels) == 1 and len(rows.y):
                y, strangers = without_unknown(rows.y, classes)
                rows, unknown = rows._replace(y=y), unknown | dict.fromkeys(strangers)
            yield rows
        report_unlabelled(source, n_labelled, n_rows)
        warn_of_unknown(list(unknown))

    def recorded_in(self, predictor: Predictor) -> Predictor:
        """A predictor that remembers where its text and labels were."""
        return replace(
            predictor,
            text_column=self.features[0] if self.input == "text" else None,
            label_columns=self.labels if self.features else None,
        )

    def _wanted(self, source: Source) -> tuple[dict[str, str], dict[str, str]]:
        kinds = {name: self.kinds.get(name) for name in self.features}
        kinds |= dict.fromkeys(self.labels, source.as_written)
        kinds |= {self.weight: "number"} if self.weight else {}
        names = {name: name for name in kinds} | {self._alias(name): name for name in self.carried}
        kinds |= {self._alias(name): kind for name, kind in self.carried.items()}
        return names, {name: kind for name, kind in kinds.items() if kind}

    def _alias(self, name: str) -> str:
        """A feature may be carried too, as another type."""
        retyped = name in self.features and self.kinds.get(name) != self.carried[name]
        return f"{name} (carried)" if retyped else name

    def _of_matrix(self, matrix: LibsvmRows, classes: Sequence[Any]) -> Rows:
        y, present = None, np.ones(matrix.csr.shape[0], bool)
        if self.labels:
            y, present = read_labels(pa.table({"label": matrix.labels}), classes, self.separators)
        csr = matrix.csr if present.all() else take(matrix.csr, np.flatnonzero(present))
        return Rows(csr, y, None, {}, present, matrix.first_index)

    def _of_table(self, table: pa.Table, classes: Sequence[Any]) -> Rows:
        y, present = None, np.ones(len(table), bool)
        if self.labels:
            y, present = read_labels(table.select(self.labels), classes, self.separators)
        if not present.all():
            table = table.filter(from_numpy(present))
        weights = _numbers(table, self.weight) if self.weight else None
        if weights is not None and (weights < 0).any():
            raise ValueError(f'the --weight column "{self.weight}" has {weights.min():g}, below 0')
        carried = {name: table[self._alias(name)] for name in self.carried}
        if self.input == "matrix":
            data = np.column_stack([_numbers(table, name) for name in self.features])
        else:
            data = table[self.features[0]] if self.input == "text" else table.select(self.features)
        return Rows(data, y, weights, carried, present)


def _numbers(table: pa.Table, name: str) -> np.ndarray:
    column = table[name]
    if column.null_count or not np.isfinite(numbers := to_numpy(column)).all():
        raise ValueError(f'column "{name}" needs a finite number in every row; fill in the others')
    return numbers.astype(float, copy=False)


def take(data: Any, rows: np.ndarray | slice) -> Any:
    """Some of the rows of `Rows.data`."""
    if isinstance(data, Matrix):
        return data.take(rows)
    if isinstance(rows, slice) or isinstance(data, np.ndarray):
        return data[rows]
    return data.take(from_numpy(rows))


def report_unlabelled(source: Source, labelled: int, total: int) -> None:
    if not labelled:
        raise ValueError(f"{source.name} has no {'labelled ' if total else ''}rows")
    if labelled < total:
        message = f"left out {total - labelled:,} of {total:,} rows of {source.name}: no label"
        warnings.warn(message, stacklevel=2)


def check_alike(source: Source, valid: Source) -> None:
    if (valid.format == "libsvm") != (source.format == "libsvm"):
        raise ValueError(f"{source.name} is {source.format}, but {valid.name} is not")
