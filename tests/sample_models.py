"""Small synthetic data, and a saved model of each kind: the promise that later releases open them.

`python tests/sample_models.py NAME` writes them, with their outputs, to tests/models/NAME. Add a
folder when the format or a featuriser changes; never rewrite one that has been released.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

import fastlr

FOLDER = Path(__file__).parent / "models"
WORDS = {
    "bad": ["not good", "awful", "cold and late", "don't :(", "不好吃", "太慢了", "अच्छा नहीं"],
    "good": ["good", "lovely", "quick and hot", "👍", "很好吃", "送得快", "อร่อยมาก"],
    "other": ["tea", "the soup", "café", "today", "这家店", "1 star", "ＯＲＤＥＲ"],
}


def matrix(n_rows=200, n_columns=5, n_classes=2, seed=0):
    """Normal columns, and classes drawn from a softmax model."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    logits = X @ random.normal(size=(n_columns, n_classes)) * 2 / np.sqrt(n_columns)
    return X, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def reviews(n_rows=200, seed=0, noise=0.1):
    """Texts of one telling phrase among others, with a share of the labels drawn at random."""
    random = np.random.default_rng(seed)
    moods = random.choice(["bad", "good"], n_rows)
    texts = [
        " ".join([*random.choice(WORDS["other"], 3), random.choice(WORDS[mood]), f"w{number}"])
        for mood, number in zip(moods, random.integers(0, 300, n_rows), strict=True)
    ]
    others = random.choice(["bad", "good"], n_rows)
    return texts, np.where(random.random(n_rows) < noise, others, moods).tolist()


def tags(texts):
    return [[word for word in ("tea", "soup", "today") if word in text] for text in texts]


def table(n_rows=200, seed=0):
    """Rows as dicts, and a click that depends on the city and, not linearly, on the age."""
    random = np.random.default_rng(seed)
    ages, cities = random.uniform(18, 80, n_rows).round(1), random.choice(["北京", "Oslo"], n_rows)
    days = random.integers(1, 28, n_rows)
    rows = [
        {"age": age, "city": city, "when": f"2024-03-{day:02} 1{day % 3}:00", "note": note}
        for age, city, day, note in zip(
            ages.tolist(), cities.tolist(), days, reviews(n_rows, seed)[0], strict=True
        )
    ]
    logits = 4 * (abs(ages - 45) < 12) + 2 * (cities == "Oslo") - 3
    return rows, (logits + random.logistic(size=n_rows) > 0).astype(int)


def fitted():
    """Each kind of model by name, with inputs to try it on."""
    (X, y), (texts, moods), (rows, clicks) = matrix(60, 4, 3), reviews(40), table(40)
    roles = {"bins": 4, "degree": 2, "cross": [("city", "age")]}
    trained = {
        "binary": (fastlr.LogisticRegression(l1_ratio=1, threshold="f1"), X, y == 0),
        "softmax": (fastlr.LogisticRegression(), X, np.array(["a", "b", "c"])[y]),
        "ovr": (fastlr.LogisticRegression(multi_class="ovr"), X, y),
        "labels": (fastlr.LogisticRegression(), X, X[:, :2] > 0),
        "cv": (fastlr.LogisticRegressionCV(Cs=2, cv=2), X, y),
        "text": (fastlr.TextClassifier(cv=2), texts, moods),
        "text-hashed-lists": (fastlr.TextClassifier(n_features=64), texts, tags(texts)),
        "table": (fastlr.TableClassifier(**roles), rows, clicks),
        "text-vectorizer": (fastlr.TextVectorizer(min_df=8, char_grams=False), texts, None),
        "table-encoder": (fastlr.TableEncoder(n_features=16, **roles), rows, None),
    }
    unseen = {
        np.ndarray: matrix(4, 4, seed=1)[0].tolist(),
        str: reviews(4, 1)[0],
        dict: table(4, 1)[0],
    }
    return {
        name: (model.fit(data, labels), unseen[type(data[0])])
        for name, (model, data, labels) in trained.items()
    }


def outputs(model, inputs):
    if hasattr(model, "transform"):
        return {"values": model.transform(inputs).toarray().tolist()}
    labels = model.predict(inputs)
    labels = labels if isinstance(labels, list) else labels.tolist()
    return {"values": model.predict_proba(inputs).tolist(), "labels": labels}


def write(folder):
    folder.mkdir(parents=True)
    for name, (model, inputs) in fitted().items():
        model.save(folder / f"{name}.fastlr")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        expected = json.dumps({"inputs": inputs, **outputs(model, inputs)})
        (folder / f"{name}.json").write_text(expected + "\n")


if __name__ == "__main__":
    write(FOLDER / sys.argv[1])
