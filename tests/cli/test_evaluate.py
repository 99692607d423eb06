import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics

import fastlr


def test_scores_with_weights_and_a_threshold(run):
    frame = pd.read_csv("orders.csv", parse_dates=["day"])
    p = fastlr.load("orders.fastlr").predict_proba(frame)[:, 1]
    frame.assign(n=frame.shop).to_csv("counted.csv", index=False)
    command = "eval orders.fastlr counted.csv --weight n --threshold 0.3"
    results, y, weights = json.loads(run(f"{command} --json").out), frame.label, frame.shop
    expected = {
        "accuracy": metrics.accuracy_score(y, p >= 0.3, sample_weight=weights),
        "auc": metrics.roc_auc_score(y, p, sample_weight=weights),
        "log_loss": metrics.log_loss(y, p, sample_weight=weights),
    }
    assert {key: results[key] for key in expected} == pytest.approx(expected)
    text = run(command).out
    assert re.search(rf"error rate +{1 - expected['accuracy']:.4f}", text)
    missed, found = metrics.confusion_matrix(y, p >= 0.3, sample_weight=weights)[1]
    assert re.search(rf"^1 +{missed:.0f} +{found:.0f}$", text, re.MULTILINE)


def test_a_file_of_one_class_has_no_auc(run):
    Path("new.csv").write_text("review,label\ngreat,positive\nunjudged,\n")
    result = run("eval reviews.fastlr new.csv --json --report r.html")
    results = json.loads(result.out)
    assert (results["rows"], results["accuracy"], results["auc"]) == (1, 1, None)
    assert "1 of 2 rows" in result.err


def test_new_tags_are_named_and_left_out(run):
    known = run("eval tags.fastlr tags.txt --json").out
    Path("new.txt").write_bytes(b"__label__novel " + Path("tags.txt").read_bytes())
    result = run("eval tags.fastlr new.txt --json")
    assert result.out == known and '"novel"' in result.err


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, data):
        self.text += data


def test_the_report_loads_nothing_and_text_stays_text(run):
    marked_up = "<u onclick='x'>很差</u> awful <script>alert(1)</script> <img src=x> &amp; bad"
    frame = pd.read_csv("reviews.csv").replace({"positive": "<i>up</i>"})
    frame.loc[len(frame)] = ["<u> awful <img", "negative"]
    frame.to_csv("a.csv", index=False)
    frame.loc[len(frame)] = [marked_up, "<i>up</i>"]
    frame.to_csv("a&lt.csv", index=False)
    run("train a.csv -o m")
    run("eval m a&lt.csv --report r.html")
    page = Page("r.html")
    assert page.tags.count("svg") == 4
    assert not {"script", "img", "u", "i", "link"}.intersection(page.tags)
    assert not {"src", "href", "onclick"} & page.attributes
    assert not re.search(r"url\(|@import", page.text)
    assert "m on a&lt.csv" in page.text and marked_up in page.text
    assert "Row 302 is <i>up</i>, predicted negative" in page.text


def test_the_report_lists_the_worst_errors_first(run):
    frame = pd.read_csv("orders.csv", parse_dates=["day"])
    wrongness = abs(fastlr.load("orders.fastlr").predict_proba(frame)[:, 1] - frame.label)
    run("eval orders.fastlr orders.csv --report r.html")
    listed = re.findall(r"Row (\d+) is", Page("r.html").text)
    assert list(map(int, listed)) == (wrongness.nlargest(20).index + 1).tolist()


def test_the_report_stays_small_with_many_classes_and_long_texts(run):
    texts = [f"word{number % 300}" for number in range(900)]
    fastlr.TextClassifier(calibrate=False, char_grams=False).fit(texts, texts).save("m")
    frame = pd.DataFrame({"text": ["word1 " * 10_000] * 30 + texts, "label": texts[:30] + texts})
    frame.to_csv("new.csv", index=False)
    assert len(run("eval m new.csv --report r.html").out.splitlines()) < 70
    assert Path("r.html").stat().st_size < 600_000
