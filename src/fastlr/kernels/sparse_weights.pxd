# A `SparseWeights` as kernels see it.

from libc.stdint cimport int32_t

from fastlr.kernels.rows cimport address, prefetch


cdef struct SparseWeights:
    const int32_t* starts
    const int32_t* lanes
    const float* values
    const double* intercepts
    Py_ssize_t n_lanes


cdef inline SparseWeights open_weights(weights) except *:
    """The caller keeps `weights` alive."""
    return SparseWeights(
        starts=<const int32_t*> address(weights.starts),
        lanes=<const int32_t*> address(weights.lanes),
        values=<const float*> address(weights.values),
        intercepts=<const double*> address(weights.intercepts),
        n_lanes=len(weights.intercepts),
    )


cdef inline void expect_feature(SparseWeights weights, int32_t feature) noexcept nogil:
    prefetch(weights.lanes + weights.starts[feature])
    prefetch(weights.values + weights.starts[feature])


cdef inline void add_feature(
    SparseWeights weights, int32_t feature, double value, double* margins
) noexcept nogil:
    cdef Py_ssize_t k, start = weights.starts[feature], count = weights.starts[feature + 1] - start
    cdef const float* values = weights.values + start
    if count == weights.n_lanes:  # this loop runs in SIMD registers
        for k in range(count):
            margins[k] += value * values[k]
    else:
        for k in range(count):
            margins[weights.lanes[start + k]] += value * values[k]
