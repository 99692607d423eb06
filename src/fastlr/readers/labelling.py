"""A file's labels: lists in cells, rows with none, and the task that they set."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import compress, product
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import contiguous, from_numpy, is_list, lists, string_lists, to_numpy
from fastlr.cells.names import folded
from fastlr.labels.classes import FEWEST_IDS, MOST_CLASSES, distinct, listed
from fastlr.labels.counts import Counts
from fastlr.labels.task import Task
from fastlr.readers import Labels, labels
from fastlr.support.errors import InputError, InputWarning, Option

# What people put between the labels of one cell.
USUAL_SEPARATORS = "|,;"
# Among this many rows, a class of one row is more likely a mistake than a class.
ROWS_FOR_DOUBT = 20
# Up to this share of rows with several labels (or just one row) are more likely slips than a task.
SLIP_SHARE = 0.02
# More classes than this, if they are fractions, are a quantity. Half stars make ten.
MOST_FRACTIONS = 20
MOST_SHOWN = 5


def read_labels(table: pa.Table, classes: Collection[Any], separators: str = "") -> Labels:
    """The labels of one column or, as a table, of several. A row needs a value in one."""
    if table.num_columns == 1:
        column = contiguous(table[0])
        return labels(_split(column, separators) if separators else column, classes)
    present = np.logical_or.reduce([labels(column).present for column in table.columns])
    return Labels(table.filter(from_numpy(present)), present)


def read_counts(table: pa.Table, trials: pa.Table) -> tuple[Counts, np.ndarray]:
    """The successes and failures of the rows that have a count, and which rows those are."""
    absent = (to_numpy(column.is_null(nan_is_null=True)) for column in table.columns)
    counts, present = Counts.of(table, trials), ~np.logical_and.reduce([*absent])
    return counts if present.all() else counts[present], present


def _split(column: pa.Array, separators: str) -> pa.Array:
    """An empty cell is a row to which no label applies."""
    if is_list(column.type):
        return column
    coded = column.cast(pa.string()).dictionary_encode(null_encoding="encode")
    cells = [_items(cell or "", separators) for cell in coded.dictionary.to_pylist()]
    return string_lists(cells).take(coded.indices)


def _items(cell: str, separators: str) -> list[str]:
    if cell.startswith("[") and cell.endswith("]"):  # as pandas writes a list
        return [item.strip(" '\"") for item in re.split(separators, cell[1:-1])]
    return re.split(separators, cell)


def separators_for(classes: np.ndarray) -> str:
    """Whatever no label of a multi-label model holds can only stand between two of them."""
    held = set("".join(map(str, classes)))
    return "|".join(re.escape(mark) for mark in f"{USUAL_SEPARATORS} " if mark not in held)


class Census:
    """What the labels of a file's batches have shown."""

    def __init__(self, owner: str) -> None:
        self.owner, self.n_labelled, self.n_rows = owner, 0, 0
        self.counts: Counter[Any] = Counter()  # in the order met, so that all spell a class alike
        self.lists = False
        self.n_not_single = 0  # rows that do not have exactly one label
        self.not_single: list[int] = []  # the numbers of the first of them
        self.columns: Any = None  # a table if the labels are several of 0 and 1, or `Counts`

    def add(self, y: Any, present: np.ndarray) -> None:
        if not isinstance(y, pa.Table | Counts) and is_list(y.type):
            odd = np.flatnonzero(present)[to_numpy(y.value_lengths()) != 1] + self.n_rows + 1
            self.n_not_single += len(odd)
            self.not_single += odd[: MOST_SHOWN - len(self.not_single)].tolist()
        self.n_labelled, self.n_rows = self.n_labelled + len(y), self.n_rows + len(present)
        if isinstance(y, Counts):
            self.columns = y.summed(self.columns)
        elif isinstance(y, pa.Table):
            self.columns = y if len(y) else self.columns
        elif len(y):
            self.lists |= is_list(y.type)
            found = (y.flatten() if is_list(y.type) else y).value_counts()[: 2 * MOST_CLASSES]
            self.counts.update(
                dict(zip(*(part.to_pylist() for part in found.flatten()), strict=True))
            )

    @property
    def settled(self) -> bool:
        """Whether more rows could not change the task, or its refusal."""
        return isinstance(self.columns, pa.Table) or len(self.counts) > MOST_CLASSES

    def report_unlabelled(self) -> None:
        report_unlabelled(self.owner, self.n_labelled, self.n_rows)

    def task(self, multi_class: str) -> Task:
        """Exclusive classes that are plain whole numbers become numbers, as in a data frame."""
        if not self.n_labelled:
            self.report_unlabelled()
        if self.columns is not None:
            return Task.find(self.columns)[0]
        classes = distinct(list(self.counts))[0]
        few = 0 < self.n_not_single <= max(1, SLIP_SHARE * self.n_labelled)
        if few and self.n_labelled >= ROWS_FOR_DOUBT and len(classes) > 1:
            warnings.warn(
                f"{self.owner} is taken as multi-label, though all but {self.n_not_single:,} of "
                f"its {self.n_labelled:,} rows have one label each; for exclusive classes, mend "
                f"row{'s' * (self.n_not_single > 1)} {', '.join(map(str, self.not_single))}"
                + " and others"
                * (self.n_not_single > MOST_SHOWN),
                stacklevel=1,
            )
        if not self.lists and all(isinstance(label, str) for label in self.counts):
            for doubt in _doubts(self.counts):  # first, since they may be why labels are refused
                warnings.warn(doubt, stacklevel=1)
            classes = classes.astype(object)
            _refuse_a_quantity(classes)
            with suppress(ValueError, OverflowError):
                if (classes.astype(np.int64).astype(str) == classes).all():
                    classes = np.sort(classes.astype(np.int64))
        return Task.of_classes(classes, self.counts.total(), self.lists, multi_class)


