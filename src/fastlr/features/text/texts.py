"""The user's texts as a batch that kernels can read, and that batch cut up for threads."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from fastlr.features.text._text import Texts, texts_from_list
from fastlr.support import threads

# Nanoseconds of reading, roughly.
WORK_PER_BYTE = 6
WORK_PER_TEXT = 100
# A quarter of a second or so: Ctrl-C is seen between parts, and a fit merges once for each.
MOST_WORK_PER_PART = 150_000_000


def as_texts(data: Any) -> Texts:
    if type(data) is list:
        return texts_from_list(data)
    data = _only_column(data)
    _check_is_column(data)
    if hasattr(data, "iloc") and getattr(data.dtype, "storage", None) != "pyarrow":
        return texts_from_list(data.tolist())  # a pandas column of Python objects
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return _from_arrow(data)
    return texts_from_list(data.tolist() if isinstance(data, np.ndarray) else list(data))


def _only_column(data: Any) -> Any:
    """That of a table whose rows have one cell each. Anything else is left as it is."""
    if tuple(getattr(data, "shape", ()))[1:] != (1,) or hasattr(data, "nnz"):
        return data
    if hasattr(data, "column_names"):
        return data.column(0)
    return data.iloc[:, 0] if hasattr(data, "iloc") else data[:, 0]


def _check_is_column(data: Any) -> None:
    if isinstance(data, str | bytes):
        raise TypeError("expected several texts but got one string; wrap it in a list: [text]")
    if len(getattr(data, "shape", [0])) > 1:
        raise TypeError(
            f"expected one column of texts but got a table of shape {data.shape}; "
            'select the column, as in frame["text"]'
        )
    is_arrow = hasattr(data, "__arrow_c_stream__")
    if isinstance(data, Mapping) or not (is_arrow or isinstance(data, Iterable)):
        raise TypeError(f"expected a list or column of texts, not {type(data).__name__}")


def _from_arrow(data: Any) -> Texts:
    import pyarrow as pa

    from fastlr.cells.arrow import is_string, plain, string_buffers

    column = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
    if not is_string(
        column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    ):
        return texts_from_list(column.to_pylist())
    texts, first = Texts(len(column)), 0
    for chunk in map(plain, filter(len, column.chunks)):
        offsets, utf8 = string_buffers(chunk)
        bounds = offsets.astype(np.int64)
        starts, ends = bounds[:-1], bounds[1:]
        if chunk.null_count:
            valid = np.unpackbits(np.frombuffer(chunk.buffers()[0], np.uint8), bitorder="little")
            ends = np.where(valid[chunk.offset :][: len(chunk)], ends, starts)
        texts.borrow_utf8(first, utf8, starts, ends)
        first += len(chunk)
    return texts


def work(texts: Texts) -> int:
    return WORK_PER_BYTE * texts.size + WORK_PER_TEXT * texts.count


def split(texts: Texts, n_jobs: int | None) -> tuple[list[tuple[int, int]], int]:
    """Consecutive (start, stop) parts of about equal work, and the threads to give them."""
    total = work(texts)
    n_threads = threads.count(n_jobs, total)
    n_parts = n_threads * (1 + total // (n_threads * MOST_WORK_PER_PART))
    if n_parts == 1:
        return [(0, texts.count)], 1
    done = np.cumsum(WORK_PER_BYTE * texts.sizes(0, texts.count) + WORK_PER_TEXT)
    cuts = np.searchsorted(done, np.arange(1, n_parts) * (total / n_parts))
    return list(pairwise(sorted({0, *cuts.tolist(), texts.count}))), n_threads
