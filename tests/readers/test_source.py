import gzip
import subprocess
import sys
from datetime import datetime

import pyarrow as pa
import pytest

from fastlr import read
from fastlr.readers import Source

# Only the last row shows what each column is.
LATE = "n,id,day,empty\n" + "1,7,01/02/2024,\n" * 50 + "2.5,007,31/01/2024,3\n"


def test_batches_have_the_types_of_the_whole_file(save, small_blocks):
    source = Source(save(LATE))
    for _ in range(2):
        batches = list(source.batches())
        assert len(batches) > 5 and pa.concat_tables(batches) == read(save(LATE))
    first = {"n": 1.0, "id": "7", "day": datetime(2024, 2, 1), "empty": None}
    assert batches[0].to_pylist()[0] == first


def test_an_imposed_date_looks_ahead_for_its_order(save, small_blocks):
    first = next(Source(save(LATE), predicting=True).batches(["day"], {"day": "date"}))
    assert first["day"][0].as_py() == datetime(2024, 2, 1)


def test_a_late_stray_word_is_reported_in_batches_too(save, small_blocks):
    source = Source(save("n,m\n" + "1.5,2\n" * 99 + "ten,2\n"))
    for kinds in None, {"n": "number", "m": "number"}:
        with pytest.raises(ValueError, match="'ten'"):
            list(source.batches(kinds=kinds))


def test_several_files_each_saved_its_own_way(save):
    paths = [save("x,id\n1,7\n", "a.csv"), save("ID;X\n007;2,5\n", "b.csv")]
    assert read(paths).to_pydict() == {"x": [1, 2.5], "id": ["7", "007"]}
    with pytest.raises(ValueError, match='c.csv has no column "id"'):
        read([*paths, save("x,y\n1,2\n", "c.csv")])
    with pytest.raises(ValueError, match="a.csv is csv but .*d is libsvm"):
        read([*paths, save("1 1:1\n", "d")])


def test_a_pipe_can_be_read_again_for_training(pipe):
    source = Source(pipe(gzip.compress(LATE.encode())))
    assert len(source.table()) == sum(map(len, source.batches())) == 51


def test_a_pipe_streams_for_prediction(pipe, small_blocks):
    batches = Source(pipe("a line\n" * 10_000), predicting=True).batches()
    rows = len(next(batches))
    assert sys.stdin.buffer.tell() < 20_000
    assert rows + sum(map(len, batches)) == 10_000


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_estimate_is_near_the_truth(save, pack):
    text = "n,word\n" + "".join(f"{n * 7919 % 10007},word {n}\n" for n in range(20_000))
    source = Source(save(pack(text.encode())))
    assert 0.5 < source.estimate_bytes() / source.table().nbytes < 2


@pytest.mark.parametrize(
    "options", [{"format": "cvs"}, {"encoding": "cvs"}, {"decimal": "cvs"}, {"kinds": {"n": "cvs"}}]
)
def test_a_wrong_option_is_named(save, options):
    with pytest.raises(ValueError, match="'cvs'"):
        read(save(LATE), **options)


@pytest.mark.parametrize(
    "content, kinds, unwanted",
    [
        ("good food\n", {"text": "string"}, ["pyarrow.compute"]),
        ("text,n\ngood food,1\n", {"text": "string", "n": "string"}, ["pyarrow.compute"]),
        ("text,n,day\n good,(1.5),5 Mar 2024\n,NA,\n", {"n": "number", "day": "date"}, []),
        ('{"text": "good", "n": 1}', {"text": "string", "n": "number"}, []),
    ],
)
def test_a_short_prediction_imports_little(save, content, kinds, unwanted):
    script = f"""
import sys, numpy, pyarrow as pa
from fastlr.cells.arrow import from_numpy
from fastlr.readers import Source
from fastlr.readers.writers import write
source = Source({str(save(content, "data"))!r}, expect={list(kinds)}, predicting=True)
tables = source.batches(kinds={kinds})
write((pa.table({{"a": b["text"], "p": from_numpy(numpy.ones(len(b)))}}) for b in tables), None)
assert not (found := {{"pandas", "scipy", "joblib", *{unwanted}}} & set(sys.modules)), found
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.startswith("a,p\ngood") and not result.returncode, result.stderr


def test_an_open_file_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    with open(tmp_path / "a.csv") as file, pytest.raises(TypeError, match="not an open file"):
        read(file)


def test_a_column_can_be_read_twice_as_two_kinds(save):
    table = Source(save("N,m\n07,1\n")).table({"n": "n", "id": "n"}, {"n": "number"})
    assert table.to_pylist() == [{"n": 7, "id": "07"}]


def test_how_the_training_file_was_read_holds_until_a_file_shows_otherwise(save):
    source = Source(save("0,5;31/01/2024;a\n"), header=False)
    source.table()
    assert source.reading.items() >= {"header": False, "decimal": ",", "dayfirst": True}.items()

    def first(text, **options):
        names = ["column1", "column2"]
        row = read(save(text), columns=names, trained=source.reading, **options).to_pylist()[0]
        return row["column1"], row["column2"].month

    assert first("2.500;03/04/2024;a\n") == (2500, 4)
    assert first("column2;column1\n03/04/2024;2.500\n") == (2500, 4)
    assert first("2.500;03/04/2024;a\n1.5;03/31/2024;b\n") == (2.5, 3)
    assert first("2.500;03/04/2024;a\n", decimal=".", dayfirst=False) == (2.5, 3)


def test_a_late_row_overrules_the_training_file_from_the_first_batch_on(save, small_blocks):
    path = save("n;m\n" + "2.500;a\n" * 50 + "1.5;a\n")
    source = Source(path, predicting=True, trained={"decimal": ","})
    assert next(source.batches(["n"], {"n": "number"}))["n"][0].as_py() == 2.5


def test_a_pipe_is_never_read_in_two_spellings(pipe, small_blocks):
    source = Source(pipe("n\tm\n" + "2.500\ta\n" * 50 + "1,5\ta\n"), predicting=True)
    with pytest.raises(ValueError, match="'1,5' is not"):
        list(source.batches(["n"], {"n": "number"}))
