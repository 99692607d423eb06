"""Awkward arrays and inconsistent model files. `make sanitize` also sees any stray access."""

import gc
import json
import mmap
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_models import FOLDER, matrix, outputs, reviews, table
from scipy import sparse

import fastlr
from fastlr import LogisticRegression
from fastlr.data.matrix import Matrix
from fastlr.predictor import storage

REFUSED = (ValueError, TypeError)
N, D = 60, 6
X, CLASSES = matrix(N, D, 3)
LABELS = {"binary": CLASSES % 2, "softmax": CLASSES, "labels": (X[:, :3] > 0) * 1}
FIT_ARGUMENTS = ("X", "y", "sample_weight", "offset")


def arguments(kind):
    """Every array that a fit takes."""
    ramp = np.linspace(0.5, 2, N)
    offset = ramp if kind == "binary" else np.outer(ramp, [1, -1, 0])
    found = {"X": X, "y": LABELS[kind], "sample_weight": ramp, "offset": offset}
    found |= {"penalty_factor": np.linspace(1, 2, D), "train": np.arange(40)}
    found |= {"test": np.arange(40, N)}
    return found if kind == "softmax" else found | {"lower": np.full(D, -0.3), "upper": np.ones(D)}


def fit(arrays, layout=lambda X: X):
    model = LogisticRegression(
        penalty_factor=arrays["penalty_factor"],
        bounds=(arrays["lower"], arrays["upper"]) if "lower" in arrays else None,
        cv=[(arrays["train"], arrays["test"])],
    )
    return model.fit(layout(arrays["X"]), **{name: arrays[name] for name in FIT_ARGUMENTS[1:]})


def disguises(array):
    """The same numbers, laid out in every other way."""
    unaligned = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    yield from (unaligned, array[::-1].copy()[::-1], array.repeat(2, -1)[..., ::2], array.tolist())
    yield from (np.asfortranarray(array), array.astype(array.dtype.newbyteorder()))
    yield array.astype(np.longdouble if array.dtype.kind == "f" else np.uint8)


def misshapen(array):
    yield from (array[:-1], array[:0], np.concatenate([array, array]), np.stack([array] * 2, -1))
    if array.ndim == 2:
        yield array.T


@pytest.mark.parametrize("kind", LABELS)
def test_the_layout_of_an_array_changes_nothing(kind):
    arrays = arguments(kind)
    expected = fit(arrays)
    for name, array in arrays.items():
        for disguised in disguises(array):
            model = fit(arrays | {name: disguised})
            assert_allclose(model.coef_, expected.coef_, atol=1e-6, err_msg=name)
    logits = expected.decision_function(X, arrays["offset"])
    for rows, offset in zip(disguises(X), disguises(arrays["offset"]), strict=True):
        assert_allclose(expected.decision_function(rows, offset), logits)


@pytest.mark.parametrize("part", ["data", "indices", "indptr"])
@pytest.mark.parametrize("n_rows", [1, N])
def test_the_parts_of_a_sparse_matrix_are_not_trusted(part, n_rows):
    model = LogisticRegression().fit(X, CLASSES)
    rows = sparse.csr_matrix(X[:n_rows])
    array = getattr(rows, part)
    for disguised in list(disguises(array))[:3]:
        setattr(rows, part, disguised)
        assert_allclose(model.decision_function(rows), model.decision_function(X[:n_rows]))
    for wrong in array[:-1], array[:0], np.stack([array] * 2, -1):
        setattr(rows, part, wrong)
        with pytest.raises(REFUSED):
            model.predict(rows)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kind", LABELS)
def test_an_array_of_another_shape_is_refused(kind, layout):
    arrays = arguments(kind)
    for name in sorted(arrays.keys() - {"train", "test"}):
        for wrong in misshapen(arrays[name]):
            if name == "y" and wrong.shape == (N, 2):  # may be two labels
                continue
            with pytest.raises(REFUSED):
                fit(arrays | {name: wrong}, layout)
                pytest.fail(f"{name} of shape {wrong.shape} was taken")


