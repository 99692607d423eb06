"""Whether equal rows are copies of one another, or would recur in new data by chance.

A copy that is held out while its twin is trained on flatters the model. But where the features take
few combinations, keeping equal rows together would hold out only combinations never seen.
"""

from math import log

import numpy as np

from fastlr.data.matrix import Matrix

# Copies share their label. Rows that are equal by chance differ in it at least this share as often
# as any two rows do.
DISAGREEMENT = 0.25
# Rows are too detailed to recur if independent columns would repeat fewer than one in this many.
ODDS_AGAINST = 1000
# The distinct rows from which that is judged: these many, or fewer if that makes more entries.
MOST_ROWS, MOST_ENTRIES, FEWEST_ROWS = 2000, 200_000, 50
# A larger count is no longer exact enough to tell from any other number.
MOST_COPIES = 2**32


def unit_of(weights: np.ndarray) -> float | None:
    """The weight of one raw row, if these positive weights are counts in some unit."""
    for scale in (1.0, weights.min()):
        counts = weights / scale
        whole = np.rint(counts)
        if whole.max() <= MOST_COPIES and (abs(counts - whole) <= 1e-11 * whole).all():
            return scale * int(np.gcd.reduce(whole.astype(np.int64)))
    return None


def labels_disagree(members: np.ndarray, classes: np.ndarray, copies: np.ndarray) -> bool:
    """`members` numbers the distinct rows, and each row stands for that many `copies`."""
    n_classes, sizes = int(classes.max()) + 1, np.bincount(members, copies)
    cells, cell_of = np.unique(members * n_classes + classes, return_inverse=True)
    counts, repeated = np.bincount(cell_of, copies), sizes > 1
    agreeing = np.bincount(cells // n_classes, counts * (counts - 1))[repeated]
    within = 1 - agreeing / (sizes * (sizes - 1))[repeated]
    overall = 1 - ((np.bincount(classes, copies) / copies.sum()) ** 2).sum()
    return bool(within.mean() > DISAGREEMENT * overall)


def rows_to_judge(entries_per_row: float) -> int:
    return int(np.clip(MOST_ENTRIES / (entries_per_row + 1), FEWEST_ROWS, MOST_ROWS))


def too_detailed(sample: Matrix, n_distinct: float) -> bool:
    """Whether `n_distinct` rows like these distinct ones could hardly repeat by chance."""
    entries = sample.to_scipy().tocoo()
    cells = (entries.col + 1j * entries.data)[entries.data != 0]
    counts = np.unique(cells, return_counts=True)[1]
    surprise = -(counts * np.log(counts / sample.n_rows)).sum() / sample.n_rows
    return bool(surprise > log(n_distinct * ODDS_AGAINST))
