"""Texts to n-gram features, in any script."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Change, Design
from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import Contribution, Featurizer, State, weighted
from fastlr.features.text._text import NAME_END, Vocabulary
from fastlr.features.text.census import Census
from fastlr.features.text.counts import rescaled, stacked
from fastlr.features.text.naive_bayes import column_factors
from fastlr.features.text.options import TextOptions
from fastlr.features.text.texts import as_texts, split, work
from fastlr.labels.task import Task
from fastlr.support import threads

# Names the Unicode tables, the token rules and the hash. A change to any needs a new number,
# and the old behaviour kept for the models that were saved with it.
TOKENIZER = 1


class TextFeaturizer(Featurizer):
    """A fitted map from texts to columns: see `fit`, `fit_batches` and `hashed`."""

    input = "text"
    repeats_by_chance = False

    def __init__(
        self, options: TextOptions, columns: Vocabulary | int, scale: np.ndarray | None
    ) -> None:
        self.options = options
        self.scale = scale  # float32, each column's idf or other multiplier; None for ones
        self._columns = columns
        self._analyzer = options.analyzer(columns, scale)

    @classmethod
    def fit(
        cls,
        data: Any,
        options: TextOptions,
        n_jobs: int | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> tuple[Self, Matrix]:
        """The featuriser of these texts, and their matrix. A weight counts as that many copies."""
        texts = as_texts(data)
        if sample_weight is not None and len(sample_weight) != texts.count:
            raise ValueError(f"there are {texts.count} texts but {len(sample_weight)} weights")
        census = Census(options, texts, n_jobs)
        parts = list(census.add(texts, sample_weight))
        featurizer = cls(census.options, *census.finish(parts))
        return featurizer, featurizer._stack(parts, n_jobs)

    @classmethod
    def fit_batches(
        cls, batches: Iterable[Any], options: TextOptions, n_jobs: int | None = None
    ) -> Self:
        """As `fit`, a batch (perhaps `Weighted`) at a time. The first decides "auto" grams."""
        census = None
        for data, weights in map(weighted, batches):
            if (texts := as_texts(data)).count:
                census = census or Census(options, texts, n_jobs)
                for _ in census.add(texts, weights):
                    pass  # no rows are kept
        if census is None:
            raise ValueError("there are no texts to fit")
        return cls(census.options, *census.finish([]))

    @classmethod
    def hashed(cls, n_features: int) -> Self:
        """A featuriser that needs no fit: tf-idf without the idf."""
        return cls(TextOptions(char_grams=False, n_features=n_features), n_features, None)

    @property
    def n_features(self) -> int:
        return self._analyzer.n_columns

    def transform(self, data: Any, n_jobs: int | None = None) -> Matrix:
        texts = as_texts(data)

        def read(span: tuple[int, int]) -> Matrix:
            return Matrix.sparse(*self._analyzer.rows(texts, *span, learn=False), self.n_features)

        return self._stack(threads.run(read, *split(texts, n_jobs)), n_jobs)

    def _stack(self, parts: list[Matrix], n_jobs: int | None) -> Matrix:
        return stacked(parts, self.n_features, self.scale, self.options.unit_rows, n_jobs)

    def margins(self, data: Any, weights: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        texts = as_texts(data)
        margins = np.empty((texts.count, weights.shape[1]))
        if work(texts) < threads.WORK_PER_THREAD:
            self._analyzer.margins(texts, 0, texts.count, weights, margins)
        else:
            threads.run(
                lambda span: self._analyzer.margins(texts, *span, weights, margins),
                *split(texts, n_jobs),
            )
        return margins

    def scaled(self, factors: np.ndarray) -> Self:
        """This featuriser with each column multiplied by a factor, before rows are normalised."""
        scale = np.array(factors, np.float32)
        if self.scale is not None:
            scale *= self.scale
        return type(self)(self.options, self._columns, scale)

    def supervised(self, design: Design, task: Task) -> tuple[Self, Change]:
        """Columns that no training row holds are dropped, as an unseen text's words would be."""
        factors = column_factors(design, task)
        return self.scaled(factors), partial(_rescaled_rows, factors, self.options.unit_rows)

    def as_batch(self, row: Any) -> list[Any]:
        return [row]

    def explain(self, row: str | list[str], column_weights: np.ndarray) -> list[Contribution]:
        """The parts of `transform([row]) @ column_weights`, the largest in size first.

        A character gram counts towards its word. The spans of a list of tokens are places in
        `" ".join(tokens)`.
        """
        spelling, tokens, (starts, ends, columns, values) = self._analyzer.trace(as_texts([row]))
        firsts = np.searchsorted(tokens[:, 1], starts, "right")
        lasts = np.searchsorted(tokens[:, 0], ends) - 1
        places, place_of = np.unique(firsts * len(tokens) + lasts, return_inverse=True)
        shares = np.bincount(place_of, values * column_weights[columns], len(places))
        first_tokens, last_tokens = (tokens[i].tolist() for i in np.divmod(places, len(tokens)))

        totals: dict[bytes, float] = {}
        spans: dict[bytes, list[tuple[int, int]]] = {}
        for first, last, share in zip(first_tokens, last_tokens, shares.tolist(), strict=True):
            phrase = spelling[first[0] : last[1]]
            totals[phrase] = totals.get(phrase, 0.0) + share
            spans.setdefault(phrase, []).append((first[2], last[3]))
        found = (Contribution(key.decode(), total, spans[key]) for key, total in totals.items())
        return sorted(found, key=lambda contribution: -abs(contribution.share))

    def names(self, columns: np.ndarray) -> list[str]:
        """Words as `not good`, character grams as `[ goo]`, hash buckets as `#123`."""
        if not isinstance(self._columns, Vocabulary):
            return [f"#{column}" for column in np.asarray(columns).tolist()]
        names, columns = self._columns.names.data, np.asarray(columns, np.intp)
        starts, ends = self._name_ends[:-1][columns] + 1, self._name_ends[1:][columns]
        return [
            str(names[start:end], "utf-8", "replace")
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]

    @cached_property
    def _name_ends(self) -> np.ndarray:
        assert isinstance(self._columns, Vocabulary)
        return np.insert(np.flatnonzero(self._columns.names == NAME_END), 0, -1)

    def row_keys(self, matrix: Matrix) -> np.ndarray:
        """From the n-grams' own hashes, which the other texts have no say in."""
        keys = self._columns.keys if isinstance(self._columns, Vocabulary) else None
        return replace(matrix, values=None).hashes(keys)

    def state(self) -> State:
        options = asdict(self.options) | {"ngram_range": list(self.options.ngram_range)}
        state = {"tokenizer": TOKENIZER, "options": options, "scale": self.scale}
        if isinstance(self._columns, Vocabulary):
            state |= {"keys": self._columns.keys, "names": self._columns.names}
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        try:
            if state["tokenizer"] != TOKENIZER:
                raise ValueError("the model's tokeniser is from a later fastlr; upgrade to use it")
            options = TextOptions(**state["options"])
            scale = None if state["scale"] is None else _vector(state, "scale", np.float32)
            columns = options.n_features or Vocabulary(
                _vector(state, "keys", np.uint64), _vector(state, "names", np.uint8)
            )
        except (KeyError, TypeError) as error:
            raise ValueError(f"the model's text features are damaged: {error!r}") from None
        if scale is not None and not np.isfinite(scale).all():
            raise ValueError("the model's text features are damaged: a scale is not finite")
        return cls(options, columns, scale)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),)


def _rescaled_rows(factors: np.ndarray, unit_rows: bool, block: Block) -> Block:
    return replace(block, matrix=rescaled(block.matrix, factors, unit_rows))


def _vector(state: State, name: str, dtype: type) -> np.ndarray:
    array = state[name]
    if not (isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype == dtype):
        raise TypeError(f"{name} is not a vector of {dtype.__name__}")
    return np.require(array, requirements=["C", "A"])
