"""A model as a folder on any of Spark's file systems: MLlib's metadata, and a fastlr model file."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter
from pyspark.sql import SparkSession

from fastlr.predictor import Predictor

MODEL_FILE = "model.fastlr"


class ModelWriter(MLWriter):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def saveImpl(self, path: str) -> None:
        model, spark = self.model, self.sparkSession
        fitted = {"gap": model.gap_, "iterations": model.n_iter_}
        DefaultParamsWriter.saveMetadata(model, path, spark, fitted)
        with TemporaryDirectory() as folder:
            model.predictor_.save(local := Path(folder, MODEL_FILE))
            _copy(spark, f"file:{local}", f"{path}/{MODEL_FILE}")


class ModelReader(MLReader):
    def __init__(self, model_class: type) -> None:
        super().__init__()
        self.model_class = model_class

    def load(self, path: str) -> Any:
        name = f"{self.model_class.__module__}.{self.model_class.__name__}"
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        if metadata["class"] != name:
            raise ValueError(f"{path} holds a {metadata['class']}, not a {name}")
        with TemporaryDirectory() as folder:
            local = Path(folder, MODEL_FILE)
            _copy(self.sparkSession, f"{path}/{MODEL_FILE}", f"file:{local}")
            model = self.model_class(Predictor.load(local), metadata["gap"], metadata["iterations"])
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model


def _copy(spark: SparkSession, source: str, target: str) -> None:
    """Through Hadoop, which reaches whatever Spark does."""
    context: Any = spark.sparkContext
    hadoop, conf = context._jvm.org.apache.hadoop.fs, context._jsc.hadoopConfiguration()
    old, new = hadoop.Path(source), hadoop.Path(target)
    hadoop.FileUtil.copy(old.getFileSystem(conf), old, new.getFileSystem(conf), new, False, conf)
