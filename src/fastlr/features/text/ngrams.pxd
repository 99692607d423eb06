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
    LONGEST_HANGUL = 1024  # bytes; Korean is often typed with few spaces
    HANGUL_GRAM = 3  # the most characters in one, each a syllable
    LONGEST_NGRAM = 16
    WINDOW = 1024  # tokens handled at a time: their grams stay in cache, however long the text
    WINDOWS_PER_SIGNAL_CHECK = 512
    LARGEST_TEXT = 0x7FFFFF00  # normalised bytes; the spelling, twice that, has 32-bit offsets


cdef struct Recipe:
    const Unicode* tables
    size_t shortest, longest
    bint character_grams
    bint hangul_grams
    bint longer_runs  # in alphabets that are written without spaces
    uint32_t fewest_tokens  # a list of fewer strings is a row that holds a text
    uint64_t n_buckets  # 0 unless hashing
    uint64_t salt  # odd and random, so that no text can be written to crowd a table


cdef struct Gram:
    uint64_t key  # when hashing, the low half is the column
    Span spelt
    uint32_t count
    uint32_t of_characters


cdef struct Reader:
    Recipe recipe
    bint tracing  # keep where each byte came from, to explain the text
    Scanner scanner
    Buffer normal, origins, spelling, tokens, grams, terms, slots
    size_t n_windows, n_tokens, n_grams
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
    Recipe recipe, const uint8_t* spelling, const Token* tokens, size_t last, Gram* gram
) noexcept nogil:
    """Writes the n-grams that end at token `last`; returns the place after them."""
    cdef const Token* token = tokens + last
    cdef size_t n, longest = min(recipe.longest, last + 1)
    cdef uint64_t key = 0
    cdef uint32_t end = token.spelt.end
    if token.kind == UNSPACED and longest == 2 and last >= 2:
        longest += tokens[last - 1].kind == UNSPACED and tokens[last - 2].kind == UNSPACED
        # Below U+2000 (Thai, Khmer, Myanmar) a character is a letter, and says less than a Han one.
        if recipe.longer_runs and longest == 3 and last >= 3:
            longest += tokens[last - 3].kind == UNSPACED and spelling[token.spelt.start] < 0xE2
    for n in range(1, longest + 1):
        key = token.key if n == 1 else mix(key * 0x9E3779B97F4A7C15ULL + token.key)
        gram[0] = Gram(key, Span(token.spelt.start, end), 0, False)
        gram += n >= recipe.shortest
        token -= 1
    return gram


cdef inline uint32_t next_character(const uint8_t* spelling, uint32_t at) noexcept nogil:
    return at + 1 + (spelling[at] >= 0xC0) + (spelling[at] >= 0xE0) + (spelling[at] >= 0xF0)


cdef inline uint32_t previous_character(const uint8_t* spelling, uint32_t at) noexcept nogil:
    at -= 1
    while spelling[at] & 0xC0 == 0x80:
        at -= 1
    return at


cdef inline bint is_hangul(const uint8_t* code) noexcept nogil:
    """A syllable, from U+AC00 to U+D7FF, or a lone letter, from U+1100 to U+11FF."""
    cdef uint32_t lead = code[0] << 8 | code[1]
    return 0xEAB0 <= lead <= 0xED9F or 0xE184 <= lead <= 0xE187


cdef inline Gram character_gram(
    const uint8_t* spelling, uint32_t start, uint32_t end
) noexcept nogil:
    cdef uint64_t key = hash_padded(spelling + start, end - start, CHARACTER_SEED)
    return Gram(key, Span(start, end), 0, True)


cdef inline Gram* write_character_grams(
    const uint8_t* spelling, Span word, int size, Gram* gram
) noexcept nogil:
    """Writes the grams of `size` characters of a word and the spaces around it."""
    cdef uint32_t start = word.start - (size > 1), end = start
    cdef int n = 0
    while end < word.end + (size > 1):
        end = next_character(spelling, end)
        n += 1
        if n >= size:
            gram[0] = character_gram(spelling, start, end)
            gram += 1
            start = next_character(spelling, start)
    return gram


cdef inline bint is_korean(const uint8_t* spelling, Span word) noexcept nogil:
    """Whether it starts or ends in Hangul: a number or a foreign word takes Korean endings."""
    if spelling[word.start] < 0x80 and spelling[word.end - 1] < 0x80:
        return False
    if is_hangul(spelling + word.start):
        return True
    return is_hangul(spelling + previous_character(spelling, word.end))


