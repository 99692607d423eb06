# Normalised text to tokens. Saved models depend on every rule here.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fastlr.kernels.bytes cimport copy_padded, hash_padded, load, lowest_bit, repeated, within
from fastlr.features.text.unicode cimport (
    FLAG,
    JOINER,
    MODIFIER,
    SPACE,
    SYMBOL,
    UNSPACED,
    WORD,
    Span,
    Unicode,
    character,
    decode_utf8,
)


cdef struct Token:
    uint64_t key
    Span spelt  # in `Scanner.spelling`
    uint32_t source  # where it starts in `Scanner.normal`
    uint32_t kind


cdef struct Scanner:
    const Unicode* tables
    const uint8_t* normal  # padded with NULs, at which every token ends
    size_t size, at
    bint tokenised
    # The tokens so far with a space around each, except between two unspaced characters.
    # The name of any gram is a slice of this.
    uint8_t* spelling
    size_t spelt
    bint after_unspaced


cdef inline int take(const Scanner* scanner, size_t* at) noexcept nogil:
    """The kind of the character at `at`, which moves past it."""
    return character(scanner.tables, decode_utf8(scanner.normal, scanner.size, at)).kind


cdef inline int peek(const Scanner* scanner, size_t at) noexcept nogil:
    return take(scanner, &at)


cdef inline size_t word_end(const Scanner* scanner, size_t at) noexcept nogil:
    """A word runs over letters, digits, their marks and inner apostrophes."""
    cdef uint64_t word, stops
    cdef size_t after
    cdef int kind
    while True:
        word = load(scanner.normal + at)
        stops = repeated(0x80) ^ (within(word, b"a", b"z") | within(word, b"0", b"9"))
        if not stops:
            at += 8
            continue
        at += lowest_bit(stops) >> 3
        if scanner.normal[at] == b"'" and peek(scanner, at + 1) == WORD:
            at += 1
            continue
        if scanner.normal[at] < 0x80:
            return at
        while scanner.normal[at] >= 0x80:
            after = at
            kind = take(scanner, &after)
            if kind != WORD and kind != MODIFIER and kind != JOINER:
                return at
            at = after


cdef inline size_t character_end(const Scanner* scanner, size_t at, int kind) noexcept nogil:
    """Any other character takes its modifiers, emoji joined to it, and its flag's other half."""
    cdef size_t after
    cdef int following
    if kind == FLAG and peek(scanner, at) == FLAG:
        take(scanner, &at)
    while scanner.normal[at] >= 0x80:
        after = at
        following = take(scanner, &after)
        if following == JOINER and scanner.normal[after] >= 0x80 and peek(scanner, after) == SYMBOL:
            take(scanner, &after)
        elif following != MODIFIER:
            break
        at = after
    return at


cdef inline size_t given_end(const Scanner* scanner, size_t at) noexcept nogil:
    """The user's own token runs to the next NUL, less any trailing space."""
    cdef size_t end = at
    while scanner.normal[at]:
        if take(scanner, &at) != SPACE:
            end = at
    return end


cdef inline void spell(Scanner* scanner, size_t end, int kind, Token* token) noexcept nogil:
    """Makes a token of the text from `scanner.at` to `end`, and moves past it."""
    cdef size_t size = end - scanner.at
    cdef size_t start = scanner.spelt - (scanner.after_unspaced & (kind == UNSPACED))
    cdef const uint8_t* source = scanner.normal + scanner.at
    copy_padded(scanner.spelling + start, source, size)
    scanner.spelling[start + size] = b" "
    token.key = hash_padded(source, size, 0)
    token.spelt = Span(<uint32_t>start, <uint32_t>(start + size))
    token.source = <uint32_t>scanner.at
    token.kind = kind
    scanner.spelt = start + size + 1
    scanner.after_unspaced = kind == UNSPACED
    scanner.at = end + (scanner.normal[end] == b" ")


cdef inline size_t scan(Scanner* shared, Token* tokens, size_t most) noexcept nogil:
    """Writes up to `most` more tokens and returns how many."""
    cdef Scanner scanner = shared[0]  # a copy stays in registers, where byte stores cannot alias it
    cdef size_t n = 0, end, whole
    cdef int kind
    while n < most and scanner.at < scanner.size:
        end = scanner.at
        kind = take(&scanner, &end)
        if kind == SPACE or kind == JOINER:
            scanner.at = end
            continue
        end = word_end(&scanner, end) if kind == WORD else character_end(&scanner, end, kind)
        if scanner.tokenised:
            whole = given_end(&scanner, end)
            if whole > end:
                end, kind = whole, WORD
        spell(&scanner, end, kind, tokens + n)
        n += 1
    shared[0] = scanner
    return n
