"""Errors and warnings that carry the options they speak of, for each front end to spell."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Option(NamedTuple):
    """An argument by its Python name: `C` alone, `label=` with `...`, or `header=False`."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        if self.value is ...:
            return f"{self.name}="
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return f"{self.name}={value}"


class Worded(Exception):
    """Its arguments are the parts of one message: strings, and `Option`s."""

    def spelt(self, spell: Callable[[Option], str]) -> str:
        return "".join(spell(part) if isinstance(part, Option) else str(part) for part in self.args)

    def __str__(self) -> str:
        return self.spelt(str)


class InputError(Worded, ValueError):
    pass


class InputWarning(Worded, UserWarning):
    pass


def quoted(text: str | bytes) -> str:
    """The start of the user's text, on one line, for a message."""
    start = text[:400].decode(errors="ignore") if isinstance(text, bytes) else text[:400]
    return repr(start if len(start) <= 100 else start[:100] + "...")
