from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import fastlr


def test_no_options_give_the_model_that_python_does(run):
    result = run("train reviews.csv -o m")
    assert {"rows", "features", "solver", "gap", "validation", "time"} <= set(result.summary)
    assert result.err == ""
    reviews = pd.read_csv("reviews.csv")
    expected = fastlr.TextClassifier().fit(reviews.review, reviews.label)
    np.testing.assert_allclose(fastlr.load("m").coef_, expected.coef_)
    assert f"{expected.validation_['accuracy']:.4f}" in result.summary["validation"]


@pytest.mark.parametrize(
    ("extra", "options", "estimator"),
    [
        ("id", "", "TextClassifier"),
        ("编号", "", "TextClassifier"),
        ("", "", "TextClassifier"),  # pandas' index
        ("stars", "", "TableClassifier"),
        ("stars", "--text review", "TextClassifier"),
        ("stars", "--drop stars", "TextClassifier"),
        ("stars", "--text review --table", "TableClassifier"),
        ("stars", "--text review --categorical stars", "TableClassifier"),
        ("stars", "--drop review", "TableClassifier"),
    ],
)
def test_text_or_table(run, extra, options, estimator):
    reviews = pd.read_csv("reviews.csv")
    reviews.insert(0, extra, reviews.index % 5)
    reviews.to_csv("more.csv", index=False)
    summary = run(f"train more.csv -o m --C 1 {options}").summary
    assert type(fastlr.load("m")).__name__ == estimator
    assert estimator == "TableClassifier" or summary["unused"] == (extra or "column1")


def test_table_options_reach_the_estimator(run):
    summary = run(
        "train orders.csv -o m --drop ID --categorical shop --bins 4 --degree 2 --cross city,shop "
        "--C 0.5 --l1-ratio 0.5 --cv 4 --negative-rate 0.8 --seed 3 --threshold recall=0.9"
    ).summary
    roles = [summary[role] for role in ("number", "category", "date", "unused")]
    assert roles == ["price", "city, shop", "day", "id"]
    frame = pd.read_csv("orders.csv", parse_dates=["day"]).drop(columns="id")
    expected = fastlr.TableClassifier(
        categorical=["shop"], bins=4, degree=2, cross=[("city", "shop")], C=0.5, l1_ratio=0.5,
        cv=4, negative_rate=0.8, random_state=3, threshold=("recall", 0.9),
    ).fit(frame.drop(columns="label"), frame.label)  # fmt: skip
    model = fastlr.load("m")
    np.testing.assert_allclose(model.predict_proba(frame), expected.predict_proba(frame))
    assert model.threshold_ == pytest.approx(expected.threshold_)
    assert model.classes_.tolist() == [0, 1]


def test_plus_one_is_the_positive_class(run):
    model, (X, y) = fastlr.load("matrix.fastlr"), fastlr.read("matrix")
    assert (model.classes_.tolist(), model.positive_) == (["+1", "-1"], "+1")
    expected = fastlr.LogisticRegression().fit(X, y)  # whose second class is +1
    np.testing.assert_allclose(model.coef_, -expected.coef_, atol=1e-6)


def test_positive_names_the_yes(run):
    assert run("train matrix -o m --positive -1").summary["classes"].startswith("-1 (the positive")
    model = fastlr.load("m")
    assert (model.classes_.tolist(), model.positive_) == (["+1", "-1"], "-1")
    np.testing.assert_allclose(model.coef_, fastlr.load("matrix.fastlr").coef_, atol=1e-6)


def test_a_weight_is_that_many_rows(run):
    frame = pd.read_csv("orders.csv")[["city", "price", "label", "shop"]]
    frame.to_csv("weighted.csv", index=False)
    frame.loc[frame.index.repeat(frame.shop)].to_csv("repeated.csv", index=False)
    run("train weighted.csv -o a --weight shop --C 1 --tol 1e-10")
    run("train repeated.csv -o b --drop shop --C 1 --tol 1e-10")
    np.testing.assert_allclose(fastlr.load("a").coef_, fastlr.load("b").coef_, atol=1e-4)


def test_valid_is_scored_and_not_trained_on(run):
    frame = pd.read_csv("orders.csv", parse_dates=["day"]).drop(columns="id")
    frame[:300].to_csv("early.csv", index=False)
    frame[300:].to_parquet("late.parquet")
    summary = run("train early.csv -o m --valid late.parquet").summary
    loss = log_loss(frame.label[300:], fastlr.load("m").predict_proba(frame[300:]))
    assert summary["rows"] == "300"
    assert f"log loss {loss:.4f} on 100 held-out rows" in summary["validation"]


