# Scratch buffers, and bytes taken eight at a time. Every supported platform is little-endian.

from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport realloc
from libc.string cimport memcpy


cdef extern from *:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    static __inline int lowest_bit(unsigned __int64 word) {
        unsigned long bit; _BitScanForward64(&bit, word); return (int)bit;
    }
    #else
    #define lowest_bit __builtin_ctzll
    #endif
    """
    int lowest_bit(uint64_t word) noexcept nogil


cdef enum:
    PADDING = 8  # bytes past the end of a buffer that `load` and `store` may touch


cdef struct Buffer:
    uint8_t* data
    size_t capacity


cdef inline int out_of_memory() except -1 with gil:
    raise MemoryError


cdef inline int reserve(Buffer* buffer, size_t size) except -1 nogil:
    cdef void* data
    if size > buffer.capacity:
        size = max(size, 2 * buffer.capacity)
        data = realloc(buffer.data, size)
        if data == NULL:
            return out_of_memory()
        buffer.data, buffer.capacity = <uint8_t*>data, size
    return 0


cdef inline uint64_t load(const uint8_t* source) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, source, 8)
    return word


cdef inline void store(uint8_t* target, uint64_t word) noexcept nogil:
    memcpy(target, &word, 8)


cdef inline void copy_padded(uint8_t* target, const uint8_t* source, size_t size) noexcept nogil:
    """`memcpy` for a few bytes between padded buffers, without the call."""
    cdef size_t at = 0
    while at < size:
        store(target + at, load(source + at))
        at += 8


cdef inline uint64_t repeated(uint64_t byte) noexcept nogil:
    return byte * 0x0101010101010101ULL


cdef inline uint64_t within(uint64_t word, uint8_t first, uint8_t last) noexcept nogil:
    """The top bit of each byte of `word` that lies in an inclusive ASCII range."""
    cdef uint64_t low = word & repeated(0x7F)
    return (
        (low + repeated(0x80 - first)) & ~(low + repeated(0x7F - last)) & ~word & repeated(0x80)
    )


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    """The SplitMix64 finaliser (Steele, Lea and Flood 2014). Saved models depend on it."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t hash_padded(const uint8_t* source, size_t size, uint64_t seed) noexcept nogil:
    """The hash of one or more bytes. Saved models depend on it."""
    cdef uint64_t state = (seed + size) * 0x9E3779B97F4A7C15ULL
    while size > 8:
        state = mix(state ^ load(source))
        source += 8
        size -= 8
    return mix(state ^ (load(source) << (64 - 8 * size)))
