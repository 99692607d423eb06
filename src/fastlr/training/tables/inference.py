"""A linear table model in its columns' own terms, for standard errors and odds ratios."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import MemoryDesign
from fastlr.data.matrix import Matrix
from fastlr.features.identity import Identity
from fastlr.features.table.layout import Layout
from fastlr.predictor import Predictor

DAY = 86_400
# Their rows are made dense, and no one reads a longer table.
MOST_VARIABLES = 2000


class Variable(NamedTuple):
    """`shift + factor * x` for the matrix's column x, measured against its field's `reference`."""

    name: str
    column: int
    shift: float = 0.0
    factor: float = 1.0
    reference: int | None = None


def in_own_terms(predictor: Predictor, design: MemoryDesign) -> tuple[Predictor, MemoryDesign]:
    """The same model and rows, with numbers in their units and a reference level in a category."""
    featurizer: Any = predictor.featurizer
    layout, block = featurizer.layout, design.block
    odd = [
        *featurizer.parts,
        *(f.label for f in layout.fields if f.kind not in ("linear", "missing", "category")),
    ]
    if odd:
        raise ValueError(
            f'summary does not apply to "{odd[0]}": it takes numbers with bins=0, dates and '
            "categories, and no text, lists, crosses, products or hashing"
        )
    sparse = block.matrix.to_scipy()
    used = (block.row_weights > 0) @ abs(sparse) > 0
    variables = list(_variables(layout, used))
    columns = [each.column for each in variables]
    shifts, factors = np.array([each[2:4] for each in variables], float).reshape(-1, 2).T
    if len(columns) > MOST_VARIABLES:
        widest = max(layout.fields, key=lambda field: field.rule.size).label
        raise ValueError(
            f"summary does not apply: there are {len(columns):,} coefficients, over its limit of "
            f'{MOST_VARIABLES:,}; "{widest}" has the most'
        )
    values = np.ascontiguousarray(shifts + factors * sparse[:, columns].toarray())
    _refuse_separation(variables, values, sparse, layout, block)

    old = predictor.coefficients
    references = [
        first + int(used[first:].argmax())
        for field, first in zip(layout.fields, layout.firsts, strict=True)
        if field.kind == "category"
    ]
    weights = np.array(
        [old[v.column] - (0 if v.reference is None else old[v.reference]) for v in variables]
    )
    weights = weights.reshape(-1, old.shape[1]) / factors[:, None]
    intercepts = old[-1] + old[references].sum(axis=0) - shifts @ weights
    names = Identity(len(variables), [each.name for each in variables])
    plain = replace(predictor, featurizer=names, coefficients=np.vstack([weights, intercepts]))
    return plain, design.with_matrix(Matrix(len(values), len(columns), None, None, values))


def _variables(layout: Layout, used: np.ndarray) -> Iterator[Variable]:
    """A category's reference is the first of its sorted levels that some row has."""
    for position, (field, first) in enumerate(zip(layout.fields, layout.firsts, strict=True)):
        columns = (first + np.flatnonzero(used[first : first + field.rule.size])).tolist()
        if field.kind == "linear":
            mean, scale = layout.number(position).moments[:2]
            if layout.columns[layout.names.index(field.label)].role == "date":
                yield Variable(f"{field.label} (days)", first, mean / DAY, scale / DAY)
            else:
                yield Variable(field.label, first, mean, scale)
        elif field.kind == "missing":
            yield from (Variable(layout.name(column), column) for column in columns)
        else:
            yield from (Variable(layout.name(c), c, reference=columns[0]) for c in columns[1:])


def _refuse_separation(
    variables: list[Variable], values: np.ndarray, sparse: Any, layout: Layout, block: Block
) -> None:
    """Name a column that parts the classes on its own. `summarise` finds any other separation."""
    targets: Any = block.targets
    labels = targets[:, None] == np.arange(block.n_lanes) if block.softmax else targets
    labels = (labels if isinstance(labels, np.ndarray) else labels.toarray()) > 0
    counted = block.lane_weights > 0
    for yes, no in zip((labels & counted).T, (~labels & counted).T, strict=True):
        if not (yes.any() and no.any()):
            continue
        one_sided = np.flatnonzero((yes @ sparse != 0) != (no @ sparse != 0)).tolist()
        levels = [
            c
            for c in one_sided
            if layout.fields[np.searchsorted(layout.firsts, c, "right") - 1].kind == "category"
        ]
        apart = (values[yes].min(axis=0) >= values[no].max(axis=0)) | (
            values[no].min(axis=0) >= values[yes].max(axis=0)
        )
        apart &= np.ptp(values[yes | no], axis=0) > 0
        names = [*map(layout.name, levels), *(variables[j].name for j in np.flatnonzero(apart))]
        if names:
            raise ValueError(
                f'summary does not apply: "{names[0]}" separates the classes, so its odds ratio is '
                "infinite; drop the column, or merge its rare levels"
            )
