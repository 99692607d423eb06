"""Every timed public call and command: a function from `Inputs` to a call with no arguments."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import fastlr

SHORT_TEXT = "the food was not good at all"
CS = np.geomspace(0.01, 100, 10)


def _fit(estimator, data, **options):
    return lambda inputs: partial(getattr(fastlr, estimator)(**options).fit, *getattr(inputs, data))


def _method(fit, name, argument):
    """The method `name` of what `fit` makes, called on `argument(inputs)`."""
    return lambda inputs: partial(getattr(fit(inputs)(), name), argument(inputs))


def _saved(fit, inputs):
    fit(inputs)().save(path := inputs.path("model.fastlr"))
    return path


def _vectorizer():
    """The features of scikit-learn's bigrams, whatever the texts' length."""
    return fastlr.TextVectorizer(ngram_range=(1, 2), char_grams=False)


def _one_vs_all(inputs):
    X, y = inputs.multiclass
    return partial(fastlr.LogisticRegression().fit, X, np.eye(inputs.classes, dtype=np.int8)[y])


def _path(inputs):
    return partial(fastlr.regularization_path, *inputs.matrix, Cs=CS, l1_ratio=1)


def _summary(inputs):
    return partial(fastlr.LogisticRegression(C=np.inf).fit(*inputs.dense).summary, *inputs.dense)


def first_row(frame):
    return frame.iloc[:1].to_dict("records")[0]


MATRIX = _fit("LogisticRegression", "matrix")
TEXT = _fit("TextClassifier", "reviews")
TABLE = _fit("TableClassifier", "table")

CALLS = {
    "fit": MATRIX,
    "fit L1": _fit("LogisticRegression", "matrix", l1_ratio=1),
    "fit dense": _fit("LogisticRegression", "dense"),
    "fit softmax": _fit("LogisticRegression", "multiclass"),
    "fit one-vs-all": _one_vs_all,
    "fit threshold": _fit("LogisticRegression", "matrix", threshold="f1"),
    "fit negative_rate": _fit("LogisticRegression", "matrix", negative_rate=0.1),
    "fit CV": _fit("LogisticRegressionCV", "matrix", Cs=CS, cv=5, l1_ratios=(0,)),
    "fit CV L1": _fit("LogisticRegressionCV", "matrix", Cs=CS, cv=5, l1_ratios=(1,)),
    "regularization_path": _path,
    "from_gaussian_nb": lambda i: partial(fastlr.LogisticRegression.from_gaussian_nb, *i.dense),
    "summary": _summary,
    "predict_proba": _method(MATRIX, "predict_proba", lambda i: i.matrix[0]),
    "predict_proba one row": _method(MATRIX, "predict_proba", lambda i: i.matrix[0][:1]),
    "TextVectorizer fit": lambda i: partial(_vectorizer().fit_transform, i.reviews[0]),
    "TextVectorizer transform": lambda i: partial(
        _vectorizer().fit(i.reviews[0]).transform, i.unseen
    ),
    "text fit": TEXT,
    "text predict": _method(TEXT, "predict", lambda i: i.unseen),
    "text predict_proba one": _method(TEXT, "predict_proba", lambda i: [SHORT_TEXT]),
    "text explain": _method(TEXT, "explain", lambda i: i.unseen[0]),
    "text save": _method(TEXT, "save", lambda i: i.path("model.fastlr")),
    "text load": lambda i: partial(fastlr.load, _saved(TEXT, i)),
    "TableEncoder fit": lambda i: partial(fastlr.TableEncoder().fit_transform, i.table[0]),
    "TableEncoder transform": _method(
        _fit("TableEncoder", "table"), "transform", lambda i: i.table[0]
    ),
    "table fit": TABLE,
    "table predict_proba": _method(TABLE, "predict_proba", lambda i: i.table[0]),
    "table predict_proba one": _method(TABLE, "predict_proba", lambda i: first_row(i.table[0])),
    "read CSV": lambda i: partial(fastlr.read, i.table_file()),
    "read Parquet": lambda i: partial(fastlr.read, i.reviews_file("parquet")),
    "read JSON Lines": lambda i: partial(fastlr.read, i.reviews_file("jsonl")),
    "read LIBSVM": lambda i: partial(fastlr.read, i.libsvm_file()),
}


def program(*arguments):
    return partial(subprocess.run, arguments, check=True, capture_output=True)


def _command(*arguments):
    return program(sys.executable, "-m", "fastlr", *arguments)


def _train(path, inputs):
    return _command("train", path, "--label", "label", "-o", inputs.path("model.fastlr"))


def _on_reviews(verb, inputs, *options):
    return _command(verb, _saved(TEXT, inputs), inputs.reviews_file(), *options)


def _predict_one_line(inputs):
    Path(path := inputs.path("line.txt")).write_text(SHORT_TEXT + "\n")
    return _command("predict", _saved(TEXT, inputs), path)


COMMANDS = {
    "--help": lambda i: _command("--help"),
    "train text": lambda i: _train(i.reviews_file(), i),
    "train table": lambda i: _train(i.table_file(), i),
    "predict": partial(_on_reviews, "predict"),
    "predict one line": _predict_one_line,
    "eval": partial(_on_reviews, "eval"),
    "eval --report": lambda i: _on_reviews("eval", i, "--report", i.path("report.html")),
    "explain": lambda i: _command("explain", _saved(TEXT, i), SHORT_TEXT),
}
