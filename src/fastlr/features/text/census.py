"""Learning a vocabulary and its document frequencies, a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.features.text._text import NAME_END, Texts, Vocabulary
from fastlr.features.text.counts import count_documents, renumber
from fastlr.features.text.options import TextOptions
from fastlr.features.text.texts import split
from fastlr.support import threads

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
        self.frequencies = np.zeros(self.n_columns)  # with room to spare at the end
        self.n_documents = 0.0
        if isinstance(self.columns, Vocabulary):
            self.columns.reserve(_guess_grams(first_batch.size))

    @property
    def n_columns(self) -> int:
        return self.columns.size if isinstance(self.columns, Vocabulary) else self.columns

    def add(self, texts: Texts, weights: np.ndarray | None = None) -> Iterator[Matrix]:
        """Counts a batch, yielding its unscaled rows in parts."""
        spans, n_threads = split(texts, self.n_jobs)
        self.n_documents += texts.count if weights is None else float(np.sum(weights))
        for first in range(0, len(spans), n_threads):
            together = spans[first : first + n_threads]
            for span, part in zip(together, self._read(texts, together), strict=True):
                self._count(part, None if weights is None else weights[slice(*span)])
                yield part

    def _read(self, texts: Texts, spans: list[tuple[int, int]]) -> list[Matrix]:
        """Reads a span on each thread. Only the first may add to the shared vocabulary."""

        def read(span: tuple[int, int]) -> tuple[Matrix, Vocabulary | None]:
            own = None
            if span != spans[0] and isinstance(self.columns, Vocabulary):
                own = Vocabulary()
                own.reserve(_guess_grams(texts.sizes(*span).sum()))
            analyzer = self.options.analyzer(own or self.columns)
            return Matrix.sparse(*analyzer.rows(texts, *span, learn=True), analyzer.n_columns), own

        results = threads.run(read, spans, len(spans))
        for part, own in results:
            if own is not None and isinstance(self.columns, Vocabulary):
                renumber(part, self.columns.merge(own), self.n_jobs)
        return [part for part, _ in results]

    def _count(self, part: Matrix, weights: np.ndarray | None) -> None:
        if len(self.frequencies) < self.n_columns:
            known, self.frequencies = self.frequencies, np.zeros(2 * self.n_columns)
            self.frequencies[: len(known)] = known
        count_documents(part, np.arange(part.shape[0], dtype=np.int64), weights, self.frequencies)

    def finish(self, parts: list[Matrix]) -> tuple[Vocabulary | int, np.ndarray | None]:
        """The columns and their scales. Those under `min_df` are dropped, from `parts` too."""
        frequencies = self.frequencies[: self.n_columns]
        least = self._least_frequency()
        if not isinstance(self.columns, Vocabulary):
            scale = self._idf(frequencies)
            if least:  # a bucket cannot go, but it can count for nothing
                scale = (frequencies >= least) * (np.float32(1) if scale is None else scale)
            return self.columns, scale
        kept = frequencies >= least if least else frequencies > 0
        if kept.all():
            return _trimmed(self.columns), self._idf(frequencies)
        for k, part in enumerate(parts):
            part.n_columns, part.n_jobs = len(kept), self.n_jobs  # the vocabulary has since grown
            parts[k] = part.select(np.flatnonzero(kept))
        return _subset(self.columns, kept), self._idf(frequencies[kept])

    def _least_frequency(self) -> float:
        """0 for the default `min_df`, which must keep features whose weights add up to under 1."""
        min_df = self.options.min_df
        if isinstance(min_df, float):
            return min_df * self.n_documents
        return min_df if min_df > 1 else 0

    def _idf(self, frequencies: np.ndarray) -> np.ndarray | None:
        if self.options.weighting != "tfidf":
            return None
        idf = np.add(frequencies, 1, dtype=np.float32)
        np.log(np.divide(1 + self.n_documents, idf, out=idf), out=idf)
        return np.add(idf, 1, out=idf)


def _trimmed(vocabulary: Vocabulary) -> Vocabulary:
    """Gives back the room that repetitive texts left unused."""
    if vocabulary.capacity <= 2 * vocabulary.size:
        return vocabulary
    return Vocabulary(vocabulary.keys.copy(), vocabulary.names.copy())


def _subset(vocabulary: Vocabulary, kept: np.ndarray) -> Vocabulary:
    lengths = np.diff(np.flatnonzero(vocabulary.names == NAME_END), prepend=-1)
    return Vocabulary(vocabulary.keys[kept], vocabulary.names[np.repeat(kept, lengths)])
