"""The rough costs, and every tuned number, from which methods are chosen.

Times are in nanoseconds. The race's `kernels` section measures the speeds, and its `sweep` section
tests the choices.
"""

from math import inf

import numpy as np

from fastlr.data.design import MemoryDesign, Shape
from fastlr.data.matrix import Matrix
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
# Up to this stride the Hessian is still most of a step, and a rougher one is worth a further step.
MODEST_STRIDE, FEWEST_ROWS_PER_VARIABLE = 5, 100
# A problem is small if a step takes this long, or if it has this few numbers.
SMALL_STEP, SMALL_DATA = 1_000_000, 30_000
# It is tiny if a step in plain loops takes this long.
TINY_STEP = 500_000

# The largest squared norm of a row that the methods in float32 can work with.
LARGEST_NORM = 1e24

# A Cholesky step that costs no more than this many passes beats any iterative one.
CHEAP_CHOLESKY = 12
# With more rows than columns, the dual's epochs grow with C·|x|²·p·(1 − p); past this, Newton wins.
STIFF = 2
# The most threads that an epoch of the dual can use.
DUAL_THREADS = 2
# It wins too with this many rows for each column, where a row's own step is most of an epoch.
VERY_TALL = 100
# Below this mean of C·weight·|x|², the dual starts from the base rates, which may already do.
SOFT = 0.003
# Epochs that the dual may still need before Newton is the better bet, on tall and on wide data.
TALL_PATIENCE, WIDE_PATIENCE = 30, 300
# Steps of Cholesky's method in a whole fit: no method is given longer than they would take.
CHOLESKY_STEPS = 5
# Passes for one step on a working set, after which the next way of finding steps has its turn.
WORKING_SET_PATIENCE = 400
# With this many classes, and rows for each column, Newton's steps come before sweeps.
MANY_CLASSES, ROWS_FOR_MANY_CLASSES = 30, 40
# Columns on which sweeps stall are solved together if that costs no more than this many passes.
BLOCK_PATIENCE = 1000
# A working set with this share of the entries is not copied out, if each coefficient has this
# many entries.
MOST_OF_THE_ENTRIES, ENTRIES_PER_COEFFICIENT = 0.7, 20
# Up to this many dense columns, of this many rows each, their Gram matrix costs less than sweeps.
GRAM_COLUMNS, GRAM_ROWS_PER_COLUMN = 250, 4
# A pruned cell costs this many full ones, and this many columns' worth beside its own.
PRUNED_CELL_COST, PRUNED_CELL_OVERHEAD = 2.5, 100
# Principal axes repay their cost up to this many columns for each class, with this many rows each.
TURNED_COLUMNS_PER_CLASS, TURNED_ROWS_PER_COLUMN = 150, 3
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
    each = shape.n_rows // variables
    stride = max(each // ROWS_PER_VARIABLE, min(each // FEWEST_ROWS_PER_VARIABLE, MODEST_STRIDE))
    return stride | 1  # odd, as classes often alternate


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


def gram_pays(columns: Matrix) -> bool:
    most = min(GRAM_COLUMNS, columns.n_columns / GRAM_ROWS_PER_COLUMN)
    return columns.indptr is None and 0 < columns.n_rows <= most


def prunes(problem: Problem) -> bool:
    """Whether Newton's method works on a float32 copy of the rows, with a pruned Hessian."""
    design, shape = problem.design, problem.design.shape
    if not (shape.dense and shape.softmax and problem.penalty.ridge and shape.n_columns):
        return False
    if not isinstance(design, MemoryDesign):
        return False
    cost = problem.C * np.add(*design.label_weights).max()
    return max(design.block.matrix.norms.max(), cost**2, cost**-2) < LARGEST_NORM


def pruning_pays(density: float, n_columns: int) -> bool:
    return density * (PRUNED_CELL_COST + PRUNED_CELL_OVERHEAD / n_columns) < 1


def turning_pays(shape: Shape) -> bool:
    most = min(TURNED_COLUMNS_PER_CLASS * shape.n_lanes, shape.n_rows / TURNED_ROWS_PER_COLUMN)
    return shape.n_columns <= most


def is_tiny(problem: Problem) -> bool:
    """Whether it is one plain lane, and so small that Python would take most of each step."""
    shape, plain = problem.design.shape, isinstance(problem.design, MemoryDesign)
    plain = plain and shape.n_lanes == 1 and problem.penalty.ridge > 0 and shape.n_columns > 0
    return plain and shape.nnz**2 / shape.n_rows + shape.n_columns**3 / 3 + shape.work <= TINY_STEP


def is_small(problem: Problem) -> bool:
    """Whether solving to rounding costs too little to be worth asking `tol`."""
    shape = problem.design.shape
    few = shape.nnz + (shape.n_rows + shape.n_columns) * shape.n_lanes <= SMALL_DATA
    return (few and shape.work <= SMALL_STEP) or cholesky_step(problem) + shape.work <= SMALL_STEP
