"""The model in a file, which may be replaced while it is in use."""

import os
import warnings
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from fastlr.predictor import Predictor
from fastlr.serving.answers import Answers


class Watched:
    """`answers` is replaced in one step, so a request that holds it sees one model throughout."""

    def __init__(self, load: Callable[[], Predictor], path: str) -> None:
        self._load, self._path = load, path
        self._seen = self._signature()
        self.answers, self._loaded = Answers(load()), datetime.now(UTC)
        self._reloads, self._error = 0, ""

    def _signature(self) -> tuple[int, ...] | None:
        try:
            found = os.stat(self._path)
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def refresh(self) -> None:
        # Taken before the reading, so that a file which is still being copied is read again.
        signature = self._signature()
        if signature == self._seen:
            return
        self._seen = signature
        try:
            self.answers = Answers(self._load())
        except (ValueError, TypeError, OSError, MemoryError) as error:
            if self._signature() == signature:
                self._error = str(error) or "out of memory"
                warnings.warn(f"keeping the earlier model: {self._error}", stacklevel=1)
        else:
            self._reloads, self._error, self._loaded = self._reloads + 1, "", datetime.now(UTC)

    def health(self) -> dict[str, Any]:
        predictor = self.answers.predictor
        return {
            "status": "ok",
            "input": predictor.input,
            "columns": predictor.featurizer.kinds,
            "classes": self.answers.classes,
            "loaded": self._loaded,
            "reloads": self._reloads,
            "reload_error": self._error.replace(self._path, "the model file") or None,
        }
