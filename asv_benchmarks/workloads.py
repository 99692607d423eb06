"""The matrix workloads: `load(name)` gives the data as a user would have it, and the model.

Public data is read from the folder that FASTLR_DATA names. Built matrices are kept in .asv/data;
delete that folder after changing a recipe.
"""

import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_digits, load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder, scale

from . import embeddings, synthetic

CACHE = Path(__file__).resolve().parents[1] / ".asv" / "data"


class NoData(NotImplementedError):
    """asv skips a benchmark whose setup raises NotImplementedError."""


class Workload(NamedTuple):
    X: sparse.csr_matrix | np.ndarray  # float64
    y: np.ndarray  # classes numbered from 0; for "labels", a 0/1 column per label
    C: float | np.ndarray  # for "path", rising values
    l1_ratio: float
    kind: str  # "binary", "softmax", "labels" or "path"


def data_file(name):
    if not os.environ.get("FASTLR_DATA"):
        raise NoData("FASTLR_DATA is not set")
    return Path(os.environ["FASTLR_DATA"], name)


def public(name, split="train"):
    """One split of a public set, as an Arrow table."""
    table = pq.read_table(data_file(f"{name}.parquet"), filters=[("split", "=", split)])
    return table.drop_columns("split")


def corpus(name, split="train"):
    """Texts and their labels, or lists of labels."""
    table = public(name, split)
    labels = "labels" if "labels" in table.column_names else "label"
    return table["text"].to_pylist(), table[labels].to_pylist()


def _numbered(labels):
    return np.unique(labels, return_inverse=True)[1]


def _vectorised(name, vectoriser):
    texts, labels = corpus(name)
    X = sparse.csr_matrix(vectoriser.fit_transform(texts))
    if isinstance(labels[0], list):
        return X, MultiLabelBinarizer().fit_transform(labels).astype(np.int8)
    return X, _numbered(labels)


def tfidf(name, longest):
    return _vectorised(name, TfidfVectorizer(ngram_range=(1, longest), sublinear_tf=True))


def _embedded(name, rows=None):
    texts, labels = corpus(name)
    try:
        return embeddings.embed(texts[:rows]), _numbered(labels[:rows])
    except (ImportError, OSError) as error:
        raise NoData(f"no embeddings can be made here: {error}") from error


def _standardised(name):
    X, y = matrix(name)
    return scale(X), y


def _digits():
    X, y = load_digits(return_X_y=True)
    return X / 16, y


def _adult():
    """One-hot categories beside raw numbers, which run from 0 to over a million."""
    frame = public("adult").to_pandas()
    y = _numbered(frame.pop("income"))
    categories = (OneHotEncoder(), make_column_selector(dtype_exclude="number"))
    encoder = make_column_transformer(categories, remainder="passthrough", sparse_threshold=1)
    return sparse.csr_matrix(encoder.fit_transform(frame)), y


def libsvm(name):
    X, y = load_svmlight_file(data_file(f"raw/{name}"))
    return sparse.csr_matrix(X.toarray()), _numbered(y)  # rebuilt with 32-bit indices


PUBLIC = {
    "imdb-bigrams": partial(tfidf, "imdb", 2),
    "imdb-words": partial(tfidf, "imdb", 1),
    "imdb-binary": partial(
        _vectorised, "imdb", CountVectorizer(ngram_range=(1, 2), binary=True, dtype=np.float64)
    ),
    "newsgroups20": partial(tfidf, "newsgroups20", 1),
    "emoji": partial(tfidf, "tweeteval_emoji", 2),
    "banking77": partial(tfidf, "banking77", 2),
    "goemotions": partial(tfidf, "goemotions", 2),
    "cooking": partial(tfidf, "cooking", 2),
    "adult": _adult,
    "heart_scale": partial(libsvm, "heart_scale"),
    "banking77-embedded": partial(_embedded, "banking77"),
    "banking77-standardised": partial(_standardised, "banking77-embedded"),
    "emoji-embedded": partial(_embedded, "tweeteval_emoji", 10_000),
    "emoji-standardised": partial(_standardised, "emoji-embedded"),
    "mr-embedded": partial(_embedded, "mr"),
}
SYNTHETIC = {
    "click": synthetic.click,
    "purchase": synthetic.purchase,
    "purchase-18": synthetic.purchase_18,
    "dense-tall": partial(synthetic.dense, 500_000, 50),
    "dense-wide": partial(synthetic.dense, 2_000, 5_000),
    "chained-wide": partial(synthetic.chained, 500, 20_000, 0.5),
    "chained-tall": partial(synthetic.chained, 20_000, 200, 0.8),
    "chained-square": partial(synthetic.chained, 3_000, 2_000, 0.6),
    "classes-150": partial(synthetic.clusters, 20_000, 768, 150),
    "classes-1500": partial(synthetic.clusters, 6_000, 10, 1_500, spread=1),
    "digits": _digits,
}


