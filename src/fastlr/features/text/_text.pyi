from typing import Any

import numpy as np

from fastlr.features.text.options import TextOptions

MOST_TOKENS_IN_A_GRAM: int
NAME_END: int
WEIGHTINGS: tuple[str, ...]

class Texts:
    count: int
    size: int
    segmented: bool
    def __init__(self, count: int) -> None: ...
    def borrow_utf8(
        self, first: int, data: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> None: ...
    def sizes(self, start: int, stop: int) -> np.ndarray: ...
    def count_longer(self, limit: int) -> int: ...

def texts_from_list(items: list[Any]) -> Texts: ...

class Vocabulary:
    size: int
    capacity: int
    short_keys: bool
    keys: np.ndarray
    names: np.ndarray
    def __init__(self, keys: np.ndarray = ..., names: np.ndarray = ...) -> None: ...
    def reserve(self, more: int) -> None: ...
    def forget_names(self, kept: np.ndarray) -> None: ...
    def merge(self, other: Vocabulary) -> np.ndarray: ...

class Analyzer:
    n_columns: int
    def __init__(
        self,
        options: TextOptions,
        columns: Vocabulary | int,
        scale: np.ndarray | None = None,
        unseen_scale: float = 0,
    ) -> None: ...
    def rows(
        self, texts: Texts, start: int, stop: int, learn: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
    def margins(
        self, texts: Texts, start: int, stop: int, weights: np.ndarray, margins: np.ndarray
    ) -> None: ...
    def phrases(
        self, texts: Texts, weights: np.ndarray
    ) -> tuple[list[str], np.ndarray, np.ndarray]: ...
