import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fastlr.readers import writers

TEXTS = ['say "hi", 好', "two\nlines", "a\tb"]
LOADERS = {
    "out.csv": pd.read_csv,
    "out.CSV.gz": pd.read_csv,
    "out.tsv": lambda path: pd.read_csv(path, sep="\t"),
    "out.jsonl": lambda path: pd.read_json(path, lines=True, precise_float=True),
    "out.parquet": pd.read_parquet,
}


def write(batches, path=None):
    writers.write(map(pa.table, batches), path)


def printed(capsys, **columns):
    write([columns])
    return list(csv.reader(io.StringIO(capsys.readouterr().out, newline="")))


@pytest.mark.parametrize("name", LOADERS)
def test_batches_read_back_in_pandas(tmp_path, name):
    batch = {"label": np.array(TEXTS), "p": np.array([0.1, 1e-300, -2]), "id": pa.array([1, 2, 3])}
    write([batch, batch], tmp_path / name)
    assert LOADERS[name](tmp_path / name).to_dict("list") == {
        "label": TEXTS * 2,
        "p": [0.1, 1e-300, -2] * 2,
        "id": [1, 2, 3] * 2,
    }


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(capsys):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "-1\n=2"]
    harmless = ["-1", "+1", "-1.5e-3", "007", "a=b", "<=50K"]
    rows = printed(capsys, **{"=head": formulas + harmless})
    assert [row[0] for row in rows] == ["'=head", *("'" + text for text in formulas), *harmless]


def test_an_empty_value_is_still_a_row(capsys):
    assert printed(capsys, label=[["a", "b"], []]) == [["label"], ["a|b"], [""]]


def test_no_rows_give_a_header(capsys):
    assert printed(capsys, label=[], p=np.empty(0)) == [["label", "p"]]


def test_json_has_lists_and_no_nan(tmp_path):
    write([{"label": [["a", "b"]], "p": np.array([np.nan])}], tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == '{"label": ["a", "b"], "p": null}\n'


@pytest.mark.parametrize("name", LOADERS)
def test_a_failure_leaves_no_file(tmp_path, name):
    def batches():
        yield {"label": TEXTS}
        raise ValueError("a bad row")

    with pytest.raises(ValueError, match="a bad row"):
        write(batches(), tmp_path / name)
    assert not list(tmp_path.iterdir())
