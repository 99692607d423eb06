# The rule of each kind of field, and the plan that applies them all to rows.

from cpython.ref cimport PyObject
from libc.math cimport INFINITY, fabs, floor
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t

import numpy as np


cdef enum:
    TILE = 64  # rows encoded together: enough to spread each rule's set-up, few enough for cache


cdef struct Tile:
    Py_ssize_t rows
    const uint64_t* inputs  # of column c at inputs + c * stride: keys, or the bits of doubles
    Py_ssize_t stride
    int32_t* codes  # of field f at codes + f * TILE, counted from the field's first column
    float* values  # likewise


cdef class Rule:
    """How one field fills its one entry of a row, from an input column or two earlier fields."""

    cdef readonly int32_t size
    cdef Py_ssize_t source, left, right

    def __cinit__(self, source, *args):
        if np.min(source) < 0:
            raise ValueError("a field's source is negative")
        self.size, self.left, self.right = 1, -1, -1
        if isinstance(source, tuple):
            self.left, self.right = source
        else:
            self.source = source

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        """Overwrite `codes`, which start as 0, or `values`, which start as 1."""

    cdef inline const double* numbers(self, const Tile* tile) noexcept nogil:
        return <const double*>(tile.inputs + self.source * tile.stride)

    cdef inline uint64_t key(self, const Tile* tile, Py_ssize_t i) noexcept nogil:
        if self.left < 0:
            return tile.inputs[self.source * tile.stride + i]
        return (
            <uint64_t>tile.codes[self.left * TILE + i] << 32
            | <uint64_t>tile.codes[self.right * TILE + i]
        )


cdef inline float bounded(double x) noexcept nogil:
    return <float>min(max(x, -1e30), 1e30)  # float32 must not overflow


cdef class Scaled(Rule):
    """`(x - mean) / scale`: 0 if missing, and as for `low` or `high` if infinite or `clipped`."""

    cdef double mean, scale, low, high, floor, ceiling

    def __init__(self, source, mean, scale, low, high, clipped=False):
        self.mean, self.scale, self.low, self.high = mean, scale, low, high
        self.floor, self.ceiling = (low, high) if clipped else (-INFINITY, INFINITY)

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const double* numbers = self.numbers(tile)
        cdef double x, factor = 1 / self.scale
        cdef Py_ssize_t i
        for i in range(tile.rows):
            x = numbers[i]
            x = self.high if x >= self.ceiling else x
            x = self.low if x <= self.floor else x
            x = self.mean if x != x else x
            values[i] = bounded((x - self.mean) * factor)


cdef class Missing(Rule):
    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const double* numbers = self.numbers(tile)
        cdef Py_ssize_t i
        for i in range(tile.rows):
            values[i] = numbers[i] != numbers[i]


cdef class Product(Rule):
    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const float* left = tile.values + self.left * TILE
        cdef const float* right = tile.values + self.right * TILE
        cdef Py_ssize_t i
        for i in range(tile.rows):
            values[i] = bounded(<double>left[i] * right[i])


