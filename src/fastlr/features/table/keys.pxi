# Categories as 64-bit keys, and tables of those. Saved models depend on every key.

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint64_t

from fastlr.kernels.bytes cimport load, mix

import numpy as np


cdef extern from "Python.h":
    int PyOS_strnicmp(const char*, const char*, Py_ssize_t) nogil

ctypedef fused offset_t:
    int32_t
    int64_t

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL
cdef uint64_t NO_KEY = 0x8C5F1E2D4B3A6977ULL
MISSING_KEY = NO_KEY


cdef inline uint64_t hash_bytes(const uint8_t* text, Py_ssize_t n) noexcept nogil:
    """Unlike `hash_padded`, it reads nothing past the end: these bytes are Arrow's."""
    cdef uint64_t word, h = GOLDEN * <uint64_t>n
    while n > 8:
        h = mix(h ^ load(text))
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
    if n in (4, 5) and not PyOS_strnicmp(<const char*>text, "true" if n == 4 else "false", n):
        return n == 4
    return hash_bytes(text, n)


def text_key(str text not None, bint numeric):
    """A category's 64-bit key, ignoring the spaces around it. Blank text has MISSING_KEY.

    `7` and `7.0` have the key 7, and `true` and `false` 1 and 0. A padded numeral (`007`, `+7`,
    `2.50`) has its number's key only if `numeric`.
    """
    cdef bint padded
    cdef bytes utf8 = text.encode("utf-8", "replace")
    return key_of(utf8, len(utf8), numeric, &padded)


def text_keys(
    const offset_t[::1] offsets, const uint8_t[::1] utf8, bint numeric, uint64_t[::1] out
):
    """`text_key` of each of Arrow's strings. True if any is a padded numeral."""
    cdef Py_ssize_t i
    cdef bint padded = False
    if offsets.shape[0] != out.shape[0] + 1:
        raise ValueError("there must be one key to a text")
    with nogil:
        for i in range(out.shape[0]):
            if not 0 <= offsets[i] <= offsets[i + 1] <= utf8.shape[0]:
                with gil:
                    raise ValueError("a column of strings has offsets outside its text")
            with cython.boundscheck(False):  # the address of what may be empty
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
        while size < 2 * n_keys or size < min(16 * n_keys, 2048ULL):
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
    """Counts keys, other than MISSING_KEY, as far as two. For one thread at a time."""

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

    def add(self, const uint64_t[::1] keys, const int64_t[::1] repeats=None):
        """The positions at which a key's count reaches two. A row counts `repeats` times."""
        if repeats is not None and repeats.shape[0] != keys.shape[0]:
            raise ValueError("there must be one count to a key")
        cdef Py_ssize_t i, found = 0
        cdef Entry* entry
        positions = np.empty(keys.shape[0], np.int64)
        cdef int64_t[::1] second = positions
        with nogil:
            for i in range(keys.shape[0]):
                if keys[i] == NO_KEY or (repeats is not None and repeats[i] < 1):
                    continue
                entry = self.find(keys[i])
                if entry.value >= 2:
                    continue
                self.distinct += entry.value == 0
                entry[0] = Entry(keys[i], entry.value + (1 if repeats is None else repeats[i]))
                second[found] = i
                found += entry.value >= 2
                if 2 * self.distinct > self.mask:
                    with gil:
                        self.grow()
        return positions[:found]
