import csv
import gzip
import io
import json
import random
import warnings

import pyarrow as pa
import pytest

from fastlr import read
from fastlr.readers import Source

CLEAN = 'review,price,label\n"good, really",1.5,yes\nbad,2.25,no\n'
TABLE = {"review": ["good, really", "bad"], "price": [1.5, 2.25], "label": ["yes", "no"]}
SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": "review;price;label\ngood, really;1,5;yes\nbad;2,25;no\n",
    "tabs": "review\tprice\tlabel\ngood, really\t1.5\tyes\nbad\t2.25\tno\n",
    "bars": "review|price|label\ngood, really|1.5|yes\nbad|2.25|no\n",
    "declared separator": "sep=,\n" + CLEAN,
    "title": "Reviews\n\n" + CLEAN,
    "padded title": "Reviews,,\n,,\n" + CLEAN,
    "notes": "Exported,Monday\nBy,Ann\n\n" + CLEAN,
    "empty rows": CLEAN.replace("bad", "\n,,\n  \nbad") + "\n\n",
    "joined files": CLEAN.replace("bad", "review,price,label\nbad"),
    "padding": ' review , price , label\n "good, really", 1.5, yes \nbad , 2.25,no\n',
    "separator after every row": CLEAN.replace("\n", ",\n"),
    "separator after data rows": CLEAN.replace("yes", "yes,").replace("no", "no,"),
}


@pytest.mark.filterwarnings("ignore:passed over")
@pytest.mark.parametrize("name", ["data.csv", "data.tsv"])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(save, form, name):
    assert read(save(SAVED[form], name)).to_pydict() == TABLE


def test_columns_come_out_as_asked_for(save):
    table = read(save(" Review ,LABEL,x\ngood,1,2\n"), columns=["label", "review"])
    assert table.to_pylist() == [{"label": 1, "review": "good"}]


def test_no_header_with_a_junk_first_line(save):
    path = save("|1x3 junk\n25, Private, a\n?, ?, b\n38, State, a\n", "people.test")
    table = read(path, header=False, columns=["1", "column2"])
    assert table.to_pydict() == {"1": [25, None, 38], "column2": ["Private", "?", "State"]}


def test_an_unnamed_index_column_is_no_title(save):
    assert read(save(",label\n0,a\n1,b\n")).column_names == ["column1", "label"]


def test_a_first_row_with_one_value_is_data_when_there_is_no_header(save):
    assert len(read(save("5,,\n6,a,b\n7,c,d\n"), header=False)) == 3


def test_commas_in_a_file_of_one_column_are_text(save):
    table = read(save("review\ngood, really\nbad, sadly\n"), columns=["review"])
    assert table["review"].to_pylist() == ["good, really", "bad, sadly"]


def test_a_header_alone_gives_no_rows(save):
    assert read(save("a,b\n")).to_pydict() == {"a": [], "b": []}


@pytest.mark.parametrize(
    "content, texts",
    [
        ('text\na\n\n""\n"b\nc"\n', ["a", None, None, "b\nc"]),
        ("text,n\na,1\n,\n\nb,2\n", ["a", None, "b"]),
    ],
)
def test_prediction_keeps_empty_rows(save, content, texts):
    assert Source(save(content), predicting=True).table()["text"].to_pylist() == texts