cdef class Bins(Rule):
    """The number of edges at or below x; the last code is for a missing value."""

    cdef const double[::1] edges

    def __init__(self, source, edges):
        # Padding to one less than a power of two lets the search run without branches.
        padding = np.full(2 ** len(edges).bit_length() - len(edges), np.nan)
        self.edges = np.concatenate([edges, padding])
        self.size = len(edges) + 2

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const double* numbers = self.numbers(tile)
        cdef const double* edges = &self.edges[0]
        cdef Py_ssize_t i
        cdef int32_t step = <int32_t>(self.edges.shape[0] // 2)
        while step:
            for i in range(tile.rows):
                codes[i] += step * (edges[codes[i] + step - 1] <= numbers[i])
            step //= 2
        for i in range(tile.rows):
            if numbers[i] != numbers[i]:
                codes[i] = self.size - 1


cdef class Ranked(Rule):
    """Interpolates `heights` between rising `knots`. A missing value has the second code, and 2."""

    cdef const double[::1] knots, heights

    def __init__(self, source, knots, heights):
        if not 0 < len(knots) == len(heights):
            raise ValueError("there must be one height to a knot")
        self.knots, self.heights, self.size = knots, heights, 2

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const double* numbers = self.numbers(tile)
        cdef const double* knots = &self.knots[0]
        cdef const double* heights = &self.heights[0]
        cdef Py_ssize_t i, k, span = self.knots.shape[0], last = span - 1
        cdef double share
        while span > 1:
            for i in range(tile.rows):
                codes[i] += span // 2 * (knots[codes[i] + span // 2] <= numbers[i])
            span -= span // 2
        for i in range(tile.rows):
            k, codes[i] = codes[i], numbers[i] != numbers[i]
            values[i] = 2 if codes[i] else <float>heights[k]
            if k < last and numbers[i] > knots[k]:
                share = (numbers[i] - knots[k]) / (knots[k + 1] - knots[k])
                values[i] = <float>(heights[k] + share * (heights[k + 1] - heights[k]))


cdef inline int32_t month_of(int64_t days) noexcept nogil:
    """0 for January. The calendar repeats every 400 years, here counted from a 1 March."""
    cdef int64_t day = ((days + 719468) % 146097 + 146097) % 146097
    cdef int64_t year = (day - day // 1460 + day // 36524 - day // 146096) // 365
    day -= 365 * year + year // 4 - year // 100
    return <int32_t>(((5 * day + 2) // 153 + 2) % 12)


cdef class Clock(Rule):
    """The hour (period 24), weekday (7) or month (12) of seconds since 1970; then missing."""

    def __init__(self, source, period):
        self.size = {24: 25, 7: 8, 12: 13}[period]

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const double* seconds = self.numbers(tile)
        cdef int32_t period = self.size - 1
        cdef int64_t days
        cdef Py_ssize_t i
        for i in range(tile.rows):
            if not fabs(seconds[i]) < 1e15:  # missing, or too far off to be a date
                codes[i] = period
                continue
            days = <int64_t>floor(seconds[i] / 86400)
            if period == 24:
                codes[i] = (<int64_t>floor(seconds[i]) - 86400 * days) // 3600
            elif period == 7:
                codes[i] = (days % 7 + 10) % 7  # day 0 was a Thursday
            else:
                codes[i] = month_of(days)


cdef class Levels(Rule):
    """The position of the key among `keys`; the last code is for any other."""

    cdef KeyTable table

    def __cinit__(self, source, const uint64_t[::1] keys not None):
        cdef Py_ssize_t i
        cdef Entry* entry
        self.size = int(keys.shape[0]) + 1
        self.table = KeyTable()
        self.table.allocate(keys.shape[0])
        for i in range(keys.shape[0]):
            entry = self.table.find(keys[i])
            if entry.value:
                raise ValueError("a field has the same level twice")
            entry[0] = Entry(keys[i], i + 1)

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef int64_t value
        cdef Py_ssize_t i
        for i in range(tile.rows):
            value = self.table.find(self.key(tile, i)).value
            codes[i] = <int32_t>(value if value else self.size) - 1


cdef class Values(Levels):
    """The `Levels` of a number's bits, and one more code for a missing value."""

    def __cinit__(self, *args):
        self.size += 1

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const double* numbers = self.numbers(tile)
        cdef Py_ssize_t i
        Levels.fill(self, tile, codes, values)
        for i in range(tile.rows):
            codes[i] -= codes[i] == self.size - 1 and numbers[i] == numbers[i]


cdef class Hashed(Rule):
    cdef uint64_t salt

    def __init__(self, source, uint64_t salt, int32_t size):
        if size < 1:
            raise ValueError("a hashed field needs at least one column")
        self.salt, self.size = mix(salt + GOLDEN), size

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(tile.rows):
            codes[i] = (mix(self.key(tile, i) ^ self.salt) >> 32) * <uint64_t>self.size >> 32


cdef class Plan:
    """Rules in order, each with the first column of its field."""

    cdef tuple rules
    cdef size_t[::1] addresses  # of the rules, to reach them without the GIL
    cdef const int32_t[::1] firsts
    cdef Py_ssize_t n_inputs

    def __cinit__(self, rules, firsts, Py_ssize_t n_inputs):
        cdef Rule rule
        cdef Py_ssize_t f
        self.rules, self.n_inputs = tuple(rules), n_inputs
        self.addresses = np.empty(len(self.rules), np.uintp)
        for f, (rule, first) in enumerate(zip(self.rules, firsts, strict=True)):
            if rule is None or rule.source >= n_inputs or max(rule.left, rule.right) >= f:
                raise ValueError("a field reads from one that does not come before it")
            if not 0 <= first <= INT32_MAX - rule.size:
                raise ValueError("the table has more features than 32-bit indices can number")
            self.addresses[f] = <size_t><PyObject*>rule
        self.firsts = np.array(firsts, np.int32)

    def encode(
        self,
        const uint64_t[:, ::1] inputs,
        const int64_t[::1] starts,
        int32_t[::1] indices,
        float[::1] values,
    ):
        """Write one entry a rule for each row, from `starts[row]`. `inputs` is columns × rows."""
        cdef Py_ssize_t f, i, row = 0, rows = starts.shape[0], width = len(self.rules)
        if inputs.shape[0] != self.n_inputs or inputs.shape[1] != rows:
            raise ValueError("the inputs do not have the plan's shape")
        for i in range(rows):
            if not 0 <= starts[i] <= min(indices.shape[0], values.shape[0]) - width:
                raise ValueError("a row lies outside the matrix")
        if not width:
            return
        cdef int32_t[::1] tile_codes = np.empty(width * TILE, np.int32)
        cdef float[::1] tile_values = np.empty(width * TILE, np.float32)
        cdef Tile tile = Tile(0, NULL, rows, &tile_codes[0], &tile_values[0])
        with nogil:
            while row < rows:
                tile.rows, tile.inputs = min(TILE, rows - row), &inputs[0, row]
                self.fill(&tile)
                for i in range(tile.rows):
                    for f in range(width):
                        indices[starts[row + i] + f] = self.firsts[f] + tile.codes[f * TILE + i]
                        values[starts[row + i] + f] = tile.values[f * TILE + i]
                row += TILE

    cdef void fill(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t f, i
        for f in range(self.firsts.shape[0]):
            for i in range(f * TILE, f * TILE + tile.rows):
                tile.codes[i], tile.values[i] = 0, 1
            (<Rule><PyObject*>self.addresses[f]).fill(
                tile, tile.codes + f * TILE, tile.values + f * TILE
            )
