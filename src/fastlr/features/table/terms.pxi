# The terms that are made from a row's fields: smooth effects, and the grids of pairs.

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t

import numpy as np


cpdef enum:
    GRID, TENTS, RAMPS


cdef struct Axis:
    int32_t position, first, size  # of a field: its entry in a row, its first column, its cells
    int32_t steps  # a rank's intervals; 0 for a category


cdef struct Row:
    int32_t* indices
    float* values
    Py_ssize_t length


cdef struct Place:
    int32_t cell  # the one at or below the row
    float share  # of the way to the next


cdef inline Place locate(const Axis* axis, const Row* row) noexcept nogil:
    """A rank's cells are its knots, and then one for a missing value."""
    cdef int32_t cell = row.indices[axis.position] - axis.first
    cdef double along, slack = 2e-8 * axis.steps  # float32's rounding of a rank
    if not axis.steps:
        return Place(min(max(cell, 0), axis.size - 1), 0)
    if cell or not -1 <= row.values[axis.position] <= 1:
        return Place(axis.steps + 1, 0)
    along = (<double>row.values[axis.position] + 1) * 0.5 * axis.steps
    cell = <int32_t>(along + slack)  # a value on a knot, but for rounding, has one entry
    return Place(cell, <float>(along - cell) if along - cell > slack and cell < axis.steps else 0)


cdef inline void put(Row* row, int32_t column, float value) noexcept nogil:
    """There is always room for one entry more than is kept."""
    row.indices[row.length], row.values[row.length] = column, value
    row.length += value != 0


@cython.final
cdef class Term:
    """Columns that depend on one axis or two, each `(position, first, size, steps)`.

    GRID interpolates between the cells of the axes: all of them, or those in `cells`. TENTS has a
    tent on all the ranks, on each half, each quarter and so on. RAMPS has one for each interval.
    """

    cdef readonly int32_t size, most_entries, reach
    cdef int shape
    cdef Axis left, right
    cdef KeyTable table

    def __cinit__(self, int shape, left, right=None, const int64_t[::1] cells=None):
        cdef Py_ssize_t i
        self.shape, self.left = shape, as_axis(left)
        self.right = as_axis(right or (*left[:2], 1, 0))
        self.reach = max(self.left.position, self.right.position) + 1
        if <int64_t>self.left.size * self.right.size > INT32_MAX:
            raise ValueError("a pair has more cells than 32-bit indices can number")
        self.size, self.most_entries = self.left.size * self.right.size, 4
        if shape != GRID:
            if not self.left.steps or (shape == TENTS and self.left.steps & (self.left.steps - 1)):
                raise ValueError("a smooth term has the wrong number of intervals")
            self.size = self.left.steps - (shape == TENTS)
            self.most_entries = int(self.size).bit_length() if shape == TENTS else self.size
            return
        self.most_entries = (1 + (self.left.steps > 0)) * (1 + (self.right.steps > 0))
        if cells is not None:
            self.size, self.table = cells.shape[0], KeyTable()
            self.table.allocate(self.size)
            for i in range(self.size):
                self.table.find(cells[i])[0] = Entry(cells[i], i + 1)

    cdef inline void add_cell(
        self, Row* row, int32_t first, int32_t cell, float value
    ) noexcept nogil:
        if self.table is not None:
            cell = <int32_t>self.table.find(cell).value - 1
            value = value if cell >= 0 else 0
        put(row, first + cell, value)

    cdef void add(self, Row* row, int32_t first) noexcept nogil:
        cdef Place a = locate(&self.left, row), b
        cdef int32_t cell, width, count = 1
        cdef float height = 1, along
        if self.shape == GRID:
            b = locate(&self.right, row)
            cell = a.cell * self.right.size + b.cell
            self.add_cell(row, first, cell, (1 - a.share) * (1 - b.share))
            if self.right.steps:
                self.add_cell(row, first, cell + 1, (1 - a.share) * b.share)
            if self.left.steps:
                self.add_cell(row, first, cell + self.right.size, a.share * (1 - b.share))
            if self.left.steps and self.right.steps:
                self.add_cell(row, first, cell + self.right.size + 1, a.share * b.share)
        elif a.cell > self.left.steps:
            return
        elif self.shape == RAMPS:
            for cell in range(a.cell):
                put(row, first + cell, 1)
            put(row, first + a.cell, a.share)
        else:
            width = self.left.steps
            while width > 1:
                along = ((a.cell & (width - 1)) + a.share) / width
                put(row, first + count - 1 + a.cell // width, height * 2 * min(along, 1 - along))
                width, count, height = width // 2, 2 * count, height * <float>sqrt(0.5)


cdef Axis as_axis(numbers) except *:
    position, first, size, steps = numbers
    if min(position, first, size - 1, steps) < 0 or (steps and size != steps + 2):
        raise ValueError("a term's axis is not a field's")
    return Axis(position, first, size, steps)


cdef class Expansion:
    """Adds the terms' columns, in order, after a matrix's own."""

    cdef tuple terms
    cdef size_t[::1] addresses  # of the terms, to reach them without the GIL
    cdef readonly int64_t size, most_entries
    cdef int32_t reach

    def __cinit__(self, terms):
        cdef Term term
        cdef Py_ssize_t t
        self.terms = tuple(terms)
        self.addresses = np.empty(len(self.terms), np.uintp)
        for t, term in enumerate(self.terms):
            if term is None:
                raise ValueError("a term is missing")
            self.addresses[t] = <size_t><PyObject*>term
            self.size += term.size
            self.most_entries += term.most_entries
            self.reach = max(self.reach, term.reach)

    def expand(
        self,
        const int64_t[::1] indptr,
        const int32_t[::1] indices,
        const float[::1] values,
        int32_t n_columns,
    ):
        """The three arrays of the wider rows."""
        cdef Py_ssize_t i, k, t, n_rows = indptr.shape[0] - 1
        cdef Py_ssize_t n_entries = min(indices.shape[0], values.shape[0])
        cdef int32_t first
        cdef Row row
        if n_columns + self.size > INT32_MAX:
            raise ValueError("the table has more features than 32-bit indices can number")
        for i in range(n_rows):
            if not 0 <= indptr[i] <= indptr[i + 1] - self.reach <= n_entries - self.reach:
                raise ValueError("a row lies outside the matrix")
        room = indptr[n_rows] - indptr[0] + n_rows * self.most_entries + 1
        arrays = np.zeros(n_rows + 1, np.int64), np.empty(room, "i4"), np.empty(room, "f4")
        cdef int64_t[::1] ends = arrays[0]
        cdef int32_t[::1] new_indices = arrays[1]
        cdef float[::1] new_values = arrays[2]
        with nogil:
            for i in range(n_rows):
                row = Row(&new_indices[ends[i]], &new_values[ends[i]], indptr[i + 1] - indptr[i])
                for k in range(row.length):
                    row.indices[k], row.values[k] = indices[indptr[i] + k], values[indptr[i] + k]
                first = n_columns
                for t in range(self.addresses.shape[0]):
                    (<Term><PyObject*>self.addresses[t]).add(&row, first)
                    first += (<Term><PyObject*>self.addresses[t]).size
                ends[i + 1] = ends[i] + row.length
        return arrays[0], arrays[1][: ends[n_rows]], arrays[2][: ends[n_rows]]
