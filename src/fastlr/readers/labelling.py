"""A file's labels: lists in cells, rows with none, and the order of the classes."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import (
    contiguous,
    from_numpy,
    is_list,
    is_string,
    lists,
    string_lists,
    to_numpy,
)
from fastlr.cells.names import folded
from fastlr.labels.classes import (
    FEWEST_IDS,
    MOST_CLASSES,
    MULTILABEL,
    class_number,
    find_classes,
    listed,
)
from fastlr.readers import Labels, labels

# What people put between the labels of one cell.
USUAL_SEPARATORS = "|,;"
# Among this many rows, a class of one row is more likely a mistake than a class.
ROWS_FOR_DOUBT = 20


def read_labels(table: pa.Table, classes: Sequence[Any], separators: str = "") -> Labels:
    """The labels of one column or, as a table, of several. A row needs a value in each."""
    if table.num_columns == 1:
        column = contiguous(table[0])
        return labels(_split(column, separators) if separators else column, classes)
    present = np.logical_and.reduce([labels(column).present for column in table.columns])
    return Labels(table.filter(from_numpy(present)), present)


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


def doubts(y: Any) -> Iterator[str]:
    """What suggests that some classes are slips of the pen, or lists of labels."""
    if not (isinstance(y, pa.Array) and is_string(y.type)):
        return
    counts = {row["values"]: row["counts"] for row in y.value_counts()[:MOST_CLASSES].to_pylist()}
    names = sorted(counts)
    lonely = [name for name in names if counts[name] == 1]
    if lonely and len(y) >= ROWS_FOR_DOUBT and len(names) <= FEWEST_IDS:
        yield f"classes with only one row, which may be a total or a slip: {listed(lonely)}"
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(folded(name).rstrip(".\0"), []).append(name)
    if twins := [name for group in alike.values() if len(group) > 1 for name in group]:
        yield f"{listed(twins)} are taken as different classes; if they are not, spell them alike"
    for mark, name in product(USUAL_SEPARATORS, names):
        parts = [part.strip() for part in _items(name, re.escape(mark))]
        if len(parts) > 1 and (name.startswith("[") or counts.keys() & parts):
            yield f'"{name}" is taken as one class; for a list, pass --label-separator "{mark}"'
            return


def without_unknown(y: pa.Array, classes: np.ndarray) -> tuple[pa.Array, list[Any]]:
    """Lists of the labels that a multi-label model has, and the labels that were taken out."""
    items = y.flatten() if is_list(y.type) else y
    lengths = to_numpy(y.value_lengths()) if is_list(y.type) else np.ones(len(y), int)
    coded, names = items.dictionary_encode(), set(map(str, classes))
    found = coded.dictionary.to_pylist()
    known = np.array([str(label) in names for label in found], bool)
    if known.all() or not known.any():  # with none known, it is the wrong column or model
        return y, []
    kept = known[to_numpy(coded.indices)]
    unknown = [label for label in found if str(label) not in names]
    return lists(items.filter(from_numpy(kept)), lengths, kept), unknown


def warn_of_unknown(unknown: Sequence[Any]) -> None:
    if unknown:
        message = f"the scores leave out labels that the model never saw: {listed(unknown)}"
        warnings.warn(message, stacklevel=2)


def classes_of(y: Any, positive: str | None, multi_class: str = "auto") -> tuple[np.ndarray, str]:
    """The classes, in the order that a model of a file has them, and the kind of that model."""
    for doubt in doubts(y):  # first, since they may be why the labels are refused
        warnings.warn(doubt, stacklevel=1)
    classes, kind, _ = find_classes(y, multi_class)
    if kind in MULTILABEL and positive is not None:
        raise ValueError("--positive is for two exclusive classes, not for multi-label data")
    return classes if kind in MULTILABEL else ordered(classes, positive), kind


def ordered(classes: np.ndarray, positive: str | None) -> np.ndarray:
    """Exclusive classes, with numerals in order of value, so that `+1` is the yes and not `-1`.

    Plain whole numbers become numbers, as they would be in a data frame.
    """
    if classes.dtype.kind in "OU":
        with suppress(ValueError, TypeError, OverflowError):
            classes = classes[np.argsort(classes.astype(float), kind="stable")]
            if (classes.astype(np.int64).astype(str) == classes).all():
                classes = classes.astype(np.int64)
    if positive is None:
        return classes
    number = class_number(classes, positive)
    if number is None or len(classes) != 2:
        raise ValueError(f"--positive must name one of two classes; these are {listed(classes)}")
    return classes[[1 - number, number]]
