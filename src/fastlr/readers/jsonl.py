"""JSON Lines. Values are kept as the text that was written, and strings are typed as a CSV's are.

Arrow's own reader rounds long IDs, and stops at a key that holds both numbers and strings.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from fastlr.cells.arrow import string_lists, strings
from fastlr.readers.files import File
from fastlr.readers.sheet import Request, Sheet, with_numbers
from fastlr.support.errors import quoted

Record = dict[str, Any]


class _Whole(str):
    __slots__ = ()


class _Real(str):
    __slots__ = ()


_NUMBERS = {_Whole, _Real}
_DECODER = json.JSONDecoder(parse_int=_Whole, parse_float=_Real, parse_constant=_Real, strict=False)


def _decode(text: str, owner: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        near = text[max(getattr(error, "pos", 0) - 60, 0) :]
        raise ValueError(f"{owner} has invalid JSON in {quoted(near)}: {error}") from None


def _records(file: File, request: Request) -> Iterator[list[Record]]:
    blocks = file.blocks()
    for at, block in enumerate(blocks):
        first = block.lstrip().partition(b"\n")[0].rstrip()
        if first.startswith(b"[") or first.endswith((b"{", b"[")):  # it cannot be read in parts
            block = b"".join([block, *blocks])
            whole = _decode(block.decode(), file.name)
            records = whole if isinstance(whole, list) else [whole]
        else:
            lines = block.splitlines()
            records = [_decode(line.decode(), file.name) for line in lines if line.strip()]
        for record in records:
            if not isinstance(record, dict):
                raise ValueError(
                    f"{file.name} should hold one object a line: {quoted(str(record))}"
                )
        if not at and len(records) == 1 and (layout := _whole_table(records[0], request)):
            raise ValueError(
                f"{file.name} is one JSON object with {layout}; save one object a line, or "
                "one array of objects"
            )
        nested = block.count(b"{") > len(records) and dict in _types(records)
        yield [dict(_flat(record, request)) for record in records] if nested else records


def _types(records: list[Record]) -> set[type]:
    return set(map(type, chain.from_iterable(map(dict.values, records))))


def _whole_table(record: Record, request: Request) -> str | None:
    """How a lone object holds many rows, if it does."""
    values = list(record.values())
    if values and all(isinstance(value, dict) and value for value in values):
        if all(map(str.isdecimal, record)):
            return "a key for each row"
        if all(map(str.isdecimal, chain(*values))):
            return "a key for each column"
    if request.predicting and request.n_expected([name for name, _ in _flat(record, request)]):
        return None
    for key, value in record.items():
        if isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict | list):
            return f"its rows under the key {quoted(key)}"
    lengths = {len(value) if isinstance(value, list) else 0 for value in values}
    return "a key for each column" if len(lengths) == 1 and min(*lengths, len(values)) > 1 else None


def _flat(record: Record, request: Request, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """An object within gives columns such as `user.age`, unless it is asked for by its own name."""
    for key, value in record.items():
        if isinstance(value, dict) and not request.expects(prefix + key):
            yield from _flat(value, request, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _listed(values: Iterable[Any]) -> list[list | None]:
    return [value if value is None or isinstance(value, list) else [value] for value in values]


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    if kind != pa.string():
        return string_lists([row and list(map(_text, row)) for row in _listed(values)])
    types = set(map(type, values))
    texts = strings(values if types <= {str, type(None), *_NUMBERS} else list(map(_text, values)))
    return with_numbers(texts, [type(v) in _NUMBERS for v in values] if types & _NUMBERS else [])


def _item_types(records: list[Record], key: str) -> set[type]:
    items = list(chain.from_iterable(filter(None, _listed(r.get(key) for r in records))))
    types = set(map(type, items)) - {type(None)}
    return {str} if types == {_Whole} and max(map(len, filter(None, items))) > 18 else types


def open_jsonl(file: File, request: Request) -> Sheet:
    """Any line may bring a new key, so all are looked through, as far as the caller needs."""
    seen: list[list[Record]] = []  # what a pipe cannot give again
    rest = _records(file, request)
    keys: dict[str, None] = {}
    items: dict[str, set[type]] = {}  # of the keys that hold lists
    types: set[type] = set()
    filled: set[str] = set()
    for records in rest:
        keys = dict.fromkeys(chain(keys, *records))
        filled |= {
            key for key in keys.keys() - filled if any(r.get(key) is not None for r in records)
        }
        types |= _types(records)
        if list in types:
            for key in {*items, *(key for r in records for key in r if type(r[key]) is list)}:
                items[key] = items.get(key, set()) | _item_types(records, key)
        if file.streamed:
            seen.append(records)
        if request.predicting and request.n_expected(list(keys)) == len(request.expect) > 0:
            break
    if not keys:
        raise ValueError(f"{file.name} is empty")
    # A key that is null wherever it is no object is no column.
    objects = {key[:at] for key in keys for at, letter in enumerate(key) if letter == "."} - filled
    kinds = {key: pa.string() for key in keys if key not in objects}
    for key, held in items.items():
        # Predicting may not have seen every line, and a later one can have fractions.
        whole = held == {_Whole} and not request.predicting
        numbers = pa.int64() if whole else pa.float64()
        kinds[key] = pa.list_(numbers if held and held <= _NUMBERS else pa.string())
    names = dict(zip(strings(list(kinds)).to_pylist(), kinds, strict=True))

    def batches(wanted: list[str]) -> Iterator[pa.Table]:
        chosen = [names[name] for name in wanted]
        for part in chain(seen, rest) if file.streamed else _records(file, request):
            columns = [_column([record.get(key) for record in part], kinds[key]) for key in chosen]
            yield pa.table(columns, wanted)

    schema = pa.schema([(name, kinds[key]) for name, key in names.items()])
    return Sheet(schema, batches, quoted_codes=bool(types & _NUMBERS))
