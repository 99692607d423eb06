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


def _micro_f1(name, model):
    texts, truth = corpus(name, "test")
    given = model.predict(texts)
    hits = sum(len({*some} & {*labels}) for some, labels in zip(given, truth, strict=True))
    score = 2 * hits / (sum(map(len, given)) + sum(map(len, truth)))
    return [*_precision_at_1(name, model), _at_least('micro-F1, threshold="micro_f1"', score, 0.52)]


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
    "cooking": (partial(_fit_text, threshold="micro_f1"), _micro_f1),
    "goemotions": (partial(_fit_text, threshold="f1"), _macro_f1),
    **dict.fromkeys(TABLES, (_fit_table, _auc)),
}


def _flipped(labels, share):
    """Labels of two classes with this share of them changed, and which those are."""
    classes, numbers = np.unique(labels, return_inverse=True)
    wrong = np.random.default_rng(0).permutation(len(labels)) < share * len(labels)
    return classes[numbers ^ wrong], wrong


def _noisy(name):
    (texts, labels), test = corpus(name), corpus(name, "test")
    labels = _flipped(labels, 0.2)[0]
    default, *others = (
        fastlr.TextClassifier(C=C).fit(texts, labels).score(*test) for C in (None, 0.1, 0.3, 1, 3)
    )
    return [_at_least("accuracy with a fifth flipped", default, round(max(others) - 0.007, 4))]


def _audited(name):
    texts, labels = corpus(name)
    labels, wrong = _flipped(labels, 0.05)
    first = fastlr.audit(fastlr.TextClassifier(), texts, labels)["row"].to_numpy()[: wrong.sum()]
    return [_at_least("flipped, of the audit's first 5%", wrong[first].mean(), 0.5)]


def _none_of_these(name):
    (texts, labels), (unseen, truth) = (map(np.array, corpus(name, s)) for s in ("train", "test"))
    known = np.random.default_rng(0).permutation(np.unique(labels))[:60]
    rows, familiar = np.isin(labels, known), np.isin(truth, known)
    model = fastlr.TextClassifier(threshold=("precision", 0.95)).fit(texts[rows], labels[rows])
    answers = model.predict(unseen)
    answered = np.not_equal(answers, None)
    return [
        _at_least("precision on 60 classes", (answers == truth)[answered & familiar].mean(), 0.94),
        ("fallbacks on the other classes", f"{1 - answered[~familiar].mean():.4f}", ""),
    ]


# Texts as they really come, each scored by fits of its own.
TRIALS = [
    *((name, _noisy) for name in ("waimai_10k", "mr", "imdb")),
    ("imdb", _audited),
    ("banking77", _none_of_these),
]


def _rows():
    for name, (fit, score) in CASES.items():
        seconds, scores = measure(partial(fit, name), partial(score, name), repeats=1)
        for row in scores:
            yield name, tables.seconds(seconds), *row
    for name, trial in TRIALS:
        for row in measure(partial(partial, trial, name), list, repeats=1).verdict:
            yield name, "", *row


def accuracy():
    """TextClassifier and TableClassifier with no options, on each public set's test split."""
    tables.show(("set", "fit", "metric", "score", "target"), _rows())
