"""scikit-learn's scorers, applied to margins that have already been computed."""

from collections.abc import Callable
from copy import copy
from inspect import signature
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing, indexable

from fastlr.data.block import Block
from fastlr.estimators.base import Data
from fastlr.estimators.logistic import LogisticRegression
from fastlr.labels.classes import codes, dense
from fastlr.metrics.outcomes import losses
from fastlr.predictor import Predictor
from fastlr.training.search import Judge, Trial

LOG_LOSS = "neg_log_loss"


class _Answered(LogisticRegression):
    """A fitted model that knows its logits for one `X`, offsets included."""

    answer: tuple[Any, np.ndarray]

    def _logits(self, X: Any, offset: Any) -> tuple[Predictor, np.ndarray]:
        if X is self.answer[0] and offset is None:
            return self.predictor_, self.answer[1].copy()
        return super()._logits(X, offset)


def scorer_for(scoring: Any, classes: np.ndarray) -> Callable[..., float]:
    """`score(model, logits, X, y, arguments)`, for a `y` that may lack some of the classes."""
    scorer = get_scorer(scoring or "accuracy")
    if hasattr(scorer, "_score_func") and "labels" in signature(scorer._score_func).parameters:
        # scikit-learn has no public way to add an argument to a scorer.
        scorer, known = copy(scorer), {"labels": classes}
        if len(classes) == 2 and "pos_label" in signature(scorer._score_func).parameters:
            known["pos_label"] = classes[-1]
        scorer._kwargs = known | scorer._kwargs

    def score(
        predictor: Predictor, logits: np.ndarray, X: Any, y: Any, arguments: dict, **params: Any
    ) -> float:
        model = _Answered(**params)
        model.predictor_, model.answer = predictor, (X, logits)
        return float(scorer(model, X, y, **arguments))

    return score


def fold_scorer(
    scoring: Any, X: Any, data: Data, held: Block, rows: np.ndarray, arguments: dict
) -> Judge:
    """The judge of the fold that holds out `rows` of `X`. `arguments` are for all of `X`."""
    if scoring == LOG_LOSS:
        return lambda trial: -losses(trial.margins, held.targets, held.weights)
    X, n_rows = _safe_indexing(indexable(X)[0], rows), data.block.matrix.n_rows
    arguments = {
        name: _safe_indexing(value, rows) if np.shape(value)[:1] == (n_rows,) else value
        for name, value in arguments.items()
    }
    if data.kind in ("binary", "softmax"):
        kind, classes = data.kind, data.classes
        problems = [(slice(None), classes[codes(held.targets, kind)])]
    else:
        kind, classes = "binary", np.arange(2)
        problems = [(slice(k, k + 1), y.astype(int)) for k, y in enumerate(dense(held.targets).T)]
    score = scorer_for(scoring, classes)

    def judge(trial: Trial) -> np.ndarray:
        scores, point = [], {"C": trial.settings.C, "l1_ratio": trial.settings.l1_ratio}
        for lanes, y in problems:
            coefficients = trial.fit.coefficients[:, lanes]
            predictor = Predictor(coefficients, classes, kind, feature_names=data.feature_names)
            scores.append(score(predictor, trial.margins[:, lanes], X, y, arguments, **point))
        return np.array(scores)

    return judge
