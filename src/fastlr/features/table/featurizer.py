"""The fitted map from a table to a sparse matrix."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any, Self

import numpy as np

from fastlr.cells import conversions
from fastlr.cells.arrow import Cells, Spelling
from fastlr.cells.evidence import KINDS
from fastlr.data.matrix import Matrix
from fastlr.features.featurizer import Featurizer, State, Weighted, weighted
from fastlr.features.table.columns import (
    COLUMN_TYPES,
    CategoryColumn,
    about,
    cells_for,
    require,
    saved,
)
from fastlr.features.table.fitting import TableSummary
from fastlr.features.table.frames import as_frame
from fastlr.features.table.layout import Cross, Layout, blocks
from fastlr.features.table.options import MOST_DEGREE, MOST_HASHED, TableOptions
from fastlr.features.table.roles import ROLES, Roles
from fastlr.features.text import TextFeaturizer, TextOptions
from fastlr.kernels import core
from fastlr.support import threads

# The entries that a text is taken to add to a row, when rows are cut into blocks.
TEXT_ENTRIES = 200


class TableFeaturizer(Featurizer):
    """The layout's fields, and after them the features of each text column."""

    input = "table"

    def __init__(self, roles: Roles, layout: Layout, texts: dict[str, TextFeaturizer]) -> None:
        self.roles, self._layout, self._texts = roles, layout, texts
        sizes = [layout.n_features, *(text.n_features for text in texts.values())]
        self._ends = list(accumulate(sizes))
        if self.n_features >= 2**31:
            raise ValueError("the table has more features than 32-bit indices can number")

    @classmethod
    def fit_batches(
        cls, batches: Callable[[], Iterable[Any]], options: TableOptions, n_jobs: int | None = None
    ) -> Self:
        """Fit while holding one batch, which may be `Weighted`, at a time.

        `batches` is called for each pass: once, again for crosses, and again for each text column.
        """

        def frames() -> Iterator[Weighted]:
            for data, weights in map(weighted, batches()):
                if (frame := as_frame(data)).n_rows:
                    yield Weighted(frame, weights)

        roles, layout = _summarise(frames, options, n_jobs)
        text_options = TextOptions(n_features=options.n_features)
        texts = {
            name: TextFeaturizer.fit_batches(
                (Weighted(_texts(name, frame.cells(name)), weights) for frame, weights in frames()),
                text_options,
                n_jobs,
            )
            for name in roles.having("text")
        }
        return cls(roles, layout, texts)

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
        roles, layout = _summarise(lambda: [Weighted(frame, sample_weight)], options, n_jobs)
        text_options = TextOptions(n_features=options.n_features)
        texts, parts = {}, []
        for name in roles.having("text"):
            cells = _texts(name, frame.cells(name))
            texts[name], part = TextFeaturizer.fit(cells, text_options, n_jobs, sample_weight)
            parts.append(part)
        featurizer = cls(roles, layout, texts)
        columns = [cells_for(column, frame) for column in layout.columns]
        return featurizer, layout.matrix(columns, frame.n_rows, n_jobs, parts)

    @property
    def n_features(self) -> int:
        return self._ends[-1]

    @property
    def kinds(self) -> dict[str, str]:
        """How to read each used column from a file: as "number", "date" or "string"."""
        used = {name: role for name, role in self.roles.items() if role != "drop"}
        return {name: role if role in KINDS else "string" for name, role in used.items()}

    @property
    def spellings(self) -> dict[str, Spelling]:
        """How training's numbers and dates were written, as `Source` takes it in `trained`."""
        columns = self._layout.columns
        return {c.name: c.spelling for c in columns if not isinstance(c, CategoryColumn)}

    def transform(self, data: Any, n_jobs: int | None = None) -> Matrix:
        return self._matrix(*self._cells(data, n_jobs), n_jobs)

    def margins(self, data: Any, weights: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        if weights.ndim != 2 or len(weights) != self.n_features + 1:
            raise ValueError(f"{self.n_features} features cannot take weights of {weights.shape}")
        cells, n_rows = self._cells(data, n_jobs)
        margins = np.empty((n_rows, weights.shape[1]))

        def multiply(rows: slice) -> None:
            matrix = self._matrix([column[rows] for column in cells], rows.stop - rows.start, 1)
            core.margins(matrix, weights, None, margins[rows])

        width = len(self._layout.fields) + TEXT_ENTRIES * len(self._texts)
        threads.run(multiply, *blocks(n_rows, width, n_jobs))
        return margins

    def _cells(self, data: Any, n_jobs: int | None) -> tuple[list[Cells], int]:
        """The cells of the layout's columns and then of the texts, and the number of rows."""
        frame = as_frame(data)
        if not frame.named:
            frame = frame.by_position(list(self.roles))
        columns = self._layout.columns
        if not (frame.header or frame.n_rows):  # an empty list of rows
            return [[] for _ in range(len(columns) + len(self._texts))], 0
        n_threads = threads.count(n_jobs, frame.n_rows * len(columns))
        cells = threads.run(lambda column: cells_for(column, frame, self.roles), columns, n_threads)
        return [*cells, *(frame.cells(name, self.roles) for name in self._texts)], frame.n_rows

    def _matrix(self, cells: list[Cells], n_rows: int, n_jobs: int | None) -> Matrix:
        n_columns = len(self._layout.columns)
        parts = [
            text.transform(_texts(name, column), n_jobs)
            for (name, text), column in zip(self._texts.items(), cells[n_columns:], strict=True)
        ]
        return self._layout.matrix(cells[:n_columns], n_rows, n_jobs, parts)

    def names(self, columns: np.ndarray) -> list[str]:
        columns = np.asarray(columns, np.int64)
        if ((columns < 0) | (columns >= self.n_features)).any():
            raise ValueError(f"a feature's position must be from 0 to {self.n_features - 1}")
        names = np.empty(len(columns), object)
        owners = np.searchsorted(self._ends, columns, "right")
        names[owners == 0] = list(map(self._layout.name, columns[owners == 0].tolist()))
        for i, (name, text) in enumerate(self._texts.items()):
            words = text.names(columns[owners == i + 1] - self._ends[i])
            names[owners == i + 1] = [f"{name}: {word}" for word in words]
        return names.tolist()

    def state(self) -> State:
        layout = self._layout
        fitted = {column.name: column.state() for column in layout.columns}
        fitted |= {name: text.state() for name, text in self._texts.items()}
        return {
            "columns": [
                {"name": name, "role": role, "fitted": fitted.get(name, {})}
                for name, role in self.roles.items()
            ],
            "degree": layout.degree,
            "hashed": layout.n_hashed,
            "crosses": [cross._asdict() for cross in layout.crosses],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        roles, columns, texts = Roles(), [], {}
        for column in saved(state, "columns", list):
            name, role = saved(column, "name", str), saved(column, "role", str)
            require(role in ROLES and name not in roles, "roles")
            roles[name], fitted = role, saved(column, "fitted", dict)
            if role == "text":
                texts[name] = TextFeaturizer.from_state(fitted)
                require(texts[name].options.weighting == "tfidf", "texts")
            elif role != "drop":
                columns.append(COLUMN_TYPES[role].from_state(name, fitted))
        degree, n_hashed = saved(state, "degree", int), saved(state, "hashed", int)
        require(1 <= degree <= MOST_DEGREE and 0 <= n_hashed <= MOST_HASHED, "options")
        crosses = [Cross.from_state(cross) for cross in saved(state, "crosses", list)]
        return cls(roles, Layout(columns, degree, n_hashed, crosses), texts)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),)


def _summarise(
    frames: Callable[[], Iterable[Weighted]], options: TableOptions, n_jobs: int | None
) -> tuple[Roles, Layout]:
    summary = None
    for frame, weights in frames():
        if frame.n_rows:
            summary = summary or TableSummary(frame.header, options)
            summary.add(frame, weights, n_jobs)
    if summary is None:
        raise ValueError("the table has no rows")
    if len(summary.roles.having("drop")) == len(summary.roles):
        raise ValueError("the table has no column to learn from: all are empty, row IDs or dropped")
    return summary.roles, summary.layout(frames(), n_jobs)


def _texts(name: str, cells: Cells) -> Cells:
    try:
        return conversions.as_texts(cells)
    except ValueError as error:
        raise about(name, error) from None
