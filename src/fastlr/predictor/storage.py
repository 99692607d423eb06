"""The container of model files: JSON and raw arrays, with a version and a checksum.

docs/model-files.md describes the format. Reading runs no code and trusts nothing.
"""

import json
import math
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np

from fastlr.predictor import deflating
from fastlr.support.atomic import atomic_write

Path = str | os.PathLike[str]

MAGIC, VERSION = b"\x89fastlr\n", 2
# The magic, the version, the CRC-32 of all that follows, and the sizes of the file and its JSON.
PREFIX = struct.Struct("<8sIIQQ")
CHECKED_FROM = 16
ALIGNMENT = 64
# Sparse and deflated arrays may unpack to this many bytes, and this many for each of the file's.
FREE_BYTES, BYTES_PER_BYTE = 2**28, 100
# An array goes sparse if it has this many cells, and at most this share of them are not zero.
SPARSE_CELLS, SPARSE_SHARE = 256, 0.4
# In a compressed file, an array of this many bytes is deflated.
DEFLATED_BYTES = 256

_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[US][1-9]\d{0,6}|[Mm]8\[\w+\])")
# Values that are stored as a string: how to spell one, and how to read it back.
_SPELT: dict[type, tuple[Callable, Callable]] = {
    float: (repr, float),
    bytes: (bytes.hex, bytes.fromhex),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    Decimal: (str, Decimal),
}
_READERS = {kind.__name__: read for kind, (_, read) in _SPELT.items()}


def write(path: Path, document: dict[str, Any], compress: bool = False) -> None:
    """Save whole or not at all. A value of a type that the format lacks raises TypeError."""
    parts = _parts(document, compress)
    with atomic_write(path) as file:
        file.writelines(parts)


def compressed_size(document: dict[str, Any]) -> int:
    return sum(map(len, _parts(document, compress=True)))


def _parts(document: dict[str, Any], compress: bool) -> list[Any]:
    encoder = _Encoder(compress)
    header = json.dumps(encoder.encode(document), separators=(",", ":")).encode()
    header += b" " * (-(PREFIX.size + len(header)) % ALIGNMENT)
    size = PREFIX.size + len(header) + encoder.size
    padding = bytes(max(0, math.ceil((encoder.unpacked - FREE_BYTES) / BYTES_PER_BYTE) - size))
    sizes, parts = (size + len(padding), len(header)), [header, *encoder.parts, padding]
    checksum = zlib.crc32(PREFIX.pack(MAGIC, VERSION, 0, *sizes)[CHECKED_FROM:])
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return [PREFIX.pack(MAGIC, VERSION, checksum, *sizes), *parts]


def can_store(value: Any) -> bool:
    try:
        _Encoder().encode(value)
    except TypeError:
        return False
    return True


@contextmanager
def reading(path: Path) -> Iterator[dict[str, Any]]:
    """The saved document. Whatever in it does not make sense to the caller becomes a ValueError."""
    header, body = _verified(path)
    try:
        yield _Decoder(body, len(header) + len(body)).decode(json.loads(header))
    except ValueError as error:
        raise ValueError(f"{path} cannot be loaded: {error}") from None
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{path} cannot be loaded: its contents are damaged ({error!r})") from None


def _verified(path: Path) -> tuple[bytes, np.ndarray]:
    with open(path, "rb") as file:
        prefix = file.read(PREFIX.size)
        if not prefix.startswith(MAGIC):
            raise ValueError(f"{path} is not a fastlr model file")
        if len(prefix) < PREFIX.size:
            raise ValueError(f"{path} is cut short; copy or save it again")
        _, version, checksum, size, header_size = PREFIX.unpack(prefix)
        if version > VERSION:
            raise ValueError(
                f"{path} is in format {version}, newer than the {VERSION} that this fastlr reads; "
                "upgrade fastlr"
            )
        if (found := os.fstat(file.fileno()).st_size) != size:
            fault = "is cut short" if found < size else "is damaged"
            raise ValueError(f"{path} {fault}: it has {found:,} bytes, and should have {size:,}")
        rest = np.empty(size - PREFIX.size, np.uint8)
        file.readinto(rest.data)
    if version < 1 or zlib.crc32(rest.data, zlib.crc32(prefix[CHECKED_FROM:])) != checksum:
        raise ValueError(f"{path} is damaged: its checksum does not match; copy or save it again")
    return rest[:header_size].tobytes(), rest[header_size:]


