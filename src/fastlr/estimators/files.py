"""The one road from files to a model, for `fit_files` and `fastlr train` alike."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from fastlr.disk.budget import Budget, parse_size, resident, threads_within
from fastlr.disk.needs import refuse_if_too_large
from fastlr.disk.packing import Packer, featurizer_batches
from fastlr.disk.scratch import Scratch
from fastlr.estimators import parameters
from fastlr.estimators.base import Classifier, Data
from fastlr.estimators.logistic_cv import LogisticRegressionCV
from fastlr.features.featurizer import Featurizer
from fastlr.features.identity import Identity
from fastlr.features.table.options import ROLE_OPTIONS, TableOptions
from fastlr.labels.task import Task
from fastlr.readers.header import LABEL_NAMES, choose_columns
from fastlr.readers.labelling import Census, Unseen
from fastlr.readers.rows import Columns, Rows, check_alike
from fastlr.readers.source import Path, Source
from fastlr.support.errors import InputError, Option
from fastlr.support.rules import is_real
from fastlr.training.folds import Holdout
from fastlr.training.pipeline import train


def fit_files(
    estimator: Any,
    paths: Path | Iterable[Path],
    *,
    memory: str | int | None = None,
    label: str | Sequence[str] = (),
    text: str | None = None,
    trials: str | Sequence[str] = (),
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    label_separator: str | None = None,
    validation: Path | Iterable[Path] | None = None,
    scratch: Path | None = None,
    **options: Any,
) -> Any:
    """Fit an estimator to files, which may be larger than memory, and return it.

    Parameters
    ----------
    estimator : TextClassifier, TableClassifier or LogisticRegression
        The last takes LIBSVM files, or columns that are all numbers.
    paths : path or list of paths
        Files of any format that `fastlr.read` takes, and `options` are its options.
    memory : str or int, default=None
        Train from disk, so that a process which does nothing else takes at most this much, such as
        "4G", or in bytes. None reads all the rows into memory.
    label : str or list of str, default="label"
        One column of classes, or several of 0 and 1.
    text : str, default=None
        A `TextClassifier`'s column, if there is more than one that it could be.
    trials : str or list of str, default=()
        A column of trials, or one for each label. The labels then count the successes among them.
    weight : str, default=None
        A column of row weights.
    group, time : str, default=None
        A column for the `groups` or the `time` of `fit`. In a table it is a feature too.
    label_separator : str, default=None
        Each label cell is a list, such as `a|b`, to be split at this.
    validation : path or list of paths, default=None
        Rows that are used in place of `cv`, and never trained on.
    scratch : path, default=None
        The folder for the packed rows; None is the system's temporary one.
    """
    if not isinstance(estimator, Classifier) or isinstance(estimator, LogisticRegressionCV):
        raise TypeError(
            "fit_files takes a TextClassifier(), TableClassifier() or LogisticRegression(), "
            f"not {estimator!r}"
        )
    input, n_jobs = estimator._takes, estimator.n_jobs
    if text is not None and input != "text":
        raise ValueError("text= is for a TextClassifier; a TableClassifier has its own")
    size, labels = None, [label] if isinstance(label, str) else list(label)
    if memory is not None:
        n_jobs = threads_within(size := parse_size(memory), n_jobs)
    roles: dict[str, Any] = {"text": [text] if text else []}
    if input == "table":
        given = TableOptions.of(estimator)
        for option in ROLE_OPTIONS.keys() - {"drop"}:
            roles[option] = [name for name in getattr(given, option) if isinstance(name, str)]
    options |= {"expect": [*(labels or LABEL_NAMES), *chain(*roles.values())], "n_jobs": n_jobs}
    source = Source(paths, **options)
    columns = choose_columns(
        source,
        input,
        label=labels,
        trials=[trials] if isinstance(trials, str) else list(trials or ()),
        weight=weight,
        group=group,
        time=time,
        label_separator=label_separator,
        **roles,
    )
    valid = Source(validation, **options) if validation else None
    fit_source(estimator, source, columns, valid=valid, memory=size, scratch=scratch)
    return estimator


def fit_source(
    model: Classifier,
    source: Source,
    columns: Columns,
    *,
    valid: Source | None,
    memory: int | None,
    scratch: Path | None,
    scored: bool = False,
) -> int:
    """Fit `model`, and return the number of rows. With `scored`, some are always held out."""
    model._check()
    if valid:
        check_alike(source, valid)
    if memory is not None:
        with Scratch(scratch, threads_within(memory, model.n_jobs)) as files:
            columns, n_rows = _from_disk(model, source, columns, valid, scored, memory, files)
    elif scratch is None:
        columns, n_rows = _in_memory(model, source, columns, valid, scored)
    else:
        advice = " is the folder for ", Option("memory", ...), "; give that too"
        raise InputError(Option("scratch", ...), *advice)
    predictor, named = model.predictor_, columns.input == "matrix" and columns.features
    model.predictor_ = replace(
        predictor,
        featurizer=Identity(len(named), named) if named else predictor.featurizer,
        text_column=columns.features[0] if columns.input == "text" else None,
        label_columns=columns.labels if columns.features else None,
        first_index=columns.first_index,
        reading=source.reading,
    )
    return n_rows


def _task(model: Classifier, source: Source, census: Census) -> Task:
    task = census.task(model.multi_class)
    # LIBSVM's labels are numbers, so +1 is the yes even where the estimator would go by spelling.
    return model._suited(task.with_positive(None) if source.format == "libsvm" else task)


def _for_validation(columns: Columns, featurizer: Featurizer) -> Columns:
    """Cells are typed as in training: a small file alone might suggest other types."""
    kinds = featurizer.kinds or columns.kinds
    return replace(columns, features=list(kinds), kinds=kinds, group=None, time=None)


def read_whole(model: Classifier, source: Source, columns: Columns) -> tuple[Rows, Data]:
    """All the labelled rows, as they were read and as the model's features."""
    refuse_if_too_large(source, columns, model.__dict__)
    (rows,), census = columns.batches(source, whole=True), Census(source.name)
    census.add(rows.y, rows.present)
    census.report_unlabelled()
    task = _task(model, source, census)
    return rows, model._featurized(rows.data, task, task.encode(rows.y), rows.weights, None)


