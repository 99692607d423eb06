import io
import json
import random
import warnings
from datetime import date, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastlr import read
from fastlr.readers import Source


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


SAMPLES = {
    "csv": b'text,n,day\n"a, b",1.5,2024-01-31\nc,-2,2024-02-01 10:00\n"d ""e""",3,5 Mar 2024\n',
    "jsonl": b'{"text": "a", "n": 1.5, "tags": ["x"]}\n{"text": "b\\n", "n": null, "tags": []}\n',
    "libsvm": b"+1 qid:1 1:0.5 7:-1e-3 # c\n-1 3:1 2:0.12345678901234567\n1,2 4:1\n",
    "fasttext": "__label__a __label__b 好吃\n__label__c not good\n".encode(),
    "text": b"good, really\n\nbad\nnot so bad\n",
    "parquet": parquet(text=["a", None], n=[1.5, 2]),
    "excel": workbook([["text", "n"], ["a", 1.5]]),
}


@pytest.mark.parametrize("format", SAMPLES)
@pytest.mark.parametrize("predicting", [False, True])
def test_formats_are_known_by_content_in_files_and_pipes(save, pipe, format, predicting):
    sources = [
        Source(path, predicting=predicting)
        for path in (save(SAMPLES[format], "data"), pipe(SAMPLES[format]))
    ]
    assert [source.format for source in sources] == [format] * 2
    first, second = (
        next(s.matrices()).labels if format == "libsvm" else s.table() for s in sources
    )
    assert len(first) and first == second


@pytest.mark.parametrize("format", SAMPLES)
def test_mutated_files_give_a_result_or_a_clear_error(save, format):
    rng = random.Random(format)
    outcomes = set()
    for _ in range(400):
        content = bytearray(SAMPLES[format])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(content) + 1)
            insert = rng.choices(b'\0\t\n\r\x0c "#,-.019:;[]e{}\xff', k=rng.randrange(3))
            content[at : at + rng.choice([0, 1, len(insert), 20])] = insert
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                result = read(save(bytes(content), "mutant"), format=format)
        except ValueError as error:
            assert "mutant" in str(error) and "\n" not in str(error)
            outcomes.add("refused")
        else:
            if format == "libsvm":
                result.csr.to_scipy().check_format(full_check=True)
                result = result.labels
            result.validate(full=True)
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


def test_every_line_of_plain_text_is_one_row(save):
    lines = ["text, with a comma", "", '"quoted', "  ", "a\u2028b\x0cc\rd", "007"]
    source = Source(save("\r\n".join(lines), "new.txt"), expect=["review"], predicting=True)
    assert source.table()["text"].to_pylist() == lines


def test_a_pipe_is_a_table_only_under_an_expected_header(pipe):
    def format(content):
        return Source(pipe(content), expect=["review"], predicting=True).format

    assert format("id,Review\n1,good\n") == format("review\ngood\n") == "csv"
    assert format("good, really\nbad, sadly\n") == format("5 10:30\n") == format("") == "text"


def test_fasttext_labels_stand_anywhere_in_a_line(save):
    path = save("__label__a __label__b good food\nbad __label__c\n\nno a__label__x\n", "f.txt")
    assert read(path).to_pydict() == {
        "labels": [["a", "b"], ["c"], None],
        "text": ["good food", "bad", "no a__label__x"],
    }


def test_json_keeps_ids_and_finds_late_keys_and_lists(save, small_blocks):
    records = [{"id": 10**19 + n, "n": n, "tags": "a"} for n in range(20)]
    records.append({"id": 1, "n": "2.5", "tags": ["b", 3], "late": True})
    table = read(save("\n".join(map(json.dumps, records)), "data.jsonl")).to_pylist()
    assert table[1] == {"id": "10000000000000000001", "n": 1.0, "tags": ["a"], "late": None}
    assert table[-1] == {"id": "1", "n": 2.5, "tags": ["b", "3"], "late": "true"}


def test_a_json_array(save, small_blocks):
    records = [{"n": n} for n in range(30)]
    assert read(save(json.dumps(records, indent=2), "data.json")).to_pylist() == records


def test_excel_finds_its_sheet_and_header(save):
    notes = [["note"]] * 30
    rows = [["Title"], [], ["id", "n", "day"], ["007", 1, date(2024, 3, 5)], [], ["8", 2, None]]
    assert read(
        save(workbook(notes, rows), "data.xlsx"), columns=["id", "n", "day"]
    ).to_pylist() == [
        {"id": "007", "n": 1, "day": datetime(2024, 3, 5)},
        {"id": "8", "n": 2, "day": None},
    ]


def test_parquet_keeps_its_types_unless_a_kind_is_imposed(save):
    moment = pa.array([0], pa.timestamp("s", "Asia/Tokyo"))
    path = save(parquet(code=["12"], n=[7], tags=[["a"]], at=moment), "data.parquet")
    assert read(path) == pq.read_table(path)
    table = read(path, kinds={"code": "number", "n": "string", "tags": "string", "at": "date"})
    assert table.drop(["at"]).to_pylist() == [{"code": 12.0, "n": "7", "tags": ["a"]}]
    assert table["at"].type.tz == "Asia/Tokyo"


def test_parquet_files_of_different_types(save):
    whole, real, words = (save(parquet(n=[n]), f"{n}.parquet") for n in (1, 2.5, "x"))
    assert read([whole, real])["n"].to_pylist() == [1, 2.5]
    with pytest.raises(ValueError, match="int64 in .*1.parquet but string in .*x.parquet"):
        read([whole, words])


def test_excel_names_a_like_sheet_that_it_leaves_out(save):
    rows = [["review", "label"], ["good", "yes"], ["bad", "no"]]
    path = save(workbook(rows[:2], rows), "months.xlsx")
    with pytest.warns(UserWarning, match="only sheet .* has the same columns"):
        assert len(read(path)) == 2
