"""A smaller model: fewer bits for each weight, and then fewer weights and features."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.data.sparse_weights import SparseWeights, Weights, rounded
from fastlr.predictor.predictor import Predictor
from fastlr.support.errors import InputError, Option

# The mantissas that are tried with all the weights, and that with which some are dropped. At 4 bits
# a weight is off by 1% or so, which costs less than dropping others to spell it better.
WHOLE_BITS, LEAST_BITS = (23, 15, 7), 4
# Once any are dropped, so are the smallest up to this share of all their squares, even if they fit:
# they would cost memory and time, and move predictions less than the rounding does.
NEGLIGIBLE = 1e-3
# A feature with this share of the lanes gets zeros in the others: a whole row is quicker to read.
FILLED_SHARE = 0.25
# The share of the features, the strongest, that keep their names once some are dropped.
NAMED_SHARE = 0.1
# The search ends when the file fills this much of the size, or after this many tries.
FULL, MOST_TRIES = 0.98, 24
# Dense coefficients are quicker to read, so they stay dense up to this many bytes, and where the
# sparse ones would take over this share of their memory.
DENSE_BYTES, SPARSE_SHARE = 2**21, 0.5
CELLS_PER_STEP = 2**20


class Entries(NamedTuple):
    """Weights in the order of the array's cells."""

    features: np.ndarray
    lanes: np.ndarray
    values: np.ndarray

    def where(self, kept: np.ndarray) -> "Entries":
        return Entries(*(each[kept] for each in self))


def shrunk(predictor: Predictor, size: int, file_size: Callable[[Predictor], int]) -> Predictor:
    """The most faithful model whose `file_size` is at most `size`."""
    entries = _largest(predictor.coefficients, size)  # a weight takes over a byte
    everything = np.full(predictor.n_features, np.inf)
    for bits in WHOLE_BITS if len(entries.values) < size else ():
        if file_size(found := _built(predictor, entries, everything, bits, named=1)) <= size:
            return found

    squares, (costs, slack, heirs) = np.square(entries.values), predictor.featurizer.upkeep()
    # Far below any weight: features that have none go first, those that matter least before others.
    slack = slack * (squares.min() if len(squares) else 1.0)
    slack += _inherited(predictor.coefficients, entries, heirs)

    def at(price: float) -> Predictor:
        """A weight stays if its square is above the price, and its feature is worth its cost."""
        gains = np.bincount(entries.features, np.maximum(squares - price, 0), predictor.n_features)
        worth = gains + slack - costs * price
        kept = entries.where((squares > price) & (worth > 0)[entries.features])
        return _built(predictor, kept, worth, LEAST_BITS, NAMED_SHARE)

    prices = np.sort(np.concatenate([[0.0], squares, slack[slack > 0] / costs[slack > 0]]))
    if entries.lanes.any():
        prices = prices[np.searchsorted(np.cumsum(prices), NEGLIGIBLE * prices.sum()) :]
    prices = prices[::-1]
    best = at(prices[0] + slack.max(initial=0))
    if (least := file_size(best)) > size:
        fact = f" is too small: with no weights at all, this model takes {least:,} bytes"
        raise InputError(Option("size", ...), fact)
    if (most := file_size(found := at(prices[-1]))) <= size:
        return found
    # The size grows about in step with the number of prices passed, so interpolation finds it.
    low, high = (0, least), (len(prices) - 1, most)
    for _ in range(MOST_TRIES):
        if high[0] - low[0] <= 1 or low[1] >= FULL * size:
            break
        share = ((1 + FULL) / 2 * size - low[1]) / (high[1] - low[1])
        place = low[0] + max(1, int((high[0] - low[0]) * np.clip(share, 0.05, 0.9)))
        if (bytes_taken := file_size(found := at(prices[place]))) <= size:
            best, low = found, (place, bytes_taken)
        else:
            high = place, bytes_taken
    return best


def _inherited(weights: Weights, entries: Entries, heirs: np.ndarray) -> np.ndarray:
    """How much more squared error it makes to give each feature its heir's weights than zeros."""
    errors, (features, lanes, values) = np.zeros(len(heirs)), entries
    for heir in np.unique(heirs[heirs >= 0]):
        every = np.arange(weights.shape[1])
        row, own = weights[np.full_like(every, heir), every], heirs[features] == heir
        errors[heirs == heir] = row @ row
        errors -= 2 * np.bincount(features[own], values[own] * row[lanes[own]], len(heirs))
    return errors


def _largest(weights: Weights, most: int) -> Entries:
    """Those that are not zero, or about the `most` largest. No dense array is copied whole."""
    if isinstance(weights, SparseWeights):
        return Entries(weights.features, weights.lanes, weights.values.astype(np.float64))
    cells, places, least = weights[:-1].ravel(), np.zeros(0, np.intp), 0.0
    for start in range(0, len(cells), CELLS_PER_STEP):
        found = np.flatnonzero(abs(cells[start : start + CELLS_PER_STEP]) > least)
        places = np.append(places, start + found)
        if len(places) > 2 * most:
            places = np.sort(places[np.argpartition(abs(cells[places]), -most)[-most:]])
            least = abs(cells[places]).min()
    features, lanes = np.divmod(places, weights.shape[1])
    return Entries(features, lanes.astype(np.int32), cells[places])


def _built(
    predictor: Predictor, entries: Entries, worth: np.ndarray, bits: int, named: float
) -> Predictor:
    """With these weights, and of the other features only those whose `worth` is above 0."""
    featurizer, columns = predictor.featurizer.pruned(worth, named, bits)
    numbers = np.full(predictor.n_features, -1)
    numbers[columns] = np.arange(len(columns))
    entries = entries._replace(features=numbers[entries.features])
    order = np.argsort(entries.features, kind="stable")[np.count_nonzero(entries.features < 0) :]
    features, lanes, values = entries.where(order)
    starts = np.searchsorted(features, np.arange(len(columns) + 1)).astype(np.int32)
    intercepts = np.array(predictor.coefficients[-1])
    weights = SparseWeights(starts, lanes, rounded(values, bits), intercepts)
    return replace(predictor, coefficients=_held(weights), featurizer=featurizer, shrunk=True)


def _held(weights: SparseWeights) -> Weights:
    """In the form that suits memory and speed."""
    n_lanes, counts = weights.shape[1], np.diff(weights.starts)
    filled = counts >= FILLED_SHARE * n_lanes
    lengths = np.where(filled, n_lanes, counts)
    sparse_bytes = 4 * len(weights) + 8 * int(lengths.sum())
    if 8 * len(weights) * n_lanes <= max(DENSE_BYTES, sparse_bytes / SPARSE_SHARE):
        return np.asarray(weights)
    starts = np.append(0, np.cumsum(lengths)).astype(np.int32)
    features = weights.features
    ranks = np.arange(len(features)) - weights.starts[features]
    places = starts[features] + np.where(filled[features], weights.lanes, ranks)
    lanes = np.arange(starts[-1], dtype=np.int32) - np.repeat(starts[:-1], lengths)
    values = np.zeros(len(lanes), np.float32)
    lanes[places], values[places] = weights.lanes, weights.values
    return SparseWeights(starts, lanes, values, weights.intercepts)
