import pyarrow as pa
import pytest

from fastlr.readers import labels


@pytest.mark.parametrize(
    "column, values",
    [
        ([" yes", "no ", "very good", None, " "], ["yes", "no", "very good", None, None]),
        (["+1", "-1", "1", "1.0", "NA"], ["+1", "-1", "+1", "+1", None]),
        (["1.0", "0.0"], ["1.0", "0.0"]),
        (["007", "7", "1.1", "1.10"], ["007", "7", "1.1", "1.10"]),
        (["NA", "EU", "None"], ["NA", "EU", "None"]),
        (["TRUE", "true"], ["TRUE", "TRUE"]),
        ([1.0, float("nan"), None], [1.0, None, None]),
        ([True, None], [True, None]),
        ([["a ", "b"], [], None, ["", None, "c"]], [["a", "b"], [], None, ["c"]]),
        ([["a"], None, ["b"]], ["a", None, "b"]),
        ([None, None], [None, None]),
    ],
)
def test_labels_are_as_written_and_missing_ones_counted(column, values):
    whole = pa.array(column)
    found = labels(pa.chunked_array([whole[:1], whole[1:]]))
    assert found.values.to_pylist() == [value for value in values if value is not None]
    assert found.present.tolist() == [value is not None for value in values]
    assert len(found.present) - len(found.values) == values.count(None)


def test_labels_take_the_spelling_of_known_classes():
    column = pa.array(["1", "-1.0", "2"]).dictionary_encode()
    assert labels(column, known=["-1", "+1"]).values.to_pylist() == ["+1", "-1", "2"]


def test_no_rows():
    assert len(labels(pa.array([], pa.list_(pa.string()))).values) == 0


def test_equivalent_spellings_are_one_class_unless_a_model_has_both():
    column = pa.array(["caf\u00e9", "cafe\u0301", "Yes", "yes"])
    assert labels(column).values.to_pylist() == ["caf\u00e9", "caf\u00e9", "Yes", "Yes"]
    assert labels(column, known=["Yes", "yes"]).values.to_pylist()[2:] == ["Yes", "yes"]


def test_typed_numbers_are_spelt_as_the_model_has_them():
    found = labels(pa.array([1.0, float("nan"), -1.0, None]), ["-1", "+1"])
    assert found.values.to_pylist() == ["+1", "-1"]
    assert found.present.tolist() == [True, False, True, False]
