import pytest

from fastlr import LogisticRegression, TextClassifier
from fastlr.predictor.explanations import Explanation, Share
from fastlr.predictor.shading import shares_by_piece

TEXT = "not good, not"
SPANS = {"not": [(0, 3), (10, 13)], "good": [(4, 8)], "not good": [(0, 8)]}
SHARES = [Share("not", -2.0), Share("good", 3.0), Share("not good", -4.0)]
EXPLANATION = Explanation(SHARES, "yes", 0.0, -3.0, 0.047, SPANS, TEXT)


def test_a_notebook_shows_the_text_shaded():
    html = EXPLANATION._repr_html_()
    assert '<span style="background:rgba(235,115,20,0.50)" title="-3.000">not</span>' in html
    assert '<span style="background:rgba(45,125,220,0.17)" title="+1.000">good</span>' in html


def test_what_a_notebook_is_given_stays_text():
    model = TextClassifier().fit(["<img> good", "<img> bad"] * 2, ["<u>", "<i>"] * 2)
    for row in "<img> good", ("<img> good",), ["<img>", "good"]:
        html = model.explain(row)._repr_html_()
        assert "good</span>" in html and not any(tag in html for tag in ("<img", "<u>", "<i>"))
    assert "x0" in LogisticRegression().fit([[0], [1]], [0, 1]).explain([[1]])._repr_html_()


def test_a_phrase_is_shared_among_its_occurrences_and_words():
    expected = [("not", -3), (" ", 0), ("good", 1), (", ", 0), ("not", -1)]
    assert shares_by_piece(TEXT, SHARES, SPANS, 100) == expected


@pytest.mark.parametrize("length", [0, 2, 4, 9])
def test_a_long_text_is_cut(length):
    pieces = shares_by_piece(TEXT, SHARES, SPANS, length)
    assert "".join(piece for piece, _ in pieces) == TEXT[:length]