def _in_memory(
    model: Classifier, source: Source, columns: Columns, valid: Source | None, scored: bool
) -> tuple[Columns, int]:
    rows, data = read_whole(model, source, columns)
    columns, validation, unseen = columns.numbered_as(rows), None, Unseen(data.task)
    if valid:
        (held,) = _for_validation(columns, data.featurizer).labelled(
            valid.following(source, data.featurizer.spellings), unseen, whole=True
        )
        validation = held.data, held.y, held.weights
    groups = None if rows.groups is None else np.asarray(rows.groups)
    model._fit(data, groups=groups, time=rows.times, validation=validation, scored=scored)
    model.validation_ = unseen.counted_in(model.validation_)
    return columns, len(rows.y)


def _from_disk(
    model: Classifier,
    source: Source,
    columns: Columns,
    valid: Source | None,
    scored: bool,
    memory: int,
    scratch: Scratch,
) -> tuple[Columns, int]:
    if not (model.cv is None or is_real(model.cv)):
        raise ValueError("from disk, cv= is a number of folds or a share to hold out")
    started, (census, columns) = perf_counter(), columns.census(source)
    task = _task(model, source, census)
    holdout = parameters.holdout(model, bool(columns.group), bool(columns.time), scored)
    holdout = replace(holdout, counted=bool(columns.trials))
    # Only now have the readers taken their share of any limit on the address space.
    budget, before = Budget.of(memory, model.n_jobs), resident()
    batches = featurizer_batches(source, columns, task, budget)
    featurizer = model._fit_featurizer(batches, budget.n_jobs)
    budget = budget.less(resident() - before - budget.for_batches)
    budget = budget.for_fit(featurizer.n_features, task, folds=max(1, int(holdout.cv or 0)))

    packer, unseen = Packer(featurizer, task, budget, scratch), Unseen(task)
    design, packed_bytes = packer.design(source, columns, Unseen(task)), scratch.size
    if valid:
        valid = valid.following(source, featurizer.spellings)
        held = packer.design(valid, _for_validation(columns, featurizer), unseen)
        holdout = Holdout(validation=held)
    ready, recipe = perf_counter(), model._recipe(task)
    model._adopt(train(recipe, featurizer, holdout, design), recipe.settings)
    model.validation_ = unseen.counted_in(model.validation_)
    n_rows = census.n_labelled if columns.trials else design.shape.n_rows
    model.__dict__["disk_"] = {
        "rows": n_rows,
        "packed_bytes": packed_bytes,
        "passes": scratch.passes,
        "pack_seconds": ready - started,
        "fit_seconds": perf_counter() - ready,
    }
    return columns, n_rows
