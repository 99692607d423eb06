"""Finding the columns that the user names, or that go without saying, in a file's header."""

import re
from collections.abc import Sequence
from typing import Any

from fastlr.cells.names import find_column, matching_columns, numbered, row_number_names
from fastlr.readers import Source
from fastlr.readers.bounds import like_a_value
from fastlr.readers.rows import Columns
from fastlr.support.errors import InputError, Option

LABEL_NAMES = ["label", "labels"]
HEADED = ("csv", "tsv", "excel")  # the formats whose first row may be data
NO_HEADER = Option("header", False)


def column(source: Source, name: str) -> str:
    """The header's spelling of a name."""
    try:
        return find_column(name, source.columns, source.name)
    except ValueError as error:
        if source.format == "libsvm":
            raise ValueError(f'{source.name} is a LIBSVM file, with no column "{name}"') from None
        advice = _about_separator(source)
        doubtful = re.fullmatch(r"(column)?\d+", name) or any(map(like_a_value, source.columns))
        if doubtful and numbered(0) not in source.columns and source.format in HEADED:
            advice += [". If it has no header, pass ", NO_HEADER]
        raise InputError(str(error), *advice) from None


def _about_separator(source: Source) -> list[Any]:
    """Spaces are never guessed to be one: any text has them."""
    lone = len(source.columns) == 1 and source.format in ("csv", "tsv", "text")
    return [". If spaces set its columns apart, pass ", Option("separator", " ")] if lone else []


def named(source: Source, values: Sequence[str]) -> list[str]:
    """The columns that an option names. A comma separates names, unless it is part of one."""
    names = [
        name
        for value in values
        for name in ([value] if matching_columns(value, source.columns) else value.split(","))
    ]
    return list(dict.fromkeys(column(source, name.strip()) for name in names))


def find_labels(source: Source, given: Sequence[str], text: Sequence[str]) -> list[str]:
    """Those given, or the column called label, or the only one beside the text."""
    if given:
        return named(source, given)
    if source.format == "libsvm":
        return LABEL_NAMES[:1]
    for name in LABEL_NAMES:
        if matching_columns(name, source.columns):
            return [column(source, name)]
    texts = [found for name in text or ["text"] for found in matching_columns(name, source.columns)]
    others = [name for name in source.columns if name not in texts]
    if texts and len(others) == 1:
        return others
    if source.format == "text":
        message = f"{source.name} reads as plain text, with no labels; if it has some, name its "
        raise InputError(message, Option("format", ...), *_about_separator(source))
    try:
        return [column(source, LABEL_NAMES[0])]
    except InputError as error:
        advice = [*error.args, ". Name the label's column with ", Option("label", ...)]
        if (
            numbered(0) not in source.columns
            and source.format in HEADED
            and NO_HEADER not in advice
        ):
            advice += ["; with no header, pass ", NO_HEADER, " too"]
        raise InputError(*advice) from None


def lone_column(names: Sequence[str]) -> str | None:
    """The only one of the columns that is more than a row number."""
    others = set(names).difference(row_number_names(names))
    return others.pop() if len(others) == 1 else None


def choose_columns(
    source: Source,
    input: str,
    *,
    label: Sequence[str] = (),
    text: Sequence[str] = (),
    number: Sequence[str] = (),
    categorical: Sequence[str] = (),
    date: Sequence[str] = (),
    tags: Sequence[str] = (),
    vector: Sequence[str] = (),
    drop: Sequence[str] = (),
    trials: Sequence[str] = (),
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    label_separator: str | None = None,
) -> Columns:
    """The columns to train on, for a model that takes a "matrix", "text" or "table"."""
    if source.format == "libsvm" and input != "matrix":
        raise ValueError(f"{source.name} is a LIBSVM matrix, which needs a LogisticRegression")
    texts, drop = named(source, text), named(source, drop)
    given = {
        "number": number,
        "categorical": categorical,
        "date": date,
        "tags": tags,
        "vector": vector,
    }
    roles = {option: named(source, names) for option, names in given.items()}
    labels = find_labels(source, label, texts)
    weight, group, time = (name and column(source, name) for name in (weight, group, time))
    trials = trials_columns(source, trials, labels)
    check_one_use(label=labels, trials=trials, weight=[weight], drop=drop, text=texts, **roles)
    check_one_use(label=labels, weight=[weight], group=[group], time=[time])
    if label_separator is not None and (len(labels) > 1 or not label_separator):
        wanted = " takes one character or more, for one "
        raise InputError(Option("label_separator"), wanted, Option("label"), " column")

    features = [name for name in source.columns if name not in {*labels, *trials, weight, *drop}]
    if source.columns and not features:
        raise ValueError(f"{source.name} has no column left to learn from, beside the label")
    kinds: dict[str, str | None] = dict.fromkeys(texts, source.as_written)
    for option, names in roles.items():
        kinds |= dict.fromkeys(names, option if option in ("number", "date") else source.as_written)
    if input == "text":
        left = [name for name in features if name not in (group, time)]
        texts = features = texts or [column(source, lone_column(left) or "text")]
        kinds = {features[0]: "string"}
    elif input == "matrix":
        features = [name for name in features if name not in (group, time)]
        kinds = dict.fromkeys(features, "number")
    return Columns(
        input=input,
        features=features,
        kinds=kinds,
        texts=texts,
        labels=labels,
        separators=re.escape(label_separator or ""),
        trials=trials,
        weight=weight,
        group=group,
        time=time,
    )


def trials_columns(source: Source, given: Sequence[str], labels: Sequence[str]) -> list[str]:
    trials = named(source, given)
    if len(trials) > 1 and len(trials) != len(labels):
        raise InputError(Option("trials"), " takes one column, or one for each ", Option("label"))
    return trials


def check_one_use(**uses: Sequence[str | None]) -> None:
    """Refuse a column that two of these options name."""
    seen: dict[str, str] = {}
    for option, names in uses.items():
        for name in filter(None, names):
            if seen.setdefault(name, option) != option:
                both = Option(seen[name]), " and ", Option(option)
                raise InputError(f'column "{name}" cannot be both ', *both)
