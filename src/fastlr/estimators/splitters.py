"""scikit-learn's splitters, and lists of folds, as splits."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from fastlr.training.splits import Listed


def listed_splits(cv: Any, X: Any, y: np.ndarray, *arguments: Any, **named: Any) -> list[Listed]:
    """What a scikit-learn `cv` makes of these arguments to its `split`."""
    n_rows, numbers, splits = len(y), np.arange(len(y)), []
    for fold in check_cv(cv).split(X, y, *arguments, **named):
        if not all(map(len, fold)):
            raise ValueError("cv gave a fold with no rows to train on, or none to hold out")
        try:
            trained, held = (np.bincount(numbers[np.asarray(rows)], None, n_rows) for rows in fold)
        except IndexError as error:
            raise ValueError(f"cv gave a fold that does not fit {n_rows:,} rows: {error}") from None
        splits.append(Listed(trained, held))
    if not splits:
        raise ValueError("cv gave no folds; if it is a generator, it has been used up")
    return splits
