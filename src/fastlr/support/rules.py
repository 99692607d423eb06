"""What a parameter may be: one set of rules for every estimator, local or on Spark.

scikit-learn's own checks are private, and take longer than a small fit does.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastlr.support.errors import InputError, Option

Rule = tuple[Callable[[Any], Any], str]  # the test, and what it wants in words
WHOLE, REAL = (int, np.integer), (int, float, np.integer, np.floating)


def is_real(value: Any) -> bool:
    return isinstance(value, REAL)


def is_whole(value: Any, least: int = 0, most: float = np.inf) -> bool:
    return isinstance(value, WHOLE) and not isinstance(value, bool) and bool(least <= value <= most)


def whole(least: int, most: float = np.inf, optional: bool = False) -> Rule:
    span = f", {least} or more" if most == np.inf else f" from {least} to {most:,}"
    return lambda v: (optional and v is None) or is_whole(v, least, most), f"a whole number{span}"


def one_of(*names: str | None) -> Rule:
    spelt = ", ".join("None" if name is None else f'"{name}"' for name in names)
    return lambda v: (v is None or isinstance(v, str)) and v in names, f"one of {spelt}"


def are_numbers(values: Any, valid: Callable[[Any], bool]) -> bool:
    listed = np.ndim(values) == 1 and np.size(values) > 0
    return listed and all(is_real(value) and valid(value) for value in values)


def _is_cv(cv: Any) -> bool:
    if is_real(cv):
        return bool(cv >= 2 if isinstance(cv, WHOLE) else 0 < cv < 1)
    return cv is None or (not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)))


FLAG: Rule = lambda v: isinstance(v, (bool, np.bool_)), "True or False"
SHARE: Rule = lambda v: v is None or (is_real(v) and 0 <= v <= 1), "from 0 to 1"
RULES: dict[str, Rule] = {
    "C": (
        lambda v: v > 0 if is_real(v) else isinstance(v, str) and v == "auto",
        'above 0, inf for no penalty, or "auto"',
    ),
    "Cs": (
        lambda v: is_whole(v, 1) or are_numbers(v, lambda C: C > 0),
        "a count, or a list of positive numbers",
    ),
    "l1_ratio": SHARE,
    "l1_ratios": (
        lambda v: v is None or are_numbers(v, lambda ratio: 0 <= ratio <= 1),
        "a list of numbers from 0 to 1",
    ),
    "penalty": one_of("deprecated", "l1", "l2", "elasticnet", None),
    "tol": (lambda v: is_real(v) and 0 <= v < np.inf, "a number, 0 or more"),
    "max_iter": whole(0, optional=True),
    "multi_class": one_of("auto", "multinomial", "ovr"),
    "class_weight": (
        lambda v: v is None or isinstance(v, dict) or (isinstance(v, str) and v == "balanced"),
        'None, "balanced" or a dict from class to weight',
    ),
    "bounds": (
        lambda v: v is None or (isinstance(v, (tuple, list, np.ndarray)) and len(v) == 2),
        "(lower, upper), each None, a number or one for each column",
    ),
    "negative_rate": (lambda v: v is None or (is_real(v) and 0 < v <= 1), "above 0 and at most 1"),
    "cv": (_is_cv, "2 or more folds, a share to hold out, a splitter, or (train, test) pairs"),
    "random_state": (
        lambda v: v is None or isinstance(v, np.random.RandomState) or is_whole(v),
        "a seed of 0 or more, or a RandomState",
    ),
    "n_jobs": (lambda v: v is None or (isinstance(v, WHOLE) and v), "None or a number of threads"),
    "intercept_scaling": (lambda v: is_real(v) and v > 0, "a positive number"),
    "use_legacy_attributes": (lambda v: v is False, "False, for scikit-learn's newer layout"),
    "verbose": (lambda v: FLAG[0](v) or is_whole(v), "0 or more"),
    **dict.fromkeys(("fit_intercept", "dual", "warm_start", "calibrate", "refit"), FLAG),
    "at_least_one": FLAG,
}


def check(parameters: Mapping[str, Any], rules: Mapping[str, Rule] = RULES) -> None:
    """Raise ValueError for the first that breaks its rule. Others are checked in use."""
    for name, value in parameters.items():
        if (rule := rules.get(name)) and not rule[0](value):
            raise InputError(Option(name), f" must be {rule[1]}, not {value!r}")
