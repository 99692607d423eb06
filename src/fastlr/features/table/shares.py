"""A margin in shares, one for each of the table's columns and pairs, and how much those vary."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Change, Design
from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import State
from fastlr.features.table.columns import require, saved
from fastlr.features.table.lists import Tags

if TYPE_CHECKING:
    from fastlr.features.table.featurizer import TableFeaturizer

# The rows that are measured: at most these many, or as many as make these many products.
MOST_ROWS, MOST_PRODUCTS, FEWEST_ROWS = 20_000, 3_000_000, 200
HASHED = ("(hashed categories)",)


class Owners:
    """Which of the table's columns each feature depends on. Hashed features are everyone's."""

    def __init__(self, featurizer: "TableFeaturizer") -> None:
        layout, terms = featurizer.layout, featurizer.terms
        runs = [
            (first, HASHED if field.kind == "hashed" else field.owners)
            for field, first in zip(layout.fields, layout.firsts, strict=True)
        ]
        for (name, part), first in zip(featurizer.parts.items(), featurizer.ends, strict=False):
            if isinstance(part, Tags):
                runs += [
                    (first + at, field.owners)
                    for field, at in zip(part.fields, part.firsts, strict=False)
                ]
            else:
                runs.append((first, (name,)))
        runs += [
            (featurizer.ends[-2] + at, terms.owners(term))
            for term, at in zip(terms.terms, terms.firsts, strict=False)
        ]
        places = {name: place for place, name in enumerate([*featurizer.roles, *HASHED])}
        keys = [tuple(sorted(set(owners), key=places.__getitem__)) for _, owners in runs]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.columns, self.names = list(numbers), [" × ".join(key) for key in numbers]
        self._firsts = np.array([first for first, _ in runs])
        self._numbers = np.array([numbers[key] for key in keys])

    def shares(self, matrix: Matrix, weights: np.ndarray) -> np.ndarray:
        """Lanes × rows × owners, of a whole matrix under weights of features × lanes."""
        n_owners, indices = len(self.names), matrix.indices
        owners = self._numbers[self._firsts.searchsorted(np.arange(matrix.n_columns), "right") - 1]
        cells = np.repeat(np.arange(matrix.n_rows) * n_owners, matrix.lengths) + owners[indices]
        values = 1 if matrix.values is None else matrix.values
        sums = [
            np.bincount(cells, lane[indices] * values, matrix.n_rows * n_owners)
            for lane in weights.T
        ]
        return np.reshape(sums, (len(sums), matrix.n_rows, n_owners))


class Measures(NamedTuple):
    """Of each owner's share over the training rows, as owners × lanes."""

    means: np.ndarray
    deviations: np.ndarray  # the mean distance from the mean

    def state(self) -> State:
        return {"means": self.means.ravel(), "deviations": self.deviations.ravel()}

    @classmethod
    def from_state(cls, state: State, n_owners: int) -> "Measures":
        means, deviations = (saved(state, key, np.float64) for key in cls._fields)
        require(
            len(means) == len(deviations) > 0 and np.isfinite([means, deviations]).all(), "measures"
        )
        return cls(means.reshape(n_owners, -1), deviations.reshape(n_owners, -1))


def measured(
    featurizer: "TableFeaturizer", coefficients: np.ndarray, design: Design, change: Change
) -> Measures:
    """`change` turns the rows of `design` into the featuriser's."""
    shape = design.shape
    products = (shape.nnz / shape.n_rows + featurizer.terms.most_entries + 1) * shape.n_lanes
    most = min(MOST_PRODUCTS, design.room / 100) / products
    share = np.clip(most, FEWEST_ROWS, MOST_ROWS) / shape.n_rows
    rows = design.gathered(partial(_drawn, share))
    rows = change(rows if rows.n_rows else design.gathered(partial(_drawn, 1)))
    shares, weights = featurizer.owners.shares(rows.matrix, coefficients), rows.row_weights
    means = np.average(shares, axis=1, weights=weights)
    deviations = np.average(abs(shares - means[:, None]), axis=1, weights=weights)
    return Measures(means.T.copy(), deviations.T.copy())


def _drawn(share: float, block: Block) -> Block:
    return block.take(np.flatnonzero(block.drawn(share) & (block.row_weights > 0)))
