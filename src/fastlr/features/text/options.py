"""What the user may choose about text features."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal, Self

import numpy as np

from fastlr.data.checks import MOST_COLUMNS
from fastlr.features.text._text import MOST_TOKENS_IN_A_GRAM, WEIGHTINGS
from fastlr.support.errors import InputError, Option
from fastlr.support.rules import FLAG, Rule, check, is_whole, one_of, whole

# Names the Unicode tables, the token rules and the hash. A change to any needs a new number, and
# the old behaviour kept for the models that were saved with it. 2 added runs of four letters in
# Thai and its neighbours.
TOKENIZER = 2


def _is_range(sizes: Any) -> bool:
    pair = isinstance(sizes, tuple | list) and len(sizes) == 2
    return pair and is_whole(sizes[0], 1) and is_whole(sizes[1], sizes[0], MOST_TOKENS_IN_A_GRAM)


RULES: dict[str, Rule] = {
    "ngram_range": (_is_range, f"(shortest, longest), from 1 to {MOST_TOKENS_IN_A_GRAM} tokens"),
    "char_grams": (lambda v: FLAG[0](v) or v == "auto", 'True, False or "auto"'),
    "min_df": (
        lambda v: is_whole(v, 1, 2**63) or (isinstance(v, float | np.floating) and 0 <= v <= 1),
        "a whole number of texts, or a share of them from 0.0 to 1.0",
    ),
    "weighting": one_of(*WEIGHTINGS),
    "n_features": whole(1, MOST_COLUMNS, optional=True),
}


@dataclass(frozen=True)
class TextOptions:
    """The options of `TextVectorizer`, which documents them, checked and as plain Python values."""

    ngram_range: tuple[int, int] = (1, 2)
    char_grams: bool | Literal["auto"] = "auto"
    min_df: float = 1
    weighting: str = "tfidf"
    n_features: int | None = None
    # The rest are not the user's to choose.
    _: KW_ONLY
    tokenizer: int = TOKENIZER
    hangul_grams: bool = False  # in place of the character grams of Korean words
    segmented: bool = False  # whether a list of one string is one token, and not a row's only cell
    # Whether unseen features count in a row's length, and those of one text alone go unnamed.
    classifying: bool = False

    @classmethod
    def of(cls, estimator: Any, classifying: bool) -> Self:
        """From an estimator's parameters of the same names."""
        names = [field.name for field in fields(cls) if not field.kw_only]
        return cls(**{name: getattr(estimator, name) for name in names}, classifying=classifying)

    def __post_init__(self) -> None:
        check(vars(self), RULES)
        object.__setattr__(self, "ngram_range", tuple(map(int, self.ngram_range)))
        for name, value in list(vars(self).items()):
            if isinstance(value, np.generic):
                object.__setattr__(self, name, value.item())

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
