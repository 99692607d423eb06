"""On the driver: add any model's predictions to a data frame, as MLlib's columns."""

from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import arrow_udf, struct

from fastlr.predictor import Predictor
from fastlr.spark import schema, udf


def transform(
    model: Any,
    frame: DataFrame,
    *,
    featuresCol: str | None = None,
    predictionCol: str = "prediction",
    probabilityCol: str = "probability",
    rawPredictionCol: str = "rawPrediction",
) -> DataFrame:
    """`frame` with the predictions of a fitted classifier, or of a `Predictor`.

    A model of named columns finds them by their names. `featuresCol` names a text model's column,
    or the MLlib vectors for a model of a matrix. An output with an empty name is left out.
    """
    schema.require_classic(frame)
    predictor = model if isinstance(model, Predictor) else model.predictor_
    if getattr(model, "has_offset_", False):
        raise ValueError("the model was fitted with an offset, which Spark cannot give it")
    features, name = _input(predictor, frame, featuresCol)

    @arrow_udf(udf.schema(predictor))  # type: ignore[call-overload]  # the stubs omit this form
    def fastlr_scores(column: pa.Array) -> pa.Array:
        return udf.score(predictor, name, column)

    scores, classes = fastlr_scores(features), predictor.classes
    # By these, MLlib's evaluators refuse a model that has other classes than they take for granted.
    sized: dict[str, Any] = {"ml_attr": {"num_attrs": len(classes)}}
    places = predictor.task.exclusive and np.array_equal(predictor.answers, range(len(classes)))
    nominal = {"ml_attr": {"type": "nominal", "num_vals": len(classes)}} if places else {}
    outputs = [
        (rawPredictionCol, array_to_vector(scores["rawPrediction"]), sized),
        (probabilityCol, array_to_vector(scores["probability"]), sized),
        (predictionCol, scores["prediction"], nominal),
    ]
    for output, _, _ in outputs:
        if output and output.lower() in map(str.lower, frame.columns):
            raise ValueError(
                f'the data frame already has a column "{output}"; drop it, or name the outputs '
                "with predictionCol, probabilityCol and rawPredictionCol"
            )
    added = (column.alias(output, metadata=about) for output, column, about in outputs if output)
    return frame.select("*", *added)


def _input(predictor: Predictor, frame: DataFrame, name: str | None) -> tuple[Column, str | None]:
    """The column that the model takes, and its name; or a struct of several, and None."""
    featurizer, takes_text = predictor.featurizer, predictor.input == "text"
    if predictor.input == "table" and name is not None:
        raise ValueError("featuresCol is not for a table model, which finds its columns by name")
    if name is None and not takes_text and featurizer.kinds:
        zones = {own: spelling.get("zone") for own, spelling in featurizer.spellings.items()}
        cells = (schema.cells(frame, own, zones.get(own)).alias(own) for own in featurizer.kinds)
        return struct(*cells), None
    name = name or (predictor.text_column or "text" if takes_text else "features")
    features, is_text = schema.features(frame, name)
    if is_text != takes_text:
        fitted = "vectors" if is_text else "strings"
        raise TypeError(f'the model was fitted on {fitted}, which column "{name}" does not hold')
    return features, name
