"""The pipeline for tables: smooth terms, their strengths and pairs, and each column's weight."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Change, Design
from fastlr.data.matrix import Matrix
from fastlr.features.table import TableFeaturizer
from fastlr.features.table.shares import measured
from fastlr.metrics.outcomes import Outcomes
from fastlr.solvers.select import DUAL
from fastlr.training.folds import Holdout
from fastlr.training.pipeline import FOLD_SLACK, Learnt, Pipeline, Prepared, Recipe, Trained
from fastlr.training.search import Best, Choice, Fold, Grid
from fastlr.training.tables import texts
from fastlr.training.tables.learner import Learner
from fastlr.training.tables.prior import Prior
from fastlr.training.tables.sample import FEWEST_ROWS, draw
from fastlr.training.thresholds import as_target

# The fewest updates of the strengths before any pairs, and the rounds of pairs.
FIRST_UPDATES, ROUNDS = 2, 3
# Each fold learns anew, so with `FEWEST_ROWS` the default is to hold out this share once.
HELD_SHARE = 0.2
# Pairs may add this many entries to all the rows together, and always this many to each.
PAIR_ENTRIES, FEWEST_PAIR_ENTRIES = 50_000_000, 48
# Where the search for the strengths' multiplier begins.
MULTIPLIERS = np.logspace(-0.5, 0.5, 3)


class TablePipeline(Pipeline):
    """Each fold learns from its own rows alone. The final fit goes on from the last fold's terms.

    Unless the model is smooth and C is left open, every column has the same penalty. `monotone` has
    the sign of some numbers' slopes in the lanes.
    """

    featurizer: TableFeaturizer

    def __init__(
        self,
        recipe: Recipe,
        featurizer: TableFeaturizer,
        design: Design,
        *,
        smooth: bool,
        pairs: float,
        monotone: Mapping[str, int],
    ) -> None:
        self.smooth, self.pairs, self.monotone = smooth, pairs, monotone
        self.learns = smooth and recipe.grid is not None
        calibrate = self.learns and bool(featurizer.texts)
        super().__init__(replace(recipe, calibrate=calibrate), featurizer, design)
        self.learner: Learner | None = None
        self.expander: _Expander | None = None
        self.rescale: Change | None = None  # the last that the texts have asked for
        self.factors: np.ndarray | None = None  # of the columns, if those carry the strengths
        self.weakening = np.ones(0)  # further factors, for the texts
        if self.learns:
            self.sample = draw(design, recipe.task)
            self.plenty = self.sample.block.n_rows >= 0.9 * FEWEST_ROWS  # a draw may fall short
            grid = Grid(MULTIPLIERS * self.sample.scale, np.zeros(1), adaptive=True)
            self.recipe = replace(self.recipe, grid=grid)

    def folds(self, holdout: Holdout) -> list[Fold]:
        if not (self.learns and holdout.default):
            return super().folds(holdout)
        recipe = self.recipe
        once = self.plenty and not as_target(recipe.threshold)
        folds = super().folds(replace(holdout, cv=HELD_SHARE) if once else holdout)
        # The evidence needs no multiplier where rows are alike, independent and of one label.
        alike = not (holdout.places or self.by_time) and recipe.class_weight is None
        judged = (self.sample.whole or self.plenty) and recipe.task.kind in ("binary", "softmax")
        if alike and judged and self.sample.scale == 1:
            self.recipe = replace(recipe, grid=Grid(np.ones(1), np.zeros(1)))
        return folds

    def learnt(self, design: Design) -> Learnt:
        if not (self.smooth or self.monotone):
            return Learnt(self.featurizer, None)
        featurizer = self.featurizer
        if self.smooth:
            featurizer, self.rescale = featurizer.supervised(design, self.recipe.task)
        learner = self._learner(design) if self.learns else None
        prior = learner.prior if learner else Prior(featurizer, self.monotone)
        if not (self.expander and self.expander.makes(prior.terms)):
            self.expander = _Expander(self.featurizer.with_terms(list(prior.terms)))
        settings: dict[str, Any] = {"bounds": prior.bounds()}
        changes, start = [self.rescale, self.expander], None
        # The dual, which suits texts, takes only one penalty for all columns.
        if learner and (featurizer.texts or self.recipe.settings.solver == DUAL.name):
            self.factors = np.sqrt(prior.variances()[prior.members()])
            changes.append(partial(texts.scaled, self.factors))
        elif learner:
            settings["penalty_factor"] = 1 / prior.variances()[prior.members()]
            start = learner.start()
        return Learnt(
            featurizer.with_terms(list(prior.terms)), partial(_in_turn, changes), settings, start
        )

    def tuned(self, folds: list[Fold]) -> list[Fold]:
        if self.factors is None:
            return folds
        settings = self.recipe.settings
        loose = replace(settings, C=self.sample.scale, tol=FOLD_SLACK * settings.tol)
        self.weakening, folds = texts.weakened(self.featurizer, folds, loose, self._calibrated_loss)
        return folds

    def like_tuned(self, whole: Prepared) -> Prepared:
        return texts.with_factors(whole, self.weakening) if (self.weakening < 1).any() else whole

    def _calibrated_loss(self, folds: Sequence[Fold], margins: Sequence[np.ndarray]) -> float:
        outcomes = Outcomes.of(
            self.recipe.task, [self.class_weighted(fold.held) for fold in folds], margins
        )
        outcomes.logits = self.calibration(folds, margins).logits(outcomes.logits)
        return float(outcomes.mean(outcomes.losses()).sum())

    def _learner(self, design: Design) -> Learner:
        if design is self.design and (learner := self.learner):
            if self.sample.whole:  # or else it would only trade one sample for another
                learner.move_to(self.sample)
                learner.settle(1)
            return learner
        sample = self.sample if design is self.design else draw(design, self.recipe.task)
        learner = self.learner = Learner(Prior(self.featurizer, self.monotone), sample)
        entries = max(PAIR_ENTRIES / design.shape.n_rows, FEWEST_PAIR_ENTRIES)
        curvature = learner.settle(FIRST_UPDATES)
        for _ in range(ROUNDS if self.pairs else 0):
            if not learner.add_pairs(curvature, self.pairs, entries):
                break
            curvature = learner.settle(1)
        return learner

    def start(self, whole: Prepared, folds: Sequence[Fold], best: Best) -> np.ndarray | None:
        if not self.learns:
            return best.coefficients
        if self.factors is not None:
            return None
        moved = self.sample.whole and folds[0].design is not whole.design
        return whole.learnt.start if moved or len(folds) > 1 else best.coefficients

    def finish(
        self, whole: Prepared, choice: Choice, folds: Sequence[Fold], margins: Sequence[np.ndarray]
    ) -> Trained:
        featurizer: Any = whole.learnt.featurizer
        coefficients, first = choice.fit.coefficients, featurizer.ends[-2]
        if self.factors is not None:
            coefficients = coefficients * np.append(self.factors, 1)[:, None]
            coefficients[:first] *= self.weakening[:, None]
        terms, heights = featurizer.terms.as_grids(coefficients[first:-1])
        coefficients = np.vstack([coefficients[:first], heights, coefficients[-1]])
        featurizer = featurizer.with_terms(terms.terms)
        change = partial(_in_turn, [self.rescale, _Expander(featurizer)])
        featurizer.measures = measured(featurizer, coefficients, self.design, change)
        whole = whole._replace(learnt=whole.learnt._replace(featurizer=featurizer))
        choice = choice._replace(fit=replace(choice.fit, coefficients=coefficients))
        return super().finish(whole, choice, folds, margins)


class _Expander:
    """Adds a featuriser's terms to rows. A fold and the final fit may share one large matrix."""

    def __init__(self, featurizer: TableFeaturizer) -> None:
        self.featurizer, self.done = featurizer, WeakKeyDictionary[Matrix, Matrix]()

    def makes(self, terms: Sequence[Any]) -> bool:
        return list(map(id, terms)) == list(map(id, self.featurizer.terms.terms))

    def __call__(self, block: Block) -> Block:
        if not self.featurizer.terms.terms:
            return block
        if (matrix := self.done.get(block.matrix)) is None:
            matrix = self.done[block.matrix] = self.featurizer.terms.expanded(block.matrix)
        return block.with_matrix(matrix)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.featurizer,)


def _in_turn(changes: Sequence[Change | None], block: Block) -> Block:
    for change in filter(None, changes):
        block = change(block)
    return block
