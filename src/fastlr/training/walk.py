"""Fits of one design at one C after another, each started from those before."""

import numpy as np

from fastlr.data.design import Design
from fastlr.solvers.fit import Fit, Settings, fit


class Walk:
    """`unsampled` is as in `solve`."""

    def __init__(
        self, design: Design, unsampled: Design | None, start: np.ndarray | None = None
    ) -> None:
        self._design, self._unsampled, self._start = design, unsampled, start
        self._visited: list[tuple[float, np.ndarray]] = []  # the last two of (ln C, coefficients)

    def to(self, settings: Settings) -> Fit:
        """C must not fall from one call to the next."""
        result = solve(self._design, settings, self._guess(settings), self._unsampled)
        earlier = [] if settings.l1_ratio else self._visited[-1:]
        self._visited = [*earlier, (float(np.log(settings.C)), result.coefficients)]
        return result

    def _guess(self, settings: Settings) -> np.ndarray | None:
        """Under L2 the path is nearly straight in ln C, and following it saves a third of the work.

        Under L1 it bends wherever a coefficient enters, and the last solution is the better guess.
        """
        if len(self._visited) < 2:
            return self._visited[0][1] if self._visited else self._start
        (first, before), (second, last) = self._visited
        if not first < second < np.log(settings.C) < np.inf:
            return last
        return last + min(1.0, (np.log(settings.C) - second) / (second - first)) * (last - before)


def solve(
    design: Design, settings: Settings, start: np.ndarray | None, unsampled: Design | None
) -> Fit:
    """`fit`, and then the intercepts that give the `unsampled` rows, if any, their true rates.

    Correcting for the sampling is not enough: a model flatters the few negatives that it has
    seen, and would predict several percent too much for the rest.
    """
    result = fit(design, settings, start)
    if unsampled is not None and settings.fit_intercept:
        frozen, unmoved = unsampled.frozen(result.coefficients), np.zeros((1, design.shape.n_lanes))
        shifts = fit(frozen, Settings(tol=1e-9), unmoved).coefficients[0]
        result.coefficients = result.coefficients.copy()  # blocks remember the first by identity
        result.coefficients[-1] += shifts * (np.minimum(*design.label_weights) > 0)
    return result
