"""A table model as people read it: each column's weight in it, and its effect on the logit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlr.cells.names import find_column
from fastlr.features.table import TableFeaturizer
from fastlr.features.table.columns import CLOCKS
from fastlr.features.table.description import Curve, Grid, Lookup, Scale
from fastlr.features.table.lists import Tags
from fastlr.predictor import Predictor

# A pair of categories with more combinations than this shows only those that the model knows.
MOST_COMBINATIONS = 10_000


class Effect(NamedTuple):
    """Values of one column or two, and their shares of the logits, from the average row's."""

    names: list[str]
    values: list[np.ndarray]  # numbers, dates or strings; NaN, NaT or None stands for missing
    labels: list[Any]
    shares: np.ndarray  # values × labels

    def leading_levels(self, n: int) -> tuple[list[str], np.ndarray]:
        """The names and shares of the `n` levels that are furthest from the average, in order."""
        kept = np.sort(np.argsort(-abs(self.shares).max(axis=1), kind="stable")[:n])
        if not self.names[0].endswith(tuple(f" {part}" for part in CLOCKS)):
            kept = kept[np.argsort(-self.shares[kept, 0], kind="stable")]
        names = ["(missing)" if name is None else name for name in self.values[0][kept]]
        return names, self.shares[kept]


def _table(predictor: Predictor) -> TableFeaturizer:
    featurizer = predictor.featurizer
    if not isinstance(featurizer, TableFeaturizer):
        raise ValueError(
            f"effects are those of a table's columns; this model takes a {predictor.input}"
        )
    if featurizer.measures is None:
        raise ValueError(
            "the model was saved without its columns' averages; fit it again to see effects"
        )
    return featurizer


def _lanes(predictor: Predictor, label: Any) -> tuple[list[Any], list[int], float]:
    """The labels to show, their lanes, and the factor that makes those their logits."""
    task, classes = predictor.task, predictor.classes.tolist()
    numbers = [task.positive] if task.binary else list(range(task.n_lanes))
    numbers = numbers if label is None else [task.number(label)]
    labels, scale = [classes[number] for number in numbers], predictor.logit_scale
    return (labels, [0], (2 * numbers[0] - 1) * scale) if task.binary else (labels, numbers, scale)


def importances(predictor: Predictor, label: Any = None) -> dict[str, float]:
    """The mean size of each column's and pair's share over the training rows, largest first."""
    featurizer, (_, lanes, factor) = _table(predictor), _lanes(predictor, label)
    assert featurizer.measures
    sizes = abs(factor) * featurizer.measures.deviations[:, lanes].mean(axis=1)
    return {featurizer.owners.names[k]: float(sizes[k]) for k in np.argsort(-sizes, kind="stable")}


def leading_effects(predictor: Predictor, n: int, label: Any = None) -> list[Effect]:
    """Those of the `n` weightiest single columns that have one. A date's is its widest part."""
    featurizer, effects = _table(predictor), list[Effect]()
    layout = featurizer.layout
    for name in importances(predictor, label):
        role = featurizer.roles.get(name)
        hidden = layout.degree > 1 if role == "number" else role == "category" and layout.n_hashed
        if len(effects) < n and role in ("number", "category", "date", "tags") and not hidden:
            parts = [name, *(f"{name} {part}" for part in CLOCKS if role == "date")]
            found = [effect(predictor, [part], label) for part in parts]
            effects.append(max(found, key=lambda each: each.shares.std()))
    return effects


def effect(predictor: Predictor, names: Sequence[str], label: Any = None) -> Effect:
    """Of a column or a pair. A date's parts are named as in `when hour`."""
    featurizer, (labels, lanes, factor) = _table(predictor), _lanes(predictor, label)
    known = {
        f"{name} {part}": (name, part)
        for name in featurizer.roles.having("date")
        for part in CLOCKS
    }
    known |= {
        name: (name, "seconds" if role == "date" else "value")
        for name, role in featurizer.roles.items()
    }
    names = [find_column(str(name), list(known), "the model") for name in names]
    wanted = [known[name] for name in names]
    found = _of_pair if len(names) == 2 else _of_column
    values, shares = found(featurizer, predictor.coefficients, *wanted)
    if len(wanted) == 1 and featurizer.roles[wanted[0][0]] == "date":
        shares = shares - shares.mean(axis=0)  # only the sum of its parts has been measured
    elif not any(featurizer.roles[column] == "tags" for column, _ in wanted):
        assert featurizer.measures
        owner = list(map(set, featurizer.owners.columns)).index({column for column, _ in wanted})
        shares = shares - featurizer.measures.means[owner]
    return Effect(names, values, labels, factor * shares[:, lanes])


