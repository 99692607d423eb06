"""For rows that are not in memory: a sample's fit, as the start for all of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Design
from fastlr.solvers.fit import Fit, Settings, fit

# A sample's fit is only a start. A weaker penalty or a closer fit would learn the sample's noise.
SAMPLE_C, SAMPLE_TOL = 1.0, 1e-3


def sample_start(design: Design, settings: Settings) -> np.ndarray | None:
    """None if the sample would have too few rows to say much about most columns."""
    if design.start_share * design.shape.n_rows <= design.shape.n_columns:
        return None
    loose = replace(settings, C=min(settings.C, SAMPLE_C), tol=max(settings.tol, SAMPLE_TOL))
    first = design.in_memory(partial(_drawn, design.start_share), partial(_fitted, loose))
    if first is None:
        return None
    positive, negative = design.label_weights  # what the sample missed starts at its base rate
    missed = first.skipped & (positive > 0) & (negative > 0)
    first.coefficients[-1, missed] = np.log(positive[missed] / negative[missed])
    return first.coefficients


def _drawn(share: float, block: Block) -> Block:
    """Every block gives some rows, since they may be sorted."""
    return block.take(np.flatnonzero(block.drawn(share)))


def _fitted(settings: Settings, sample: Design) -> Fit | None:
    usable = sample.shape.n_rows and np.any(sample.label_weights)
    return fit(sample, settings) if usable else None
