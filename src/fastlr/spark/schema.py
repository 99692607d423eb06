"""On the driver: the user's columns, checked by type and in the forms that the executors read."""

from typing import Any

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, types
from pyspark.sql.functions import unwrap_udt

from fastlr.cells.names import find_column

UTC_NAMES = "UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"


def require_classic(frame: Any) -> None:
    if not isinstance(frame, DataFrame):
        raise TypeError(
            f"expected a Spark DataFrame, not {type(frame).__name__}; "
            "for data in memory, use fastlr.LogisticRegression"
        )
    if type(frame).__module__.startswith("pyspark.sql.connect"):
        raise TypeError(
            "fastlr.spark needs classic Spark, and this data frame is from Spark Connect; "
            "start the session with .master(...) rather than .remote(...)"
        )


def features(frame: DataFrame, name: str) -> tuple[Column, bool]:
    """The column, and whether it holds text."""
    column, kind = _find(frame, name)
    if isinstance(kind, types.StringType):
        return column, True
    if isinstance(kind, VectorUDT):
        return unwrap_udt(column), False  # unlike vector_to_array, this keeps it sparse
    wanted = "strings, or pyspark.ml vectors as VectorAssembler or array_to_vector makes them"
    raise _wrong_type(name, kind, wanted)


def cells(frame: DataFrame, name: str, zone: str | None) -> Column:
    """A table's column. A model whose times had no zone has them in the `zone` UTC."""
    column, kind = _find(frame, name)
    if isinstance(kind, types.TimestampType) and zone == "UTC":
        session = frame.sparkSession.conf.get("spark.sql.session.timeZone")
        if session not in UTC_NAMES:
            raise ValueError(
                f'column "{name}" is on the clocks of {session}, and the model\'s times were in '
                "UTC or had no zone; cast it to timestamp_ntz to take the hours as they are shown, "
                "or set spark.sql.session.timeZone to UTC"
            )
    return vector_to_array(column) if isinstance(kind, VectorUDT) else column


def label(frame: DataFrame, name: str) -> Column:
    column, kind = _find(frame, name)
    if isinstance(kind, types.ArrayType) and isinstance(
        kind.elementType, types.NumericType | types.BooleanType
    ):
        is_fractional = isinstance(kind.elementType, types.FractionalType)
        return column.cast("array<double>") if is_fractional else column
    if isinstance(
        kind, types.DoubleType | types.IntegralType | types.BooleanType | types.StringType
    ):
        return column
    if isinstance(kind, types.FractionalType):
        return column.cast("double")
    raise _wrong_type(name, kind, "whole numbers, strings, booleans, or arrays of 0 and 1")


def declared_classes(frame: DataFrame, name: str) -> int:
    """How many classes StringIndexer says there are, or 0. A fold may lack the rarest."""
    attribute = frame.schema[name].metadata.get("ml_attr", {})
    return int(attribute.get("num_vals", len(attribute.get("vals", ()))))


def weight(frame: DataFrame, name: str) -> Column:
    column, kind = _find(frame, name)
    if isinstance(kind, types.NumericType):
        return column.cast("double")
    raise _wrong_type(name, kind, "numbers")


def _find(frame: DataFrame, name: str) -> tuple[Column, types.DataType]:
    name = find_column(name, frame.columns, "the data frame")
    return frame["`" + name.replace("`", "``") + "`"], frame.schema[name].dataType


def _wrong_type(name: str, kind: types.DataType, wanted: str) -> TypeError:
    return TypeError(f'column "{name}" is of type {kind.simpleString()}; it must hold {wanted}')
