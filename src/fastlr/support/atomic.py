"""Files that are written whole or not at all."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


def _descriptor(path: str | os.PathLike[str]) -> int | None:
    """The open file of this process that a path such as /dev/stdout or /dev/fd/3 stands for."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", os.path.abspath(path))
    for descriptor in [int(numbered[1])] if numbered else [1, 2]:
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def written_in_place(path: str | os.PathLike[str]) -> bool:
    """Whether it is a pipe, a device, or a file that the shell has opened for this process."""
    return os.path.exists(path) and (not os.path.isfile(path) or _descriptor(path) is not None)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` when the block ends without an error.

    Links are followed and permissions kept. What is `written_in_place` cannot be replaced.
    """
    if written_in_place(path):
        descriptor = _descriptor(path)  # opened anew, it would lose its place in the file
        with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
            yield file
        return

    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fastlr-{os.urandom(8).hex()}.part")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, draft):  # name the file that was asked for
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            os.remove(draft)
