"""The parameters that the estimator and its model share."""

from collections.abc import Callable
from typing import Any, Self

from pyspark.ml.param import Param, Params, TypeConverters, shared

from fastlr.solvers.fit import Settings
from fastlr.support import rules

RULES = rules.RULES | {"threshold": rules.SHARE, "maxIter": rules.whole(0)}
RULES["local_mb"] = lambda megabytes: megabytes >= 0, "0 or more"


def _param(name: str, doc: str, convert: Any = TypeConverters.toFloat) -> Param:
    return Param(Params._dummy(), name, doc, convert)


def setter(name: str) -> Callable[[Any, Any], Any]:
    """MLlib's `setName` for a parameter."""
    return lambda self, value: self.setParams(**{name: value})


class LogisticParams(
    shared.HasProbabilityCol,
    shared.HasRawPredictionCol,
    shared.HasWeightCol,
    shared.HasThreshold,
    shared.HasFitIntercept,
    shared.HasTol,
    shared.HasMaxIter,
):
    C = _param("C", "weight of the summed loss against the penalty; infinite for no penalty")
    l1_ratio = _param("l1_ratio", "0 for L2, 1 for L1, or a mix between")
    positive = _param("positive", "of two classes, the one that the threshold is for", None)
    n_features = _param("n_features", "buckets that a string is hashed into", TypeConverters.toInt)
    local_mb = _param("local_mb", "megabytes of rows that one task may fit alone; 0 for none")

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(C=1.0, l1_ratio=0.0, tol=1e-4, n_features=2**18, local_mb=256.0)

    def getC(self) -> float:
        return self.getOrDefault(self.C)

    def getL1Ratio(self) -> float:
        return self.getOrDefault(self.l1_ratio)

    def setParams(self, **params: Any) -> Self:
        """Set any of the constructor's parameters. None restores the default."""
        for name, value in params.items():
            self.clear(self.getParam(name))
            if value is not None:
                self._set(**{name: value})
        return self

    setProbabilityCol, setRawPredictionCol = setter("probabilityCol"), setter("rawPredictionCol")
    setThreshold = setter("threshold")

    def _settings(self) -> Settings:
        return Settings(
            C=self.getC(),
            l1_ratio=self.getL1Ratio(),
            fit_intercept=self.getFitIntercept(),
            tol=self.getTol(),
            max_iter=self.getMaxIter() if self.isDefined(self.maxIter) else None,
        )

    def _check_ranges(self) -> None:
        rules.check({each.name: value for each, value in self.extractParamMap().items()}, RULES)
