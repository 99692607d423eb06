"""Fewer and shorter text features, for a shrunk model."""

import numpy as np

from fastlr.data.sparse_weights import rounded
from fastlr.features.text._text import NAME_END, Vocabulary
from fastlr.features.text.counts import Scaling

# The room that a key and a scale take in the file, in weights.
COST = 2.5
# Where unseen terms counted for nothing, they now include the dropped ones, and get this share of
# those ones' usual scale: more suits the dropped, and less the truly unseen.
DROPPED_SHARE = 0.7
# Keys are sorted in runs, the first of this many columns and each twice as long as the last.
FIRST_COLUMNS = 512


def slack(scaling: Scaling, n_columns: int) -> np.ndarray:
    """From 0 to 1: a common word, if dropped, would count in a row's length as a rare one does."""
    if not scaling.unit_rows or scaling.columns is None or not n_columns:
        return np.zeros(n_columns)
    rarest = scaling.unseen or float(scaling.columns.max())
    return np.where(scaling.columns > 0, np.square(1 - scaling.columns / rarest).clip(max=1), 0)


def pruned(
    columns: Vocabulary | int, scaling: Scaling, worth: np.ndarray, named: float, bits: int
) -> tuple[Vocabulary, Scaling, np.ndarray]:
    """As `Featurizer.pruned`. Keys keep 32 bits, and come in sorted runs so that they compress.

    A hash bucket's key is its number. Of two features with one key, the worthier stays.
    """
    best = np.flatnonzero(worth > 0)
    best = best[np.argsort(-worth[best], kind="stable")]
    keys = columns.keys[best] if isinstance(columns, Vocabulary) else best
    keys, ranks = np.unique(keys.astype(np.uint32), return_index=True)
    # Early columns are the common ones. They stay early, to be found at once and to share cache.
    order = np.argsort(np.log2(best[ranks] + FIRST_COLUMNS).astype(int), kind="stable")
    keys, ranks = keys[order], ranks[order]
    kept = best[ranks]
    if isinstance(columns, Vocabulary):
        names = _names(columns.names, kept, ranks < named * len(best))
    else:
        names = np.full(len(kept), NAME_END, np.uint8)
    scale, unseen = scaling.columns, scaling.unseen
    if scaling.unit_rows and not unseen and scale is not None:
        dropped = scale[(worth <= 0) & (scale > 0) & (scale < scale.max(initial=0))]
        lost = len(dropped) / max(1, len(dropped) + len(kept))
        unseen = DROPPED_SHARE * lost * float(np.median(dropped)) if len(dropped) else 0.0
    scale = None if scale is None else rounded(scale[kept], bits)
    return Vocabulary(keys, names), Scaling(scale, unseen, scaling.unit_rows), kept


def _names(spelt: np.ndarray, kept: np.ndarray, named: np.ndarray) -> np.ndarray:
    ends = np.flatnonzero(spelt == NAME_END) + 1
    lengths = np.where(named, np.diff(ends, prepend=0)[kept], 1)
    return spelt[np.arange(lengths.sum()) + np.repeat(ends[kept] - np.cumsum(lengths), lengths)]
