"""How near the passes over a matrix come to the speed of memory."""

from functools import partial

import numpy as np

from . import tables
from .matrices import loaded
from .timing import measure

WORKLOADS = ["text-l2", "click-l2", "purchase", "purchase-18", "topics"]
PASSES = ["plain read", "margins", "loss and gradient", "Hessian product"]


def _pass(work, name):
    # Imported in the child alone, so that `baseline` can still choose the build in its own.
    from fastlr.design import MemoryDesign, labelled
    from fastlr.packing import pack
    from fastlr.solvers.fit import Settings

    matrix = pack(work.X, n_jobs=1)
    classes = int(work.y.max()) + 1 if work.kind == "softmax" else None
    design = MemoryDesign(labelled(matrix, work.y, classes), matrix.n_jobs)
    problem = Settings(work.C).problem(design)
    weights = np.full((matrix.n_columns + 1, design.shape.n_lanes), 1e-3)
    arrays = [each.view(np.uint8) for each in (matrix.indices, matrix.values) if each is not None]
    calls = (
        lambda: [each.max() for each in arrays],
        partial(matrix.margins, weights),
        partial(problem.evaluate, weights),
        partial(problem.hessian_product, problem.evaluate(weights), weights),
    )
    return calls[PASSES.index(name)]


def _rows():
    for name, work in loaded(WORKLOADS):
        seconds = [measure(partial(_pass, work, each)).seconds for each in PASSES]
        yield name, *(f"{work.X.nnz / each / 1e6:,.0f}" for each in seconds)


def kernels():
    """Millions of non-zeros a second on one thread, beside a plain read of the same bytes."""
    tables.show(("workload", *PASSES), _rows())
