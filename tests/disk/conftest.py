import pytest

from fastlr.disk import design, packing
from fastlr.readers import files, parquet


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few thousand rows many batches and blocks, and too many to solve in memory."""
    for module in (files, parquet):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2**14)
    monkeypatch.setattr(files, "HEAD_BYTES", 2**12)
    monkeypatch.setattr(packing, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(design, "SOLVED_SHARE", 2e-5)
