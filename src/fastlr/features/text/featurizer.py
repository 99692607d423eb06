"""Texts to n-gram features, in any script."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Change, Design
from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import Featurizer, Parts, State, Upkeep, weighted
from fastlr.features.text import pruning
from fastlr.features.text._text import Analyzer, Vocabulary
from fastlr.features.text.census import Census
from fastlr.features.text.counts import Part, Scaling, rescaled, stacked, summed_keys
from fastlr.features.text.naive_bayes import column_factors
from fastlr.features.text.names import Names, Spans
from fastlr.features.text.options import TOKENIZER, TextOptions
from fastlr.features.text.texts import as_texts, split, work
from fastlr.labels.task import Task
from fastlr.support import threads


class TextFeaturizer(Featurizer):
    """A fitted map from texts to columns: see `fit`, `fit_batches` and `hashed`."""

    input = "text"
    repeats_by_chance = False

    def __init__(self, options: TextOptions, columns: Vocabulary | int, scaling: Scaling) -> None:
        self.options, self.scaling, self._columns = options, scaling, columns
        self._analyzer = Analyzer(options, columns, scaling.columns, scaling.unseen)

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
        return featurizer, stacked(parts, featurizer.n_features, featurizer.scaling, n_jobs)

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
        options = TextOptions(char_grams=False, n_features=n_features, hangul_grams=True)
        return cls(options, n_features, Scaling(None, unseen=0.0, unit_rows=True))

    @property
    def n_features(self) -> int:
        return self._analyzer.n_columns

    def transform(self, data: Any, n_jobs: int | None = None) -> Matrix:
        texts = as_texts(data)
        read = partial(Part.read, self._analyzer, texts, learn=False)
        parts = threads.run(read, *split(texts, n_jobs))
        return stacked(parts, self.n_features, self.scaling, n_jobs)

    def margins(self, data: Any, weights: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        texts = as_texts(data)
        margins = np.empty((texts.count, weights.shape[1]))
        if texts.count == 1 or work(texts) < threads.WORK_PER_THREAD:
            self._analyzer.margins(texts, 0, texts.count, weights, margins)
        else:
            threads.run(
                lambda span: self._analyzer.margins(texts, *span, weights, margins),
                *split(texts, n_jobs),
            )
        return margins

    def scaled(self, factors: Scaling) -> tuple[Self, Change]:
        """This featuriser with its scales multiplied, and what that does to its rows."""
        scaled = type(self)(self.options, self._columns, self.scaling.times(factors))
        return scaled, partial(_rescaled_rows, factors)

    def supervised(self, design: Design, task: Task) -> tuple[Self, Change]:
        """A column that no training row holds only lengthens a row, as an unseen word does."""
        return self.scaled(Scaling(*column_factors(design, task), self.options.unit_rows))

    def as_batch(self, row: Any) -> list[Any]:
        return [row]

    def explain(self, row: str | list[str], column_weights: np.ndarray) -> Parts:
        """By phrase, spelt as in this text. A character gram counts towards its word.

        The spans of a list of tokens are places in `" ".join(tokens)`.
        """
        names, shares, occurrences = self._analyzer.phrases(as_texts([row]), column_weights)
        return Parts(names, shares, Spans(names, occurrences))

    def names(self, columns: np.ndarray) -> list[str]:
        """Words as `not good`, character grams as `[ goo]`, and a column with no name as `#123`."""
        if not isinstance(self._columns, Vocabulary):
            return [f"#{column}" for column in np.asarray(columns).tolist()]
        return self._names.of(columns)

    def folded(self, column_weights: np.ndarray) -> np.ndarray:
        if not isinstance(self._columns, Vocabulary):
            return column_weights
        return self._names.folded(column_weights)

    @cached_property
    def _names(self) -> Names:
        assert isinstance(self._columns, Vocabulary)
        return Names(self._columns, self._analyzer, self.scaling.columns)

    def row_keys(self, matrix: Matrix) -> np.ndarray:
        """From the n-grams' own hashes, which the other texts have no say in."""
        if isinstance(self._columns, Vocabulary):
            return summed_keys(matrix, self._columns.keys)
        return replace(matrix, values=None).hashes()

    def upkeep(self) -> Upkeep:
        costs = np.full(self.n_features, pruning.COST)
        slack = pruning.slack(self.scaling, self.n_features)
        return Upkeep(costs, slack, heirs=np.full(self.n_features, -1))

    def pruned(self, worth: np.ndarray, named: float, bits: int) -> tuple[Self, np.ndarray]:
        vocabulary, scaling, kept = pruning.pruned(self._columns, self.scaling, worth, named, bits)
        return type(self)(self.options, vocabulary, scaling), kept

    def state(self) -> State:
        options = asdict(self.options) | {"ngram_range": list(self.options.ngram_range)}
        state = {"tokenizer": options.pop("tokenizer"), "options": options}
        state |= {"scale": self.scaling.columns, "unseen_scale": self.scaling.unseen}
        if isinstance(self._columns, Vocabulary):
            keys = self._columns.keys
            state["keys"] = keys.astype(np.uint32) if self._columns.short_keys else keys
            state["names"] = self._columns.names
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        try:
            if state["tokenizer"] not in range(1, TOKENIZER + 1):
                raise ValueError("the model's tokeniser is from a later fastlr; upgrade to use it")
            stored = {"segmented": True} | state["options"]
            options = TextOptions(**stored, tokenizer=state["tokenizer"])
            unseen = float(state.get("unseen_scale", 0))
            scale = None if state["scale"] is None else _vector(state, "scale", np.float32)
            columns: Vocabulary | int = options.n_features or 0
            if not columns or ("keys" in state and state["keys"].dtype == np.uint32):
                keys = _vector(state, "keys", np.uint64, np.uint32)
                columns = Vocabulary(keys, _vector(state, "names", np.uint8))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"the model's text features are damaged: {error!r}") from None
        if not np.isfinite(unseen) or (scale is not None and not np.isfinite(scale).all()):
            raise ValueError("the model's text features are damaged: a scale is not finite")
        return cls(options, columns, Scaling(scale, unseen, options.unit_rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),)


def _rescaled_rows(factors: Scaling, block: Block) -> Block:
    return replace(block, matrix=rescaled(block.matrix, factors))


def _vector(state: State, name: str, *dtypes: type) -> np.ndarray:
    array = state[name]
    if not (isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype in dtypes):
        raise TypeError(f"{name} is not a vector of {dtypes[0].__name__}")
    return np.require(array, requirements=["C", "A"])
