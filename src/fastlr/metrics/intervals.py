"""Where a score would lie on many more rows like these, with 95% confidence."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

Z = 1.959964


def share_interval(share: float, n_rows: float) -> list[float]:
    """Wilson's (1927), which stays within 0 and 1, and has a width even if every row is right."""
    share, pull = float(share), Z**2 / float(n_rows)
    middle, reach = share + pull / 2, sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4)
    return [max((middle - reach) / (1 + pull), 0.0), min((middle + reach) / (1 + pull), 1.0)]


def auc_interval(auc: float, spreads: Sequence[tuple[float, float]], worth: float) -> list[float]:
    """For the mean of some classes' AUCs: that of a share with the same variance.

    A class's spread is its AUC's variance, and the weight of its rarer side. A unit of weight is
    `worth` this many rows. An error counts against two classes, which doubles their sum's variance.
    """
    variances, rarer = (
        np.array([each for each in spreads if not np.isnan(each[0])]).reshape(-1, 2).T
    )
    if not len(variances):
        return [np.nan, np.nan]
    variance = min(len(variances), 2) * variances.sum() / len(variances) ** 2
    erred = variance > 0 and auc * (1 - auc) > 1e-12
    return share_interval(auc, worth * float(auc * (1 - auc) / variance if erred else rarer.sum()))
