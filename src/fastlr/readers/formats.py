"""Which format a file has, by its content and its name."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePath

from fastlr.readers.delimited import choose_dialect, open_delimited
from fastlr.readers.excel import open_excel
from fastlr.readers.files import PARQUET, XLS, XLSX, File
from fastlr.readers.jsonl import open_jsonl
from fastlr.readers.lines import open_fasttext, open_text
from fastlr.readers.parquet import open_parquet
from fastlr.readers.sheet import SAMPLE_ROWS, Request, Sheet, first_row, usual_width

OPENERS: dict[str, Callable[[File, Request], Sheet]] = {
    "csv": open_delimited,
    "tsv": partial(open_delimited, preferred="\t"),
    "parquet": open_parquet,
    "jsonl": open_jsonl,
    "excel": open_excel,
    "fasttext": open_fasttext,
    "text": open_text,
}
FORMATS = (*OPENERS, "libsvm")

_EXTENSIONS = {
    **{f".{name}": name for name in ("csv", "tsv", "parquet", "jsonl", "libsvm")},
    **{".tab": "tsv", ".json": "jsonl", ".ndjson": "jsonl", ".svm": "libsvm"},
    **{".xlsx": "excel", ".svmlight": "libsvm"},
}
_MAGIC = {PARQUET: "parquet", XLSX: "excel", XLS: "excel"}
_LIBSVM_LINE = re.compile(rb"\s*(?:[^\s:]+\s+)?(?:qid:\d+\s+)?\d+:[-+.\d]\S*(?:\s+\d+:|\s*(?:#|$))")


def named_format(path: str) -> str | None:
    """The format that a file's extension stands for, under any `.gz`."""
    return _EXTENSIONS.get(PurePath(path.lower().removesuffix(".gz")).suffix)


def _is_libsvm(lines: list[bytes]) -> bool:
    """Whether most lines with more than a label go on with `index:value` pairs."""
    rows = [line for line in lines if not line.startswith(b"#") and re.search(rb"\S\s+\S|:", line)]
    return 2 * sum(bool(_LIBSVM_LINE.match(row)) for row in rows) > len(rows)


def _is_delimited(head: bytes, request: Request) -> bool:
    rows = choose_dialect(head, request).sample(head)
    if request.predicting and request.expect and request.header:  # any sentence may hold a comma
        return request.n_expected(rows[first_row(rows, request)]) > 0
    width, alike = usual_width(rows)
    return not request.header or (width > 1 and 2 * alike > sum(map(any, rows)))


def detect(file: File, request: Request) -> str:
    if format := _MAGIC.get(file.magic) or named_format(file.name):
        return format
    lines = [line for line in file.head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    if 2 * sum(b" __label__" in b" " + line.replace(b"\t", b" ") for line in lines) > len(lines):
        return "fasttext"
    if re.match(rb'\s*(?:\[\s*)?\{\s*"[^\n]{0,500}"\s*:', file.head):
        return "jsonl"
    if not (request.predicting and request.expect) and _is_libsvm(lines):
        return "libsvm"
    return "csv" if _is_delimited(file.head, request) else "text"
