"""scikit-learn's scorers, applied to margins that have already been computed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.utils import _safe_indexing, indexable  # both are in scikit-learn's public API

from fastlr.data.block import Block
from fastlr.estimators.logistic import LogisticRegression
from fastlr.labels.classes import dense
from fastlr.labels.task import Task
from fastlr.predictor import Predictor
from fastlr.training.pipeline import Pipeline
from fastlr.training.search import Judge, Trial, by_log_loss

LOG_LOSS = "neg_log_loss"
# The scores of predicted labels, and of probabilities, that need to be told the classes.
OF_LABELS = ("f1", "precision", "recall", "jaccard")
OF_PROBABILITIES = {
    "neg_brier_score": "brier_score_loss",
    "d2_brier_score": "d2_brier_score",  # which scikit-learn has from 1.8
    "d2_log_loss_score": "d2_log_loss_score",
}


class _Answered(LogisticRegression):
    """A fitted model that knows its logits for one `X`, offsets included."""

    answer: tuple[Any, np.ndarray]

    def _logits(self, X: Any, offset: Any) -> tuple[Predictor, np.ndarray]:
        if X is self.answer[0] and offset is None:
            return self.predictor_, self.answer[1].copy()
        return super()._logits(X, offset)


def _scorer(scoring: Any, task: Task) -> Any:
    """A named scorer is told the classes, as a fold may lack some, and which is the positive."""
    scorer = metrics.get_scorer(scoring or "accuracy")
    name = scoring if isinstance(scoring, str) else ""
    known: dict[str, Any] = {"labels": task.classes}
    positive = {"pos_label": task.classes[task.positive]} if task.binary else {}
    measure, _, average = name.partition("_")
    if measure in OF_LABELS:
        known |= {"average": average, "pos_label": None} if average else positive
        return metrics.make_scorer(getattr(metrics, f"{measure}_score"), **known)
    if name == "average_precision":
        method = "decision_function"
        return metrics.make_scorer(
            metrics.average_precision_score, response_method=method, **positive
        )
    if name == "top_k_accuracy":
        method = "decision_function"
        return metrics.make_scorer(metrics.top_k_accuracy_score, response_method=method, **known)
    if name in OF_PROBABILITIES:
        known |= positive if "brier" in name else {}
        return metrics.make_scorer(
            getattr(metrics, OF_PROBABILITIES[name]),
            response_method="predict_proba",
            greater_is_better=not name.startswith("neg"),
            **known,
        )
    return scorer


def scorer_for(scoring: Any, task: Task) -> Callable[..., float]:
    """`score(predictor, logits, X, y, arguments)`."""
    scorer = _scorer(scoring, task)

    def score(
        predictor: Predictor, logits: np.ndarray, X: Any, y: Any, arguments: dict, **params: Any
    ) -> float:
        model = _Answered(**params)
        model.predictor_, model.answer = predictor, (X, logits)
        return float(scorer(model, X, y, **arguments))

    return score


def fold_scorer(
    scoring: Any, X: Any, pipeline: Pipeline, held: Block, rows: np.ndarray, arguments: dict
) -> Judge:
    """The judge of the fold that holds out the marked `rows`. `arguments` are for all of `X`."""
    task = pipeline.recipe.task
    if scoring == LOG_LOSS:
        return lambda trial: by_log_loss(task, [held], trial._replace(fold=0))
    if held.cell_weights is not None:
        raise ValueError(f"scoring={scoring!r} cannot leave out unknown labels; {LOG_LOSS!r} can")
    X = _safe_indexing(indexable(X)[0], rows)
    arguments = {
        name: _safe_indexing(value, rows) if np.shape(value)[:1] == rows.shape else value
        for name, value in arguments.items()
    }
    if task.binary or task.softmax:
        problems = [(slice(None), task.classes[task.codes(held.targets)])]
    else:
        task = Task(np.arange(2))
        problems = [(slice(k, k + 1), y.astype(int)) for k, y in enumerate(dense(held.targets).T)]
    score = scorer_for(scoring, task)

    def judge(trial: Trial) -> np.ndarray:
        scores, point = [], {"C": trial.settings.C, "l1_ratio": trial.settings.l1_ratio}
        for lanes, y in problems:
            predictor = Predictor(trial.fit.coefficients[:, lanes], task, pipeline.featurizer)
            scores.append(score(predictor, trial.margins[:, lanes], X, y, arguments, **point))
        return np.array(scores)

    return judge
