import io
import json
import random
import warnings
from datetime import date, datetime
from decimal import Decimal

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


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "text",
    [
        "y,at\n1,2024-05-01 10:30\n",
        "y\tat\n1\t10:30\n0\t9:05\n",
        "a\t9:00\t10:30\nb\t8:15\t9:05\n",
        "y\tscore\n1\t3:1\n0\t0:2\n",
    ],
)
def test_times_and_scores_are_not_libsvm(save, text):
    assert Source(save(text, "data.txt")).format == "csv"
    assert Source(save("1 10:30\n0 9:5 11:20\n", "data.txt")).format == "libsvm"


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"trained": {"decimal": ","}}])
def test_what_a_file_stores_as_a_number_is_never_parsed(save, options):
    rows = [[2.125, 1.375, "0,5"], [7, "2,5", "1.000,5"], ["n/a", "#REF!", "3"]]
    records = json_lines(*(dict(zip("abc", row, strict=True)) for row in rows))
    for path in save(workbook([list("abc"), *rows]), "a.xlsx"), save(records, "a.jsonl"):
        assert read(path, **options).to_pydict() == {
            "a": [2.125, 7, None],
            "b": [1.375, 2.5, None],
            "c": [0.5, 1000.5, 3],
        }
    path = save(parquet(a=[Decimal("2.125")], b=pa.array([1.375]).dictionary_encode()), "a.parquet")
    assert read(path, kinds=dict.fromkeys("ab", "number"), **options).to_pylist() == [
        {"a": 2.125, "b": 1.375}
    ]


def test_json_numerals_in_quotes_are_codes_only_beside_numbers_with_none(save):
    assert read(save(json_lines({"zip": "10115", "n": 1}), "a.jsonl"))["zip"].to_pylist() == [
        "10115"
    ]
    assert read(save(json_lines({"age": "31", "n": "1"}), "a.jsonl"))["age"].to_pylist() == [31]


def test_far_off_dates_of_spark(tmp_path):
    days = [datetime(9999, 12, 31), datetime(1500, 1, 1)]
    pq.write_table(pa.table({"t": days}), tmp_path / "a", use_deprecated_int96_timestamps=True)
    assert read(tmp_path / "a")["t"].to_pylist() == days


def test_objects_within_are_columns_and_lists_stay_lists(save):
    records = [
        {"who": {"age": 31, "home": {"town": "Lima"}}, "at": [0.5, 1], "ids": [4], "tags": ["a"]},
        {"who": None, "at": [2, 3], "ids": [], "tags": None},
    ]
    columns = pa.Table.from_pylist(records).to_pydict()
    for path in save(json_lines(*records), "a.jsonl"), save(parquet(**columns), "a.parquet"):
        table = read(path)
        assert table.select(["at", "ids", "tags"]).to_pydict() == {
            name: columns[name] for name in ("at", "ids", "tags")
        }
        assert (table["at"].type.value_type, table["ids"].type.value_type) == (
            pa.float64(),
            pa.int64(),
        )
        assert table.select(["who.age", "who.home.town"]).to_pydict() == {
            "who.age": [31, None],
            "who.home.town": ["Lima", None],
        }
        assert len(table.column_names) == 5
        assert "Lima" in str(read(path, columns=["who"])["who"][0].as_py())


def test_the_vectors_of_spark_are_lists(save):
    dense = {"type": 1, "size": None, "indices": None, "values": [1.0, 2, 3]}
    sparse = {"type": 0, "size": 3, "indices": [2], "values": [5.0]}
    assert read(save(parquet(v=[dense, sparse, None])))["v"].to_pylist() == [
        [1, 2, 3],
        [0, 0, 5],
        None,
    ]
    with pytest.raises(ValueError, match="262,144 places"):
        read(save(parquet(v=[sparse | {"size": 2**18}])))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "whole, layout",
    [
        ({"x": {"0": 1, "1": 2}, "y": {"0": 3, "1": 4}}, "a key for each column"),
        ({"x": [1, 2], "y": [3, 4]}, "a key for each column"),
        ({"0": {"x": 1}, "1": {"x": 2}}, "a key for each row"),
        ({"count": 2, "items": [{"x": 1}, {"x": 2}]}, "its rows under the key 'items'"),
        ({"columns": ["x"], "data": [[1], [2]]}, "its rows under the key 'data'"),
    ],
)
def test_a_table_in_one_json_object_is_refused_by_its_layout(save, whole, layout, indent):
    with pytest.raises(ValueError, match=layout):
        read(save(json.dumps(whole, indent=indent), "a.json"))


def test_other_mistakes_of_format_are_named(save):
    with pytest.raises(ValueError, match="ARFF"):
        read(save("% c\n@RELATION r\n\n@ATTRIBUTE a real\n@DATA\n1\n", "a.txt"))
    with pytest.raises(ValueError, match="'__label__b;late again'"):
        read(save("__label__Food,_Drink fine\n__label__b;late again\n", "a.txt"))
