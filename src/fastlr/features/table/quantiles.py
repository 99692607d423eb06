"""What is gathered from a column of numbers, batch by batch, and the bins or ranks that follow."""

import math
from dataclasses import replace

import numpy as np

from fastlr.cells import conversions
from fastlr.cells.arrow import Cells, Spelling
from fastlr.features.table.columns import NumberColumn
from fastlr.features.table.options import TableOptions

# Whole numbers with at most this many distinct values also get a column for each.
MOST_WHOLES = 255
# Distinct values of a number kept between batches: 256 kB a column, for bins that are off by about
# one part in this many at each merge.
KEPT_VALUES = 2**14
# The most that all columns keep together (32 MB), unless that leaves one too few for its bins.
ALL_KEPT_VALUES = 2**21
# A smooth effect's rank has up to twice `bins` intervals, and no more than this.
MOST_INTERVALS = 64
# No value counts for more than one in this many of the rows, in finding ranks.
RANK_CAP = 16
# The standardised value stops at the quantiles this far from either end.
CLIPPED_SHARE = 0.001
# Values seen this often have a column each, if together they have this share of the rows.
EXACT_COUNT, EXACT_SHARE = 5, 0.05
# Larger numbers count as infinite, because their squares are.
HUGE = 1e150


def capped_cuts(counts: np.ndarray, parts: int) -> np.ndarray:
    """The positions at which to cut sorted values with these counts into at most `parts` groups.

    No value counts for more than one group's share, or a column that is mostly 0 would get one bin.
    """
    if len(counts) <= parts:
        return np.arange(1, len(counts))
    totals = np.cumsum(_capped(counts, parts))
    cuts = np.unique(np.searchsorted(totals, np.arange(1, parts) * totals[-1] // parts) + 1)
    return cuts[cuts < len(counts)]


def _capped(counts: np.ndarray, parts: int) -> np.ndarray:
    if len(counts) <= parts:
        return np.ones_like(counts)
    while counts.max() > (cap := counts.sum() // parts):
        counts = np.minimum(counts, cap)
    return counts


def _edge(below: float, above: float) -> float:
    """A short decimal that parts two neighbouring values.

    It keeps clear of both, so that a value stays in its bin when it is rounded to float32 and back.
    """
    if below.is_integer() and above.is_integer():
        return above
    middle, gap = (below + above) / 2, above - below
    edge = round(middle, math.ceil(-math.log10(gap)))
    edge = edge if abs(edge - middle) < 0.4 * gap else round(middle, math.ceil(1 - math.log10(gap)))
    return edge + 0.0 if below < edge <= above else above


class NumberSummary:
    """The distinct values with their counts, and exact moments."""

    role = "number"

    def __init__(
        self, name: str, spelling: Spelling, options: TableOptions, n_columns: int = 1
    ) -> None:
        self.name, self.spelling, self.bins = name, spelling, options.bins
        least = max(2 * MOST_WHOLES, 8 * self.bins)
        self.kept = min(KEPT_VALUES, max(ALL_KEPT_VALUES // n_columns, least))
        self.smooth, self.monotone, self.crossed = options.smooth, False, False
        self.thinned = False
        self.values, self.counts = np.empty(0), np.empty(0, np.int64)
        self.n, self.mean, self.variance = 0, 0.0, 0.0
        self.low, self.high = math.inf, -math.inf

    @property
    def distinct(self) -> int:
        """The values that the column can take in a cross."""
        return min(self.bins, len(self.values))

    def add(self, cells: Cells, repeats: np.ndarray | None) -> None:
        numbers = np.empty(len(cells))
        conversions.read_numbers(cells, numbers)
        self.add_numbers(numbers, repeats)

    def add_numbers(self, numbers: np.ndarray, repeats: np.ndarray | None) -> None:
        values, counts = _distinct(numbers, repeats)
        finite = slice(*np.searchsorted(values, [-HUGE, HUGE]))
        if finite.start < finite.stop:
            self._add_moments(values[finite], counts[finite])
            self._add_counts(values[finite], counts[finite])

    def _add_moments(self, values: np.ndarray, counts: np.ndarray) -> None:
        """The pairwise update of Chan, Golub and LeVeque (1979)."""
        self.low, self.high = min(self.low, values[0]), max(self.high, values[-1])
        n = counts.sum()
        shares = counts / n
        mean = (shares * values).sum()
        variance = (shares * (values - mean) ** 2).sum()
        self.n += n
        share, shift = n / self.n, mean - self.mean
        self.variance += share * (variance - self.variance + (1 - share) * shift**2)
        self.mean += share * shift

    def _add_counts(self, values: np.ndarray, counts: np.ndarray) -> None:
        if len(self.values):
            self._thin()
            values, counts = np.append(self.values, values), np.append(self.counts, counts)
            values, counts = _distinct(values, counts)
        self.values, self.counts = values, counts

    def _thin(self) -> None:
        """Let one value stand for each group of neighbours."""
        if len(self.values) > self.kept:
            starts = np.append(0, capped_cuts(self.counts, self.kept))
            self.thinned = True
            ends = np.append(starts[1:], len(self.values)) - 1
            counts = np.add.reduceat(self.counts, starts)
            # A very frequent value fills its group, so it comes last; it must be kept as it is.
            chosen = np.where(2 * self.counts[ends] > counts, ends, (starts + ends) // 2)
            self.values, self.counts = self.values[chosen], counts

    def column(self) -> NumberColumn:
        column = self._binned()
        if not self.smooth:
            return column
        knots, ranks = self._ranks()
        return replace(
            column,
            moments=self._clipped_moments() if len(knots) > 1 else column.moments,
            edges=column.edges if self.crossed else None,
            wholes=self._frequent(),
            clipped=True,
            knots=knots,
            ranks=ranks,
        )

    def _ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles and their mid-ranks, stretched to go from 0 to 1."""
        if len(self.values) < 2:
            return np.array([self.mean]), np.array([0.5])
        counts = _capped(self.counts, RANK_CAP)
        ranks = np.cumsum(counts) - counts / 2
        ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
        intervals = min(2 * self.bins, MOST_INTERVALS)
        if len(ranks) <= intervals + 1:
            return self.values, ranks
        kept = np.unique(np.searchsorted(ranks, np.linspace(0, 1, intervals + 1)))
        return self.values[kept], ranks[kept]

    def _clipped_moments(self) -> np.ndarray:
        shares = self.counts / self.counts.sum()
        ends = np.searchsorted(np.cumsum(shares), [CLIPPED_SHARE, 1 - CLIPPED_SHARE])
        low, high = self.values[ends if ends[0] < ends[1] else [0, -1]]
        values = self.values.clip(low, high)
        mean = shares @ values
        return np.array([mean, math.sqrt(shares @ (values - mean) ** 2) or 1, low, high])

    def _frequent(self) -> np.ndarray:
        least = EXACT_COUNT
        if self.thinned or len(self.values) > self.kept:  # a count may be a whole group's
            least = max(least, 8 * self.n // self.kept)
        frequent = self.counts >= least
        worth = self.counts[frequent].sum() > EXACT_SHARE * self.n and len(self.values) > 2
        return self.values[frequent] if worth and not self.monotone else np.empty(0)

    def _binned(self) -> NumberColumn:
        low, high = (self.low, self.high) if self.n else (0.0, 0.0)
        varies = low < high and self.variance > 0
        mean, scale = (self.mean, math.sqrt(self.variance)) if varies else (low, 1.0)
        moments, values = np.array([mean, scale, low, high]), self.values
        spelling = self.spelling | (
            {"booleans": True} if values.tolist() in ([0], [1], [0, 1]) else {}
        )
        if self.bins <= 1:
            return NumberColumn(self.name, spelling, moments, None, np.empty(0))
        cuts = capped_cuts(self.counts, self.bins)
        edges = np.array(list(map(_edge, values[cuts - 1].tolist(), values[cuts].tolist())))
        few_wholes = len(values) <= MOST_WHOLES and (values == np.floor(values)).all()
        return NumberColumn(
            self.name, spelling, moments, edges, values if few_wholes else np.empty(0)
        )


def _distinct(numbers: np.ndarray, repeats: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers, rising, and the count of each."""
    if repeats is None:
        return np.unique(numbers, return_counts=True)
    values, positions = np.unique(numbers[repeats > 0], return_inverse=True)
    return values, np.bincount(positions, repeats[repeats > 0]).astype(np.int64)
