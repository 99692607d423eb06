"""A column of features to MLlib's three outputs, a batch at a time."""

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql.functions import arrow_udf

from fastlr.cells.arrow import from_labels, from_numpy
from fastlr.predictor import Predictor
from fastlr.spark.packing import vectors

OUTPUTS = "rawPrediction", "probability", "prediction"


def scores(predictor: Predictor, features: Column, name: str) -> Column:
    """A struct of the outputs, with arrays for vectors. `name` is the user's for `features`."""
    single = "string" if _is_named(predictor) else "double"
    prediction = single if predictor.task.exclusive else "array<double>"
    schema = f"rawPrediction array<double>, probability array<double>, prediction {prediction}"

    @arrow_udf(schema)  # type: ignore[call-overload]  # PySpark's stubs omit this form
    def fastlr_scores(column: pa.Array) -> pa.Array:
        return _score(predictor, name, column)

    return fastlr_scores(features)


def _is_named(predictor: Predictor) -> bool:
    worded = len(predictor.answers) > len(predictor.classes) and isinstance(
        predictor.task.fallback, str
    )
    return worded or predictor.classes.dtype.kind not in "biuf"


def outputs(predictor: Predictor, logits: np.ndarray) -> list[np.ndarray]:
    labels = np.asarray(predictor.labels(logits))
    prediction = labels if _is_named(predictor) and labels.ndim == 1 else labels.astype(np.float64)
    return [predictor.task.by_class(logits), predictor.probabilities(logits), prediction]


def _score(predictor: Predictor, name: str, column: pa.Array) -> pa.Array:
    data = column if predictor.input == "text" else vectors(column, name)
    if predictor.input == "matrix" and data.n_columns != predictor.n_features:
        raise ValueError(
            f'column "{name}" holds vectors of length {data.n_columns}, '
            f"but the model was fitted on {predictor.n_features}"
        )
    arrays = outputs(predictor, predictor.logits(data, n_jobs=1))
    return pa.StructArray.from_arrays(list(map(_by_row, arrays)), OUTPUTS)


def _by_row(values: np.ndarray) -> pa.Array:
    if values.ndim == 1:
        return (
            from_numpy(values, ~np.isnan(values)) if values.dtype == float else from_labels(values)
        )
    offsets = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(from_numpy(offsets), from_numpy(values.ravel()))
