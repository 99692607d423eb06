"""Learns each term's strength from the evidence, and adds the pairs that the residuals call for."""

from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from fastlr.data.design import MemoryDesign
from fastlr.features.table.terms import Term, Terms
from fastlr.solvers.fit import Settings, fit
from fastlr.training.tables.evidence import PROBES, Curvature
from fastlr.training.tables.pairs import Scorer, can_pair, chosen, pair_terms, with_cells
from fastlr.training.tables.prior import Prior
from fastlr.training.tables.sample import Sample

# A fit that serves only to judge strengths and residuals need be no closer than this.
TOLERANCE = 1e-2
# A variance is drawn towards that of its kind as by this many parameters.
PULL = 2
# No term counts for fewer parameters, and no variance leaves this range.
FEWEST_PARAMETERS, VARIANCES = 0.05, (1e-6, 1e3)
# Further updates may take passes of this many nanoseconds in all, one pass to each. They end when
# no variance's log has moved by `RESTING`.
SPARE_WORK, MOST_UPDATES, RESTING = 400_000, 6, 0.3
# They go on, whatever they cost, while left-out rows err by this factor more than the fit expects.
OVERDISPERSED = 1.1
# Pairs are looked for among this many columns, the strongest.
MOST_PAIRED = 64


class Learner:
    """Improves `prior` on a sample. Texts take no part: they would fit the rows by heart."""

    def __init__(self, prior: Prior, sample: Sample) -> None:
        self.prior, self.paired = prior, set[tuple[int, int]]()
        members = prior.members()
        self.used = np.array([group.kind != "text" for group in prior.groups])[members]
        self.coefficients: np.ndarray | None = None  # of the columns that are `used`
        self.solutions = np.zeros((self.used.sum(), PROBES))
        self.strengths: np.ndarray = np.zeros(len(prior.groups))
        self._take(sample)

    def _take(self, sample: Sample) -> None:
        block, own = sample.block, self.used[: sample.block.matrix.n_columns]
        if not own.all():
            block = block.with_matrix(block.matrix.select(np.flatnonzero(own)))
        if not isinstance(block.targets, np.ndarray):
            block = replace(block, targets=block.targets.toarray(order="C"))
        self.sample, self.rows = sample, block
        self._expand()

    def _expand(self) -> None:
        prior = self.prior
        matrix = Terms(prior.layout, prior.terms).expanded(self.rows.matrix)
        self.design = MemoryDesign(self.rows.with_matrix(matrix), matrix.n_jobs)
        self.members = prior.members()[self.used]
        self.signs = np.where(
            np.random.default_rng(0).random(self.solutions.shape) < 0.5, -1.0, 1.0
        )

    def move_to(self, sample: Sample) -> None:
        """Go on with more rows, which may fill more of the pairs' cells."""
        prior, old = self.prior, list(self.prior.terms)
        prior.terms = [
            term if term.cells is None else with_cells(prior.layout, term, sample.block)
            for term in old
        ]
        firsts = Terms(prior.layout, old).firsts
        n_own = len(self.solutions) - firsts[-1]
        sources = [np.arange(n_own)]
        for before, after, first, end in zip(old, prior.terms, firsts, firsts[1:], strict=False):
            sources.append(_sources(before, after, np.arange(first, end) + n_own))
        self._renumber(np.concatenate(sources))
        self._take(sample)

    def _renumber(self, sources: np.ndarray) -> None:
        """Each column takes its values from the one in `sources`; a new one has -1."""
        known = (sources >= 0)[:, None]
        self.used = np.append(
            self.used[: self.sample.block.matrix.n_columns],
            np.ones(len(sources) - self.rows.matrix.n_columns, bool),
        )
        self.solutions = self.solutions[sources] * (
            known & (sources == np.arange(len(sources)))[:, None]
        )
        if self.coefficients is not None:
            self.coefficients = np.vstack(
                [self.coefficients[sources] * known, self.coefficients[-1]]
            )

    def fit(self) -> Curvature:
        variances, bounds = self.prior.variances()[self.members], self.prior.bounds()
        bounds = bounds and (bounds[0][self.used], bounds[1][self.used])
        settings = Settings(penalty_factor=1 / variances, bounds=bounds, tol=TOLERANCE)
        self.coefficients = fit(self.design, settings, self.coefficients).coefficients
        if bounds:  # a coefficient that is held at its bound is no parameter
            variances = variances * (self.coefficients[:-1].any(axis=1) | (bounds[0] == -bounds[1]))
        return Curvature(self.design.block, self.coefficients, variances)

    def settle(self, least: int) -> Curvature:
        """Update that many times and, where it is cheap or needed, on until the variances rest."""
        cheap = SPARE_WORK // self.design.shape.work
        for done in range(1, MOST_UPDATES + 1):
            before, curvature = self.prior.variances(), self.update()
            resting = (abs(np.log(self.prior.variances() / before)) < RESTING).all()
            if done >= least and (resting or (done >= cheap and not self._overfits(curvature))):
                break
        return curvature

    def _overfits(self, curvature: Curvature) -> bool:
        """Not judged once there are pairs, whose rare cells inflate the dispersion."""
        if self.paired:
            return False
        return curvature.dispersion(*curvature.left_out(self.sample.own)) > OVERDISPERSED

    def update(self) -> Curvature:
        """Fit, and then set each variance to its term's squared length for each parameter."""
        curvature, groups = self.fit(), self.prior.groups
        assert self.coefficients is not None
        parameters = np.bincount(
            self.members, curvature.parameters(self.signs, self.solutions), len(groups)
        )
        parameters = np.maximum(parameters, FEWEST_PARAMETERS)
        squares = (self.coefficients[:-1] ** 2).sum(axis=1)
        lengths = np.bincount(self.members, squares, len(groups))
        self.strengths = lengths
        kinds = np.unique([group.kind for group in groups], return_inverse=True)[1]
        # A geometric mean, or one very strong term would loosen all the others of its kind.
        logs = np.log(np.clip(lengths / parameters, *VARIANCES))
        usual = np.exp(np.bincount(kinds, parameters * logs) / np.bincount(kinds, parameters))[
            kinds
        ]
        variances = np.clip((lengths + PULL * usual) / (parameters + PULL), *VARIANCES)
        groups[:] = [
            group if group.kind == "text" else group._replace(variance=variance)
            for group, variance in zip(groups, variances.tolist(), strict=True)
        ]
        return curvature

    def add_pairs(self, curvature: Curvature, most_pairs: float, most_entries: float) -> bool:
        """Add up to one for each column, and say if there were any. The limits are on all pairs."""
        prior, layout, fields = self.prior, self.prior.layout, self._strongest_fields()
        candidates = [
            pair
            for pair in combinations(fields, 2)
            if pair not in self.paired and can_pair(layout, pair)
        ]
        # A fit that is too sure has larger residuals than it expects, and every pair would score.
        residuals, curvatures = curvature.left_out(self.sample.own)
        dispersion = 1 if self.paired else max(curvature.dispersion(residuals, curvatures), 1)
        scorer = Scorer(layout, self.rows, fields)
        scored = scorer.scores(candidates, residuals / dispersion, curvatures / dispersion)
        room = int(min(len(fields), most_pairs - len(self.paired)))
        before = Terms(layout, prior.terms)
        entries = Terms(layout, [term for term in prior.terms if term.axes[1:]]).most_entries
        for pair in islice(chosen(list(scored)), room):
            terms = pair_terms(layout, pair.fields)
            entries += Terms(layout, list(terms.values())).most_entries
            if entries > most_entries:
                break
            self.paired.add(pair.fields)
            for kind, term in terms.items():
                prior.add(with_cells(layout, term, self.rows), kind, pair.variance / len(terms))
        if n_new := Terms(layout, prior.terms).n_features - before.n_features:
            self._renumber(np.append(np.arange(len(self.solutions)), np.full(n_new, -1)))
            self._expand()
        return n_new > 0

    def _strongest_fields(self) -> list[int]:
        prior = self.prior
        strengths = dict.fromkeys(filter(prior.is_free, range(len(prior.layout.fields))), 0.0)
        for group, strength in zip(prior.groups, self.strengths, strict=False):
            if group.field in strengths:
                strengths[group.field] += strength
        return sorted(sorted(strengths, key=strengths.__getitem__, reverse=True)[:MOST_PAIRED])

    def start(self) -> np.ndarray:
        """Coefficients for all the columns, the texts' too."""
        assert self.coefficients is not None
        start = np.zeros((len(self.used) + 1, self.rows.n_lanes))
        start[np.append(self.used, True)] = self.coefficients
        return start


def _sources(before: Term, after: Term, columns: np.ndarray) -> np.ndarray:
    if before.cells is None or after.cells is None:
        return columns
    sources = np.full(len(after.cells), -1)
    _, old, new = np.intersect1d(before.cells, after.cells, assume_unique=True, return_indices=True)
    sources[new] = columns[old]
    return sources
