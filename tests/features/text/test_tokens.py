"""Normalisation, token rules and hashes: what a saved model relies on."""

import hashlib
import random
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import fastlr.features.text
from fastlr.features.text import TextFeaturizer, TextOptions

WORDS = TextOptions(ngram_range=(1, 1), char_grams=False, weighting="count")
APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ", "'"))


def features(texts, options=WORDS):
    """Each text's distinct features, in order."""
    featurizer, matrix = TextFeaturizer.fit(texts, options)
    return [featurizer.names(row) for row in np.split(matrix.indices, matrix.indptr[1:-1])]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't DON’T don´t", "don't"),
        ("'tis rock'n'roll, dogs'", "' tis rock'n'roll , dogs"),
        ("1 star! :(", "1 star ! : ("),
        ("a_b 3.5 x2", "a _ b 3 . 5 x2"),
        ("ＧＯＯＤ！\u00a0good\u3000!", "good !"),
        ("caf\u00e9 cafe\u0301 CAF\u00c9", "caf\u00e9"),
        ("abcdefge\u0301 abcdefg\u00e9", "abcdefg\u00e9"),
        ("Straße STRASSE ΟΔΟΣ οδος", "strasse οδοσ"),
        ("अच्छा नहीं।", "अच्छा नहीं ।"),
        ("ไม่ดี", "ไ ม่ ดี"),
        ("iPhone很好用ですｶﾞ", "iphone 很 好 用 で す ガ"),
        ("맛있어요 \u1106\u1161\u11ba", "맛있어요 맛"),
        ("👍👍🏽👨\u200d👩\u200d👧🇨🇳🇫🇷❤\ufe0f❤", "👍 👍🏽 👨\u200d👩\u200d👧 🇨🇳 🇫🇷 ❤"),
        ("\ufeffco\u00adoperate\u200f\u200bnow", "cooperate now"),
        ("a\0b\r\nc\td", "a b c d"),
        ("a\ud83db", "a \ufffd b"),
        (" \n\u200d", ""),
    ],
)
def test_tokens(text, tokens):
    assert features([text]) == [tokens.split()]


def test_unspaced_scripts_share_and_differ():
    bad, good = map(set, features(["这家店不好吃", "这家店很好吃"], TextOptions()))
    assert {"这家店", "好吃"} <= bad & good
    assert {"不", "不好", "不好吃"} <= bad - good


def test_three_grams_need_three_unspaced_characters():
    [found] = features(["ok 很好吃"], TextOptions(char_grams=False))
    assert found == ["ok", "很", "ok 很", "好", "很好", "吃", "好吃", "很好吃"]


def test_unspaced_alphabets_have_runs_of_four():
    thai, han = features(["อร่อย", "非常好吃"], TextOptions())
    assert "อร่อย" in thai and "非常好吃" not in han
    assert "อร่อย" not in features(["อร่อย"], TextOptions(tokenizer=1))[0]


def test_korean_words_have_grams_of_syllables_however_long_the_texts():
    [found] = features(["참 좋다 " * 200], TextOptions((1, 1)))
    first, second = (
        ["[참]", "[ 참]", "[참 ]", "[ 참 ]"],
        ["[좋]", "[다]", "[ 좋]", "[좋다]", "[다 ]"],
    )
    assert found == ["참", *first, "좋다", *second, "[ 좋다]", "[좋다 ]", "[참 좋]", "[다 참]"]
    assert "[점]" in features(["10점"], TextOptions())[0]


def test_character_grams_are_not_words():
    [found] = features(["good a né!"], TextOptions((1, 1), char_grams=True))
    assert found == ["good", "[ goo]", "[good]", "[ood ]", "a", "né", "[ né ]", "!"]


def test_given_tokens_are_normalised_but_not_split():
    given = [["New York", " ", "", "U.S. ", "好吃"], ("Not", "好"), []]
    assert features(given) == [["new york", "u.s.", "好吃"], ["not", "好"], []]


def folded(text):
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", decomposed).translate(APOSTROPHES)


def assert_normalised_as_unicodedata(texts):
    given = [[f"<{text}>"] for text in texts]
    assert features([*given, ["two", "tokens"]])[:-1] == [[folded(token)] for [token] in given]


@pytest.fixture(scope="module")
def characters():
    """The visible characters that both this Python and the pinned tables know."""
    database = unicodedata if unicodedata.unidata_version == "14.0.0" else unicodedata.ucd_3_2_0
    return [
        c
        for c in map(chr, range(sys.maxunicode + 1))
        if database.category(c)[0] != "C"
        and unicodedata.category(c)[0] != "C"
        and "VARIATION SELECTOR" not in unicodedata.name(c, "")
        and c not in "´\u1ffd"
    ]


def test_every_character_normalises_as_in_unicodedata(characters):
    assert_normalised_as_unicodedata(characters)
    decomposed = {unicodedata.normalize("NFD", c) for c in characters}
    assert_normalised_as_unicodedata(sorted(decomposed - set(characters)))


def test_marks_reorder_and_compose_as_in_unicodedata(characters):
    # The Greek iota subscript folds to a letter, so its place among marks depends on when it folds.
    usable = [c for c in characters if "\u0345" not in unicodedata.normalize("NFKD", c)]
    marks = [c for c in usable if unicodedata.category(c)[0] == "M"]
    pools = [
        [c for c in usable if unicodedata.decomposition(c)],
        marks,
        marks[:40],
        "aeouAEOUsSαω\u1100\u1161\u11a8가\u0b47\u0b3e\u0b57",
    ]
    rng = random.Random(0)
    texts = ["".join(rng.choice(rng.choice(pools)) for _ in range(5)) for _ in range(20_000)]
    assert_normalised_as_unicodedata(texts)


def test_malformed_utf8_is_read_without_harm():
    rng = np.random.default_rng(0)
    alphabet = np.frombuffer(b"a' \x80\xbf\xc0\xc3\xe0\xed\xa0\xf0\xf4\xf7\xff\x90", np.uint8)
    column = pa.array([rng.choice(alphabet, 12).tobytes() for _ in range(3000)] + [b"a\xe5\xa5 b"])
    assert features(column.view(pa.string()))[-1] == ["a", "\ufffd", "b"]


def test_the_tables_are_pinned():
    with np.load(Path(fastlr.features.text.__file__).with_name("unicode.npz")) as tables:
        content = b"".join(tables[name].tobytes() for name in sorted(tables))
    assert hashlib.sha256(content).hexdigest()[:16] == "e6e29535cce44ea0"


def test_the_hashes_are_pinned():
    text = ["No extraordinarily 很好吃"]
    keys = TextFeaturizer.fit(text, TextOptions(char_grams=True))[0].state()["keys"]
    assert hashlib.sha256(keys.tobytes()).hexdigest()[:16] == "2527776a4d0bf671"
    columns = TextFeaturizer.hashed(1000).transform(text).indices
    assert columns.tolist() == [979, 650, 970, 199, 577, 777, 980, 967, 321, 540]
