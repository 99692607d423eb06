"""What the timed calls are given: synthetic by default, and built only when a call asks."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import dump_svmlight_file

from . import synthetic

VOCABULARY = 50_000
WORDS_PER_REVIEW = 60


class Inputs:
    """`rows` of each kind of data; a keyword replaces that kind with the caller's own.

    Files go in a temporary folder under `parent`.
    """

    def __init__(self, rows=10_000, columns=2_000, classes=4, parent=None, **given):
        self.rows, self.columns, self.classes = rows, columns, classes
        self._rng = np.random.default_rng(0)
        self._folder = TemporaryDirectory(prefix="fastlr-benchmark-", dir=parent)
        vars(self).update(given)

    def _draw(self, margins):
        return (self._rng.random(self.rows) < expit(margins - margins.mean())).astype(np.int8)

    @cached_property
    def reviews(self):
        """Texts of made-up words with Zipf's frequencies, and labels."""
        letters = self._rng.integers(ord("a"), ord("z") + 1, (VOCABULARY, 5), np.uint8)
        words = letters.view("S5").ravel().astype(str).astype(object)
        ranks = (VOCABULARY ** self._rng.random((self.rows, WORDS_PER_REVIEW))).astype(int) - 1
        good = self._draw(self._rng.normal(0, 0.5, VOCABULARY)[ranks].sum(axis=1))
        return list(map(" ".join, words[ranks])), np.where(good, "good", "bad").tolist()

    @cached_property
    def unseen(self):
        """Texts to predict."""
        return self.reviews[0]

    @cached_property
    def table(self):
        """A frame of 15 numbers and 15 categories of 4 to 10,000 levels, and 0/1 labels."""
        frame, margins = pd.DataFrame(), np.zeros(self.rows)
        for k, levels in enumerate(np.geomspace(4, 10_000, 15).astype(int)):
            codes = (levels ** self._rng.random(self.rows)).astype(int) - 1
            frame[f"number{k}"] = numbers = self._rng.lognormal(size=self.rows)
            frame[f"category{k}"] = pd.array([f"v{v}" for v in range(levels)], "str").take(codes)
            margins += 0.3 * (np.sin(numbers) + self._rng.normal(size=levels)[codes])
        return frame, self._draw(margins)

    @cached_property
    def matrix(self):
        return synthetic.bags(self.rows, self.columns)

    @cached_property
    def multiclass(self):
        return synthetic.bags(self.rows, self.columns, classes=self.classes)

    @cached_property
    def dense(self):
        return synthetic.dense(self.rows, 20)

    def path(self, name):
        return str(Path(self._folder.name, name))

    def reviews_file(self, suffix="csv"):
        frame = pd.DataFrame(dict(zip(("text", "label"), self.reviews, strict=True)))
        path = self.path(f"reviews.{suffix}")
        if suffix == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{suffix}")(path, index=False)
        return path

    def table_file(self):
        frame, y = self.table
        frame.assign(label=y).to_csv(path := self.path("table.csv"), index=False)
        return path

    def libsvm_file(self):
        X, y = self.matrix
        rounded = sparse.csr_matrix((X.data.round(6), X.indices, X.indptr), X.shape)
        dump_svmlight_file(rounded, y, path := self.path("matrix.libsvm"), zero_based=False)
        return path
