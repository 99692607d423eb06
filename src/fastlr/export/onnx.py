"""A model as an ONNX graph, from raw columns to labels and probabilities."""

import json
from collections.abc import Iterator
from functools import cache, reduce
from itertools import product
from operator import add, mul

import numpy as np

from fastlr.support.extras import needing

with needing("onnx", "onnx"):
    from onnx import ModelProto, TensorProto, helper

from fastlr import __version__
from fastlr.export.clocks import clock
from fastlr.export.formula import Axis, Effect, Formula, Pair, Reading, formula_of, plain_answers
from fastlr.export.functions import LARGEST, NO_CODE, Keyed, Pieces
from fastlr.export.graph import ML, Graph, Value
from fastlr.predictor import Predictor

# The first sets with StringSplit and with look-ups of doubles, and their file format.
OPSETS, IR_VERSION = {"": 20, ML: 4}, 9
OUTPUTS = ("label", "probabilities")
INPUTS = {
    "number": (TensorProto.DOUBLE, "a number"),
    "code": (TensorProto.DOUBLE, "a category's number; NaN if missing"),
    "text": (TensorProto.STRING, "a category; empty if missing"),
    "seconds": (
        TensorProto.DOUBLE,
        "seconds since 1970 in UTC, or as written if the times have no zone",
    ),
}
SECOND_AXIS = np.array([1])


def to_onnx(predictor: Predictor) -> ModelProto:
    formula, prefix = formula_of(predictor, "ONNX"), "_"
    for name in formula.columns:
        if name in ("", *OUTPUTS):
            raise ValueError(f'an ONNX input cannot be named "{name}"; rename the column and refit')
    while any(name.startswith(prefix) for name in formula.columns):
        prefix += "_"
    graph = Graph(prefix)
    label, chances, labels = _answers(predictor, graph, _Terms(graph, formula).logits())
    graph.nodes += [
        helper.make_node("Identity", [value.name], [name])
        for value, name in zip((label, chances), OUTPUTS, strict=True)
    ]
    describe, width = helper.make_tensor_value_info, len(predictor.classes)
    inputs = [
        describe(name, INPUTS[part][0], ["n", 1], INPUTS[part][1])
        for name, part in formula.columns.items()
    ]
    shape: list[str | int] = ["n"] if predictor.task.exclusive else ["n", width]
    outputs = [
        describe(OUTPUTS[0], helper.np_dtype_to_tensor_dtype(labels), shape),
        describe(OUTPUTS[1], TensorProto.DOUBLE, ["n", width]),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "fastlr", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="fastlr",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"classes": json.dumps(predictor.classes.tolist(), default=str)})
    return model


def _answers(predictor: Predictor, graph: Graph, logits: Value) -> tuple[Value, Value, np.dtype]:
    """The labels, the probabilities, and the labels' type."""
    task, node, threshold = predictor.task, graph.node, predictor.threshold

    def log_sigmoid(z: Value) -> Value:
        return node("Min", z, 0) - node("Log", node("Exp", node("Abs", z) * -1) + 1)

    def chosen(z: Value) -> Value:
        """As 0 or 1."""
        halves = np.atleast_1d(threshold) == 0.5
        reached = graph.cast(node("Exp", log_sigmoid(z)) >= np.atleast_1d(threshold))
        return node("Where", halves, graph.cast(z > 0), reached)

    if task.binary:
        chances = node("Exp", log_sigmoid(logits * np.array([-1.0, 1.0])))
        yes = chosen(logits * (2 * task.positive - 1))
        choices = yes if task.positive else node("Sub", np.array(1), yes)
    elif task.exclusive:
        chances = node("Softmax", logits if task.softmax else log_sigmoid(logits), axis=1)
        choices = node("ArgMax", logits, axis=1)
        if threshold is not None:
            sure = node("ReduceMax", chances, SECOND_AXIS) >= threshold
            choices = node("Where", sure, choices, np.array(task.fallback_place))
    else:
        marks = chosen(logits)
        if task.at_least_one:
            best = graph.cast(
                node("Equal", node("ArgMax", logits, axis=1), np.arange(task.n_lanes))
            )
            none = node("Equal", node("ReduceSum", marks, SECOND_AXIS), np.array(0))
            marks = node("Where", none, best, marks)
        return marks, node("Exp", log_sigmoid(logits)), np.dtype(np.int64)
    answers = plain_answers(predictor)
    if any(answer is None or isinstance(answer, str) for answer in answers):
        table = np.array(["" if answer is None else str(answer) for answer in answers], object)
    else:
        table = np.array(answers)
    return graph.rows(table, choices), chances, table.dtype


