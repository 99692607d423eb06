"""The rows that a model got most wrong."""

from typing import Any, NamedTuple

import numpy as np

from fastlr.labels.classes import dense
from fastlr.labels.counts import Counts
from fastlr.predictor import Predictor

MOST_MISTAKES = 20


class Mistake(NamedTuple):
    loss: float
    number: int  # the row's, from 1
    row: Any  # as `explain` takes it
    actual: list[Any]
    predicted: list[Any]
    about: Any  # the class to explain: the one wrongly chosen, or the label that is most wrong
    kept: dict[str, Any]  # the cells to show beside it, such as an ID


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

    def add(
        self,
        loss: float,
        number: int,
        row: Any,
        logits: np.ndarray,
        target: Any,
        kept: dict[str, Any],
    ) -> None:
        """`logits` and `target` have one row."""
        predictor = self._predictor
        predicted = predictor.choices(logits)
        if isinstance(target, Counts):  # the outcome that was not predicted, if any trial had it
            yes = predicted.reshape(1, -1) > 0
            target = np.where(yes, target.failures == 0, target.successes > 0).view(np.uint8)
        if not predictor.task.exclusive:
            actual, predicted = dense(target)[0] > 0, predicted[0]
            about = np.where(actual != predicted, abs(logits[0]), -1).argmax(axis=0, keepdims=True)
        else:
            actual = predictor.task.codes(target)
            about = predicted if predicted[0] < len(predictor.classes) else actual
        actual, predicted, about = (
            predictor.answers[n].tolist() for n in (actual, predicted, about)
        )
        self.mistakes.append(Mistake(loss, number, row, actual, predicted, about[0], kept))
        self.mistakes.sort(key=lambda mistake: -mistake.loss)
        del self.mistakes[MOST_MISTAKES:]
