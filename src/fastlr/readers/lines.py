"""Plain text, one item a line, and fastText's lines of `__label__` words and text."""

import re
from collections.abc import Iterator

import pyarrow as pa

from fastlr.cells.arrow import string_lists, strings
from fastlr.readers.files import File
from fastlr.readers.sheet import Request, Sheet
from fastlr.support.errors import quoted

# A label is a word of its own, anywhere in the line.
LABEL = re.compile(r"__label__(?<!\S__label__)(\S*)\s*")
# As in `__label__pos,the soup`, but not `__label__Food,_Drink`.
_JOINED = re.compile(rb"__label__(?<!\S__label__)[^\s,;]*+([,;])(?:[^\s_]|__)")


def _lines(block: bytes) -> list[str]:
    """Lines as `wc -l` counts them: `splitlines` would also cut at U+2028 or a stray CR."""
    text = block.decode().replace("\r\n" if b"\n" in block else "\r", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def open_text(file: File, request: Request) -> Sheet:
    def batches(names: list[str]) -> Iterator[pa.Table]:
        return (pa.table({"text": strings(_lines(block))}) for block in file.blocks())

    return Sheet(pa.schema({"text": pa.string()}), batches, typed=True)


def open_fasttext(file: File, request: Request) -> Sheet:
    def batches(names: list[str]) -> Iterator[pa.Table]:
        for block in file.blocks():
            if "labels" in names and (joined := _JOINED.search(block)):
                line = block[block.rfind(b"\n", 0, joined.start()) + 1 :].partition(b"\n")[0]
                raise ValueError(
                    f"{file.name} has a label that runs on past a {joined[1].decode()!r}, in "
                    f"{quoted(line)}; in fastText's format, only a space ends a label"
                )
            lines = [line for line in _lines(block) if request.predicting or line.strip()]
            pieces = list(map(LABEL.split, lines))
            labels = string_lists([line[1::2] or None for line in pieces])
            texts = strings(["".join(line[::2]).strip() for line in pieces])
            yield pa.table({"labels": labels, "text": texts})

    schema = pa.schema({"labels": pa.list_(pa.string()), "text": pa.string()})
    return Sheet(schema, batches, typed=True)
