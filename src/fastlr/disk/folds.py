"""Folds without row numbers: each row has a place, and each fold holds out a range of places."""

from typing import NamedTuple

import numpy as np

from fastlr.data.block import Block
from fastlr.training.folds import strata

# Its multiples, modulo 1, spread evenly over any range after any number of them.
GOLDEN = (5**0.5 - 1) / 2


class Range(NamedTuple):
    low: float
    high: float
    past_only: bool = False  # whether places are times, and later rows are not trained on

    def held(self, places: np.ndarray) -> np.ndarray:
        return (self.low <= places) & (places < self.high)

    def trained(self, places: np.ndarray) -> np.ndarray:
        return places < self.low if self.past_only else ~self.held(places)


def shuffled_places(
    block: Block, kind: str, copies: np.ndarray | None, seed: int, random: np.random.Generator
) -> np.ndarray:
    """Numbers from 0 to 1, even within each class; or equal for rows with equal `copies`."""
    if copies is not None:
        return (1000 * copies.real + copies.imag + seed % 1000) * GOLDEN % 1
    classes = strata(block, kind)
    order = random.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    places = np.empty(len(order))
    places[order] = (np.arange(len(order)) * GOLDEN + random.random()) % 1
    return places


def shuffled_ranges(cv: float) -> list[Range]:
    if cv < 1:
        return [Range(0, cv)]
    return [Range(fold / cv, (fold + 1) / cv) for fold in range(int(cv))]
