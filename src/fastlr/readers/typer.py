"""Gives the batches of several files one schema: imposed, inferred, or the files' own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fastlr.cells.arrow import contiguous, is_list, is_number, is_string
from fastlr.readers.sheet import Sheet
from fastlr.support import threads

if TYPE_CHECKING:
    from fastlr.cells.evidence import Evidence

IMPOSED = {"string": pa.string(), "number": pa.float64(), "date": pa.timestamp("us")}
# Nanoseconds to look at or convert one cell, to judge whether threads pay.
CELL_WORK = 10


class Typer:
    """`sheets[k]` is the file `owners[k]`, with its schema cut down to the columns wanted."""

    def __init__(
        self,
        owners: Sequence[str],
        sheets: Sequence[Sheet],
        kinds: Mapping[str, str],
        stated: dict[str, Any],
        n_jobs: int | None,
    ) -> None:
        self.owners, self.sheets, self.n_jobs = owners, sheets, n_jobs
        self.types: dict[str, pa.DataType] = {}
        self.tallies: list[dict[str, Evidence]] = [{} for _ in sheets]
        self.inferred: list[str] = []  # columns whose type waits for `settle`
        self.settled = False
        for name in sheets[0].schema.names:
            self._plan(name, kinds.get(name), stated)

    def _plan(self, name: str, kind: str | None, stated: dict[str, Any]) -> None:
        stored = [sheet.schema.field(name) for sheet in self.sheets]
        if kind and not any(_stays(field.type, kind) for field in stored):
            self.types[name] = IMPOSED[kind]
        else:
            self.types[name] = self._common_type(stored)
            if self.sheets[0].typed or is_list(self.types[name]):
                return
            self.inferred.append(name)
        for owner, tallies, field in zip(self.owners, self.tallies, stored, strict=True):
            if kind != "string" and not (kind == "number" and _casts_to_number(field.type)):
                from fastlr.cells.evidence import Evidence  # loads pyarrow.compute

                tallies[name] = Evidence(owner, name, kind, stated)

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
        try:
            return column if column.type == target else column.cast(target, safe=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            place = f'column "{name}" of {self.owners[at]}'
            raise ValueError(f"{place} holds {column.type}, which is no {target}") from None

    def observe(self, at: int, batch: pa.Table) -> None:
        tallies = self.tallies[at]
        threads.run(
            lambda name: tallies[name].add(self._cast(at, batch, name, pa.string())),
            tallies,
            threads.count(self.n_jobs, CELL_WORK * len(batch) * len(tallies)),
        )

    def settle(self, batches: Iterable[tuple[int, pa.Table]]) -> None:
        """Looks at all the data, and fixes every column's type."""
        for at, batch in batches:
            self.observe(at, batch)
        for name in self.inferred:
            from fastlr.cells.evidence import infer_type

            self.types[name] = infer_type([tallies[name] for tallies in self.tallies])
            if is_string(self.types[name]):
                for tallies in self.tallies:
                    del tallies[name]
        self.settled = True

    def convert(self, at: int, batch: pa.Table) -> pa.Table:
        tallies, spellings = self.tallies[at], {}
        if tallies:
            from fastlr.cells.evidence import choose_spellings

            spellings = choose_spellings(tallies, self.types, self.sheets[at].semicolons)

        def column(name: str) -> pa.Array:
            if name not in tallies:
                return self._cast(at, batch, name, self.types[name])
            cells = self._cast(at, batch, name, pa.string())
            return tallies[name].convert(cells, self.types[name], spellings[name])

        count = threads.count(self.n_jobs, CELL_WORK * len(batch) * len(tallies))
        return pa.table(threads.run(column, self.types, count), list(self.types))


def _stays(stored: pa.DataType, kind: str) -> bool:
    """Lists, and times with their own zone and unit, are left as the file has them."""
    return is_list(stored) or (pa.types.is_temporal(stored) and kind != "string")


def _casts_to_number(stored: pa.DataType) -> bool:
    return is_number(stored) or stored == pa.bool_()
