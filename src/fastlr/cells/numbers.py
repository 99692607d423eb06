"""Numbers as people write them: `1,234.5`, `1.234,5`, `1 234`, `−3`, `(3)`, `$5`, `12%`."""

import pyarrow as pa
import pyarrow.compute as pc

from fastlr.cells.arrow import blank

# Applied in turn, to leave a sign, digits, the two kinds of mark, and an exponent.
_REWRITES = [
    (r"^\((.*)\)$|^(.*\d)[-−]$|^−(.*)", r"-\1\2\3"),
    (r"^\+| ?[$€£¥₹] ?", ""),
    (r"(\d)[ '’](\d\d\d)(?:[ '’](\d\d\d))?\b", r"\1\2\3"),
    (r"^(-?\d+)[ '’](\d\d\d)\b", r"\1\2"),
    (r" ?%$", "e-2"),
]
# Leading zeros, or more digits than a float64 holds: a name, which arithmetic would spoil.
IDENTIFIER = r"^(0\d+|-?\d{16,})$"


def cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Arrow's own quick conversion, if every cell is in the form that it knows."""
    try:
        cells[:16].cast(kind)  # failing is slow, so fail early
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, decimal: str) -> pa.Array:
    """float64, or null for a cell that is no number when `decimal` is the decimal mark."""
    if decimal == "." and (plain := cast(cells, pa.float64())) is not None:
        return plain
    group = "," if decimal == "." else "."
    whole = rf"(\d+|[1-9]\d?\d?([{group}]\d\d\d)+|[1-9]\d?([{group}]\d\d)+[{group}]\d\d\d)"
    number = rf"(?i)^-?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    if pc.match_substring_regex(cells, r"^-?[\d.,]*$").false_count:
        cells = pc.utf8_normalize(cells, "NFKC")
        for pattern, replacement in _REWRITES:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    fits = pc.match_substring_regex(cells, number)
    cells = pc.replace_substring(blank(cells, pc.invert(fits)), group, "")
    return pc.replace_substring(cells, decimal, ".").cast(pa.float64())