@pytest.mark.parametrize("side", ["train", "test"])
@pytest.mark.parametrize("row", [N, -N - 1, 2**31, 2**32 + 1, 2**62, 0.5])
def test_a_fold_of_rows_that_do_not_exist_is_refused(side, row):
    arrays = arguments("binary")
    with pytest.raises(REFUSED):
        fit(arrays | {side: np.append(arrays[side], row)}, sparse.csr_matrix)


@pytest.mark.parametrize("name", ["coef_", "intercept_"])
@pytest.mark.parametrize("kind", LABELS)
def test_coefficients_assigned_by_hand(kind, name):
    model = LogisticRegression().fit(X, LABELS[kind])
    array, expected = getattr(model, name), model.predict_proba(X)
    for disguised in disguises(array):
        setattr(model, name, disguised)
        assert_allclose(model.predict_proba(X), expected)
    for wrong in [*misshapen(array), array[..., :-1]]:
        if kind == "binary" and wrong.shape == (2, D):  # a softmax of two classes
            continue
        setattr(model, name, wrong)
        for rows in X, sparse.csr_matrix(X), sparse.csr_matrix(X[:1]):
            with pytest.raises(REFUSED):
                model.predict_proba(rows)


@pytest.mark.parametrize("kind", ["text", "table"])
def test_coefficients_that_do_not_fit_the_featuriser_are_refused(kind):
    kept = FOLDER / "1" / kind
    model = fastlr.load(kept.with_suffix(".fastlr"))
    inputs = json.loads(kept.with_suffix(".json").read_text())["inputs"]
    model.coef_ = model.coef_[:, :-1]
    with pytest.raises(ValueError, match="do not fit"):
        model.predict(inputs)


@pytest.mark.parametrize("solver", ["auto", "dual-cd", "newton"])
@pytest.mark.parametrize("before", LABELS)
def test_a_warm_start_of_another_shape_is_refused_or_dropped(before, solver):
    for columns in X[:, :2], X, np.hstack([X, X]):
        for y in LABELS.values():
            model = LogisticRegression(warm_start=True, solver=solver, tol=1e-6)
            model.fit(X, LABELS[before])
            with suppress(ValueError):
                model.fit(sparse.csr_matrix(columns), y)
                cold = LogisticRegression(tol=1e-6).fit(columns, y)
                assert_allclose(model.coef_, cold.coef_, atol=1e-3)


def arrow_disguises(array):
    padded = pa.concat_arrays([array[:3], array, array[:3]])
    yield padded[3:-3]
    yield pa.chunked_array([array[:0], padded[3:10], array[7:], array[:0]])
    yield padded.dictionary_encode()[3:-3]
    moved = [part and pa.py_buffer(b"\0" + part.to_pybytes())[1:] for part in array.buffers()]
    yield pa.Array.from_buffers(array.type, len(array), moved)
    if array.type == pa.string():
        yield from (padded.cast(kind)[3:-3] for kind in (pa.large_string(), pa.string_view()))


def test_the_layout_of_an_arrow_column_changes_nothing():
    rows, clicks = table(N)
    columns = {name: pa.array([None, *(row[name] for row in rows[1:])]) for name in rows[0]}
    for model, inputs, as_input in [
        (fastlr.TableClassifier(C=1), columns, pa.table),
        (fastlr.TextClassifier(), {"note": columns["note"]}, lambda columns: columns["note"]),
    ]:
        expected = model.fit(as_input(inputs), clicks).predict_proba(as_input(inputs))
        for name, column in inputs.items():
            for disguised in arrow_disguises(column):
                found = model.predict_proba(as_input(inputs | {name: disguised}))
                assert_allclose(found, expected, err_msg=name)


@pytest.mark.parametrize("offsets", [[0, 2**30, 4], [0, -(2**30), 4], [3, 1, 4]])
def test_arrow_texts_whose_offsets_are_wild_are_refused(offsets):
    buffers = [None, pa.py_buffer(np.array(offsets, np.int32)), pa.py_buffer(b"good")]
    with pytest.raises(ValueError):
        fastlr.load(FOLDER / "1/text.fastlr").predict(pa.Array.from_buffers(pa.utf8(), 2, buffers))


