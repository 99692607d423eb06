"""Real processes, under real limits."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import expit

import fastlr

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")

MB = 2**20
FIELDS = [f"f{k}" for k in range(40)]
TRAIN = "-o m.fastlr -C 0.01 --bins 0 --threads 2 --scratch scratch"
# The child limits itself: its peak is then its own, and not partly this process's.
LIMITED = """
import os, re, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(getattr(resource, sys.argv[1]), (int(sys.argv[2]),) * 2)
from fastlr.cli import main
status = main(sys.argv[3:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """A file that packs into 33 MB, and can be named many times over."""
    random = np.random.default_rng(0)
    X = random.integers(-9, 9, (len(FIELDS), 100_000), np.int8)
    y = random.random(X.shape[1]) < expit(random.normal(0, 0.05, len(X)) @ X)
    path = tmp_path_factory.mktemp("rows") / "rows.parquet"
    pq.write_table(pa.table([*X, y], [*FIELDS, "label"]), path)
    return str(path)


@pytest.fixture(autouse=True)
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    yield tmp_path / "scratch"
    assert not list((tmp_path / "scratch").iterdir())


def limited(limit, size, *arguments):
    command = [sys.executable, "-c", LIMITED, limit, str(size), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.memory
def test_four_times_the_budget_reaches_the_optimum_in_a_capped_process(rows):
    copies, memory = 54, 420 * MB
    pq.write_table(pq.read_table(rows)[:1000], "valid.parquet")
    options = [*TRAIN.split(), "--memory", str(memory), "--valid", "valid.parquet"]
    done = limited("RLIMIT_DATA", memory, "train", *[rows] * copies, *options)
    assert done.returncode == 0, done.stderr
    assert 1024 * int(done.stdout.split()[-1]) < memory
    model, table = fastlr.load("m.fastlr"), pq.read_table(rows)
    assert model.disk_["packed_bytes"] > 4 * memory

    # Copies of the rows are the rows at that many times C.
    X, y = model.featurizer_.transform(table).to_scipy(), table["label"].to_numpy()
    best = fastlr.LogisticRegression(C=0.01 * copies, tol=1e-10).fit(X, y)
    ours, optimum = (
        best.C * np.logaddexp(0, (1 - 2 * y) * (X @ m.coef_[0] + m.intercept_)).sum()
        + (m.coef_**2).sum() / 2
        for m in (model, best)
    )
    assert ours / optimum - 1 <= model.gap_ + 1e-10 <= 1e-4


@pytest.mark.memory
@pytest.mark.parametrize("limit", ["RLIMIT_DATA", "RLIMIT_AS"])
def test_without_the_option_too_much_data_is_refused(rows, limit):
    done = limited(limit, 2000 * MB, "train", *[rows] * 100, "-o", "m.fastlr")
    assert done.returncode == 1
    assert "train from disk with --memory" in done.stderr


def test_a_full_disk_is_named(rows):
    done = limited("RLIMIT_FSIZE", MB, "train", rows, *TRAIN.split(), "--memory", "1G")
    assert done.returncode == 1
    assert done.stderr.startswith('fastlr: error: no space is left in "scratch"')
    assert done.stderr.endswith("--scratch\n")


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind(rows, scratch, sent):
    command = [sys.executable, "-m", "fastlr", "train", *[rows] * 50, *TRAIN.split()]
    with subprocess.Popen([*command, "--memory", "1G"], stderr=subprocess.PIPE) as child:
        while child.poll() is None and not _has_written(child.pid, scratch):
            time.sleep(0.05)
        child.send_signal(sent)
        assert child.stderr.read() == b""
    assert child.returncode == 128 + sent
    assert [path.name for path in scratch.parent.iterdir()] == ["scratch"]


def _has_written(pid, scratch):
    with suppress(OSError):
        opened = Path(f"/proc/{pid}/fd").iterdir()
        return any(str(scratch) in str(fd.readlink()) and fd.stat().st_size for fd in opened)


@pytest.mark.memory
@pytest.mark.parametrize("command", ["predict -o out.parquet", "eval"])
def test_scoring_holds_no_more_of_many_rows_than_of_few(rows, command):
    table = pq.read_table(rows)
    fastlr.TableClassifier(C=1, bins=0).fit(table.select(FIELDS), table["label"]).save("m.fastlr")
    runs = (
        limited("RLIMIT_CORE", 0, *command.split(), "m.fastlr", *[rows] * copies)
        for copies in (25, 50)
    )
    few, many = (1024 * int(done.stdout.split()[-1]) for done in runs if not done.returncode)
    assert many - few < 30 * MB  # the rows that were added take 100 MB as bytes
