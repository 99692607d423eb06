"""Which format a file has, by its content and its name."""

import re
from collections.abc import Callable
from functools import partial

from fastlr.cells.names import matching_columns, numbered
from fastlr.readers.bounds import SAMPLE_ROWS, first_row, usual_width
from fastlr.readers.delimited import choose_dialect, open_delimited
from fastlr.readers.excel import open_excel
from fastlr.readers.files import PARQUET, XLS, XLSX, File, named_format
from fastlr.readers.folders import open_texts
from fastlr.readers.jsonl import open_jsonl
from fastlr.readers.lines import open_fasttext, open_text
from fastlr.readers.parquet import open_parquet
from fastlr.readers.sheet import Request, Sheet

OPENERS: dict[str, Callable[[File, Request], Sheet]] = {
    "csv": open_delimited,
    "tsv": partial(open_delimited, preferred="\t"),
    "parquet": open_parquet,
    "jsonl": open_jsonl,
    "excel": open_excel,
    "fasttext": open_fasttext,
    "text": open_text,
    "folder": open_texts,
}
FORMATS = (*(format for format in OPENERS if format != "folder"), "libsvm")

_MAGIC = {PARQUET: "parquet", XLSX: "excel", XLS: "excel"}
_LIBSVM_LINE = re.compile(
    rb"\s*(?:[^\s:]+\s+)?(?:qid:\d+\s+)?\d+:[-+]?[.\d]+(?:[eE][-+]?\d+)?(?:\s+\d+:|\s*(?:#|$))"
)
_ENDS_IN_TIMES = re.compile(rb"[^:]*(?:(?<!\d)[0-2]?\d:[0-5]\d\s*)+")


def _is_libsvm(lines: list[bytes]) -> bool:
    """Whether there is no header, and most lines go on from a label with `index:value`."""
    lines = [line for line in lines if not line.startswith(b"#")]
    rows = [line for line in lines if re.search(rb"\S\s+\S|:", line)]
    if not rows or all(map(_ENDS_IN_TIMES.fullmatch, rows)):
        return False
    headed = b":" not in lines[0] and not re.fullmatch(rb"[-+.,\d\s]+|\w+\s*", lines[0])
    return not headed and 2 * sum(bool(_LIBSVM_LINE.match(row)) for row in rows) > len(rows)


def _is_delimited(head: bytes, request: Request) -> bool:
    if request.header is False:
        return True
    dialect = choose_dialect(head, request)
    rows = dialect.sample(dialect.marked(head))
    first = rows[first_row(rows, request)]
    width, alike = usual_width(rows)
    if not (request.predicting and request.expect):
        return width > 1 and 2 * alike > sum(map(any, rows))
    # Any sentence may hold a comma, so a table must have the model's header, or be laid out as its
    # training file was, and not read as prose.
    if request.has_header(first):
        return request.n_expected(first) > 0
    columns = list(map(numbered, range(width)))
    found = {name for wanted in request.expect for name in matching_columns(wanted, columns)}
    prose = len(found) == 1 and dialect.separator == "," and b", " in head.partition(b"\n")[0]
    as_trained = dialect.separator == request.trained.get("separator", dialect.separator)
    return (
        width > 1 and alike >= sum(map(any, rows)) - 1 and as_trained and bool(found) and not prose
    )


def detect(file: File, request: Request) -> str:
    named = _MAGIC.get(file.magic) or named_format(file.name)
    if named in ("csv", "tsv") and request.has_header() and file.head.startswith(b"__label__"):
        return "fasttext"
    if named or request.separator:
        return named or "csv"
    lines = [line for line in file.head.splitlines()[:SAMPLE_ROWS] if line.strip()]
    if 2 * sum(b" __label__" in b" " + line.replace(b"\t", b" ") for line in lines) > len(lines):
        return "fasttext"
    if re.match(rb'\s*(?:\[\s*)?\{\s*"[^\n]{0,500}"\s*:', file.head):
        return "jsonl"
    if re.match(rb"(?i)(?:\s*%.*\n)*+\s*@relation\s.*\n(?:\s*%.*\n)*+\s*@attribute\s", file.head):
        raise ValueError(f"{file.name} is in Weka's ARFF format, which is not read; save it as CSV")
    if not (request.predicting and request.expect) and _is_libsvm(lines):
        return "libsvm"
    return "csv" if _is_delimited(file.head, request) else "text"
