"""Shares as HTML: text in one colour where it speaks for a class, and another where against."""

from collections.abc import Iterable, Mapping
from html import escape
from itertools import pairwise

import numpy as np

FOR, AGAINST = "45,125,220", "235,115,20"
# More of a text would hide the rest of a page.
MOST_CHARACTERS = 1500

Shares = Iterable[tuple[str, float]]
Spans = Mapping[str, list[tuple[int, int]]]


def shaded(pieces: Shares, between: str = "") -> str:
    """Deeper where the share is larger. The text is escaped."""
    pieces = list(pieces)
    largest = max((abs(share) for _, share in pieces), default=0)

    def marked(text: str, share: float) -> str:
        if not share:
            return escape(text)
        colour = f"rgba({FOR if share > 0 else AGAINST},{0.5 * abs(share) / largest:.2f})"
        return f'<span style="background:{colour}" title="{share:+.3f}">{escape(text)}</span>'

    return between.join(marked(*piece) for piece in pieces)


def shaded_text(text: str, shares: Shares, spans: Spans) -> str:
    words = shaded(shares_by_piece(text, shares, spans, MOST_CHARACTERS))
    return f'<p dir="auto">{words}{" …" if len(text) > MOST_CHARACTERS else ""}</p>'


def shares_by_piece(
    text: str, shares: Shares, spans: Spans, length: int
) -> list[tuple[str, float]]:
    """The first `length` characters in pieces, each with its share of the logit.

    A phrase's share is divided evenly among its occurrences, and then among their words.
    """
    occurrences = [
        (start, min(end, length), share / len(places))
        for places, share in ((spans[phrase], share) for phrase, share in shares)
        for start, end in places
        if start < length
    ]
    cuts = sorted({0, min(len(text), length), *(at for each in occurrences for at in each[:2])})
    pieces = [text[start:end] for start, end in pairwise(cuts)]
    places, totals = {cut: place for place, cut in enumerate(cuts)}, np.zeros(len(pieces))
    for start, end, share in occurrences:
        words = [place for place in range(places[start], places[end]) if pieces[place].strip()]
        totals[words] += share / max(len(words), 1)
    return list(zip(pieces, totals.tolist(), strict=True))
