"""From a file's columns to a model's features, labels and weights, whole or in batches."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import from_numpy, to_numpy
from fastlr.data.matrix import Matrix
from fastlr.readers import LibsvmRows, Source
from fastlr.readers.labelling import Census, Unseen, read_counts, read_labels, report_unlabelled
from fastlr.support.errors import InputError, Option


class Rows(NamedTuple):
    """If labels were asked for, only the rows that have them."""

    data: Any  # an Arrow column of texts, an Arrow table, a Matrix or a dense array
    y: Any  # an Arrow column of labels or of lists, a table of 0/1 columns, `Counts`, or None
    weights: np.ndarray | None
    carried: dict[str, Any]  # Arrow columns, by name
    present: np.ndarray  # for each row of the file, whether it is here
    first_index: int | None = None  # of a LIBSVM file
    groups: Any = None  # Arrow columns, by which folds go
    times: Any = None
    unseen: Any = None  # further `Rows`, of classes that the model never saw

    def where(self, kept: np.ndarray) -> "Rows":
        """Some of these rows, with only what scoring needs."""
        rows, present = np.flatnonzero(kept), self.present.copy()
        present[self.present] = kept
        weights = None if self.weights is None else self.weights[rows]
        carried = {name: take(cells, rows) for name, cells in self.carried.items()}
        return Rows(take(self.data, rows), take(self.y, rows), weights, carried, present)


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Which columns to read, and what for."""

    input: str  # "text", "table" or "matrix"
    features: list[str] = field(default_factory=list)  # none in a LIBSVM file
    kinds: Mapping[str, str | None] = field(default_factory=dict)  # of features not inferred
    texts: list[str] = field(default_factory=list)  # the features that are declared to be
    labels: list[str] = field(default_factory=list)
    separators: str = ""  # a pattern, if a label cell is a list
    trials: list[str] = field(default_factory=list)  # one for all the labels, or one for each
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    carried: dict[str, str | None] = field(default_factory=dict)  # other columns, and their kinds
    n_columns: int | None = None  # with `first_index`, a model's numbering of LIBSVM columns
    first_index: int | None = None

    def batches(
        self, source: Source, classes: Collection[Any] = (), whole: bool = False
    ) -> Iterator[Rows]:
        """Labels are spelt as in `classes`. With `whole`, there is one batch."""
        if source.format == "libsvm":
            matrices = source.matrices(self.n_columns, self.first_index, whole)
            return (self._of_matrix(matrix, classes) for matrix in matrices)
        wanted = self._wanted(source)
        tables = [source.table(*wanted)] if whole else source.batches(*wanted)
        return (self._of_table(table, classes) for table in tables)

    def labelled(self, source: Source, unseen: Unseen, whole: bool = False) -> Iterator[Rows]:
        """Batches to score a model on. Rows of a class that it lacks are set apart as `unseen`,
        and such labels are taken out of lists. At the end, it says so."""
        n_labelled = n_rows = 0
        for rows in self.batches(source, unseen.task.classes.tolist(), whole):
            n_labelled, n_rows = n_labelled + len(rows.y), n_rows + len(rows.present)
            if len(self.labels) == 1 and not self.trials and len(rows.y):
                y, known = unseen.sift(rows.y, rows.weights)
                rows = rows._replace(y=y)
                if not known.all():
                    rows = rows.where(known)._replace(unseen=rows.where(~known))
            yield rows
        report_unlabelled(source.name, n_labelled, n_rows)
        unseen.report()

    def census(self, source: Source) -> tuple[Census, "Columns"]:
        """A pass over the labels alone, and these columns with what it learns of a LIBSVM file."""
        census, columns, libsvm = Census(source.name), self, source.format == "libsvm"
        labels_only = Columns(
            input="table", labels=self.labels, trials=self.trials, separators=self.separators
        )
        for rows in labels_only.batches(source, census.counts):
            census.add(rows.y, rows.present)
            columns = columns.numbered_as(rows)
            if census.settled:
                break
        return census, replace(columns, separators=",") if libsvm and census.lists else columns

    def numbered_as(self, rows: Rows) -> "Columns":
        """With the numbering of these rows' columns, if they are LIBSVM's."""
        if rows.first_index is None:
            return self
        return replace(self, n_columns=rows.data.n_columns, first_index=rows.first_index)

    def _wanted(self, source: Source) -> tuple[dict[str, str], dict[str, str]]:
        kinds = {name: self.kinds.get(name) for name in self.features}
        # A table's levels and lists keep any type that they have, as they do in Python.
        kept = [n for n in kinds if self.input == "table" and kinds[n] in ("string", "list")]
        kinds |= dict.fromkeys([*kept, *self.labels], source.as_written)
        kinds |= {self.weight: "number"} if self.weight else {}
        kinds |= dict.fromkeys([*self.labels, *self.trials] if self.trials else [], "number")
        names = {name: name for name in kinds}
        # These may be features too, as another type.
        others = {f"{name} (carried)": (name, kind) for name, kind in self.carried.items()}
        others |= {f"{self.group} (group)": (self.group, "string")} if self.group else {}
        others |= {f"{self.time} (time)": (self.time, None)} if self.time else {}
        for alias, (name, kind) in others.items():
            names[alias], kinds[alias] = name, kind
        return names, {name: kind for name, kind in kinds.items() if kind}

    def _of_matrix(self, matrix: LibsvmRows, classes: Collection[Any]) -> Rows:
        y, present = None, np.ones(matrix.csr.shape[0], bool)
        if self.labels:
            y, present = read_labels(pa.table({"label": matrix.labels}), classes, self.separators)
        csr = matrix.csr if present.all() else take(matrix.csr, np.flatnonzero(present))
        return Rows(csr, y, None, {}, present, matrix.first_index)

    def _of_table(self, table: pa.Table, classes: Collection[Any]) -> Rows:
        y: Any = None
        present = np.ones(len(table), bool)
        if self.trials:
            y, present = read_counts(table.select(self.labels), table.select(self.trials))
        elif self.labels:
            y, present = read_labels(table.select(self.labels), classes, self.separators)
        if not present.all():
            table = table.filter(from_numpy(present))
        weights = _numbers(table, self.weight) if self.weight else None
        if weights is not None and (weights < 0).any():
            raise InputError(
                "the ", Option("weight"), f' column "{self.weight}" has {weights.min():g}, below 0'
            )
        carried = {name: table[f"{name} (carried)"] for name in self.carried}
        if self.input == "matrix":
            data = np.column_stack([_numbers(table, name) for name in self.features])
        else:
            data = table[self.features[0]] if self.input == "text" else table.select(self.features)
        groups = table[f"{self.group} (group)"] if self.group else None
        times = table[f"{self.time} (time)"] if self.time else None
        return Rows(data, y, weights, carried, present, groups=groups, times=times)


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


def check_alike(source: Source, valid: Source) -> None:
    if (valid.format == "libsvm") != (source.format == "libsvm"):
        raise ValueError(f"{source.name} is {source.format}, but {valid.name} is not")
    if (copy := source.shared_file(valid)) is not None:
        message = f"{copy} holds the rows that are trained on, so it is no test; give "
        raise InputError(message, Option("validation", ...), " other rows, or leave it out")
