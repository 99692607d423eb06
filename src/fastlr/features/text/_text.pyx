"""Texts to sparse rows or straight to margins, without the GIL.

The steps, a file each: `unicode` normalises, `tokens` splits, `ngrams` counts, and
`vocabulary` finds the columns. `phrases` takes a margin apart again.
"""

cimport cython
from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free

from fastlr.kernels.bytes cimport Buffer, hash_padded, reserve
from fastlr.features.text.ngrams cimport (
    LONGEST_NGRAM,
    Gram,
    Reader,
    Recipe,
    count_grams,
    find_slot,
    make_room,
    next_window,
    read_terms,
    release,
    start_reading,
    terms_of,
)
from fastlr.kernels.rows cimport prefetch
from fastlr.kernels.sparse_weights cimport SparseWeights, add_feature, expect_feature, open_weights
from fastlr.features.text.tokens cimport Token
from fastlr.features.text.unicode cimport Character, Composition, Span, Text, Unicode

import os

import numpy as np

cdef type ARRAY = np.ndarray
cdef uint64_t SALT = int.from_bytes(os.urandom(8), "little") | 1

include "batch.pxi"
include "vocabulary.pxi"
include "phrases.pxi"


cdef enum:
    TABULATED_COUNTS = 64  # a rarer, higher count costs a logarithm
    SHORT_BATCH = 4096  # characters, after which working memory is small enough to keep
    ENTRIES_AHEAD = 48  # between asking for a weight and reading it: enough to hide a cache miss

MOST_TOKENS_IN_A_GRAM = LONGEST_NGRAM
WEIGHTINGS = ("tfidf", "count", "binary")


cdef enum Weighting:  # in the order of WEIGHTINGS
    TFIDF
    COUNT
    BINARY

# Under tf-idf. A word has several character grams, which at full weight would drown it.
cdef double CHARACTER_GRAM_WEIGHT = 0.7


cdef const void* address(array) except NULL:
    cdef const uint8_t[::1] memory = array.reshape(-1).view(np.uint8)
    return &memory[0]


with np.load(os.path.join(os.path.dirname(__file__), "unicode.npz")) as _archive:
    _tables = dict(_archive)
cdef Unicode UNICODE = Unicode(
    <const uint16_t*>address(_tables["blocks"]),
    <const Character*>address(_tables["characters"]),
    <const uint32_t*>address(_tables["expansions"]),
    <const Composition*>address(_tables["compositions"]),
    len(_tables["compositions"]),
)


@cython.final
cdef class Scratch:
    """One call's working memory."""

    cdef Reader reader
    cdef Buffer columns, values
    cdef double unseen  # the squared values of the last row's terms that have no column

    def __dealloc__(self):
        release(&self.reader)
        free(self.columns.data)
        free(self.values.data)


