from collections.abc import Sequence

import numpy as np

from fastlr.data.matrix import Matrix

MISSING_KEY: int

# The position of an input column, or of two earlier fields whose codes make the key `a << 32 | b`.
Source = int | tuple[int, int]

def text_key(text: str, numeric: bool) -> int:
    """A category's 64-bit key, ignoring the spaces around it. Blank text has MISSING_KEY.

    `7` and `7.0` have the key 7, and `true` and `false` 1 and 0. A padded numeral (`007`, `+7`,
    `2.50`) has its number's key only if `numeric`.
    """

def text_keys(offsets: np.ndarray, utf8: np.ndarray, numeric: bool, out: np.ndarray) -> bool:
    """`text_key` of each of Arrow's strings. True if any is a padded numeral."""

class Tally:
    """Counts keys, other than MISSING_KEY, as far as two. For one thread at a time."""

    distinct: int
    def add(self, keys: np.ndarray) -> np.ndarray:
        """The positions at which a key is seen for the second time."""

class Rule:
    size: int

class Scaled(Rule):
    """`(x - mean) / scale`: 0 if missing, and as for `low` or `high` if infinite."""

    def __init__(self, source: int, mean: float, scale: float, low: float, high: float) -> None: ...

class Missing(Rule):
    def __init__(self, source: int) -> None: ...

class Product(Rule):
    def __init__(self, left: int, right: int) -> None: ...

class Bins(Rule):
    """The number of edges at or below x; the last code is for a missing value."""

    def __init__(self, source: int, edges: np.ndarray) -> None: ...

class Clock(Rule):
    """The hour (period 24), weekday (7) or month (12) of seconds since 1970; then missing."""

    def __init__(self, source: int, period: int) -> None: ...

class Levels(Rule):
    """The position of the key among `keys`; the last code is for any other."""

    def __init__(self, source: Source, keys: np.ndarray) -> None: ...

class Hashed(Rule):
    def __init__(self, source: Source, salt: int, size: int) -> None: ...

class Plan:
    """Rules in order, each with the first column of its field."""

    def __init__(self, rules: Sequence[Rule], firsts: Sequence[int], n_inputs: int) -> None: ...
    def encode(
        self, inputs: np.ndarray, starts: np.ndarray, indices: np.ndarray, values: np.ndarray
    ) -> None:
        """Write one entry a rule for each row, from `starts[row]`. `inputs` is columns × rows."""

def copy_rows(
    part: Matrix, shift: int, ends: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> None:
    """Append each row of `part`, `shift` columns along, at `ends[row]`, which is advanced."""

def sum_repeats(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, first: int, size: int
) -> None:
    """Merge, in place, a row's entries that share one of the `size` columns from `first`."""
