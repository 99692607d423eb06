"""LIBSVM files: `label index:value index:value ...`, aligned with a model's columns."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import blank, from_numpy, is_list, to_numpy
from fastlr.data.checks import MOST_COLUMNS
from fastlr.data.matrix import Matrix
from fastlr.readers import _libsvm
from fastlr.readers.files import File, in_parallel
from fastlr.support.errors import InputError, Option, quoted


@dataclass(frozen=True)
class LibsvmRows:
    """Rows of a LIBSVM file. Unpacks to `X, y`: a SciPy CSR matrix, and the labels."""

    csr: Matrix
    labels: pa.Array  # as written; lists if a line has several, as in `1,3`; null if it has none
    first_index: int  # the index, 0 or 1, that stands for the first column

    def __iter__(self) -> Iterator[Any]:
        yield self.csr.to_scipy()
        several = is_list(self.labels.type)
        try:
            y = self.labels.cast(pa.list_(pa.float64()) if several else pa.float64())
        except pa.ArrowInvalid:  # words
            yield self.labels.to_pylist() if several else np.array(self.labels.to_pylist())
        else:
            values = y.to_pylist() if several or y.null_count else to_numpy(y)
            yield values if several else np.array(values, float)


class Numbering(NamedTuple):
    """What is known beforehand: the first two from a model, the last from its user."""

    n_columns: int | None
    first_index: int | None
    zero_based: bool | None


class _Rows(NamedTuple):
    """One block, with its indices as written."""

    owner: str
    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    labels: pa.Array
    least: int
    greatest: int


class _Frame(NamedTuple):
    """Index `shift + j` is column `j`."""

    shift: int
    n_columns: int


def _parse(block: bytes, owner: str) -> _Rows:
    n_lines, n_pairs = _libsvm.count(block)
    indptr, label_ends = np.zeros(n_lines + 1, np.int64), np.zeros(n_lines + 1, np.int32)
    indices, values = np.empty(n_pairs, np.int32), np.empty(n_pairs)
    text = np.empty(len(block), np.uint8)
    n_rows, ascending, fault = _libsvm.parse(
        block, MOST_COLUMNS, indptr, indices, values, label_ends, text
    )
    if fault >= 0:
        raise ValueError(_describe(block, fault, owner))
    indptr, label_ends = indptr[: n_rows + 1], label_ends[: n_rows + 1]
    indices, values = indices[: indptr[-1]], values[: indptr[-1]]
    if not ascending:
        keys = np.repeat(np.arange(n_rows, dtype=np.int64) << 32, np.diff(indptr)) + indices
        order = np.argsort(keys, kind="stable")
        indices, values = indices[order], values[order]
        if len(twice := np.flatnonzero(np.diff(keys[order]) == 0)):
            raise ValueError(f"{owner} has index {indices[twice[0]]} twice in one line; keep one")

    buffers = [None, pa.py_buffer(label_ends), pa.py_buffer(text[: label_ends[-1]].tobytes())]
    written = pa.Array.from_buffers(pa.string(), n_rows, buffers)
    if (unlabelled := np.diff(label_ends) == 0).any():
        written = blank(written, from_numpy(unlabelled))
    least, greatest = int(indices.min(initial=1)), int(indices.max(initial=0))
    return _Rows(owner, indptr, indices, values, written, least, greatest)


def _describe(block: bytes, fault: int, owner: str) -> str:
    word = re.split(rb"[ \t\r\n]", block[fault : fault + 400])[0]
    line = block[block.rfind(b"\n", 0, fault) + 1 :].partition(b"\n")[0]
    index, colon, _ = word.partition(b":")
    if colon and index.isdigit() and int(index) > MOST_COLUMNS:
        return (
            f"{owner} has the feature index {int(index):,}, over the limit of {MOST_COLUMNS:,}: "
            "a model holds a weight for every index up to the largest; renumber or hash them"
        )
    return (
        f"{owner} has {quoted(word)} where LIBSVM needs index:value with a finite value, "
        f"in the line {quoted(line)}"
    )


def _blocks(files: Sequence[File], n_jobs: int | None) -> Iterator[_Rows]:
    blocks = ((block, file.name) for file in files for block in file.blocks())
    live = any(file.live for file in files)  # threads would wait for a block each
    return in_parallel(lambda pair: _parse(*pair), blocks, 1 if live else n_jobs)


def _frame(evidence: Iterable[_Rows], numbering: Numbering) -> _Frame:
    """How indices map to columns: as the user states, or else the model, or else the files."""
    n_columns, shift, zero_based = numbering
    has_zero, greatest = None, 0
    for rows in evidence:
        has_zero = has_zero or (rows.owner if rows.least == 0 else None)
        greatest = max(greatest, rows.greatest)

    if zero_based is not None:
        shift = int(not zero_based)
    elif shift is None:
        shift = int(not has_zero)
    elif shift and has_zero and greatest != n_columns:
        # Either it counts from 0, or it has a feature 0 that training never met; its end may tell.
        if greatest + 1 != n_columns:
            raise _misnumbered(has_zero)
        warnings.warn(f"{has_zero} is read as zero-based, unlike the training file", stacklevel=2)
        shift = 0
    if n_columns is None and shift and has_zero:
        raise ValueError(f"{has_zero} has index 0, so its columns are not numbered from 1")
    return _Frame(shift, greatest + 1 - shift if n_columns is None else n_columns)


def _misnumbered(owner: str) -> InputError:
    return InputError(
        f"{owner} has index 0, where the first column was taken to be 1; pass ",
        Option("zero_based", True),
        " if 0 is the model's first column, or ",
        Option("zero_based", False),
        " to ignore it",
    )


def _aligned(rows: _Rows, frame: _Frame) -> Matrix:
    """The rows without the columns that the model does not have."""
    indptr, indices, values = rows.indptr, rows.indices, rows.values
    indices -= frame.shift
    if rows.least < frame.shift or rows.greatest >= frame.shift + frame.n_columns:
        kept = (indices >= 0) & (indices < frame.n_columns)
        indptr, indices, values = np.append(0, kept.cumsum())[indptr], indices[kept], values[kept]
    return Matrix.sparse(indptr, indices, values, frame.n_columns)


def _matrix(parts: Sequence[_Rows], frame: _Frame, n_jobs: int | None = 1) -> LibsvmRows:
    written = pa.concat_arrays([rows.labels for rows in parts])
    if b"," in (written.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
        import pyarrow.compute as pc

        lists = pc.split_pattern(written, ",")  # a line with no label is one to which none applies
        written = pa.ListArray.from_arrays(lists.offsets, lists.values)
    csr = Matrix.stack([_aligned(rows, frame) for rows in parts], n_jobs)
    return LibsvmRows(csr, written, frame.shift)


def batches(
    files: Sequence[File], numbering: Numbering, n_jobs: int | None, whole: bool
) -> Iterator[LibsvmRows]:
    """Without a model's numbering, an extra pass finds it; with it, the first block is checked."""
    known = numbering.n_columns is not None and numbering.first_index is not None
    blocks = _blocks(files, n_jobs)
    if whole or (not known and any(file.streamed for file in files)):
        parts = list(blocks)
        yield _matrix(parts, _frame(parts, numbering), n_jobs)
        return
    first = next(blocks)
    frame = _frame([first] if known else _blocks(files, n_jobs), numbering)
    for rows in chain([first], blocks):
        if known and rows.least < min(frame.shift, first.least) and numbering.zero_based is None:
            raise _misnumbered(rows.owner)
        yield _matrix([rows], frame)
