"""Plain text, one item a line, and fastText's lines of `__label__` words and text."""

import re
from collections.abc import Callable, Iterator

import pyarrow as pa

from fastlr.cells.arrow import string_lists, strings
from fastlr.readers.files import File
from fastlr.readers.sheet import Request, Sheet

# A label is a word of its own, anywhere in the line.
LABEL = re.compile(r"__label__(?<!\S__label__)(\S*)\s*")


def _lines(block: bytes) -> list[str]:
    """Lines as `wc -l` counts them: `splitlines` would also cut at U+2028 or a stray CR."""
    text = block.decode().replace("\r\n" if b"\n" in block else "\r", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def _sheet(file: File, parse: Callable[[list[str]], pa.Table]) -> Sheet:
    def batches(names: list[str]) -> Iterator[pa.Table]:
        return (parse(_lines(block)).select(names) for block in file.blocks())

    return Sheet(parse([]).schema, batches, typed=True)


def open_text(file: File, request: Request) -> Sheet:
    return _sheet(file, lambda lines: pa.table({"text": strings(lines)}))


def open_fasttext(file: File, request: Request) -> Sheet:
    def parse(lines: list[str]) -> pa.Table:
        pieces = [LABEL.split(line) for line in lines if request.predicting or line.strip()]
        labels = string_lists([line[1::2] or None for line in pieces])
        texts = strings(["".join(line[::2]).strip() for line in pieces])
        return pa.table({"labels": labels, "text": texts})

    return _sheet(file, parse)
