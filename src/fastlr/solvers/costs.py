"""The rough costs, and every tuned number, from which methods are chosen.

Times are in nanoseconds. The race's `kernels` section measures the speeds, and its `sweep` section
tests the choices.
"""

from math import inf

from fastlr.data.design import Shape
from fastlr.objective.problem import Problem

# One coefficient's part in the vector arithmetic around a pass.
COEFFICIENT_COST = 8
# An entry in a sweep over columns, which unlike a pass takes each lane on its own.
SWEPT_ENTRY_COST = 1.5
# Multiply-adds that BLAS does in a nanosecond, and weightings of a sparse row's pair of entries.
BLAS_SPEED, PAIR_SPEED = 15, 3
# A Hessian's cell is copied and mirrored as well as factorised.
HESSIAN_CELL_COST = 6
# Factorisations in a step with L1 or bounds.
KINKED_ROUNDS = 3
# The most numbers in the explicit Hessians of one fit: 200 MB, and a second or so to factorise.
MOST_HESSIAN_CELLS = 5000**2
# Rows per variable in a sampled Hessian: each step then cuts the distance about twentyfold.
ROWS_PER_VARIABLE = 400
# A problem is small if a step takes this long, or if it has this few numbers.
SMALL_STEP, SMALL_DATA = 1_000_000, 30_000

# A Cholesky step that costs no more than this many passes beats any iterative one.
CHEAP_CHOLESKY = 12
# With more rows than columns, the dual's epochs grow with C·|x|²·p·(1 − p); past this, Newton wins.
STIFF = 2
# Epochs that the dual may still need before Newton is the better bet, on tall and on wide data.
TALL_PATIENCE, WIDE_PATIENCE = 30, 300
# Steps of Cholesky's method in a whole fit: no method is given longer than they would take.
CHOLESKY_STEPS = 5
# Passes for one step on a working set, after which the next way of finding steps has its turn.
WORKING_SET_PATIENCE = 400
# Columns on which sweeps stall are solved together if that costs no more than this many passes.
BLOCK_PATIENCE = 1000
# A working set with this share of the entries is not copied out, if each coefficient has this
# many entries.
MOST_OF_THE_ENTRIES, ENTRIES_PER_COEFFICIENT = 0.7, 20
# Labels that share a pass. Methods that visit rows or columns one by one take fewer, so that
# groups can run side by side and those that converge early stop early.
LANES_PER_GROUP, LANES_PER_SERIAL_GROUP = 32, 16


def one_pass(shape: Shape) -> float:
    per_coefficient = COEFFICIENT_COST + 8 * shape.byte_cost
    return shape.work + per_coefficient * shape.n_columns * shape.n_lanes + shape.overhead


def hessian_stride(problem: Problem) -> int:
    """One row in this many is enough for the Hessian of tall dense data."""
    shape = problem.design.shape
    if not (shape.dense and problem.penalty.certifiable):
        return 1
    variables = (shape.n_columns + 1) * (shape.n_lanes if shape.softmax else 1)
    return shape.n_rows // (ROWS_PER_VARIABLE * variables) | 1  # odd, as classes often alternate


def cholesky_step(problem: Problem) -> float:
    """To build and factorise the Hessians; infinite where they are too large."""
    shape = problem.design.shape
    lanes, size = shape.n_lanes, shape.n_columns + 1
    systems, variables = (1, size * lanes) if shape.softmax else (lanes, size)
    cells = systems * variables**2
    if cells > MOST_HESSIAN_CELLS or 8 * cells > shape.solver_bytes:
        return inf
    weightings = lanes * (lanes - 1) / 2 if shape.softmax else lanes
    if shape.dense:
        per_row = weightings * size * (size / BLAS_SPEED + 1)
    else:
        per_row = (1 + weightings / PAIR_SPEED) * (shape.nnz / shape.n_rows + 2) ** 2 / 2
    building = shape.n_rows / hessian_stride(problem) * per_row
    sending = 8 * weightings * size**2 * shape.byte_cost
    factorising = cells * (variables / 6 / BLAS_SPEED + HESSIAN_CELL_COST)
    return building + sending + factorising * (1 if problem.penalty.smooth else KINKED_ROUNDS)


def cholesky_in_passes(problem: Problem) -> float:
    return cholesky_step(problem) / one_pass(problem.design.shape)


def is_small(problem: Problem) -> bool:
    """Whether solving to rounding costs too little to be worth asking `tol`."""
    shape = problem.design.shape
    few = shape.nnz + shape.n_rows + shape.n_columns <= SMALL_DATA and shape.work <= SMALL_STEP
    return few or cholesky_step(problem) + shape.work <= SMALL_STEP
