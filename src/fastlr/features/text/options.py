"""What the user may choose about text features."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np

from fastlr.data.checks import MOST_COLUMNS
from fastlr.features.text._text import MOST_TOKENS_IN_A_GRAM, WEIGHTINGS, Analyzer, Vocabulary
from fastlr.support.errors import InputError, Option


def _is_whole(value: Any, least: int, most: float) -> bool:
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    return whole and least <= value <= most


@dataclass(frozen=True)
class TextOptions:
    """The options of `TextVectorizer`, which documents them, checked and as plain Python values."""

    ngram_range: tuple[int, int] = (1, 2)
    char_grams: bool | Literal["auto"] = "auto"
    min_df: float = 1
    weighting: str = "tfidf"
    n_features: int | None = None

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """From an estimator's parameters of the same names."""
        return cls(**{field.name: getattr(estimator, field.name) for field in fields(cls)})

    def __post_init__(self) -> None:
        sizes = self.ngram_range
        self._require(
            "ngram_range",
            isinstance(sizes, tuple | list)
            and len(sizes) == 2
            and all(_is_whole(size, 1, MOST_TOKENS_IN_A_GRAM) for size in sizes)
            and sizes[0] <= sizes[1],
            f"(shortest, longest), from 1 to {MOST_TOKENS_IN_A_GRAM} tokens",
        )
        self._require(
            "char_grams",
            isinstance(self.char_grams, bool | np.bool_) or self.char_grams == "auto",
            'True, False or "auto"',
        )
        self._require(
            "min_df",
            _is_whole(self.min_df, 1, 2**63)
            or (isinstance(self.min_df, float | np.floating) and 0 <= self.min_df <= 1),
            "a whole number of texts, or a share of them from 0.0 to 1.0",
        )
        self._require("weighting", self.weighting in WEIGHTINGS, f"one of {', '.join(WEIGHTINGS)}")
        self._require(
            "n_features",
            self.n_features is None or _is_whole(self.n_features, 1, MOST_COLUMNS),
            f"None or a whole number from 1 to {MOST_COLUMNS:,}",
        )
        object.__setattr__(self, "ngram_range", (int(sizes[0]), int(sizes[1])))
        for name, value in list(vars(self).items()):
            if isinstance(value, np.generic):
                object.__setattr__(self, name, value.item())

    def _require(self, name: str, valid: bool, wanted: str) -> None:
        if not valid:
            raise InputError(Option(name), f" must be {wanted}, not {getattr(self, name)!r}")

    def check_yield(self, count: int) -> None:
        """Refuse a fit in which the texts gave a `count` of no features."""
        if not count:
            raise InputError(
                "the texts gave no features: they are empty, or too few or too short for ",
                Option("min_df", self.min_df),
                " and ",
                Option("ngram_range", self.ngram_range),
            )

    @property
    def unit_rows(self) -> bool:
        return self.weighting == "tfidf"

    def analyzer(self, columns: Vocabulary | int, scale: np.ndarray | None = None) -> Analyzer:
        return Analyzer(self.ngram_range, self.char_grams is True, self.weighting, columns, scale)
