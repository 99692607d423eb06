"""The passes over the training batches, once roles are known: for the columns, and for crosses."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from fastlr.cells.arrow import Cells
from fastlr.features.featurizer import Weighted
from fastlr.features.table import _table
from fastlr.features.table.columns import Column, about, cells_for
from fastlr.features.table.frames import Frame
from fastlr.features.table.layout import Cross, Layout, blocks
from fastlr.features.table.lists import Tags, Vector, exploded
from fastlr.features.table.options import (
    TableOptions,
    check_added_entries,
    check_pairs,
    count_products,
)
from fastlr.features.table.quantiles import NumberSummary
from fastlr.features.table.roles import resolve
from fastlr.features.table.summaries import (
    CategorySummary,
    DateSummary,
    TagsSummary,
    VectorSummary,
)
from fastlr.features.table.survey import CELL_WORK, Survey
from fastlr.support import threads
from fastlr.support.errors import InputError, Option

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


class Fitting:
    """`frames` gives the training rows as `Weighted` frames, anew for each pass."""

    def __init__(
        self, frames: Callable[[], Iterable[Weighted]], options: TableOptions, n_jobs: int | None
    ) -> None:
        self.frames, self.options, self.n_jobs = frames, options, n_jobs
        survey = Survey((frame for frame, _ in frames()), options, n_jobs)
        self.roles, self.summaries = survey.roles, dict(_summaries(survey, options))
        self._check_crosses(survey)
        self.pairs = [pair for pair in survey.pairs if self.summaries.keys() >= set(pair)]
        self._mark_numbers()
        for frame, weights in frames():
            self._add(frame, as_repeats(weights, frame.n_rows))
        n_threads = threads.count(n_jobs, survey.n_rows * len(self.summaries))
        fitted = threads.run(lambda each: each.column(), list(self.summaries.values()), n_threads)
        self.columns = dict(zip(self.summaries, fitted, strict=True))

    def _check_crosses(self, survey: Survey) -> None:
        for left, right in survey.pairs:
            if left == right:
                raise ValueError(f'column "{left}" cannot be crossed with itself')
            if self.roles[left] == self.roles[right] == "tags":
                raise ValueError(f'"{left}" and "{right}" cannot be crossed: both are tags')
            for name in (left, right):
                if self.roles[name] in ("text", "vector") or survey.declared.get(name) == "drop":
                    raise ValueError(f'"{name}" cannot be crossed: its role is {self.roles[name]}')
                if self.roles[name] == "number" and self.options.bins <= 1:
                    raise ValueError(f'"{name}" is crossed by its bins, so bins must be 2 or more')

    def _mark_numbers(self) -> None:
        crossed = {name for pair in self.pairs for name in pair}
        monotone = {resolve(column, list(self.roles)) for column in self.options.monotone}
        for name in monotone:
            if self.roles[name] != "number" or name in crossed:
                fault = "is crossed" if name in crossed else f"has the role {self.roles[name]}"
                raise InputError(Option("monotone"), f' is for plain numbers, but "{name}" {fault}')
        for name in self.roles.having("number"):
            self.summaries[name].crossed = name in crossed
            self.summaries[name].monotone = name in monotone

    def _add(self, frame: Frame, repeats: np.ndarray | None) -> None:
        def count(name: str) -> None:
            cells = cells_for(self.summaries[name], frame)
            try:
                self.summaries[name].add(cells, repeats)
            except ValueError as error:
                raise about(name, error) from None

        n_threads = threads.count(self.n_jobs, CELL_WORK * frame.n_rows * len(self.summaries))
        n_products = count_products(len(self.roles.having("number")), self.options.degree)
        check_added_entries(n_products + len(self.pairs), frame.n_rows)
        # Crossed columns go first, so that a cross that would explode is refused at once.
        crossed = {name for pair in self.pairs for name in pair}
        threads.run(count, sorted(crossed), n_threads)
        for left, right in self.pairs:
            check_pairs(left, self.summaries[left].distinct, right, self.summaries[right].distinct)
        threads.run(count, [name for name in self.summaries if name not in crossed], n_threads)

    @property
    def time_column(self) -> str | None:
        """The first column of dates by which all the rows were sorted."""
        dates = self.roles.having("date")
        return next((name for name in dates if self.summaries[name].sorted), None)

    def layout(self) -> Layout:
        """That of the columns which have one value in a cell."""
        columns = {n: c for n, c in self.columns.items() if self.roles[n] not in ("tags", "vector")}
        pairs = [pair for pair in self.pairs if columns.keys() >= set(pair)]

        def cells(crossed: list[Column], frame: Frame) -> tuple[list[Cells], slice]:
            return [cells_for(column, frame) for column in crossed], slice(None)

        n_hashed = self.options.n_features or 0
        return self._crossed(list(columns.values()), self.options.degree, n_hashed, pairs, cells)

    def lists(self) -> dict[str, Tags | Vector]:
        vectors = {name: self.columns[name] for name in self.roles.having("vector")}
        return {name: self._tags(name) for name in self.roles.having("tags")} | vectors

    def _tags(self, name: str) -> Tags:
        pairs = [pair for pair in self.pairs if name in pair]
        others = [other for pair in pairs for other in pair if other != name]

        def cells(crossed: list[Column], frame: Frame) -> tuple[list[Cells], np.ndarray]:
            whole = {column.name: cells_for(column, frame) for column in crossed}
            columns, rows = exploded(name, whole, others)
            return list(columns.values()), rows

        return Tags(self._crossed([self.columns[n] for n in (name, *others)], 1, 0, pairs, cells))

    def _crossed(
        self, columns: list[Column], degree: int, n_hashed: int, pairs: list[list[str]], cells: Any
    ) -> Layout:
        """`cells(columns, frame)` gives theirs, and the rows of the frame that those are of."""
        layout = Layout(columns, degree, n_hashed)
        if not (sources := layout.sources(pairs)):
            return layout
        repeated = [np.empty(0, np.uint64) for _ in sources]
        if not n_hashed:
            names = {name for pair in pairs for name in pair}
            repeated = self._repeated_pairs([c for c in columns if c.name in names], pairs, cells)
        crosses = [Cross(*source, keys) for source, keys in zip(sources, repeated, strict=True)]
        return Layout(columns, degree, n_hashed, crosses)

    def _repeated_pairs(
        self, columns: list[Column], pairs: list[list[str]], cells: Any
    ) -> list[np.ndarray]:
        """For each cross of two fields, the sorted keys of the pairs seen at least twice."""
        layout = Layout(columns, 1, 0)
        sources = layout.sources(pairs)
        tallies = [_table.Tally() for _ in sources]
        found = [[np.empty(0, np.uint64)] for _ in sources]
        for frame, weights in self.frames():
            (parts, owners), repeats = cells(columns, frame), as_repeats(weights, frame.n_rows)
            repeats = None if repeats is None else repeats[owners]
            for rows in blocks(len(parts[0]), len(layout.fields), 1)[0]:
                block = [part[rows] for part in parts]
                matrix = layout.matrix(block, rows.stop - rows.start, self.n_jobs)
                codes = matrix.indices.reshape(-1, len(layout.fields)) - layout.firsts
                for (left, right), tally, repeated in zip(sources, tallies, found, strict=True):
                    keys = (codes[:, left] << 32 | codes[:, right]).view(np.uint64)
                    repeated.append(
                        keys[tally.add(keys, None if repeats is None else repeats[rows])]
                    )
        return [np.sort(np.concatenate(repeated)) for repeated in found]


def _summaries(survey: Survey, options: TableOptions) -> Iterator[tuple[str, Any]]:
    for name, column in survey.columns.items():
        match survey.roles[name]:
            case "number":
                yield name, NumberSummary(name, column.spelling, options, len(survey.columns))
            case "date":
                yield name, DateSummary(name, column.spelling, options)
            case "category":
                yield name, CategorySummary(name, hashed=options.n_features is not None)
            case "tags":
                yield name, TagsSummary(name)
            case "vector":
                yield name, VectorSummary(name)
