from datetime import UTC, datetime

import pytest

from fastlr import read
from fastlr.readers import Source


@pytest.fixture
def column(save):
    """Reads cells as one column of a tab-separated file."""

    def column(*cells, kind=None, **options):
        path = save("x\tother\n" + "".join(f"{cell}\tw\n" for cell in cells))
        return read(path, kinds=kind and {"x": kind}, **options)["x"].to_pylist()

    return column


@pytest.mark.parametrize(
    "cells, values",
    [
        (["1", "-2", "0"], [1, -2, 0]),
        (["1.5", "+2", "1e3", ".5"], [1.5, 2.0, 1000.0, 0.5]),
        (["1", "", "?", "NA", "n/a", "NaN"], [1, None, None, None, None, None]),
        (["1,5", "1.234,5", "1.000"], [1.5, 1234.5, 1000.0]),
        (["1,234.5", "1,000", "12,34,567"], [1234.5, 1000.0, 1234567.0]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1 234,5", "1\u00a0234\u00a0567"], [1234.5, 1234567.0]),
        (["−3", "(4.5)", "6-", "１２", "$5", "12%"], [-3.0, -4.5, -6.0, 12.0, 5.0, 0.12]),
    ],
)
def test_numbers(column, cells, values):
    assert repr(column(*cells)) == repr(values)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["12345678901234567890", "12345678901234567891"],
        ["9007199254740993", "1"],
        ["0x1F", "0x20"],
        ["1.2.10", "1.3.11"],
        ["NA", "EU", "None", "?"],
        ["10.0.0.1", "10.0.0.2"],
    ],
)
def test_identifiers_and_words_stay_as_written(column, cells):
    assert column(*cells) == cells


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y"]
    + ["%d-%b-%y", "%B %d, %Y", "%Y年%m月%d日"],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p"])
def test_dates(column, spelling, clock):
    moments = [datetime(2024, 3, 5, 0, 7), datetime(1999, 12, 31, 14, 30)]
    expected = moments if clock else [moment.replace(hour=0, minute=0) for moment in moments]
    cells = [moment.strftime(spelling + clock) for moment in moments]
    assert column(*cells, "NA") == [*expected, None]


@pytest.mark.parametrize("day", ["2024-03-05", "2024/03/05"])
def test_offsets_become_utc(column, day):
    cells = [f"{day}T10:00:00Z", f"{day}T15:30:00+05:30", f"{day} 06:30:00-0330"]
    assert column(*cells) == [datetime(2024, 3, 5, 10, tzinfo=UTC)] * 3


@pytest.mark.parametrize("day", ["2024-03-05", "5 Mar 2024"])
@pytest.mark.parametrize(
    "offsets, zone",
    [(["+05:30"], "+05:30"), (["-0400", "-0500"], "-05:00"), (["+08:00", ""], "UTC"), ([""], None)],
)
def test_one_place_keeps_its_zone(save, day, offsets, zone):
    path = save("t,n\n" + "".join(f"{day} 23:00{offset},1\n" for offset in offsets))
    first = datetime.fromisoformat(f"2024-03-05 23:00{offsets[0]}")
    for table in read(path), next(Source(path).batches(["t"], {"t": "date"})):
        assert (table["t"].type.tz, table["t"][0].as_py()) == (zone, first)


def test_an_ambiguous_date_is_reported_until_the_order_is_given(column):
    with pytest.raises(ValueError, match="'01/02/2024' has the day or the month.*dayfirst=True"):
        column("01/02/2024", "03/04/2024")
    assert column("01/02/2024", dayfirst=True) == [datetime(2024, 2, 1)]
    assert column("01/02/2024", dayfirst=False) == [datetime(2024, 1, 2)]


def test_an_ambiguous_number_is_reported_until_the_mark_is_given(column, save):
    with pytest.raises(ValueError, match="'1,234' has a decimal mark or a thousands.*decimal="):
        column("1,234", "5")
    with pytest.raises(ValueError, match="'1.234'"):
        read(save("x;y\n1.234;a\n"))
    assert column("1,234", decimal=",") == [1.234]
    assert column("1,234", decimal=".") == [1234]


def test_other_columns_settle_a_spelling(save):
    row = read(save("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n")).to_pylist()[0]
    assert (row["a"], row["c"]) == (1234, datetime(2024, 2, 1))


def test_a_stray_word_is_reported(column):
    with pytest.raises(ValueError, match="column \"x\" of .* holds numbers, but 'ten' is not"):
        column("1", "2", "ten", "4")
    with pytest.raises(ValueError, match="holds dates, but '2024-02-30' is not"):
        column("2024-02-01", "2024-02-02", "2024-02-30")
    with pytest.raises(ValueError, match="holds numbers"):
        column("1.5", "2.5", "3,5")


def test_a_stray_word_in_an_unread_or_string_column_stops_nothing(save):
    path = save("x,y\n1,5\n2,6\nten,7\n")
    assert read(path, columns=["y"]).to_pydict() == {"y": [5, 6, 7]}
    assert read(path, kinds={"x": "string"})["x"].to_pylist() == ["1", "2", "ten"]


def test_a_column_of_many_words_among_numbers_is_strings_and_says_so(column):
    cells = ["2", "3", "4", "more"] * 5
    with pytest.warns(UserWarning, match="'more'.*read as strings"):
        assert column(*cells) == cells


def test_imposed_kinds_type_a_single_row(column):
    assert repr(column("007", kind="number")) == "[7.0]"
    assert column("7", kind="string") == ["7"]
    assert column("?", kind="number") == column("", kind="date") == [None]
    with pytest.raises(ValueError, match="'ten' is not"):
        column("ten", kind="number")


def test_lists_of_codes_are_no_decimals_beside_numbers_with_points(save):
    with pytest.warns(UserWarning, match="'4,12' has a comma where other numbers have points"):
        assert read(save("a\tb\n4,12\t0.5\n3\t1.5\n"))["a"].to_pylist() == ["4,12", "3"]
    assert read(save("a\tb\n4,05\t0.5\n"))["a"].to_pylist() == [4.05]
    assert read(save("a\tb\tc\n4,12\t0.5\t1,5\n"))["a"].to_pylist() == [4.12]


def test_a_spreadsheets_errors_are_missing_and_read_names_its_own_argument(column):
    assert column("1", "#DIV/0!", "#VALUE!", "2") == [1, None, None, 2]
    with pytest.raises(ValueError, match="with kinds=$"):
        column("1", "2", "ten")
