import numpy as np

from fastlr.features.text.counts import Scaling

def count_documents(
    indptr: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None: ...
def sum_keys(
    indptr: np.ndarray, columns: np.ndarray, keys: np.ndarray, sums: np.ndarray
) -> None: ...
def renumber(columns: np.ndarray, numbers: np.ndarray) -> None: ...
def scale_rows(
    indptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    unseen: np.ndarray | None,
    scaling: Scaling,
    scaled: np.ndarray,
) -> None: ...
