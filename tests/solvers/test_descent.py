import numpy as np
from optimality import Reference, sample

from fastlr.data.block import labelled
from fastlr.data.checks import pack
from fastlr.data.design import MemoryDesign
from fastlr.solvers.descent import descend
from fastlr.solvers.fit import Settings, fit
from fastlr.solvers.progress import History, Progress, Stop


class NoStep:
    order = 1

    def __call__(self, point, taken):
        return np.zeros(point.coefficients.shape)


def test_a_method_that_stalls_short_of_the_optimum_keeps_the_certified_gap():
    X, y = sample(0, 500, 8)
    design = MemoryDesign(labelled(pack(X), y))
    best = fit(design, Settings()).coefficients
    start, progress = best + 0.02, Progress(1, Stop(tol=1e-4), History())
    descend(Settings().problem(design).evaluate(start), progress, NoStep())
    reference = Reference(X, y)
    assert not progress.done.any()
    assert progress.gap >= 1 - reference.objective(best) / reference.objective(start) > 1e-4
