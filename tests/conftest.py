import os
import shutil
import sys
from pathlib import Path

import pytest

from fastlr.disk import design, packing
from fastlr.readers import files, parquet


@pytest.fixture(scope="session")
def spark_environment():
    """Keeps Spark on loopback, and its workers on this Python."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(home, "bin", "java") if home else "java"):
        pytest.skip("Spark needs Java, and there is none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # The optimising compiler would take longer than these small jobs do.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        yield


@pytest.fixture(scope="session")
def spark(spark_environment, tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.execution.arrow.maxRecordsPerBatch": 250,
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few thousand rows many batches and blocks, and too many to solve in memory."""
    for module in (files, parquet):
        monkeypatch.setattr(module, "BLOCK_BYTES", 2**14)
    monkeypatch.setattr(files, "HEAD_BYTES", 2**12)
    monkeypatch.setattr(packing, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(design, "SOLVED_SHARE", 2e-5)
