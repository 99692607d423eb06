# exp and log1p without branches or library calls, so that loops over them vectorise.
# Both are good to a few units in the last place.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline double exp_negative(double x) noexcept nogil:
    """exp(x) for x <= 0. Below -708 it stays at exp(-708), the edge of the normal range."""
    cdef double rounder = 6755399441055744.0  # adding 1.5 * 2**52 leaves an integer in the low bits
    cdef double clamped = -708.0 if x < -708.0 else x
    cdef double shifted = clamped * 1.4426950408889634 + rounder
    cdef double k = shifted - rounder
    cdef double r = (clamped - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r2 = r * r
    cdef double r4 = r2 * r2
    # Taylor's series on |r| <= ln(2)/2, grouped so that its parts run side by side.
    cdef double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))
    cdef double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880))
    cdef double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (
        1.0 / 479001600 + r * (1.0 / 6227020800.0)
    )
    cdef uint64_t bits
    cdef double power
    memcpy(&bits, &shifted, 8)
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, 8)
    return power * (1.0 + (r + r2 * (low + r4 * (middle + r4 * high))))


cdef inline double log1p_unit(double x) noexcept nogil:
    """log(1 + x) for 0 <= x <= 1, as 2·atanh(s) after halving 1 + x where it exceeds √2."""
    cdef double halved = 1.0 if x > 0.41421356237309503 else 0.0
    cdef double s = (x - halved) / (x + 2.0 + halved)
    cdef double s2 = s * s
    cdef double s4 = s2 * s2
    cdef double odd = 1.0 / 3 + s4 * (1.0 / 7 + s4 * (1.0 / 11 + s4 * (1.0 / 15 + s4 * (1.0 / 19))))
    cdef double even = 1.0 / 5 + s4 * (1.0 / 9 + s4 * (1.0 / 13 + s4 * (1.0 / 17)))
    return halved * 0.6931471805599453 + 2.0 * (s + s * s2 * (odd + s2 * even))


cdef inline double total(const double* values, Py_ssize_t length) noexcept nogil:
    """A sum in four strands: compilers may not reorder additions themselves."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t k
    for k in range(length >> 2):
        a += values[4 * k]
        b += values[4 * k + 1]
        c += values[4 * k + 2]
        d += values[4 * k + 3]
    for k in range(length & ~3, length):
        a += values[k]
    return (a + c) + (b + d)


cdef inline double largest(const double* values, Py_ssize_t length) noexcept nogil:
    cdef double a = values[0], b = values[length - 1]
    cdef Py_ssize_t k
    for k in range(length // 2):
        a = max(a, values[2 * k])
        b = max(b, values[2 * k + 1])
    return max(a, b)


cdef inline void add_to(double* sums, const double* values, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(length):
        sums[k] += values[k]