@cython.final
cdef class Analyzer:
    """Reads texts by one recipe, into the columns of a vocabulary or into hash buckets."""

    cdef Recipe recipe
    cdef Weighting weighting
    cdef double tabulated[2][TABULATED_COUNTS]
    cdef Vocabulary vocabulary
    cdef Scratch spare  # left by a call on short texts, to which allocating is a third of the work
    cdef const float[::1] scale_memory
    cdef const float* scale  # NULL for ones
    cdef double unseen_scale  # with which a term that has no column counts in a row's length

    def __cinit__(self, options, columns, scale=None, double unseen_scale=0):
        """`columns` is a `Vocabulary` or a number of buckets."""
        cdef uint32_t count
        self.recipe = Recipe(
            tables=&UNICODE,
            shortest=options.ngram_range[0],
            longest=options.ngram_range[1],
            character_grams=options.char_grams is True,
            hangul_grams=options.hangul_grams,
            longer_runs=options.tokenizer >= 2,
            fewest_tokens=1 if options.segmented else 2,
            n_buckets=0,
            salt=SALT,
        )
        self.unseen_scale = unseen_scale
        if isinstance(columns, Vocabulary):
            self.vocabulary = columns
            self.recipe.n_buckets = options.n_features or 0  # a shrunk model keeps some buckets
        else:
            self.recipe.n_buckets = columns
        if scale is not None:
            if len(scale) != self.n_columns:
                raise ValueError(f"{len(scale)} scales were given for {self.n_columns} columns")
            self.scale_memory = scale
            with cython.boundscheck(False):  # the address of what may be empty
                self.scale = &self.scale_memory[0]
        self.weighting = WEIGHTINGS.index(options.weighting)
        for count in range(1, TABULATED_COUNTS):
            self.tabulated[0][count] = self.weigh(count, False)
            self.tabulated[1][count] = self.weigh(count, True)

    @property
    def n_columns(self):
        return self.width()

    cdef inline Py_ssize_t width(self) noexcept nogil:
        return self.recipe.n_buckets if self.vocabulary is None else self.vocabulary.size

    cdef double weigh(self, uint32_t count, bint of_characters) noexcept nogil:
        if self.weighting == TFIDF:
            return (1 + log(count)) * (CHARACTER_GRAM_WEIGHT if of_characters else 1)
        return count if self.weighting == COUNT else 1

    cdef inline double value(self, const Gram* term) noexcept nogil:
        if term.count < TABULATED_COUNTS:
            return self.tabulated[term.of_characters][term.count]
        return self.weigh(term.count, term.of_characters)

    cdef Scratch scratch(self):
        cdef Scratch scratch = Scratch.__new__(Scratch)
        scratch.reader.recipe = self.recipe
        return scratch

    cdef int read(self, Scratch scratch, Text text, bint learn) except -1 nogil:
        """Reads a text's terms, and the column of each or -1, into `scratch`."""
        cdef Reader* reader = &scratch.reader
        cdef size_t i
        read_terms(reader, text)
        reserve(&scratch.columns, (reader.n_terms + 1) * sizeof(int32_t))
        cdef int32_t* columns = <int32_t*>scratch.columns.data
        if self.vocabulary is None:
            for i in range(reader.n_terms):
                columns[i] = <int32_t>terms_of(reader)[i].key
        elif learn:
            self.vocabulary.learn(reader, columns)
        else:
            self.vocabulary.look_up(reader, columns)
        return 0

    cdef size_t write_row(self, Scratch scratch, int32_t* columns, float* values) noexcept nogil:
        """Writes the unscaled entries of the text just read; returns how many."""
        cdef const Gram* terms = terms_of(&scratch.reader)
        cdef const int32_t* found = <int32_t*>scratch.columns.data
        cdef size_t i, n = 0
        cdef int32_t column
        cdef double value, unseen = 0
        for i in range(scratch.reader.n_terms):
            column, value = found[i], <float>self.value(terms + i)
            columns[n] = column
            values[n] = <float>value
            unseen += value * value * (column < 0)
            n += column >= 0
        scratch.unseen = unseen
        return n

    def rows(self, Texts texts not None, Py_ssize_t start, Py_ssize_t stop, bint learn):
        """The indptr, columns and unscaled values of some texts. `learn` extends the vocabulary.

        Last come each row's squared values of the terms that have no column.
        """
        texts.check_range(start, stop)
        if learn and self.scale != NULL:
            raise ValueError("a vocabulary that has scales cannot grow")
        cdef Scratch scratch = self.scratch()
        cdef int64_t[::1] indptr = np.zeros(stop - start + 1, np.int64)
        cdef double[::1] unseen = np.empty(stop - start)
        cdef Growing columns = Growing(()), values = Growing(())
        cdef Py_ssize_t i
        cdef size_t n, size = 1
        with nogil:
            # Room for an entry every two bytes suits prose; what stays untouched costs nothing.
            for i in range(start, stop):
                size += texts.items[i].size
            columns.room(2 * size)
            values.room(2 * size)
            for i in range(start, stop):
                self.read(scratch, texts.items[i], learn)
                size = 4 * scratch.reader.n_terms
                n = self.write_row(scratch, <int32_t*>columns.room(size), <float*>values.room(size))
                columns.size += 4 * n
                values.size += 4 * n
                indptr[i - start + 1] = indptr[i - start] + n
                unseen[i - start] = scratch.unseen
        entries = columns.array(np.int32), values.array(np.float32)
        return np.asarray(indptr), *entries, np.asarray(unseen)

    def margins(
        self,
        Texts texts not None,
        Py_ssize_t start,
        Py_ssize_t stop,
        weights not None,
        double[:, ::1] margins not None,
    ):
        """Writes rows `start` to `stop` of `margins`. `weights` ends with the intercepts."""
        texts.check_range(start, stop)
        cdef const double[:, ::1] array
        cdef const double* dense = NULL
        cdef SparseWeights sparse = SparseWeights(NULL, NULL, NULL, NULL, 0)
        cdef Py_ssize_t i, n_rows, lanes, width = self.width()
        n_rows, lanes = weights.shape
        if n_rows != width + 1:
            raise ValueError(f"{n_rows} rows of weights were given for {width} columns")
        if isinstance(weights, ARRAY):
            array = weights
            dense = &array[0, 0]
        else:
            sparse = open_weights(weights)
        if margins.shape[0] < stop or margins.shape[1] != lanes:
            raise ValueError("the margins have the wrong shape")
        cdef Scratch scratch = self.spare
        self.spare = None  # the GIL is held, so no other thread has taken it
        if scratch is None:
            scratch = self.scratch()
        with nogil:
            for i in range(start, stop):
                self.read(scratch, texts.items[i], False)
                self.multiply(scratch, dense, sparse, lanes, &margins[i, 0])
        if texts.size <= SHORT_BATCH:
            self.spare = scratch

    cdef int multiply(
        self,
        Scratch scratch,
        const double* weights,
        SparseWeights sparse,
        Py_ssize_t lanes,
        double* margins,
    ) except -1 nogil:
        """The margins of the text just read, by the `sparse` weights if `weights` is NULL."""
        reserve(&scratch.values, (scratch.reader.n_terms + 1) * sizeof(float))
        cdef int32_t* columns = <int32_t*>scratch.columns.data
        cdef float* values = <float*>scratch.values.data
        cdef size_t i, n = self.write_row(scratch, columns, values)
        cdef Py_ssize_t lane
        cdef double value, squares = 0, total = 0, unseen = scratch.unseen
        cdef const double* row
        for lane in range(lanes):
            margins[lane] = 0
        for i in range(n if weights == NULL else 0):
            expect_feature(sparse, columns[i])
        for i in range(n):
            if i + ENTRIES_AHEAD < n and weights != NULL:
                prefetch(weights + columns[i + ENTRIES_AHEAD] * lanes)
                if self.scale != NULL:
                    prefetch(self.scale + columns[i + ENTRIES_AHEAD])
            value = self.scaled(values[i], columns[i])
            squares += value * value
            if value == 0:
                unseen += <double>values[i] * values[i]
            if weights == NULL:
                add_feature(sparse, columns[i], value, margins)
                continue
            row = weights + columns[i] * lanes
            if lanes == 1:
                total += value * row[0]
            else:
                for lane in range(lanes):
                    margins[lane] += value * row[lane]
        if lanes == 1:
            margins[0] += total
        cdef double length = self.length(squares, unseen)
        row = sparse.intercepts if weights == NULL else weights + self.width() * lanes
        for lane in range(lanes):
            margins[lane] = margins[lane] / length + row[lane]
        return 0

    cdef inline double scaled(self, double value, int32_t column) noexcept nogil:
        return value if self.scale == NULL else value * self.scale[column]

    cdef inline double length(self, double squares, double unseen) noexcept nogil:
        """What a row is divided by. A bucket whose scale is 0 counts as `unseen`."""
        squares += unseen * self.unseen_scale * self.unseen_scale
        return sqrt(squares) if self.weighting == TFIDF and squares > 0 else 1

    def phrases(self, Texts texts not None, const double[:] weights not None):
        """The first text's phrases, and their shares of its product with `weights`."""
        texts.check_range(0, 1)
        if weights.shape[0] != self.width():
            raise ValueError(f"{weights.shape[0]} weights were given for {self.width()} columns")
        cdef Scratch scratch = self.scratch(), found = self.scratch()
        with nogil:
            self.read(scratch, texts.items[0], False)
        cdef const Gram* terms = terms_of(&scratch.reader)
        cdef const int32_t* columns = <int32_t*>scratch.columns.data
        cdef double[::1] shares = np.zeros(scratch.reader.n_terms + 1)
        cdef double value, scaled, squares = 0, unseen = 0
        cdef size_t i
        for i in range(scratch.reader.n_terms):
            value = <float>self.value(terms + i)
            scaled = self.scaled(value, columns[i]) if columns[i] >= 0 else 0
            squares += scaled * scaled
            if scaled:
                shares[i] = scaled * weights[columns[i]] / terms[i].count
            else:
                unseen += value * value
        cdef Phrases phrases = Phrases()
        with nogil:
            phrases.find(&found.reader, texts.items[0], &scratch.reader, columns, &shares[0])
        return phrases.described(&found.reader, self.length(squares, unseen))
