"""A block of labelled rows."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from fastlr.data.matrix import Matrix, per_lane
from fastlr.kernels import dense
from fastlr.support.errors import InputError, Option

# With at least this share of the rows, giving the others no weight beats a copy of the matrix.
COPY_BELOW = 0.6


@dataclass(eq=False)
class Block:
    """Rows with their labels. Arrays are C-ordered, checked, and of exactly the types named."""

    matrix: Matrix
    targets: Any  # softmax: each row's lane, int32. Otherwise rows × lanes of 0 or 1, uint8.
    n_lanes: int
    weights: np.ndarray | None = None  # float64
    offsets: np.ndarray | None = None  # rows × lanes, float64
    places: np.ndarray | None = None  # float64: the rows' times or keys, by which folds go
    # Rows × lanes, float64, that multiply `weights`; 0 where a label is not known. Only with
    # several lanes, and not under softmax.
    cell_weights: np.ndarray | None = None
    _: KW_ONLY
    first_row: int = 0  # the number, among all the rows, of the first that it was made from
    # The coefficients last evaluated, and the rows' curvature there.
    _memo: tuple[np.ndarray, np.ndarray] | None = field(default=None, init=False, repr=False)

    @property
    def softmax(self) -> bool:
        return bool(self.targets.ndim == 1)

    @property
    def n_rows(self) -> int:
        return self.matrix.n_rows

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def lane_weights(self) -> np.ndarray:
        """The weight of each row in each lane, or one column for all lanes."""
        weights = self.row_weights[:, None]
        return weights if self.cell_weights is None else weights * self.cell_weights

    @property
    def cells(self) -> np.ndarray:
        """`cell_weights`, or ones."""
        shape = self.n_rows, self.n_lanes
        return np.ones(shape) if self.cell_weights is None else self.cell_weights

    def with_cell_weights(self, weights: np.ndarray) -> "Block":
        """Those of a single lane are simply the rows'."""
        if self.n_lanes == 1:
            return replace(self, weights=self.row_weights * weights[:, 0], cell_weights=None)
        return replace(self, cell_weights=weights)

    @classmethod
    def stack(cls, parts: Sequence["Block"], n_jobs: int | None = None) -> "Block":
        """The rows of whole blocks, as one."""
        targets: Any = [part.targets for part in parts]
        if isinstance(targets[0], np.ndarray):
            targets = np.concatenate(targets)
        else:
            from scipy.sparse import vstack

            targets = vstack(targets, format="csc")
        matrix = Matrix.stack([part.matrix for part in parts], n_jobs)
        whole = cls(matrix, targets, parts[0].n_lanes)
        if any(part.weights is not None for part in parts):
            whole.weights = np.concatenate([part.row_weights for part in parts])
        if any(part.cell_weights is not None for part in parts):
            whole.cell_weights = np.concatenate([part.cells for part in parts])
        for name in ("offsets", "places"):
            if getattr(parts[0], name) is not None:
                setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
        return whole

    def __getitem__(self, rows: slice) -> "Block":
        return self._rows(self.matrix[rows], rows)

    def take(self, rows: np.ndarray) -> "Block":
        """A copy of these rows."""
        return self._rows(self.matrix.take(rows), rows)

    def _rows(self, matrix: Matrix, rows: Any) -> "Block":
        arrays = self.weights, self.offsets, self.places, self.cell_weights
        cut: list[Any] = [None if array is None else array[rows] for array in arrays]
        return Block(matrix, self.targets[rows], self.n_lanes, *cut, first_row=self.first_row)

    def counted(self, counts: np.ndarray, copy_below: float = COPY_BELOW) -> "Block":
        """With each row's weight times its count, which may be zero."""
        block, rows = self, np.flatnonzero(counts)
        if len(rows) < copy_below * len(counts):
            block, counts = self.take(rows), counts[rows]
        return block if (counts == 1).all() else replace(block, weights=block.row_weights * counts)

    def drawn(self, share: float, seed: int = 0) -> np.ndarray:
        """Whether each row is in a sample of this share."""
        if share >= 1:
            return np.full(self.n_rows, True)
        return self.random(seed).random(self.n_rows) < share

    def random(self, seed: int) -> np.random.Generator:
        """The same numbers whenever this block is met, as Spark may make it again."""
        return np.random.default_rng([seed, self.first_row, self.n_rows])

    def with_matrix(self, matrix: Matrix) -> "Block":
        if matrix.n_rows != self.n_rows:
            raise ValueError(f"X has {matrix.n_rows:,} rows, but y has {self.n_rows:,}")
        return replace(self, matrix=matrix)

    def without_columns(self) -> "Block":
        return replace(self, matrix=Matrix.without_columns(self.n_rows, self.matrix.n_jobs))

    def with_lanes(self, lanes: np.ndarray) -> "Block":
        """Only these lanes. Under softmax, rows of the other classes must have no weight."""
        if self.softmax:
            places = np.zeros(self.n_lanes, np.int32)
            places[lanes] = np.arange(len(lanes))
            targets = places[self.targets]
        elif isinstance(self.targets, np.ndarray):
            targets = self.targets.take(lanes, axis=1)
        else:
            targets = self.targets[:, lanes].toarray(order="C")
        offsets = None if self.offsets is None else self.offsets.take(lanes, axis=1)
        block = Block(self.matrix, targets, len(lanes), self.weights, offsets)
        if self.cell_weights is None:
            return block
        return block.with_cell_weights(self.cell_weights.take(lanes, axis=1))

    def with_margins(self, margins: np.ndarray) -> "Block":
        """No columns, and these margins as offsets: only the intercept is left to fit."""
        matrix = Matrix.without_columns(self.matrix.n_rows, self.matrix.n_jobs)
        return replace(self, matrix=matrix, offsets=margins)

    def frozen(self, coefficients: np.ndarray) -> "Block":
        return self.with_margins(self.matrix.margins(coefficients, self.offsets))

    def evaluate(self, C: float, coefficients: np.ndarray, *sums: np.ndarray | None) -> np.ndarray:
        """Add to the kernel's sums, and return the rows' curvature (for softmax, probabilities)."""
        stored = self._memo[1] if self._memo else np.empty((self.matrix.n_rows, self.n_lanes))
        dense.or_core(self.matrix, self.n_lanes).evaluate(
            self, C, coefficients, *sums, stored=stored
        )
        self._memo = coefficients, stored
        return stored

    def curvature(self, C: float, coefficients: np.ndarray) -> np.ndarray:
        if self._memo and self._memo[0] is coefficients:
            return self._memo[1]
        return self.evaluate(C, coefficients)

    def weigh(self, values: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        return values if self.weights is None else values * self.weights[rows, None]


def labelled(
    matrix: Matrix,
    targets: Any,
    n_classes: int | None = None,
    weights: np.ndarray | None = None,
    offsets: np.ndarray | None = None,
) -> Block:
    """A block whose labels, weights and offsets are checked against the matrix and each other.

    `targets` holds class numbers below `n_classes`, for softmax. Without `n_classes` it holds a 0/1
    column for each label, dense or sparse; a single one may be a vector.
    """
    n_rows = matrix.n_rows
    if targets.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {targets.shape[0]}")
    if not isinstance(targets, np.ndarray):
        targets = targets.astype(bool).astype(np.uint8).tocsc()
    elif n_classes is None:
        targets = np.ascontiguousarray(targets != 0).view(np.uint8)
        targets = targets[:, None] if targets.ndim == 1 else targets
    elif targets.ndim != 1 or (n_rows and not 0 <= targets.min() <= targets.max() < n_classes):
        raise ValueError(f"class numbers must be a vector of 0..{n_classes - 1}")
    else:
        targets = np.require(targets, np.int32, ["C", "A"])
    n_lanes = n_classes or targets.shape[1]
    if weights is not None:
        weights = np.require(weights, np.float64, ["C", "A"])
        if weights.shape != (n_rows,):
            raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},)")
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(Option("sample_weight"), " contains a negative, NaN or infinite value")
    if offsets is not None:
        offsets = per_lane(offsets, (n_rows, n_lanes))
    return Block(matrix, targets, n_lanes, weights, offsets)