class _Terms:
    """A formula's terms, each [n, lanes]."""

    def __init__(self, graph: Graph, formula: Formula) -> None:
        self.graph, self.node, self.formula = graph, graph.node, formula
        self.value = cache(self._value)

    def logits(self) -> Value:
        first = Value(self.graph, next(iter(self.formula.columns)))
        zero = helper.make_tensor("zero", TensorProto.DOUBLE, [1], [0])
        zeros = self.node("ConstantOfShape", self.node("Shape", first), value=zero)
        return reduce(add, self._terms(), zeros + self.formula.intercepts)

    def _terms(self) -> Iterator[Value]:
        yield from map(self.value, self.formula.effects)
        for pair in self.formula.pairs:
            yield from self._corners(pair)
        if self.formula.products:
            factors, weights = zip(*self.formula.products, strict=True)
            products = (reduce(mul, map(self.value, each)) for each in factors)
            yield self.node("MatMul", self.node("Concat", *products, axis=1), np.array(weights))

    def _value(self, source: Effect | Reading) -> Value:
        if isinstance(source, Reading):
            return self._read(*source)
        value, function = self.value(source.reading), source.function
        if isinstance(function, Keyed):
            return self._keyed(value, function)
        return self._pieces(value, function)

    def _read(self, name: str, part: str) -> Value:
        cell, node = Value(self.graph, name), self.node
        if part == "number":
            return cell
        if part == "code":
            return node("Where", node("IsNaN", cell), NO_CODE, cell)
        if part == "text":  # a split into at most one word trims it, and leaves none of a blank
            words = node("StringSplit", node("Squeeze", cell, SECOND_AXIS), maxsplit=0)
            blanks = node("Expand", np.array([[""]], object), node("Shape", cell))
            return node("Gather", node("Concat", words, blanks, axis=1), np.array([0]), axis=1)
        if part != "seconds":
            seconds = self.value(Reading(name, "seconds"))
            return clock(part, seconds, lambda value: node("Floor", value))
        seconds, offsets = node("Floor", cell), self.formula.zones[name]
        return seconds if offsets is None else seconds + self._pieces(seconds, offsets)

    def _keyed(self, key: Value, keyed: Keyed) -> Value:
        rows = np.pad(keyed.rows, [(0, 1), (0, 0)])
        return self.graph.rows(rows, self.graph.place_among(keyed.keys, key))

    def _pieces(self, x: Value, pieces: Pieces) -> Value:
        graph, node = self.graph, self.node
        piece = graph.count_up_to(pieces.breaks, x)
        found = graph.rows(pieces.bases.astype(np.float64), piece)
        if pieces.slopes.any():
            way = x - graph.rows(pieces.anchors[:, None], piece)
            way = node("Where", node("Abs", x) > LARGEST, 0, way)
            found = found + graph.rows(pieces.slopes, piece) * way
        return node("Where", node("IsNaN", x), pieces.missing, found)

    def _sides(self, axis: Axis) -> list[tuple[Value, list[Value]]]:
        """The cells that a row touches, each with its weight unless that is 1."""
        place = self.value(axis.place)
        if not axis.between:
            return [(place, [])]
        below = self.node("Floor", place)
        return [(below, [below + 1 - place]), (below + 1, [place - below])]

    def _corners(self, pair: Pair) -> Iterator[Value]:
        for (row, down), (column, across) in product(*map(self._sides, pair[:2])):
            yield reduce(
                mul, down + across, self._keyed(row * pair.right.size + column, pair.cells)
            )
