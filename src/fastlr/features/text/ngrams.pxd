# One text to its terms: its distinct grams, each with a count. Saved models depend on the keys.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memmove, memset

from fastlr.kernels.bytes cimport PADDING, Buffer, hash_padded, mix, reserve
from fastlr.features.text.tokens cimport Scanner, Token, scan
from fastlr.features.text.unicode cimport UNSPACED, WORD, Span, Text, Unicode, normalise


cdef enum:
    CHARACTER_GRAM = 4  # characters in one
    CHARACTER_SEED = 0x40000000  # keeps the character gram "good" apart from the word
    LONGEST_WORD = 128  # bytes; a longer run of letters is data, and gets no character grams
    LONGEST_NGRAM = 16
    WINDOW = 1024  # tokens handled at a time: their grams stay in cache, however long the text
    WINDOWS_PER_SIGNAL_CHECK = 512
    LARGEST_TEXT = 0x7FFFFF00  # normalised bytes; the spelling, twice that, has 32-bit offsets


cdef struct Recipe:
    const Unicode* tables
    size_t shortest, longest
    bint character_grams
    uint64_t n_buckets  # 0 unless hashing
    uint64_t salt  # odd and random, so that no text can be written to crowd a table


cdef struct Gram:
    uint64_t key  # when hashing, the low half is the column
    Span spelt
    uint32_t count
    uint32_t of_characters


cdef struct Reader:
    Recipe recipe
    bint tracing  # keep the whole text's origins, tokens and grams, to explain it
    Buffer normal, origins, spelling, tokens, grams, terms, slots
    size_t n_tokens, n_grams
    size_t n_terms  # they start at index 1: in a slot, 0 means empty
    int slot_bits


cdef inline void release(Reader* reader) noexcept nogil:
    free(reader.normal.data)
    free(reader.origins.data)
    free(reader.spelling.data)
    free(reader.tokens.data)
    free(reader.grams.data)
    free(reader.terms.data)
    free(reader.slots.data)


cdef inline Gram* terms_of(const Reader* reader) noexcept nogil:
    return <Gram*>reader.terms.data + 1


cdef inline Gram* write_token_grams(
    Recipe recipe, const Token* tokens, size_t last, Gram* gram
) noexcept nogil:
    """Writes the n-grams that end at token `last`; returns the place after them."""
    cdef const Token* token = tokens + last
    cdef size_t n, longest = min(recipe.longest, last + 1)
    cdef uint64_t key = 0
    cdef uint32_t end = token.spelt.end
    if token.kind == UNSPACED and longest == 2 and last >= 2:
        longest += tokens[last - 1].kind == UNSPACED and tokens[last - 2].kind == UNSPACED
    for n in range(1, longest + 1):
        key = token.key if n == 1 else mix(key * 0x9E3779B97F4A7C15ULL + token.key)
        gram[0] = Gram(key, Span(token.spelt.start, end), 0, False)
        gram += n >= recipe.shortest
        token -= 1
    return gram


cdef inline uint32_t next_character(const uint8_t* spelling, uint32_t at) noexcept nogil:
    return at + 1 + (spelling[at] >= 0xC0) + (spelling[at] >= 0xE0) + (spelling[at] >= 0xF0)


cdef inline Gram* write_character_grams(
    const uint8_t* spelling, Span word, Gram* gram
) noexcept nogil:
    """Writes the character grams of a word and the spaces around it."""
    cdef uint32_t start = word.start - 1, end = start
    cdef uint64_t key
    cdef int n = 0
    while end <= word.end:
        end = next_character(spelling, end)
        n += 1
        if n >= CHARACTER_GRAM:
            key = hash_padded(spelling + start, end - start, CHARACTER_SEED)
            gram[0] = Gram(key, Span(start, end), 0, True)
            gram += 1
            start = next_character(spelling, start)
    return gram


cdef inline int write_grams(Reader* reader, size_t first, size_t n_bytes) except -1 nogil:
    """Replaces the grams with those ending in the tokens from `first`, spelt in `n_bytes`."""
    cdef Recipe recipe = reader.recipe
    cdef const Token* tokens = <Token*>reader.tokens.data
    cdef size_t i, n_new = reader.n_tokens - first
    cdef size_t most = 1 + n_new * (recipe.longest + 1) + min(n_bytes, n_new * LONGEST_WORD)
    cdef Span word
    reserve(&reader.grams, most * sizeof(Gram))
    cdef Gram* grams = <Gram*>reader.grams.data
    cdef Gram* gram = grams
    for i in range(first, reader.n_tokens):
        gram = write_token_grams(recipe, tokens, i, gram)
        if recipe.character_grams and tokens[i].kind == WORD:
            word = tokens[i].spelt
            if word.end - word.start <= LONGEST_WORD:
                gram = write_character_grams(reader.spelling.data, word, gram)
    reader.n_grams = gram - grams
    if recipe.n_buckets:
        for i in range(reader.n_grams):
            grams[i].key = bucket_key(grams[i].key, recipe.n_buckets)
    return 0


