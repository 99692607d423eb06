"""The first pass over the training rows, which decides the columns' roles."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from fastlr.cells import conversions
from fastlr.cells.arrow import is_string
from fastlr.cells.evidence import (
    choose_spellings,
    keep_codes,
)
from fastlr.cells.names import id_names
from fastlr.features.table.frames import Frame
from fastlr.features.table.options import TableOptions
from fastlr.features.table.profile import SAMPLE_ROWS, Profile
from fastlr.features.table.roles import Roles, declared, resolve
from fastlr.support import threads
from fastlr.support.errors import InputWarning, Option

# Nanoseconds, roughly, to convert and count one cell.
CELL_WORK = 10
# Its multiples, modulo 1, are spread evenly however many are taken.
_GOLDEN = (5**0.5 - 1) / 2


class Survey:
    """The roles, the crossed `pairs` of columns, and in `columns` what their cells have shown."""

    def __init__(self, frames: Iterable[Frame], options: TableOptions, n_jobs: int | None) -> None:
        self.n_rows = 0
        for frame in frames:
            if not self.n_rows:
                self._begin(frame.header, options)
            self._add(frame, n_jobs)
        if not self.n_rows:
            raise ValueError("the table has no rows")
        self._decide()
        self._drop_identifiers()
        if len(self.roles.having("drop")) == len(self.roles):
            raise ValueError(
                "the table has no column to learn from: all are empty, row IDs or dropped"
            )

    def _begin(self, header: list[str], options: TableOptions) -> None:
        self.roles = Roles((name, "drop") for name in header)
        self.declared = declared(options, header)
        named = [[resolve(column, header) for column in pair] for pair in options.cross]
        self.pairs = list({frozenset(pair): pair for pair in named}.values())
        ids = id_names(header)
        self.columns = {
            name: Profile(name, self.declared.get(name), name in ids)
            for name in header
            if self.declared.get(name) != "drop"
        }

    def _add(self, frame: Frame, n_jobs: int | None) -> None:
        places = np.arange(self.n_rows, self.n_rows + frame.n_rows) * _GOLDEN % 1
        self.n_rows += frame.n_rows
        share = SAMPLE_ROWS / self.n_rows
        rows = np.flatnonzero(places < share)
        n_threads = threads.count(n_jobs, CELL_WORK * frame.n_rows * len(self.columns))
        columns = list(self.columns.values())
        threads.run(lambda column: column.add(frame, rows, places[rows], share), columns, n_threads)

    def _decide(self) -> None:
        columns = self.columns
        typed = any(c.type and conversions.is_numeric(c.type) for c in columns.values())
        n_floats = sum(bool(c.type and pa.types.is_floating(c.type)) for c in columns.values())
        keep_codes([c.evidence for c in columns.values() if c.evidence], n_pointed=n_floats)
        types = {name: kind for name, c in columns.items() if (kind := c.parsed_type(typed))}
        evidence: Any = {name: columns[name].evidence for name in types}
        spellings = choose_spellings(evidence, types)
        for name, column in columns.items():
            self.roles[name] = column.role(types.get(name))
            column.spelling = spellings.get(name) or column.spelling
            if self.roles[name] == "date":
                zone = getattr(types.get(name, column.type), "tz", None) or "UTC"
                column.spelling = column.spelling | {"zone": zone}

    def _drop_identifiers(self) -> None:
        asked_for = set(self.declared).union(*self.pairs)
        free = [column for column in self.columns.values() if column.name not in asked_for]
        for column in free:
            if self.roles[column.name] == "category" and column.repeats.are_rare:
                self.roles[column.name] = "drop"
        counters = [
            column.name
            for column in free
            if self.roles[column.name] == "number"
            and (column.numerals or not is_string(column.type))
            and column.steps.count_rows
        ]
        if len(counters) + len(self.roles.having("drop")) < len(self.roles):
            for name in counters:
                self.roles[name] = "drop"
                fact = f'column "{name}" only counts the rows, so it is dropped; '
                warnings.warn(
                    InputWarning(fact, "to keep it, pass ", Option("number", name)), stacklevel=2
                )
