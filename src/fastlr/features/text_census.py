"""Learning a vocabulary and its document frequencies, a batch at a time."""

from dataclasses import replace

import numpy as np

from fastlr import threads
from fastlr._text import NAME_END, Texts, Vocabulary
from fastlr.csr import Csr
from fastlr.features.text_columns import document_counts, renumber, select_columns
from fastlr.features.text_input import split
from fastlr.features.text_options import TextOptions

# Characters. Character grams gain a point or two of accuracy on sentences and nothing on long
# reviews, and they more than double the work.
LONGEST_SHORT_TEXT = 500
# Prose brings a new n-gram about this often. A guess from it spares the table most of its growing.
BYTES_PER_NEW_GRAM = 16
MOST_GRAMS_GUESSED = 2_500_000


def mostly_short(texts: Texts) -> bool:
    return 2 * texts.count_longer(LONGEST_SHORT_TEXT) <= texts.count_longer(0)


def _guess_grams(size: int) -> int:
    return min(size // BYTES_PER_NEW_GRAM, MOST_GRAMS_GUESSED)


class Census:
    """Columns in order of first appearance, which puts the frequent ones close together.

    Threads read consecutive parts into vocabularies of their own, and these are merged in order,
    so neither the threads nor the batches affect the result.
    """

    def __init__(self, options: TextOptions, first_batch: Texts, n_jobs: int | None) -> None:
        if options.char_grams == "auto":
            options = replace(options, char_grams=mostly_short(first_batch))
        self.options = options
        self.n_jobs = n_jobs
        self.columns = options.n_features or Vocabulary()
        self.frequencies = np.zeros(options.n_features or 0)
        self.n_documents = 0.0
        if isinstance(self.columns, Vocabulary):
            self.columns.reserve(_guess_grams(first_batch.size))

    def add(self, texts: Texts, weights: np.ndarray | None = None) -> list[Csr]:
        """Counts a batch, and returns its unscaled rows in parts."""
        spans, n_threads = split(texts, self.n_jobs)
        self.n_documents += texts.count if weights is None else weights.sum()
        parts = []
        for first in range(0, len(spans), n_threads):
            parts += self._add_round(texts, spans[first : first + n_threads], weights)
        return parts

    def _add_round(
        self, texts: Texts, spans: list[tuple[int, int]], weights: np.ndarray | None
    ) -> list[Csr]:
        def read(span: tuple[int, int]) -> tuple[Csr, np.ndarray, Vocabulary | int]:
            columns = self.columns
            if span != spans[0] and isinstance(columns, Vocabulary):
                columns = Vocabulary()
                columns.reserve(_guess_grams(texts.sizes(*span).sum()))
            analyzer = self.options.analyzer(columns)
            part = Csr(*analyzer.rows(texts, *span, learn=True), analyzer.n_columns)
            own_weights = None if weights is None else weights[slice(*span)]
            return part, document_counts(part, np.arange(part.shape[0]), own_weights), columns

        return [self._merge(*counted) for counted in threads.run(read, spans, len(spans))]

    def _merge(self, part: Csr, counts: np.ndarray, columns: Vocabulary | int) -> Csr:
        if columns is self.columns:
            counts[: len(self.frequencies)] += self.frequencies
            self.frequencies = counts
            return part
        assert isinstance(self.columns, Vocabulary) and isinstance(columns, Vocabulary)
        numbers = self.columns.merge(columns)
        self.frequencies = np.pad(self.frequencies, (0, self.columns.size - len(self.frequencies)))
        np.add.at(self.frequencies, numbers, counts)
        renumber(part, numbers, self.n_jobs)
        return part

    def finish(self, parts: list[Csr]) -> tuple[Vocabulary | int, np.ndarray | None]:
        """The columns and their scales. Those under `min_df` are dropped, from `parts` too."""
        min_df, frequencies = self.options.min_df, self.frequencies
        least = min_df * self.n_documents if isinstance(min_df, float) else min_df * (min_df > 1)
        if not isinstance(self.columns, Vocabulary):
            scale = self._idf(frequencies)
            if least:  # a bucket cannot go, but it can count for nothing
                scale = np.float32(1 if scale is None else scale) * (frequencies >= least)
            return self.columns, scale
        kept = frequencies >= least if least else frequencies > 0
        if kept.all():
            return _trimmed(self.columns), self._idf(frequencies)
        select_columns(parts, kept, self.n_jobs)
        return _subset(self.columns, kept), self._idf(frequencies[kept])

    def _idf(self, frequencies: np.ndarray) -> np.ndarray | None:
        if self.options.weighting != "tfidf":
            return None
        idf = np.add(frequencies, 1, dtype=np.float32)
        np.log(np.divide(1 + float(self.n_documents), idf, out=idf), out=idf)
        return np.add(idf, 1, out=idf)


def _trimmed(vocabulary: Vocabulary) -> Vocabulary:
    """Gives back the room that repetitive texts left unused."""
    if vocabulary.capacity <= 2 * vocabulary.size:
        return vocabulary
    return Vocabulary(vocabulary.keys.copy(), vocabulary.names.copy())


def _subset(vocabulary: Vocabulary, kept: np.ndarray) -> Vocabulary:
    lengths = np.diff(np.flatnonzero(vocabulary.names == NAME_END), prepend=-1)
    return Vocabulary(vocabulary.keys[kept], vocabulary.names[np.repeat(kept, lengths)])
