"""The two kinds of function of one cell that a formula is made of. Each gives a row of numbers."""

import re
import sys
import unicodedata
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

LARGEST = sys.float_info.max
# What stands for a missing value among keys that are numbers, and among those that are text.
NO_CODE, NO_TEXT = LARGEST, ""
# Up to this many levels also match in their other likely spellings, each of which takes a key.
MOST_RESPELT = 10_000
_TRUTHS = [("0", "0.0", "false", "False", "FALSE"), ("1", "1.0", "true", "True", "TRUE")]
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_WHOLE = re.compile(r"(?P<sign>-?)(?P<padding>\+?0*)(?P<digits>[0-9]+)(\.0*)?")


@dataclass(frozen=True, eq=False)
class Pieces:
    """`bases[i] + slopes[i] * (x - anchors[i])`, where `i` of the `breaks` are at or below `x`.

    An infinite `x` adds nothing to its base.
    """

    breaks: np.ndarray
    bases: np.ndarray
    slopes: np.ndarray
    missing: np.ndarray

    @property
    def anchors(self) -> np.ndarray:
        return np.append(self.breaks[:1] if len(self.breaks) else 0.0, self.breaks)

    @classmethod
    def steps(cls, edges: np.ndarray, heights: np.ndarray, missing: np.ndarray) -> Self:
        return cls(edges, heights, np.zeros(heights.shape), missing)

    @classmethod
    def through(
        cls, knots: np.ndarray, heights: np.ndarray, missing: np.ndarray, slope: Any = 0.0
    ) -> Self:
        """As `np.interp`, and with `slope` past the ends."""
        outer = np.broadcast_to(slope, heights.shape[1:])
        slopes = np.vstack([outer, np.diff(heights, axis=0) / np.diff(knots)[:, None], outer])
        return cls(knots, np.vstack([heights[:1], heights]), slopes, missing)

    def plus_steps(self, edges: np.ndarray, heights: np.ndarray) -> "Pieces":
        breaks = np.union1d(self.breaks, edges)
        own, step = (
            np.append(0, each.searchsorted(breaks, "right")) for each in (self.breaks, edges)
        )
        way = np.append(breaks[0], breaks) - self.anchors[own]
        bases = self.bases[own] + self.slopes[own] * way[:, None] + heights[step]
        return Pieces(breaks, bases, self.slopes[own], self.missing)


@dataclass(frozen=True, eq=False)
class Keyed:
    """The row of a key, or zeros for any other."""

    keys: np.ndarray  # float64, or objects that are strings
    rows: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, rows: np.ndarray) -> Self:
        used = rows.any(axis=1)
        return cls(keys[used], rows[used])


def are_codes(levels: list[str]) -> bool:
    """Whether each is a number as it is usually spelt, which a double tells from all others."""
    return all(_NUMBER.fullmatch(level) and abs(float(level)) < 2**53 for level in levels)


def spellings(levels: list[str], numeric: bool) -> dict[str, int]:
    """The place of the level that each text means. If `numeric`, `007` means what `7` does."""
    places: dict[str, int] = {}
    for place, level in enumerate(levels if len(levels) <= MOST_RESPELT else ()):
        same = [unicodedata.normalize("NFD", level)]
        if (whole := _WHOLE.fullmatch(level)) and (numeric or not whole["padding"]):
            plain = whole["sign"] + whole["digits"]
            same = [plain, f"{plain}.0"]
        for truth in _TRUTHS:
            same += truth if same[0].lower() in truth else ()
        places |= dict.fromkeys(same, place)
    return places | {level: place for place, level in enumerate(levels)}
