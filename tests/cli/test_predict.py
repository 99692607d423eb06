import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

import fastlr


def probabilities(rows):
    return np.array([[float(row[key]) for key in row if key.startswith("p_")] for row in rows])


def test_label_then_probabilities_for_each_row(run):
    texts = ["很好吃", "", 'a "bad"\none, really', "=1+1", "great"]
    pd.DataFrame({"Review ": texts}).to_csv("new.csv", index=False)
    rows, model = run("predict reviews.fastlr new.csv").rows, fastlr.load("reviews.fastlr")
    assert list(rows[0]) == ["label", "p_negative", "p_positive"]
    assert [row["label"] for row in rows] == model.predict(texts).tolist()
    np.testing.assert_array_equal(probabilities(rows), model.predict_proba(texts))


def test_plain_text_on_standard_input(run, monkeypatch):
    lines = ["great, really great", "", "awful, never again"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    rows = run("predict reviews.fastlr - --keep text").rows
    assert [row["text"] for row in rows] == lines
    assert (rows[0]["label"], rows[2]["label"]) == ("positive", "negative")


def test_a_lone_column_of_another_name_is_used_but_no_row_is_taken_for_a_header(run):
    Path("new.csv").write_text("id,comment\n1,great\n")
    result = run("predict reviews.fastlr new.csv")
    assert len(result.rows) == 1 and '"comment"' in result.err
    Path("new.csv").write_text("it was great\nit was awful\n")
    assert "--no-header" in run("predict reviews.fastlr new.csv", status=1).err
    assert len(run("predict reviews.fastlr new.csv --no-header").rows) == 2
    for first in ("great", "好吃"):
        Path("new.csv").write_text(f"{first}\nawful\n", "utf-8")
        assert "--no-header" in run("predict reviews.fastlr new.csv", status=1).err
    Path("new.csv").write_text("Comments\ngreat\n")
    assert len(run("predict reviews.fastlr new.csv").rows) == 1


def test_a_header_alone_gives_a_header(run):
    Path("new.csv").write_text("day,city,price,shop\n")
    assert run("predict orders.fastlr new.csv --top 1").out == "label,label_1,probability_1\n"


def test_kept_columns_stay_as_written(run):
    Path("new.csv").write_text("id,day,city,price,shop,label\n007,2024-1-5,=evil(),12.50,1,0\n")
    (row,) = run("predict orders.fastlr new.csv --keep id,price --keep city,label").rows
    assert list(row.values())[:5] == ["007", "12.50", "'=evil()", "0", "1"]
    assert list(row)[:5] == ["id", "price", "city", "input_label", "label"]


def test_top_ranks_labels(run):
    everything = probabilities(run("predict tags.fastlr tags.txt").rows)
    rows = run("predict tags.fastlr tags.txt --top 2").rows
    classes = fastlr.load("tags.fastlr").classes_.tolist()
    for row, each in zip(rows, everything, strict=True):
        ranked = [float(row[f"probability_{rank}"]) for rank in (1, 2)]
        assert ranked == sorted(each, reverse=True)[:2]
        assert each[classes.index(row["label_2"])] == ranked[1]
        assert row["label"] == "|".join(np.extract(each > 0.5, classes))


def test_threshold(run):
    rows = run("predict matrix.fastlr matrix --threshold 0.2").rows
    assert [row["label"] == "+1" for row in rows] == [float(row["p_+1"]) >= 0.2 for row in rows]
    assert rows != run("predict matrix.fastlr matrix").rows


def test_output_formats(run):
    expected = pd.read_csv(io.StringIO(run("predict orders.fastlr orders.csv").out))
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet}
    readers["jsonl"] = lambda path: pd.DataFrame(
        map(json.loads, Path(path).read_text().splitlines())
    )
    for extension, read in readers.items():
        assert run(f"predict orders.fastlr orders.csv -o out.{extension}").out == ""
        pd.testing.assert_frame_equal(read(f"out.{extension}"), expected)


@pytest.mark.parametrize("data", ["reviews.csv", "orders.csv", "matrix", "tags.txt"])
def test_batches_change_nothing(run, monkeypatch, data):
    def results():
        model = Path(data).with_suffix(".fastlr")
        out = run(f"predict {model} {data}").out, run(f"eval {model} {data} --report r.html").out
        return *out, Path("r.html").read_text("utf-8")

    whole = results()
    monkeypatch.setattr("fastlr.readers.files.HEAD_BYTES", 1000)
    monkeypatch.setattr("fastlr.readers.files.BLOCK_BYTES", 2000)
    monkeypatch.setattr("fastlr.cli.batches.PIECE_CELLS", 30)
    assert results() == whole


@pytest.mark.parametrize("named", [True, False])
def test_a_matrix_model_from_python_takes_a_csv(run, named):
    X, y = make_classification(50, 4, random_state=0)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = fastlr.LogisticRegression().fit(frame if named else X, y)
    model.save("m")
    frame[list("dcba" if named else "abcd")].assign(label=y).to_csv("new.csv", index=False)
    expected = model.predict_proba(frame if named else X)
    np.testing.assert_allclose(probabilities(run("predict m new.csv").rows), expected)
    accuracy = json.loads(run("eval m new.csv --json").out)["accuracy"]
    assert accuracy == np.mean(expected.argmax(axis=1) == y)
