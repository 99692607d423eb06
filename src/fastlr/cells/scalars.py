"""One Python value as a number, a time or a category. `conversions.py` does the same for a column.

Each function raises ValueError with the end of a sentence that begins with the column's name.
"""

import datetime as dt
import math
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

# What stands for "no value" among numbers or dates. Among words, `NA` and `None` are words.
MISSING = {"", "?", "-", ".", "NA", "N/A", "n/a", "na", "<NA>", "NaN", "nan", "NAN", "NaT", "None"}
MISSING |= {
    "NULL",
    "null",
    "\\N",
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
}

_EPOCH = dt.datetime(1970, 1, 1)
_SECOND = dt.timedelta(seconds=1)


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float | np.generic | Decimal | dt.datetime):
        return bool(value != value)  # NaN and NaT
    return value is None or type(value).__name__ == "NAType"  # pandas' NA, without importing it


def unfit(value: Any, expected: str, remedy: str) -> ValueError:
    return ValueError(f"holds {expected}, but has {value!r:.60}; {remedy}")


def number(value: Any) -> float:
    if type(value) is float:
        return value + 0.0  # makes -0 plain 0
    if type(value) is int and -(2**64) < value < 2**64:
        return float(value)
    if is_missing(value):
        return math.nan
    if isinstance(value, dt.timedelta):
        return value / dt.timedelta(seconds=1)
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if not isinstance(value, np.datetime64):
        with suppress(TypeError, ValueError, OverflowError):
            return float(value) + 0.0
    raise unfit(value, "numbers", "correct or empty it")


def time_zone(name: str) -> dt.tzinfo | None:
    """The zone that Arrow calls `name`."""
    if name == "UTC":
        return dt.UTC
    return dt.datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def seconds(value: Any, zone: str) -> float:
    """Seconds since 1970 on the clocks of `zone`, where a time with no zone is taken to be."""
    if is_missing(value):
        return math.nan
    try:
        moment = value if type(value) is dt.datetime else dt.datetime.fromisoformat(str(value))
    except ValueError:
        raise unfit(value, "dates", "write dates as in 2024-12-31 or 2024-12-31 23:59") from None
    if moment.tzinfo is not None:
        moment = moment.astimezone(time_zone(zone)).replace(tzinfo=None)
    return float((moment - _EPOCH) // _SECOND)


def check_exact(value: float, dtype: Any) -> None:
    """Neighbouring IDs round to one float, once they are longer than its mantissa."""
    if 2.0 ** (np.finfo(dtype).nmant + 1) <= abs(value) < math.inf:
        remedy = "a floating-point ID this long has lost digits, so read it as integers or text"
        raise unfit(float(value), "categories", remedy)


def text(value: Any) -> str:
    """The value as a file would spell it; empty if it is missing."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if is_missing(value):
        return ""
    if isinstance(value, float | np.floating):
        check_exact(float(value), type(value))
        return np.format_float_positional(value, trim="-")
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, list | dict | set | np.ndarray):
        raise unfit(value, "single values", "split the column into several, or drop it")
    return str(value)
