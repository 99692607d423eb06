"""The forms in which labels come, and the distinct classes among them."""

from itertools import chain
from typing import Any

import numpy as np

from fastlr.cells.names import find_column
from fastlr.cells.scalars import MISSING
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


def normalised(y: Any, gaps: bool = False) -> Any:
    """`y` as an array, a sparse matrix, a list, an Arrow column, or a dict of those by name.

    Nulls are let through in one of several columns, or with `gaps`.
    """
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
        columns = {name: normalised(y[name], gaps or len(names) > 1) for name in names}
        return columns[names[0]] if len(names) == 1 else columns
    is_arrow = hasattr(y, "__arrow_c_stream__") or hasattr(y, "__arrow_c_array__")
    if is_arrow and not isinstance(getattr(y, "dtype", None), np.dtype):
        return _from_arrow(y, gaps)
    if hasattr(y, "__array__"):
        return normalised(np.asarray(y))
    y = y if isinstance(y, list) else list(y)
    return normalised(np.array(y)) if _is_matrix(y) else y


def _from_arrow(y: Any, gaps: bool) -> Any:
    import pyarrow as pa

    from fastlr.cells import arrow

    column = arrow.plain(pa.chunked_array(y if hasattr(y, "__arrow_c_stream__") else [y]))
    if column.null_count and not gaps:
        raise _missing(column.is_null().to_pylist().index(True))
    kind = column.type
    if arrow.is_number(kind) or pa.types.is_boolean(kind):
        return arrow.to_numpy(
            column.cast("float64").fill_null(np.nan) if column.null_count else column
        )
    return column.to_pylist() if pa.types.is_nested(kind) or not len(column) else column


def _is_matrix(rows: list) -> bool:
    """Whether nested lists are a column of numbers or a 0/1 matrix, and not lists of labels."""
    first = rows[0] if rows else None
    if not isinstance(first, list | tuple | np.ndarray) or not len(first):
        return False
    if not all(isinstance(row, type(first)) and len(row) == len(first) for row in rows):
        return False
    cells = np.array(rows)
    if cells.dtype == object and len(first) > 1:
        return all(_absent(cell) or cell in (0, 1) for cell in cells.flat)
    if cells.dtype.kind not in "biuf":
        return False
    return bool(len(first) == 1 or (np.isin(cells, (0, 1)) | np.isnan(cells)).all())


def is_table(y: Any) -> bool:
    return isinstance(y, dict) or getattr(y, "ndim", 1) == 2


def indicators(y: Any, classes: np.ndarray | None = None) -> tuple[np.ndarray, Any, Any]:
    """The names and targets of 0/1 columns, and which cells are not known, or None if all are.

    Named columns are put in the order of `classes`.
    """
    if isinstance(y, np.ndarray) and y.dtype == object:
        y, classes = dict(enumerate(y.T)), None
    if isinstance(y, dict):
        names = list(y)
        if classes is not None and classes.dtype.kind in "UO":
            names = [names[place] for place in places_of(classes, names)]
        answers = np.stack([_answers(name, y[name]) for name in names], axis=1)
        unknown = answers < 0
        return as_array(names), (answers > 0).view(np.uint8), unknown if unknown.any() else None
    if not isinstance(y, np.ndarray):
        from scipy.sparse import csr_array

        y = csr_array(y)
        y = y.toarray() if np.isnan(y.data).any() else y
    cells = y if isinstance(y, np.ndarray) else y.data
    ones, gaps = cells == 1, cells.dtype.kind == "f" and np.isnan(cells).any()
    sound = ones | np.isnan(cells) if gaps else ones
    if cells.dtype != bool and not any((sound | (cells == no)).all() for no in (0, -1)):
        raise ValueError(
            "Unknown label type: a y of several columns must hold only 0 and 1, a column for each "
            "label; give exclusive classes as one column"
        )
    if isinstance(y, np.ndarray):
        targets = np.ascontiguousarray(ones).view(np.uint8)
        return np.arange(y.shape[1]), targets, np.isnan(cells) if gaps else None
    return np.arange(y.shape[1]), compact((y == 1).astype(np.uint8)), None


def places_of(classes: np.ndarray, names: list) -> list[int]:
    """Where each of a model's labels is among the names of some columns."""
    spelt = [str(name) for name in names]
    return [spelt.index(find_column(str(label), spelt, "y")) for label in classes]


def _answers(name: Any, column: Any) -> np.ndarray:
    """1 for yes, 0 for no, and -1 where it is not known."""
    found, numbers = _distinct_with_gaps(column)
    spelt = ["" if _absent(label) else str(label).strip() for label in found]
    answers = [-1 if not text or text in MISSING else ANSWERS.get(text.lower()) for text in spelt]
    if None in answers:
        raise ValueError(
            f'label column "{name}" holds {listed(sorted(filter(None, spelt)))}; each of several '
            "label columns must hold 0/1, true/false or yes/no"
        )
    return np.array(answers, np.int8)[numbers]


def _distinct_with_gaps(column: Any) -> tuple[Any, np.ndarray]:
    if not isinstance(column, list | np.ndarray):
        from fastlr.cells.arrow import to_numpy

        coded = column.dictionary_encode(null_encoding="encode")
        return coded.dictionary.to_pylist(), to_numpy(coded.indices)
    if isinstance(column, list) or column.dtype.kind in "OT":
        return distinct(["" if _absent(label) else str(label) for label in column])
    gaps = column.dtype.kind == "f" and np.isnan(column).any()
    return np.unique(column, return_inverse=True) if gaps else distinct(column)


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
    return as_array(classes), np.fromiter(map(places.__getitem__, labels), np.int32, len(labels))


def _absent(label: Any) -> bool:
    """None, or a value that is not equal to itself: NaN, NaT and pandas' NA."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def as_array(labels: list) -> np.ndarray:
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