def test_valid_may_be_a_narrower_libsvm_file(run):
    Path("narrow").write_text("1 1:20\n-1 1:80\n")
    assert "accuracy 1.0000" in run("train matrix -o m --valid narrow").summary["validation"]


def test_time_orders_the_folds(run):
    days = pd.read_csv("orders.csv", parse_dates=["day"]).day
    later = (days >= days.quantile(0.8, interpolation="higher")).sum()
    summary = run("train orders.csv -o m --drop id,day --time day --cv 0.2").summary
    assert summary["validation"].endswith(f"on {later} held-out rows")


def test_rows_with_no_label_are_counted(run):
    with open("reviews.csv", "a") as file:
        file.write("nobody judged this,\nnor this, \n")
    result = run("train reviews.csv -o m")
    assert result.err == "fastlr: warning: left out 2 of 302 rows of reviews.csv: no label\n"
    np.testing.assert_array_equal(fastlr.load("m").coef_, fastlr.load("reviews.fastlr").coef_)


@pytest.mark.parametrize(("spell", "separator"), [("|".join, "|"), (", ".join, ","), (str, ",")])
def test_lists_in_a_cell_are_the_lists_of_fasttext(run, spell, separator):
    table = fastlr.read("tags.txt").to_pydict()
    cells = list(map(spell, table["labels"]))
    pd.DataFrame({"text": table["text"], "tags": cells}).to_csv("tags.csv", index=False)
    run(f"train tags.csv -o m --label-separator {separator}")
    model = fastlr.load("m")
    assert model.classes_.tolist() == ["any", "cheap", "far", "small"]
    np.testing.assert_array_equal(model.coef_, fastlr.load("tags.fastlr").coef_)
    assert run("eval m tags.csv --json").out == run("eval m tags.txt --json").out
    assert f'pass --label-separator "{separator}"' in run("train tags.csv -o m").err


@pytest.mark.parametrize("labels", ["--label label,near", "--label label --label near"])
def test_several_label_columns(run, labels):
    frame = pd.read_csv("orders.csv")
    frame.assign(near=np.where(frame.city == "Köln", "yes", "no")).to_csv("two.csv", index=False)
    run(f"train two.csv -o m --drop id --C 1 {labels}")
    rows = run("predict m two.csv").rows
    assert list(rows[0]) == ["label", "p_label", "p_near"]
    assert ["near" in row["label"].split("|") for row in rows] == (frame.city == "Köln").tolist()


def test_no_header(run):
    pd.read_csv("reviews.csv").to_csv("bare.csv", index=False, header=False)
    run("train bare.csv -o m --no-header --label 2")
    expected = run("predict reviews.fastlr reviews.csv").out
    assert run("predict m bare.csv --no-header").out == expected
    assert run("predict m bare.csv").out == expected
    assert run("eval m bare.csv").out == run("eval reviews.fastlr reviews.csv").out


def test_labels_that_differ_only_in_case_are_pointed_out(run):
    with open("reviews.csv", "a") as file:
        file.write("so bad,Negative\n")
    assert '"Negative", "negative" are taken as different' in run("train reviews.csv -o m").err


def test_a_row_of_totals_is_pointed_out(run):
    with open("orders.csv", "a") as file:
        file.write("All,,,20000,1000,180\n")
    assert 'a total or a slip: "180"' in run("train orders.csv -o m --drop id --C 1").err


@pytest.mark.parametrize("name", [None, "review_id"])
@pytest.mark.parametrize(
    ("file", "estimator"), [("reviews.csv", "TextClassifier"), ("orders.csv", "TableClassifier")]
)
def test_row_numbers_of_a_sorted_file_do_not_give_the_labels_away(run, name, file, estimator):
    rows = pd.read_csv(file)
    rows["label"] = np.arange(len(rows)) >= len(rows) / 2
    rows.rename_axis(name).to_csv("sorted.csv")
    run("train sorted.csv -o m")
    model = fastlr.load("m")
    assert type(model).__name__ == estimator
    assert model.validation_["auc"] < 0.7
    assert len(run(f"predict m {file}").rows) == len(rows)


def test_time_may_have_leading_zeros(run):
    orders = pd.read_csv("orders.csv")
    orders.assign(id=orders.id + 1000).to_csv("plain.csv", index=False)
    padded, plain = (run(f"train {file} -o m --time id") for file in ("orders.csv", "plain.csv"))
    assert padded.summary["validation"] == plain.summary["validation"]
