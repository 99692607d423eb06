"""How many parameters each column is worth to a fit under a Gaussian prior (MacKay 1992)."""

from dataclasses import replace

import numpy as np

from fastlr.data.block import Block
from fastlr.data.matrix import Matrix
from fastlr.kernels import core
from fastlr.labels.links import sigmoid, softmax
from fastlr.objective.penalty import dots

# Random sign vectors that estimate a trace (Hutchinson 1989). Four fill one SIMD register.
PROBES = 4
# Their systems are solved to this root mean square residual, or for this many steps.
RESIDUAL, MOST_STEPS = 0.15, 12


class Curvature:
    """A fit's residuals and curvatures, as rows × lanes. Softmax's lanes are taken one by one."""

    def __init__(self, block: Block, coefficients: np.ndarray, variances: np.ndarray) -> None:
        self.block, self.variances = block, variances[:, None]
        self.margins = block.matrix.margins(coefficients, block.offsets)
        self.residuals, self.curvatures = self.at(self.margins)
        matrix = block.matrix
        self.squares = matrix if matrix.values is None else replace(matrix, values=matrix.values**2)
        # The diagonal of the Hessian, in units of each column's prior.
        self.diagonal = (
            self.variances * _transposed(self.squares, block.weigh(self.curvatures))[:-1]
        )

    def at(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        block = self.block
        chances = softmax(margins) if block.softmax else sigmoid(margins, False)
        labels = (
            block.targets[:, None] == np.arange(block.n_lanes) if block.softmax else block.targets
        )
        cells = 1 if block.cell_weights is None else block.cell_weights
        return cells * (labels - chances), cells * chances * (1 - chances)

    def left_out(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """About what they would be had each row, of `own` weight, not been fitted."""
        posterior = np.vstack([self.variances / (1 + self.diagonal), np.zeros(self.block.n_lanes)])
        pulls = own[:, None] * self.residuals / np.maximum(self.block.cells, 1)
        return self.at(self.margins - pulls * self.squares.margins(posterior))

    def dispersion(self, residuals: np.ndarray, curvatures: np.ndarray) -> float:
        """Squared residuals over what the probabilities expect: above 1 if those are too sure."""
        block = self.block
        squares = block.weigh(residuals**2 / np.maximum(block.cells, 1)).sum()
        return float(squares / max(block.weigh(curvatures).sum(), 1e-300))

    def parameters(self, signs: np.ndarray, solutions: np.ndarray) -> np.ndarray:
        """Each column's part of the trace of I − (ZᵀHZ + I)⁻¹, for the scaled and centred Z.

        `solutions` is a guess at (ZᵀHZ + I)⁻¹·signs, and is improved in place. Each probe has one
        lane's H, or the mean of several like ones.
        """
        n_lanes = self.block.n_lanes
        ranked = np.argsort(self.curvatures.sum(axis=0), kind="stable")
        mixing = np.zeros((n_lanes, PROBES))
        for part, lane in enumerate(np.repeat(ranked, PROBES)):
            mixing[lane, part // n_lanes] += 1 / n_lanes
        stored = np.maximum(self.block.weigh(self.curvatures) @ mixing, 1e-12)
        self._solve(stored, self.diagonal @ mixing, signs, solutions)
        return (n_lanes - self.block.softmax) * (signs * (signs - solutions)).mean(axis=1)

    def _solve(
        self, stored: np.ndarray, diagonal: np.ndarray, signs: np.ndarray, x: np.ndarray
    ) -> None:
        """Conjugate gradients, in every lane at once."""
        matrix, roots = self.block.matrix, np.sqrt(self.variances)
        rows = Block(matrix, np.zeros(stored.shape, np.uint8), PROBES)
        sums = _transposed(matrix, stored)
        means = sums[:-1] / sums[-1]
        inverse = 1 / (1 + np.maximum(diagonal - self.variances * means * sums[:-1], 0))

        def product(vectors: np.ndarray) -> np.ndarray:
            scaled, out = roots * vectors, np.zeros(sums.shape)
            direction = np.vstack([scaled, -dots(means, scaled)])
            core.add_hessian_product(rows, 1.0, stored, direction, out)
            return roots * out[:-1] + vectors

        residual = signs - product(x) if x.any() else signs.copy()
        search = inverse * residual
        size = dots(residual, search)
        for _ in range(MOST_STEPS):
            if (residual**2).sum() <= RESIDUAL**2 * residual.size:
                break
            image = product(search)
            length = size / np.maximum(dots(search, image), 1e-300)
            x += length * search
            residual -= length * image
            size, previous = dots(residual, scaled := inverse * residual), size
            search = scaled + size / np.maximum(previous, 1e-300) * search


def _transposed(matrix: Matrix, values: np.ndarray) -> np.ndarray:
    """[X 1]ᵀ·values."""
    product = np.zeros((matrix.n_columns + 1, values.shape[1]))
    core.add_transposed(matrix, values, product)
    return product
