"""The probability above which to say yes, chosen to meet a target on held-out rows."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from fastlr.labels.classes import listed
from fastlr.labels.links import sigmoid
from fastlr.metrics.curve import Curve
from fastlr.metrics.outcomes import Outcomes

# A precision measured on fewer rows says little, so the few highest scores cannot meet a target.
# A label with fewer positive rows than twice this needs half of them.
FEWEST_FLAGGED = 10
# Among several labels, a best F1 below the first that rests on fewer hits than the second is luck.
# Taking it would put a rare label on a large share of all rows.
WEAK_F1, FEWEST_HITS = 0.1, 5


class Target(NamedTuple):
    measure: str  # "f1", "precision" or "recall"
    level: float = 1.0


def as_target(threshold: Any) -> Target | None:
    """The target that `threshold=` names, or None if it names numbers."""
    match threshold:
        case str("f1"):
            return Target("f1")
        case [str("precision" | "recall" as measure), int() | float() | np.number() as level]:
            if 0 < level <= 1:
                return Target(measure, float(level))
        case str() | [str(), *_]:
            pass
        case _:
            return None
    raise ValueError(
        'threshold must be a number, "f1", ("precision", p) or ("recall", r) with p and r above 0 '
        f"and at most 1, not {threshold!r}"
    )


def thresholds(outcomes: Outcomes, target: Target) -> np.ndarray:
    """One for each lane. A label with too few positive rows to go by keeps 0.5."""
    lanes = outcomes.logits.shape[1]
    cuts, shortfalls = np.zeros((1, lanes)), {}
    unit = min(1.0, outcomes.weights.mean())  # the weight of one row, unless weights are counts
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
        # Half-way to the next score, so that rounding never decides a row.
        cuts[0, lane] = np.append(curve.scores, curve.scores[-1] - 1)[place : place + 2].mean()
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
