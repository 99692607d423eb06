"""The kernels, through the passes that call them, against dense NumPy and mpmath."""

import os
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax

from fastlr.data.block import labelled
from fastlr.data.checks import pack
from fastlr.data.design import MemoryDesign
from fastlr.data.matrix import Matrix
from fastlr.kernels import core
from fastlr.objective.penalty import Penalty
from fastlr.objective.problem import Problem

FORMS = ["short ones", "ones", "sparse f4", "sparse f8", "dense f4", "dense f8"]


def make(form, n=300, d=37):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d)).astype("f4") * (random.random((n, d)) < 0.6)
    X[3] = 0
    X = (X != 0) * 1.0 if "ones" in form else X.astype(form[-2:])
    matrix = pack(X if "dense" in form else sparse.csr_matrix(X))
    return X.astype(float), matrix.compact() if "short" in form else matrix


def as_array(matrix):
    return matrix.margins(np.eye(matrix.n_columns + 1, matrix.n_columns))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("lanes", "exclusive"), [(1, 0), (2, 0), (31, 0), (3, 1), (20, 1)])
def test_passes_match_dense_algebra(form, lanes, exclusive):
    (X, matrix), random = make(form), np.random.default_rng(1)
    A, (W, V) = np.column_stack([X, np.ones(len(X))]), random.normal(0, 0.3, (2, 38, lanes))
    weights, offsets = random.random(len(X)), random.normal(size=(len(X), lanes))
    z, cost = A @ W + offsets, 2.5 * weights[:, None]
    if exclusive:
        targets = random.integers(lanes, size=len(X))
        Y, p = np.eye(lanes)[targets], softmax(z, axis=1)
        loss = [-(cost * Y * np.log(p)).sum()]
        bent = cost * p * (A @ V - (p * (A @ V)).sum(axis=1, keepdims=True))
    else:
        targets = Y = random.integers(2, size=z.shape)
        p, loss = expit(z), (cost * (np.logaddexp(0, z) - Y * z)).sum(axis=0)
        bent = cost * p * (1 - p) * (A @ V)
    design = MemoryDesign(labelled(matrix, targets, lanes if exclusive else None, weights, offsets))
    problem = Problem(design, 2.5, Penalty())
    point = problem.evaluate(W, order=2)
    hessians = problem.hessians(point)
    explicit = np.einsum("kij,jk->ik", hessians, V.reshape(-1, len(hessians))).reshape(V.shape)
    for ours, theirs in [
        (point.loss, loss),
        (point.gradient, A.T @ (cost * (p - Y))),
        (point.moments[0], A.T @ (cost * p * (1 - p))),
        (point.moments[-1][:-1], (X**2).T @ (cost * p * (1 - p))),
        (problem.hessian_product(point, V), A.T @ bent),
        (explicit, A.T @ bent),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("form", FORMS[1:])
def test_new_layouts_hold_the_same_numbers(form):
    X, matrix = make(form, n=30_000)  # long enough to be shared among threads
    matrix.n_jobs = 3
    rows, columns = np.array([5, 3, 5, 29_999]), np.array([0, 7, 20])
    np.testing.assert_array_equal(as_array(matrix.take(rows)), X[rows])
    np.testing.assert_array_equal(as_array(matrix.select(columns)), X[:, columns])
    v = np.cos(np.arange(len(X) + 1))[:, None]
    np.testing.assert_allclose(matrix.transposed.margins(v), X.T @ v[:-1] + v[-1])


def test_loss_and_probabilities_are_right_to_the_last_digits():
    z = np.concatenate([np.linspace(-40, 40, 321), np.geomspace(1e-12, 490, 60), [-490, 0]])[None]
    block = labelled(Matrix.without_columns(1), np.zeros(z.shape), offsets=z)
    totals, residuals, p = np.zeros((3, z.size)), np.empty(z.shape), np.empty(z.shape)
    core.evaluate(block, 1.0, np.zeros(z.shape), totals, residuals=residuals)
    core.sigmoid(z, p)
    with mpmath.workdps(40):
        odds = [mpmath.exp(float(x)) for x in z[0]]
        exact = [[mpmath.log1p(e), e / (1 + e), e / (1 + e), e / (1 + e) ** 2] for e in odds]
    ours = np.column_stack([totals[0], residuals[0], p[0], totals[2]])
    np.testing.assert_allclose(ours, np.array(exact, float), rtol=2e-15)


def test_one_hot_fields_are_found_among_other_columns():
    random = np.random.default_rng(2)
    fields = [np.eye(k)[random.integers(k, size=500)] for k in (3, 7, 2)]
    flag, number = random.random((500, 1)) < 0.5, random.normal(size=(500, 1))
    X = np.hstack([number, fields[0], fields[1], flag, number, fields[2]])
    design = MemoryDesign(labelled(pack(sparse.csr_matrix(X)), flag))
    assert design.fields == [slice(1, 4), slice(4, 11), slice(13, 15)]


def test_the_baseline_build_can_be_forced():
    script = "from fastlr.kernels import core; print(core.__name__)"
    environment = {**os.environ, "FASTLR_BASELINE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == "fastlr._core"
