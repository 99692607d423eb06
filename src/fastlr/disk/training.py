"""An estimator's parameters, applied to rows that are packed on disk."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastlr.data.block import Block
from fastlr.data.design import Design, MemoryDesign
from fastlr.data.matrix import Matrix
from fastlr.disk.budget import Budget
from fastlr.disk.design import DiskDesign
from fastlr.disk.folds import Range, shuffled_ranges
from fastlr.estimators.base import adopt, recipe_for
from fastlr.estimators.parameters import wanted_cv
from fastlr.features.text import TextFeaturizer
from fastlr.features.text.counts import count_documents
from fastlr.labels.classes import MULTILABEL, codes
from fastlr.solvers.costs import MOST_HESSIAN_CELLS
from fastlr.solvers.fit import Settings, fit
from fastlr.training.naive_bayes import column_factors
from fastlr.training.periods import period_starts
from fastlr.training.pipeline import train
from fastlr.training.search import Fold
from fastlr.training.start import as_start, bytes_to_fit, loosened
from fastlr.training.weights import (
    class_weighted,
    counted,
    sample_negatives,
    take,
    weights_by_class,
    weights_of,
)

# Shares of the room. Rows take twice their size while they are gathered, and again when solved.
HELD_SHARE, SOLVED_SHARE = 0.3, 0.2
# More held-out rows than this would no longer change a choice or a score.
MOST_HELD = 1_000_000
# What choosing C, a scale and thresholds keeps for each held-out row and lane, and for each row.
BYTES_PER_MARGIN, BYTES_PER_HELD_ROW = 48, 80
# The largest share of the rows that is fitted for a start.
START_SHARE = 0.1
# Copies of the explicit Hessian that a Cholesky step holds, besides one for each thread.
HESSIAN_COPIES = 4
# Times drawn to find where the periods begin.
MOST_MOMENTS = 200_000


class Training:
    """The counterpart of `Classifier._fit`. `packed` has all the rows, with their own weights."""

    def __init__(
        self,
        model: Any,
        packed: DiskDesign,
        classes: np.ndarray,
        kind: str,
        featurizer: Any,
        budget: Budget,
    ) -> None:
        self.model, self.packed, self.kind, self.featurizer = model, packed, kind, featurizer
        self.budget, self.n_classes = budget, len(classes)
        positive, negative = packed.label_weights
        if not (positive + negative).any():
            raise ValueError("sample_weight is zero for every row")
        totals = np.append(negative, positive) if kind == "binary" else positive
        class_weights = weights_by_class(model.class_weight, classes, totals)
        recipe = recipe_for(model, classes, kind, class_weights)
        self.recipe = replace(recipe, settings=self._within_budget(recipe.settings))
        self.random = np.random.default_rng(recipe.settings.seed)

    def fit(self, valid: DiskDesign | None, timed: bool) -> None:
        ranges = [] if valid else self._ranges(timed)
        load = partial(self._loaded, share=SOLVED_SHARE / (1 + len(ranges)))
        factors = self._factors(None)
        design, unsampled = self._designs(None, factors, load)
        folds = []
        if valid:
            held = self._held(valid, Range(-np.inf, np.inf), factors, self._held_share(valid))
            folds.append(Fold(design, held, unsampled, self._start(design)))
        for each in ranges:
            share = self._held_share(self.packed) / (1 if timed else ranges[-1].high)
            folds += self._fold(each, share, load)
        recipe = self.recipe
        if not folds and recipe.start is None:
            recipe = replace(recipe, start=self._start(design))
        featurizer = self.featurizer if factors is None else self.featurizer.scaled(factors)
        trained = train(recipe, design, folds, unsampled)
        adopt(self.model, recipe, trained, featurizer)

    def _within_budget(self, settings: Settings) -> Settings:
        """Keeps to conjugate gradients where an explicit Hessian would not fit."""
        shape = self.packed.shape
        cells = (shape.n_columns + 1) ** 2 * shape.n_lanes ** (1 + shape.softmax)
        needed = 8 * cells * (HESSIAN_COPIES + self.budget.n_jobs)
        if (
            settings.solver == "auto"
            and cells <= MOST_HESSIAN_CELLS
            and needed > self.budget.room / 2
        ):
            return replace(settings, solver="newton")
        return settings

    def _ranges(self, timed: bool) -> list[Range]:
        cv = wanted_cv(self.model)
        if cv is None:
            return []
        if timed:
            stride = 1 + self.packed.shape.n_rows // MOST_MOMENTS
            moments = [block.places()[::stride].copy() for block in self.packed.blocks]
            starts = period_starts(np.concatenate(moments), cv)
            return [Range(*ends, past_only=True) for ends in pairwise([*starts, np.inf])]
        if self.model.cv is None and cv > 1 and self._held_share(self.packed) < 1 / cv:
            cv = 1 / cv  # one fold already has more rows than can be held: others would add nothing
        return shuffled_ranges(cv)

    def _held_share(self, design: DiskDesign) -> float:
        """The share of the rows that can be held out in memory, by all folds together."""
        shape = design.shape
        scores = shape.n_rows * (BYTES_PER_HELD_ROW + BYTES_PER_MARGIN * shape.n_lanes)
        needed = 2 * bytes_to_fit(shape) + scores
        return min(HELD_SHARE * self.budget.room / needed, MOST_HELD / shape.n_rows)

    def _fold(self, span: Range, share: float, load: Callable) -> list[Fold]:
        """The fold; or none, if it has no rows to train on or none to hold out."""
        factors = self._factors(span)
        design, unsampled = self._designs(span, factors, load)
        held = self._held(self.packed, span, factors, share)
        if not (held.matrix.n_rows and design.shape.n_rows and np.any(design.label_weights)):
            return []
        return [Fold(design, held, unsampled, self._start(design))]

    def _held(self, design: DiskDesign, span: Range, factors: Any, share: float) -> Block:
        def held(block: Block, places: Any) -> Block:
            wanted = weights_of(block) > 0
            wanted &= True if places is None else span.held(places)
            return self._scaled(self._drawn(block, share, wanted), factors)

        return design.gathered(held)

    def _drawn(self, block: Block, share: float, wanted: Any = True) -> Block:
        """Every block gives some rows, since they may be sorted."""
        lucky = self.random.random(block.matrix.n_rows) < share
        return take(block, np.flatnonzero(lucky & wanted))

    def _factors(self, span: Range | None) -> np.ndarray | None:
        """For text, naive Bayes' scale of each column, from the rows that are trained on."""
        if not isinstance(self.featurizer, TextFeaturizer):
            return None
        exclusive = self.kind not in MULTILABEL
        counts = np.zeros((self.n_classes if exclusive else 1, self.packed.shape.n_columns))
        totals = np.zeros(len(counts))
        for block, places in self.packed.read():
            weights = weights_of(block) * (True if span is None else span.trained(places))
            classes = codes(block.targets, self.kind) if exclusive else np.zeros(len(weights), int)
            totals += np.bincount(classes, weights, len(totals))
            for k in np.unique(classes):
                members = np.flatnonzero((classes == k) & (weights > 0))
                count_documents(block.matrix, members, weights, counts[k])
        sparse = csr_array(counts)
        return column_factors(
            Matrix.sparse(sparse.indptr, sparse.indices, sparse.data, counts.shape[1]), totals
        )

    def _scaled(self, block: Block, factors: np.ndarray | None) -> Block:
        if factors is None:
            return block
        values = self.featurizer.rescale(block.matrix, factors, 1).values
        return replace(block, matrix=replace(block.matrix, values=values))

    def _designs(
        self, span: Range | None, factors: np.ndarray | None, load: Callable
    ) -> tuple[Design, Design | None]:
        """The rows to train on and, if their negatives are a sample, all of them."""

        def weighted(block: Block, places: Any) -> Block:
            block = block if span is None else counted(block, span.trained(places))
            block = self._scaled(block, factors)
            return class_weighted(block, self.kind, self.recipe.class_weights)

        def sampled(block: Block, _: None) -> Block:
            block = sample_negatives(block, rate, self.random)
            if block.offsets is not None:  # one for all blocks, though some have no negatives
                block.offsets[:] = -np.log(rate)
            return block

        design, rate = self.packed, self.model.negative_rate
        if span is not None or factors is not None or self.recipe.class_weights is not None:
            design = design.changed(weighted)
        if rate is None or rate == 1:
            return load(design), None
        return load(design.changed(sampled)), design

    def _loaded(self, design: DiskDesign, share: float) -> Design:
        """In memory if there is room, where the quicker methods can have the rows."""
        if bytes_to_fit(design.shape) > share * self.budget.room:
            return design
        return MemoryDesign(design.gathered(lambda block, _: block), self.budget.n_jobs)

    def _start(self, design: Design) -> np.ndarray | None:
        if not isinstance(design, DiskDesign):
            return None
        share = SOLVED_SHARE * self.budget.room / bytes_to_fit(design.shape)
        drawn = design.gathered(lambda block, _: self._drawn(block, min(share, START_SHARE)))
        if drawn.matrix.n_rows < design.shape.n_columns or not weights_of(drawn).any():
            return None  # too few rows to say much about most columns
        settings, grid = self.recipe.settings, self.recipe.grid
        settings = loosened(replace(settings, C=grid.Cs.min()) if grid else settings)
        first = fit(MemoryDesign(drawn, self.budget.n_jobs), settings)
        return as_start(first.coefficients, design)
