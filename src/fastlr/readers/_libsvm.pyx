"""The LIBSVM parser. Every scan stops at the NUL that ends each Python `bytes`."""

from libc.math cimport fma, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport strtod
from libc.string cimport memcpy, strncmp

ctypedef const unsigned char* Cursor

cdef enum:
    EXACT_POWERS = 22  # 10^22 is the last power of ten that a double holds exactly
    WORD_DIGITS = 19  # any 19 digits fit 64 bits
    KEPT_DIGITS = 800  # no double's rounding depends on more

cdef double[EXACT_POWERS + 1] POWERS
POWERS[:] = [float(10 ** <object>k) for k in range(EXACT_POWERS + 1)]


cdef inline bint is_digit(unsigned char c) noexcept nogil:
    return <unsigned char>(c - 48) < 10


cdef inline bint is_blank(unsigned char c) noexcept nogil:
    return c == c" " or c == c"\t"


cdef inline bint is_break(unsigned char c) noexcept nogil:
    return c == c"\n" or c == c"\r"


cdef inline bint ends_word(unsigned char c) noexcept nogil:
    return c <= c" " or c == c"#"


cdef double by_library(Cursor start, Cursor stop, int64_t exponent) noexcept nogil:
    """The digits times 10^exponent. Leaving out the point keeps `strtod` free of the locale."""
    cdef char[KEPT_DIGITS + 32] digits
    cdef int n = 1
    digits[0] = c"0"
    while start < stop:
        if n == KEPT_DIGITS:
            exponent += is_digit(start[0])
        elif is_digit(start[0]) and (n > 1 or start[0] != c"0"):
            digits[n] = start[0]
            n += 1
        start += 1
    snprintf(&digits[n], 32, "e%lld", <long long>exponent)
    return strtod(digits, NULL)


cdef inline double quotient(uint64_t digits, double power) noexcept nogil:
    """digits / power rounded to nearest, by way of twice the precision; -1 if too close to call."""
    cdef double high = <double>(digits & ~(<uint64_t>2047)), low = <double>(digits & 2047)
    cdef double rough = high / power
    cdef double rest = (fma(-rough, power, high) + low) / power
    cdef double value = rough + rest * (1 + 1e-12)
    return value if value == rough + rest * (1 - 1e-12) else -1


cdef inline Cursor read_number(Cursor p, double* out) noexcept nogil:
    """Reads a decimal number, correctly rounded. Returns its end, or NULL if there is none."""
    cdef bint negative = p[0] == c"-", shrinks
    cdef uint64_t digits = 0
    cdef int64_t exponent = 0, written = 0, n_digits
    cdef double value = -1
    p += negative or p[0] == c"+"
    cdef Cursor start = p, stop, first = p
    while is_digit(p[0]):
        digits = digits * 10 + (p[0] - 48)
        p += 1
    n_digits = p - start
    if p[0] == c".":
        p += 1
        while is_digit(p[0]):
            digits = digits * 10 + (p[0] - 48)
            exponent -= 1
            p += 1
        n_digits -= exponent
    if n_digits == 0:
        return NULL
    stop = p
    if p[0] == c"e" or p[0] == c"E":
        shrinks = p[1] == c"-"
        p += 1 + (shrinks or p[1] == c"+")
        if not is_digit(p[0]):
            return NULL
        while is_digit(p[0]):
            written = min(written * 10 + (p[0] - 48), <int64_t>1 << 40)
            p += 1
        exponent += -written if shrinks else written

    while n_digits > WORD_DIGITS and (first[0] == c"0" or first[0] == c"."):
        n_digits -= first[0] == c"0"
        first += 1
    if n_digits <= WORD_DIGITS and -EXACT_POWERS <= exponent <= EXACT_POWERS:
        if digits >> 53 == 0:  # both operands are exact, so one operation rounds once (Clinger)
            value = <double><int64_t>digits
            value = value / POWERS[-exponent] if exponent < 0 else value * POWERS[exponent]
        elif exponent <= 0:
            value = quotient(digits, POWERS[-exponent])
    if value < 0:
        value = by_library(start, stop, exponent)
    out[0] = -value if negative else value
    return p if isfinite(value) else NULL


cdef inline Cursor read_pair(Cursor p, int64_t largest, int64_t* index,
                             double* value) noexcept nogil:
    """Reads `index:value`. Returns its end, or NULL if it is anything else."""
    cdef int64_t number = 0
    if not is_digit(p[0]):
        return NULL
    while is_digit(p[0]) and number <= largest:
        number = number * 10 + (p[0] - 48)
        p += 1
    if p[0] != c":" or number > largest:
        return NULL
    index[0] = number
    p = read_number(p + 1, value)
    return p if p != NULL and ends_word(p[0]) else NULL


cdef inline Cursor label_end(Cursor start) noexcept nogil:
    """The end of a line's first word, or its start if it is a pair and so the label is absent."""
    cdef Cursor p = start
    while not ends_word(p[0]):
        if p[0] == c":":
            return start
        p += 1
    return p


def count(bytes text not None):
    """Upper bounds on the numbers of rows and of pairs."""
    cdef Cursor p = text
    cdef Py_ssize_t size = len(text), lines = 1, pairs = 0, done = 0, step, i
    cdef uint8_t breaks, colons  # byte-wide sums vectorise best
    with nogil:
        while done < size:
            step = min(size - done, 224)
            breaks = colons = 0
            for i in range(done, done + step):
                breaks += (p[i] == c"\n") | (p[i] == c"\r")
                colons += p[i] == c":"
            lines += breaks
            pairs += colons
            done += step
    return lines, pairs


def parse(bytes text not None, int32_t largest_index, int64_t[::1] indptr, int32_t[::1] indices,
          double[::1] values, int32_t[::1] label_ends, uint8_t[::1] labels):
    """Fills arrays sized by `count`: the CSR rows, and their labels as an Arrow string array.

    Returns the number of rows, whether each row's indices ascend, and the position of the first
    word that is wrong, or -1.
    """
    cdef Cursor start = text, p = start, end = start + len(text), after
    cdef int64_t row = 0, pair = 0, written = 0, index = 0, previous, fault = -1
    cdef double value = 0
    cdef bint ascending = True
    with nogil:
        while p < end and fault < 0:
            if is_blank(p[0]) or is_break(p[0]):
                p += 1
                continue
            if p[0] == c"#":
                while p < end and not is_break(p[0]):
                    p += 1
                continue

            after = label_end(p)
            memcpy(&labels[written], p, after - p)
            written += after - p
            p = after
            previous = -1
            while True:
                while is_blank(p[0]):
                    p += 1
                after = read_pair(p, largest_index, &index, &value)
                if after != NULL:
                    indices[pair] = <int32_t>index
                    values[pair] = value
                    ascending &= index > previous
                    previous = index
                    pair += 1
                    p = after
                elif strncmp(<const char*>p, "qid:", 4) == 0:
                    while not ends_word(p[0]):
                        p += 1
                else:
                    break
            if p < end and not is_break(p[0]) and p[0] != c"#":
                fault = p - start
            row += 1
            indptr[row] = pair
            label_ends[row] = <int32_t>written
    return row, ascending, fault
