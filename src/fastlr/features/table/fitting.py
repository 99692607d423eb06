"""The passes over the training batches: one for the columns, and one more for crosses."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import Spelling, is_string
from fastlr.cells.conversions import is_numeric
from fastlr.cells.evidence import choose_spellings, infer_type, kind_of
from fastlr.cells.names import id_names
from fastlr.features.featurizer import Weighted
from fastlr.features.table import _table, roles
from fastlr.features.table.columns import Column, about, cells_for
from fastlr.features.table.frames import Frame
from fastlr.features.table.layout import Cross, Layout, blocks
from fastlr.features.table.options import (
    TableOptions,
    check_added_entries,
    check_pairs,
    count_products,
)
from fastlr.features.table.summaries import CategorySummary, DateSummary, NumberSummary, Summary
from fastlr.support import threads

# Nanoseconds, roughly, to convert and count one cell.
CELL_WORK = 10
# Keeps the sums of counts exact.
MOST_REPEATS = 2**24


def as_repeats(sample_weight: np.ndarray | None, n_rows: int) -> np.ndarray | None:
    """Weights as whole copies of rows.

    A small weight still counts as one, or weights that sum to 1 would make every level rare.
    """
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    if weights.shape != (n_rows,) or not (weights >= 0).all():
        raise ValueError(f"sample_weight must be {n_rows:,} numbers, one a row, and none negative")
    return np.where(weights > 0, np.clip(weights, 1, MOST_REPEATS), 0).astype(np.int64)


class TableSummary:
    """Roles and summaries. The first batch in which a column has a value decides its role."""

    def __init__(self, header: list[str], options: TableOptions) -> None:
        self.options, self.n_rows = options, 0
        self.roles = roles.Roles((name, "drop") for name in header)
        self.declared = roles.declared(options, header)
        self.waiting = [name for name in header if self.declared.get(name) != "drop"]
        self.summaries: dict[str, Summary] = {}
        named = [[roles.resolve(column, header) for column in pair] for pair in options.cross]
        self.pairs = list({frozenset(pair): pair for pair in named}.values())
        self.ids = id_names(header).difference(self.declared, *self.pairs)

    def add(self, frame: Frame, weights: np.ndarray | None, n_jobs: int | None) -> None:
        repeats = as_repeats(weights, frame.n_rows)
        self.n_rows += frame.n_rows
        n_threads = threads.count(n_jobs, CELL_WORK * frame.n_rows * len(self.roles))
        self._assign_roles(frame, n_threads)
        n_products = count_products(len(self.roles.having("number")), self.options.degree)
        check_added_entries(n_products + len(self.pairs), frame.n_rows)
        # Crossed columns go first, so that a cross that would explode is refused at once.
        crossed = self.summaries.keys() & {name for pair in self.pairs for name in pair}
        threads.run(lambda name: self._count(name, frame, repeats), sorted(crossed), n_threads)
        self._check_crosses()
        others = [name for name in self.roles if name in self.summaries and name not in crossed]
        threads.run(lambda name: self._count(name, frame, repeats), others, n_threads)

    def _assign_roles(self, frame: Frame, n_threads: int) -> None:
        samples = threads.run(lambda name: roles.sample(frame.cells(name)), self.waiting, n_threads)
        firsts = {n: first for n, first in zip(self.waiting, samples, strict=True) if len(first)}
        self.waiting = [name for name in self.waiting if name not in firsts]
        types, spellings = self._read_strings(frame, firsts, n_threads)

        def assign(name: str) -> None:
            cells, first = frame.cells(name), firsts[name]
            inferred = kind_of(types[name]) if name in types else roles.infer(cells, first)
            role = self.declared.get(name, inferred)
            if name in self.ids and role in ("number", "category") and roles.is_row_id(cells):
                role = "drop"
            self.roles[name] = role
            spelling = spellings.get(name) or frame.spelling(name) or {}
            if role == "number":
                self.summaries[name] = NumberSummary(name, spelling, self.options)
            elif role == "date":
                zone = getattr(types.get(name, first.type), "tz", None) or "UTC"
                self.summaries[name] = DateSummary(name, spelling | {"zone": zone})
            elif role == "category":
                self.summaries[name] = CategorySummary(name, first, self.options)

        threads.run(assign, firsts, n_threads)

    def _read_strings(
        self, frame: Frame, firsts: dict[str, pa.Array], n_threads: int
    ) -> tuple[dict[str, pa.DataType], dict[str, Spelling]]:
        """The types and spellings of the columns of strings that are numbers or dates."""
        names = [n for n in firsts if n not in self.declared and frame.spelling(n) is None]
        found = threads.run(
            lambda name: roles.find_evidence(name, frame.cells(name), firsts[name]),
            names,
            n_threads,
        )
        typed = any(is_numeric(first.type) for first in firsts.values())
        evidence = {
            name: each
            for name, each in zip(names, found, strict=True)
            if each and not (typed and roles.is_kept_as_text(frame.cells(name), each))
        }
        types = {name: infer_type([each]) for name, each in evidence.items()}
        types = {name: kind for name, kind in types.items() if not is_string(kind)}
        return types, choose_spellings({name: evidence[name] for name in types}, types)

    def _count(self, name: str, frame: Frame, repeats: np.ndarray | None) -> None:
        summary = self.summaries[name]
        cells = cells_for(summary, frame)
        try:
            summary.add(cells, repeats)
        except ValueError as error:
            raise about(name, error) from None

    def _check_crosses(self) -> None:
        for left, right in self.pairs:
            if left == right:
                raise ValueError(f'column "{left}" cannot be crossed with itself')
            for name in (left, right):
                if self.roles[name] == "text" or self.declared.get(name) == "drop":
                    raise ValueError(f'"{name}" cannot be crossed: its role is {self.roles[name]}')
                if self.roles[name] == "number" and self.options.bins <= 1:
                    raise ValueError(f'"{name}" is crossed by its bins, so bins must be 2 or more')
            if left in self.summaries and right in self.summaries:
                n_left, n_right = self.summaries[left].distinct, self.summaries[right].distinct
                check_pairs(left, n_left, right, n_right)

    def layout(self, frames: Iterable[Weighted], n_jobs: int | None) -> Layout:
        """`frames` is the batches again. It is read only if there are crosses to count."""
        summaries = [self.summaries[name] for name in self.roles if name in self.summaries]
        n_threads = threads.count(n_jobs, self.n_rows * len(summaries))
        columns = threads.run(lambda summary: summary.column(), summaries, n_threads)
        layout = Layout(columns, self.options.degree, self.options.n_features or 0)
        pairs = [pair for pair in self.pairs if self.summaries.keys() >= set(pair)]
        if not pairs:
            return layout
        sources = layout.sources(pairs)
        if layout.n_hashed:
            repeated = [np.empty(0, np.uint64) for _ in sources]
        else:
            repeated = _repeated_pairs(columns, pairs, frames, n_jobs)
        crosses = [Cross(*source, keys) for source, keys in zip(sources, repeated, strict=True)]
        return Layout(columns, layout.degree, layout.n_hashed, crosses)


def _repeated_pairs(
    columns: list[Column],
    pairs: list[list[str]],
    frames: Iterable[Weighted],
    n_jobs: int | None,
) -> list[np.ndarray]:
    """For each cross of two fields, the sorted keys of the pairs of codes seen at least twice."""
    crossed = {name for pair in pairs for name in pair}
    layout = Layout([column for column in columns if column.name in crossed], 1, 0)
    sources = layout.sources(pairs)
    tallies = [_table.Tally() for _ in sources]
    found: list[list[np.ndarray]] = [[] for _ in sources]
    for frame, weights in frames:
        repeats = as_repeats(weights, frame.n_rows)
        cells = [cells_for(column, frame) for column in layout.columns]
        for rows in blocks(frame.n_rows, len(layout.fields), 1)[0]:
            matrix = layout.matrix([part[rows] for part in cells], rows.stop - rows.start, n_jobs)
            codes = matrix.indices.reshape(-1, len(layout.fields)) - layout.firsts
            for (left, right), tally, repeated in zip(sources, tallies, found, strict=True):
                keys = (codes[:, left] << 32 | codes[:, right]).view(np.uint64)
                repeated.append(keys[tally.add(keys, None if repeats is None else repeats[rows])])
    return [np.sort(np.concatenate(repeated)) for repeated in found]
