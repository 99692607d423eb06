"""Refusing an output path before any work is done."""

import os
from collections.abc import Iterable
from contextlib import suppress


def check_output(path: str, inputs: Iterable[str]) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    if path == "-":
        raise ValueError("this output cannot go to standard output; give a file's name")
    if not os.path.basename(path) or os.path.isdir(path):
        raise ValueError(f"cannot write \"{path}\": give a file's name, not a folder's")
    if not os.path.isdir(folder):
        raise ValueError(f"cannot write {path}: there is no folder {os.path.dirname(path)}")
    with suppress(FileNotFoundError):
        os.stat(path)  # reports a name that is too long
    replaced = os.path.isfile(path)
    needed = [path, folder] if replaced else [path] if os.path.exists(path) else [folder]
    if not all(os.access(each, os.W_OK) for each in needed):
        raise ValueError(f"cannot write {path}: permission denied")
    for source in inputs if replaced else ():
        if os.path.samestat(os.stat(0 if source == "-" else source), os.stat(path)):
            raise ValueError(f"{path} is also an input, and would be overwritten; choose another")