def from_the_first(X, y):
    """100 values of C, from that at which the first coefficient leaves zero to 100 times it."""
    return np.geomspace(1, 100, 100) / abs(X.T @ (y - y.mean())).max()


# name: matrix, C (or what gives it from the data), l1_ratio, kind
WORKLOADS = {
    "text-l2": ("imdb-bigrams", 10, 0, "binary"),
    "words-l2": ("imdb-words", 10, 0, "binary"),
    "binary-l2": ("imdb-binary", 1, 0, "binary"),
    "text-l1": ("imdb-bigrams", 10, 1, "binary"),
    "binary-l1": ("imdb-binary", 1, 1, "binary"),
    "elastic-net": ("imdb-words", 10, 0.5, "binary"),
    "small-c": ("imdb-words", 1e-3, 0, "binary"),
    "large-c": ("imdb-words", 1e4, 0, "binary"),
    "path": ("imdb-words", np.geomspace(0.01, 10, 30), 1, "path"),
    "click-l2": ("click", 0.1, 0, "binary"),
    "click-l1": ("click", 0.1, 1, "binary"),
    "purchase": ("purchase", 1, 0, "binary"),
    "purchase-18": ("purchase-18", 0.1, 0, "labels"),
    "topics": ("newsgroups20", 10, 0, "softmax"),
    "emoji": ("emoji", 10, 0, "softmax"),
    "banking77": ("banking77", 10, 0, "softmax"),
    "softmax-l1": ("newsgroups20", 10, 1, "softmax"),
    "goemotions": ("goemotions", 10, 0, "labels"),
    "cooking": ("cooking", 10, 0, "labels"),
    "dense-tall": ("dense-tall", 1, 0, "binary"),
    "dense-wide": ("dense-wide", 1, 0, "binary"),
    "adult": ("adult", 1, 0, "binary"),
    "heart_scale": ("heart_scale", 1, 0, "binary"),
    "path-wide": ("chained-wide", from_the_first, 1, "path"),
    "path-tall": ("chained-tall", from_the_first, 1, "path"),
    "path-square": ("chained-square", from_the_first, 1, "path"),
    "path-words": ("imdb-words", from_the_first, 1, "path"),
    "embedded-77": ("banking77-embedded", 10, 0, "softmax"),
    "standardised-77": ("banking77-standardised", 1, 0, "softmax"),
    "embedded-20": ("emoji-embedded", 10, 0, "softmax"),
    "standardised-20": ("emoji-standardised", 1, 0, "softmax"),
    "embedded-2": ("mr-embedded", 10, 0, "binary"),
    "digits": ("digits", 1, 0, "softmax"),
    "classes-150": ("classes-150", 1, 0, "softmax"),
    "classes-1500": ("classes-1500", 1, 0, "softmax"),
}


def matrix(name):
    """`X, y`, built once and then read from the cache."""
    if name in PUBLIC:
        data_file("")  # skipped without the folder, whatever the cache holds
    path = CACHE / f"{name}.joblib"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        joblib.dump((PUBLIC | SYNTHETIC)[name](), unfinished)
        unfinished.replace(path)
    return joblib.load(path)


def load(name):
    source, C, l1_ratio, kind = WORKLOADS[name]
    X, y = matrix(source)
    return Workload(X, y, C(X, y) if callable(C) else C, l1_ratio, kind)
