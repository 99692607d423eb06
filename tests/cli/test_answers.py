"""None of these, several labels, and the audit, from file to file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastlr


@pytest.fixture
def tickets():
    random = np.random.default_rng(0)
    kinds = random.choice(["bill", "card", "loan"], 600)
    said = np.where(random.random(600) < 0.7, kinds, "thing")
    texts = [f"my {word} w{random.integers(40)} w{random.integers(40)}" for word in said]
    frame = pd.DataFrame({"id": [f"T{k:04}" for k in range(600)], "text": texts, "label": kinds})
    frame.to_csv("tickets.csv", index=False)
    return frame


def test_the_fallback_is_saved_written_and_scored(run, tickets):
    run("train tickets.csv --text text -o m --threshold precision=0.95")
    expected = fastlr.load("m").predict(tickets.text)
    answered = np.not_equal(expected, None)
    assert 0.6 < answered.mean() < 0.95
    assert [row["label"] or None for row in run("predict m tickets.csv").rows] == expected.tolist()
    named = [row["label"] for row in run("predict m tickets.csv --fallback other").rows]
    assert named == np.where(answered, expected, "other").tolist()

    results = json.loads(run("eval m tickets.csv --json").out)
    right = expected == tickets.label.to_numpy()
    assert results["answered"] == pytest.approx(answered.mean())
    assert results["answered_accuracy"] == pytest.approx(right[answered].mean())
    assert results["accuracy"] == pytest.approx(right.mean())
    assert np.array(results["confusion_matrix"])[:, 3].sum() == (~answered).sum()
    assert results["by_threshold"][0]["answered"] == 1
    assert "accuracy of answers" in run("eval m tickets.csv --report r.html").out
    assert f"The model answers {answered.mean():.1%} of" in Path("r.html").read_text()
    assert "probability" in run("explain m", "my thing").out


def test_rows_labelled_as_the_fallback_are_right_when_they_get_it(run, tickets):
    run("train tickets.csv --text text -o m --threshold 0.9 --fallback other")
    Path("new.csv").write_text("text,label\nmy bill,bill\nmy,other\nmy card,other\n")
    result = run("eval m new.csv --json")
    assert json.loads(result.out)["accuracy"] == pytest.approx(2 / 3) and not result.err


def test_numbered_classes_take_a_named_fallback(run, tickets):
    model = fastlr.TextClassifier(threshold=0.9).fit(tickets.text, tickets.label.factorize()[0])
    model.save("m")
    for more, fallback in ("", None), ("--fallback other", "other"):
        run(f"predict m tickets.csv -o out.jsonl {more}")
        rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
        assert {row["label"] for row in rows} - {0, 1, 2, "0", "1", "2"} == {fallback}


def test_several_labels_have_a_shared_threshold_and_scores_at_k(run):
    run("train tags.txt -o m --threshold micro_f1 --at-least-one")
    model, rows = fastlr.load("m"), fastlr.read("tags.txt")
    assert len(set(model.threshold_)) == 1
    assert all(row["label"] for row in run("predict m tags.txt --threshold 1").rows)
    results = json.loads(run("eval m tags.txt --json --top 2").out)
    labels = next(name for name in rows.column_names if name != "text")
    for k in 1, 2:
        found = {name: results[f"{name}_at_{k}"] for name in ("precision", "recall")}
        assert found == pytest.approx(model.score_top(rows["text"], rows[labels], k))


def test_the_report_leads_with_the_worst_and_names_each_error(run, tickets):
    run("train tickets.csv --text text -o m")
    tickets.loc[tickets.label.eq("loan") & (tickets.index % 2 == 0), "text"] = "my card"
    tickets.assign(id=tickets.id + "<i>").to_csv("new.csv", index=False)
    results = json.loads(run("eval m new.csv --json --report r.html --keep id").out)
    html = Path("r.html").read_text()
    assert "worst on &quot;loan&quot;, and its commonest mistake is to take &quot;loan" in html
    assert html.index("<td>loan</td>") < html.index("<td>bill</td>") < html.index("<svg")
    assert html.count("(id <b>T0") == 20 and "<i>" not in html
    for name in "accuracy", "auc":
        low, high = results[f"{name}_interval"]
        assert low < results[name] < high and f"{low:.3f} to {high:.3f}" in html


def test_the_audit_gives_the_files_own_rows(run, tickets):
    row = tickets.text.str.contains("bill").to_numpy().nonzero()[0][9]
    tickets.loc[row, "label"], tickets.loc[0, "label"] = "loan", None
    tickets.to_csv("tickets.csv", index=False)
    first, second = run("audit tickets.csv --text text --keep id,label --top 2").rows
    assert float(first.pop("probability")) > float(second["probability"])
    expected = {"row": str(row + 1), "label": "loan", "suggested": "bill"}
    assert first == expected | {"id": f"T{row:04}", "input_label": "loan"}


@pytest.mark.parametrize("data", ["orders.csv --drop id --group shop", "matrix", "tags.txt"])
def test_every_kind_of_file_is_audited_and_no_other_file_is_replaced(run, data):
    for _ in range(2):
        run(f"audit {data} -o doubts.csv")
    assert sorted(pd.read_csv("doubts.csv").row) == list(range(1, 401))
    assert "holds no audit" in run(f"audit {data} -o reviews.csv", status=1).err
