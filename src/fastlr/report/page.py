"""The report: one page with no script, which loads nothing. The user's text is always escaped."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastlr.metrics.evaluation import Evaluation
from fastlr.predictor import Predictor
from fastlr.predictor.explanations import explain, strongest_features
from fastlr.predictor.shading import shaded, shaded_text
from fastlr.report import tables
from fastlr.report.charts import charts
from fastlr.report.mistakes import Mistake
from fastlr.report.summary import summary

# What is shown, so that the page stays small however large the data is.
MOST_CLASSES, MOST_WITH_FEATURES, FEATURES = 200, 24, 10
MOST_LABELS = 10
# Classes after these are folded away, so that the worst and the confusions are seen together.
OPEN_CLASSES = 15

POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(
    evaluation: Evaluation, results: dict[str, Any], worst: list[Mistake], model: str, data: str
) -> str:
    predictor = evaluation.predictor
    title = escape(f"{PurePath(model).name} on {PurePath(data).name}")
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    sections = [
        f'<h1>{title}</h1><p class="summary">{escape(summary(evaluation, results))}</p>',
        f"{_note(tables.overview(results))}{_scores(results)}",
        _classes(evaluation, results),
        _answered(results),
        _curves(evaluation),
        _features(predictor, results),
        _mistakes(predictor, worst),
    ]
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n"
        + "".join(f"<section>{section}</section>\n" for section in sections if section)
        + "</body>\n</html>\n"
    )


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}.</p>'


def _cells(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _table(rows: tables.Table) -> str:
    body = "".join(_cells("td", row) for row in rows[1:])
    return f'<div class="wide"><table>{_cells("th", rows[0])}{body}</table></div>' if rows else ""


def _scores(results: dict[str, Any]) -> str:
    cards = (
        f'<div><dt>{name}</dt><dd>{value}</dd><dd class="note">{interval}</dd></div>'
        for name, value, interval in tables.scores(results)
    )
    return f'<dl class="scores">{"".join(cards)}</dl>'


def _curves(evaluation: Evaluation) -> str:
    predictor = evaluation.predictor
    binary = predictor.task.binary
    drawn = charts(evaluation.rankings.pooled(), predictor.threshold if binary else None)
    if not drawn:
        return _note("There are no curves, since they need both positive and negative rows")
    figures = "".join(
        f"<figure><figcaption>{caption}</figcaption>{chart}</figure>"
        for caption, chart in drawn.items()
    )
    pooled = "" if binary else _note("The curves pool every class, each against the rest")
    return f'<h2>Curves</h2><div class="charts">{figures}</div>{pooled}'


def _only(shown: list, results: dict[str, Any]) -> str:
    total = len(results["classes"])
    return _note(f"The {len(shown)} of {total:,} with the most rows") if len(shown) < total else ""


def _classes(evaluation: Evaluation, results: dict[str, Any]) -> str:
    worst = tables.worst_classes(results)
    shown, rest = worst[:OPEN_CLASSES], worst[OPEN_CLASSES:MOST_CLASSES]
    html = f"<h2>Classes, the worst first</h2>{_table(tables.per_class(shown))}"
    if rest:
        title = f"The next {len(rest):,} of {len(worst):,}"
        html += f"<details><summary>{title}</summary>{_table(tables.per_class(rest))}</details>"
    commonest = [] if evaluation.predictor.task.binary else tables.confusions(evaluation)
    both = _table(commonest) + _table(tables.confusion_matrix(evaluation))
    return html + (f'<h2>Commonest confusions</h2><div class="tables">{both}</div>' if both else "")


def _answered(results: dict[str, Any]) -> str:
    table = _table(tables.coverage(results))
    note = _note("A threshold leaves the rows that the model is less sure of to someone else")
    return table and f"<h2>Accuracy against the share answered</h2>{note}{table}"


def _features(predictor: Predictor, results: dict[str, Any]) -> str:
    shown = tables.largest_classes(results, MOST_WITH_FEATURES)
    labels = [row["label"] for row in shown]
    if getattr(predictor.featurizer, "measures", None):
        from fastlr.report.effects import section  # which only a table's model needs

        task = predictor.task
        return section(predictor, task.classes[task.positive] if task.binary else labels[0])
    lists = []
    for label, strongest in strongest_features(predictor, FEATURES, labels).items():
        features = shaded(_with_figures(strongest), " ") or "none"
        lists.append(f'<dt>{escape(tables.name(label))}</dt><dd class="chips">{features}</dd>')
    listing = f'<dl class="features">{"".join(lists)}</dl>'
    return f"<h2>Strongest features</h2>{_only(shown, results)}{listing}"


def _with_figures(shares: Iterable[tuple[str, float]]) -> list[tuple[str, float]]:
    return [(f"{tables.name(name)} {share:+.2f}", share) for name, share in shares]


def _labels(labels: list[Any]) -> str:
    more = " …" if len(labels) > MOST_LABELS else ""
    return f"<b>{escape(', '.join(map(tables.name, labels[:MOST_LABELS])) or 'none')}{more}</b>"


def _mistake(predictor: Predictor, mistake: Mistake) -> str:
    explanation, row = explain(predictor, mistake.row, mistake.about), mistake.row
    if isinstance(row, str):
        body = shaded_text(row, explanation, explanation.spans)
    else:
        body = f'<p class="chips">{shaded(_with_figures(explanation[:FEATURES]), " ")}</p>'
    if predictor.input == "table":
        from fastlr.report.effects import shaded_texts

        body += shaded_texts(predictor, row, mistake.about)
    cells = (f"{escape(tables.name(key))} {_labels([cell])}" for key, cell in mistake.kept.items())
    which = f"Row {mistake.number:,}" + (f" ({', '.join(cells)})" if mistake.kept else "")
    return (
        f'<li><p class="note">{which} is {_labels(mistake.actual)}, predicted '
        f"{_labels(mistake.predicted)}. Probability of {_labels([mistake.about])}: "
        f"{tables.figure(explanation.probability)}</p>{body}</li>"
    )


def _mistakes(predictor: Predictor, worst: list[Mistake]) -> str:
    if not worst:
        return f"<h2>Worst errors</h2>{_note('Every row is right')}"
    key = shaded([("for", 1.0), (" or ", 0.0), ("against", -1.0)])
    note = (
        f'<p class="note">Shading shows what spoke {key} the class whose probability is given.</p>'
    )
    items = "\n".join(_mistake(predictor, mistake) for mistake in worst)
    return f'<h2>Worst errors</h2>{note}<ul class="mistakes">{items}</ul>'
