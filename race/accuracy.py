"""Test scores of the classifiers with no options, on the public sets."""

from functools import partial

import numpy as np
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import fastlr
from asv_benchmarks.workloads import corpus, public

from . import tables
from .timing import measure

# set: the least accuracy and the most log loss wanted
TEXTS = {
    "imdb": (0.914, 0.222),
    "mr": (0.805, 0.427),
    "waimai_10k": (0.893, 0.271),
    "chnsenticorp_htl": (0.910, 0.224),
    "naver_korean": (0.856, None),
    "sst5": (0.420, None),
    "banking77": (0.910, None),
    "newsgroups20": (0.860, None),
}
# set: the label column, the columns that leak it, the least AUC wanted
TABLES = {
    "adult": ("income", [], 0.925),
    "bank_marketing": ("y", ["duration"], 0.795),
    "avazu": ("click", [], 0.690),
}


def _at_least(metric, value, least):
    return metric, f"{value:.4f}", tables.target(f"at least {least}", value >= least)


def _classes(name, model):
    (texts, truth), (least, most) = corpus(name, "test"), TEXTS[name]
    loss = metrics.log_loss(truth, model.predict_proba(texts), labels=model.classes_)
    return [
        _at_least("accuracy", metrics.accuracy_score(truth, model.predict(texts)), least),
        ("log loss", f"{loss:.4f}", tables.target(f"at most {most}", loss <= most) if most else ""),
    ]


def _precision_at_1(name, model):
    texts, truth = corpus(name, "test")
    best = np.asarray(model.classes_)[model.predict_proba(texts).argmax(axis=1)]
    hits = [label in labels for label, labels in zip(best, truth, strict=True)]
    return [_at_least("precision at 1", np.mean(hits), 0.6)]


def _macro_f1(name, model):
    texts, truth = corpus(name, "test")
    truth = MultiLabelBinarizer(classes=model.classes_).fit_transform(truth)
    score = metrics.f1_score(truth, model.predict_proba(texts) >= model.threshold_, average="macro")
    return [_at_least('macro-F1, threshold="f1"', score, 0.45)]


def _fit_text(name, **options):
    return partial(fastlr.TextClassifier(**options).fit, *corpus(name))


def _table(name, split):
    label, leaks, _ = TABLES[name]
    table = public(name, split)
    return table.drop_columns([label, *leaks]), table[label].to_pylist()


def _fit_table(name):
    return partial(fastlr.TableClassifier().fit, *_table(name, "train"))


def _auc(name, model):
    table, truth = _table(name, "test")
    score = metrics.roc_auc_score(truth, model.predict_proba(table)[:, 1])
    return [_at_least("AUC", score, TABLES[name][2])]


CASES = {
    **dict.fromkeys(TEXTS, (_fit_text, _classes)),
    "cooking": (_fit_text, _precision_at_1),
    "goemotions": (partial(_fit_text, threshold="f1"), _macro_f1),
    **dict.fromkeys(TABLES, (_fit_table, _auc)),
}


def _rows():
    for name, (fit, score) in CASES.items():
        seconds, scores = measure(partial(fit, name), partial(score, name), repeats=1)
        for row in scores:
            yield name, tables.seconds(seconds), *row


def accuracy():
    """TextClassifier and TableClassifier with no options, on each public set's test split."""
    tables.show(("set", "fit", "metric", "score", "target"), _rows())
