"""Featurisers: the user's texts or table to a sparse matrix."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fastlr.data.csr import Csr

# What a model file can hold: JSON values, numeric NumPy arrays, and lists and dicts of those.
State = dict[str, Any]


class Weighted(NamedTuple):
    """A batch to be fitted, in which a row's weight counts as that many copies."""

    data: Any
    weights: np.ndarray | None


def weighted(batch: Any) -> Weighted:
    return batch if isinstance(batch, Weighted) else Weighted(batch, None)


class Featurizer(Protocol):
    """A fitted, immutable map from the user's data to columns. Many threads may share one."""

    @property
    def n_features(self) -> int: ...

    def transform(self, data: Any, n_jobs: int | None = None) -> Csr: ...

    def margins(self, data: Any, weights: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """`transform(data) @ weights[:-1] + weights[-1]`, as rows × lanes.

        `weights` is C-ordered float64, (n_features + 1) × lanes, with the intercepts last.
        """

    def names(self, columns: np.ndarray) -> list[str]:
        """A readable name for each of these columns."""

    def state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The inverse of `state`. It trusts nothing: an inconsistent state raises ValueError."""
