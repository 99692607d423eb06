"""The probability above which to say yes, chosen to meet a target on held-out rows."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from fastlr.labels.classes import listed
from fastlr.labels.links import sigmoid
from fastlr.labels.task import Task
from fastlr.metrics.curve import Curve
from fastlr.metrics.outcomes import Outcomes
from fastlr.support.errors import InputError, Option

# A precision measured on fewer rows says little, so the few highest scores cannot meet a target.
# A label with fewer positive rows than twice this needs half of them.
FEWEST_FLAGGED = 10
# Among several labels, a best F1 below the first that rests on fewer hits than the second is luck.
# Taking it would put a rare label on a large share of all rows.
WEAK_F1, FEWEST_HITS = 0.1, 5
# A shared threshold is sought among this many answers for each true label, to spare a long sort.
MOST_FLAGGED = 20


class Target(NamedTuple):
    measure: str  # "f1", "micro_f1", "precision" or "recall"
    level: float = 1.0

    def check(self, task: Task) -> None:
        if not task.thresholded and self.measure != "precision":
            raise InputError(
                "among several classes the ",
                Option("threshold"),
                " says when to answer at all: give a number, or a precision for the answers",
            )


def as_target(threshold: Any) -> Target | None:
    """The target that `threshold=` names, or None if it names numbers."""
    match threshold:
        case str("f1" | "micro_f1" as measure):
            return Target(measure)
        case [str("precision" | "recall" as measure), int() | float() | np.number() as level]:
            if 0 < level <= 1:
                return Target(measure, float(level))
        case str() | [str(), *_]:
            pass
        case _:
            return None
    raise ValueError(
        'threshold must be a number, "f1", "micro_f1", ("precision", p) or ("recall", r) with p '
        f"and r above 0 and at most 1, not {threshold!r}"
    )


def thresholds(outcomes: Outcomes, target: Target) -> Any:
    """As `Task.checked_threshold` takes it. A logit is NaN where its fold never saw the class."""
    unit = min(1.0, outcomes.weights.mean())  # the weight of one row, unless weights are counts
    if not outcomes.task.thresholded:
        return _for_answers(outcomes, target, unit)
    if target.measure != "micro_f1":
        return _for_each_lane(outcomes, target, unit)
    if outcomes.task.binary:
        return _for_each_lane(outcomes, Target("f1"), unit)
    return _shared(outcomes)


def _for_answers(outcomes: Outcomes, target: Target, unit: float) -> float:
    """The least probability of the likeliest class from which the answers are precise enough."""
    task, logits = outcomes.task, np.nan_to_num(outcomes.logits, nan=-1e3)
    right = outcomes.right(logits.argmax(axis=1))
    curve = Curve.of(task.probabilities(logits).max(axis=1), right, outcomes.weights)
    place, reached = _choose(curve, target, unit)
    if reached < target.level:
        share = (curve.positives + curve.negatives)[place] / outcomes.weights.sum()
        raise ValueError(
            f"a precision of {target.level:g} is out of reach: the most on held-out rows is "
            f"{np.floor(1000 * reached) / 1000:g}, with {share:.1%} answered; ask for no more"
        )
    return _below(curve, place) if place + 1 < len(curve.scores) else 0.0


def _shared(outcomes: Outcomes) -> float:
    """The one for all labels with the best F1 over all their answers together."""
    logits, targets = np.nan_to_num(outcomes.logits, nan=-1e3), outcomes.targets
    weights = np.broadcast_to(outcomes.lane_weights, logits.shape)
    actual = weights[targets > 0].sum()
    if not actual:
        return 0.5
    if outcomes.task.at_least_one:  # these are given whatever the threshold
        logits[np.arange(len(logits)), logits.argmax(axis=1)] = max(logits.max(), 0) + 1
    passed = max(logits.size - MOST_FLAGGED * np.count_nonzero(targets) - len(logits), 0)
    cells = np.nonzero(logits >= np.partition(logits, passed, axis=None)[passed])
    curve = Curve.of(logits[cells], targets[cells], weights[cells])
    place = int(np.argmax(curve.positives / (curve.positives + curve.negatives + actual)))
    return float(sigmoid(np.array([[_below(curve, place)]]))[0, 0])


def _below(curve: Curve, place: int) -> float:
    """Half-way to the next score, so that rounding never decides a row."""
    return float(np.append(curve.scores, curve.scores[-1] - 1)[place : place + 2].mean())


def _for_each_lane(outcomes: Outcomes, target: Target, unit: float) -> np.ndarray:
    """A label with too few positive rows to go by keeps 0.5."""
    lanes = outcomes.logits.shape[1]
    cuts, shortfalls = np.zeros((1, lanes)), {}
    for lane in range(lanes):
        curve = outcomes.curve(lane)
        if not curve.positives[-1]:
            if lanes == 1:
                raise ValueError(
                    "there are too few positive rows to choose a threshold; give a number"
                )
            continue
        place, reached = _choose(curve, target, unit)
        hits = curve.positives[place]
        f1 = 2 * hits / (hits + curve.negatives[place] + curve.positives[-1])
        if target.measure == "f1" and lanes > 1 and f1 < WEAK_F1 and hits < FEWEST_HITS * unit:
            continue
        if reached < target.level:
            shortfalls[outcomes.task.classes[lane]] = reached, hits / curve.positives[-1]
        cuts[0, lane] = _below(curve, place)
    if shortfalls:
        _report(target, shortfalls, lanes)
    return sigmoid(cuts)[0]


def _choose(curve: Curve, target: Target, unit: float) -> tuple[int, float]:
    """The last score to say yes to, and the precision there if it falls short of the target."""
    flagged, total = curve.positives + curve.negatives, curve.positives[-1]
    if target.measure == "f1":
        return int(np.argmax(curve.positives / (flagged + total))), 1.0
    if target.measure == "recall":
        return int(np.argmax(curve.positives >= target.level * total)), 1.0
    enough = flagged >= min(FEWEST_FLAGGED * unit, total / 2)
    precision = np.where(enough, curve.positives / flagged, -1)
    reached = min(target.level, precision.max())
    # Of the cuts that reach it, the first to have the most recall.
    return int(np.argmax(np.where(precision >= reached, curve.positives, -1))), float(reached)


def _report(target: Target, shortfalls: dict[Any, tuple[float, float]], lanes: int) -> None:
    wanted = f"a precision of {target.level:g} is out of reach"
    reach = [
        f"{np.floor(1000 * p) / 1000:g} at a recall of {r:.3f}" for p, r in shortfalls.values()
    ]
    if lanes == 1:
        raise ValueError(f"{wanted}: the most on held-out rows is {reach[0]}; ask for no more")
    warnings.warn(
        f"{wanted} for {listed(list(shortfalls))}; each has the threshold of its best precision "
        f"on held-out rows: {'; '.join(reach[:5])}",
        stacklevel=2,
    )
