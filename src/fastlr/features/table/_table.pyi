from collections.abc import Sequence

import numpy as np

MISSING_KEY: int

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

def sum_repeats(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, first: int, size: int
) -> None: ...
