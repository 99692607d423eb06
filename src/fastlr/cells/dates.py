"""A column of times in any type or spelling, as numbers."""

from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import is_string
from fastlr.cells.containers import as_array, as_cells
from fastlr.cells.conversions import read_numbers
from fastlr.cells.evidence import Evidence
from fastlr.cells.parsing import gather, parsed_strings


def moments(column: Any, name: str = "time") -> np.ndarray:
    """float64 in the order of a column's times, which are dates or numbers; NaN where missing."""
    array = as_array(as_cells(column))
    if is_string(array.type):
        evidence = gather(Evidence(""), array)
        kind = "date" if evidence.strays("date") < evidence.strays("number") else "number"
        array = parsed_strings(array, kind, name, {})
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32())
    out = np.empty(len(array))
    read_numbers(array, out)
    return out
