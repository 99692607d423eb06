"""What the terminal is shown: one-line errors and warnings, progress, and aligned tables."""

import re
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fastlr.support.errors import Option, Worded

# Seconds before progress appears, and between its redraws.
PROGRESS_DELAY, PROGRESS_INTERVAL = 0.5, 0.2

# The options whose flag is not their name: first those with a value, then the others.
FLAGS = {
    ("header", False): "--no-header",
    ("smooth", False): "--no-smooth",
    ("smooth", True): "no --no-smooth",
    ("quotes", False): "--no-quotes",
    ("dayfirst", True): "--day-first",
    ("dayfirst", False): "--month-first",
    ("zero_based", True): "--zero-based",
    ("zero_based", False): "--one-based",
    "dayfirst": "--day-first or --month-first",
    "zero_based": "--zero-based or --one-based",
    "y": "the label column",
    "sample_weight": "--weight",
    "groups": "--group",
    "ngram_range": "--ngrams",
    "random_state": "--seed",
    "n_jobs": "--threads",
    "validation": "--valid",
}


def flag(option: Option) -> str:
    """An option as it is typed on the command line."""
    name, value = option
    if isinstance(value, bool) and (name, value) in FLAGS:
        return FLAGS[name, value]
    spelt = FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is None or value is ... or value is True:
        return spelt
    value = value[-1] if name == "ngram_range" else value
    return f"{spelt} {value}" if re.fullmatch(r"[\w.+-]+", str(value)) else f'{spelt} "{value}"'


def printable(text: object) -> str:
    """On one line, and with nothing that a terminal would take for a command."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", str(text))


def _show(level: str, message: object) -> None:
    over_progress = "\r\x1b[K" if sys.stderr.isatty() else ""
    line = printable(message.spelt(flag) if isinstance(message, Worded) else message)
    print(f"{over_progress}fastlr: {level}: {line}", file=sys.stderr)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _show("warning", message)


def show_error(error: Exception) -> None:
    if isinstance(error, OSError) and error.strerror:
        _show("error", f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    elif isinstance(error, MemoryError):
        _show("error", f"out of memory. {error}".strip())
    else:
        _show("error", error)


@contextmanager
def progress(doing: str, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """A running clock on standard error, if that is a terminal. Yields a way to count rows."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda rows: None
        return
    from tqdm import tqdm

    finished = threading.Event()
    bar = tqdm(desc=doing, bar_format="{desc} {elapsed}", leave=False, delay=PROGRESS_DELAY)

    def count(rows: int) -> None:
        bar.bar_format = "{desc} {elapsed}, {n:,} rows"
        bar.n += rows

    def tick() -> None:
        while not finished.wait(PROGRESS_INTERVAL):
            bar.miniters = 0  # tqdm would otherwise wait for more rows
            bar.update(0)

    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        yield count
    finally:
        finished.set()
        clock.join()
        bar.close()


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.category(letter) == "Mn" for letter in text)


def aligned(rows: Sequence[Sequence[object]], names: int = 1) -> str:
    """A table whose first `names` columns are set to the left, and the others to the right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - _width(cell))
        return cell + padding if column < names else padding + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in cells)
