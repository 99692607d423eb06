"""Sizes as people write them."""

import re

from fastlr.support.errors import InputError, Option


def in_bytes(size: str | float, option: Option, examples: str) -> int:
    """From a number of them, or from text such as "4G", "1.5 GB" or "500MiB"."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([KMGT])I?)?B?", str(size).strip().upper())
    count = int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " ")) if found else 0
    if count < 1024:  # most likely a number without its unit
        raise InputError(option, f" takes a size with its unit, such as {examples}, not {size!r}")
    return count
