"""Rows in order of time, cut into periods to validate on."""

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import contiguous, is_number, is_string, to_numpy
from fastlr.cells.numbers import cast
from fastlr.readers.rows import Rows


def moments(rows: Rows, name: str) -> np.ndarray:
    """Numbers in the order of the rows' times."""
    column = contiguous(rows.carried[name])
    # Parquet's dates may be ISO strings, and hours such as 07 are read as strings.
    for kind in (pa.timestamp("us"), pa.int64()):
        if is_string(column.type) and (typed := cast(column, kind)) is not None:
            column = typed
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int64() if column.type.bit_width == 64 else pa.int32())
    if not is_number(column.type) or column.is_null(nan_is_null=True).true_count:
        raise ValueError(f'the --time column "{name}" needs a date or a number in every row')
    return to_numpy(column)


def period_starts(times: np.ndarray, cv: float) -> np.ndarray:
    """Where each held-out period begins, never splitting one moment."""
    shares = [1 - cv] if cv < 1 else np.arange(1, cv + 1) / (cv + 1)
    cuts = np.unique(np.quantile(times, shares, method="higher"))
    later = times[times > times.min()]
    if not len(later):
        raise ValueError("the --time column has one value only, so no row is later than another")
    return np.unique(np.maximum(cuts, later.min()))


def time_folds(times: np.ndarray, cv: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Folds that train on the past and hold out what comes next."""
    periods = np.searchsorted(period_starts(times, cv), times, side="right")
    return [
        (np.flatnonzero(periods < period), np.flatnonzero(periods == period))
        for period in range(1, periods.max() + 1)
    ]
