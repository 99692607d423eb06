"""The rows whose labels are likeliest to be wrong, by models that never saw them."""

from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone

from fastlr.cells.arrow import from_numpy, lists
from fastlr.data.block import Block
from fastlr.estimators.base import Classifier, Data
from fastlr.labels.classes import dense
from fastlr.metrics.outcomes import Outcomes
from fastlr.support.rules import is_whole
from fastlr.training.folds import Holdout, split
from fastlr.training.pipeline import Pipeline
from fastlr.training.splits import Listed

# More would judge each row by a slightly better model, and take longer in proportion.
FOLDS = 5


def audit(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
) -> pa.Table:
    """Rank the rows by how likely their labels are to be wrong, the most doubtful first.

    Each row is judged by a model like `estimator` that was fitted without it, its copies or the
    rest of its group. There are five folds, unless the estimator's `cv` is another number of them.
    The estimator itself is left as it is.

    Returns
    -------
    pyarrow.Table
        `row` counts from 0, and `label` is the one given. `suggested` is the likeliest, which
        further down is the same. `probability` is the model's that the label is wrong. With
        several labels to a row, `label` and `suggested` are lists, and `probability` is that of
        the most doubtful label, given or missing. Rows with no weight are left out.
    """
    if not isinstance(estimator, Classifier):
        raise TypeError(f"audit takes one of fastlr's classifiers, not {estimator!r}")
    model = clone(estimator)
    return audit_data(model, model._data(X, y, sample_weight), groups)


def audit_data(model: Classifier, data: Data, groups: Any) -> pa.Table:
    task, block = data.task, data.design.block
    rows, logits = _out_of_fold(model, data, groups)
    known = None if block.cell_weights is None else block.cell_weights[rows]
    outcomes = Outcomes(task, logits, dense(block.targets)[rows], block.row_weights[rows], known)
    losses = (
        outcomes.row_losses() if task.exclusive else outcomes.shared(outcomes.losses()).max(axis=1)
    )
    order, names = np.argsort(-losses, kind="stable"), from_numpy(task.classes)

    def named(choices: np.ndarray) -> pa.Array:
        if task.exclusive:
            return names.take(from_numpy(choices[order]))
        return lists(
            names.take(from_numpy(choices[order].nonzero()[1])), choices[order].sum(axis=1)
        )

    given = task.codes(outcomes.targets) if task.exclusive else outcomes.targets == 1
    return pa.table(
        {
            "row": from_numpy(rows[order]),
            "label": named(given),
            "suggested": named(task.choices(logits, task.checked_threshold(None))),
            "probability": from_numpy(-np.expm1(-losses[order])),
        }
    )


def _out_of_fold(model: Classifier, data: Data, groups: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rows that were held out, and their logits."""
    task, recipe = data.task, model._recipe(data.task)
    cv = model.cv if is_whole(model.cv, 2) else FOLDS
    holdout = Holdout(cv=cv, default=True, places=None if groups is None else "groups")
    rows = model._placed(data, groups)
    design, splits = split(holdout, rows, task, data.featurizer, recipe.settings.seed)
    placed, pipeline = (
        design.gathered(Block.without_columns),
        (recipe.pipeline or Pipeline)(recipe, data.featurizer, rows),
    )
    folds, helds = [], []
    for each in splits:
        listed = Listed(*each.counts(placed))
        for fold in pipeline.folds(Holdout(splits=[listed])):
            folds.append(fold)
            helds.append(np.flatnonzero(listed.held))
    if not folds:
        raise ValueError("there are too few rows to hold any out")
    margins = pipeline.best(pipeline.tuned(folds)).margins
    calibration = pipeline.calibration(folds, margins)
    # A row that stands for several may have been held out by more than one fold.
    found, firsts = np.unique(np.concatenate(helds), return_index=True)
    weighed = placed.row_weights[found] > 0
    return found[weighed], calibration.logits(np.concatenate(margins)[firsts[weighed]])
