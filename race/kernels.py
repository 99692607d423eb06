"""How near the passes over a matrix come to the speed of memory."""

import os
from functools import partial
from unittest.mock import patch

import numpy as np

from . import tables
from .matrices import loaded
from .timing import measure

WORKLOADS = ["text-l2", "click-l2", "purchase", "purchase-18", "topics"]
PASSES = ["plain read", "margins", "loss and gradient", "Hessian product", "dual epoch", "L1 sweep"]


def _pass(work, name):
    # Imported in the child alone, so that `baseline` can still choose the build in its own.
    from fastlr.data.block import labelled
    from fastlr.data.checks import pack
    from fastlr.data.design import MemoryDesign
    from fastlr.solvers.dual_state import Duals
    from fastlr.solvers.fit import Settings

    matrix = pack(work.X, n_jobs=1)
    classes = int(work.y.max()) + 1 if work.kind == "softmax" else None
    design = MemoryDesign(labelled(matrix, work.y, classes), matrix.n_jobs)
    problem = Settings(work.C).problem(design)
    weights = np.full((matrix.n_columns + 1, design.shape.n_lanes), 1e-3)
    if name == "L1 sweep":
        return _column_sweep(problem.evaluate(weights))
    if name == "dual epoch":
        duals = Duals(problem)
        duals.start_at_labels(np.zeros(weights.shape))
        return duals.epoch
    arrays = [each.view(np.uint8) for each in (matrix.indices, matrix.values) if each is not None]
    calls = (
        lambda: [each.max() for each in arrays],
        partial(matrix.margins, weights),
        partial(problem.evaluate, weights),
        partial(problem.hessian_product, problem.evaluate(weights), weights),
    )
    return calls[PASSES.index(name)]


def _column_sweep(point):
    """One lane of every column, with the revisits that a sweep makes counted as no more work."""
    from fastlr.solvers.coordinate import Lane

    shape = point.problem.design.shape
    curvature = np.full(shape.n_rows, 0.25 * point.problem.C)
    lane = Lane(point, 0, np.ones(shape.n_columns, bool), curvature, radius=np.inf)
    return partial(lane.sweep, np.zeros(shape.n_rows))


def _rows():
    for name, work in loaded(WORKLOADS):
        for build, forced in ("AVX2", "0"), ("baseline", "1"):
            with patch.dict(os.environ, FASTLR_BASELINE=forced):
                seconds = [measure(partial(_pass, work, each)).seconds for each in PASSES]
            yield name, build, *(f"{work.X.nnz / each / 1e6:,.0f}" for each in seconds)


def kernels():
    """Millions of non-zeros a second on one thread, beside a plain read of the same bytes."""
    tables.show(("workload", "build", *PASSES), _rows())
