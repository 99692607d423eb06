"""A table model's terms, each with the prior variance of its coefficients."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fastlr.features.table import TableFeaturizer
from fastlr.features.table.lists import Tags
from fastlr.features.table.terms import Axis, Term, Terms

# Where the variances start, by the kind of term. A text's is `TextClassifier`'s C.
FIRST_VARIANCES = {
    "smooth": 0.1,
    "linear": 0.05,
    "exact": 0.02,
    "bins": 0.02,
    "category": 0.1,
    "hashed": 0.1,
    "cross": 0.05,
    "product": 0.01,
    "tags": 0.1,
    "vector": 10.0,
    "text": 20.0,
}
# The intervals of a monotone effect. A row has an entry for each one below it.
MOST_RAMPS = 16


class Group(NamedTuple):
    """Columns that share a variance."""

    kind: str  # groups of one kind pull on each other's variances
    variance: float
    field: int | None = None  # the one that it depends on, if only one


class Prior:
    """`monotone` has the sign of the slope for some of the table's numbers."""

    def __init__(self, featurizer: TableFeaturizer, monotone: Mapping[str, int]) -> None:
        self.layout, self.groups = featurizer.layout, list[Group]()
        self.terms: list[Term] = []
        self.term_groups: list[int] = []
        self._signs: dict[int, int] = {}  # by field
        self._numbers: dict[tuple, int] = {}  # of the groups
        self._fixed = np.concatenate([np.empty(0, int), *self._own_groups(featurizer, monotone)])

    def _group(self, kind: str, owner: object, field: int | None = None) -> int:
        if (kind, owner) not in self._numbers:
            self._numbers[kind, owner] = len(self.groups)
            self.groups.append(Group(kind, FIRST_VARIANCES[kind], field))
        return self._numbers[kind, owner]

    def _own_groups(
        self, featurizer: TableFeaturizer, monotone: Mapping[str, int]
    ) -> Iterator[np.ndarray]:
        """The group of each of the featuriser's columns. Ranks get their smooth terms too."""
        layout = self.layout
        for position, field in enumerate(layout.fields):
            if field.kind in ("linear", "rank") and field.label in monotone:
                self._signs[position] = monotone[field.label]
            if field.kind == "rank":
                smooth = self._group("smooth", field.label, position)
                yield np.array([smooth, self._group("linear", field.label)])
                self._add_smooth(position, smooth)
            elif field.kind in ("linear", "missing"):
                yield np.array([self._group("linear", field.label, position + 1)])
            elif field.kind != "hashed":
                owner = None if field.kind == "product" else position
                yield np.full(field.rule.size, self._group(field.kind, owner, owner))
        if layout.hashed_from < layout.n_features:
            yield np.full(layout.n_hashed, self._group("hashed", None))
        for name, part in featurizer.parts.items():
            if isinstance(part, Tags):
                for number, field in enumerate(part.fields):
                    yield np.full(
                        field.rule.size, self._group("cross" if number else "tags", (name, number))
                    )
            else:
                yield np.full(part.n_features, self._group(featurizer.roles[name], name))

    def _add_smooth(self, field: int, group: int) -> None:
        intervals = self.layout.number(field).intervals
        if intervals > 1:
            steps = 2 ** (intervals - 1).bit_length()
            if field in self._signs:
                self.terms.append(Term("ramps", (Axis(field, min(steps, MOST_RAMPS)),)))
            else:
                self.terms.append(Term("tents", (Axis(field, steps),)))
            self.term_groups.append(group)

    def add(self, term: Term, kind: str, variance: float) -> None:
        self.terms.append(term)
        self.term_groups.append(len(self.groups))
        self.groups.append(Group(kind, variance))

    def is_free(self, field: int) -> bool:
        """Whether a field may take part in a pair."""
        kind = self.layout.fields[field].kind
        if kind == "rank":
            return field not in self._signs and self.layout.number(field).intervals > 0
        return kind == "category"

    def members(self) -> np.ndarray:
        """The group of each column, the terms' too."""
        sizes = np.diff(Terms(self.layout, self.terms).firsts)
        return np.append(self._fixed, np.repeat(np.array(self.term_groups, int), sizes))

    def variances(self) -> np.ndarray:
        """Of each group."""
        return np.array([group.variance for group in self.groups])

    def bounds(self) -> tuple[np.ndarray, np.ndarray] | None:
        """On each column."""
        if not self._signs:
            return None
        terms = Terms(self.layout, self.terms)
        signs = np.zeros(len(self._fixed))
        signs[[self.layout.firsts[field] for field in self._signs]] = list(self._signs.values())
        of_terms = [self._signs.get(term.axes[0].field, 0) for term in self.terms]
        signs = np.append(signs, np.repeat(of_terms, np.diff(terms.firsts)))
        return np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
