"""The passes over the training batches: one for the columns, and one more for crosses."""

from collections.abc import Iterable

import numpy as np

from fastlr.cells.names import id_names
from fastlr.features.featurizer import Weighted
from fastlr.features.table import _table, roles
from fastlr.features.table.columns import Column, about
from fastlr.features.table.frames import Frame
from fastlr.features.table.layout import Cross, Layout, blocks
from fastlr.features.table.options import (
    TableOptions,
    check_added_entries,
    check_pairs,
    count_products,
)
from fastlr.features.table.summaries import (
    CategorySummary,
    DateSummary,
    NumberSummary,
    Summary,
    second_sightings,
)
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


class Survey:
    """Roles and summaries. The first batch in which a column has a value settles its role."""

    def __init__(self, header: list[str], options: TableOptions) -> None:
        self.options, self.n_rows = options, 0
        self.roles = roles.Roles((name, "drop") for name in header)
        self.declared = roles.declared(options, header)
        self.unsettled = [name for name in header if self.declared.get(name) != "drop"]
        self.summaries: dict[str, Summary] = {}
        named = [[roles.resolve(column, header) for column in pair] for pair in options.cross]
        self.pairs = list({frozenset(pair): pair for pair in named}.values())
        self.ids = id_names(header).difference(self.declared, *self.pairs)

    def add(self, frame: Frame, weights: np.ndarray | None, n_jobs: int | None) -> None:
        repeats = as_repeats(weights, frame.n_rows)
        self.n_rows += frame.n_rows
        n_threads = threads.count(n_jobs, CELL_WORK * frame.n_rows * len(self.roles))
        settled = threads.run(lambda name: self._settle(name, frame), self.unsettled, n_threads)
        self.unsettled = [
            name for name, done in zip(self.unsettled, settled, strict=True) if not done
        ]
        n_products = count_products(len(self.roles.having("number")), self.options.degree)
        check_added_entries(n_products + len(self.pairs), frame.n_rows)
        # Crossed columns go first, so that a cross that would explode is refused at once.
        crossed = self.summaries.keys() & {name for pair in self.pairs for name in pair}
        threads.run(lambda name: self._count(name, frame, repeats), sorted(crossed), n_threads)
        self._check_crosses()
        others = [name for name in self.roles if name in self.summaries and name not in crossed]
        threads.run(lambda name: self._count(name, frame, repeats), others, n_threads)

    def _settle(self, name: str, frame: Frame) -> bool:
        cells = frame.cells(name)
        try:
            first = roles.sample(cells)
            if not len(first):
                return False
            role = self.declared.get(name) or roles.infer(cells, first)
        except ValueError as error:
            raise about(name, error) from None
        if name in self.ids and role in ("number", "category") and roles.is_row_id(cells):
            role = "drop"
        self.roles[name] = role
        if role == "number":
            self.summaries[name] = NumberSummary(name, self.options)
        elif role == "date":
            self.summaries[name] = DateSummary(name, first)
        elif role == "category":
            self.summaries[name] = CategorySummary(name, first, self.options)
        return True

    def _count(self, name: str, frame: Frame, repeats: np.ndarray | None) -> None:
        cells = frame.cells(name)
        try:
            self.summaries[name].add(cells, repeats)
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
        cells = [frame.cells(column.name) for column in layout.columns]
        for rows in blocks(frame.n_rows, len(layout.fields), 1)[0]:
            matrix = layout.matrix([part[rows] for part in cells], rows.stop - rows.start, n_jobs)
            codes = matrix.indices.reshape(-1, len(layout.fields)) - layout.firsts
            for (left, right), tally, repeated in zip(sources, tallies, found, strict=True):
                keys = (codes[:, left] << 32 | codes[:, right]).view(np.uint64)
                repeated.append(keys[second_sightings(tally, keys, repeats, rows)])
    return [np.sort(np.concatenate(repeated)) for repeated in found]
