"""Lossless compression of the arrays of a shrunk model."""

import zlib

import numpy as np

# Integers are stored as differences if at least this share of them are no less than the one before.
RISING_SHARE = 0.75


def deflate(cells: np.ndarray) -> tuple[bool, np.ndarray]:
    """Whether the vector was differenced, and its bytes.

    Numbers go in planes: all their first bytes, then all their second bytes and so on. Each plane
    has its own frequencies, and those of rounded or small numbers are mostly zeros.
    """
    differenced = cells.dtype.kind in "iu" and np.mean(cells[1:] >= cells[:-1]) >= RISING_SHARE
    if differenced:
        cells = np.diff(cells, prepend=cells.dtype.type(0))
    planes = cells.view(np.uint8).reshape(-1, _planes(cells.dtype)).T
    # Only text has phrases that repeat. Looking for them in numbers is slow, and does worse.
    strategy = zlib.Z_RLE if differenced or len(planes) > 1 else zlib.Z_DEFAULT_STRATEGY
    stream = zlib.compressobj(strategy=strategy)
    parts = [stream.compress(plane.tobytes()) + stream.flush(zlib.Z_BLOCK) for plane in planes]
    return bool(differenced), np.frombuffer(b"".join([*parts, stream.flush()]), np.uint8)


def inflate(data: np.ndarray, dtype: np.dtype, count: int, differenced: bool) -> np.ndarray:
    """It makes no more bytes than `count` cells take, whatever the data hold."""
    size = count * dtype.itemsize
    try:
        planes = np.frombuffer(zlib.decompressobj().decompress(data.data, size + 1), np.uint8)
    except zlib.error as error:
        raise ValueError(f"a compressed array is damaged: {error}") from None
    if len(planes) != size:
        raise ValueError("a compressed array has the wrong length")
    cells = planes.reshape(_planes(dtype), -1).T.flatten().view(dtype)
    return np.cumsum(cells, dtype=dtype, out=cells) if differenced else cells


def _planes(dtype: np.dtype) -> int:
    return dtype.itemsize if dtype.kind in "iuf" else 1
