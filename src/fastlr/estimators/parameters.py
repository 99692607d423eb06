"""The classifiers' parameters together: whether they suit the labels, and what they hold out."""

from math import inf
from typing import Any

from fastlr.labels.task import Task
from fastlr.solvers.select import SOLVERS
from fastlr.support import rules
from fastlr.support.errors import InputError, Option
from fastlr.training.folds import Holdout
from fastlr.training.thresholds import as_target

# With no `cv`: the folds for C="auto" or by time; those for a threshold, whose models must be more
# like the final one; and the share held out to estimate a single number, a scale or a score.
FOLDS_FOR_C, FOLDS_FOR_THRESHOLD, SHARE_FOR_ONE_NUMBER = 3, 5, 0.2
# Each asks for the same optimum, and so means "auto".
SKLEARN_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")

RULES = rules.RULES | {"solver": rules.one_of("auto", *SOLVERS, *SKLEARN_SOLVERS)}
RULES["alpha"] = lambda alpha: rules.is_real(alpha) and 0 <= alpha < inf, "a number, 0 or more"
RULES["alphas"] = (
    lambda alphas: rules.is_whole(alphas, 1) or rules.are_numbers(alphas, RULES["alpha"][0]),
    "a count, or a list of numbers that are 0 or more",
)


def check(parameters: dict[str, Any]) -> None:
    rules.check(parameters, RULES)


def check_task(model: Any, task: Task) -> None:
    """Refuse, before any work is done, the parameters that do not suit these labels."""
    if target := as_target(model.threshold):
        target.check(task)
    else:
        task.checked_threshold(model.threshold)
    if model.negative_rate not in (None, 1) and not task.thresholded:
        raise InputError(
            Option("negative_rate"),
            f" samples the rows with no positive label, and among {task.n_lanes} exclusive classes "
            "there are none; use ",
            Option("class_weight"),
            " or ",
            Option("sample_weight"),
        )
    if model.class_weight is not None and not task.exclusive:
        advice = " needs exclusive classes; for rare labels use "
        raise InputError(Option("class_weight"), advice, Option("threshold", "f1"))


def holdout(model: Any, grouped: bool, timed: bool, scored: bool) -> Holdout:
    """By the number in `cv`, or else the least that the other parameters need, if any."""
    if grouped and timed:
        raise InputError("folds go by ", Option("groups"), " or by ", Option("time"), ", not both")
    places: Any = "groups" if grouped else "times" if timed else None
    cv = model.cv
    if cv is None and (model.C == "auto" or timed):
        cv = FOLDS_FOR_C
    elif cv is None and model.threshold is not None and as_target(model.threshold):
        cv = FOLDS_FOR_THRESHOLD
    elif cv is None and (model.calibrate or scored):
        cv = SHARE_FOR_ONE_NUMBER
    return Holdout(cv=cv, default=model.cv is None, places=places)
