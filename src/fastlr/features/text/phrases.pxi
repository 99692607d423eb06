# A text's grams gathered into phrases: a character gram counts towards the words that it lies in.


cdef struct Occurrence:
    uint32_t phrase
    Span place  # in the user's text


@cython.final
cdef class Phrases:
    """The phrases are the terms of a second reading of the text."""

    cdef Growing shares, occurrences

    def __cinit__(self):
        self.shares, self.occurrences = Growing(()), Growing(())

    cdef int find(
        self,
        Reader* reader,
        Text text,
        const Reader* counted,
        const int32_t* columns,
        const double* shares,
    ) except -1 nogil:
        """`columns` and `shares`, for one occurrence, are those of each of the `counted` terms."""
        cdef const Gram* gram
        cdef const Token* tokens
        cdef size_t i, term, first, last
        reader.tracing = True
        start_reading(reader, text)
        while next_window(reader):
            make_room(reader, reader.n_terms + reader.n_grams)
            tokens, last = <Token*>reader.tokens.data, 0
            for i in range(reader.n_grams):
                gram = <Gram*>reader.grams.data + i
                term = find_slot(counted, gram.key)[0] - 1
                if columns[term] < 0:
                    continue
                while last + 1 < reader.n_tokens and tokens[last + 1].spelt.start < gram.spelt.end:
                    last += 1
                first = last
                while first and tokens[first - 1].spelt.end > gram.spelt.start:
                    first -= 1
                self.add(reader, tokens + first, tokens + last, shares[term])
        return 0

    cdef inline int add(
        self, Reader* reader, const Token* first, const Token* last, double share
    ) except -1 nogil:
        cdef Span spelt = Span(first.spelt.start, last.spelt.end)
        cdef uint64_t key = hash_padded(
            reader.spelling.data + spelt.start, spelt.end - spelt.start, 0
        )
        cdef Gram phrase = Gram(key, spelt, 0, False)
        count_grams(reader, &phrase, 1)
        cdef uint32_t number = find_slot(reader, key)[0] - 1
        if number * sizeof(double) == self.shares.size:
            (<double*>self.shares.room(sizeof(double)))[0] = 0
            self.shares.size += sizeof(double)
        (<double*>self.shares.data)[number] += share

        # A term's `spelt` is its latest occurrence, which several grams may share.
        cdef Gram* term = terms_of(reader) + number
        if term.count > 1 and term.spelt.start == spelt.start:
            return 0
        term.spelt = spelt
        cdef const Span* origins = <Span*>reader.origins.data
        cdef size_t end = last.source + last.spelt.end - last.spelt.start - 1
        (<Occurrence*>self.occurrences.room(sizeof(Occurrence)))[0] = Occurrence(
            number, Span(origins[first.source].start, origins[end].end)
        )
        self.occurrences.size += sizeof(Occurrence)
        return 0

    cdef tuple described(self, const Reader* reader, double length):
        """The names, their shares, and for each occurrence its phrase, start and end."""
        cdef const Gram* terms = terms_of(reader)
        cdef const char* spelling = <char*>reader.spelling.data
        cdef size_t i
        names = [
            spelling[terms[i].spelt.start:terms[i].spelt.end].decode("utf-8", "replace")
            for i in range(reader.n_terms)
        ]
        occurrences = self.occurrences.array(np.uint32).reshape(-1, 3)
        return names, self.shares.array(np.float64) / length, occurrences
