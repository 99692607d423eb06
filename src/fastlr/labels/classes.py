"""The user's labels as classes, and as the targets that a fit takes.

A model's kind is "binary" (one lane), "softmax" or "ovr" (a lane for each exclusive class), or
multi-label: "labels" if they came as 0/1 columns, "lists" if as a list for each row. Targets are
class numbers under softmax, and otherwise rows × lanes of 0 or 1, sparse if the lanes are many.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from fastlr.cells.names import find_column

KINDS = ("binary", "softmax", "ovr", "labels", "lists")
MULTILABEL = ("labels", "lists")

MOST_CLASSES = 20_000
# From this many classes on, labels that are mostly distinct are taken for IDs.
FEWEST_IDS = 100
# Up to this many lanes, a byte for each costs about what sparse targets do.
MOST_DENSE_LANES = 32
# Rows from which the classes are guessed, so that the rest need not be sorted.
GUESS_ROWS = 1000
# NumPy pads every string to the longest, in each prediction too. Longer labels stay objects.
LONGEST_FIXED_LABEL = 100

_ANSWERS = dict.fromkeys(("1", "1.0", "+1", "true", "t", "yes", "y"), True)
_ANSWERS |= dict.fromkeys(("0", "0.0", "-1", "-1.0", "false", "f", "no", "n"), False)
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def find_classes(y: Any, multi_class: str = "auto") -> tuple[np.ndarray, str, Any]:
    """The sorted classes of `y`, the kind of model that they call for, and its targets."""
    y = normalised(y)
    if _is_table(y):
        classes, targets = _indicators(y)
        return classes, "labels", targets
    labels, lengths = _flattened(y)
    if len(labels) > 10 * MOST_CLASSES:  # the first rows show IDs up long before all are sorted
        first, numbers = _distinct(labels[: 2 * MOST_CLASSES])
        _check_classes(first, len(numbers), exclusive=False)
    classes, numbers = _distinct(labels)
    _check_classes(classes, len(numbers), exclusive=lengths is None)
    if lengths is not None:
        kind = "lists"
    else:
        kind = "binary" if len(classes) == 2 else "ovr" if multi_class == "ovr" else "softmax"
    return classes, kind, _targets(numbers, lengths, len(classes), kind)


def encode(y: Any, classes: np.ndarray, kind: str) -> Any:
    """The targets of `y` for a model that has these classes."""
    y = normalised(y)
    if _is_table(y):
        if kind not in MULTILABEL:
            raise ValueError("y has several columns, but the model gives each row one class")
        targets = _indicators(y, classes)[1]
        if targets.shape[1] != len(classes):
            raise ValueError(f"y has {targets.shape[1]} labels, but the model has {len(classes)}")
        return targets
    labels, lengths = _flattened(y)
    if lengths is not None and kind not in MULTILABEL:
        raise ValueError("y has lists of labels, but the model gives each row one class")
    found, numbers = _distinct(labels)
    places = _class_numbers(classes, found)
    if unknown := [label for label, place in zip(found, places, strict=True) if place is None]:
        raise ValueError(f"the model does not know {listed(unknown)}; it has {listed(classes)}")
    return _targets(np.array(places, np.int32)[numbers], lengths, len(classes), kind)


def class_number(classes: np.ndarray, label: Any) -> int | None:
    """The place of a label among the classes, by its value or else by its spelling."""
    return _class_numbers(classes, [label])[0]


def _class_numbers(classes: np.ndarray, labels: Iterable[Any]) -> list[int | None]:
    by_value = {label: place for place, label in enumerate(classes)}
    by_spelling = {str(label): place for label, place in by_value.items()}
    return [by_value.get(label, by_spelling.get(str(label))) for label in labels]


def codes(targets: Any, kind: str) -> np.ndarray:
    """Each row's class number, from the targets of exclusive classes."""
    if kind == "ovr":
        return targets @ np.arange(targets.shape[1], dtype=np.int32)
    return targets[:, 0] if kind == "binary" else targets


def dense(targets: Any) -> np.ndarray:
    return targets if isinstance(targets, np.ndarray) else targets.toarray(order="C")


