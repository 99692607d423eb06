import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from fastlr.data.block import labelled
from fastlr.features.featurizer import Weighted
from fastlr.features.text import TextFeaturizer, TextOptions
from fastlr.features.text.counts import Scaling

MIXED = ["Not good, NOT GOOD at all :(", "这家店不好吃 ＧＯＯＤ！", "", "café don’t 👍🏽 goodness"]
MIXED += ["정말 맛있어요 10점ㅋㅋ", "ไม่อร่อยเลย"]
RECIPES = [
    TextOptions(),
    TextOptions((1, 3), char_grams=False, min_df=2, weighting="count"),
    TextOptions(weighting="binary"),
    TextOptions(n_features=64),
    TextOptions(n_features=4096),
    TextOptions(n_features=2**14, min_df=2, weighting="count"),
    TextOptions(classifying=True),
    TextOptions(min_df=2, classifying=True),
    TextOptions(n_features=2**14, min_df=2, classifying=True),
]


def prose(n_texts, n_words=30, seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 2 * n_words, n_texts)
    return [" ".join(f"w{rank}" for rank in rng.zipf(1.3, length)) for length in lengths]


def assert_same_matrix(first, second):
    for part in ("shape", "indptr", "indices", "values"):
        assert_array_equal(getattr(first, part), getattr(second, part))


def all_names(featurizer):
    return featurizer.names(np.arange(featurizer.n_features))


def random_weights(featurizer, lanes=1):
    return np.random.default_rng(0).normal(size=(featurizer.n_features + 1, lanes))


@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2), (2, 4)])
@pytest.mark.parametrize("min_df", [1, 3, 0.02])
@pytest.mark.parametrize("weighting", ["tfidf", "count", "binary"])
def test_matches_scikit_learn(ngram_range, min_df, weighting):
    train, test = prose(150) + prose(2, n_words=3000), prose(40, seed=1)
    shared = {"ngram_range": ngram_range, "min_df": min_df}
    peer = CountVectorizer(binary=weighting == "binary", **shared)
    if weighting == "tfidf":
        peer = TfidfVectorizer(sublinear_tf=True, **shared)
    expected = peer.fit_transform(train)
    options = TextOptions(char_grams=False, weighting=weighting, **shared)
    featurizer, matrix = TextFeaturizer.fit(train, options)
    names = all_names(featurizer)
    assert sorted(names) == peer.get_feature_names_out().tolist()
    order = np.argsort(names)
    assert abs(matrix.to_scipy()[:, order] - expected).max() < 1e-6
    assert abs(featurizer.transform(test).to_scipy()[:, order] - peer.transform(test)).max() < 1e-6


def test_character_grams_weigh_less():
    featurizer, matrix = TextFeaturizer.fit(["good good"], TextOptions((1, 1)))
    assert all_names(featurizer) == ["good", "[ goo]", "[good]", "[ood ]"]
    assert_allclose(matrix.values / matrix.values[0], [1, 0.7, 0.7, 0.7], rtol=1e-6)


def test_character_grams_follow_the_typical_length():
    short, long = "a short one", "a longer one " * 60
    assert TextFeaturizer.fit([short, short, long], TextOptions())[0].options.char_grams is True
    assert (
        TextFeaturizer.fit([short, long, long, "", ""], TextOptions())[0].options.char_grams
        is False
    )


@pytest.mark.parametrize("options", RECIPES)
def test_threads_parts_and_batches_change_nothing(options, monkeypatch):
    texts = prose(1500) + MIXED
    featurizer, matrix = TextFeaturizer.fit(texts, options, n_jobs=1)
    monkeypatch.setattr("fastlr.features.text.texts.MOST_WORK_PER_PART", 200_000)
    threaded, threaded_matrix = TextFeaturizer.fit(texts, options, n_jobs=3)
    assert_same_matrix(threaded_matrix, matrix)
    batches = iter([[], texts[:900], texts[900:901], texts[901:]])
    for other in threaded, TextFeaturizer.fit_batches(batches, options, n_jobs=2):
        assert all_names(other) == all_names(featurizer)
        assert_same_matrix(other.transform(texts, n_jobs=2), matrix)


@pytest.mark.parametrize("options", RECIPES)
@pytest.mark.parametrize("lanes", [1, 5])
def test_margins_are_the_product_whatever_the_batch(options, lanes):
    featurizer, _ = TextFeaturizer.fit(prose(200) + MIXED, options)
    texts, weights = prose(800, seed=1) + MIXED, random_weights(featurizer, lanes)
    margins = featurizer.margins(texts, weights, n_jobs=2)
    expected = featurizer.transform(texts).to_scipy() @ weights[:-1] + weights[-1]
    assert_allclose(margins, expected, atol=1e-5)
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(lambda text: featurizer.margins([text], weights)[0], texts))
    assert_array_equal(singly, margins)
    assert_array_equal(pickle.loads(pickle.dumps(featurizer)).margins(texts, weights), margins)


