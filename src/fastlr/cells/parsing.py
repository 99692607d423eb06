"""The strings in a data frame or a dict as numbers or dates, read as a file's cells are."""

import datetime as dt

import pyarrow as pa

from fastlr.cells.arrow import Cells, Spelling, is_string, plain, strings, trimmed
from fastlr.cells.evidence import Evidence, choose_spellings, infer_type, parse
from fastlr.cells.scalars import MISSING

# Cells looked at first. They mostly show the spelling, and the rest then take the quick way.
FIRST_CELLS = 1000


def gather(evidence: Evidence, cells: pa.Array) -> Evidence:
    """Shows `evidence` a column of trimmed strings."""
    evidence.add(cells[:FIRST_CELLS])
    if len(cells) > FIRST_CELLS:
        evidence.add(cells[FIRST_CELLS:])
    return evidence


def holds_words(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Whether a column is strings, of which at least half are neither numbers nor dates."""
    array = plain(cells)
    return is_string(array.type) and gather(Evidence(""), trimmed(array)).mostly_words


def parsed(cells: Cells, kind: str, name: str, trained: Spelling) -> Cells:
    """The cells with each string read as a `kind`: as in training, unless they show otherwise."""
    if isinstance(cells, list):
        if len(cells) == 1 and not isinstance(cells[0], str):
            return cells
        try:
            return [_plain(c, kind, trained) if isinstance(c, str) else c for c in cells]
        except ValueError:
            texts = strings([cell for cell in cells if isinstance(cell, str)])
        values = iter(parsed_strings(texts, kind, name, trained).to_pylist())
        return [next(values) if isinstance(cell, str) else cell for cell in cells]
    stored = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return parsed_strings(plain(cells), kind, name, trained) if is_string(stored) else cells


def _plain(text: str, kind: str, trained: Spelling) -> float | dt.datetime | None:
    """The shortcut for one row: the spellings that Python reads as the full grammar would."""
    if (text := text.strip()) in MISSING:
        return None
    if kind == "date" and text[4:8:3] == "--":
        return dt.datetime.fromisoformat(text)
    if kind == "number" and text.isascii() and "_" not in text:
        return int(text) if trained.get("decimal") == "," else float(text)
    raise ValueError


def parsed_strings(cells: pa.Array, kind: str, name: str, trained: Spelling) -> pa.Array:
    cells = trimmed(cells)
    evidence = gather(Evidence(f'column "{name}"', kind, trained=trained), cells)
    target = infer_type([evidence])
    shown = choose_spellings({name: evidence}, {name: target})[name]
    return parse(cells, target, trained | shown)
