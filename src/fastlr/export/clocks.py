"""Times as plain arithmetic, so that no target's calendar or time zones are relied on."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from fastlr.cells.scalars import time_zone
from fastlr.export.functions import Pieces

DAY = 86400
# The days since 1970 between which a zone's changes are written out: 1970 to 2100.
FIRST_DAY, LAST_DAY = 1, 47482


def zone_offsets(name: str) -> Pieces | None:
    """What Unix time must gain to be on the zone's clocks, or None if that is always nothing."""
    if name == "UTC":
        return None
    zone = time_zone(name)

    def offset(second: int) -> float:
        return (datetime.fromtimestamp(second, zone).utcoffset() or timedelta()).total_seconds()

    def change(start: int) -> int:
        seconds = range(start, start + DAY + 1)
        return seconds[bisect_left(seconds, True, key=lambda at: offset(at) != offset(start))]

    daily = np.array([offset(day * DAY) for day in range(FIRST_DAY, LAST_DAY)])
    days = np.flatnonzero(np.diff(daily))
    changes = list(map(change, ((FIRST_DAY + days) * DAY).tolist()))
    heights = daily[np.append(0, days + 1), None]
    return Pieces.steps(np.array(changes, np.float64), heights, np.zeros(1))


def clock(part: str, seconds: Any, floor: Callable[[Any], Any]) -> Any:
    """The "hour", "weekday" or "month", from 0, of a value that has the arithmetic operators."""
    days = floor(seconds / DAY)
    if part == "hour":
        return floor((seconds - days * DAY) / 3600)
    if part == "weekday":
        return days + 3 - floor((days + 3) / 7) * 7  # day 0 was a Thursday
    # The calendar repeats every 400 years, here counted from a 1 March.
    day = floor(days + 719468 - floor((days + 719468) / 146097) * 146097)
    year = floor((day - floor(day / 1460) + floor(day / 36524) - floor(day / 146096)) / 365)
    month = floor(((day - year * 365 - floor(year / 4) + floor(year / 100)) * 5 + 2) / 153)
    return month + 2 - floor((month + 2) / 12) * 12