def test_margins_refuse_weights_of_another_model():
    featurizer, _ = TextFeaturizer.fit(MIXED, TextOptions())
    with pytest.raises(ValueError, match="rows of weights"):
        featurizer.margins(MIXED, np.zeros((3, 1)))


def test_hashing_adds_up_the_grams_of_a_bucket():
    texts = prose(50)
    _, exact = TextFeaturizer.fit(texts, TextOptions(weighting="count"))
    hashed = TextFeaturizer.fit(texts, TextOptions(weighting="count", n_features=7))[1].to_scipy()
    assert_array_equal(hashed.sum(axis=1), exact.to_scipy().sum(axis=1))
    assert hashed.nnz == np.count_nonzero(hashed.toarray())
    assert_allclose(hashed.sum(axis=0) / hashed.sum(), 1 / 7, atol=0.1)


def test_the_stateless_featurizer_is_tfidf_without_idf():
    matrix = TextFeaturizer.hashed(2**20).transform(["b a a"])
    expected = np.array([1, 1 + np.log(2), 1, 1])
    assert_allclose(matrix.values, expected / np.linalg.norm(expected), rtol=1e-6)


def test_a_weight_counts_as_copies():
    texts, weights = prose(30), np.arange(30.0) % 4
    weighted, _ = TextFeaturizer.fit(texts, TextOptions(), sample_weight=weights)
    repeated, _ = TextFeaturizer.fit(np.repeat(texts, weights.astype(int)), TextOptions())
    idf = [dict(zip(all_names(f), f.scaling.columns, strict=True)) for f in (weighted, repeated)]
    assert idf[0] == idf[1]


@pytest.mark.parametrize("options", RECIPES)
def test_scaled_columns(options):
    texts = prose(100)
    featurizer, matrix = TextFeaturizer.fit(texts, options)
    factors = np.random.default_rng(0).integers(1, 4, featurizer.n_features).astype(np.float32)
    scaled, change = featurizer.scaled(Scaling(factors, 2.0, options.unit_rows))
    assert_same_matrix(featurizer.transform(texts), matrix)
    texts += prose(20, seed=1)
    matrix = featurizer.transform(texts)
    given = matrix.to_scipy().toarray().astype(float)
    expected = given * factors
    if options.weighting == "tfidf":
        unseen = 1 - (given**2).sum(axis=1, keepdims=True)
        expected /= np.sqrt((expected**2).sum(axis=1, keepdims=True) + 2.0**2 * unseen)
    for found in change(labelled(matrix, np.zeros(120))).matrix, scaled.transform(texts):
        assert_allclose(found.to_scipy().toarray(), expected, atol=1e-6)


@pytest.mark.parametrize(("min_df", "n_features"), [(1, None), (2, None), (2, 2**20)])
def test_unseen_features_count_in_a_rows_length_as_the_rarest_would(min_df, n_features):
    options = TextOptions((1, 1), False, min_df, n_features=n_features, classifying=True)
    featurizer, matrix = TextFeaturizer.fit(["a", "a rare", "a"], options)
    rarest = 1 + np.log(4 / 2)
    assert matrix.row(1)[1][0] == pytest.approx(1 / np.hypot(1, rarest))
    found = featurizer.transform(["a new new other"]).to_scipy().sum()
    assert found == pytest.approx(1 / np.linalg.norm([1, rarest * (1 + np.log(2)), rarest]))


def test_only_what_several_texts_hold_is_named():
    texts, options = ["my card 4111", "my bill", "card 5222"], TextOptions(classifying=True)
    for weights in None, np.array([0.1, 5.0, 0.1]):
        whole = TextFeaturizer.fit(texts, options, sample_weight=weights)[0]
        batches = [
            Weighted([t], weights if weights is None else weights[[k]]) for k, t in enumerate(texts)
        ]
        for featurizer in whole, TextFeaturizer.fit_batches(batches, options):
            named = {name for name in all_names(featurizer) if not name.startswith("#")}
            assert named == {"my", "[ my ]", "card", "[ car]", "[card]", "[ard ]"}
    assert "4111" in whole.explain(texts[0], np.ones(whole.n_features)).names


def test_folded_weights_are_the_margins_of_lone_words():
    featurizer, _ = TextFeaturizer.fit([*MIXED, "goods 맛있다"] * 2, TextOptions(classifying=True))
    weights, names = random_weights(featurizer)[:-1, 0], all_names(featurizer)
    folded = dict(zip(names, featurizer.folded(weights), strict=True))
    for word in "good", "goodness", "맛있어요":
        row = featurizer.transform([word]).to_scipy().toarray()[0]
        assert folded[word] == pytest.approx(row @ weights, rel=1e-5)
    assert folded["not good"] == weights[names.index("not good")]
    assert folded["[good]"] == 0


