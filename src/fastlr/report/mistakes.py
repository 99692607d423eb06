"""The rows that a model got most wrong, and which of their words misled it."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastlr.labels.classes import dense
from fastlr.predictor import Predictor
from fastlr.predictor.explanations import Explanation

MOST_MISTAKES = 20


class Mistake(NamedTuple):
    loss: float
    number: int  # the row's, from 1
    row: Any  # as `explain` takes it
    actual: list[Any]
    predicted: list[Any]
    about: Any  # the class to explain: the one wrongly chosen, or the label that is most wrong


class WorstMistakes:
    """Holds the few of greatest loss, worst first."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.mistakes: list[Mistake] = []

    def candidates(self, losses: np.ndarray) -> np.ndarray:
        """The rows of a batch that belong among the worst so far. A right one's loss is -1."""
        floor = self.mistakes[-1].loss if len(self.mistakes) == MOST_MISTAKES else -1
        places = np.flatnonzero(losses > floor)
        return places[np.argsort(-losses[places], kind="stable")[:MOST_MISTAKES]]

    def add(self, loss: float, number: int, row: Any, logits: np.ndarray, target: Any) -> None:
        """`logits` and `target` have one row."""
        predictor = self._predictor
        predicted = predictor.choices(logits)
        if not predictor.task.exclusive:
            actual, predicted = dense(target)[0] > 0, predicted[0]
            about = np.where(actual != predicted, abs(logits[0]), -1).argmax(axis=0, keepdims=True)
        else:
            actual, about = predictor.task.codes(target), predicted
        actual, predicted, about = (
            predictor.classes[n].tolist() for n in (actual, predicted, about)
        )
        self.mistakes.append(Mistake(loss, number, row, actual, predicted, about[0]))
        self.mistakes.sort(key=lambda mistake: -mistake.loss)
        del self.mistakes[MOST_MISTAKES:]


def shares_by_piece(text: str, explanation: Explanation, length: int) -> list[tuple[str, float]]:
    """The first `length` characters in pieces, each with its share of the logit.

    A phrase's share is divided evenly among its occurrences, and then among their words.
    """
    occurrences = [
        (start, min(end, length), share / len(explanation.spans[phrase]))
        for phrase, share in explanation
        for start, end in explanation.spans[phrase]
        if start < length
    ]
    cuts = sorted({0, min(len(text), length), *(at for each in occurrences for at in each[:2])})
    pieces = [text[start:end] for start, end in pairwise(cuts)]
    places, shares = {cut: place for place, cut in enumerate(cuts)}, np.zeros(len(pieces))
    for start, end, share in occurrences:
        words = [place for place in range(places[start], places[end]) if pieces[place].strip()]
        shares[words] += share / max(len(words), 1)
    return list(zip(pieces, shares.tolist(), strict=True))
