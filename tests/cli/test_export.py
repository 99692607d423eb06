from pathlib import Path

import duckdb
import onnx
import pytest


def test_the_query_gives_what_predict_does(run):
    expected = run("predict orders.fastlr orders.csv --keep id,label --threshold 0.3").rows
    run("export orders.fastlr -o model.sql --table shop.orders --keep id,label --threshold 0.3")
    with duckdb.connect() as connection:
        connection.execute("CREATE SCHEMA shop; CREATE TABLE shop.orders AS FROM 'orders.csv'")
        rows = connection.execute(Path("model.sql").read_text("utf-8")).df().sort_values("id")
    assert list(rows) == list(expected[0]) == ["id", "input_label", "label", "p_0", "p_1"]
    assert rows.label.tolist() == [int(row["label"]) for row in expected]
    assert rows.p_1.tolist() == pytest.approx([float(row["p_1"]) for row in expected], abs=1e-6)


def test_an_export_replaces_only_an_export(run):
    for name in "model.sql", "model.onnx":
        Path(name).write_text("SELECT 1")
        assert "--force" in run(f"export orders.fastlr -o {name}", status=1).err
        run(f"export orders.fastlr -o {name} --force")
        run(f"export matrix.fastlr -o {name}")
    assert [each.name for each in onnx.load("model.onnx").graph.input][:2] == ["x0", "x1"]


def test_mistakes_are_named(run):
    assert ".sql or .onnx" in run("export orders.fastlr -o model.txt", status=1).err
    assert "for SQL" in run("export orders.fastlr -o model.onnx --keep id", status=1).err
    assert "--dialect must" in run("export orders.fastlr -o m.sql --dialect x", status=1).err
    assert "fastlr serve" in run("export reviews.fastlr -o m.sql", status=1).err
