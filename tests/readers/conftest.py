import io
import sys

import pytest

from fastlr.readers import files


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes exactly as given, and returns the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def pipe(monkeypatch):
    """Puts text or bytes on standard input, and returns its path."""

    def pipe(content):
        data = content.encode() if isinstance(content, str) else content
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return "-"

    return pipe


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "HEAD_BYTES", 100)
    monkeypatch.setattr(files, "BLOCK_BYTES", 60)
