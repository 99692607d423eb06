"""What the service says to a request, from the JSON in to the JSON out."""

import asyncio
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from fastlr.predictor import Predictor
from fastlr.predictor.explanations import Explanation, explain
from fastlr.support.errors import quoted

# A few bytes of a request can ask for a long answer, so the body's limit alone bounds no memory.
MOST_PROBABILITIES, MOST_EXPLAINED = 2**22, 1000
# A longer body is answered on a thread, which costs 0.1 ms but keeps the others from waiting.
INLINE_BYTES = 2**11
# For each input: the types that a row may have, and how to say so.
ROWS: dict[str, tuple[set[type], str]] = {
    "text": ({str, type(None), list}, "a string"),
    "table": ({dict}, "an object of columns and values"),
    "matrix": ({list, dict}, "a list of numbers, or an object of columns and numbers"),
}


class TooLarge(ValueError):
    pass


def encoded(value: Any) -> bytes:
    return orjson.dumps(value, _spelt, orjson.OPT_SERIALIZE_NUMPY)


def _spelt(label: Any) -> str:
    """A label of a type that JSON lacks."""
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)


class Answers:
    """Those of one model. A request that makes no sense raises ValueError or TypeError."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.classes = orjson.Fragment(encoded(predictor.classes.tolist()))
        self._row_types, self._row_form = ROWS[predictor.input]
        self._most_rows = max(1, MOST_PROBABILITIES // len(predictor.classes))
        self._texts: list[str] = []  # of the requests that are waiting
        self._replies: list[bytes] = []  # where their answers will be put

    async def predict(self, body: bytes) -> bytes:
        if len(body) > INLINE_BYTES:
            return await asyncio.to_thread(lambda: self._whole(self._rows(body)))
        rows = self._rows(body)
        if len(rows) == 1 and type(rows[0]) is str:
            return await self._with_others(rows[0])
        return self._whole(rows)

    async def _with_others(self, text: str) -> bytes:
        """Texts that arrive together share one call, whose overhead is most of a prediction."""
        texts, replies, place = self._texts, self._replies, len(self._texts)
        texts.append(text)
        await asyncio.sleep(0)
        if not replies:
            self._texts, self._replies = [], []
            labels, chances = self._predicted(texts)
            replies += map(self._reply, zip(labels), chances[:, None])
        return replies[place]

    def _rows(self, body: bytes) -> list[Any]:
        return self._request(body, self._most_rows)["rows"]

    def _whole(self, rows: list[Any]) -> bytes:
        return self._reply(*self._predicted(rows))

    def _predicted(self, rows: list[Any]) -> tuple[list[Any], np.ndarray]:
        predictor = self.predictor
        logits = predictor.logits(rows)
        if predictor.task.exclusive:
            labels = predictor.labels(logits).tolist()
        else:
            labels = [predictor.classes[chosen].tolist() for chosen in predictor.choices(logits)]
        return labels, predictor.probabilities(logits)

    def _reply(self, labels: Sequence[Any], chances: np.ndarray) -> bytes:
        return encoded({"classes": self.classes, "labels": labels, "probabilities": chances})

    async def explain(self, body: bytes) -> bytes:
        return await asyncio.to_thread(self._explained, body)

    def _explained(self, body: bytes) -> bytes:
        request = self._request(body, MOST_EXPLAINED, "label")
        if isinstance(label := request.get("label"), list | dict):
            raise ValueError('"label" must be one of the classes')
        matrix = self.predictor.input == "matrix"
        reasons = (
            explain(self.predictor, [row] if matrix else row, label) for row in request["rows"]
        )
        return encoded({"explanations": list(map(_described, reasons))})

    def _request(self, body: bytes, most_rows: int, *options: str) -> dict[str, Any]:
        try:
            request = orjson.loads(body)
        except ValueError as error:
            raise ValueError(f"the body is not valid JSON: {error}") from None
        rows = request.get("rows") if type(request) is dict else None
        if type(rows) is not list:
            raise ValueError(f'the body must be {{"rows": [...]}}, each row {self._row_form}')
        if len(request) > 1 and (unknown := request.keys() - {"rows", *options}):
            raise ValueError(f"the request has the unknown key {quoted(min(unknown))}")
        if len(rows) > most_rows:
            raise TooLarge(f"the request has {len(rows):,} rows; the limit is {most_rows:,}")
        if not self._row_types.issuperset(map(type, rows)):
            place = int(np.argmin([type(row) in self._row_types for row in rows]))
            found = quoted(encoded(rows[place]))
            raise ValueError(f"row {place} must be {self._row_form}, not {found}")
        return request


def _described(why: Explanation) -> dict[str, Any]:
    shares: list[dict[str, Any]] = [{"name": name, "share": share} for name, share in why]
    for each in shares if why.spans else ():
        each["spans"] = why.spans[each["name"]]
    whole = {key: getattr(why, key) for key in ("label", "probability", "logit", "intercept")}
    return whole | {"shares": shares}
