"""Rough costs, from which methods are chosen and their patience is set."""

import numpy as np

from fastlr.objective.problem import Problem
from fastlr.solvers.cholesky import first_stride

# The most numbers in the explicit Hessians of one fit: 200 MB, and a second or so to factorise.
MOST_HESSIAN_CELLS = 5000**2
# A Cholesky step that costs no more than this many passes beats any iterative one.
CHEAP_CHOLESKY = 12
# Multiply-adds that BLAS does in a nanosecond.
BLAS_SPEED = 15
# A problem is small if a step takes this many nanoseconds, or if it has this few numbers.
SMALL_STEP, SMALL_DATA = 1_000_000, 30_000


def one_pass(problem: Problem) -> float:
    shape = problem.design.shape
    return shape.work + 8 * shape.n_columns * shape.n_lanes + shape.overhead


def cholesky_step(problem: Problem) -> float:
    """Nanoseconds to build and factorise the Hessians; infinite where they are too large."""
    shape = problem.design.shape
    lanes, size = shape.n_lanes, shape.n_columns + 1
    systems, variables = (1, size * lanes) if shape.softmax else (lanes, size)
    if systems * variables**2 > MOST_HESSIAN_CELLS:
        return np.inf
    weightings = lanes * (lanes - 1) / 2 if shape.softmax else lanes
    if shape.dense:
        per_row = weightings * size * (size / BLAS_SPEED + 1)
    else:
        per_row = (1 + weightings / 3) * (shape.nnz / shape.n_rows + 2) ** 2 / 2
    factorising = systems * variables**2 * (variables / 6 / BLAS_SPEED + 6)
    rounds = 1 if problem.penalty.smooth else 3
    return shape.n_rows / first_stride(problem) * per_row + rounds * factorising


def cholesky_in_passes(problem: Problem) -> float:
    return cholesky_step(problem) / one_pass(problem)


def is_small(problem: Problem) -> bool:
    """Whether solving to rounding costs too little to be worth asking `tol`."""
    shape = problem.design.shape
    few = shape.nnz + shape.n_rows + shape.n_columns <= SMALL_DATA and shape.work <= SMALL_STEP
    return few or cholesky_step(problem) + shape.work <= SMALL_STEP
