import pytest

from fastlr.predictor.explanations import Explanation, Share
from fastlr.report.mistakes import shares_by_piece

TEXT = "not good, not"
SPANS = {"not": [(0, 3), (10, 13)], "good": [(4, 8)], "not good": [(0, 8)]}
SHARES = [Share("not", -2.0), Share("good", 3.0), Share("not good", -4.0)]
EXPLANATION = Explanation(SHARES, "yes", 0.0, -3.0, 0.047, SPANS)


def test_a_phrase_is_shared_among_its_occurrences_and_words():
    expected = [("not", -3), (" ", 0), ("good", 1), (", ", 0), ("not", -1)]
    assert shares_by_piece(TEXT, EXPLANATION, 100) == expected


@pytest.mark.parametrize("length", [0, 2, 4, 9])
def test_a_long_text_is_cut(length):
    pieces = shares_by_piece(TEXT, EXPLANATION, length)
    assert "".join(piece for piece, _ in pieces) == TEXT[:length]