def listed(labels: Any, most: int = 5) -> str:
    shown = ", ".join(f'"{label}"' for label in labels[:most])
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def normalised(y: Any) -> Any:
    """`y` as an array, a sparse matrix, a list, an Arrow column, or a dict of those by name."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if isinstance(y, np.ndarray):
        y = np.asarray(y)
        if y.ndim not in (1, 2):
            raise ValueError(f"y should be a 1d array or a 0/1 matrix; its shape is {y.shape}")
        return y[:, 0] if y.shape[1:] == (1,) else y
    if isinstance(y, str | bytes):
        raise TypeError("y must hold a label for each row, but it is one string")
    if hasattr(y, "nnz"):
        return normalised(y.toarray()) if y.shape[1:] in ((), (1,)) else y
    if hasattr(y, "columns") or isinstance(y, dict):
        names = getattr(y, "column_names", None) or list(getattr(y, "columns", y))
        columns = {name: normalised(y[name]) for name in names}
        return columns[names[0]] if len(names) == 1 else columns
    is_arrow = hasattr(y, "__arrow_c_stream__") or hasattr(y, "__arrow_c_array__")
    if is_arrow and not isinstance(getattr(y, "dtype", None), np.dtype):
        return _from_arrow(y)
    if hasattr(y, "__array__"):
        return normalised(np.asarray(y))
    y = y if isinstance(y, list) else list(y)
    return normalised(np.array(y)) if _is_matrix(y) else y


def _from_arrow(y: Any) -> Any:
    import pyarrow as pa

    from fastlr.cells import arrow

    column = arrow.plain(pa.chunked_array(y if hasattr(y, "__arrow_c_stream__") else [y]))
    if column.null_count:
        raise _missing(column.is_null().to_pylist().index(True))
    kind = column.type
    if arrow.is_number(kind) or pa.types.is_boolean(kind):
        return arrow.to_numpy(column)
    return column.to_pylist() if pa.types.is_nested(kind) or not len(column) else column


def _is_matrix(rows: list) -> bool:
    """Whether nested lists are a column of numbers or a 0/1 matrix, and not lists of labels."""
    first = rows[0] if rows else None
    if not isinstance(first, list | tuple | np.ndarray) or not len(first):
        return False
    if not all(isinstance(row, type(first)) and len(row) == len(first) for row in rows):
        return False
    cells = np.array(rows)
    return cells.dtype.kind in "biuf" and bool(len(first) == 1 or np.isin(cells, (0, 1)).all())


def _is_table(y: Any) -> bool:
    return isinstance(y, dict) or getattr(y, "ndim", 1) == 2


def _indicators(y: Any, classes: np.ndarray | None = None) -> tuple[np.ndarray, Any]:
    """The names and targets of 0/1 columns. Named ones are put in the order of `classes`."""
    if isinstance(y, dict):
        names = list(y)
        if classes is not None and classes.dtype.kind in "UO":
            spelt = {str(name): name for name in names}
            names = [spelt[find_column(str(name), list(spelt), "y")] for name in classes]
        return _as_array(names), np.stack([_answers(name, y[name]) for name in names], axis=1)
    dense = isinstance(y, np.ndarray)
    if not dense:
        from scipy.sparse import csr_array

        y = csr_array(y)
    cells = y if dense else y.data
    ones = cells == 1
    if cells.dtype != bool and not (ones | (cells == 0)).all() and not (ones | (cells == -1)).all():
        raise ValueError(
            "Unknown label type: a y of several columns must hold only 0 and 1, a column for each "
            "label; give exclusive classes as one column"
        )
    if dense:
        return np.arange(y.shape[1]), np.ascontiguousarray(ones).view(np.uint8)
    return np.arange(y.shape[1]), _compact((y == 1).astype(np.uint8))


def _answers(name: Any, column: Any) -> np.ndarray:
    found, numbers = _distinct(column)
    answers = [_ANSWERS.get(str(label).strip().lower()) for label in found]
    if None in answers:
        raise ValueError(
            f'label column "{name}" holds {listed(found)}; each of several label columns must '
            "hold 0/1, true/false or yes/no"
        )
    return np.array(answers, np.uint8)[numbers]


def _flattened(y: Any) -> tuple[Any, np.ndarray | None]:
    """All the labels in a row and, if they came in lists, the length of each list."""
    if not (isinstance(y, list | np.ndarray) and len(y) and isinstance(y[0], _COLLECTIONS)):
        return y, None
    if not all(issubclass(kind, _COLLECTIONS) for kind in set(map(type, y))):
        raise ValueError("y mixes lists of labels with other values; give [] for a row with none")
    return list(chain.from_iterable(y)), np.fromiter(map(len, y), np.int64, len(y))


def _distinct(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct labels, and each label's place among them."""
    if isinstance(labels, list):
        return _distinct_objects(labels)
    if not isinstance(labels, np.ndarray):
        from fastlr.cells.arrow import to_numpy

        coded = labels.dictionary_encode()
        classes, places = _distinct_objects(coded.dictionary.to_pylist())
        return classes.astype(object), places[to_numpy(coded.indices)]
    if labels.dtype.kind in "OT":
        classes, numbers = _distinct_objects(labels.tolist())
        return classes.astype(object) if classes.dtype.kind == "U" else classes, numbers
    if labels.dtype.kind in "fmM" and (absent := np.isnan(labels)).any():
        raise _missing(int(absent.argmax()))
    classes = np.unique(labels[:: 1 + len(labels) // GUESS_ROWS])
    if len(classes) == 2:
        second = labels == classes[1]
        if np.count_nonzero(second) + np.count_nonzero(labels == classes[0]) == len(labels):
            return classes, second.view(np.uint8)
    numbers = np.searchsorted(classes, labels)
    missed = classes.take(numbers, mode="clip") != labels
    if missed.any():
        classes = np.union1d(classes, labels[missed])
        numbers = np.searchsorted(classes, labels)
    return classes, numbers


def _distinct_objects(labels: list) -> tuple[np.ndarray, np.ndarray]:
    try:
        found = set(labels)
    except TypeError:
        raise ValueError("y mixes single labels with lists; give a list for every row") from None
    for label in found:
        if _absent(label):
            raise _missing(next(row for row, other in enumerate(labels) if _absent(other)))
    try:
        classes = sorted(found)
    except TypeError:
        types = " and ".join(sorted({type(label).__name__ for label in found}))
        raise ValueError(f"Unknown label type: y mixes {types}; give labels of one type") from None
    places = {label: place for place, label in enumerate(classes)}
    return _as_array(classes), np.fromiter(map(places.__getitem__, labels), np.int32, len(labels))


def _absent(label: Any) -> bool:
    """None, or a value that is not equal to itself: NaN, NaT and pandas' NA."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def _as_array(labels: list) -> np.ndarray:
    """Of NumPy's own type where that keeps every label as it is."""
    objects = np.fromiter(labels, object, len(labels))
    if not all(isinstance(label, str | int | float | np.generic) for label in labels):
        return objects
    if any(isinstance(label, str) and len(label) > LONGEST_FIXED_LABEL for label in labels):
        return objects
    array = np.array(labels)
    return array if array.tolist() == labels else objects


def _missing(row: int) -> ValueError:
    return ValueError(f"y contains NaN or no label, first in row {row}; drop or label such rows")


def _check_classes(classes: np.ndarray, n_labels: int, exclusive: bool) -> None:
    if classes.dtype.kind == "c":
        raise ValueError("Complex data not supported: labels cannot be complex numbers")
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y contains infinity, which is not a label")
    if classes.dtype.kind == "f" and (classes != np.rint(classes)).any():
        raise ValueError(
            f"Unknown label type: continuous. y holds {listed(classes, 3)}; a classifier needs "
            "classes, so round or bin the values, or give them as strings"
        )
    if len(classes) > MOST_CLASSES or (exclusive and len(classes) > max(FEWEST_IDS, n_labels / 2)):
        raise ValueError(
            f"the labels look like IDs, not classes: {len(classes):,} distinct values among "
            f"{n_labels:,} (the limit is half of them, and {MOST_CLASSES:,}); choose another column"
        )
    if not len(classes):
        raise ValueError("y holds no labels")
    if exclusive and len(classes) == 1:
        raise ValueError(f"y has only one class, {listed(classes)}; a classifier needs two or more")


def _targets(numbers: np.ndarray, lengths: np.ndarray | None, n_classes: int, kind: str) -> Any:
    if kind == "binary":
        return numbers.astype(np.uint8, copy=False)[:, None]
    if kind == "softmax":
        return numbers.astype(np.int32, copy=False)
    from scipy.sparse import csr_array

    ends = np.arange(len(numbers) + 1) if lengths is None else np.append(0, np.cumsum(lengths))
    targets = csr_array((np.ones(len(numbers), bool), numbers, ends), (len(ends) - 1, n_classes))
    targets.sum_duplicates()
    return _compact(targets.astype(np.uint8))


def _compact(targets: Any) -> Any:
    return targets.toarray() if targets.shape[1] <= MOST_DENSE_LANES else targets
