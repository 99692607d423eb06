import numpy as np

def count_documents(
    indptr: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None: ...
def take_counts(counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]: ...
def renumber(columns: np.ndarray, numbers: np.ndarray) -> None: ...
def drop_negative(indptr: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None: ...
def scale_rows(
    indptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    scale: np.ndarray | None,
    unit_length: bool,
    scaled: np.ndarray,
) -> None: ...
