"""The fitted map from a table to a sparse matrix."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, Self

import numpy as np

from fastlr.cells import conversions
from fastlr.cells.arrow import Cells, Spelling
from fastlr.cells.evidence import KINDS
from fastlr.data.block import Block
from fastlr.data.design import Change, Design
from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import Featurizer, Parts, State, Upkeep, Weighted, weighted
from fastlr.features.table import pruning
from fastlr.features.table.columns import (
    COLUMN_TYPES,
    CategoryColumn,
    about,
    cells_for,
    require,
    saved,
    saved_or,
)
from fastlr.features.table.description import Curve, Grid, Lookup, describe
from fastlr.features.table.fitting import Fitting
from fastlr.features.table.frames import Frame, as_frame
from fastlr.features.table.layout import Cross, Layout, blocks
from fastlr.features.table.lists import Tags, Vector
from fastlr.features.table.options import MOST_DEGREE, MOST_HASHED, TableOptions
from fastlr.features.table.roles import ROLES, Roles
from fastlr.features.table.shares import Measures, Owners
from fastlr.features.table.terms import Term, Terms
from fastlr.features.table.unseen import Unseen
from fastlr.features.text import TextFeaturizer
from fastlr.kernels import core
from fastlr.labels.task import Task
from fastlr.support import threads
from fastlr.support.lazy import cached_property

# The entries that a text or a list of tags is taken to add to a row, when rows are cut into blocks.
TEXT_ENTRIES = 200
# Smooth terms and pairs make a row of numbers about this many times as long.
TERMS_GROWTH = 8


class TableFeaturizer(Featurizer):
    """The layout's fields, the features of each text column, those of each of lists, and terms."""

    input = "table"

    def __init__(
        self,
        roles: Roles,
        layout: Layout,
        texts: dict[str, TextFeaturizer],
        lists: dict[str, Tags | Vector],
        time_column: str | None = None,
        terms: Sequence[Term] = (),
    ) -> None:
        self.roles, self.layout, self.texts, self.lists = roles, layout, texts, lists
        self.time_column, self.terms = time_column, Terms(layout, terms)
        self.parts: dict[str, Any] = texts | lists
        sizes = [layout.n_features, *(part.n_features for part in self.parts.values())]
        self.ends = list(accumulate([*sizes, self.terms.n_features]))
        if self.n_features >= 2**31:
            raise ValueError("the table has more features than 32-bit indices can number")
        self.unseen = Unseen(layout)
        self.measures: Measures | None = None  # set once, when a classifier's fit ends

    @classmethod
    def fit_batches(
        cls, batches: Callable[[], Iterable[Any]], options: TableOptions, n_jobs: int | None = None
    ) -> Self:
        """Fit while holding one batch, which may be `Weighted`, at a time.

        `batches` is called for each pass: for roles, for columns, for crosses, and for each text.
        """

        def frames() -> Iterator[Weighted]:
            for data, weights in map(weighted, batches()):
                if (frame := as_frame(data)).n_rows:
                    yield Weighted(frame, weights)

        fitting = Fitting(frames, options, n_jobs)
        texts = {
            name: TextFeaturizer.fit_batches(
                (Weighted(_texts(name, frame.cells(name)), weights) for frame, weights in frames()),
                options.for_texts,
                n_jobs,
            )
            for name in fitting.roles.having("text")
        }
        return cls(fitting.roles, fitting.layout(), texts, fitting.lists(), fitting.time_column)

    @classmethod
    def fit_transform(
        cls,
        data: Any,
        options: TableOptions,
        n_jobs: int | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> tuple[Self, Matrix]:
        """As `fit` and then `transform`, tokenising once. A weight counts as that many copies."""
        frame = as_frame(data)
        frames = [Weighted(frame, sample_weight)] if frame.n_rows else []
        fitting = Fitting(lambda: frames, options, n_jobs)
        texts, parts = {}, []
        for name in fitting.roles.having("text"):
            cells = _texts(name, frame.cells(name))
            texts[name], part = TextFeaturizer.fit(cells, options.for_texts, n_jobs, sample_weight)
            parts.append(part)
        fitted = cls(fitting.roles, fitting.layout(), texts, fitting.lists(), fitting.time_column)
        return fitted, fitted._matrix(*fitted._cells(frame, n_jobs), n_jobs, parts)

    def supervised(self, design: Design, task: Task) -> tuple[Self, Change | None]:
        """Each text's features are scaled as a `TextClassifier`'s are."""
        texts, changes = {}, []
        for (name, text), first in zip(self.texts.items(), self.ends, strict=False):
            columns = range(first, first + text.n_features)
            texts[name], change = text.supervised(design.mapped(partial(_only, columns)), task)
            changes.append((columns, change))
        scaled = type(self)(self.roles, self.layout, texts, self.lists, self.time_column)
        return scaled, partial(_rescaled, changes) if changes else None

    def with_terms(self, terms: Sequence[Term]) -> Self:
        return type(self)(self.roles, self.layout, self.texts, self.lists, self.time_column, terms)

    @property
    def n_features(self) -> int:
        return self.ends[-1]

    @property
    def growth(self) -> float:
        return TERMS_GROWTH if any(field.kind == "rank" for field in self.layout.fields) else 1

    @property
    def kinds(self) -> dict[str, str]:
        used = {name: role for name, role in self.roles.items() if role != "drop"}
        others = {name: "list" if name in self.lists else "string" for name in used}
        return {name: role if role in KINDS else others[name] for name, role in used.items()}

    @property
    def spellings(self) -> dict[str, Spelling]:
        """How training's numbers and dates were written, as `Source` takes it in `trained`."""
        columns = self.layout.columns
        return {c.name: c.spelling for c in columns if not isinstance(c, CategoryColumn)}

    def transform(self, data: Any, n_jobs: int | None = None) -> Matrix:
        return self._matrix(*self._cells(data, n_jobs), n_jobs)

    def times(self, data: Any) -> np.ndarray | None:
        if self.time_column is None:
            return None
        frame = self._frame(data)
        (column,) = (each for each in self.layout.columns if each.name == self.time_column)
        seconds = np.empty(frame.n_rows)
        column.read(cells_for(column, frame, self.roles), seconds)
        return seconds

    def check(self, design: Design, task: Task) -> None:
        from fastlr.features.table.leaks import check_leaks  # which loads SciPy

        check_leaks(self.layout, design, task)

    def margins(self, data: Any, weights: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        if weights.ndim != 2 or len(weights) != self.n_features + 1:
            raise ValueError(f"{self.n_features} features cannot take weights of {weights.shape}")
        cells, n_rows = self._cells(data, n_jobs)
        margins = np.empty((n_rows, weights.shape[1]))

        if n_rows == 1:  # which has no use for blocks, and no time for them
            core.margins(self._matrix(cells, 1, 1), weights, None, margins)
            return margins

        def multiply(rows: slice) -> np.ndarray | int:
            block = {name: column[rows] for name, column in cells.items()}
            matrix = self._matrix(block, rows.stop - rows.start, 1)
            core.margins(matrix, weights, None, margins[rows])
            return self.unseen.count(matrix, n_rows)

        self.unseen.warn(sum(threads.run(multiply, *blocks(n_rows, self._width, n_jobs))), n_rows)
        return margins

    @cached_property
    def _width(self) -> int:
        """About how many entries a row has."""
        vectors = [part.n_features for part in self.lists.values() if isinstance(part, Vector)]
        return (
            len(self.layout.fields)
            + self.terms.most_entries
            + TEXT_ENTRIES * len(self.parts)
            + sum(vectors)
        )

    def _frame(self, data: Any) -> Frame:
        if self.lists and isinstance(data, Mapping) and self._is_one_row_of_lists(data):
            data = [data]
        frame = as_frame(data)
        return frame if frame.named else frame.by_position(list(self.roles))

    def _is_one_row_of_lists(self, data: Mapping) -> bool:
        """A dict of lists is otherwise a dict of columns."""
        cells = data.get(next(iter(self.lists)))
        listed = list | tuple | np.ndarray
        only_lists = not (self.layout.columns or self.texts) and isinstance(cells, listed)
        return only_lists and not any(isinstance(item, listed) for item in cells)  # type: ignore[union-attr]

    def _cells(self, data: Any, n_jobs: int | None) -> tuple[dict[str, Cells], int]:
        """The cells of the layout's columns and then of the others, and the number of rows."""
        frame, columns = self._frame(data), self.layout.columns
        if not (frame.header or frame.n_rows):  # an empty list of rows
            return {name: [] for name in (*self.layout.names, *self.parts)}, 0
        n_threads = threads.count(n_jobs, frame.n_rows * len(columns))
        cells = threads.run(lambda column: cells_for(column, frame, self.roles), columns, n_threads)
        others = {name: frame.cells(name, self.roles) for name in self.parts}
        return dict(zip(self.layout.names, cells, strict=True)) | others, frame.n_rows

    def _matrix(
        self, cells: dict[str, Cells], n_rows: int, n_jobs: int | None, texts: Sequence[Matrix] = ()
    ) -> Matrix:
        """`texts` has the text columns' matrices, if they have been made already."""
        texts = texts or [
            text.transform(_texts(name, cells[name]), n_jobs) for name, text in self.texts.items()
        ]
        parts = [*texts, *(part.matrix(cells, n_jobs) for part in self.lists.values())]
        own = list(cells.values())[: len(self.layout.columns)]
        return self.terms.expanded(self.layout.matrix(own, n_rows, n_jobs, parts))

    def names(self, columns: np.ndarray) -> list[str]:
        columns = np.asarray(columns, np.int64)
        if ((columns < 0) | (columns >= self.n_features)).any():
            raise ValueError(f"a feature's position must be from 0 to {self.n_features - 1}")
        names = np.empty(len(columns), object)
        owners = np.searchsorted(self.ends, columns, "right")
        names[owners == 0] = list(map(self.layout.name, columns[owners == 0].tolist()))
        for i, (name, part) in enumerate(self.parts.items()):
            prefix = f"{name}: " if name in self.texts else ""
            own = part.names(columns[owners == i + 1] - self.ends[i])
            names[owners == i + 1] = [prefix + each for each in own]
        last = owners == len(self.ends) - 1
        names[last] = self.terms.names(columns[last] - self.ends[-2])
        return names.tolist()

    @cached_property
    def owners(self) -> Owners:
        return Owners(self)

    def explain(self, row: Any, column_weights: np.ndarray) -> Parts:
        """By the table's columns and pairs."""
        shares = self.owners.shares(self.transform(row), column_weights[:, None])
        return Parts(self.owners.names, shares[0, 0], {})

    def averages(self, lane: int) -> np.ndarray | float:
        return 0.0 if self.measures is None else self.measures.means[:, lane]

    def folded(self, column_weights: np.ndarray) -> np.ndarray:
        weights = column_weights.copy()
        for text, first, end in zip(self.texts.values(), self.ends, self.ends[1:], strict=False):
            weights[first:end] = text.folded(weights[first:end])
        return weights

    def describe(self, coefficients: np.ndarray) -> list[Curve | Lookup | Grid]:
        """The model with these coefficients, (features + 1) × lanes, in plain data."""
        return list(
            describe(self.terms, coefficients[: self.ends[0]], coefficients[self.ends[-2] : -1])
        )

    def upkeep(self) -> Upkeep:
        return pruning.upkeep(self)

    def pruned(self, worth: np.ndarray, named: float, bits: int) -> tuple[Self, np.ndarray]:
        layout, texts, terms, columns = pruning.pruned(self, worth, named, bits)
        smaller = type(self)(self.roles, layout, texts, self.lists, terms=terms)
        smaller.measures = self.measures
        return smaller, columns

    def state(self) -> State:
        layout = self.layout
        fitted = {column.name: column.state() for column in layout.columns}
        fitted |= {name: part.state() for name, part in self.parts.items()}
        return {
            "columns": [
                {"name": name, "role": role, "fitted": fitted.get(name, {})}
                for name, role in self.roles.items()
            ],
            "degree": layout.degree,
            "hashed": layout.n_hashed,
            "crosses": [cross._asdict() for cross in layout.crosses],
            "terms": [term.state() for term in self.terms.terms],
            "measures": self.measures and self.measures.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        roles, columns, texts, listed = Roles(), {}, {}, {}
        for column in saved(state, "columns", list):
            name, role = saved(column, "name", str), saved(column, "role", str)
            require(role in ROLES and name not in roles, "roles")
            roles[name], fitted = role, saved(column, "fitted", dict)
            if role == "text":
                texts[name] = TextFeaturizer.from_state(fitted)
                require(texts[name].options.weighting == "tfidf", "texts")
            elif role in COLUMN_TYPES:
                columns[name] = COLUMN_TYPES[role].from_state(name, fitted)
            else:
                listed[name] = fitted
        tags = {name: Tags.from_state(name, listed[name], columns) for name in roles.having("tags")}
        vectors = {name: Vector.from_state(name, listed[name]) for name in roles.having("vector")}
        degree, n_hashed = saved(state, "degree", int), saved(state, "hashed", int)
        require(1 <= degree <= MOST_DEGREE and 0 <= n_hashed <= MOST_HASHED, "options")
        crosses = [Cross.from_state(cross) for cross in saved(state, "crosses", list)]
        layout = Layout(list(columns.values()), degree, n_hashed, crosses)
        terms = list(map(Term.from_state, saved_or(state, "terms", list, [])))
        featurizer = cls(roles, layout, texts, tags | vectors, terms=terms)
        if (measures := saved_or(state, "measures", dict, None)) is not None:
            featurizer.measures = Measures.from_state(measures, len(featurizer.owners.names))
        return featurizer

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),)


def _only(columns: range, block: Block) -> Block:
    return block.with_matrix(block.matrix.select(np.array(columns)))


def _rescaled(changes: list[tuple[range, Change]], block: Block) -> Block:
    """Each change gives new values to the entries of its columns."""
    matrix = block.matrix
    values = (
        np.ones(len(matrix.indices), np.float32) if matrix.values is None else matrix.values.copy()
    )
    for columns, change in changes:
        own = (columns.start <= matrix.indices) & (matrix.indices < columns.stop)
        values[own] = change(_only(columns, block)).matrix.values
    return block.with_matrix(
        replace(matrix, indices=matrix.indices.astype(np.int32, copy=False), values=values)
    )


def _texts(name: str, cells: Cells) -> Cells:
    try:
        return conversions.as_texts(cells)
    except ValueError as error:
        raise about(name, error) from None