def alterations(value):
    """Copies of a saved document, each with one thing wrong in it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: altered} for altered in alterations(item))
    elif isinstance(value, list | tuple):
        yield from (value[:-1], value + value)
        for i, item in enumerate(value):
            yield from ([*value[:i], altered, *value[i + 1 :]] for altered in alterations(item))
    elif isinstance(value, np.ndarray):
        # A file has no way to hold objects in more than one dimension.
        yield from (each for each in misshapen(value) if each.dtype != object or each.ndim == 1)
        yield value[::-1]
        if value.dtype.kind in "iuf":
            yield from (value.astype(np.float32), np.zeros(value.shape, np.int8), value * 0)
            yield np.full_like(
                value, np.nan if value.dtype.kind == "f" else np.iinfo(value.dtype).max
            )
    elif isinstance(value, int):
        yield from (-1, 0, value + 1, 2**31 - 1, 2**32 + value, 2**64, 0.5)
    else:
        yield from (None, "", "number", "category", -1, np.inf, np.nan)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kept", sorted(FOLDER.glob("*/*.fastlr")), ids=lambda kept: kept.stem)
def test_an_inconsistent_model_is_refused_or_gives_a_row_for_each_row(kept, tmp_path):
    inputs, path = json.loads(kept.with_suffix(".json").read_text())["inputs"], tmp_path / "m"
    with storage.reading(kept) as document:
        part = "predictor" if "predictor" in document else "featurizer"
    for altered in alterations(document[part]):
        storage.write(path, document | {part: altered})
        with suppress(ValueError):
            model = fastlr.load(path)
            assert len(outputs(model, inputs)["values"]) == len(inputs)
            if part == "predictor":
                model.explain(inputs[0])


@pytest.mark.skipif(sys.platform != "linux", reason="needs memory that is free until written")
def test_row_offsets_past_2_to_the_31():
    rows, skipped = sparse.csr_matrix(X, dtype=np.float32), 2**31 - 100

    def far(array):
        memory = mmap.mmap(-1, 4 * (skipped + rows.nnz))
        moved = np.frombuffer(memory, array.dtype)
        moved[skipped:] = array
        return moved

    indptr = rows.indptr.astype(np.int64) + skipped
    distant = Matrix(N, D, indptr, far(rows.indices), far(rows.data))
    coefficients = np.arange(2.0 * D + 2).reshape(-1, 2)
    expected = rows @ coefficients[:-1] + coefficients[-1]
    assert_allclose(distant.margins(coefficients), expected)
    assert_allclose(distant.take(np.arange(N)[::-1]).margins(coefficients), expected[::-1])
    assert_array_equal(distant.transposed.values, rows.tocsc().data)
    assert_array_equal(distant.select(np.array([4])).values, rows[:, 4].data)


def growth_over_a_thousand_fits():
    wide = sparse.random(300, 2000, 0.01, "csr", random_state=0)
    fits = [
        (LogisticRegression(), *matrix(2000, 10)),
        (LogisticRegression(solver="dual-cd"), wide, np.arange(300) % 2),
        (LogisticRegression(l1_ratio=1, C=5), wide, np.arange(300) % 2),
        (fastlr.TextClassifier(cv=2), *reviews(100)),
        (fastlr.TableClassifier(C=1, cv=2, bins=4), *table(100)),
    ]

    def after(count):
        for model, data, labels in fits * (count // len(fits)):
            model.fit(data, labels).predict(data)
        gc.collect()
        return psutil.Process().memory_info().rss, sys.getallocatedblocks()

    before = after(100)
    return np.subtract(after(1000), before)


@pytest.mark.memory
def test_a_thousand_fits_do_not_grow_the_process():
    """In a process of its own: pages that earlier tests freed would return and count as growth."""
    script = "import test_memory_safety as tests; print(*tests.growth_over_a_thousand_fits())"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent)
    grown_bytes, grown_objects = map(int, printed.split())
    assert grown_bytes < 2_000_000 and grown_objects < 500
