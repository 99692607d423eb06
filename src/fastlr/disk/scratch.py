"""Arrays in temporary files.

The files have no name, so the system takes them back however the process ends. They are read and
not mapped: mapped pages would count as the process's memory, and against its address space.
"""

import errno
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import csc_array

from fastlr.support.errors import Option, Worded

# Reads one stored array.
Loader = Callable[[], Any]

FULL = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


def default_folder() -> str:
    """TMPDIR if it is set. Otherwise /var/tmp comes first, since /tmp is often held in memory."""
    if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return tempfile.gettempdir()


class ScratchError(Worded, OSError):
    def __init__(self, message: str) -> None:
        super().__init__()
        self.args = message, Option("scratch", ...)


class Scratch:
    """One file for each thread, so that those of a pass never wait for one another."""

    def __init__(self, folder: str | os.PathLike[str] | None, n_files: int) -> None:
        self.folder = default_folder() if folder is None else os.fspath(folder)
        self.n_files, self.size, self.passes = n_files, 0, 0
        self._locks = [threading.Lock() for _ in range(n_files)]  # folds may be fitted side by side

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            try:
                self._files = [
                    opened.enter_context(tempfile.TemporaryFile(buffering=0, dir=self.folder))
                    for _ in range(self.n_files)
                ]
            except OSError as error:
                raise ScratchError(
                    f'cannot write in "{self.folder}": {error.strerror}; name another folder for '
                    "the packed rows with "
                ) from None
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # nothing in them is wanted any more
            self._opened.close()

    def put(self, number: int, array: Any) -> Loader:
        """Append an array, a sparse 0/1 matrix or None to the file of this number."""
        if array is None:
            return lambda: None
        if not isinstance(array, np.ndarray):
            array = array.tocsc()
            parts = [self.put(number, part) for part in (array.data, array.indices, array.indptr)]
            return partial(_sparse, parts, array.shape)
        file, left = self._files[number], _bytes(np.ascontiguousarray(array))
        start = file.seek(0, os.SEEK_END)
        try:
            while left:
                left = left[file.write(left) :]
        except OSError as error:
            if error.errno not in FULL:
                raise
            raise ScratchError(
                f'no space is left in "{self.folder}" after {self.size / 1e6:,.0f} MB of packed '
                f"rows ({error.strerror}); free some, or name another disk's folder with "
            ) from None
        self.size += array.nbytes
        return partial(self._read, number, start, array.shape, array.dtype)

    def _read(self, number: int, start: int, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        array, file = np.empty(shape, dtype), self._files[number]
        left = _bytes(array)
        with self._locks[number]:
            file.seek(start)
            while left:
                if not (count := file.readinto(left)):
                    raise OSError(f'a scratch file in "{self.folder}" has been cut short')
                left = left[count:]
        return array


def _bytes(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _sparse(parts: list[Loader], shape: tuple[int, int]) -> csc_array:
    return csc_array(tuple(load() for load in parts), shape)
