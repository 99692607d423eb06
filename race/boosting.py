"""TableClassifier beside gradient boosting, each with its defaults, on the public tables."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn import metrics

import fastlr
from asv_benchmarks.workloads import public

from . import tables
from .timing import measure

# set: the label column, and the columns that leak it
SETS = {
    "adult": ("income", []),
    "bank_marketing": ("y", ["duration"]),
    "avazu": ("click", []),
    "amazon_access": ("label", []),
    "telco_churn": ("label", []),
    "credit_default": ("label", []),
    "telescope": ("label", []),
    "attrition": ("label", []),
}
ALL_IDS = ("avazu", "amazon_access")
LEAST_AUC, MOST_LOG_LOSS = 0.858, 0.289
# peer: the most that fastlr's time may be of its, on the geometric mean
MOST_TIME = {"lightgbm": 3, "catboost": 0.1}


def _splits(name):
    """The training and the test rows as (X, y), with one set of levels for both."""
    label, leaks = SETS[name]
    parts = [public(name, split).to_pandas() for split in ("train", "test")]
    X = pd.concat(parts, ignore_index=True).drop(columns=leaks)
    y = pd.factorize(X.pop(label), sort=True)[0]
    for column in X if name in ALL_IDS else X.select_dtypes(exclude="number"):
        X[column] = X[column].fillna("").astype(str).astype("category")
    cut = len(parts[0])
    return (X[:cut], y[:cut]), (X[cut:], y[cut:])


def _fit(side, name):
    (X, y), _ = _splits(name)
    if side == "lightgbm":
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(verbose=-1)
    elif side == "catboost":
        from catboost import CatBoostClassifier

        categories = list(X.select_dtypes("category"))
        model = CatBoostClassifier(cat_features=categories, verbose=0, allow_writing_files=False)
    else:
        model = fastlr.TableClassifier()
    return partial(model.fit, X, y)


def _scores(name, model):
    _, (X, y) = _splits(name)
    chances = model.predict_proba(X)[:, 1]
    return metrics.roc_auc_score(y, chances), metrics.log_loss(y, chances)


def _cell(seconds, auc, loss):
    return f"{auc:.3f}, {loss:.3f}, {tables.seconds(seconds)}"


def _rows(sides):
    results = []
    for name in SETS:
        _splits(name)  # where there is no data, this says so
        runs = (
            measure(
                partial(_fit, side, name),
                partial(_scores, name),
                repeats=1 if side == "catboost" else 2,
            )
            for side in sides
        )
        results.append([(seconds, *scores) for seconds, scores in runs])
        yield name, *(_cell(*run) for run in results[-1])
    times = np.exp(np.log(results)[..., 0].mean(axis=0))
    aucs, losses = np.mean(results, axis=0).T[1:]
    yield "mean (of times, geometric)", *map(_cell, times, aucs, losses)
    accurate = aucs[0] >= LEAST_AUC and losses[0] <= MOST_LOG_LOSS
    ratios = (
        tables.target(
            f"{times[0] / theirs:.2f} of its time, at most {MOST_TIME[side]}",
            times[0] <= MOST_TIME[side] * theirs,
        )
        for side, theirs in zip(sides[1:], times[1:], strict=True)
    )
    yield "target", tables.target(f"{LEAST_AUC}, {MOST_LOG_LOSS}", accurate), *ratios


def boosting():
    """Tables' test AUC, log loss and fit time, beside LightGBM and CatBoost where installed."""
    sides = ["fastlr", *filter(find_spec, MOST_TIME)]
    tables.show(("set", *sides), _rows(sides))
