import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import joblib
import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

from fastlr import LogisticRegression
from fastlr.support import threads

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def fitted(solver="auto", l1_ratio=0, classes=2, n_jobs=2):
    """Large enough that every pass, and the dual's epochs, are shared among threads."""
    X = sparse.random(12_000, 4000, 0.03, "csr", rng=0)
    y = (X @ np.random.default_rng(0).normal(size=(4000, classes))).argmax(axis=1)
    model = LogisticRegression(C=0.1, solver=solver, l1_ratio=l1_ratio, n_jobs=n_jobs).fit(X, y)
    return model.coef_, model.history_["objective"][-1]


@pytest.mark.parametrize("arguments", [("dual-cd",), ("dual-cd", 0, 3), ("newton",), ("auto", 1)])
def test_threads_give_the_same_bits_and_one_threads_optimum(arguments):
    (first, objective), (second, _) = fitted(*arguments), fitted(*arguments)
    np.testing.assert_array_equal(first, second)
    for n_jobs in 1, 5:
        assert fitted(*arguments, n_jobs=n_jobs)[1] == pytest.approx(objective, rel=1e-4)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent():
    coefficients, _ = fitted()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fitted).get(60)[0], coefficients)


def test_a_container_quota_limits_the_threads(tmp_path):
    script = """
import builtins, io, os
real_open, real_exists, quota = open, os.path.exists, "/sys/fs/cgroup/cpu.max"
two_cpus = lambda: io.StringIO("200000 100000")
builtins.open = lambda p, *a, **k: two_cpus() if p == quota else real_open(p, *a, **k)
os.path.exists = lambda p: p == quota or real_exists(p)
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: set(range(64))
os.environ.pop("OMP_NUM_THREADS", None)
from fastlr.support import threads
print(threads.count(None), threads.count(-2), threads.count(8))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == list("218")


def test_nested_work_does_not_oversubscribe():
    assert threads.run(lambda _: threads.count(8), range(4), 2) == [1] * 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_the_workers_of_joblib_share_the_cores(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    tasks, cores = [joblib.delayed(threads.count)(None)] * 2, joblib.cpu_count()
    assert sum(joblib.Parallel(2, backend)(tasks)) <= max(cores, 2)
    assert joblib.Parallel(1, backend)(tasks) == [cores, cores]


def test_blas_gets_its_threads_back():
    fitted("newton")  # which loads the libraries that it uses
    before = [pool["num_threads"] for pool in threadpool_info()]
    threads.run(lambda _: fitted("newton"), range(2), 2)
    assert [pool["num_threads"] for pool in threadpool_info()] == before


def test_an_error_stops_the_other_threads():
    started = threading.Event()

    def work(item):
        if item == 0:
            started.wait(10)
            raise KeyError(item)
        started.set()
        for _ in threads.watch(range(1000)):
            time.sleep(0.01)
        pytest.fail("ran to the end")

    with pytest.raises(KeyError):
        threads.run(work, range(2), 2)


@posix
@pytest.mark.parametrize("solver", ["dual-cd", "newton", "prox-newton"])
def test_ctrl_c_stops_a_fit_within_a_second(solver):
    script = f"""
import numpy as np, scipy.sparse, fastlr
X, y = scipy.sparse.random(40_000, 8000, 0.005, "csr", rng=0), np.arange(40_000) % 20
model = fastlr.LogisticRegression(C=1e6, tol=1e-12, solver="{solver}")
try:
    print("fitting", flush=True)
    model.fit(X, y)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as fit:
        try:
            assert fit.stdout.readline() == "fitting\n"
            time.sleep(0.5)
            fit.send_signal(signal.SIGINT)
            sent = time.monotonic()
            assert fit.stdout.readline() == "stopped\n"
            assert time.monotonic() - sent < 1
        finally:
            fit.kill()
