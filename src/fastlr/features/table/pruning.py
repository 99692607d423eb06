"""Fewer levels, cells of pairs and words, for a shrunk model.

A dropped level or cell of a cross becomes rare or new. A dropped cell of a term counts for nothing.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlr.cells.arrow import from_numpy
from fastlr.features.featurizer import Upkeep
from fastlr.features.table.columns import CategoryColumn
from fastlr.features.table.layout import Layout
from fastlr.features.table.terms import Term, n_cells

if TYPE_CHECKING:
    from fastlr.features.table.featurizer import TableFeaturizer

# The room that a level's text, and a cell's number, take in the file, in weights.
LEVEL_COST, CELL_COST = 3.0, 1.0


def _categories(featurizer: "TableFeaturizer") -> dict[int, CategoryColumn]:
    """Those whose levels may go, by their field's position. Tags' crosses rely on the others'."""
    layout = featurizer.layout
    fixed = {name for part in featurizer.lists.values() for name in getattr(part, "others", ())}
    return {
        layout.owned[column.name][0]: column
        for column in layout.columns
        if isinstance(column, CategoryColumn) and not layout.n_hashed and column.name not in fixed
    }


def _crosses(layout: Layout) -> dict[int, Any]:
    first = len(layout.fields) - len(layout.crosses)
    return {} if layout.n_hashed else dict(enumerate(layout.crosses, first))


def _columns(layout: Layout, position: int) -> np.ndarray:
    return layout.firsts[position] + np.arange(layout.fields[position].rule.size)


def _pairs(featurizer: "TableFeaturizer") -> dict[int, np.ndarray]:
    """The columns of each term of two axes, by its number."""
    terms, start = featurizer.terms, featurizer.ends[-2]
    return {
        number: start + np.arange(*terms.firsts[number : number + 2])
        for number, term in enumerate(terms.terms)
        if len(term.axes) == 2
    }


def upkeep(featurizer: "TableFeaturizer") -> Upkeep:
    layout, whole = featurizer.layout, Upkeep.none(featurizer.n_features)
    for positions, cost, n_fixed in (
        (_categories(featurizer), LEVEL_COST, 2),
        (_crosses(layout), CELL_COST, 1),
    ):
        for position in positions:
            columns = _columns(layout, position)
            whole.costs[columns[:-n_fixed]], whole.heirs[columns[:-n_fixed]] = cost, columns[-1]
    for columns in _pairs(featurizer).values():
        whole.costs[columns] = CELL_COST
    for text, first, end in zip(
        featurizer.texts.values(), featurizer.ends, featurizer.ends[1:], strict=False
    ):
        whole.costs[first:end], whole.slack[first:end], _ = text.upkeep()
    return whole


def pruned(
    featurizer: "TableFeaturizer", worth: np.ndarray, named: float, bits: int
) -> tuple[Layout, dict[str, Any], list[Term], np.ndarray]:
    """The new layout, texts and terms, and the old column of each of their columns."""
    layout, terms, ends = featurizer.layout, list(featurizer.terms.terms), featurizer.ends
    kept = (worth > 0) | (upkeep(featurizer).costs == 0)
    categories = _categories(featurizer)

    # Each pair's cells that stay, as the codes on its two sides. Their levels must stay too.
    sides: dict[tuple[str, int], list[tuple[int, np.ndarray]]] = {}
    for position, cross in _crosses(layout).items():
        codes = np.divmod(
            cross.pairs[kept[_columns(layout, position)[:-1]]].astype(np.int64), 2**32
        )
        sides["cross", position] = list(zip(cross[:2], codes, strict=True))
    for number, columns in _pairs(featurizer).items():
        term, places = terms[number], np.flatnonzero(kept[columns])
        codes = np.divmod(
            places if term.cells is None else term.cells[places], n_cells(layout, term.axes[1])
        )
        sides["term", number] = list(zip((axis.field for axis in term.axes), codes, strict=True))
    for position, used in (side for pair in sides.values() for side in pair):
        if position in categories:
            kept[layout.firsts[position] + used] = True

    left = {position: kept[_columns(layout, position)] for position in categories}

    def renumbered(kind: str, number: int) -> list[np.ndarray]:
        return [
            (np.cumsum(left[position]) - 1)[used] if position in left else used
            for position, used in sides[kind, number]
        ]

    thinned = {
        # With a novelty of 1, the rows of dropped levels raise no warning of unknown values.
        column.name: replace(
            column, levels=column.levels.filter(from_numpy(left[position][:-2])), novelty=1.0
        )
        for position, column in categories.items()
        if not left[position].all()
    }
    crosses = list(layout.crosses)
    for number, position in enumerate(_crosses(layout)):
        rows, columns = renumbered("cross", position)
        crosses[number] = crosses[number]._replace(pairs=(rows << 32 | columns).astype(np.uint64))
    own = [thinned.get(column.name, column) for column in layout.columns]
    smaller = Layout(own, layout.degree, layout.n_hashed, crosses)
    for number in _pairs(featurizer):
        rows, columns = renumbered("term", number)
        cells = rows * n_cells(smaller, terms[number].axes[1]) + columns
        terms[number] = terms[number]._replace(cells=cells)

    texts, origins = {}, [np.flatnonzero(kept[: ends[0]])]
    for (name, text), first, end in zip(featurizer.texts.items(), ends, ends[1:], strict=False):
        texts[name], columns = text.pruned(worth[first:end], named, bits)
        origins.append(first + columns)
    origins.append(ends[len(texts)] + np.flatnonzero(kept[ends[len(texts)] :]))
    return smaller, texts, terms, np.concatenate(origins)
