"""The table featuriser's inner loops: category keys, the rule of each field, and whole rows.

Saved models depend on every key and hash here, so none of them may change.
"""

from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport INFINITY, fabs, floor
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import numpy as np

ctypedef fused offset_t:
    int32_t
    int64_t

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL
cdef uint64_t NO_KEY = 0x8C5F1E2D4B3A6977ULL
MISSING_KEY = NO_KEY


cdef inline uint64_t mix(uint64_t h) noexcept nogil:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    h = (h ^ (h >> 30)) * 0xBF58476D1CE4E5B9ULL
    h = (h ^ (h >> 27)) * 0x94D049BB133111EBULL
    return h ^ (h >> 31)


cdef inline uint64_t hash_bytes(const uint8_t* text, Py_ssize_t n) noexcept nogil:
    cdef uint64_t word, h = GOLDEN * <uint64_t>n
    while n > 8:
        memcpy(&word, text, 8)
        h = mix(h ^ word)
        text += 8
        n -= 8
    word = 0
    while n:
        n -= 1
        word = word << 8 | text[n]
    return mix(h ^ word)


cdef inline Py_ssize_t skip_digits(const uint8_t* text, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    while i < n and c'0' <= text[i] <= c'9':
        i += 1
    return i


cdef inline bint spells(const uint8_t* text, const char* word, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if text[i] | 0x20 != word[i]:
            return False
    return True


cdef inline uint64_t numeral_key(
    const uint8_t* text, Py_ssize_t n, bint numeric, bint* padded
) noexcept nogil:
    """The key of text that may be a decimal. An int64 is its own key, so that no two IDs merge."""
    cdef bint negative = text[0] == c'-'
    cdef Py_ssize_t i, digits = negative or text[0] == c'+'
    cdef Py_ssize_t start = digits, point = skip_digits(text, digits, n), end = point
    cdef uint64_t whole = 0
    if point < n and text[point] == c'.':
        end = skip_digits(text, point + 1, n)
    if end < n or n - digits == (point < n):
        return hash_bytes(text, n)
    while start < point and text[start] == c'0':
        start += 1
    while end > point and text[end - 1] <= c'0':  # trailing zeros, and then the point
        end -= 1
    if text[0] == c'+' or start - digits != (start == point) or point < end < n:
        padded[0] = True
        if not numeric:
            return hash_bytes(text, n)
    if end == point and point - start <= 19:
        for i in range(start, point):
            whole = 10 * whole + (text[i] - c'0')
        if whole <= <uint64_t>INT64_MAX + negative:
            return 0 - whole if negative else whole
    return hash_bytes(text + start, end - start) + negative


cdef inline uint64_t key_of(
    const uint8_t* text, Py_ssize_t n, bint numeric, bint* padded
) noexcept nogil:
    while n and text[n - 1] <= c' ':
        n -= 1
    if n == 0:
        return NO_KEY
    while text[0] <= c' ':
        text += 1
        n -= 1
    if text[0] <= c'9':
        return numeral_key(text, n, numeric, padded)
    if (n == 4 and spells(text, "true", 4)) or (n == 5 and spells(text, "false", 5)):
        return n == 4
    return hash_bytes(text, n)


def text_key(str text not None, bint numeric):
    cdef Py_ssize_t n
    cdef bint padded
    cdef const char* utf8 = PyUnicode_AsUTF8AndSize(text, &n)
    return key_of(<const uint8_t*>utf8, n, numeric, &padded)


def text_keys(
    const offset_t[::1] offsets, const uint8_t[::1] utf8, bint numeric, uint64_t[::1] out
):
    cdef Py_ssize_t i
    cdef bint padded = False
    if offsets.shape[0] != out.shape[0] + 1:
        raise ValueError("there must be one key to a text")
    with nogil:
        for i in range(out.shape[0]):
            if not 0 <= offsets[i] <= offsets[i + 1] <= utf8.shape[0]:
                with gil:
                    raise ValueError("a column of strings has offsets outside its text")
            out[i] = key_of(&utf8[offsets[i]], offsets[i + 1] - offsets[i], numeric, &padded)
    return padded


cdef struct Entry:
    uint64_t key
    int64_t value  # 0 marks a free entry


cdef class KeyTable:
    """An open-address table, never more than half full."""

    cdef object memory
    cdef Entry* entries
    cdef uint64_t mask

    def __cinit__(self, *args):
        self.allocate(0)

    cdef int allocate(self, uint64_t n_keys) except -1:
        # Small tables are kept nearly empty, which spares lookups a mispredicted second probe.
        cdef uint64_t size = 16
        while size < 2 * n_keys or size < min(16 * n_keys, 2048):
            size *= 2
        cdef uint64_t[::1] words = np.zeros(2 * size, np.uint64)
        self.memory, self.entries, self.mask = words, <Entry*>&words[0], size - 1
        return 0

    cdef inline Entry* find(self, uint64_t key) noexcept nogil:
        cdef uint64_t i = mix(key) & self.mask
        while self.entries[i].key != key and self.entries[i].value:
            i = (i + 1) & self.mask
        return self.entries + i


cdef class Tally(KeyTable):
    cdef readonly uint64_t distinct

    cdef int grow(self) except -1:
        cdef Entry* old = self.entries
        cdef uint64_t i, size = self.mask + 1
        _kept = self.memory
        self.allocate(2 * size)
        with nogil:
            for i in range(size):
                if old[i].value:
                    self.find(old[i].key)[0] = old[i]
        return 0

    def add(self, const uint64_t[::1] keys):
        cdef Py_ssize_t i, found = 0
        cdef Entry* entry
        positions = np.empty(keys.shape[0], np.int64)
        cdef int64_t[::1] second = positions
        with nogil:
            for i in range(keys.shape[0]):
                if keys[i] == NO_KEY:
                    continue
                entry = self.find(keys[i])
                if entry.value >= 2:
                    continue
                entry.key = keys[i]
                entry.value += 1
                if entry.value == 2:
                    second[found] = i
                    found += 1
                    continue
                self.distinct += 1
                if 2 * self.distinct > self.mask:
                    with gil:
                        self.grow()
        return positions[:found]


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

    def __cinit__(self, *args):
        self.size, self.source, self.left, self.right = 1, 0, -1, -1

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

    cdef int read(self, source) except -1:
        if isinstance(source, tuple):
            self.left, self.right = source
        else:
            self.source = source
        if np.min(source) < 0:
            raise ValueError("a field's source is negative")
        return 0


cdef inline float bounded(double x) noexcept nogil:
    return <float>min(max(x, -1e30), 1e30)  # float32 must not overflow


cdef class Scaled(Rule):
    cdef double mean, scale, low, high

    def __init__(self, source, mean, scale, low, high):
        self.read(source)
        self.mean, self.scale, self.low, self.high = mean, scale, low, high

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const double* numbers = self.numbers(tile)
        cdef double x, factor = 1 / self.scale
        cdef Py_ssize_t i
        for i in range(tile.rows):
            x = numbers[i]
            x = self.high if x == INFINITY else x
            x = self.low if x == -INFINITY else x
            x = self.mean if x != x else x
            values[i] = bounded((x - self.mean) * factor)


cdef class Missing(Rule):
    def __init__(self, source):
        self.read(source)

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const double* numbers = self.numbers(tile)
        cdef Py_ssize_t i
        for i in range(tile.rows):
            values[i] = numbers[i] != numbers[i]


cdef class Product(Rule):
    def __init__(self, left, right):
        self.read((left, right))

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef const float* left = tile.values + self.left * TILE
        cdef const float* right = tile.values + self.right * TILE
        cdef Py_ssize_t i
        for i in range(tile.rows):
            values[i] = bounded(<double>left[i] * right[i])


cdef class Bins(Rule):
    cdef const double[::1] edges

    def __init__(self, source, edges):
        self.read(source)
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


cdef inline int32_t month_of(int64_t days) noexcept nogil:
    """0 for January. The calendar repeats every 400 years, here counted from a 1 March."""
    cdef int64_t day = ((days + 719468) % 146097 + 146097) % 146097
    cdef int64_t year = (day - day // 1460 + day // 36524 - day // 146096) // 365
    day -= 365 * year + year // 4 - year // 100
    return <int32_t>(((5 * day + 2) // 153 + 2) % 12)


cdef class Clock(Rule):
    def __init__(self, source, period):
        self.read(source)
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
    cdef KeyTable table

    def __cinit__(self, source, const uint64_t[::1] keys not None):
        cdef Py_ssize_t i
        cdef Entry* entry
        self.read(source)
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


cdef class Hashed(Rule):
    cdef uint64_t salt

    def __init__(self, source, uint64_t salt, int32_t size):
        if size < 1:
            raise ValueError("a hashed field needs at least one column")
        self.read(source)
        self.salt, self.size = mix(salt + GOLDEN), size

    cdef void fill(self, const Tile* tile, int32_t* codes, float* values) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(tile.rows):
            codes[i] = (mix(self.key(tile, i) ^ self.salt) >> 32) * <uint64_t>self.size >> 32


cdef class Plan:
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
        cdef Py_ssize_t i, row = 0, rows = starts.shape[0], width = len(self.rules)
        if inputs.shape[0] != self.n_inputs or inputs.shape[1] != rows:
            raise ValueError("the inputs do not have the plan's shape")
        for i in range(rows):
            if not 0 <= starts[i] <= min(indices.shape[0], values.shape[0]) - width:
                raise ValueError("a row lies outside the matrix")
        cdef int32_t[::1] tile_codes = np.empty(width * TILE, np.int32)
        cdef float[::1] tile_values = np.empty(width * TILE, np.float32)
        cdef Tile tile = Tile(0, NULL, rows, &tile_codes[0], &tile_values[0])
        with nogil:
            while row < rows:
                tile.rows, tile.inputs = min(TILE, rows - row), &inputs[0, row]
                self.fill(&tile)
                for i in range(tile.rows):
                    self.write(&tile, i, &indices[starts[row + i]], &values[starts[row + i]])
                row += TILE

    cdef void fill(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t f, i
        for f in range(self.firsts.shape[0]):
            for i in range(f * TILE, f * TILE + tile.rows):
                tile.codes[i], tile.values[i] = 0, 1
            (<Rule><PyObject*>self.addresses[f]).fill(
                tile, tile.codes + f * TILE, tile.values + f * TILE
            )

    cdef void write(self, Tile* tile, Py_ssize_t i, int32_t* indices, float* values) noexcept nogil:
        cdef Py_ssize_t f
        for f in range(self.firsts.shape[0]):
            indices[f] = self.firsts[f] + tile.codes[f * TILE + i]
            values[f] = tile.values[f * TILE + i]


def copy_rows(part, int32_t shift, int64_t[::1] ends, int32_t[::1] indices, float[::1] values):
    cdef const int64_t[::1] indptr = part.indptr
    cdef const int32_t[::1] part_indices = part.indices
    cdef const float[::1] part_values = part.values
    cdef Py_ssize_t i, k, room = min(indices.shape[0], values.shape[0])
    check_rows(indptr, min(part_indices.shape[0], part_values.shape[0]))
    if indptr.shape[0] != ends.shape[0] + 1:
        raise ValueError("the parts of a matrix differ in rows")
    with nogil:
        for i in range(ends.shape[0]):
            if not 0 <= ends[i] <= room - (indptr[i + 1] - indptr[i]):
                with gil:
                    raise ValueError("a row lies outside the matrix")
            for k in range(indptr[i], indptr[i + 1]):
                indices[ends[i]], values[ends[i]] = part_indices[k] + shift, part_values[k]
                ends[i] += 1


def sum_repeats(
    int64_t[::1] indptr, int32_t[::1] indices, float[::1] values, int32_t first, int32_t size
):
    cdef Py_ssize_t i, k, start, stop = 0, kept = 0
    cdef int64_t earlier
    # The last place of each column, by its low bits: a row's few columns seldom share them.
    cdef int64_t[::1] places = np.full(1024, -1, np.int64)
    check_rows(indptr, min(indices.shape[0], values.shape[0]))
    with nogil:
        for i in range(indptr.shape[0] - 1):
            start, stop = stop, indptr[i + 1]
            for k in range(start, stop):
                if first <= indices[k] < <int64_t>first + size:
                    earlier = places[indices[k] & 1023]
                    while earlier >= indptr[i] and indices[earlier] != indices[k]:
                        earlier -= 1
                    if earlier >= indptr[i]:
                        values[earlier] += values[k]
                        continue
                    places[indices[k] & 1023] = kept
                indices[kept], values[kept] = indices[k], values[k]
                kept += 1
            indptr[i + 1] = kept


def multiply(matrix, const double[:, ::1] weights, double[:, ::1] out):
    cdef const int64_t[::1] indptr = matrix.indptr
    cdef const int32_t[::1] indices = matrix.indices
    cdef const float[::1] values = matrix.values
    cdef Py_ssize_t i, k, lane, lanes = weights.shape[1], last = weights.shape[0] - 1
    check_rows(indptr, min(indices.shape[0], values.shape[0]))
    if last < 0 or out.shape[0] != indptr.shape[0] - 1 or out.shape[1] != lanes:
        raise ValueError("the margins do not have the shape of rows × lanes")
    with nogil:
        for i in range(out.shape[0]):
            for lane in range(lanes):
                out[i, lane] = weights[last, lane]
            for k in range(indptr[i], indptr[i + 1]):
                if not 0 <= indices[k] < last:
                    with gil:
                        raise ValueError("a feature has no weight")
                for lane in range(lanes):
                    out[i, lane] += values[k] * weights[indices[k], lane]


cdef int check_rows(const int64_t[::1] indptr, Py_ssize_t n_entries) except -1:
    cdef Py_ssize_t i
    for i in range(indptr.shape[0]):
        if not (indptr[i - 1] if i else 0) <= indptr[i] <= (n_entries if i else 0):
            raise ValueError("a row lies outside the matrix")
    return 0
