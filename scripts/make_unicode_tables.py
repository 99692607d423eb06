"""Writes src/fastlr/features/text/unicode.npz, the character tables of the tokeniser.

The tables are pinned: saved models depend on them, so they must not follow the Unicode version
of whichever Python is running. Run this under Python 3.11. `unicode.pxd` reads the result.
"""

import sys
import unicodedata
from pathlib import Path

import numpy as np

VERSION = "14.0.0"
TARGET = Path(__file__).parents[1] / "src/fastlr/features/text/unicode.npz"
BLOCK = 128

SPACE, WORD, UNSPACED, SYMBOL, MODIFIER, JOINER, FLAG = range(7)
CHANGES, ATTACHES, COMPOSES = 1, 2, 4
CHARACTER = np.dtype(
    [("kind", "u1"), ("flags", "u1"), ("order", "u1"), ("length", "u1"), ("offset", "<u4")]
)

APOSTROPHES = "\u2019\u2018\u02bc\u00b4"
ZERO_WIDTH_SPACE, ZERO_WIDTH_JOINER = "\u200b", "\u200d"
# Inclusive ranges of code points.
UNSPACED_SCRIPTS = [
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A00, 0x1AAF),  # Buginese, Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3000, 0x312F),  # ideographic marks, kana, Bopomofo
    (0x31A0, 0x31FF),  # more Bopomofo and kana
    (0x3400, 0xA4CF),  # Han, Yi
    (0xA980, 0xA9FF),  # Javanese, more Myanmar
    (0xAA60, 0xAADF),  # more Myanmar, Tai Viet
    (0xF900, 0xFAFF),  # compatibility Han
    (0x17000, 0x18D7F),  # Tangut, Khitan
    (0x1AFF0, 0x1B2FF),  # historic kana, Nushu
    (0x20000, 0x3FFFF),  # the two Han planes
]
EMOJI_MODIFIERS = [(0x1F3FB, 0x1F3FF), (0xE0020, 0xE007F)]  # skin tones, the tags of a flag
REGIONAL_INDICATORS = [(0x1F1E6, 0x1F1FF)]
VARIATION_SELECTORS = [(0x180B, 0x180D), (0xFE00, 0xFE0F), (0xE0100, 0xE01EF)]
HANGUL_SYLLABLES = [(0xAC00, 0xD7A3)]
HANGUL_VOWELS_AND_FINALS = [(0x1161, 0x1175), (0x11A8, 0x11C2)]


def within(character: str, ranges: list[tuple[int, int]]) -> bool:
    return any(first <= ord(character) <= last for first, last in ranges)


def kind(character: str) -> int:
    category = unicodedata.category(character)
    if character == ZERO_WIDTH_JOINER:
        return JOINER
    if category[0] == "Z" or category == "Cc" or character == ZERO_WIDTH_SPACE:
        return SPACE
    if category[0] == "M" or within(character, EMOJI_MODIFIERS):
        return MODIFIER
    if category in ("Lo", "Lm", "Nl", "Cn") and within(character, UNSPACED_SCRIPTS):
        return UNSPACED
    if category[0] in "LN":
        return WORD
    return FLAG if within(character, REGIONAL_INDICATORS) else SYMBOL


def expansion(character: str) -> str:
    """The folded, fully decomposed form. Hangul syllables stay whole: they would only recompose."""
    category = unicodedata.category(character)
    if (category == "Cf" and kind(character) == SYMBOL) or within(character, VARIATION_SELECTORS):
        return ""
    if category == "Cs":
        return "\ufffd"
    if character in APOSTROPHES:
        return "'"
    if within(character, HANGUL_SYLLABLES):
        return character
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join("'" if part in APOSTROPHES else part for part in folded)


def compositions(characters: list[str]) -> list[list[int]]:
    """Sorted rows of first, second and their canonical composite."""
    rows = []
    for character in characters:
        parts = unicodedata.decomposition(character).split()
        canonical_pair = len(parts) == 2 and not parts[0].startswith("<")
        if canonical_pair and unicodedata.is_normalized("NFC", character):
            rows.append([int(parts[0], 16), int(parts[1], 16), ord(character)])
    return sorted(rows)


def tables() -> dict[str, np.ndarray]:
    characters = [chr(code) for code in range(sys.maxunicode + 1)]
    pairs = compositions(characters)
    seconds = {chr(second) for _, second, _ in pairs}
    seconds |= {c for c in characters[:0x1200] if within(c, HANGUL_VOWELS_AND_FINALS)}

    offsets: dict[str, int] = {}
    expansions: list[int] = []
    records = []
    for character in characters:
        parts = expansion(character)
        attaches = not parts or parts[0] in seconds or unicodedata.combining(parts[0]) > 0
        changes = unicodedata.normalize("NFC", parts) != character
        flags = CHANGES * changes + ATTACHES * attaches + COMPOSES * (character in seconds)
        stored = "" if parts == character else parts
        if stored not in offsets:
            offsets[stored] = len(expansions)
            expansions += map(ord, stored)
        order = unicodedata.combining(character)
        records.append((kind(character), flags, order, len(stored), offsets[stored]))

    blocks = np.array(records, CHARACTER).view("<u8").reshape(-1, BLOCK)
    distinct, block_of = np.unique(blocks, axis=0, return_inverse=True)
    return {
        "blocks": block_of.astype("<u2"),
        "characters": distinct.ravel(),
        "expansions": np.array(expansions, "<u4"),
        "compositions": np.array(pairs, "<u4"),
    }


if __name__ == "__main__":
    if unicodedata.unidata_version != VERSION:
        sys.exit(f"the tables are pinned to Unicode {VERSION}: run this under Python 3.11")
    np.savez_compressed(TARGET, allow_pickle=False, **tables())
