"""Refusing an output path before any work is done."""

import os
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress

from fastlr.support.atomic import written_in_place

_ANSWER = re.compile(r"p_.*|(label|probability)_\d+", re.DOTALL)


def check_output(path: str, inputs: Iterable[str], kind: str, force: bool) -> None:
    """Only an empty file, or one of this `kind`, is replaced without `force`; an input never is."""
    folder = os.path.dirname(os.path.realpath(path))
    if path == "-":
        raise ValueError("this output cannot go to standard output; give a file's name")
    if not os.path.basename(path) or os.path.isdir(path):
        raise ValueError(f"cannot write \"{path}\": give a file's name, not a folder's")
    if not os.path.isdir(folder):
        raise ValueError(f"cannot write {path}: there is no folder {os.path.dirname(path)}")
    with suppress(FileNotFoundError):
        os.stat(path)  # reports a name that is too long
    for source in inputs if os.path.isfile(path) else ():
        within = os.path.realpath(path).startswith(os.path.join(os.path.realpath(source), ""))
        if within or os.path.samestat(os.stat(0 if source == "-" else source), os.stat(path)):
            raise ValueError(f"{path} is also an input, and would be overwritten; choose another")
    if written_in_place(path):
        return
    exists = os.path.exists(path)
    if not all(os.access(each, os.W_OK) for each in ([path, folder] if exists else [folder])):
        raise ValueError(f"cannot write {path}: permission denied")
    if exists and not force and os.path.getsize(path) and not _KINDS[kind](path):
        raise ValueError(
            f"{path} exists and holds no {kind}, so it would be lost; choose another name, or pass "
            "--force"
        )


def _start(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(1000)


def _is_model(path: str) -> bool:
    from fastlr.predictor.storage import MAGIC

    return _start(path).startswith(MAGIC)


def _is_report(path: str) -> bool:
    from fastlr.report.page import POLICY

    return _start(path).startswith(b"<!DOCTYPE html>") and POLICY.encode() in _start(path)


def _is_export(path: str) -> bool:
    """A query's first name is ours, and an ONNX file names its producer after its version."""
    return _start(path).startswith(b"WITH fastlr_") or _start(path)[2:10] == b"\x12\x06fastlr"


def _is_predictions(path: str) -> bool:
    """Whether its last columns are `label` and the probabilities that `predict` puts after it."""
    from fastlr.readers import Source

    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        source = Source(path, expect=["label"], predicting=True)
        answers = source.columns[source.columns.index("label") + 1 :]
        shares = [name for name in answers if name.startswith("p")]
        if len(answers) > 1 and shares and all(map(_ANSWER.fullmatch, answers)):
            first = next(source.batches(shares, dict.fromkeys(shares, "number")))[:1].to_pylist()
            return all(p is not None and 0 <= p <= 1 for row in first for p in row.values())
    return False


def _is_audit(path: str) -> bool:
    from fastlr.readers import Source

    names = ["row", "label", "suggested", "probability"]
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        return Source(path, expect=names).columns[:4] == names
    return False


_KINDS: dict[str, Callable[[str], bool]] = {
    "model": _is_model,
    "audit": _is_audit,
    "report": _is_report,
    "exported model": _is_export,
    "predictions": _is_predictions,
}