def _refuse_a_quantity(classes: np.ndarray) -> None:
    numerals = [re.fullmatch(r"[-+]?\d*([.,]\d+)?(?:[eE][-+]?\d+)?%?", label) for label in classes]
    if all(numerals) and sum(bool(each and each[1]) for each in numerals) > MOST_FRACTIONS:
        raise InputError(
            Option("y"),
            f" holds a quantity and not classes: {listed(classes, 3)}; round or bin the "
            "values or, if they are codes, put a letter before each",
        )


def report_unlabelled(owner: str, labelled: int, total: int) -> None:
    if not labelled:
        raise ValueError(f"{owner} has no {'labelled ' if total else ''}rows")
    if labelled < total:
        message = f"left out {total - labelled:,} of {total:,} rows of {owner}: no label"
        warnings.warn(message, stacklevel=2)


def _doubts(counts: Counter[str]) -> Iterator[InputWarning]:
    """What suggests that some classes are slips of the pen, or lists of labels."""
    names = sorted(counts)
    lonely = [name for name in names if counts[name] == 1]
    if lonely and counts.total() >= ROWS_FOR_DOUBT and len(names) <= FEWEST_IDS:
        yield InputWarning(
            "classes with only one row, which may be a total or a slip: ", listed(lonely)
        )
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(folded(name).rstrip(".\0"), []).append(name)
    if twins := [name for group in alike.values() if len(group) > 1 for name in group]:
        yield InputWarning(
            listed(twins), " are taken as different classes; if they are not, spell them alike"
        )
    for mark, name in product(USUAL_SEPARATORS, names):
        parts = [part.strip() for part in _items(name, re.escape(mark))]
        if len(parts) > 1 and (name.startswith("[") or counts.keys() & parts):
            yield InputWarning(
                f'"{name}" is taken as one class; for a list, pass ',
                Option("label_separator", mark),
            )
            return


class Unseen:
    """The labels, among those that a model is scored on, that it never saw."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.labels: set[Any] = set()
        self.any_known = False
        self.n_rows, self.weight, self.known_weight = 0, 0.0, 0.0

    def sift(self, y: pa.Array, weights: np.ndarray | None) -> tuple[pa.Array, np.ndarray]:
        """`y`, whose lists lose such labels; and whether the model has each row's class."""
        everyone = np.ones(len(y), bool)
        if is_list(y.type) and self.task.exclusive:  # which `Task.encode` refuses
            return y, everyone
        items = y.flatten() if is_list(y.type) else y
        coded = items.dictionary_encode()
        found = coded.dictionary.to_pylist()
        known = np.array([number is not None for number in self.task.numbers(found)], bool)
        strange = ~known & ~self.is_fallback(coded.dictionary)
        self.labels.update(compress(found, strange))
        self.any_known |= bool(known.any())
        kept = known[to_numpy(coded.indices)]
        if self.task.exclusive:
            weights = everyone if weights is None else weights
            wrong = strange[to_numpy(coded.indices)]
            self.n_rows += int(wrong.sum())
            self.weight += float(weights[wrong].sum())
            self.known_weight += float(weights[kept].sum())
            return y, kept
        lengths = to_numpy(y.value_lengths()) if is_list(y.type) else everyone
        return y if kept.all() else lists(items.filter(from_numpy(kept)), lengths, kept), everyone

    def is_fallback(self, y: pa.Array) -> np.ndarray:
        """Whether each label is the one that the model gives when it is unsure."""
        name = self.task.fallback
        return np.array([name is not None and str(k) == str(name) for k in y.to_pylist()], bool)

    def report(self) -> None:
        if not self.labels:
            return
        labels = listed(sorted(self.labels))
        if not self.any_known:  # it is the wrong column or model
            raise ValueError(
                f"the model does not know {labels}; it has {listed(self.task.classes)}"
            )
        message = f"the scores leave out labels that the model never saw: {labels}"
        if self.task.exclusive:
            rows = f"{self.n_rows:,} row{'s' * (self.n_rows > 1)}"
            message = f"counted as errors: {rows} of classes that the model never saw, {labels}"
        warnings.warn(message, stacklevel=2)

    def counted_in(self, scores: dict[str, Any]) -> dict[str, Any]:
        """Scores of the known rows, with the others as errors."""
        if not self.n_rows:
            return scores
        share = self.known_weight / (self.known_weight + self.weight)
        return scores | {
            "rows": scores["rows"] + self.n_rows,
            "accuracy": scores["accuracy"] * share,
        }
