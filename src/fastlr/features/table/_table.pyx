"""The table featuriser's inner loops: category keys, the rule of each field, terms and pairs."""

from libc.stdint cimport int32_t, int64_t

import numpy as np

include "keys.pxi"
include "rules.pxi"
include "terms.pxi"
include "pairs.pxi"


def sum_repeats(
    int64_t[::1] indptr, int32_t[::1] indices, float[::1] values, int32_t first, int32_t size
):
    """Merge, in place, a row's entries that share one of the `size` columns from `first`."""
    cdef Py_ssize_t i, k, start, stop = 0, kept = 0
    cdef int64_t earlier
    # The last place of each column, by its low bits: a row's few columns seldom share them.
    cdef int64_t[::1] places = np.full(1024, -1, np.int64)
    if indptr[0] or (np.diff(indptr, append=min(len(indices), len(values))) < 0).any():
        raise ValueError("a row lies outside the matrix")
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