cdef inline uint64_t bucket_key(uint64_t key, uint64_t n_buckets) noexcept nogil:
    """One key for all the grams of a bucket, which count as one term, of the first one's sort."""
    cdef uint64_t column = (key >> 32) * n_buckets >> 32
    return mix(column) << 32 | column


cdef inline uint32_t* find_slot(const Reader* reader, uint64_t key) noexcept nogil:
    """The slot that holds this key's term, or the empty one where it belongs."""
    cdef Gram* terms = <Gram*>reader.terms.data
    cdef uint32_t* slots = <uint32_t*>reader.slots.data
    cdef size_t at = key * reader.recipe.salt >> (64 - reader.slot_bits)
    terms[0].key = key  # an empty slot then matches too, and one predictable branch serves both
    while terms[slots[at]].key != key:
        at = (at + 1) & ((<size_t>1 << reader.slot_bits) - 1)
    return slots + at


cdef inline int make_room(Reader* reader, size_t n_terms) except -1 nogil:
    """Grows the table of terms, which is at most a quarter full so that collisions are rare."""
    cdef size_t i
    cdef int bits = max(reader.slot_bits, 6)
    reserve(&reader.terms, (n_terms + 2) * sizeof(Gram))
    while <size_t>1 << bits < 4 * n_terms:
        bits += 1
    if bits > reader.slot_bits:
        reserve(&reader.slots, sizeof(uint32_t) << bits)
        memset(reader.slots.data, 0, sizeof(uint32_t) << bits)
        reader.slot_bits = bits
        for i in range(reader.n_terms):
            find_slot(reader, terms_of(reader)[i].key)[0] = <uint32_t>(i + 1)
    return 0


cdef inline void count_grams(Reader* shared) noexcept nogil:
    """Adds the grams to the terms. Whether one is new is a coin toss, so nothing branches on it."""
    cdef Reader reader = shared[0]
    cdef const Gram* grams = <Gram*>reader.grams.data
    cdef Gram* terms = <Gram*>reader.terms.data
    cdef uint32_t* slot
    cdef uint32_t term, is_new, spare = <uint32_t>reader.n_terms + 1
    cdef size_t i
    for i in range(reader.n_grams):
        slot = find_slot(&reader, grams[i].key)
        is_new = slot[0] == 0
        term = slot[0] | (spare & -is_new)
        terms[spare] = grams[i]
        terms[term].count += 1
        slot[0] = term
        spare += is_new
    shared.n_terms = spare - 1


cdef inline int too_long() except -1 with gil:
    raise ValueError("a text is larger than 2 GB; split it into smaller ones")


cdef inline int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef inline int read_terms(Reader* reader, Text text) except -1 nogil:
    """Replaces the reader's terms with this text's, in order of first appearance."""
    cdef Scanner scanner
    cdef Token* tokens
    cdef size_t size, window, spelt, kept = 0, n_windows = 0
    if text.size > LARGEST_TEXT:
        return too_long()
    size = normalise(
        reader.recipe.tables, text, &reader.normal, &reader.origins if reader.tracing else NULL
    )
    if size > LARGEST_TEXT:
        return too_long()
    window = size if reader.tracing else min(size, <size_t>WINDOW)
    reserve(&reader.spelling, 2 * size + 1 + PADDING)
    reserve(&reader.tokens, (window + LONGEST_NGRAM) * sizeof(Token))
    tokens = <Token*>reader.tokens.data
    reader.spelling.data[0] = b" "
    scanner = Scanner(
        reader.recipe.tables, reader.normal.data, size, 0, text.tokenised,
        reader.spelling.data, 1, False,
    )
    reader.n_terms = reader.slot_bits = 0
    while True:
        spelt = scanner.spelt
        reader.n_tokens = kept + scan(&scanner, tokens + kept, window)
        write_grams(reader, kept, scanner.spelt - spelt)
        make_room(reader, reader.n_terms + reader.n_grams)
        count_grams(reader)
        if scanner.at >= size or reader.tracing:
            return 0
        kept = LONGEST_NGRAM
        memmove(tokens, tokens + reader.n_tokens - kept, kept * sizeof(Token))
        n_windows += 1
        if n_windows % WINDOWS_PER_SIGNAL_CHECK == 0:
            check_signals()