cdef inline Gram* write_hangul_grams(const uint8_t* spelling, Span word, Gram* gram) noexcept nogil:
    """Writes a word's short grams, and the syllables on both sides of the space before it."""
    cdef int size
    cdef uint32_t before
    if word.end - word.start > LONGEST_HANGUL:
        return gram
    for size in range(1, HANGUL_GRAM + 1):
        gram = write_character_grams(spelling, word, size, gram)
    if word.start > 1 and is_hangul(spelling + word.start):
        before = previous_character(spelling, word.start - 1)
        if is_hangul(spelling + before):
            gram[0] = character_gram(spelling, before, next_character(spelling, word.start))
            gram += 1
    return gram


cdef inline int write_grams(Reader* reader, size_t first, size_t n_bytes) except -1 nogil:
    """Replaces the grams with those ending in the tokens from `first`, spelt in `n_bytes`."""
    cdef Recipe recipe = reader.recipe
    cdef const Token* tokens = <Token*>reader.tokens.data
    cdef const uint8_t* spelling = reader.spelling.data
    cdef size_t i, n_new = reader.n_tokens - first
    cdef size_t most = HANGUL_GRAM * min(n_bytes, n_new * (LONGEST_HANGUL + 1))
    cdef Span word
    reserve(&reader.grams, (1 + n_new * (recipe.longest + 2) + most) * sizeof(Gram))
    cdef Gram* grams = <Gram*>reader.grams.data
    cdef Gram* gram = grams
    for i in range(first, reader.n_tokens):
        gram = write_token_grams(recipe, spelling, tokens, i, gram)
        if tokens[i].kind != WORD:
            continue
        word = tokens[i].spelt
        if recipe.hangul_grams and is_korean(spelling, word):
            gram = write_hangul_grams(spelling, word, gram)
        elif recipe.character_grams and word.end - word.start <= LONGEST_WORD:
            gram = write_character_grams(spelling, word, CHARACTER_GRAM, gram)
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


cdef inline void count_grams(Reader* shared, const Gram* grams, size_t n_grams) noexcept nogil:
    """Adds the grams to the terms. Whether one is new is a coin toss, so nothing branches on it."""
    cdef Reader reader = shared[0]
    cdef Gram* terms = <Gram*>reader.terms.data
    cdef uint32_t* slot
    cdef uint32_t term, is_new, spare = <uint32_t>reader.n_terms + 1
    cdef size_t i
    for i in range(n_grams):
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


cdef inline int start_reading(Reader* reader, Text text) except -1 nogil:
    cdef size_t size
    if text.size > LARGEST_TEXT:
        return too_long()
    size = normalise(
        reader.recipe.tables, text, &reader.normal, &reader.origins if reader.tracing else NULL
    )
    if size > LARGEST_TEXT:
        return too_long()
    reserve(&reader.spelling, 2 * size + 1 + PADDING)
    reserve(&reader.tokens, (min(size, <size_t>WINDOW) + LONGEST_NGRAM) * sizeof(Token))
    reader.spelling.data[0] = b" "
    reader.scanner = Scanner(
        reader.recipe.tables, reader.normal.data, size, 0,
        text.n_cells >= reader.recipe.fewest_tokens, reader.spelling.data, 1, False,
    )
    reader.n_windows = 0
    return 0


cdef inline int next_window(Reader* reader) except -1 nogil:
    """Moves on to the text's next tokens and their grams, or returns 0 at its end."""
    cdef Token* tokens = <Token*>reader.tokens.data
    cdef size_t spelt = reader.scanner.spelt, kept = LONGEST_NGRAM if reader.n_windows else 0
    if reader.scanner.at >= reader.scanner.size:
        return 0
    if kept:
        memmove(tokens, tokens + reader.n_tokens - kept, kept * sizeof(Token))
    reader.n_tokens = kept + scan(&reader.scanner, tokens + kept, WINDOW)
    write_grams(reader, kept, reader.scanner.spelt - spelt)
    reader.n_windows += 1
    if reader.n_windows % WINDOWS_PER_SIGNAL_CHECK == 0:
        check_signals()
    return 1


cdef inline int read_terms(Reader* reader, Text text) except -1 nogil:
    """Replaces the reader's terms with this text's, in order of first appearance."""
    start_reading(reader, text)
    reader.n_terms = reader.slot_bits = 0
    while next_window(reader):
        make_room(reader, reader.n_terms + reader.n_grams)
        count_grams(reader, <Gram*>reader.grams.data, reader.n_grams)
    return 0
