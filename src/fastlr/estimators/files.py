"""`fit_files`, and the steps that it shares with `fastlr train --memory`."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from fastlr.data.block import Block
from fastlr.disk.budget import Budget, parse_size, resident, threads_within
from fastlr.disk.census import take_census
from fastlr.disk.design import DiskDesign
from fastlr.disk.folds import shuffled_places
from fastlr.disk.packing import Packer, fit_featurizer
from fastlr.disk.scratch import Scratch
from fastlr.disk.training import Training
from fastlr.estimators import parameters
from fastlr.estimators.base import recipe_for
from fastlr.estimators.logistic import LogisticRegression
from fastlr.estimators.table_classifier import TableClassifier
from fastlr.estimators.text_classifier import TextClassifier
from fastlr.features.table import TableOptions
from fastlr.features.text.counts import copy_keys
from fastlr.readers.header import LABEL_NAMES, column, find_labels, lone_column, named
from fastlr.readers.labelling import classes_of
from fastlr.readers.rows import Columns, Rows, check_alike
from fastlr.readers.source import Path, Source
from fastlr.training.periods import moments

INPUTS = {TextClassifier: "text", TableClassifier: "table", LogisticRegression: "matrix"}


def fit_files(
    estimator: Any,
    paths: Path | Iterable[Path],
    *,
    memory: str | int,
    label: str | Sequence[str] = (),
    text: str | None = None,
    weight: str | None = None,
    label_separator: str | None = None,
    validation: Path | Iterable[Path] | None = None,
    scratch: Path | None = None,
    **options: Any,
) -> Any:
    """Fit an estimator to files that may be larger than memory, and return it.

    Parameters
    ----------
    estimator : TextClassifier, TableClassifier or LogisticRegression
        The last takes LIBSVM files, or columns that are all numbers.
    paths : path or list of paths
        Files of any format that `fastlr.read` takes, and `options` are its options.
    memory : str or int
        The most that a process which does nothing else will take, such as "4G", or in bytes.
    label : str or list of str, default="label"
        One column of classes, or several of 0 and 1.
    text : str, default=None
        A `TextClassifier`'s column, if there is more than one that it could be.
    weight : str, default=None
        A column of row weights.
    label_separator : str, default=None
        Each label cell is a list, such as `a|b`, to be split at this.
    validation : path or list of paths, default=None
        Rows that are used in place of `cv`, and never trained on.
    scratch : path, default=None
        The folder for the packed rows; None is the system's temporary one.
    """
    input = next((name for kind, name in INPUTS.items() if isinstance(estimator, kind)), None)
    if input is None:
        raise TypeError(
            "fit_files takes a TextClassifier(), TableClassifier() or LogisticRegression(), "
            f"not {estimator!r}"
        )
    if text is not None and input != "text":
        raise ValueError("text= is for a TextClassifier; a TableClassifier has its own")
    size, labels = parse_size(memory), [label] if isinstance(label, str) else list(label)
    expect = [*(labels or LABEL_NAMES), *filter(None, [text])]
    options |= {"expect": expect, "n_jobs": threads_within(size, estimator.n_jobs)}
    source, valid = Source(paths, **options), validation and Source(validation, **options)
    columns = _columns(estimator, input, source, labels, text, weight)
    columns = replace(columns, separators=re.escape(label_separator or ""))
    fit_source(estimator, source, columns, size, scratch, valid or None)
    estimator.predictor_ = columns.recorded_in(estimator.predictor_)
    return estimator


def _columns(
    estimator: Any, input: str, source: Source, labels: list, text: str | None, weight: str | None
) -> Columns:
    labels = find_labels(source, labels, [text] if text else [])
    weight = weight and column(source, weight)
    if source.format == "libsvm" and input != "matrix":
        raise ValueError(f"{source.name} is a LIBSVM matrix, which needs a LogisticRegression")
    features = [name for name in source.columns if name not in {*labels, weight}]
    if input == "table":
        options = TableOptions.of(estimator)
        names = [name for name in (*options.text, *options.categorical) if isinstance(name, str)]
        kinds = dict.fromkeys(named(source, names) if source.format != "parquet" else (), "string")
    elif input == "text":
        features = [column(source, text or lone_column(features) or "text")]
        kinds = {features[0]: "string"}
    else:
        kinds = dict.fromkeys(features, "number")
    return Columns(input, features, kinds, labels, weight=weight)


def fit_source(
    model: Any,
    source: Source,
    columns: Columns,
    memory: int,
    folder: str | os.PathLike[str] | None,
    valid: Source | None = None,
    positive: str | None = None,
    time: str | None = None,
) -> None:
    """Fit `model` within `memory` bytes. Folds go by the carried column `time`, if there is one."""
    parameters.check(vars(model))
    if not (model.cv is None or parameters.is_real(model.cv)):
        raise ValueError("from files, cv= is a number of folds or a share to hold out")
    if valid:
        check_alike(source, valid)
    started = perf_counter()
    with Scratch(folder, threads_within(memory, model.n_jobs)) as scratch:
        y, columns = take_census(source, columns)
        classes, kind = classes_of(y, positive, model.multi_class)
        # Only now have the readers taken their share of any limit on the address space.
        budget = Budget.of(memory, model.n_jobs)
        featurizer, budget = _featurizer(model, source, columns, classes, kind, budget)
        packer = Packer(featurizer, classes, kind, budget.n_jobs)
        blocks = packer.blocks(source, columns)
        packed = DiskDesign.write(scratch, _placed(model, packer, blocks, time, not valid))
        if columns.input == "text":
            featurizer.options.check_yield(packed.shape.nnz)
        packed_bytes, held = scratch.size, None
        if valid:
            typed = replace(columns, kinds=getattr(featurizer, "kinds", columns.kinds))
            held = DiskDesign.write(scratch, ((b, None) for b, _ in packer.blocks(valid, typed)))
        ready = perf_counter()
        Training(model, packed, classes, kind, featurizer, budget).fit(held, timed=bool(time))
    names = columns.features if columns.input == "matrix" else []
    model.predictor_ = replace(
        model.predictor_, first_index=columns.first_index, feature_names=names or None
    )
    model.disk_ = {
        "rows": packed.shape.n_rows,
        "packed_bytes": packed_bytes,
        "passes": len(packed.passes),
        "pack_seconds": ready - started,
        "fit_seconds": perf_counter() - ready,
    }


def _featurizer(
    model: Any, source: Source, columns: Columns, classes: np.ndarray, kind: str, budget: Budget
) -> tuple[Any, Budget]:
    """The fitted featuriser or None, and what it and the coefficients leave of the budget."""
    lanes, before = 1 if kind == "binary" else len(classes), resident()
    parameters.check_task(model, kind, lanes)
    featurizer = fit_featurizer(model, source, columns, classes, budget)
    budget = budget.less(resident() - before - budget.for_batches)
    n_columns = featurizer.n_features if featurizer else columns.n_columns or len(columns.features)
    folds = max(1, int(parameters.wanted_cv(model) or 0))
    return featurizer, budget.for_fit(n_columns, lanes, kind == "softmax", folds)


def _placed(
    model: Any, packer: Packer, blocks: Iterable[tuple[Block, Rows]], time: str | None, folds: bool
) -> Iterator[tuple[Block, np.ndarray | None]]:
    """Each block with its rows' places, if there are to be folds."""
    seed = recipe_for(model, packer.classes, packer.kind, None).settings.seed
    random = np.random.default_rng(seed)
    for block, rows in blocks:
        if time:
            yield block, moments(rows, time).astype(np.float64)
        elif folds and parameters.wanted_cv(model):
            copies = copy_keys(block.matrix) if isinstance(model, TextClassifier) else None
            yield block, shuffled_places(block, packer.kind, copies, seed, random)
        else:
            yield block, None
