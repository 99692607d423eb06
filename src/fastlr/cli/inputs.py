"""Opening the files and the model that the options name, and matching their columns."""

import re
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastlr.cells.names import find_column, folded, matching_columns
from fastlr.predictor import Predictor
from fastlr.readers import Source
from fastlr.readers.header import (
    LABEL_NAMES,
    column,
    find_labels,
    lone_column,
    named,
    trials_columns,
)
from fastlr.readers.labelling import separators_for
from fastlr.readers.rows import Columns

# What people call a column of text. Any other first line of a lone column may be one of the texts.
_WORDS = "text review comment content message sentence body title description feedback tweet"
TEXT_NAMES = [
    f"{word}{plural}{ending}"
    for word in _WORDS.split()
    for plural in ("", "s")
    for ending in ("", " text", " body")
] + ["评论", "评价", "文本", "内容", "评论内容", "评价内容"]


def open_source(
    paths: Sequence[str], args: Namespace, expect: Sequence[str], **more: Any
) -> Source:
    return Source(
        paths,
        format=args.format,
        encoding=args.encoding,
        header=args.header,
        separator=args.separator,
        quotes=args.quotes,
        decimal=args.decimal,
        dayfirst=args.dayfirst,
        zero_based=args.zero_based,
        expect=[part for name in expect for part in (name, *name.split(","))],
        n_jobs=args.threads,
        **more,
    )


def load_model(args: Namespace) -> Predictor:
    predictor = Predictor.load(args.model)
    if args.text and predictor.input != "text":
        raise ValueError(
            f"--text is for a model of text, and {args.model} takes a {predictor.input}"
        )
    if args.fallback is not None:
        predictor = predictor.with_answers(fallback=args.fallback)
    if args.at_least_one:
        predictor = predictor.with_answers(at_least_one=True)
    return predictor if args.threshold is None else predictor.with_threshold(args.threshold)


def for_model(
    predictor: Predictor, args: Namespace, keep: Sequence[str] = (), labelled: bool = False
) -> tuple[Source, Columns]:
    """The files in `args.data`, and the columns of them that a model needs."""
    kinds = _kinds(predictor, args.text)
    labels = (args.label or _trained_labels(predictor)) if labelled else []
    expect = [*kinds, *keep, *labels, *(LABEL_NAMES if labelled else ())] if kinds else []
    if predictor.input == "text" and not predictor.reading.get("header", True):
        expect += TEXT_NAMES  # which show that this file has a header after all
    trained = predictor.reading | {"columns": predictor.featurizer.spellings}
    source = open_source(args.data, args, expect, predicting=True, trained=trained)
    columns = Columns(input=predictor.input, n_columns=predictor.n_features)
    if labelled:
        columns = _with_labels(columns, source, predictor, args)
    columns = replace(columns, carried=dict.fromkeys(named(source, keep), source.as_written))

    if source.format == "libsvm" and predictor.input == "matrix":
        return source, replace(columns, first_index=predictor.first_index)
    taken = [
        *columns.labels,
        *columns.trials,
        columns.weight,
        *(predictor.label_columns or LABEL_NAMES),
    ]
    others = [name for name in source.columns if name not in taken]
    if predictor.input == "text" and not args.text:
        kinds = {_text_column(source, next(iter(kinds)), others, args.header): "string"}
    elif not kinds:
        kinds = dict.fromkeys(_positional(source, predictor.n_features, others, columns), "number")
    for name in kinds:
        column(source, name)
    return source, replace(columns, features=list(kinds), kinds=kinds)


def _kinds(predictor: Predictor, text: str | None) -> dict[str, str]:
    if predictor.input == "text":
        return {text or predictor.text_column or "text": "string"}
    return predictor.featurizer.kinds


def _trained_labels(predictor: Predictor) -> list[str]:
    task = predictor.task
    by_name = not (task.exclusive or task.lists) and predictor.classes.dtype.kind in "OU"
    return predictor.label_columns or (predictor.classes.tolist() if by_name else [])


def _with_labels(
    columns: Columns, source: Source, predictor: Predictor, args: Namespace
) -> Columns:
    trained = _trained_labels(predictor)
    usable = any(matching_columns(name, source.columns) for name in trained)
    numbered_columns = any(re.fullmatch(r"column\d+", name) for name in trained)
    given = args.label or (trained if usable or numbered_columns else [])
    text = list(_kinds(predictor, args.text)) if predictor.input == "text" else []
    separators = "" if predictor.task.exclusive else separators_for(predictor.classes)
    labels = find_labels(source, given, text)
    return replace(
        columns,
        labels=labels,
        trials=trials_columns(source, args.trials, labels),
        separators=re.escape(args.label_separator or "") or separators,
        weight=args.weight and column(source, args.weight),
    )


def _text_column(source: Source, trained: str, others: list[str], headed: bool | None) -> str:
    """The column that the model was trained on or, failing that, the only one that there is."""
    if source.format in ("text", "fasttext", "folder"):
        return "text"
    if matching_columns(trained, source.columns):
        return trained
    lone = lone_column(others)
    if lone is None or not (headed or _is_heading(lone, source)):
        try:
            return find_column(trained, source.columns, source.name)
        except ValueError as error:
            advice = "Name the text's column with --text; with no header, pass --no-header"
            raise ValueError(f"{error}. {advice}") from None
    if lone != "text" and not re.fullmatch(r"column\d+", lone):
        warnings.warn(f'reading the text from the column headed "{lone}"', stacklevel=2)
    return lone


def _is_heading(name: str, source: Source) -> bool:
    """Whether a column's name is surely one, and not a first row that would get no answer."""
    keyed = source.format in ("parquet", "jsonl") or re.fullmatch(r"column\d+", name)
    beside_a_heading = any(not other.startswith("column") for other in {*source.columns} - {name})
    return bool(keyed or beside_a_heading or folded(name) in TEXT_NAMES)


def _positional(source: Source, n_features: int, others: list[str], columns: Columns) -> list[str]:
    """The columns for a model of a matrix that had no names."""
    for names in (others, [name for name in others if name not in columns.carried]):
        if len(names) == n_features and source.format != "text":
            return names
    raise ValueError(
        f"the model takes a LIBSVM file or {n_features:,} columns of numbers, but {source.name} "
        f"reads as {source.format} with {len(others):,}; if it is LIBSVM, pass --format libsvm"
    )
