"""What the user asks of a table's features, and the limits on it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

from fastlr.features.text import TextOptions
from fastlr.support.rules import FLAG, check, whole

MOST_BINS = 10_000
MOST_DEGREE = 20
MOST_HASHED = 2**30
# Every product is an entry in every row. This admits degree=2 on 314 numbers.
MOST_PRODUCTS = 50_000
# Entries that products and crosses may add to one matrix, at 8 bytes each.
MOST_ADDED_ENTRIES = 10**9
# Past this many possible pairs of values, counting them takes memory in step with the rows.
MOST_PAIRS = 10**9
# The options that name columns, and the role that each gives them.
ROLE_OPTIONS = {
    "number": "number",
    "categorical": "category",
    "date": "date",
    "text": "text",
    "tags": "tags",
    "vector": "vector",
    "drop": "drop",
}
RULES = {
    "smooth": FLAG,
    "bins": whole(0, MOST_BINS),
    "degree": whole(1, MOST_DEGREE),
    "n_features": whole(1, MOST_HASHED, optional=True),
}


@dataclass(frozen=True)
class TableOptions:
    """See `fastlr.TableEncoder`. Columns are given by name or position; None means none."""

    number: Any = ()
    categorical: Any = ()
    date: Any = ()
    text: Any = ()
    tags: Any = ()
    vector: Any = ()
    drop: Any = ()
    bins: int = 32
    degree: int = 1
    cross: Any = ()
    n_features: int | None = None
    ngram_range: tuple[int, int] = (1, 2)
    char_grams: Any = "auto"
    min_df: float = 1
    smooth: bool = False  # whether a number has a rank, for smooth terms, in place of bins
    monotone: Any = ()  # the numbers whose effects are to go one way

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """From an estimator's parameters of the same names."""
        names = (field.name for field in fields(cls))
        return cls(**{name: getattr(estimator, name) for name in names if hasattr(estimator, name)})

    @property
    def for_texts(self) -> TextOptions:
        own = self.ngram_range, self.char_grams, self.min_df
        return TextOptions(*own, n_features=self.n_features, classifying=self.smooth)

    def __post_init__(self) -> None:
        for option in (*ROLE_OPTIONS, "monotone"):
            object.__setattr__(self, option, _listed(getattr(self, option)))
        object.__setattr__(self, "cross", tuple(map(_listed, _listed(self.cross))))
        if any(len(pair) != 2 for pair in self.cross):
            raise ValueError('cross takes a list of pairs of columns, as in [("city", "category")]')
        check(vars(self), RULES)


def _listed(columns: Any) -> tuple:
    if columns is None:
        return ()
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    return tuple(columns) if several else (columns,)


def count_products(n_numbers: int, degree: int) -> int:
    """The number of terms of degree 2 to `degree`, if that is within the limit."""
    products = math.comb(n_numbers + degree, degree) - n_numbers - 1
    if products > MOST_PRODUCTS:
        raise ValueError(
            f"degree={degree} on {n_numbers:,} columns of numbers makes {products:,} products, "
            f"over the limit of {MOST_PRODUCTS:,}; lower the degree or drop columns"
        )
    return products


def check_added_entries(terms: int, n_rows: int) -> None:
    if terms * n_rows > MOST_ADDED_ENTRIES:
        raise ValueError(
            f"degree and cross add {terms:,} entries to each of {n_rows:,} rows, over the limit of "
            f"{MOST_ADDED_ENTRIES:,} in one matrix; lower the degree, or use fewer crosses, "
            "columns or rows at a time"
        )


def check_pairs(left: str, n_left: int, right: str, n_right: int) -> None:
    if n_left * n_right > MOST_PAIRS:
        raise ValueError(
            f'the cross of "{left}" ({n_left:,} values) and "{right}" ({n_right:,} values) has '
            f"over {MOST_PAIRS:,} possible pairs; hash it with n_features= or leave it out"
        )
