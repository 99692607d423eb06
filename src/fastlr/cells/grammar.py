"""Numbers and dates as people write them: `1.234,5`, `(3)`, `$5`, `12%`; `3/5/24 2:30 PM`.

A column has few distinct days and times of day, so those are parsed in Python, once each.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells.arrow import blank, from_numpy, to_numpy

TIMESTAMP, UTC_TIMESTAMP = pa.timestamp("us"), pa.timestamp("us", "UTC")

# Applied in turn, to leave a sign, digits, the two kinds of mark, and an exponent.
_REWRITES = [
    (r"^\((.*)\)$|^(.*\d)[-−]$|^−(.*)", r"-\1\2\3"),
    (r"^\+| ?[$€£¥₹] ?", ""),
    (r"(\d)[ '’](\d\d\d)(?:[ '’](\d\d\d))?\b", r"\1\2\3"),
    (r"^(-?\d+)[ '’](\d\d\d)\b", r"\1\2"),
    (r" ?%$", "e-2"),
]
# Leading zeros, or more digits than a float64 holds: a name, which arithmetic would spoil.
IDENTIFIER = r"^(0\d+|-?\d{16,})$"

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?P<m>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAYS = [  # `a` and `b` are the day and the month, in an order that the text does not tell
    r"(?P<y>\d{4})[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?",
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
    rf"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/]{_YEAR}",
    rf"(?=\d\d\.\d\d|.*\d{{4}})(?P<a>\d\d?)\.(?P<b>\d\d?)\.{_YEAR}",  # 1.2.10 is a version
    rf"(?:[a-z]+, )?(?P<d>\d\d?)[- ]{_MONTH}[- ]{_YEAR}",
    rf"(?:[a-z]+, )?{_MONTH} (?P<d>\d\d?),? {_YEAR}",
]
_CLOCK = re.compile(r",?[t ] ?(\d\d?)(?::?([0-5]\d)(?::?([0-5]\d(?:[.,]\d+)?))?)?\s?([ap]m)?")
_TIME = (
    r"(?P<clock>(?:t\d\d|,?[t ] ?\d\d?:)[\d:.,]{0,20}\s?(?:[ap]m)?)\s?"
    r"(?P<zone>(?:z|utc|gmt)?(?:[-+]\d\d(?::?\d\d)?)?)"
)
_PARTS = rf"(?i)^(?P<day>[^:]{{4,28}}?[\d日])(?:{_TIME})?$"


def cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Arrow's own quick conversion, if every cell is in the form that it knows."""
    try:
        cells[:16].cast(kind)  # failing is slow, so fail early
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, decimal: str) -> pa.Array:
    """float64, or null for a cell that is no number when `decimal` is the decimal mark."""
    if decimal == "." and (plain := cast(cells, pa.float64())) is not None:
        return plain
    group = "," if decimal == "." else "."
    whole = rf"(\d+|[1-9]\d?\d?([{group}]\d\d\d)+|[1-9]\d?([{group}]\d\d)+[{group}]\d\d\d)"
    number = rf"(?i)^-?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    if pc.match_substring_regex(cells, r"^-?[\d.,]*$").false_count:
        cells = pc.utf8_normalize(cells, "NFKC")
        for pattern, replacement in _REWRITES:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    fits = pc.match_substring_regex(cells, number)
    cells = pc.replace_substring(blank(cells, pc.invert(fits)), group, "")
    return pc.replace_substring(cells, decimal, ".").cast(pa.float64())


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
    """Microseconds into the day; NaN if it is no time."""
    match = _CLOCK.fullmatch(text.lower().rstrip() or " 0")
    if not match or int(match[1]) > 23:
        return np.nan
    hour, minute, second, half = match.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "pm")
    return round(((hours * 60 + int(minute)) * 60 + float(second.replace(",", "."))) * 1e6)


def _offset(zone: str) -> float:
    """Minutes ahead of UTC; NaN if no zone is written."""
    digits = zone.lower().lstrip("zutcgm").replace(":", "").ljust(5, "0")
    return int(digits[:3]) * 60 + int(digits[0] + digits[3:]) if zone else np.nan


def _each(parts: pa.Array, parse: Callable[[str], float]) -> np.ndarray:
    coded = parts.dictionary_encode(null_encoding="encode")
    values = [np.nan if text is None else parse(text) for text in coded.dictionary.to_pylist()]
    return np.array(values, float)[to_numpy(coded.indices)]


def on_clocks(instants: pa.Array, zone: str) -> pa.Array:
    """What the clocks of `zone` show at these instants."""
    zoned = instants.cast(pa.timestamp(instants.type.unit, zone))
    return zoned.cast(pa.timestamp(zoned.type.unit)) if zone == "UTC" else pc.local_timestamp(zoned)


def parse_dates(cells: pa.Array, dayfirst: bool, zone: str = "UTC") -> pa.Array:
    """Times on the clocks of `zone`, or null for a cell that is no date when read in that order."""
    if (plain := cast(cells, TIMESTAMP)) is not None:
        return plain
    if (plain := cast(cells, UTC_TIMESTAMP)) is not None:
        return on_clocks(plain, zone)
    days, clocks, zones = pc.extract_regex(cells, _PARTS).flatten()
    offsets = _each(zones, _offset)
    ticks = _each(days, partial(_day, dayfirst=dayfirst)) + _each(clocks, _clock)
    ticks -= np.nan_to_num(offsets) * 60e6
    times = from_numpy(np.nan_to_num(ticks).astype(np.int64), ~np.isnan(ticks)).view(TIMESTAMP)
    return pc.if_else(from_numpy(np.isnan(offsets)), times, on_clocks(times, zone))


def find_offsets(cells: pa.Array) -> set[int | None]:
    """The minutes ahead of UTC that these dates state. None stands for those that state none."""
    if cast(cells, TIMESTAMP) is not None:
        return {None}
    zones = pc.extract_regex(cells, f"(?i){_TIME}$").flatten()[1].unique().to_pylist()
    return {int(_offset(zone)) if zone else None for zone in zones}


def zone_of(offsets: set[int | None]) -> str | None:
    """The zone of one place, in winter if it has summer time; UTC if the places are several."""
    stated = [offset for offset in offsets if offset is not None]
    if not stated:
        return None
    least = min(stated)
    if None in offsets or not least or max(stated) - least > 60 or abs(least) >= 24 * 60:
        return "UTC"
    return f"{'+' if least > 0 else '-'}{abs(least) // 60:02}:{abs(least) % 60:02}"
