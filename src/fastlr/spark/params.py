"""The parameters that the estimator and its model share."""

from math import inf
from typing import Any, Self

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasFitIntercept,
    HasMaxIter,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasThreshold,
    HasTol,
    HasWeightCol,
)

from fastlr.solvers.fit import Settings


class LogisticParams(
    HasProbabilityCol,
    HasRawPredictionCol,
    HasWeightCol,
    HasThreshold,
    HasFitIntercept,
    HasTol,
    HasMaxIter,
):
    C = Param[float](
        Params._dummy(),
        "C",
        "weight of the summed loss against the penalty; infinite for no penalty",
        TypeConverters.toFloat,
    )
    l1_ratio = Param[float](
        Params._dummy(), "l1_ratio", "0 for L2, 1 for L1, or a mix between", TypeConverters.toFloat
    )
    positive = Param[Any](
        Params._dummy(),
        "positive",
        "of two classes, the one that the threshold is for; or the second",
    )
    n_features = Param[int](
        Params._dummy(), "n_features", "buckets that a string is hashed into", TypeConverters.toInt
    )
    local_mb = Param[float](
        Params._dummy(),
        "local_mb",
        "megabytes of rows that one task may fit in its own memory; 0 for none",
        TypeConverters.toFloat,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(C=1.0, l1_ratio=0.0, tol=1e-4, n_features=2**18, local_mb=256.0)

    def getC(self) -> float:
        return self.getOrDefault(self.C)

    def getL1Ratio(self) -> float:
        return self.getOrDefault(self.l1_ratio)

    def setProbabilityCol(self, value: str) -> Self:
        return self._set(probabilityCol=value)

    def setRawPredictionCol(self, value: str) -> Self:
        return self._set(rawPredictionCol=value)

    def setThreshold(self, value: float) -> Self:
        return self._set(threshold=value)

    def _settings(self) -> Settings:
        return Settings(
            C=self.getC(),
            l1_ratio=self.getL1Ratio(),
            fit_intercept=self.getFitIntercept(),
            tol=self.getTol(),
            max_iter=self.getMaxIter() if self.isDefined(self.maxIter) else None,
        )

    def _check_ranges(self) -> None:
        ranges: list[tuple[Param, float]] = [
            (self.C, inf),
            (self.l1_ratio, 1),
            (self.threshold, 1),
            (self.tol, inf),
            (self.maxIter, inf),
            (self.local_mb, inf),
        ]
        for param, top in ranges:
            if self.isDefined(param) and not 0 <= (value := self.getOrDefault(param)) <= top:
                raise ValueError(f"{param.name} must be from 0 to {top}, not {value}")
        if not self.getC():
            raise ValueError('C must be above 0; for no penalty, use float("inf")')
