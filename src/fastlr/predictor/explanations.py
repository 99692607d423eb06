"""Why a model answers as it does: its strongest features, and each one's share of a logit."""

from collections.abc import Iterable, Mapping
from functools import partial
from html import escape
from typing import Any, NamedTuple

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.predictor import Predictor
from fastlr.predictor.shading import shaded, shaded_text

PRINTED_SHARES = 10


class Share(NamedTuple):
    name: str
    share: float


class Explanation(list[Share]):
    """The parts of one logit, the largest in size first. With `intercept` they add up to `logit`.

    `label` is the class whose logit it is. For a text, `spans` has each (start, end) of a phrase.
    """

    def __init__(
        self,
        shares: Iterable[Share],
        label: Any,
        intercept: float,
        logit: float,
        probability: float,
        spans: Mapping[str, list[tuple[int, int]]],
        text: str | None = None,
    ) -> None:
        super().__init__(shares)
        self.label, self.intercept, self.logit = label, intercept, logit
        self.probability, self.spans, self.text = probability, spans, text

    def lines(self, n: int = PRINTED_SHARES) -> list[str]:
        """A heading, the `n` largest shares, the others' sum and the intercept."""
        shown, rest = self[:n], self[n:]
        if rest:
            shown.append(Share(f"({len(rest):,} more)", sum(part.share for part in rest)))
        shown.append(Share("(intercept)", self.intercept))
        heading = f"{self.label}: probability {self.probability:.3f}, logit {self.logit:+.3f}"
        return [heading, *(f"{share:+8.3f}  {name}" for name, share in shown)]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        """For notebooks, which would set what lies between two dollar signs as a formula."""
        heading, *lines = self.lines()
        text = "" if self.text is None else shaded_text(self.text, self, self.spans)
        shares = [share for _, share in self[:PRINTED_SHARES]]
        listing = shaded(zip(lines, [*shares, 0, 0], strict=False), "\n")
        body = f"<b>{escape(heading)}</b>{text}<pre>{listing}</pre>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def strongest_features(
    predictor: Predictor, n: int = 10, labels: Iterable[Any] | None = None
) -> dict[Any, list[tuple[str, float]]]:
    """For each class, or each of `labels`, up to `n` features and their weight towards it.

    A text's are words and phrases: a character gram's weight goes to the words that have it.
    """
    if not isinstance(n, int | np.integer) or n < 0:
        raise ValueError(f"the number of features must be 0 or more, not {n!r}")
    strongest, classes = {}, predictor.classes.tolist()
    numbers = range(len(classes)) if labels is None else map(predictor.task.number, labels)
    for number in numbers:
        lane, factor = lane_of(predictor, number)
        weights = predictor.featurizer.folded(predictor.coefficients[:-1, lane] * factor)
        best = np.flatnonzero(weights > 0)
        if n < len(best):
            best = np.sort(best[np.argpartition(-weights[best], n)[:n]])
        best = best[np.argsort(-weights[best], kind="stable")]
        named = zip(predictor.featurizer.names(best), weights[best].tolist(), strict=True)
        strongest[classes[number]] = list(named)
    return strongest


def contributions(
    predictor: Predictor, data: Any, label: Any = None, n_jobs: int | None = None
) -> Matrix:
    """Rows × features: each feature's share of the logit of `label`.

    That is by default the positive of two classes, and otherwise each row's likeliest.
    """
    matrix = predictor.featurizer.transform(data, n_jobs)
    numbers = _chosen(
        predictor, predictor.calibrated(matrix.margins(predictor.coefficients)), label
    )
    indptr, columns = matrix.indptr, matrix.indices
    if indptr is None:
        indptr = np.arange(matrix.n_rows + 1) * matrix.n_columns
        columns = np.tile(np.arange(matrix.n_columns, dtype=np.int32), matrix.n_rows)
    lanes, factors = (np.repeat(each, matrix.lengths) for each in lane_of(predictor, numbers))
    shares = predictor.coefficients[columns, lanes] * factors
    if matrix.values is not None:
        shares *= matrix.values.ravel()
    return Matrix.sparse(indptr.copy(), columns.copy(), shares, matrix.n_columns)


def explain(predictor: Predictor, row: Any, label: Any = None) -> Explanation:
    """One row's `contributions` by name. A text's character grams count towards their words.

    A table has a share for each column and pair, measured from the average row, whose logit is then
    the intercept.
    """
    logits = predictor.logits(predictor.featurizer.as_batch(row))
    if len(logits) != 1:
        raise ValueError(f"explain takes one row, not {len(logits)}; contributions takes many")
    numbers = _chosen(predictor, logits, label)
    lane, factor = lane_of(predictor, int(numbers[0]))
    names, shares, spans = predictor.featurizer.explain(row, predictor.coefficients[:-1, lane])
    averages = predictor.featurizer.averages(lane)
    shares = shares - averages
    order = np.argsort(-abs(shares), kind="stable")
    pairs = zip(
        map(names.__getitem__, order.tolist()), (factor * shares[order]).tolist(), strict=True
    )
    return Explanation(
        map(partial(tuple.__new__, Share), pairs),  # as `Share._make`, at the speed of C
        label=predictor.classes[numbers].tolist()[0],
        intercept=float(np.sign(factor) * predictor.intercepts[lane] + factor * np.sum(averages)),
        logit=float(np.sign(factor) * logits[0, lane]),
        probability=float(predictor.probabilities(logits)[0, numbers[0]]),
        spans=spans,
        text=_text_of(row) if predictor.input == "text" else None,
    )


def _text_of(row: Any) -> str:
    """What the spans are places in."""
    cells = row if np.iterable(row) and not isinstance(row, str) else [row]
    return " ".join(cell for cell in cells if isinstance(cell, str))


def _chosen(predictor: Predictor, logits: np.ndarray, label: Any) -> np.ndarray:
    """The number of the class to explain in each row."""
    task = predictor.task
    if label is None and not task.binary:
        return logits.argmax(axis=1)
    return np.full(len(logits), task.positive if label is None else task.number(label))


def lane_of(predictor: Predictor, number: Any) -> tuple[Any, Any]:
    """The lane of a class (or of each of an array), and the factor that makes it their logit."""
    if predictor.task.binary:
        return 0 * number, (2 * number - 1) * predictor.logit_scale
    return number, 0 * number + predictor.logit_scale
