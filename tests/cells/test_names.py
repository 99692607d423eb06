import pytest

from fastlr.cells.names import find_column


@pytest.mark.parametrize(
    "wanted, header, found",
    [
        ("label", ["Label", "label"], "label"),
        ("label", ["review", " LABEL "], " LABEL "),
        ("price (usd)", ["Price （USD）"], "Price （USD）"),
        ("user_id", ["User ID"], "User ID"),
        ("2", ["column1", "column2"], "column2"),
    ],
)
def test_the_exact_name_wins_and_else_the_only_like_one(wanted, header, found):
    assert find_column(wanted, header) == found


def test_a_missing_or_doubtful_name_is_an_error():
    message = '^reviews.csv has no column "lable"; its columns are review, label$'
    with pytest.raises(ValueError, match=message):
        find_column("lable", ["review", "label"], "reviews.csv")
    with pytest.raises(ValueError, match="could be any"):
        find_column("label", ["Label", "LABEL"])
