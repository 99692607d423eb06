"""Libraries that only some features need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str, packages: str) -> Iterator[None]:
    """Around their imports, to say what is to be installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"this needs fastlr's {extra} extra: pip install {packages}") from error
