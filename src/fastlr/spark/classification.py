"""The estimator and its model. Saved pipelines name these classes by this module: keep it here."""

from dataclasses import replace
from typing import Any

import numpy as np
from pyspark import keyword_only
from pyspark.ml import base
from pyspark.ml.linalg import DenseMatrix, DenseVector, Vector
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable, MLReadable, MLWritable
from pyspark.sql import DataFrame

from fastlr.estimators.base import warn_if_unfinished
from fastlr.estimators.saving import from_predictor
from fastlr.features.identity import Identity
from fastlr.features.text import TextFeaturizer
from fastlr.predictor import Predictor
from fastlr.spark import schema, training, udf
from fastlr.spark.design import Round
from fastlr.spark.packing import Packer
from fastlr.spark.params import LogisticParams, setter
from fastlr.spark.persistence import ModelReader, ModelWriter
from fastlr.spark.scoring import transform
from fastlr.training.folds import Holdout
from fastlr.training.pipeline import Recipe


class LogisticRegression(
    base.Predictor["LogisticRegressionModel"],
    LogisticParams,
    DefaultParamsReadable["LogisticRegression"],
    DefaultParamsWritable,
):
    """Logistic regression on a Spark data frame, with the objective of `fastlr.LogisticRegression`.

    `featuresCol` holds MLlib vectors, or strings, whose words and word pairs are hashed into
    `n_features` buckets. `labelCol` holds a class, or an array of 0 and 1 to fit a model for each
    entry. `tol` bounds the relative duality gap. Rows that fit in `local_mb` megabytes are solved
    by one task; of more than that, one task solves a sample to start the others from.
    """

    _input_kwargs: dict[str, Any]

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        labelCol: str = "label",
        weightCol: str | None = None,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        tol: float = 1e-4,
        maxIter: int | None = None,
        fitIntercept: bool = True,
        positive: Any = None,
        threshold: float = 0.5,
        n_features: int = 2**18,
        local_mb: float = 256.0,
        predictionCol: str = "prediction",
        probabilityCol: str = "probability",
        rawPredictionCol: str = "rawPrediction",
    ) -> None:
        super().__init__()
        self.setParams(**self._input_kwargs)

    setC, setL1Ratio, setTol = setter("C"), setter("l1_ratio"), setter("tol")
    setWeightCol, setMaxIter = setter("weightCol"), setter("maxIter")
    setFitIntercept = setter("fitIntercept")

    def _fit(self, dataset: DataFrame) -> "LogisticRegressionModel":
        schema.require_classic(dataset)
        self._check_ranges()
        frame, packer = self._inputs(dataset)
        settings = self._settings()
        local_bytes = self.getOrDefault(self.local_mb) * 2**20
        with training.cached(frame, packer, local_bytes) as (task, design):
            positive = self.getOrDefault(self.positive) if self.isDefined(self.positive) else None
            task = task if positive is None else task.with_positive(positive)
            recipe = Recipe(task=task, settings=settings)
            # Strings are hashed, with nothing learnt from the labels: a matrix like any other.
            trained = training.train_on(design, recipe, Identity(design.shape.n_columns), Holdout())
        warn_if_unfinished(trained.fit, settings)
        featurizer = packer.featurizer or trained.predictor.featurizer
        predictor = replace(trained.predictor, featurizer=featurizer)
        model = LogisticRegressionModel(predictor, trained.fit.gap, trained.fit.n_iter)
        model.rounds_ = design.job.rounds
        return self._copyValues(model._resetUid(self.uid))  # so that one ParamMap serves both

    def _inputs(self, dataset: DataFrame) -> tuple[DataFrame, Packer]:
        weight = self.getWeightCol() if self.isDefined(self.weightCol) else None
        features, is_text = schema.features(dataset, self.getFeaturesCol())
        used = [features.alias("features")]
        used += [schema.label(dataset, self.getLabelCol()).alias("label")]
        used += [schema.weight(dataset, weight).alias("weight")] if weight else []
        featurizer = TextFeaturizer.hashed(self.getOrDefault(self.n_features)) if is_text else None
        packer = Packer(self.getFeaturesCol(), self.getLabelCol(), weight, featurizer)
        return dataset.select(used), packer


class LogisticRegressionModel(
    base.PredictionModel, LogisticParams, MLReadable["LogisticRegressionModel"], MLWritable
):
    """A fitted model. `rounds_` lists the fit's passes over all partitions; it is not saved."""

    def __init__(self, predictor: Predictor, gap: float, n_iter: int) -> None:
        super().__init__()
        self.predictor_, self.gap_, self.n_iter_ = predictor, gap, n_iter
        self.rounds_: list[Round] = []

    @property
    def classes_(self) -> np.ndarray:
        return self.predictor_.classes

    @property
    def numClasses(self) -> int:
        return len(self.classes_)

    @property
    def numFeatures(self) -> int:
        return self.predictor_.n_features

    @property
    def coefficientMatrix(self) -> DenseMatrix:
        """A row for each class or label; one row for two classes."""
        weights = self.predictor_.coefficients[:-1]
        return DenseMatrix(weights.shape[1], weights.shape[0], weights.flatten())

    @property
    def interceptVector(self) -> DenseVector:
        return DenseVector(self.predictor_.coefficients[-1].copy())

    @property
    def coefficients(self) -> DenseVector:
        return DenseVector(self._only_lane()[:-1].copy())

    @property
    def intercept(self) -> float:
        return float(self._only_lane()[-1])

    def _only_lane(self) -> np.ndarray:
        if self.predictor_.coefficients.shape[1] > 1:
            raise AttributeError(
                "this model has several; use coefficientMatrix and interceptVector"
            )
        return self.predictor_.coefficients[:, 0]

    def _deciding(self) -> Predictor:
        """The predictor at the present threshold, which softmax has no use for."""
        self._check_ranges()
        if self.predictor_.threshold is None:
            return self.predictor_
        return self.predictor_.with_threshold(self.getThreshold())

    def predict(self, value: Vector | str) -> Any:
        """What `transform` would put in the prediction column for one vector or string."""
        predictor = self._deciding()
        row = [value] if isinstance(value, str) else value.toArray()[None]
        return udf.predictions(predictor, predictor.logits(row))[0].as_py()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return transform(
            self._deciding(),
            dataset,
            featuresCol=self.getFeaturesCol(),
            predictionCol=self.getPredictionCol(),
            probabilityCol=self.getProbabilityCol(),
            rawPredictionCol=self.getRawPredictionCol(),
        )

    def to_local(self) -> Any:
        """This model as a `fastlr.LogisticRegression` or, for strings, `fastlr.TextClassifier`."""
        predictor, settings = self._deciding(), self._settings()
        local = from_predictor(
            predictor, C=settings.C, l1_ratio=settings.l1_ratio, tol=settings.tol
        )
        if predictor.input == "text":
            local.set_params(n_features=predictor.n_features, char_grams=False, calibrate=False)
        else:
            local.set_params(fit_intercept=settings.fit_intercept)
        local.gap_, local.n_iter_ = self.gap_, np.array([self.n_iter_], np.int32)
        return local

    def write(self) -> ModelWriter:
        return ModelWriter(self)

    @classmethod
    def read(cls) -> ModelReader:
        return ModelReader(cls)
