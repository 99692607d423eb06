from collections.abc import Sequence

import numpy as np

MISSING_KEY: int
GRID: int
TENTS: int
RAMPS: int

# The position of an input column, or of two earlier fields whose codes make the key `a << 32 | b`.
Source = int | tuple[int, int]

def text_key(text: str, numeric: bool) -> int: ...
def text_keys(offsets: np.ndarray, utf8: np.ndarray, numeric: bool, out: np.ndarray) -> bool: ...

class Tally:
    distinct: int
    def add(self, keys: np.ndarray, repeats: np.ndarray | None = None) -> np.ndarray: ...

class Rule:
    size: int
    def __init__(self, source: Source) -> None: ...

class Scaled(Rule):
    def __init__(
        self, source: int, mean: float, scale: float, low: float, high: float, clipped: bool = False
    ) -> None: ...

class Missing(Rule): ...
class Product(Rule): ...

class Bins(Rule):
    def __init__(self, source: int, edges: np.ndarray) -> None: ...

class Ranked(Rule):
    def __init__(self, source: int, knots: np.ndarray, heights: np.ndarray) -> None: ...

class Clock(Rule):
    def __init__(self, source: int, period: int) -> None: ...

class Levels(Rule):
    def __init__(self, source: Source, keys: np.ndarray) -> None: ...

class Values(Levels): ...

class Hashed(Rule):
    def __init__(self, source: Source, salt: int, size: int) -> None: ...

class Plan:
    def __init__(self, rules: Sequence[Rule], firsts: Sequence[int], n_inputs: int) -> None: ...
    def encode(
        self, inputs: np.ndarray, starts: np.ndarray, indices: np.ndarray, values: np.ndarray
    ) -> None: ...

class Term:
    size: int
    def __init__(
        self, shape: int, left: tuple, right: tuple | None = None, cells: np.ndarray | None = None
    ) -> None: ...

class Expansion:
    size: int
    most_entries: int
    def __init__(self, terms: Sequence[Term]) -> None: ...
    def expand(
        self, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, n_columns: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

def cell_sums(
    left: np.ndarray, n_left: int, right: np.ndarray, n_right: int, rows: np.ndarray, sparse: bool
) -> np.ndarray: ...
def cell_evidence(sums: np.ndarray, variances: np.ndarray, least: float) -> np.ndarray: ...
def sum_repeats(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, first: int, size: int
) -> None: ...