def _of_column(
    featurizer: TableFeaturizer, coefficients: np.ndarray, wanted: tuple[str, str]
) -> tuple[list[np.ndarray], np.ndarray]:
    name = wanted[0]
    if isinstance(tags := featurizer.parts.get(name), Tags):
        first = featurizer.ends[list(featurizer.parts).index(name)]
        (lookup,) = (
            each for each in tags.describe(coefficients[first:]) if isinstance(each, Lookup)
        )
        return [lookup.scale.points], lookup.shares[: len(lookup.scale.points)]
    for each in featurizer.describe(coefficients):
        if isinstance(each, Lookup) and (each.scale.column, each.scale.part) == wanted:
            cells = np.flatnonzero(
                each.shares.any(axis=1) | (_points(each.scale) < len(each.scale.points))
            )
            return [_shown(each.scale, cells)], each.shares[cells]
        if isinstance(each, Curve) and (each.column, each.part) == wanted:
            if name in featurizer.roles.having("number") and featurizer.layout.degree > 1:
                raise ValueError(
                    f'"{name}" has powers, which its effect would leave out; fit with degree=1'
                )
            points = np.unique(np.concatenate([each.knots, each.edges, each.values]))
            if len(each.values) and not (each.values % 1).any():  # a column of whole numbers
                points = np.unique(points.round())
            return [_shown(each, np.append(points, np.nan))], np.vstack(
                [each(points), each.missing]
            )
    role = featurizer.roles[name]
    reason = "it is hashed" if role == "category" else f"its role is {role}"
    raise ValueError(f'"{name}" has no table of effects: {reason}')


def _of_pair(
    featurizer: TableFeaturizer, coefficients: np.ndarray, *wanted: tuple[str, str]
) -> tuple[list[np.ndarray], np.ndarray]:
    described = featurizer.describe(coefficients)
    for part, first in zip(featurizer.parts.values(), featurizer.ends, strict=False):
        described += part.describe(coefficients[first:]) if isinstance(part, Tags) else []
    grids = [
        each
        for each in described
        if isinstance(each, Grid) and {(s.column, s.part) for s in each.scales} == set(wanted)
    ]
    if not grids:
        pairs = ", ".join(
            name
            for name, key in zip(featurizer.owners.names, featurizer.owners.columns, strict=True)
            if key[1:]
        )
        raise ValueError(
            f"the model has no such pair, so the effects add up; it has: {pairs or 'none'}"
        )

    def scales(grid: Grid) -> list[Scale]:
        return sorted(grid.scales, key=lambda scale: wanted.index((scale.column, scale.part)))

    finest = max(grids, key=lambda grid: grid.scales[0].size * grid.scales[1].size)
    points = [_points(scale) for scale in scales(finest)]
    if len(points[0]) * len(points[1]) <= MOST_COMBINATIONS:
        places = np.indices(list(map(len, points))).reshape(2, -1)
    else:
        places = np.array(np.divmod(finest.cells, finest.scales[1].size))
        places = places if scales(finest)[0] is finest.scales[0] else places[::-1]
    values = [own[at] for own, at in zip(points, places, strict=True)]
    shares: Any = sum(
        grid(*(values if scales(grid)[0] is grid.scales[0] else values[::-1])) for grid in grids
    )
    return [_shown(scale, own) for scale, own in zip(scales(finest), values, strict=True)], shares


def _points(scale: Scale) -> np.ndarray:
    """A value in each of its cells, as `Scale.locate` takes them."""
    if scale.kind == "levels":
        return np.arange(scale.size)
    if scale.kind == "bins":
        return np.concatenate(
            [
                np.nextafter(scale.points[:1], -np.inf) if len(scale.points) else [0],
                scale.points,
                [np.nan],
            ]
        )
    assert scale.places is not None
    return np.append(np.interp(np.arange(scale.size - 1), scale.places, scale.points), np.nan)


def _shown(source: Scale | Curve, points: np.ndarray) -> np.ndarray:
    if isinstance(source, Scale) and source.kind == "levels":
        names = CLOCKS.get(source.part, source.points)
        return np.array([*names, None, "(rare or new)"], object)[points]
    return points.round().astype("datetime64[s]") if source.part == "seconds" else points
