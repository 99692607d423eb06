"""The page's four charts, as inline SVG of a size that does not depend on the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastlr.metrics.curve import Curve

# The plotting area, and the margins around it that hold the ticks and titles.
SIZE, LEFT, TOP, RIGHT, BOTTOM = 200, 44, 8, 12, 38
# A line keeps about this many points, spaced along its length.
POINTS = 300
CALIBRATION_BINS = 10


class Line(NamedTuple):
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    style: str = "first"  # a class of the style sheet
    dots: bool = False


def charts(curve: Curve, threshold: float | None) -> dict[str, str]:
    """Each chart by its caption, which is HTML. None unless there are rows of both kinds."""
    scores, positives, negatives = curve
    if not (positives[-1] and negatives[-1]):
        return {}
    recall, precision = positives / positives[-1], positives / (positives + negatives)
    roc = Line(np.append(0, negatives / negatives[-1]), np.append(0, recall))
    base_rate = Line([0, 1], [precision[-1]] * 2, "guide")
    diagonal = Line([0, 1], [0, 1], "guide")
    gains = Line(np.append(0, recall), np.append(precision[0], precision))
    marks = [] if threshold is None else [Line([threshold] * 2, [0, 1], "guide")]
    predicted, actual = calibration(curve)
    reach = _round_up(max(predicted.max(), actual.max()))
    bins = Line(predicted / reach, actual / reach, dots=True)
    return {
        "ROC curve": _chart([diagonal, roc], "false positive rate", "true positive rate"),
        "Precision-recall curve": _chart([base_rate, gains], "recall", "precision"),
        "Calibration curve": _chart([diagonal, bins], "predicted rate", "actual rate", reach),
        '<b class="first">Precision</b> and <b class="second">recall</b>': _chart(
            [*marks, Line(scores, precision), Line(scores, recall, "second")], "threshold", ""
        ),
    }


def calibration(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """The mean probability and the rate of positives, in bins of rows of like probability.

    Half of a row's claim to a bin is its weight, and half its variance. By weight alone, rare
    positives or a confident model would leave no bins between the extremes.
    """
    positives = np.diff(curve.positives, prepend=0)
    weights = positives + np.diff(curve.negatives, prepend=0)
    expected = weights * curve.scores
    variances = expected * (1 - curve.scores)
    mass = weights / weights.sum() + variances / (variances.sum() or 1)
    bins = ((mass.cumsum() - mass / 2) * (CALIBRATION_BINS / 2)).astype(int)
    totals = np.bincount(bins, weights)
    filled = totals > 0
    predicted, actual = (np.bincount(bins, each)[filled] for each in (expected, positives))
    return predicted / totals[filled], actual / totals[filled]


def _round_up(value: float) -> float:
    """The end of an axis that shows rates up to `value`."""
    unit = 10 ** np.floor(np.log10(max(value, 1e-6)))
    return min(1.0, next(step * unit for step in (1, 2, 4, 10) if step * unit >= value))


def _thinned(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The places of points that are evenly spaced along a line, with both ends of each jump."""
    length = np.append(0, np.cumsum(abs(np.diff(x)) + abs(np.diff(y))))
    places = np.searchsorted(length, np.linspace(0, length[-1], POINTS))
    return np.unique([places, places - 1]).clip(0, len(x) - 1)


def drawn(line: Line) -> str:
    x, y = np.asarray(line.x, float), np.asarray(line.y, float)
    kept = _thinned(x, y)
    points = [(f"{SIZE * x[at]:.1f}", f"{SIZE * (1 - y[at]):.1f}") for at in kept]
    dots = "".join(f'<circle cx="{x}" cy="{y}" r="2.5"/>' for x, y in points if line.dots)
    path = " ".join(map(",".join, points))
    return f'<g class="{line.style}"><polyline points="{path}"/>{dots}</g>'


def _chart(lines: list[Line], across: str, up: str, reach: float = 1.0) -> str:
    """Lines within the unit square, whose axes are labelled from 0 to `reach`."""
    parts = []
    for share in np.linspace(0, 1, 5):
        at, tick = SIZE * share, f"{share * reach:.3g}"
        parts += [
            f'<path class="grid" d="M{at},0V{SIZE}M0,{at}H{SIZE}"/>',
            f'<text x="{at}" y="{SIZE + 14}">{tick}</text>',
            f'<text class="end" x="-5" y="{SIZE - at + 3}">{tick}</text>',
        ]
    parts += [
        f'<text x="{SIZE / 2}" y="{SIZE + 31}">{across}</text>',
        f'<text transform="rotate(-90)" x="{-SIZE / 2}" y="{10 - LEFT}">{up}</text>',
        *map(drawn, lines),
    ]
    return svg(parts)


def svg(parts: list[str]) -> str:
    box = f"{-LEFT} {-TOP} {LEFT + SIZE + RIGHT} {TOP + SIZE + BOTTOM}"
    return f'<svg viewBox="{box}" role="img">{"".join(parts)}</svg>'
