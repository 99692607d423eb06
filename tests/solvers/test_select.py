"""Which method runs, and what the fit says of it."""

from dataclasses import replace

import numpy as np
import pytest
from optimality import sample

from fastlr import LogisticRegression
from fastlr.data.block import labelled
from fastlr.data.checks import pack
from fastlr.data.design import MemoryDesign
from fastlr.solvers.fit import Settings, combine, fit
from fastlr.support.errors import InputError, Option


def design_of(X, y, **shape):
    design = MemoryDesign(labelled(pack(X), y))
    design.shape = replace(design.shape, **shape)
    return design


@pytest.mark.parametrize("solver", ["gradient-descent", "l-bfgs", "dual-cd"])
def test_the_solver_named_is_the_one_that_finished(solver):
    model = LogisticRegression(solver=solver).fit(*sample(0, 200, 8))
    assert model.history_["solver"][0] == solver
    assert model.solver_ == model.history_["solver"][-1] == "cholesky"


@pytest.mark.parametrize("limit", [{"solver_bytes": 10_000}, {"byte_cost": 1000}])
def test_auto_leaves_out_a_hessian_that_is_too_large_to_keep_or_to_send(limit):
    X, y = sample(1, 8000, 60)
    free, limited = (fit(design_of(X, y, **shape), Settings(tol=1e-9)) for shape in ({}, limit))
    assert free.solver == "cholesky"
    assert set(limited.history["solver"]) == {"newton"}
    np.testing.assert_allclose(limited.coefficients, free.coefficients, atol=1e-4)


def test_a_named_solver_that_does_not_fit_is_refused_by_its_option():
    with pytest.raises(InputError, match="too large a Hessian") as refusal:
        fit(design_of(*sample(1, 200, 60), solver_bytes=10_000), Settings(solver="cholesky"))
    assert Option("solver", "auto") in refusal.value.args


def test_constant_labels_are_marked_as_skipped():
    X, Y = sample(2, 200, 5, labels=4)
    Y[:, 1], Y[:, 3] = 0, 1
    whole, *halves = (fit(design_of(X, part), Settings()) for part in (Y, Y[:, :2], Y[:, 2:]))
    assert whole.skipped.tolist() == [False, True, False, True]
    assert combine(whole.coefficients, halves).skipped.tolist() == whole.skipped.tolist()
