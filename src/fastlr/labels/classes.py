"""The forms in which labels come, and the distinct classes among them."""

from itertools import chain
from typing import Any

import numpy as np

from fastlr.cells.names import find_column
from fastlr.support.errors import InputError, Option

Y = Option("y")
MOST_CLASSES = 20_000
# From this many classes on, labels that are mostly distinct are taken for IDs.
FEWEST_IDS = 100
# Up to this many lanes, a byte for each costs about what sparse targets do.
MOST_DENSE_LANES = 32
# Rows from which the classes are guessed, so that the rest need not be sorted.
GUESS_ROWS = 1000
# NumPy pads every string to the longest, in each prediction too. Longer labels stay objects.
LONGEST_FIXED_LABEL = 100

ANSWERS = dict.fromkeys(("1", "1.0", "+1", "true", "t", "yes", "y"), True)
ANSWERS |= dict.fromkeys(("0", "0.0", "-1", "-1.0", "false", "f", "no", "n"), False)
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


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


def is_table(y: Any) -> bool:
    return isinstance(y, dict) or getattr(y, "ndim", 1) == 2


def indicators(y: Any, classes: np.ndarray | None = None) -> tuple[np.ndarray, Any]:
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
    return np.arange(y.shape[1]), compact((y == 1).astype(np.uint8))


def _answers(name: Any, column: Any) -> np.ndarray:
    found, numbers = distinct(column)
    answers = [ANSWERS.get(str(label).strip().lower()) for label in found]
    if None in answers:
        raise ValueError(
            f'label column "{name}" holds {listed(found)}; each of several label columns must '
            "hold 0/1, true/false or yes/no"
        )
    return np.array(answers, np.uint8)[numbers]


def flattened(y: Any) -> tuple[Any, np.ndarray | None]:
    """All the labels in a row and, if they came in lists, the length of each list."""
    if not (isinstance(y, list | np.ndarray) and len(y) and isinstance(y[0], _COLLECTIONS)):
        return y, None
    if not all(issubclass(kind, _COLLECTIONS) for kind in set(map(type, y))):
        raise ValueError("y mixes lists of labels with other values; give [] for a row with none")
    return list(chain.from_iterable(y)), np.fromiter(map(len, y), np.int64, len(y))


def distinct(labels: Any) -> tuple[np.ndarray, np.ndarray]:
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
    return InputError(Y, f" contains NaN or no label, first in row {row}; drop or label such rows")


def check_classes(classes: np.ndarray, n_labels: int, exclusive: bool) -> None:
    if classes.dtype.kind == "c":
        raise ValueError("Complex data not supported: labels cannot be complex numbers")
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise InputError(Y, " contains infinity, which is not a label")
    if classes.dtype.kind == "f" and (classes != np.rint(classes)).any():
        raise InputError(
            "Unknown label type: continuous; ",
            Y,
            f" holds {listed(classes, 3)}; a classifier needs "
            "classes, so round or bin the values, or give them as strings",
        )
    if len(classes) > MOST_CLASSES or (exclusive and len(classes) > max(FEWEST_IDS, n_labels / 2)):
        raise ValueError(
            f"the labels look like IDs, not classes: {len(classes):,} distinct values among "
            f"{n_labels:,} (the limit is half of them, and {MOST_CLASSES:,}); choose another column"
        )
    if not len(classes):
        raise InputError(Y, " holds no labels")
    if exclusive and len(classes) == 1:
        raise InputError(Y, f" has only one class, {listed(classes)}; a classifier needs two")


def compact(targets: Any) -> Any:
    return targets.toarray() if targets.shape[1] <= MOST_DENSE_LANES else targets
