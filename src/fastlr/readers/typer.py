"""Gives the batches of several files one schema: imposed, inferred, or the files' own."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from fastlr.cells.arrow import (
    Spelling,
    blank,
    contiguous,
    from_numpy,
    is_list,
    is_number,
    is_string,
    plain,
    spelt_field,
    to_numpy,
)
from fastlr.readers.files import File
from fastlr.readers.sheet import Sheet
from fastlr.support import threads

if TYPE_CHECKING:
    from fastlr.cells.evidence import Evidence

IMPOSED = {"string": pa.string(), "number": pa.float64(), "date": pa.timestamp("us")}
# Nanoseconds to look at or convert one cell, to judge whether threads pay.
CELL_WORK = 10


class Typer:
    """`sheets[k]` is of `files[k]`, with its schema cut down to the columns wanted.

    `cells.evidence` is imported late: it loads pyarrow.compute, which a model of text does without.
    """

    def __init__(
        self,
        files: Sequence[File],
        sheets: Sequence[Sheet],
        kinds: Mapping[str, str],
        stated: Spelling,
        trained: Mapping[str, Spelling],
        n_jobs: int | None,
    ) -> None:
        self.owners, self.sheets, self.n_jobs = [file.name for file in files], sheets, n_jobs
        self.streamed = any(file.streamed for file in files)
        self.types: dict[str, pa.DataType] = {}
        self.evidence: list[dict[str, Evidence]] = [{} for _ in sheets]
        self.spellings: dict[str, Spelling] = {}  # of the first file that shows each
        self.seen_all = self.typed = self.inferred = False  # whether a type waits for all the rows
        for name in sheets[0].schema.names:
            self._plan(name, kinds.get(name), stated, trained[name])

    def _plan(self, name: str, kind: str | None, stated: Spelling, trained: Spelling) -> None:
        stored = [sheet.schema.field(name) for sheet in self.sheets]
        if kind and not any(_stays(field.type, kind) for field in stored):
            self.types[name] = IMPOSED[kind]
        else:
            self.types[name] = self._common_type(stored)
            if (self.sheets[0].typed and not stored[0].metadata) or is_list(self.types[name]):
                return
            self.inferred = True
        self.spellings[name] = {}
        for owner, columns, field in zip(self.owners, self.evidence, stored, strict=True):
            if kind != "string" and not (kind == "number" and _casts_to_number(field.type)):
                from fastlr.cells.evidence import Evidence

                columns[name] = Evidence(f'column "{name}" of {owner}', kind, stated, trained)

    def _common_type(self, fields: list[pa.Field]) -> pa.DataType:
        try:
            schemas = [pa.schema([field]) for field in fields]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            types = {str(f.type): owner for owner, f in zip(self.owners, fields, strict=True)}
            found = " but ".join(f"{kind} in {owner}" for kind, owner in types.items())
            raise ValueError(f'column "{fields[0].name}" is {found}; save them alike') from None

    def _cast(self, at: int, batch: pa.Table, name: str, target: pa.DataType) -> pa.Array:
        column = contiguous(batch[name])
        if self._has_numbers(at, column):
            column = column.field("text")
        elif column.type != target:
            column = plain(column)
        if pa.types.is_decimal(column.type) and target == pa.float64():
            column = column.cast(pa.string())  # the direct cast can be off in the last place
        try:
            return column if column.type == target else column.cast(target, safe=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            place = f'column "{name}" of {self.owners[at]}'
            raise ValueError(f"{place} holds {column.type}, which is no {target}") from None

    def _has_numbers(self, at: int, column: pa.Array) -> bool:
        return not self.sheets[at].typed and pa.types.is_struct(column.type)

    def _written(self, at: int, batch: pa.Table, name: str) -> tuple[pa.Array, pa.Array | None]:
        """A column's strings and, apart from them, the text of what the file stores as numbers."""
        texts, column = self._cast(at, batch, name, pa.string()), contiguous(batch[name])
        if not self._has_numbers(at, column) or self.evidence[at][name].imposed == "date":
            return texts, None
        stored = column.field("number")
        return blank(texts, stored), blank(texts, from_numpy(~to_numpy(stored)))

    def observe(self, at: int, batch: pa.Table) -> None:
        columns = self.evidence[at]
        threads.run(
            lambda name: columns[name].add(*self._written(at, batch, name)),
            columns,
            threads.count(self.n_jobs, CELL_WORK * len(batch) * len(columns)),
        )

    def _untyped(self) -> Iterator[tuple[int, pa.Table]]:
        for at, sheet in enumerate(self.sheets):
            for batch in sheet.batches(sheet.schema.names):
                yield at, batch

    def _look_through(self, batches: Iterable[tuple[int, pa.Table]]) -> None:
        for at, batch in batches:
            self.observe(at, batch)
        self.seen_all = True

    def batches(self, whole: bool) -> Iterator[pa.Table]:
        """Rows that are wanted `whole`, or come from a pipe, are held and not read twice."""
        batches = self._untyped()
        if not self.seen_all and (whole or (self.inferred and self.streamed)):
            held = deque(batches)
            self._look_through(held)
            batches = (held.popleft() for _ in range(len(held)))  # frees the text as it goes
        elif not self.seen_all and self.inferred:
            self._look_through(self._untyped())
        for at, batch in batches:
            if not self.seen_all:
                self.observe(at, batch)
            yield self.convert(at, batch)

    def _fix_types(self) -> None:
        for sheet, columns in zip(self.sheets, self.evidence, strict=True):
            if columns:
                from fastlr.cells.evidence import keep_codes

                keep_codes(columns.values(), sheet.quoted_codes)
        for name in dict.fromkeys(name for columns in self.evidence for name in columns):
            from fastlr.cells.evidence import infer_type

            self.types[name] = infer_type([each[name] for each in self.evidence if name in each])
            for columns in self.evidence if is_string(self.types[name]) else ():
                del columns[name]
        self.typed = True

    def convert(self, at: int, batch: pa.Table) -> pa.Table:
        if not self.typed:
            self._fix_types()
        columns, spellings = self.evidence[at], {}
        if columns:
            from fastlr.cells.evidence import choose_spellings, parse

            doubts = (each.in_doubt for each in columns.values())
            if not (self.seen_all or self.streamed) and any(doubts):  # a later row may tell
                self._look_through(self._untyped())
            semicolons = self.sheets[at].separator == ";"
            spellings = choose_spellings(columns, self.types, semicolons)
            self.spellings |= {name: spellings[name] | self.spellings[name] for name in columns}

        def column(name: str) -> pa.Array:
            if name not in columns:
                return self._cast(at, batch, name, self.types[name])
            cells, numbers = self._written(at, batch, name)
            return parse(cells, self.types[name], columns[name].trained | spellings[name], numbers)

        count = threads.count(self.n_jobs, CELL_WORK * len(batch) * len(columns))
        fields = [spelt_field(*pair, self.spellings.get(pair[0])) for pair in self.types.items()]
        return pa.table(threads.run(column, self.types, count), schema=pa.schema(fields))


def _stays(stored: pa.DataType, kind: str) -> bool:
    """Lists, and times with their own zone and unit, are left as the file has them."""
    return is_list(stored) or (pa.types.is_temporal(stored) and kind != "string")


def _casts_to_number(stored: pa.DataType) -> bool:
    """What is stored as a number is never read from its text, where 1.234 could be a thousand."""
    stored = stored.value_type if pa.types.is_dictionary(stored) else stored
    return is_number(stored) or pa.types.is_decimal(stored) or stored == pa.bool_()
