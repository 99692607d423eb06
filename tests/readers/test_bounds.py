import pytest

from fastlr import read
from fastlr.readers import Source

pytestmark = pytest.mark.filterwarnings("error")

BODY = "weight,town,sold\n4.5,Lima,1\n2.5,Oslo,0\n7.5,Lima,1\n"
WORDS_FIRST = "town,weight,sold\nLima,4.5,1\nOslo,2.5,0\nLima,7.5,1\n"


@pytest.mark.parametrize(
    "text, passed_over",
    [
        ("# scale: kg, net\n# v2\n" + BODY, "'# scale: kg, net', '# v2'"),
        ("# one, two, three\n" + BODY, "# one"),
        ("#scale: kg, net\n" + BODY.replace("\n", "\n------,----,----\n", 1), "#scale"),
        (",group A,group B\n" + BODY, "group A, group B"),
        (BODY + "Source: the shop\n", "Source: the shop"),
        (BODY + ",,\nExported on Monday,,\n", "Exported on Monday"),
        (BODY + "Total,,2\n", "Total, 2"),
        (WORDS_FIRST + "(3 rows affected)\n\n", "3 rows affected"),
        (WORDS_FIRST + "\nDraft only\n", "Draft only"),
        (WORDS_FIRST + "合计,14.5,\n", "合计, 14.5"),
    ],
)
@pytest.mark.parametrize("predicting", [False, True])
def test_notes_and_totals_are_passed_over_and_quoted(save, text, passed_over, predicting):
    with pytest.warns(UserWarning, match=passed_over):
        table = read(save(text), columns=["weight", "sold"], predicting=predicting)
    assert table.to_pydict() == {"weight": [4.5, 2.5, 7.5], "sold": [1, 0, 1]}


@pytest.mark.parametrize(
    "last", ["Total rubbish,,", "Total,1.5,1", '"two\nlines",,', "Rome,,", "sum,,"]
)
def test_a_last_row_that_could_be_data_is_data(save, last):
    assert len(read(save(f"{WORDS_FIRST}{last}\n"), predicting=True)) == 4


@pytest.mark.parametrize(
    "text, expect",
    [
        ("0.5,1.5\n2,3\n", []),
        ("5\n6\n", []),
        (
            "ham,see you at the gate\nspam,win a prize right now\nham,call me when you land\n",
            ["ham"],
        ),
        ("31,Lima,yes\n45,Oslo,no\n28,Lima,yes\n", ["yes"]),
    ],
)
def test_a_first_row_of_data_is_never_taken_for_the_header(save, text, expect):
    with pytest.raises(ValueError, match="looks like data; pass header=False"):
        Source(save(text), expect=expect).table()
    assert len(read(save(text), header=False)) == len(read(save(text), header=True)) + 1


@pytest.mark.parametrize(
    "text, expect",
    [
        ("text,spam\nsee you at the gate,ham\nwin a prize right now,spam\n", ["spam"]),
        ("0,1,2\n0,5,6\n1,7,8\n", ["0"]),
        ("country,2019,2020\nPeru,1,2\nChad,3,4\n", ["label"]),
        ("text,label\nlabel,text\nb,c\n", ["label"]),
    ],
)
def test_a_header_that_is_a_little_like_data_raises_no_alarm(save, text, expect):
    assert len(Source(save(text), expect=expect).table()) == 2


def test_a_repeated_name_is_renamed(save):
    with pytest.warns(UserWarning, match='another column named "a", which is read as "a.2"'):
        assert read(save("a,a,a.1\n1,2,3\n")).to_pylist() == [{"a": 1, "a.2": 2, "a.1": 3}]


def test_the_row_names_that_r_writes(save):
    table = read(save('"kg" "town"\n"van 1" 4.5 "Lima"\n"van 2" 2 "Oslo"\n'), separator=" ")
    assert table.to_pylist()[1] == {"column1": "van 2", "kg": 2, "town": "Oslo"}
    for text in "id,text\n1,good,yes\n2,bad,no\n", "kg,town\n4,5,Lima\n2,5,Oslo\n":
        with pytest.raises(ValueError, match="this row has 3"):
            read(save(text))


def test_a_model_of_a_file_with_no_header_still_takes_plain_text(save):
    trained = {"header": False, "separator": ","}
    for text, format in (
        ("1,good food\n0,bad\n", "csv"),
        ("good, really\n", "text"),
        ("ok\n", "text"),
    ):
        source = Source(save(text, "new"), expect=["column2"], predicting=True, trained=trained)
        assert (source.format, len(source.table())) == (format, text.count("\n"))
