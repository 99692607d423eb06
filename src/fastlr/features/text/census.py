"""Learning a vocabulary and its document frequencies, a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.features.text._text import NAME_END, Analyzer, Texts, Vocabulary
from fastlr.features.text.counts import Part, Scaling, count_documents, renumber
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
        options = replace(options, hangul_grams=options.char_grams is not False)
        if options.char_grams == "auto":
            options = replace(options, char_grams=mostly_short(first_batch))
        self.options = replace(options, segmented=first_batch.segmented)
        self.n_jobs = n_jobs
        self.columns = options.n_features or Vocabulary()
        self.frequencies = np.zeros(self.n_columns)  # with room to spare at the end
        self.holders: np.ndarray | None = None  # how many texts, if the frequencies are weights
        self.n_documents = 0.0
        if isinstance(self.columns, Vocabulary):
            self.columns.reserve(_guess_grams(first_batch.size))

    @property
    def n_columns(self) -> int:
        return self.columns.size if isinstance(self.columns, Vocabulary) else self.columns

    def add(self, texts: Texts, weights: np.ndarray | None = None) -> Iterator[Part]:
        """Counts a batch, yielding its unscaled rows in parts."""
        spans, n_threads = split(texts, self.n_jobs)
        self.n_documents += texts.count if weights is None else float(np.sum(weights))
        for first in range(0, len(spans), n_threads):
            together = spans[first : first + n_threads]
            for span, part in zip(together, self._read(texts, together), strict=True):
                self._count(part.matrix, None if weights is None else weights[slice(*span)])
                yield part

    def _read(self, texts: Texts, spans: list[tuple[int, int]]) -> list[Part]:
        """Reads a span on each thread. Only the first may add to the shared vocabulary."""

        def read(span: tuple[int, int]) -> tuple[Part, Vocabulary | None]:
            own = None
            if span != spans[0] and isinstance(self.columns, Vocabulary):
                own = Vocabulary()
                own.reserve(_guess_grams(texts.sizes(*span).sum()))
            analyzer = Analyzer(self.options, own or self.columns)
            return Part.read(analyzer, texts, span, learn=True), own

        results = threads.run(read, spans, len(spans))
        for part, own in results:
            if own is not None and isinstance(self.columns, Vocabulary):
                renumber(part.matrix, self.columns.merge(own), self.n_jobs)
        return [part for part, _ in results]

    def _count(self, part: Matrix, weights: np.ndarray | None) -> None:
        rows = np.arange(part.n_rows, dtype=np.int64)
        if weights is not None and self.holders is None and self._hides_names:
            self.holders = self.frequencies.copy()
        self.frequencies = _with_room(self.frequencies, self.n_columns)
        count_documents(part, rows, weights, self.frequencies)
        if self.holders is not None:
            self.holders = _with_room(self.holders, self.n_columns)
            count_documents(part, rows, None if weights is None else weights > 0, self.holders)

    @property
    def _hides_names(self) -> bool:
        return self.options.classifying and isinstance(self.columns, Vocabulary)

    def finish(self, parts: list[Part]) -> tuple[Vocabulary | int, Scaling]:
        """The columns and their scales. Those under `min_df` are dropped, from `parts` too."""
        columns, frequencies = self.columns, self.frequencies[: self.n_columns]
        least, idf, unseen = self._least_frequency(), self._idf(frequencies), 0.0
        kept = frequencies >= least if least else frequencies > 0
        if self.options.classifying and idf is not None:
            unseen = float(idf.max(initial=0, where=frequencies > 0))  # the rarest feature's
        if not isinstance(columns, Vocabulary):
            if least:  # a bucket cannot go, but it can count for nothing
                idf = kept * (np.float32(1) if idf is None else idf)
            return columns, Scaling(idf, unseen, self.options.unit_rows)
        if self._hides_names:
            holders = frequencies if self.holders is None else self.holders[: self.n_columns]
            columns.forget_names((holders > 1).view(np.uint8))
        if kept.all():
            return _trimmed(columns), Scaling(idf, unseen, self.options.unit_rows)
        for k, part in enumerate(parts):
            parts[k] = part.select(kept, self.n_jobs)
        idf = None if idf is None else idf[kept]
        return _subset(columns, kept), Scaling(idf, unseen, self.options.unit_rows)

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


def _with_room(counts: np.ndarray, size: int) -> np.ndarray:
    if len(counts) >= size:
        return counts
    larger = np.zeros(2 * size)
    larger[: len(counts)] = counts
    return larger


def _trimmed(vocabulary: Vocabulary) -> Vocabulary:
    """Gives back the room that repetitive texts left unused."""
    if vocabulary.capacity <= 2 * vocabulary.size:
        return vocabulary
    return Vocabulary(vocabulary.keys.copy(), vocabulary.names.copy())


def _subset(vocabulary: Vocabulary, kept: np.ndarray) -> Vocabulary:
    lengths = np.diff(np.flatnonzero(vocabulary.names == NAME_END), prepend=-1)
    return Vocabulary(vocabulary.keys[kept], vocabulary.names[np.repeat(kept, lengths)])
