"""What each parameter of the classifiers may be, and the held-out rows that they call for.

scikit-learn's own checks are private, and take longer than a small fit does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlr.labels.task import Task
from fastlr.solvers.select import SOLVERS
from fastlr.support.errors import InputError, Option
from fastlr.training.folds import Holdout
from fastlr.training.thresholds import as_target

# With no `cv`: the folds for C="auto" or by time; those for a threshold, whose models must be more
# like the final one; and the share held out to estimate a single number, a scale or a score.
FOLDS_FOR_C, FOLDS_FOR_THRESHOLD, SHARE_FOR_ONE_NUMBER = 3, 5, 0.2
# Each asks for the same optimum, and so means "auto".
SKLEARN_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")

Rule = tuple[Callable[[Any], Any], str]

_WHOLE = (int, np.integer)
_REAL = (int, float, np.integer, np.floating)


def is_real(value: Any) -> bool:
    return isinstance(value, _REAL)


def _one_of(*names: str | None) -> Rule:
    spelt = ", ".join("None" if name is None else f'"{name}"' for name in names)
    return lambda v: (v is None or isinstance(v, str)) and v in names, f"one of {spelt}"


def _are_numbers(values: Any, valid: Callable[[Any], bool]) -> bool:
    listed = np.ndim(values) == 1 and np.size(values) > 0
    return listed and all(is_real(value) and valid(value) for value in values)


def _is_cv(cv: Any) -> bool:
    if is_real(cv):
        return bool(cv >= 2 if isinstance(cv, _WHOLE) else 0 < cv < 1)
    return cv is None or (not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)))


_FLAG: Rule = lambda v: isinstance(v, (bool, np.bool_)), "True or False"
RULES: dict[str, Rule] = {
    "C": (
        lambda v: v > 0 if isinstance(v, _REAL) else isinstance(v, str) and v == "auto",
        'a positive number, inf for no penalty, or "auto"',
    ),
    "Cs": (
        lambda v: v >= 1 if isinstance(v, _WHOLE) else _are_numbers(v, lambda C: C > 0),
        "a count, or a list of positive numbers",
    ),
    "l1_ratio": (lambda v: v is None or (isinstance(v, _REAL) and 0 <= v <= 1), "from 0 to 1"),
    "l1_ratios": (
        lambda v: v is None or _are_numbers(v, lambda ratio: 0 <= ratio <= 1),
        "a list of numbers from 0 to 1",
    ),
    "penalty": _one_of("deprecated", "l1", "l2", "elasticnet", None),
    "tol": (lambda v: isinstance(v, _REAL) and 0 <= v < np.inf, "a number, 0 or more"),
    "max_iter": (lambda v: v is None or (isinstance(v, _WHOLE) and v >= 0), "None or a count"),
    "solver": _one_of("auto", *SOLVERS, *SKLEARN_SOLVERS),
    "multi_class": _one_of("auto", "multinomial", "ovr"),
    "class_weight": (
        lambda v: v is None or isinstance(v, dict) or (isinstance(v, str) and v == "balanced"),
        'None, "balanced" or a dict from class to weight',
    ),
    "bounds": (
        lambda v: v is None or (isinstance(v, (tuple, list, np.ndarray)) and len(v) == 2),
        "(lower, upper), each None, a number or one for each column",
    ),
    "negative_rate": (
        lambda v: v is None or (isinstance(v, _REAL) and 0 < v <= 1),
        "a share above 0 and at most 1",
    ),
    "cv": (_is_cv, "2 or more folds, a share to hold out, a splitter, or (train, test) pairs"),
    "random_state": (
        lambda v: v is None or isinstance(v, np.random.RandomState) or _is_count(v),
        "None, a seed of 0 or more, or a RandomState",
    ),
    "n_jobs": (lambda v: v is None or (isinstance(v, _WHOLE) and v), "None or a number of threads"),
    "intercept_scaling": (lambda v: isinstance(v, _REAL) and v > 0, "a positive number"),
    "use_legacy_attributes": (lambda v: v is False, "False, for scikit-learn's newer layout"),
    "verbose": (lambda v: isinstance(v, np.bool_) or _is_count(v), "0 or more"),
    **dict.fromkeys(("fit_intercept", "dual", "warm_start", "calibrate", "refit"), _FLAG),
}


def _is_count(value: Any) -> bool:
    return isinstance(value, _WHOLE) and bool(value >= 0)


def check(parameters: dict[str, Any]) -> None:
    """Raise ValueError for the first that breaks its rule. Others are checked in use."""
    for name, value in parameters.items():
        rule = RULES.get(name)
        if rule and not rule[0](value):
            raise InputError(Option(name), f" must be {rule[1]}, not {value!r}")


def check_task(model: Any, task: Task) -> None:
    """Refuse, before any work is done, the parameters that do not suit these labels."""
    if model.threshold is not None:
        task.checked_threshold(0.5 if as_target(model.threshold) else model.threshold)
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
