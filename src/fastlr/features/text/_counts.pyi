import numpy as np

def count_documents(
    indptr: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None: ...
def renumber(columns: np.ndarray, numbers: np.ndarray) -> None: ...
def scale_rows(
    indptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    scale: np.ndarray | None,
    unit_length: bool,
    scaled: np.ndarray,
) -> None: ...
