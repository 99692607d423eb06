"""Dates as people write them: `2024-03-05`, `2024/3/5`, `5.3.2024`, `3/5/24 2:30 PM`, `5 Mar 2024`.

A column has few distinct days and times of day, so those are parsed in Python, once each.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells.arrow import from_numpy, to_numpy
from fastlr.cells.numbers import cast

TIMESTAMP = pa.timestamp("us")

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?P<m>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAYS = [  # `a` and `b` are the day and the month, in an order that the text does not tell
    r"(?P<y>\d{4})[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?",
    rf"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/]{_YEAR}",
    rf"(?=\d\d\.\d\d|.*\d{{4}})(?P<a>\d\d?)\.(?P<b>\d\d?)\.{_YEAR}",  # 1.2.10 is a version
    rf"(?:[a-z]+, )?(?P<d>\d\d?)[- ]{_MONTH}[- ]{_YEAR}",
    rf"(?:[a-z]+, )?{_MONTH} (?P<d>\d\d?),? {_YEAR}",
]
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s?([ap]m)?\s?(?:z|utc|gmt)?(?:([-+]\d\d):?(\d\d)?)?"
)
_PARTS = r"(?i)^(?P<day>[^:]{4,28}?[\d日])(?:,?[t ] ?(?P<clock>\d\d?:.{2,30}))?$"


def _day(text: str, dayfirst: bool) -> float:
    """Microseconds from 1970 to the start of the day; NaN if it is none."""
    for pattern in _DAYS:
        if match := re.fullmatch(pattern, text.lower()):
            part = match.groupdict()
            if "a" in part:
                part["d"], part["m"] = match.group("a", "b") if dayfirst else match.group("b", "a")
            month = int(part["m"]) if part["m"].isdecimal() else _MONTHS.index(part["m"]) + 1
            year = int(part["y"])
            if len(part["y"]) == 2:
                year += 2000 if year < 69 else 1900  # POSIX's rule
            try:
                return (date(year, month, int(part["d"])) - date(1970, 1, 1)).days * 86400e6
            except ValueError:
                break
    return np.nan


@lru_cache(maxsize=1 << 17)  # room for every second of a day
def _clock(text: str) -> float:
    """Microseconds into the day, in UTC if an offset is given; NaN if it is no time."""
    match = _CLOCK.fullmatch(text.lower() or "0:00")
    if not match or int(match[1]) > 23:
        return np.nan
    hour, minute, second, half, zone_hours, zone_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    zone = int(zone_hours or 0) * 60 + int(zone_hours[:1] + (zone_minutes or "0"))
    return round(((hours * 60 + int(minute) - zone) * 60 + float(second or 0)) * 1e6)


def _each(parts: pa.Array, parse: Callable[[str], float]) -> np.ndarray:
    coded = parts.dictionary_encode(null_encoding="encode")
    values = [np.nan if text is None else parse(text) for text in coded.dictionary.to_pylist()]
    return np.array(values, float)[to_numpy(coded.indices)]


def parse_dates(cells: pa.Array, dayfirst: bool) -> pa.Array:
    """Timestamps, or null for a cell that is no date when read in that order."""
    for iso in TIMESTAMP, pa.timestamp("us", "UTC"):
        if (plain := cast(cells, iso)) is not None:
            return plain.cast(TIMESTAMP)
    days, clocks = pc.extract_regex(cells, _PARTS).flatten()
    moments = _each(days, partial(_day, dayfirst=dayfirst)) + _each(clocks, _clock)
    return from_numpy(np.nan_to_num(moments).astype(np.int64), ~np.isnan(moments)).view(TIMESTAMP)
