"""The table featuriser's inner loops: category keys, the rule of each field, and whole rows."""

from libc.stdint cimport int32_t, int64_t

import numpy as np

include "keys.pxi"
include "rules.pxi"


def copy_rows(part, int32_t shift, int64_t[::1] ends, int32_t[::1] indices, float[::1] values):
    """Append each row of `part`, `shift` columns along, at `ends[row]`, which is advanced."""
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
    """Merge, in place, a row's entries that share one of the `size` columns from `first`."""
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


cdef int check_rows(const int64_t[::1] indptr, Py_ssize_t n_entries) except -1:
    cdef Py_ssize_t i
    for i in range(indptr.shape[0]):
        if not (indptr[i - 1] if i else 0) <= indptr[i] <= (n_entries if i else 0):
            raise ValueError("a row lies outside the matrix")
    return 0
