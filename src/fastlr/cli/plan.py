"""What to train: the columns, the estimator and its parameters. Nothing here reads a whole file."""

import re
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from fastlr.cells.names import id_names, matching_columns
from fastlr.cells.parsing import holds_words
from fastlr.cli.inputs import open_source
from fastlr.features.table.identifiers import is_row_id
from fastlr.readers import Source, header
from fastlr.readers.header import column, lone_column, named
from fastlr.readers.rows import Columns

# The options that are parameters of every estimator, under the same names.
PENALTY_OPTIONS = ("C", "l1_ratio", "tol")
CLASS_OPTIONS = ("multi_class", "class_weight", "negative_rate", "positive")
ANSWER_OPTIONS = ("threshold", "fallback", "at_least_one")
# The options that only some inputs have.
ROLES = ("number", "categorical", "date", "tags", "vector")
TABLE_OPTIONS = ("table", *ROLES, "cross", "bins", "degree", "no_smooth", "pairs", "monotone")
TEXT_OPTIONS = ("ngrams", "min_df")
COLUMN_OPTIONS = ("label", "label_separator", "text", "drop", "trials", "weight", "group", "time")


@dataclass(frozen=True)
class Plan:
    source: Source
    valid: Source | None
    columns: Columns
    parameters: dict[str, Any]
    unused: list[str]


def make_plan(args: Namespace) -> Plan:
    if args.valid:
        reason = "cannot be used with --valid, which takes the folds' place"
        _refuse(args, ("cv", "group", "time"), reason)
    declared = [name for option in ROLES for name in getattr(args, option)]
    expect = [*(args.label or header.LABEL_NAMES), *args.text, *declared, *args.drop]
    source = open_source(args.data, args, expect)
    shared = (*PENALTY_OPTIONS, *CLASS_OPTIONS, *ANSWER_OPTIONS, "cv")
    parameters = {name: getattr(args, name) for name in shared}
    parameters |= {"random_state": args.seed, "n_jobs": args.threads}
    if source.format == "libsvm":
        options = (*COLUMN_OPTIONS, *TABLE_OPTIONS, *TEXT_OPTIONS, "n_features")
        _refuse(args, options, f"does not apply to {source.name}, which is a LIBSVM file")
        columns = header.choose_columns(source, "matrix")
    else:
        columns = _columns(source, args)
        own = _text_parameters(args) if columns.input == "text" else _table_parameters(source, args)
        parameters |= own | {"n_features": args.n_features}
    used: set[str | None] = {*columns.features, *columns.labels, *columns.trials}
    used |= {columns.weight, columns.group, columns.time}
    return Plan(
        source=source,
        valid=args.valid and open_source(args.valid, args, [*columns.features, *columns.labels]),
        columns=columns,
        parameters={name: value for name, value in parameters.items() if value is not None},
        unused=[name for name in source.columns if name not in used],
    )


def _given(args: Namespace, options: tuple[str, ...]) -> list[str]:
    values = {name: getattr(args, name) for name in options}
    return [
        name for name, value in values.items() if value is not False and value not in (None, [])
    ]


def _refuse(args: Namespace, options: tuple[str, ...], reason: str) -> None:
    if given := _given(args, options):
        raise ValueError(f"--{given[0].replace('_', '-')} {reason}")


def _columns(source: Source, args: Namespace) -> Columns:
    """Those of a table or, if the options and the file call for that, of one text."""
    options = {name: getattr(args, name) for name in (*COLUMN_OPTIONS, *ROLES)}
    table = header.choose_columns(source, "table", **options)
    crossed = [name for pair in args.cross for name in _pair(source, pair)]
    drop = named(source, args.drop)
    header.check_one_use(label=table.labels, weight=[table.weight], drop=drop, cross=crossed)
    left = [name for name in table.features if name not in (table.group, table.time)]
    text = _only_text(source, args, table.texts, left)
    if text is None:
        return table
    options.update(text=[text], label=table.labels)
    return header.choose_columns(source, "text", **options)


def _only_text(source: Source, args: Namespace, texts: list[str], left: list[str]) -> str | None:
    """The column for a model of text alone, or None if it is to be a table."""
    if _given(args, TABLE_OPTIONS) or len(texts) > 1:
        return None
    if texts:  # dropping some columns says that the rest are wanted
        return None if args.drop and len(left) > 1 else texts[0]
    lone = lone_column(left) or lone_column(_without_row_ids(source, left))
    if lone is None:
        return None
    return lone if holds_words(next(source.batches([lone], {lone: "string"}))[0]) else None


def _without_row_ids(source: Source, names: list[str]) -> list[str]:
    ids = sorted(id_names(names))
    if not ids or len(names) > len(ids) + 1:
        return names
    first = next(source.batches(ids, dict.fromkeys(ids, "string")))
    return [name for name in names if name not in ids or not is_row_id(first[name])]


def _text_parameters(args: Namespace) -> dict[str, Any]:
    return {"ngram_range": args.ngrams and (1, args.ngrams), "min_df": args.min_df}


def _table_parameters(source: Source, args: Namespace) -> dict[str, Any]:
    if not args.text:
        _refuse(args, TEXT_OPTIONS, "is for a column of text; name that with --text")
    return {
        **_text_parameters(args),
        "smooth": not args.no_smooth,
        "pairs": args.pairs,
        "monotone": dict(_direction(source, text) for text in args.monotone) or None,
        **{option: named(source, getattr(args, option)) for option in ("text", *ROLES)},
        "cross": [_pair(source, pair) for pair in args.cross],
        "bins": args.bins,
        "degree": args.degree,
    }


def _direction(source: Source, text: str) -> tuple[str, int]:
    name, _, way = text.rpartition("=")
    if way not in ("1", "+1", "-1"):
        raise ValueError(f'--monotone takes a column and 1 or -1, as in income=-1, not "{text}"')
    return column(source, name), int(way)


def _pair(source: Source, text: str) -> tuple[str, ...]:
    """The two columns of `a,b`. A colon will do too, and either may be part of a name."""
    pairs = [(text[: mark.start()], text[mark.end() :]) for mark in re.finditer("[,:]", text)]
    fitting = [pair for pair in pairs if all(matching_columns(n, source.columns) for n in pair)]
    if not fitting and len(pairs) != 1:
        raise ValueError(f'--cross takes two columns, as in --cross city,category, not "{text}"')
    return tuple(column(source, name) for name in (fitting or pairs)[0])
