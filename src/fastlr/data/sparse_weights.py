"""Coefficients of which most are zero, held without the zeros."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastlr.support.lazy import cached_property


@dataclass(frozen=True, eq=False)
class SparseWeights:
    """Stands in for the (features + 1) × lanes array: the kernels of margins read either."""

    starts: np.ndarray  # int32: where each feature's weights start, and where the last one's end
    lanes: np.ndarray  # int32, rising within a feature
    values: np.ndarray  # float32
    intercepts: np.ndarray  # float64

    ndim = 2

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.starts), len(self.intercepts)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def features(self) -> np.ndarray:
        """That of each weight."""
        return np.repeat(np.arange(len(self) - 1, dtype=np.int32), np.diff(self.starts))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        dense = np.zeros(self.shape)
        dense[self.features, self.lanes], dense[-1] = self.values, self.intercepts
        return dense

    def __getitem__(self, index: Any) -> np.ndarray:
        """As the array's. The intercepts, one lane or some cells are found without making it."""
        match index:
            case int(-1):
                return self.intercepts
            case slice() as features, int(lane):
                column, own = np.zeros(len(self)), np.flatnonzero(self.lanes == lane)
                column[np.searchsorted(self.starts, own, "right") - 1] = self.values[own]
                column[-1] = self.intercepts[lane]
                return column[features]
            case np.ndarray() as features, np.ndarray() as lanes:
                return self.to_scipy()[features, lanes] if len(lanes) else np.zeros(0)
        return np.asarray(self)[index]

    def to_scipy(self) -> Any:
        """Features × lanes, on the same memory."""
        from scipy.sparse import csr_array

        return csr_array((self.values, self.lanes, self.starts), (len(self) - 1, self.shape[1]))

    def state(self) -> dict[str, np.ndarray]:
        lanes = self.lanes.astype(np.min_scalar_type(self.shape[1]))
        return dict(starts=self.starts, lanes=lanes, values=self.values, intercepts=self.intercepts)

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Self:
        """Checks all that the kernels trust."""
        types = {"starts": "i4", "lanes": "i4", "values": "f4", "intercepts": "f8"}
        arrays = [np.require(state[key], kind, ["C", "A"]) for key, kind in types.items()]
        starts, lanes, values, intercepts = arrays
        if not (
            all(array.ndim == 1 for array in arrays)
            and starts[0] == 0
            and starts[-1] == len(lanes) == len(values)
            and (starts[:-1] <= starts[1:]).all()
            and lanes.view(np.uint32).max(initial=0) < len(intercepts)
            and np.isfinite(values).all()
            and np.isfinite(intercepts).all()
        ):
            raise ValueError("its sparse coefficients are damaged")
        return cls(*arrays)


Weights = np.ndarray | SparseWeights


def rounded(values: np.ndarray, bits: int) -> np.ndarray:
    """As float32 with this many bits of mantissa. The others are zeros, which compress away."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2 ** (bits + 1)), exponents - bits - 1).astype(np.float32)
