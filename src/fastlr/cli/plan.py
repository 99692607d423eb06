"""What to train: the columns, the estimator and its parameters. Nothing here reads a whole file."""

import re
from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import fastlr
from fastlr.cells.names import id_names, matching_columns
from fastlr.cli.inputs import open_source
from fastlr.features.table.roles import is_row_id
from fastlr.readers import Source
from fastlr.readers.header import LABEL_NAMES, column, find_labels, lone_column, named
from fastlr.readers.rows import Columns

ESTIMATORS = {"text": "TextClassifier", "table": "TableClassifier", "matrix": "LogisticRegression"}
# The options that are parameters of every estimator, under the same names.
SHARED = ("C", "l1_ratio", "multi_class", "class_weight", "negative_rate", "tol", "cv", "threshold")
# The options that only some inputs have.
TABLE_OPTIONS = ("table", "categorical", "cross", "bins", "degree")
TEXT_OPTIONS = ("ngrams", "min_df")
COLUMN_OPTIONS = ("label", "label_separator", "text", "drop", "weight", "time", "n_features")
# Cells looked at to tell a lone column of text from one of numbers.
SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Plan:
    source: Source
    valid: Source | None
    columns: Columns
    parameters: dict[str, Any]
    time: str | None  # the carried column by which folds are ordered
    positive: str | None
    unused: list[str]

    def estimator(self) -> Any:
        return getattr(fastlr, ESTIMATORS[self.columns.input])(**self.parameters)


def make_plan(args: Namespace) -> Plan:
    if args.valid:
        _refuse(args, ("cv", "time"), "cannot be used with --valid, which takes the folds' place")
    expect = [*(args.label or LABEL_NAMES), *args.text, *args.categorical, *args.drop]
    source = open_source(args.data, args, expect)
    parameters = {name: getattr(args, name) for name in SHARED}
    parameters |= {"random_state": args.seed, "n_jobs": args.threads}
    time = None
    if source.format == "libsvm":
        options = (*COLUMN_OPTIONS, *TABLE_OPTIONS, *TEXT_OPTIONS)
        _refuse(args, options, f"does not apply to {source.name}, which is a LIBSVM file")
        columns = Columns("matrix", labels=LABEL_NAMES[:1])
    else:
        time = args.time and column(source, args.time)
        columns = _columns(source, args, time)
        own = _text_parameters(args) if columns.input == "text" else _table_parameters(source, args)
        parameters |= own | {"n_features": args.n_features}
    used = {*columns.features, *columns.labels, columns.weight, time}
    return Plan(
        source,
        args.valid and open_source(args.valid, args, [*columns.features, *columns.labels]),
        columns,
        {name: value for name, value in parameters.items() if value is not None},
        time,
        args.positive,
        [name for name in source.columns if name not in used],
    )


def _given(args: Namespace, options: tuple[str, ...]) -> list[str]:
    values = {name: getattr(args, name) for name in options}
    return [
        name for name, value in values.items() if value is not False and value not in (None, [])
    ]


def _refuse(args: Namespace, options: tuple[str, ...], reason: str) -> None:
    if given := _given(args, options):
        raise ValueError(f"--{given[0].replace('_', '-')} {reason}")


def _columns(source: Source, args: Namespace, time: str | None) -> Columns:
    texts, categories = named(source, args.text), named(source, args.categorical)
    labels = find_labels(source, args.label, texts)
    weight = args.weight and column(source, args.weight)
    drop = named(source, args.drop)
    _check_one_use(
        {"--label": labels, "--weight": [weight], "--drop": drop}
        | {"--text": texts, "--categorical": categories}
    )
    _check_one_use({"--label": labels, "--weight": [weight], "--time": [time]})
    crossed = [name for pair in args.cross for name in _pair(source, pair)]
    _check_one_use({"--label": labels, "--weight": [weight], "--drop": drop, "--cross": crossed})
    if args.label_separator is not None and (len(labels) > 1 or not args.label_separator):
        raise ValueError("--label-separator takes one character or more, for one --label column")
    features = [name for name in source.columns if name not in {*labels, weight, *drop}]
    if not features:
        raise ValueError(f"{source.name} has no column left to learn from, beside the label")

    columns = Columns(
        "table",
        features,
        dict.fromkeys([*texts, *categories], "string"),
        labels,
        re.escape(args.label_separator or ""),
        weight,
        {time: None} if time else {},
    )
    text = _only_text(source, args, texts, [name for name in features if name != time])
    if text is None:
        return columns
    return replace(columns, input="text", features=[text], kinds={text: "string"})


def _check_one_use(uses: dict[str, list]) -> None:
    seen: dict[str, str] = {}
    for flag, names in uses.items():
        for name in filter(None, names):
            if seen.setdefault(name, flag) != flag:
                raise ValueError(f'column "{name}" cannot be both {seen[name]} and {flag}')


def _only_text(source: Source, args: Namespace, texts: list[str], left: list[str]) -> str | None:
    """The column for a model of text alone, or None if it is to be a table."""
    if _given(args, TABLE_OPTIONS) or len(texts) > 1:
        return None
    if texts:  # dropping some columns says that the rest are wanted
        return None if args.drop and len(left) > 1 else texts[0]
    lone = lone_column(left) or lone_column(_without_row_ids(source, left))
    if lone is None:
        return None
    cells = next(source.batches([lone], {lone: "string"}))[0][:SAMPLE_ROWS].drop_null().to_pylist()
    worded = sum(not re.fullmatch(r"[\d\s.,:/+%$eETZ-]*", str(cell)) for cell in cells)
    return lone if 2 * worded >= len(cells) else None


def _without_row_ids(source: Source, names: list[str]) -> list[str]:
    ids = sorted(id_names(names))
    if not ids or len(names) > len(ids) + 1:
        return names
    first = next(source.batches(ids, dict.fromkeys(ids, "string")))
    return [name for name in names if name not in ids or not is_row_id(first[name])]


def _text_parameters(args: Namespace) -> dict[str, Any]:
    return {"ngram_range": args.ngrams and (1, args.ngrams), "min_df": args.min_df}


def _table_parameters(source: Source, args: Namespace) -> dict[str, Any]:
    _refuse(args, TEXT_OPTIONS, "is for a model of one text column; name that with --text")
    return {
        "text": named(source, args.text),
        "categorical": named(source, args.categorical),
        "cross": [_pair(source, pair) for pair in args.cross],
        "bins": args.bins,
        "degree": args.degree,
    }


def _pair(source: Source, text: str) -> tuple[str, ...]:
    """The two columns of `a,b`. A colon will do too, and either may be part of a name."""
    pairs = [(text[: mark.start()], text[mark.end() :]) for mark in re.finditer("[,:]", text)]
    fitting = [pair for pair in pairs if all(matching_columns(n, source.columns) for n in pair)]
    if not fitting and len(pairs) != 1:
        raise ValueError(f'--cross takes two columns, as in --cross city,category, not "{text}"')
    return tuple(column(source, name) for name in (fitting or pairs)[0])
