"""A column of labels: trimmed, as written, and with the unlabelled rows set apart."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import (
    blank,
    from_numpy,
    is_list,
    is_number,
    is_string,
    lists,
    plain,
    strings,
    to_numpy,
)
from fastlr.cells.scalars import MISSING

_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,30}))(?:\.0+|,00?)?")


class Labels(NamedTuple):
    values: pa.Array  # of the labelled rows only; lists if a row can have several labels
    present: np.ndarray  # for each input row, whether it has a label


def _meaning(label: object) -> object:
    """Equal for `1`, `+1` and `1.0`, and for `yes` and `YES`; not for `7` and `007`."""
    text = unicodedata.normalize("NFC", str(label))
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    return text.lower() if text.lower() in ("true", "false", "yes", "no") else text


def _respelt(written: Sequence[str], known: Collection[object]) -> list[str | None]:
    classes = [str(label) for label in known]
    texts = [text.strip() for text in written]
    meanings = {_meaning(text) for text in [*classes, *texts] if text not in MISSING}
    numeric = bool(meanings) and all(isinstance(meaning, int) for meaning in meanings)
    absent = {"", *(MISSING if numeric else ())}.difference(classes)
    first = {_meaning(text): text for text in reversed([*classes, *texts])}
    exact = set(classes)  # a model may tell apart what a file alone would not
    spelt = [text if text in exact else first[_meaning(text)] for text in texts]
    return [None if text in absent else label for text, label in zip(texts, spelt, strict=True)]


def _cleaned(column: pa.Array, known: Collection[object]) -> pa.Array:
    if is_number(column.type) and any(isinstance(label, str) for label in known):
        # A Parquet file's 1, for a model that was trained on a CSV's "+1".
        column = blank(column, column.is_null(nan_is_null=True)).cast(pa.string())
    if is_string(column.type):
        coded = column.cast(pa.large_string()).dictionary_encode()
        return strings(_respelt(coded.dictionary.to_pylist(), known)).take(coded.indices)
    return column


def labels(column: pa.Array | pa.ChunkedArray, known: Collection[object] = ()) -> Labels:
    """The labels in `column`. Each is spelt as in `known` (a model's classes), or as first seen.

    An empty list is a row to which no label applies; null is a row that nobody labelled. Lists that
    all hold one label are exclusive classes, and come back as plain values.
    """
    column = _cleaned(plain(column), known)
    present = ~to_numpy(column.is_null(nan_is_null=True))
    column = column.filter(from_numpy(present))
    if not is_list(column.type):
        return Labels(column, present)

    items = labels(column.flatten(), known)
    rows = lists(items.values, to_numpy(column.value_lengths()), items.present)
    return Labels(items.values if (to_numpy(rows.value_lengths()) == 1).all() else rows, present)
