import numpy as np

def count(text: bytes) -> tuple[int, int]: ...
def parse(
    text: bytes,
    largest_index: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    label_ends: np.ndarray,
    labels: np.ndarray,
) -> tuple[int, bool, int]: ...
