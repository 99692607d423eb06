"""From raw reviews: fastlr against scikit-learn's vectoriser, Vowpal Wabbit and fastText."""

import re
import string
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import fasttext
import numpy as np
import vowpalwabbit
from sklearn.feature_extraction.text import TfidfVectorizer

from asv_benchmarks.calls import CALLS, SHORT_TEXT
from asv_benchmarks.inputs import Inputs
from asv_benchmarks.workloads import corpus

from . import tables
from .sides import CORES
from .timing import measure

_BREAKS = (string.punctuation.replace("'", "") + "\r\n").encode()
_PLAIN = bytes.maketrans(
    string.ascii_uppercase.encode() + _BREAKS,
    string.ascii_lowercase.encode() + b" " * len(_BREAKS),
)
_HAN = re.compile("[\u4e00-\u9fff]")
LONG_TEXT = 5_000_000  # characters


def _plain(text):
    """The peers split on spaces alone. A byte table is the quickest way to prepare for that."""
    spaced = " ".join(text) if not text.isascii() and _HAN.search(text) else text
    return spaced.encode().translate(_PLAIN)


def _write(path, prefixes, texts, order):
    with open(path, "wb") as file:
        file.writelines(b"%s %s\n" % (prefixes[row], _plain(texts[row])) for row in order)
    return path


def _training_file(inputs, negative, positive):
    """Shuffled: both peers learn online, and the reviews are sorted by label."""
    texts, labels = inputs.reviews
    first = min(labels)
    prefixes = [negative if label == first else positive for label in labels]
    order = np.random.default_rng(0).permutation(len(texts)).tolist()
    return _write(inputs.path("train.txt"), prefixes, texts, order)


def _vw(*arguments):
    vowpalwabbit.Workspace(arg_list=["--quiet", *arguments]).finish()


def _vw_fit(inputs):
    options = ["--loss_function", "logistic", "--ngram", "2", "-b", "22"]
    _vw("-d", _training_file(inputs, b"-1 |", b"1 |"), "-f", inputs.path("model.vw"), *options)


def _vw_predictor(inputs):
    rows = range(len(inputs.unseen))
    test = _write(inputs.path("test.txt"), [b"|"] * len(rows), inputs.unseen, rows)

    def predict():
        _vw("-t", "-d", test, "-i", inputs.path("model.vw"), "-p", inputs.path("margins"))
        return [float(line) > 0 for line in Path(inputs.path("margins")).read_text().split()]

    return predict


def _fasttext_fit(inputs):
    path = _training_file(inputs, b"__label__0", b"__label__1")
    return fasttext.train_supervised(path, dim=10, wordNgrams=2, lr=0.5, thread=CORES, verbose=0)


def _fasttext_model(inputs):
    with redirect_stderr(None):  # loading always prints a warning
        return fasttext.load_model(inputs.path("model.bin"))


def _fasttext_predictor(inputs):
    model, texts = _fasttext_model(inputs), [_plain(text).decode() for text in inputs.unseen]
    return lambda: [best == ["__label__1"] for best in model.predict(texts)[0]]


def _fasttext_one(inputs):
    """The compiled call, without its Python wrapper."""
    return partial(_fasttext_model(inputs).f.predict, SHORT_TEXT + "\n", 1, 0.0, "strict")


def _rows(name):
    unseen, truth = corpus(name, "test")
    inputs = Inputs(reviews=corpus(name), unseen=unseen)

    def timed(call, judge=None, **options):
        return measure(partial(call, inputs), judge, **options)

    def accuracy(truth):
        return lambda predicted: f"{np.mean(np.asarray(predicted) == truth):.1%}"

    def save(model):
        model.save_model(inputs.path("model.bin"))

    tfidf = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform
    ours = timed(CALLS["TextVectorizer fit"]).seconds
    theirs = timed(lambda i: partial(tfidf, i.reviews[0]), repeats=1).seconds
    yield *tables.versus("vectorise bigrams", ours, "TfidfVectorizer", theirs, 25), ""

    ours = timed(CALLS["text fit"]).seconds
    theirs = timed(lambda i: partial(_vw_fit, i)).seconds
    yield *tables.versus("strings to model", ours, "Vowpal Wabbit", theirs, 2), ""
    theirs = timed(lambda i: partial(_fasttext_fit, i), save).seconds
    yield *tables.versus("strings to model", ours, "fastText", theirs, 7), ""

    ours, score = timed(CALLS["text predict"], accuracy(np.array(truth)))
    positive = np.array(truth) != min(truth)
    predictors = ("Vowpal Wabbit", _vw_predictor, 2), ("fastText", _fasttext_predictor, 6)
    for rival, predictor, wanted in predictors:
        theirs, their_score = timed(predictor, accuracy(positive))
        row = tables.versus(f"predict {len(unseen):,} texts", ours, rival, theirs, wanted)
        yield *row, f"{score} against {their_score}"

    ours = timed(CALLS["text predict_proba one"], loops=10_000).seconds
    theirs = timed(_fasttext_one, loops=10_000).seconds
    yield *tables.versus("one short text", ours, "fastText", theirs, 1), ""
    theirs = timed(
        lambda i: partial(_fasttext_model(i).predict, [SHORT_TEXT]), loops=10_000
    ).seconds
    yield *tables.versus("one short text", ours, "fastText's Python call", theirs, 1), ""

    joined = " ".join(unseen)
    long = (joined * (1 + LONG_TEXT // len(joined)))[:LONG_TEXT]
    ours = timed(lambda i: partial(CALLS["text fit"](i)().explain, long)).seconds
    theirs = 10 * timed(lambda i: partial(CALLS["text fit"](i)().predict, [long])).seconds
    yield *tables.versus("explain a long text", ours, "ten predictions of it", theirs, 1), ""


def text():
    """Raw reviews. The peers' preparation counts in training, but not in prediction."""
    rows = ((name, *row) for name in ("imdb", "waimai_10k") for row in _rows(name))
    tables.show(("set", *tables.VERSUS, "test accuracy"), rows)
