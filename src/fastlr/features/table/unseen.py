"""The warning that a category's values are not those of training, as after a change of codes."""

import warnings

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.features.table.columns import CategoryColumn
from fastlr.features.table.layout import Layout

# A smaller batch may be one new customer's rows.
FEWEST_ROWS = 50
# Rows of a batch that are looked at.
SAMPLE_ROWS = 2000
# Unseen values are too many if their share passes twice training's novelty by this much, and by
# this many rows. A new row's value was seen once or never with at most about that chance.
SLACK, SLACK_ROWS = 0.05, 5


class Unseen:
    """Warns once for each column. Hashed categories keep no levels, so nothing is known of them."""

    def __init__(self, layout: Layout) -> None:
        columns = [c for c in layout.columns if isinstance(c, CategoryColumn)]
        self.columns, self.warned = [] if layout.n_hashed else columns, set[str]()
        self.positions = np.array([layout.owned[column.name][0] for column in self.columns], int)
        self.marks = [layout.firsts[p] + layout.fields[p].rule.size - 1 for p in self.positions]

    def count(self, block: Matrix, n_rows: int) -> np.ndarray | int:
        """About how many unseen values each column has, in a block of a batch of `n_rows`."""
        if n_rows < FEWEST_ROWS or not block.n_rows:
            return 0
        starts = block.indptr[: -1 : 1 + n_rows // SAMPLE_ROWS]
        unseen = block.indices[starts[:, None] + self.positions] == self.marks
        return block.n_rows * unseen.mean(axis=0)

    def warn(self, counts: np.ndarray | int, n_rows: int) -> None:
        if isinstance(counts, int):
            return
        for column, count in zip(self.columns, counts, strict=True):
            most = (2 * column.novelty + SLACK) * n_rows + SLACK_ROWS
            if count > most and column.name not in self.warned:
                self.warned.add(column.name)
                warnings.warn(
                    f'column "{column.name}" has values that the model does not know in '
                    f"{count / n_rows:.0%} of {n_rows:,} rows; check how they are written",
                    stacklevel=3,
                )
