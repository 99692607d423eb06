"""A table model's part of the page: its columns' weights and effects, and its texts' words."""

from html import escape
from typing import Any

import numpy as np

from fastlr.cells.scalars import text
from fastlr.features.table.frames import as_frame
from fastlr.predictor import Predictor
from fastlr.predictor.effects import Effect, importances, leading_effects
from fastlr.predictor.explanations import lane_of
from fastlr.predictor.shading import shaded, shaded_text
from fastlr.report import tables
from fastlr.report.charts import SIZE, Line, drawn, svg

# What is shown, so that the page stays small however wide the table is.
MOST_WEIGHTS, MOST_CHARTS, MOST_LEVELS, LONGEST_LEVEL = 24, 8, 12, 16
# Where a category's dots begin, to the right of its levels' names.
DOTS_FROM = 65


def section(predictor: Predictor, label: Any) -> str:
    """The effects are those on the logit of `label`."""
    sizes = list(importances(predictor).items())[:MOST_WEIGHTS]
    chips = shaded([(f"{tables.name(name)} {size:.2f}", size) for name, size in sizes], " ")
    figures = "".join(
        f"<figure><figcaption>{escape(tables.name(effect.names[0]))}</figcaption>"
        f"{_levels(effect) if effect.values[0].dtype == object else _curve(effect)}</figure>"
        for effect in leading_effects(predictor, MOST_CHARTS, label)
    )
    return (
        '<h2>Columns</h2><p class="note">The mean size of each one\'s share of the logit.</p>'
        f'<p class="chips">{chips}</p><h2>Effects</h2><p class="note">What each value adds to the '
        f"logit of <b>{escape(tables.name(label))}</b>, from that of the average row.</p>"
        f'<div class="charts">{figures}</div>'
    )


def _unit(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return (values - ends[0]) / ((ends[1] - ends[0]) or 1)


def _ends(shares: np.ndarray) -> np.ndarray:
    return np.array([shares.min(initial=0), shares.max(initial=0)])


def _curve(effect: Effect) -> str:
    """Its points are at equal steps, so that a few far-off values do not take up the chart."""
    values, shares = effect.values[0][:-1], effect.shares[:-1, 0]
    ends, along = _ends(shares), np.linspace(0, 1, len(values))
    parts = []
    for share in np.linspace(0, 1, 5):
        place, height = round(share * (len(values) - 1)), SIZE * (1 - share)
        at, value, level = SIZE * along[place], values[place], np.interp(share, [0, 1], ends)
        tick = str(value)[:7] if values.dtype.kind == "M" else f"{value:.5g}"
        parts += [
            f'<path class="grid" d="M{at:.1f},0V{SIZE}M0,{height}H{SIZE}"/>',
            f'<text x="{min(at, SIZE - 8):.1f}" y="{SIZE + 14}">{tick}</text>',
            f'<text class="end" x="-5" y="{height + 3}">{level:+.2f}</text>',
        ]
    zero = Line([0, 1], _unit(np.zeros(2), ends), "guide")
    return svg([*parts, drawn(zero), drawn(Line(along, _unit(shares, ends)))])


def _levels(effect: Effect) -> str:
    names, shares = effect.leading_levels(MOST_LEVELS)
    ends = _ends(shares)
    *places, zero = DOTS_FROM + (SIZE - DOTS_FROM) * _unit(np.append(shares[:, 0], 0), ends)
    parts = [f'<g class="guide"><polyline points="{zero:.1f},0 {zero:.1f},{SIZE}"/></g>']
    for row, (name, at) in enumerate(zip(names, places, strict=True)):
        height = SIZE * (row + 0.5) / len(names)
        short = name if len(name) <= LONGEST_LEVEL else name[: LONGEST_LEVEL - 1] + "…"
        parts += [
            f'<path class="grid" d="M{DOTS_FROM},{height:.1f}H{SIZE}"/>',
            f'<text class="end" x="{DOTS_FROM - 7}" y="{height + 3:.1f}">{escape(short)}</text>',
            f'<circle class="first" cx="{at:.1f}" cy="{height:.1f}" r="3"/>',
        ]
    ticks = zip((DOTS_FROM, SIZE - 4), ends, strict=True)
    return svg(parts + [f'<text x="{at}" y="{SIZE + 14}">{end:+.2f}</text>' for at, end in ticks])


def shaded_texts(predictor: Predictor, row: Any, label: Any) -> str:
    """Each text of a table's row, with its words' shares of the logit of `label`."""
    featurizer: Any = predictor.featurizer
    lane, factor = lane_of(predictor, predictor.task.number(label))
    html, frame = "", as_frame(row)
    for (name, own), first in zip(featurizer.texts.items(), featurizer.ends, strict=False):
        cell = frame.cells(name)[0]
        if words := text(cell.as_py() if hasattr(cell, "as_py") else cell):
            weights = predictor.coefficients[first : first + own.n_features, lane]
            phrases, shares, spans = own.explain(words, weights)
            html += shaded_text(words, list(zip(phrases, factor * shares, strict=True)), spans)
    return html
