"""What the commands make of their inputs, and which files they replace."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlr


@pytest.mark.parametrize(
    "command",
    [
        "train matrix -o out.bin",
        "predict orders.fastlr orders.csv --keep label -o out.csv.gz",
        "predict tags.fastlr tags.txt --top 2 -o out.jsonl",
        "predict matrix.fastlr matrix -o out.parquet",
        "eval matrix.fastlr matrix --report out.html",
    ],
)
def test_an_output_replaces_an_empty_file_its_own_kind_or_any_by_force(run, command):
    path = Path(command.split()[-1])
    path.touch()
    run(command), run(command)
    path.write_text("precious")
    assert "--force" in run(command, status=1).err and path.read_text() == "precious"
    run(f"{command} --force")
    assert path.read_bytes() != b"precious"


@pytest.mark.parametrize("more", ["", "--memory 1G"])
def test_a_class_that_the_model_never_saw_is_an_error_of_its_weight(run, more):
    rows = [f"{word} thing {n},{word},1\n" for n in range(20) for word in ("red", "blue", "green")]
    Path("a.csv").write_text("text,label,w\n" + "".join(rows))
    Path("b.csv").write_text("text,label,w\nred,pink,2\n" + "".join(rows[:6]))
    trained = run(f"train a.csv --text text --weight w --valid b.csv -o m {more}")
    scored = run("eval m b.csv --weight w --json --report r.html")
    for result in trained, scored:
        assert '1 row of classes that the model never saw, "pink"' in result.err
    results = json.loads(scored.out)
    for scores in results, fastlr.load("m").validation_:
        assert (scores["rows"], scores["accuracy"]) == (7, 0.75)
    assert [row["precision"] for row in results["classes"]] == [1, 1, 0.5]


def test_a_few_rows_with_several_labels_are_pointed_out(run):
    rows = [{"text": f"word{n % 2}", "labels": [f"c{n % 2}"]} for n in range(200)]
    rows[6]["labels"], rows[2]["labels"], rows[149]["labels"] = ["c0", "c1"], None, ["c1", "c0"]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "mend rows 7, 150" in run("train a.jsonl -o m").err
    assert run("train tags.txt -o m").err == ""


def test_a_model_remembers_how_its_file_was_read(run):
    rows = [f"{n % 9}.{n:03},5 {1 + n % 28:02}/02/2024 {int(n % 9 > 4)}\n" for n in range(1, 90)]
    Path("a.dat").write_text("".join(row for row in rows if row[0] != "0"))
    run("train a.dat -o m --no-header --label 3 --separator", " ")
    Path("one.dat").write_text("7.000 03/02/2024\n")
    Path("one.csv").write_text("column2,column1\n2024-02-03,7000\n")
    assert run("predict m one.dat").out == run("predict m one.csv").out


def test_a_model_of_text_with_no_header_knows_one_when_it_sees_it(run):
    Path("a.tsv").write_text("1\tgood\n0\tbad\n" * 9)
    run("train a.tsv -o m --no-header --label 1")
    Path("new.csv").write_text("id,comment\n7,good\n")
    assert [len(run(f"predict m {name}").rows) for name in ("a.tsv", "new.csv")] == [18, 1]


def test_typed_levels_in_parquet_are_those_of_python(run):
    odd = np.arange(60) % 2
    levels = [[b"\xff", b"\xfe"][k] for k in odd], np.where(odd, 1e-7, np.nan)
    table = pa.table({"key": levels[0], "rate": levels[1], "label": odd ^ (np.arange(60) % 7 == 0)})
    pq.write_table(table[:50], "a.parquet")
    run("train a.parquet -o m --categorical rate --C 1")
    printed = [float(row["p_1"]) for row in run("predict m a.parquet").rows]
    assert np.allclose(printed, fastlr.load("m").predict_proba(table[:50])[:, 1])
