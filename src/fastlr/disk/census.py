"""A first pass over the labels alone, so that bad ones are refused before any other work."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import from_numpy, is_list
from fastlr.labels.classes import MOST_CLASSES
from fastlr.readers import Source
from fastlr.readers.rows import Columns, report_unlabelled


class Census(NamedTuple):
    y: Any  # a few labels that have the same classes and kind as all of them
    columns: Columns  # with a LIBSVM file's numbering


def take_census(source: Source, columns: Columns) -> Census:
    known: list[Any] = []  # grows as the batches go by, so that all spell a class alike
    distinct, lists, n_labelled, n_rows = None, False, 0, 0
    labels_only = replace(columns, input="table", features=[], carried={})
    for rows in labels_only.batches(source, known):
        if source.format == "libsvm" and not n_rows:
            columns = replace(columns, n_columns=rows.data.shape[1], first_index=rows.first_index)
        n_labelled, n_rows = n_labelled + len(rows.y), n_rows + len(rows.present)
        if isinstance(rows.y, pa.Table) and len(rows.y):
            return Census(rows.y, columns)  # the columns are the classes
        if not len(rows.y):
            continue
        lists |= is_list(rows.y.type)
        found = (rows.y.flatten() if is_list(rows.y.type) else rows.y).unique()
        distinct = found if distinct is None else pa.concat_arrays([distinct, found]).unique()
        known[len(known) :] = distinct[len(known) :].to_pylist()
        if len(known) > MOST_CLASSES:
            break
    if distinct is None:
        report_unlabelled(source, 0, n_rows)
    assert distinct is not None
    if lists:
        y = pa.ListArray.from_arrays(from_numpy(np.array([0, len(known)], np.int32)), distinct)
        return Census(y, replace(columns, separators=",") if source.format == "libsvm" else columns)
    # Labels are taken for IDs if there are fewer than two rows for each.
    repeated = np.arange(min(n_labelled, 2 * len(known))) % len(known)
    return Census(distinct.take(from_numpy(repeated)), columns)