@pytest.mark.parametrize("options", RECIPES)
def test_shares_add_up_to_the_margin(options):
    featurizer, _ = TextFeaturizer.fit(prose(50) + MIXED * 2, options)
    weights = random_weights(featurizer)
    for text in [*MIXED, "unheard of", ["not", "good"], " ".join(prose(100))]:
        shares = featurizer.explain(text, weights[:-1, 0]).shares
        margin = featurizer.margins([text], weights)[0, 0]
        assert sum(shares) + weights[-1, 0] == pytest.approx(margin, abs=1e-9)


def test_a_long_text_has_every_span_once():
    text = " ".join(prose(200))
    featurizer, _ = TextFeaturizer.fit([text], TextOptions(char_grams=True))
    spans = featurizer.explain(text, np.ones(featurizer.n_features)).spans
    assert sum(map(len, spans.values())) == 2 * len(text.split()) - 1
    assert all(" ".join(text[a:b].split()) == name for name in spans for a, b in spans[name])


def test_character_grams_are_folded_into_their_words():
    options = TextOptions(char_grams=True, weighting="count")
    featurizer, _ = TextFeaturizer.fit(["not good"], options)
    names, values, _ = featurizer.explain("not good, goods", np.ones(featurizer.n_features))
    shares = dict(zip(names, values, strict=True))
    assert shares == {"not": 1 + 2, "good": 1 + 3, "not good": 1, "goods": 2}


@pytest.mark.parametrize("n_features", [None, 8])
def test_spans_point_into_the_original_text(n_features):
    text = "👍 Straße  ﬁne Cafe\u0301 好吃 STRASSE"
    featurizer, _ = TextFeaturizer.fit([text], TextOptions(n_features=n_features))
    spans = featurizer.explain(text, np.ones(featurizer.n_features)).spans
    found = {name: [text[start:end] for start, end in places] for name, places in spans.items()}
    assert found["strasse"] == ["Straße", "STRASSE"]
    assert found["fine café"] == ["ﬁne Cafe\u0301"]
    assert found["好吃"] == ["好吃"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.pop("keys"),
        lambda state: state.update(tokenizer=3),
        lambda state: state.update(options=[]),
        lambda state: state.update(unseen_scale=np.nan),
        lambda state: state["options"].update(ngram_range=[1, 10**6]),
        lambda state: state["options"].update(n_features=5),
        lambda state: state.update(keys=state["keys"][:-1]),
        lambda state: state.update(keys=np.zeros_like(state["keys"])),
        lambda state: state.update(keys=state["keys"].astype(float)),
        lambda state: state.update(names=state["names"][:-1]),
        lambda state: state.update(scale=state["scale"][:-1]),
        lambda state: state.update(scale=state["scale"] * np.nan),
    ],
)
def test_a_damaged_state_is_refused(damage):
    state = TextFeaturizer.fit(MIXED, TextOptions())[0].state()
    damage(state)
    with pytest.raises(ValueError):
        TextFeaturizer.from_state(state)


@pytest.mark.parametrize("texts", [[], ["", None]])
def test_no_words_give_no_columns(texts):
    featurizer, matrix = TextFeaturizer.fit(texts, TextOptions())
    assert matrix.shape == (len(texts), 0)
    loaded = TextFeaturizer.from_state(featurizer.state())
    assert loaded.margins(["new"], np.array([[2.0]])).tolist() == [[2.0]]


@pytest.mark.parametrize(
    ("piece", "n_tokens"),
    [("a b c ", 600_000), ("x", 1), ("!", 200_000), ("\u0301", 1), ("\ufdfa", 600_001)],
)
def test_one_huge_text(piece, n_tokens):
    options = TextOptions(char_grams=False, weighting="count")
    _, matrix = TextFeaturizer.fit([piece * 200_000], options)
    assert matrix.values.sum() == n_tokens + n_tokens - 1


def test_a_gram_takes_tens_of_bytes():
    texts = [" ".join(map(str, range(start, start + 100))) for start in range(0, 200_000, 100)]
    tracemalloc.start()
    featurizer = TextFeaturizer.fit_batches([texts], TextOptions(), n_jobs=1)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held / featurizer.n_features < 100


def test_heavy_libraries_stay_unloaded():
    code = (
        "import sys; from fastlr.features.text import *;"
        "TextFeaturizer.fit(['a b'], TextOptions())[0].transform(['a']);"
        "assert not {'sklearn', 'scipy', 'pandas', 'pyarrow', 'joblib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
