"""The table kernels: pinned keys and hashes, and refusal of arrays that would go out of bounds."""

import numpy as np
import pytest

from fastlr.data.matrix import Matrix
from fastlr.features.table import _table

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15


def mix(h):
    h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9 & MASK
    h = (h ^ h >> 27) * 0x94D049BB133111EB & MASK
    return h ^ h >> 31


def reference_key(text):
    utf8 = text.encode()
    h = GOLDEN * len(utf8) & MASK
    for start in range(0, len(utf8), 8):
        h = mix(h ^ int.from_bytes(utf8[start : start + 8], "little"))
    return h


def encode(rule, inputs):
    inputs = np.asarray(inputs).view(np.uint64)[None]
    indices, values = np.empty(inputs.size, np.int32), np.empty(inputs.size, np.float32)
    _table.Plan([rule], [0], 1).encode(inputs, np.arange(inputs.size), indices, values)
    return indices


@pytest.mark.parametrize("text", ["a", "hotpot", "12345678x", "北京", "x" * 16, "-", ".", "1.2.3"])
def test_keys_of_words_follow_the_written_rule(text):
    assert _table.text_key(text, False) == reference_key(text)
    assert _table.text_key(f" {text}\t", True) == reference_key(text)


def test_keys_of_numerals_are_pinned():
    for whole in (0, 7, -7, 2**63 - 1, -(2**63)):
        assert _table.text_key(str(whole), False) == whole & MASK
        assert _table.text_key(f"{whole}.00", False) == whole & MASK
    assert _table.text_key(str(2**63), False) == reference_key(str(2**63))
    assert _table.text_key("-0.25", False) == reference_key(".25") + 1
    assert _table.text_key("TRUE", False) == 1
    assert _table.text_key("false", False) == 0
    assert _table.text_key(" ", False) == _table.MISSING_KEY == 0x8C5F1E2D4B3A6977


@pytest.mark.parametrize(("padded", "plain"), [("007", "7"), ("+7", "7"), ("2.50", "2.5")])
def test_padding_counts_only_in_text(padded, plain):
    assert _table.text_key(padded, True) == _table.text_key(plain, False)
    assert _table.text_key(padded, False) == reference_key(padded)


def test_hashing_follows_the_written_rule():
    keys = np.random.default_rng(0).integers(0, 2**64, 200, np.uint64)
    expected = [(mix(key ^ mix(5 + GOLDEN)) >> 32) * 1000 >> 32 for key in keys.tolist()]
    assert encode(_table.Hashed(0, 5, 1000), keys).tolist() == expected


@pytest.mark.parametrize("n_edges", [0, 1, 2, 3, 4, 31, 32, 100])
def test_bins_agree_with_searchsorted(n_edges):
    edges = np.arange(n_edges, dtype=float)
    numbers = np.append(np.arange(-1, n_edges + 1, 0.5), [np.inf, -np.inf])
    codes = encode(_table.Bins(0, edges), np.append(numbers, np.nan))
    assert codes.tolist() == [*np.searchsorted(edges, numbers, "right"), n_edges + 1]


def test_clock_agrees_with_the_calendar_before_and_after_1970():
    seconds = np.random.default_rng(0).integers(-2e10, 2e10, 5000)
    moments = seconds.astype("datetime64[s]").tolist()
    parts = [encode(_table.Clock(0, period), seconds.astype(float)) for period in (24, 7, 12)]
    assert np.transpose(parts).tolist() == [[m.hour, m.weekday(), m.month - 1] for m in moments]


def test_tally_reports_second_sightings_across_calls_and_growth():
    keys = np.random.default_rng(0).integers(0, 20_000, 30_000).astype(np.uint64)
    tally = _table.Tally()
    found = np.concatenate([part[tally.add(part)] for part in np.split(keys, 3)])
    distinct, counts = np.unique(keys, return_counts=True)
    assert sorted(found) == distinct[counts >= 2].tolist()
    assert tally.distinct == len(distinct)


def test_sum_repeats_keeps_the_matrix():
    rng = np.random.default_rng(0)
    indices = (1024 * rng.integers(0, 4, 6000) + rng.integers(0, 5, 6000)).astype(np.int32)
    matrix = Matrix.sparse(
        np.arange(0, 6001, 12), indices, rng.integers(1, 9, 6000).astype("f4"), 4000
    )
    expected = matrix.to_scipy().toarray()
    _table.sum_repeats(matrix.indptr, matrix.indices, matrix.values, 0, 4000)
    assert matrix.indptr[-1] == np.count_nonzero(expected)
    assert (matrix.to_scipy().toarray() == expected).all()


def test_kernels_refuse_to_go_out_of_bounds():
    indices, values = np.zeros(2, np.int32), np.ones(2, np.float32)
    keys, plan = np.zeros(1, np.uint64), _table.Plan([_table.Missing(0)], [0], 1)
    calls = [
        lambda: _table.Plan([_table.Missing(1)], [0], 1),
        lambda: _table.Plan([_table.Product((0, 0))], [0], 1),
        lambda: _table.Product((-1, 0)),
        lambda: plan.encode(keys[None], np.array([2]), indices, values),
        lambda: plan.encode(keys[None], np.array([0, 1]), indices, values),
        lambda: _table.text_keys(np.array([0, 2]), np.zeros(1, np.uint8), False, keys),
        lambda: _table.Tally().add(keys, np.ones(2, np.int64)),
        lambda: _table.sum_repeats(np.array([0, 3]), indices, values, 0, 1),
    ]
    for call in calls:
        with pytest.raises(ValueError):
            call()
