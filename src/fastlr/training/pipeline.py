"""From rows to a fit with its C, logit scale, thresholds and validation score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlr.data.design import Design
from fastlr.metrics.outcomes import Outcomes, losses
from fastlr.predictor.predictor import checked_threshold
from fastlr.solvers.fit import Fit, Settings, combine
from fastlr.training.calibration import logit_scale
from fastlr.training.search import Best, Fold, Grid, Judge, search
from fastlr.training.thresholds import as_target, thresholds
from fastlr.training.walk import solve
from fastlr.training.weights import class_weighted

# Folds serve only to compare and to estimate, for which this many times `tol` does as well.
FOLD_SLACK = 10


@dataclass(frozen=True)
class Recipe:
    classes: np.ndarray
    kind: str
    settings: Settings
    grid: Grid | None = None  # in place of the settings' C and l1_ratio
    calibrate: bool = False
    threshold: Any = None
    class_weights: np.ndarray | None = None
    start: np.ndarray | None = None  # coefficients to go on from, where there are no folds
    cold_refit: bool = False  # whether the folds' coefficients are no help to the final fit


@dataclass
class Trained:
    fit: Fit
    C: Any  # a float, or an array if each lane has had its own chosen
    l1_ratio: Any
    threshold: Any = None
    logit_scale: float = 1.0
    validation: dict[str, float] | None = None


def train(
    recipe: Recipe, design: Design, folds: Sequence[Fold], unsampled: Design | None
) -> Trained:
    """Fit `design`, with whatever the recipe leaves open settled on the folds."""
    settings = recipe.settings
    if not folds:
        if recipe.grid or as_target(recipe.threshold):
            raise ValueError("there are too few rows to hold any out; give C and the threshold")
        result = solve(design, settings, recipe.start, unsampled)
        return Trained(result, settings.C, settings.l1_ratio, recipe.threshold)
    grid = recipe.grid or Grid(np.array([settings.C]), np.array([settings.l1_ratio]))
    loose = replace(settings, tol=FOLD_SLACK * settings.tol)
    best = search(folds, loose, grid, _by_log_loss(recipe, folds))
    trained = refit(design, unsampled, settings, best, recipe.cold_refit)
    if not recipe.grid:
        trained.C, trained.l1_ratio = settings.C, settings.l1_ratio
    return settle(trained, recipe, folds, best.margins)


def settle(
    trained: Trained, recipe: Recipe, folds: Sequence[Fold], margins: Sequence[np.ndarray]
) -> Trained:
    """Add the logit scale, the thresholds and the scores that the folds' held-out margins give."""
    helds, scale, threshold = [fold.held for fold in folds], 1.0, recipe.threshold
    outcomes = Outcomes.of(recipe.kind, helds, margins)
    if not len(outcomes.weights):
        raise ValueError("there are no held-out rows that have weight")
    learnt = [np.minimum(*fold.design.label_weights) > 0 for fold in folds]
    if recipe.calibrate:
        weighted = [class_weighted(held, recipe.kind, recipe.class_weights) for held in helds]
        scale = logit_scale(Outcomes.of(recipe.kind, weighted, margins), np.all(learnt, axis=0))
        outcomes.logits *= scale
    if target := as_target(threshold):
        # A fold that never saw a label ranks its positives last, and would ask for a yes to all.
        logits = [np.where(*fold, np.nan) * scale for fold in zip(learnt, margins, strict=True)]
        threshold = thresholds(Outcomes.of(recipe.kind, helds, logits), target, recipe.classes)
    scores = outcomes.summary(checked_threshold(threshold, recipe.kind, outcomes.logits.shape[1]))
    validation = {"rows": len(outcomes.weights), "folds": len(folds), **scores}
    return replace(trained, threshold=threshold, logit_scale=scale, validation=validation)


def one_or_each(values: np.ndarray) -> Any:
    return float(values[0]) if len(values) == 1 else values


def _by_log_loss(recipe: Recipe, folds: Sequence[Fold]) -> Judge:
    """Classes weigh as they do in training, or the choice of C would work to undo that."""
    helds = [class_weighted(fold.held, recipe.kind, recipe.class_weights) for fold in folds]
    return lambda trial: (
        -losses(trial.margins, helds[trial.fold].targets, helds[trial.fold].weights)
    )


def refit(
    design: Design, unsampled: Design | None, settings: Settings, best: Best, cold: bool = False
) -> Trained:
    """One fit for the lanes that share a point of the grid, from the folds' mean there."""
    points, point_of = np.unique([best.Cs, best.l1_ratios], axis=1, return_inverse=True)
    choices = [replace(settings, C=C, l1_ratio=l1_ratio) for C, l1_ratio in points.T.tolist()]
    if len(choices) == 1:
        result = solve(design, choices[0], None if cold else best.coefficients, unsampled)
    else:
        coefficients, fits = np.empty_like(best.coefficients), []
        for point, choice in enumerate(choices):
            lanes = np.flatnonzero(point_of == point)
            start, whole = best.coefficients[:, lanes], unsampled and unsampled.with_lanes(lanes)
            fits.append(solve(design.with_lanes(lanes), choice, start, whole))
            coefficients[:, lanes] = fits[-1].coefficients
        result = combine(coefficients, [part for part in fits if len(part.history)])
    return Trained(result, one_or_each(best.Cs), one_or_each(best.l1_ratios))
