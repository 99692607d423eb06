"""Text features as people read them: their names, and where a text has each phrase."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from fastlr.features.text._text import NAME_END, Analyzer, Texts, Vocabulary
from fastlr.features.text.counts import Part


class Names:
    """Those of a vocabulary, in which a feature may have none."""

    def __init__(
        self, vocabulary: Vocabulary, analyzer: Analyzer, scale: np.ndarray | None
    ) -> None:
        self._bytes, self._analyzer, self._scale = vocabulary.names, analyzer, scale
        self._ends = np.flatnonzero(self._bytes == NAME_END).astype(np.int64)
        self._starts = np.append(0, self._ends + 1)[:-1]

    def of(self, columns: np.ndarray) -> list[str]:
        columns, data = np.asarray(columns, np.intp), self._bytes.data
        places = columns.tolist(), self._starts[columns].tolist(), self._ends[columns].tolist()
        return [
            str(data[start:end], "utf-8", "replace") or f"#{column}"
            for column, start, end in zip(*places, strict=True)
        ]

    def folded(self, weights: np.ndarray) -> np.ndarray:
        """Each word's weight with its character grams', as in a row of unit length that holds it
        alone: a plain sum would favour long words. What is no word or phrase has 0."""
        words, grams, parts = self._grams_of_words
        totals = weights + np.bincount(words, parts * weights[grams], len(weights))
        totals /= np.sqrt(1 + np.bincount(words, parts**2, len(weights)))
        return np.where(self._is_gram | (self._starts == self._ends), 0, totals)

    @cached_property
    def _is_gram(self) -> np.ndarray:
        opened, closed = (
            self._bytes[self._starts] == ord("["),
            self._bytes[self._ends - 1] == ord("]"),
        )
        return opened & closed

    @cached_property
    def _grams_of_words(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pairs of a word and one of its character grams, and the gram's value over the word's."""
        spaces = np.flatnonzero(self._bytes == ord(" "))
        single = (self._starts < self._ends) & ~self._is_gram & self._is_gram.any()
        single[np.searchsorted(self._ends, spaces)] = False
        words = np.flatnonzero(single)
        texts = Texts(len(words))
        texts.borrow_utf8(0, self._bytes, self._starts[words], self._ends[words])
        rows = Part.read(self._analyzer, texts, (0, len(words)), learn=False).matrix
        kept = self._is_gram[rows.indices]
        words, grams, parts = (
            np.repeat(words, rows.lengths)[kept],
            rows.indices[kept],
            rows.values[kept],
        )
        if self._scale is None:
            return words, grams, parts
        own = self._scale[words]
        return words, grams, parts * self._scale[grams] / np.where(own > 0, own, np.inf)


class Spans(Mapping[str, list[tuple[int, int]]]):
    """Each (start, end) of each phrase in a text. Millions of them wait as arrays."""

    def __init__(self, phrases: list[str], occurrences: np.ndarray) -> None:
        """An occurrence is a row of a phrase's number, a start and an end."""
        self._phrases, self._occurrences = phrases, occurrences

    @cached_property
    def _places(self) -> dict[str, np.ndarray]:
        numbers = self._occurrences[:, 0]
        places = self._occurrences[np.argsort(numbers, kind="stable"), 1:]
        each = np.split(places, np.cumsum(np.bincount(numbers)))[:-1]
        return dict(zip(self._phrases, each, strict=True))

    def __getitem__(self, phrase: str) -> list[tuple[int, int]]:
        return [(start, end) for start, end in self._places[phrase].tolist()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._phrases)

    def __len__(self) -> int:
        return len(self._phrases)

    def __repr__(self) -> str:
        return repr(dict(self))
