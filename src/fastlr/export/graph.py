"""An ONNX graph that is built by arithmetic on its values."""

from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"


@dataclass(frozen=True)
class Value:
    graph: "Graph"
    name: str

    def _with(self, operator: str, other: Any) -> "Value":
        return self.graph.node(operator, self, other)

    __add__, __sub__ = partialmethod(_with, "Add"), partialmethod(_with, "Sub")
    __mul__, __truediv__ = partialmethod(_with, "Mul"), partialmethod(_with, "Div")
    __gt__, __ge__ = partialmethod(_with, "Greater"), partialmethod(_with, "GreaterOrEqual")


class Graph:
    """Its own names begin with `prefix`. An operand that is no `Value` becomes a constant."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._prefix, self._numbers = prefix, dict[float, str]()

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        inputs = [
            each.name if isinstance(each, Value) else self._constant(each) for each in operands
        ]
        name = f"{self._prefix}{len(self.nodes)}"
        outputs = [name, f"{name}_lengths"] if operator == "StringSplit" else [name]
        domain = ML if operator == "LabelEncoder" else None
        self.nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return Value(self, name)

    def _constant(self, value: Any) -> str:
        """A Python number is a double; an array keeps its type."""
        if isinstance(value, int | float):
            if value not in self._numbers:
                self._numbers[value] = self._constant(np.array(value, np.float64))
            return self._numbers[value]
        name = f"{self._prefix}c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def cast(self, value: Value, to: int = TensorProto.INT64) -> Value:
        return self.node("Cast", value, to=to)

    def rows(self, table: np.ndarray, places: Value) -> Value:
        """[n, columns] of the table, for [n, 1] places."""
        return self.node("GatherND", table, places)

    def place_among(self, keys: np.ndarray, value: Value) -> Value:
        """Or the number of keys, if it is none of them."""
        arrays = {"keys": keys, "values": np.arange(len(keys)), "default": np.array([len(keys)])}
        tensors = {f"{name}_tensor": numpy_helper.from_array(each) for name, each in arrays.items()}
        return self.node("LabelEncoder", value, **tensors)

    def count_up_to(self, breaks: np.ndarray, value: Value) -> Value:
        """How many of the rising `breaks` are at or below the value, by binary search."""
        n_steps = max(1, len(breaks).bit_length())
        padded = np.append(breaks, np.full(2**n_steps - len(breaks), np.nan))
        count = self.cast(value >= padded[2 ** (n_steps - 1) - 1 :][:1])
        for left in reversed(range(n_steps - 1)):
            middles = padded[2**left - 1 :: 2 ** (left + 1), None]
            count = count + count + self.cast(value >= self.rows(middles, count))
        return count
