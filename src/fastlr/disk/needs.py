"""Whether files would fit in memory, judging by their first rows."""

from typing import Any

import pyarrow as pa

from fastlr.cells.parsing import holds_words
from fastlr.disk.budget import available, spelt
from fastlr.features.text import TextFeaturizer, TextOptions
from fastlr.readers import Source
from fastlr.readers.rows import Columns
from fastlr.support.errors import InputError, Option

# No data grows more than this many times between the file and the end of the fit.
MOST_GROWTH = 200
# A LIBSVM file is held twice, in parts and then whole.
MATRIX_GROWTH = 2
# Bytes for each cell of a table, each feature of a text (in every scaling), and each label.
CELL_BYTES, TEXT_ENTRY_BYTES, LABEL_BYTES = 10, 16, 24
# More for each number that has a smooth effect, with its share of the pairs.
SMOOTH_BYTES = 100
PROBE_ROWS = 200


def refuse_if_too_large(source: Source, columns: Columns, parameters: dict[str, Any]) -> None:
    size, room = source.estimate_bytes(), available()
    if size * MOST_GROWTH < room:
        return
    growth = MATRIX_GROWTH if source.format == "libsvm" else _growth(source, columns, parameters)
    if size * growth > room:
        raise InputError(
            f"{source.name} would need about {spelt(size * growth)} of memory, and {spelt(room)} "
            f"is available; train from disk with ",
            Option("memory", spelt(room)),
        )


def _growth(source: Source, columns: Columns, parameters: dict[str, Any]) -> float:
    """The bytes that a fit needs for each byte of the first rows."""
    as_written = {} if source.format == "parquet" else dict.fromkeys(source.columns, "string")
    first = next(source.batches(kinds=as_written))
    probe = first[:PROBE_ROWS]
    if not len(probe):
        return 0
    texts = columns.texts
    options = TextOptions(parameters.get("ngram_range", (1, 2)))
    words = [probe[name].cast(pa.string()) for name in texts if not probe[name].type.num_fields]
    entries = sum(len(TextFeaturizer.fit(column, options, 1)[1].indices) for column in words)
    smooth = probe.select(columns.features).columns if parameters.get("smooth") else []
    per_row = (
        first.select([*columns.features, *columns.labels]).nbytes / len(first)
        + CELL_BYTES * len(columns.features)
        + SMOOTH_BYTES * sum(map(_holds_numbers, smooth))
        + LABEL_BYTES * len(columns.labels)
        + TEXT_ENTRY_BYTES * entries / len(probe)
    )
    return per_row * len(first) / max(first.nbytes, 1)


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    return not (
        column.type.num_fields or pa.types.is_dictionary(column.type) or holds_words(column)
    )