class _Encoder:
    """Turns values into JSON, in which every object is one `{type: content}`, and array bytes."""

    def __init__(self, compress: bool = False) -> None:
        self.compress = compress
        self.parts: list[Any] = []
        self.size = self.unpacked = 0

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, int | str):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.ndarray):
            return self._array(value)
        for kind, (spell, _) in _SPELT.items():
            if isinstance(value, kind):
                return {kind.__name__: spell(value)}
        raise TypeError(f"a model file cannot hold {value!r}, which is a {type(value).__name__}")

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.names:
            return {"records": self.encode({name: array[name] for name in array.dtype.names})}
        if array.dtype.kind in "OT" and array.ndim == 1:
            return {"objects": self.encode(array.tolist())}
        array = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        if not _DTYPE.fullmatch(array.dtype.str):
            raise TypeError(f"a model file cannot hold an array of {array.dtype}")
        cells = array.reshape(-1)
        if array.dtype.str == "<f8" and array.size >= SPARSE_CELLS:
            bits = cells.view(np.uint64)  # so that -0.0 stays what it is
            if np.count_nonzero(bits) <= SPARSE_SHARE * array.size:
                places = np.flatnonzero(bits).astype(np.min_scalar_type(array.size))
                self.unpacked += array.nbytes
                return {"sparse": self.encode([list(array.shape), places, cells[places]])}
        if self.compress and array.nbytes >= DEFLATED_BYTES:
            self.unpacked += array.nbytes
            differenced, data = deflating.deflate(cells)
            content = [array.dtype.str, array.shape, differenced, self._plain(data)]
            return {"deflated": content}
        return self._plain(array)

    def _plain(self, array: np.ndarray) -> Any:
        start, padding = self.size, bytes(-array.nbytes % ALIGNMENT)
        self.parts += [array.reshape(-1).view(np.uint8).data, padding]
        self.size += array.nbytes + len(padding)
        return {"array": [array.dtype.str, array.shape, start]}


class _Decoder:
    def __init__(self, body: np.ndarray, file_size: int) -> None:
        self.body, self.end = body, 0
        self.allowance = FREE_BYTES + BYTES_PER_BYTE * (PREFIX.size + file_size)

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        content = self.decode(content)
        match kind, content:
            case "tuple", list():
                return tuple(content)
            case "dict", list():
                return dict(content)
            case "objects", list():
                return np.fromiter(content, object, len(content))
            case "records", dict():
                types = [(name, column.dtype) for name, column in content.items()]
                return np.asarray(np.rec.fromarrays(list(content.values()), types))
            case "array", list():
                return self._array(*content)
            case "sparse", list():
                return self._sparse(*content)
            case "deflated", list():
                return self._deflated(*content)
            case _, str() if kind in _READERS:
                return _READERS[kind](content)
        raise ValueError("it holds a value of an unknown type")

    def _array(self, dtype: str, shape: list[int], start: int) -> np.ndarray:
        # Arrays never overlap, so together they are no larger than the file.
        if not _DTYPE.fullmatch(dtype) or start < self.end or start % ALIGNMENT:
            raise ValueError("an array has an unknown type or is out of place")
        self.end = start + _cells(shape) * np.dtype(dtype).itemsize
        return _checked(self.body[start : self.end].view(dtype).reshape(shape))

    def _allow(self, size: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            raise ValueError(f"it would unpack to {size:,} bytes, too many for a file of its size")

    def _deflated(
        self, dtype: str, shape: list[int], differenced: bool, data: np.ndarray
    ) -> np.ndarray:
        if not _DTYPE.fullmatch(dtype):
            raise ValueError("an array has an unknown type")
        self._allow(_cells(shape) * np.dtype(dtype).itemsize)
        cells = deflating.inflate(data, np.dtype(dtype), _cells(shape), differenced)
        return _checked(cells.reshape(shape))

    def _sparse(self, shape: list[int], places: np.ndarray, values: np.ndarray) -> np.ndarray:
        self._allow(8 * _cells(shape))
        array = np.zeros(shape)
        array.put(places, values)
        return array


def _checked(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "U" and array.reshape(-1).view("<u4").max(initial=0) > 0x10FFFF:
        raise ValueError("a string is not Unicode")
    return array


def _cells(shape: list[int]) -> int:
    """The number of cells. An empty array may not claim a vast side: its users would loop on it."""
    cells = math.prod(map(int, shape))
    if min(shape, default=0) < 0 or (not cells and max(shape) > FREE_BYTES):
        raise ValueError(f"an array cannot have the shape {shape}")
    return cells
