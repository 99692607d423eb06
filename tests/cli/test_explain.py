import json

import pandas as pd
import pytest

import fastlr


def test_the_shares_add_up_to_the_predicted_class(run):
    text, heading, *shares = run(
        "explain reviews.fastlr --top 2", "not good at all"
    ).out.splitlines()
    logit = fastlr.load("reviews.fastlr").decision_function(["not good at all"])[0]
    assert text == '"not good at all"' and heading.startswith("negative")
    assert len(shares) == 4
    assert sum(float(line.split()[0]) for line in shares) == pytest.approx(-logit, abs=0.003)


def test_no_text_gives_the_strongest_features(run):
    model = fastlr.load("reviews.fastlr")
    lines = run("explain reviews.fastlr --top 3 --class positive").out.splitlines()
    assert lines[0] == "positive" and len(lines) == 4
    assert lines[1].split(None, 1)[1] == model.strongest_features(1)["positive"][0][0]
    assert run("explain reviews.fastlr").out.count("\n") == 2 * 11 + 1


def test_a_row_of_a_table_from_json_or_from_a_file(run):
    row = pd.read_csv("orders.csv").iloc[6].to_dict()
    typed = run("explain orders.fastlr", json.dumps(row)).out
    assert {"city", "price", "day", "shop"} <= set(typed.split())
    assert typed == run("explain orders.fastlr --data orders.csv --row 7").out


def test_each_chosen_label_is_explained(run):
    chosen = run("predict tags.fastlr tags.txt").rows[0]["label"].split("|")
    lines = run("explain tags.fastlr --data tags.txt").out.splitlines()
    assert [line.split(":")[0] for line in lines if "probability" in line] == chosen


def test_a_tables_model_lists_its_columns(run):
    assert not run("train orders.csv -o m.fastlr --pairs 0 --monotone price=-1").status
    listed = [line.split()[1] for line in run("explain m.fastlr").out.splitlines()[1:]]
    assert listed[0] == "price" and sorted(listed) == ["city", "day", "price", "shop"]