@pytest.mark.parametrize(
    "content, message",
    [
        ("a,b\n1,x\n2,y,z\n3,w\n", "has 2 columns, but this row has 3: '2,y,z'"),
        ("a,b\n1,x\n3,w\n2", "may be cut short: its last row, '2', is the only one"),
        ('a,b\n1,"open\n2,y\n3,z\n', "quote that is not closed.*open"),
        ('a,b\n1,"open\n2,y\n3,"z"\n', "quote that is not closed.*open"),
        ("\n\n", "is empty"),
        ("a,b\ncafé,1\n".encode("cp1252"), "encoding="),
        ("a,b\n1,2\n".encode("utf-16"), "encoding="),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be unpacked as .gz"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(save, content, message):
    with pytest.raises(ValueError, match=f"data.csv .*{message}"):
        read(save(content))


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-8-sig"])
def test_a_named_encoding(save, encoding):
    path = save("评论,label\n好吃,1\n".encode(encoding))
    assert read(path, encoding=encoding).to_pylist() == [{"评论": "好吃", "label": 1}]


def test_a_tsv_cell_that_begins_with_a_quote_swallows_no_rows(save):
    texts = ['"open', "plain", 'five inches"', '"Best" ever', '"never closed']
    path = save("text\tn\n" + "".join(f"{text}\t1\n" for text in texts), "data.tsv")
    assert read(path)["text"].to_pylist() == texts


def test_quotes_within_a_plain_cell_are_kept(save):
    table = read(save('text,n\n"Best" ever,1\na 5" nail,2\n'))
    assert table["text"].to_pylist() == ['"Best" ever', 'a 5" nail']


def test_a_cell_larger_than_several_blocks(save):
    text = "a long line, and more\n" * 500_000 + "end"
    assert read(save(f'text,n\n"{text}",1\nb,2\n'))["text"].to_pylist() == [text, "b"]


@pytest.mark.parametrize("separator", ",;\t")
def test_whatever_the_csv_module_writes_reads_back(save, small_blocks, separator):
    rng = random.Random(0)
    for _ in range(60):
        cells = ["".join(rng.choices('ab好\\ ,;\t"\n', k=rng.randrange(9))) for _ in range(90)]
        rows = [[f"{cell}x".strip() for cell in cells[at : at + 3]] for at in range(0, 90, 3)]
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([["p", "q", "r"], *rows])
        table = read(save(text.getvalue()), columns=["p", "q", "r"])
        assert [list(row.values()) for row in table.to_pylist()] == rows


@pytest.mark.parametrize("gap", ["", " \n", "short\n"])
def test_two_tsv_quotes_that_could_enclose_rows_are_a_question(save, gap):
    path = save(f'text\tn\n"top\t1\nmiddle\t2\n{gap}size 6"\t3\nlast\t4\n', "data.tsv")
    with pytest.raises(ValueError, match="several rows; pass quotes=True or quotes=False"):
        read(path)
    with warnings.catch_warnings(action="ignore"):
        assert read(path, quotes=False)["n"].drop_null().to_pylist() == [1, 2, 3, 4]
    assert read(path, quotes=True)["n"].to_pylist() == [3, 4]


def test_other_quotes_show_that_a_tsv_cell_is_in_quotes(save):
    path = save('n\ttext\n1\t"steps:\n2\tstir"\n3\t"a ""b"""\n', "data.tsv")
    assert read(path)["text"].to_pylist() == ["steps:\n2\tstir", 'a "b"']


@pytest.mark.parametrize("separator", ",\t")
def test_quotes_escaped_by_a_backslash(save, small_blocks, separator):
    texts = ['5", tall', 'is 5"', ",b", 'a "b", c', 'it is 6"', 'x\n"y" \\ z', '"q"', "plain"] * 9
    rows = [
        f"{n}{separator}{json.dumps(text)}\n".replace("\\n", "\n") for n, text in enumerate(texts)
    ]
    assert read(save(f"n{separator}text\n" + "".join(rows)))["text"].to_pylist() == texts
    assert read(save('n,text\n1,"C:\\"\n2,"\\""b"\n'))["text"].to_pylist() == ["C:\\", '\\"b']


@pytest.mark.parametrize(
    "separator, text",
    [
        (" ", 'n city\n   1  "Le Mans"  \r\n22\tOslo\n'),
        ("::", 'n::city\n1::"Le Mans"\n22::Oslo\n'),
        ("¦", "n¦city\n1¦Le Mans\n22¦Oslo\n"),
        ("^", "n^city\n1^Le Mans\n22^Oslo\n"),
    ],
)
def test_a_named_separator_is_followed_and_remembered(save, separator, text):
    source, rows = (
        Source(save(text, "a"), separator=separator),
        {"n": [1, 22], "city": ["Le Mans", "Oslo"]},
    )
    assert source.table().to_pydict() == rows
    for again in text, "city,n\nLe Mans,1\nOslo,22\n":
        assert (
            read(save(again, "b"), columns=list(rows), trained=source.reading).to_pydict() == rows
        )


def test_short_rows_keep_their_places_and_are_counted_once(save, small_blocks):
    lines = ["1,2,3", '4,"a\nb"', "", " ", "6"] * 20
    source = Source(save("p,q,r\n" + "\n".join(lines)))
    with pytest.warns(UserWarning, match="has 40 rows with fewer than 3 cells") as caught:
        tables = source.table(), pa.concat_tables(source.batches())
    assert len(caught) == 1 and tables[0] == tables[1]
    assert tables[0].to_pydict() == {
        "p": [1, 4, 6] * 20,
        "q": ["2", "a\nb", None] * 20,
        "r": [3, None, None] * 20,
    }


def test_a_very_wide_table(save, small_blocks):
    rows = [[f"c{k}" for k in range(1000)], *([str(n)] * 1000 for n in range(4))]
    table = read(save("".join(",".join(row) + "\n" for row in rows)), columns=["c0", "c999"])
    assert table.to_pydict() == {"c0": [0, 1, 2, 3], "c999": [0, 1, 2, 3]}
