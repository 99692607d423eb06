"""From rows, wherever they are, to a fit with its C, calibration, thresholds and scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, log10
from typing import Any, NamedTuple

import numpy as np

from fastlr.data.block import Block
from fastlr.data.design import Change, Design
from fastlr.features.featurizer import Featurizer
from fastlr.labels.task import Task
from fastlr.metrics.outcomes import Outcomes
from fastlr.predictor import Predictor
from fastlr.solvers.fit import Fit, Settings
from fastlr.training import weights
from fastlr.training.calibration import Calibration, calibrate
from fastlr.training.folds import Holdout, follow_time, split
from fastlr.training.noise import steadied
from fastlr.training.search import Best, Choice, Fold, Grid, by_log_loss, refit, search
from fastlr.training.splits import Split
from fastlr.training.start import sample_start
from fastlr.training.thresholds import as_target, thresholds
from fastlr.training.walk import solve

# Folds serve only to compare and to estimate, for which this many times `tol` does as well.
FOLD_SLACK = 10
# Held-out rows are brought into memory: this share of a design's room, and no more rows than would
# still change a choice or a score.
HELD_SHARE, MOST_HELD = 0.3, 1_000_000
# What choosing C, a scale and thresholds keeps for each held-out row and lane, and for each row.
BYTES_PER_MARGIN, BYTES_PER_HELD_ROW = 48, 80


@dataclass(frozen=True, kw_only=True)
class Recipe:
    task: Task
    settings: Settings
    grid: Grid | None = None  # in place of the settings' C and l1_ratio
    class_weight: Any = None
    negative_rate: float | None = None
    calibrate: bool = False
    lower_C: bool = False  # whether the settings' C gives way if it learns wrong labels
    threshold: Any = None
    start: np.ndarray | None = None  # coefficients for the final fit to go on from
    pipeline: "Callable[..., Pipeline] | None" = None  # makes one that learns more from the labels


class Trained(NamedTuple):
    predictor: Predictor
    fit: Fit
    C: Any  # a float, or an array if each lane has had its own chosen
    l1_ratio: Any
    validation: dict[str, Any] | None


class Learnt(NamedTuple):
    """What the labels of some rows teach before those are fitted."""

    featurizer: Featurizer
    change: Change | None  # turns rows of the first featuriser into rows of this one
    settings: Mapping[str, Any] = {}  # those that go by its columns, such as `penalty_factor`
    start: np.ndarray | None = None  # if its columns are its own, coefficients to go on from


class Prepared(NamedTuple):
    """Rows as the solver takes them, after all that is learnt from their labels."""

    design: Design
    unsampled: Design | None  # if the design's negatives are a sample, what stands for all
    learnt: Learnt


def train(recipe: Recipe, featurizer: Featurizer, holdout: Holdout, design: Design) -> Trained:
    """Fit all the rows, with whatever the recipe leaves open chosen on held-out ones."""
    featurizer.check(design, recipe.task)
    pipeline = (recipe.pipeline or Pipeline)(recipe, featurizer, design)
    folds = pipeline.folds(holdout) if holdout.validation is None else []
    whole = pipeline.prepared(design, 1 + len(folds))
    settings = replace(recipe.settings, **whole.learnt.settings)
    if holdout.validation is not None:
        rows = holdout.validation
        folds = [
            pipeline.fold(whole, rows.gathered(partial(_held, None, held_share(rows, featurizer))))
        ]
    if not folds:
        if recipe.grid or as_target(recipe.threshold):
            raise ValueError("there are too few rows to hold any out; give C and the threshold")
        start = sample_start(whole.design, settings) if recipe.start is None else recipe.start
        result = solve(whole.design, settings, start, whole.unsampled)
        return pipeline.finish(whole, Choice(result, settings.C, settings.l1_ratio), [], [])

    folds = pipeline.tuned(folds)
    whole = pipeline.like_tuned(whole)
    best = pipeline.best(folds)
    start = pipeline.start(whole, folds, best) if recipe.start is None else recipe.start
    choice = refit(whole.design, whole.unsampled, settings, best, start)
    if not recipe.grid:
        choice = choice._replace(C=float(best.Cs[0]), l1_ratio=settings.l1_ratio)
    return pipeline.finish(whole, choice, folds, best.margins)


def _for_weights(recipe: Recipe, design: Design) -> Recipe:
    """C multiplies the weights, so its range moves by the whole decades of their mean."""
    mean = np.add(*design.label_weights).max() / design.shape.n_rows
    if not (recipe.grid and recipe.grid.adaptive and mean):
        return recipe
    return replace(recipe, grid=replace(recipe.grid, Cs=recipe.grid.Cs / 10.0 ** int(log10(mean))))


class Pipeline:
    """The steps of `train`. `design` has all the rows, with their own weights."""

    def __init__(self, recipe: Recipe, featurizer: Featurizer, design: Design) -> None:
        self.recipe, self.featurizer, self.design = _for_weights(recipe, design), featurizer, design
        self.by_time = False  # whether the folds follow time
        self._calibrated: tuple[Any, Calibration] = None, Calibration()  # the latest margins'
        weights.check_weights(recipe.task, design)
        by_class = weights.weights_by_class(recipe.class_weight, recipe.task, design)
        self.class_weighted = partial(weights.class_weighted, recipe.task, by_class)

    def learnt(self, design: Design) -> Learnt:
        return Learnt(*self.featurizer.supervised(design, self.recipe.task))

    def tuned(self, folds: list[Fold]) -> list[Fold]:
        """After any choice on the held-out rows that comes before C's."""
        return folds

    def like_tuned(self, whole: Prepared) -> Prepared:
        return whole

    def start(self, whole: Prepared, folds: Sequence[Fold], best: Best) -> np.ndarray | None:
        """For the final fit. Where folds have their own scales, the dual is quicker afresh."""
        rescaled = whole.learnt.change and folds[0].design is not whole.design
        scratch = rescaled and not (self.recipe.settings.l1_ratio or whole.design.start_share)
        return None if scratch else best.coefficients

    def prepared(self, design: Design, n_designs: int = 1) -> Prepared:
        """`n_designs` like it will be held at once."""
        recipe, rate = self.recipe, self.recipe.negative_rate
        if (learnt := self.learnt(design)).change:
            design = design.mapped(learnt.change)
        if recipe.class_weight is not None:
            design = design.mapped(self.class_weighted)
        if rate is None or rate == 1:
            return Prepared(design.loaded(n_designs), None, learnt)
        sample, unsampled = (
            design.mapped(partial(draw, recipe.task, rate, recipe.settings.seed))
            for draw in (weights.sample_negatives, weights.sample_for_intercepts)
        )
        return Prepared(sample.loaded(n_designs), unsampled, learnt)

    def folds(self, holdout: Holdout) -> list[Fold]:
        """Those that have rows to train on and rows to hold out."""
        recipe, cv, share = self.recipe, holdout.cv, held_share(self.design, self.featurizer)
        if holdout.default and not holdout.places and self.featurizer.time_column:
            holdout = replace(holdout, places="dates")
        if cv and holdout.default and not holdout.places and cv > 1 and share < 1 / cv:
            holdout = replace(holdout, cv=(cv := 1 / cv))  # one fold has all that can be held
        task, seed = recipe.task, recipe.settings.seed
        design, splits = split(holdout, self.design, task, self.featurizer, seed)
        self.by_time, share = follow_time(splits), share / min(cv or 1, 1)
        folds = []
        for each in splits:
            held = design.gathered(partial(_held, each, share))
            trained = design.mapped(partial(_trained, each))
            if held.n_rows and trained.shape.n_rows and np.any(trained.label_weights):
                folds.append(self.fold(self.prepared(trained, 1 + len(splits)), held))
        return folds

    def fold(self, rows: Prepared, held: Block) -> Fold:
        settings, grid = replace(self.recipe.settings, **rows.learnt.settings), self.recipe.grid
        change, start = rows.learnt.change, rows.learnt.start
        first = replace(settings, C=grid.Cs.min()) if grid else settings
        return Fold(
            design=rows.design,
            held=change(held) if change else held,
            unsampled=rows.unsampled,
            start=sample_start(rows.design, first) if start is None else start,
            settings=rows.learnt.settings,
        )

    def best(self, folds: Sequence[Fold]) -> Best:
        """The C that the recipe gives or leaves to the folds, and their fits there."""
        recipe, settings = self.recipe, self.recipe.settings
        loose = replace(settings, tol=FOLD_SLACK * settings.tol)
        # Classes weigh as they do in training, or the choice of C would work to undo that.
        helds = [self.class_weighted(fold.held) for fold in folds]
        judge = partial(by_log_loss, recipe.task, helds)
        if recipe.grid:
            return search(folds, loose, recipe.grid, judge)

        def fit_at(C: float) -> Best:
            return search(folds, loose, Grid(np.array([C]), np.array([settings.l1_ratio])), judge)

        def calibrated(best: Best) -> tuple[float, Outcomes]:
            found = self.calibration(folds, best.margins)
            return found.scale, Outcomes.of(
                recipe.task, helds, list(map(found.logits, best.margins))
            )

        best = fit_at(settings.C)
        return steadied(best, fit_at, calibrated) if recipe.lower_C and recipe.calibrate else best

    def calibration(self, folds: Sequence[Fold], margins: Sequence[np.ndarray]) -> Calibration:
        if not self.recipe.calibrate:
            return Calibration()
        if self._calibrated[0] is margins:
            return self._calibrated[1]
        helds = [self.class_weighted(fold.held) for fold in folds]
        learnt = np.all([fold.learnt for fold in folds], axis=0)
        trained = np.sum([fold.design.label_weights for fold in folds], axis=0)
        found = calibrate(Outcomes.of(self.recipe.task, helds, margins), learnt, trained)
        self._calibrated = margins, found
        return found

    def finish(
        self, whole: Prepared, choice: Choice, folds: Sequence[Fold], margins: Sequence[np.ndarray]
    ) -> Trained:
        """Add the calibration, the thresholds and the scores that held-out margins give."""
        task, threshold, validation = self.recipe.task, self.recipe.threshold, None
        calibration = Calibration()
        if folds:
            helds = [fold.held for fold in folds]
            outcomes = Outcomes.of(task, helds, margins)
            if not len(outcomes.weights):
                raise ValueError("there are no held-out rows that have weight")
            calibration = self.calibration(folds, margins)
            outcomes.logits = calibration.logits(outcomes.logits)
            if target := as_target(threshold):
                # A fold that never saw a label ranks its positives last, and would say yes to all.
                known = [
                    np.where(fold.learnt, calibration.logits(own), np.nan)
                    for fold, own in zip(folds, margins, strict=True)
                ]
                threshold = thresholds(Outcomes.of(task, helds, known), target)
            scores: dict[str, Any] = {"rows": len(outcomes.weights), "folds": len(folds)}
            validation = scores | outcomes.summary(threshold)
            validation |= {"by_time": True} if self.by_time else {}
        predictor = Predictor(
            choice.fit.coefficients,
            task,
            whole.learnt.featurizer,
            logit_scale=calibration.scale,
            logit_shift=calibration.shift,
            threshold=threshold,
        )
        return Trained(predictor, choice.fit, choice.C, choice.l1_ratio, validation)


def held_share(design: Design, featurizer: Featurizer) -> float:
    """The share of the rows that can be held out in memory, by all folds together."""
    shape = design.shape
    if design.room == inf:
        return inf
    scores = shape.n_rows * (BYTES_PER_HELD_ROW + BYTES_PER_MARGIN * shape.n_lanes)
    needed = (1 + featurizer.growth) * shape.bytes_to_fit + scores
    return min(HELD_SHARE * design.room / needed, MOST_HELD / shape.n_rows)


def _trained(split: Split, block: Block) -> Block:
    return block.counted(split.counts(block)[0])


def _held(split: Split | None, share: float, block: Block) -> Block:
    counts = block.drawn(share) * (1 if split is None else split.counts(block)[1])
    return block.counted(counts, copy_below=1)
