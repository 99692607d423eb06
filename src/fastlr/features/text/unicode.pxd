# NFKC and case folding (Unicode Standard Annex 15) from the tables that
# scripts/make_unicode_tables.py pins. The enums and `Character` mirror that script.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from fastlr.kernels.bytes cimport PADDING, Buffer, load, repeated, reserve, store, within


cdef enum Kind:
    SPACE
    WORD  # a letter or digit
    UNSPACED  # a letter of a script that is written without spaces
    SYMBOL  # punctuation, emoji and the rest
    MODIFIER  # a combining mark or skin tone
    JOINER
    FLAG  # half of a country's flag


cdef enum:
    CHANGES = 1  # normalisation alters the character even when it stands alone
    ATTACHES = 2  # it is normalised together with the character before
    COMPOSES = 4  # it is the second of some composite


cdef enum:
    REPLACEMENT = 0xFFFD
    # No real cluster is longer (the annex's stream-safe format); the cap keeps sorting linear.
    LONGEST_CLUSTER = 32
    LONGEST_EXPANSION = 18 * LONGEST_CLUSTER


cdef enum Encoding:  # the last three are the kinds of Python's `str`
    UTF8 = 0
    LATIN1 = 1
    UCS2 = 2
    UCS4 = 4


cdef struct Text:
    const uint8_t* data
    size_t size  # in code units
    Encoding encoding
    uint32_t n_cells  # of a list of strings, joined with NULs; 0 for a plain string


cdef struct Character:
    uint8_t kind
    uint8_t flags
    uint8_t order  # canonical combining class
    uint8_t length  # of its expansion, where that is not the character itself
    uint32_t offset


cdef struct Composition:
    uint32_t first, second, composite


cdef struct Unicode:
    const uint16_t* blocks
    const Character* characters
    const uint32_t* expansions
    const Composition* compositions
    size_t n_compositions


cdef struct Span:
    uint32_t start, end


cdef inline const Character* character(const Unicode* tables, uint32_t code) noexcept nogil:
    return tables.characters + (<size_t>tables.blocks[code >> 7] << 7) + (code & 127)


cdef inline uint32_t decode_utf8(const uint8_t* data, size_t size, size_t* at) noexcept nogil:
    """The code point at `at`, which moves past it. A malformed sequence is U+FFFD."""
    cdef uint32_t code = data[at[0]]
    cdef int more
    at[0] += 1
    if code < 0x80:
        return code
    if code < 0xC2:
        return REPLACEMENT
    more = 1 + (code >= 0xE0) + (code >= 0xF0)
    code &= 0x3F >> more
    while more and at[0] < size and data[at[0]] & 0xC0 == 0x80:
        code = code << 6 | data[at[0]] & 0x3F
        at[0] += 1
        more -= 1
    return REPLACEMENT if more or code > 0x10FFFF else code


cdef inline uint32_t decode(const Text* text, size_t* at) noexcept nogil:
    if text.encoding == UTF8:
        return decode_utf8(text.data, text.size, at)
    at[0] += 1
    if text.encoding == UCS2:
        return (<const uint16_t*>text.data)[at[0] - 1]
    if text.encoding == UCS4:
        return (<const uint32_t*>text.data)[at[0] - 1]
    return text.data[at[0] - 1]


cdef inline size_t encode_utf8(uint32_t code, uint8_t* target) noexcept nogil:
    cdef int more, i
    if code < 0x80:
        target[0] = code
        return 1
    more = 1 + (code >= 0x800) + (code >= 0x10000)
    for i in range(more, 0, -1):
        target[i] = 0x80 | code & 0x3F
        code >>= 6
    target[0] = <uint8_t>(0xFF80 >> more | code)
    return more + 1


cdef inline uint32_t composite(
    const Unicode* tables, uint32_t first, uint32_t second
) noexcept nogil:
    """The one character that stands for these two, or 0."""
    cdef size_t low = 0, high = tables.n_compositions, middle
    cdef const Composition* pair
    if 0x1100 <= first <= 0x1112 and 0x1161 <= second <= 0x1175:  # Hangul: initial and vowel
        return 0xAC00 + ((first - 0x1100) * 21 + second - 0x1161) * 28
    if 0xAC00 <= first <= 0xD7A3 and (first - 0xAC00) % 28 == 0 and 0x11A8 <= second <= 0x11C2:
        return first + second - 0x11A7  # Hangul: open syllable and final
    while low < high:
        middle = (low + high) // 2
        pair = tables.compositions + middle
        if pair.first == first and pair.second == second:
            return pair.composite
        if pair.first < first or (pair.first == first and pair.second < second):
            low = middle + 1
        else:
            high = middle
    return 0


