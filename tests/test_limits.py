"""Input past a limit is refused quickly and with its cause, in a process short of memory."""

import json
import os
import subprocess
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
from sample_models import reviews

import fastlr
from fastlr.predictor import storage

pytestmark = [
    pytest.mark.memory,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits"),
]

# Time is the processor's, so that a busy machine fails nothing, and starts after the imports.
CAPPED = """
import math, resource, sys, time
import fastlr.cli.train, fastlr.estimators.table_classifier, fastlr.estimators.text_classifier
seconds = math.ceil(time.process_time()) + int(sys.argv[1])
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[2]) << 20,) * 2)
sys.exit(fastlr.cli.main(sys.argv[3:]))
"""
ROWS = 200_000


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capped(command, seconds, megabytes):
    arguments = [sys.executable, "-c", CAPPED, str(seconds), str(megabytes), *command.split()]
    few_threads = {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}  # stacks count as data
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | few_threads)


def refusal(command):
    done = capped(command, seconds=2, megabytes=1000)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr.splitlines()[-1]


def test_a_libsvm_index_in_the_billions(tmp_path):
    (tmp_path / "rows.svm").write_text("1 1:1\n0 2:1\n" * (ROWS // 2) + "1 4000000000:1\n")
    assert "index 4,000,000,000, over the limit" in refusal("train rows.svm -o m.fastlr")


@pytest.mark.parametrize("feature", [np.arange(ROWS) % 7, "the soup was cold and came late"])
def test_a_label_that_is_an_id(feature):
    pd.DataFrame({"label": np.arange(ROWS), "x": feature}).to_csv("rows.csv", index=False)
    assert "look like IDs" in refusal("train rows.csv -o m.fastlr")


def test_a_cross_that_would_explode():
    rows = np.arange(ROWS)
    frame = pd.DataFrame({"label": rows % 2, "user": rows // 2, "item": rows // 3})
    frame.to_csv("rows.csv", index=False)
    message = refusal("train rows.csv -o m.fastlr --categorical user,item --cross user,item")
    assert 'the cross of "user"' in message and "possible pairs" in message


def test_products_that_would_explode():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 100))).add_prefix("x")
    frame.assign(label=frame.index % 2).to_csv("rows.csv", index=False)
    assert "lower the degree" in refusal("train rows.csv -o m.fastlr --degree 6")


def test_a_small_model_file_that_unpacks_to_gigabytes(tmp_path):
    empty = [{"array": ["<u4", [0], 0]}, {"array": ["<f8", [0], 0]}]
    header = json.dumps({"dict": [["predictor", {"sparse": [[10**9, 1], *empty]}]]}).encode()
    sizes = (storage.PREFIX.size + len(header), len(header))
    checked = storage.PREFIX.pack(storage.MAGIC, 1, 0, *sizes)[storage.CHECKED_FROM :] + header
    prefix = storage.PREFIX.pack(storage.MAGIC, 1, zlib.crc32(checked), *sizes)
    (tmp_path / "m.fastlr").write_bytes(prefix + header)
    assert "would unpack to 8,000,000,000 bytes" in refusal("explain m.fastlr")


def test_one_text_of_100_mb_is_trained_on_and_predicted():
    texts, labels = reviews()
    praise = " ".join(text for text, label in zip(texts, labels, strict=True) if label == "good")
    long = praise * (10**8 // len(praise.encode()) + 1)
    frame = pd.DataFrame({"text": [*texts, long], "label": [*labels, "good"]})
    frame.to_csv("rows.csv", index=False)
    for command in "train rows.csv -o m.fastlr", "predict m.fastlr rows.csv -o out.csv":
        done = capped(command, seconds=60, megabytes=3000)
        assert done.returncode == 0, done.stderr
    found = pd.read_csv("out.csv")
    assert len(found) == len(frame) and found["label"].iloc[-1] == "good"
    assert found["label"][:-1].tolist() == fastlr.load("m.fastlr").predict(texts).tolist()
