"""JSON Lines. Values are kept as the text that was written, then typed as a CSV's are.

Arrow's own reader rounds long IDs, and stops at a key that holds both numbers and strings.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from fastlr.cells.arrow import string_lists, strings
from fastlr.readers.files import File
from fastlr.readers.sheet import Request, Sheet
from fastlr.support.errors import quoted

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)


def _decode(text: str, owner: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        near = text[max(getattr(error, "pos", 0) - 60, 0) :]
        raise ValueError(f"{owner} has invalid JSON in {quoted(near)}: {error}") from None


def _records(blocks: Iterable[bytes], owner: str) -> Iterator[list[dict[str, Any]]]:
    blocks = iter(blocks)
    for block in blocks:
        if block.lstrip().startswith(b"["):  # one JSON array, which cannot be read in parts
            records = _decode(b"".join([block, *blocks]).decode(), owner)
        else:
            records = [_decode(line.decode(), owner) for line in block.splitlines() if line.strip()]
        for record in records:
            if not isinstance(record, dict):
                raise ValueError(f"{owner} should hold one object a line: {quoted(str(record))}")
        yield records


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.string():
        plain = set(map(type, values)) <= {str, type(None)}
        return strings(values if plain else list(map(_text, values)))
    rows = [value if value is None or isinstance(value, list) else [value] for value in values]
    return string_lists([row and list(map(_text, row)) for row in rows])


def open_jsonl(file: File, request: Request) -> Sheet:
    """Any line may bring a new key, so all are looked through, as far as the caller needs."""
    blocks = file.blocks()
    seen: list[list[dict[str, Any]]] = []  # what a pipe cannot give again
    rest = _records(blocks, file.name)
    kinds: dict[str, pa.DataType] = {}
    for records in rest:
        kinds = dict.fromkeys(chain(kinds, *records), pa.string()) | kinds
        if list in map(type, chain.from_iterable(map(dict.values, records))):
            listed = {key for record in records for key in record if type(record[key]) is list}
            kinds |= dict.fromkeys(listed, pa.list_(pa.string()))
        if file.streamed:
            seen.append(records)
        if request.predicting and request.n_expected(list(kinds)) == len(request.expect) > 0:
            break
    if not kinds:
        raise ValueError(f"{file.name} is empty")
    names = dict(zip(strings(list(kinds)).to_pylist(), kinds, strict=True))

    def batches(wanted: list[str]) -> Iterator[pa.Table]:
        keys = [names[name] for name in wanted]
        for part in chain(seen, rest) if file.streamed else _records(file.blocks(), file.name):
            columns = [_column([record.get(key) for record in part], kinds[key]) for key in keys]
            yield pa.table(columns, wanted)

    return Sheet(pa.schema([(name, kinds[key]) for name, key in names.items()]), batches)
