"""On the executors: a batch of a model's input to MLlib's three outputs."""

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import from_labels, from_numpy, lists
from fastlr.predictor import Predictor
from fastlr.spark.packing import vectors

OUTPUTS = "rawPrediction", "probability", "prediction"


def answers(predictor: Predictor) -> pa.Array:
    """What can be predicted: numbers as doubles, as in MLlib, and anything else as strings."""
    labels = from_labels(predictor.answers)
    numeric = predictor.classes.dtype.kind in "biuf" and pa.types.is_primitive(labels.type)
    return labels.cast(pa.float64() if numeric else pa.string(), safe=False)


def schema(predictor: Predictor) -> str:
    task = predictor.task
    answer = "double" if pa.types.is_floating(answers(predictor).type) else "string"
    prediction = answer if task.exclusive else f"array<{answer if task.lists else 'double'}>"
    return f"rawPrediction array<double>, probability array<double>, prediction {prediction}"


def predictions(predictor: Predictor, logits: np.ndarray) -> pa.Array:
    choices = predictor.choices(logits)
    if predictor.task.exclusive:
        return answers(predictor).take(from_numpy(choices))
    if predictor.task.lists:
        chosen = answers(predictor).take(from_numpy(choices.nonzero()[1]))
        return lists(chosen, choices.sum(axis=1))
    return _by_row(choices.astype(np.float64))


def score(predictor: Predictor, name: str | None, column: pa.Array) -> pa.Array:
    """`column` holds texts or vectors, and has this `name`; or it is a struct of several."""
    if name is None:
        data = pa.Table.from_struct_array(column)
    elif predictor.input == "text":
        data = column
    elif (data := vectors(column, name)).n_columns != predictor.n_features:
        raise ValueError(
            f'column "{name}" holds vectors of length {data.n_columns}, '
            f"but the model was fitted on {predictor.n_features}"
        )
    logits = predictor.logits(data, n_jobs=1)
    scores = predictor.task.by_class(logits), predictor.probabilities(logits)
    return pa.StructArray.from_arrays(
        [*map(_by_row, scores), predictions(predictor, logits)], OUTPUTS
    )


def _by_row(values: np.ndarray) -> pa.Array:
    return lists(from_numpy(values.ravel()), np.full(len(values), values.shape[1]))