cdef inline size_t append_in_order(
    const Unicode* tables, uint32_t code, uint32_t* codes, size_t n
) noexcept nogil:
    cdef uint8_t order = character(tables, code).order
    cdef size_t at = n
    while order and at and character(tables, codes[at - 1]).order > order:
        codes[at] = codes[at - 1]
        at -= 1
    codes[at] = code
    return n + 1


cdef inline size_t expand(
    const Unicode* tables, uint32_t code, uint32_t* codes, size_t n
) noexcept nogil:
    """Appends the folded decomposition of `code` to the `n` codes; returns their new number."""
    cdef const Character* found = character(tables, code)
    cdef size_t i
    if not found.length and not found.flags & CHANGES:
        return append_in_order(tables, code, codes, n)
    for i in range(found.length):
        n = append_in_order(tables, tables.expansions[found.offset + i], codes, n)
    return n


cdef inline size_t compose(const Unicode* tables, uint32_t* codes, size_t n) noexcept nogil:
    """Canonical composition, in place; returns how many codes are left."""
    cdef size_t i, kept = 0
    cdef Py_ssize_t starter = -1
    cdef int last_order = -1  # of the last code kept after the starter
    cdef uint32_t joined
    cdef const Character* found
    for i in range(n):
        found = character(tables, codes[i])
        if found.flags & COMPOSES and starter >= 0 and last_order < found.order:
            joined = composite(tables, codes[starter], codes[i])
            if joined:
                codes[starter] = joined
                continue
        if found.order:
            last_order = found.order
        else:
            starter, last_order = kept, -1
        codes[kept] = codes[i]
        kept += 1
    return kept


cdef inline bint attaches(const Unicode* tables, const Text* text, size_t at) noexcept nogil:
    return at < text.size and character(tables, decode(text, &at)).flags & ATTACHES


cdef inline size_t normalise_cluster(
    const Unicode* tables, const Text* text, size_t* at, uint8_t* target
) noexcept nogil:
    """Writes the character at `at` with those that attach to it; returns the bytes written."""
    cdef uint32_t codes[LONGEST_EXPANSION]
    cdef uint32_t code = decode(text, at)
    cdef size_t i, n, size = 0
    if not character(tables, code).flags & CHANGES and not attaches(tables, text, at[0]):
        return encode_utf8(code, target)
    n = expand(tables, code, codes, 0)
    for _ in range(1, LONGEST_CLUSTER):
        if not attaches(tables, text, at[0]):
            break
        n = expand(tables, decode(text, at), codes, n)
    for i in range(compose(tables, codes, n)):
        size += encode_utf8(codes[i], target + size)
    return size


cdef inline size_t fold_ascii(const uint8_t* source, size_t size, uint8_t* target) noexcept nogil:
    """Lower-cases leading ASCII, stopping short of any letter that an accent might follow."""
    cdef size_t at = 0
    cdef uint64_t word
    while at + 8 < size:
        word = load(source + at)
        if (word | source[at + 8]) & repeated(0x80):
            break
        store(target + at, word | within(word, b"A", b"Z") >> 2)
        at += 8
    return at


cdef inline Py_ssize_t normalise(
    const Unicode* tables, Text text, Buffer* normal, Buffer* origins
) except -1 nogil:
    """Writes the normal form as UTF-8, padded with NULs, and returns its size.

    `origins`, unless NULL, gets a `Span` for each byte: the code units that it came from.
    """
    cdef size_t at = 0, size = 0, start, written, i
    cdef bint bytewise = text.encoding <= LATIN1
    while True:
        reserve(normal, size + text.size - at + 4 * LONGEST_EXPANSION + PADDING)
        if at == text.size:
            store(normal.data + size, 0)
            return size
        if bytewise:
            written = fold_ascii(text.data + at, text.size - at, normal.data + size)
            if origins != NULL:
                reserve(origins, (size + written) * sizeof(Span))
                for i in range(written):
                    start = at + i
                    (<Span*>origins.data)[size + i] = Span(<uint32_t>start, <uint32_t>start + 1)
            at += written
            size += written
        start = at
        written = normalise_cluster(tables, &text, &at, normal.data + size)
        if origins != NULL:
            reserve(origins, (size + written) * sizeof(Span))
            for i in range(size, size + written):
                (<Span*>origins.data)[i] = Span(<uint32_t>start, <uint32_t>at)
        size += written
