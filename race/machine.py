"""How fastlr uses the machine on the matrix workloads: cores, instructions and memory."""

import os
from unittest.mock import patch

from . import tables
from .contest import time_fit
from .matrices import L1, NEWTON, loaded
from .sides import FASTLR, PEERS, compile_in_parent, warm_up
from .timing import PeakMemory, measure

WORTH_THREADS = 0.1  # seconds
THREADS_TARGET = 1.5


def _seconds(work, **options):
    return time_fit(FASTLR, work, repeats=2, judged=False, **options).seconds


def threads(names):
    """Two threads against one."""

    def row(name, work):
        one, two = _seconds(work, n_jobs=1), _seconds(work, n_jobs=2)
        wanted = tables.target(f"{THREADS_TARGET}x", one / two >= THREADS_TARGET)
        times = map(tables.seconds, (one, two))
        return name, *times, f"{one / two:.2f}x", wanted if one > WORTH_THREADS else ""

    header = "workload", "one thread", "two", "ratio", "target"
    tables.show(header, (row(*each) for each in loaded(names)))


def baseline(names):
    """The baseline build against the one chosen for this processor (AVX2 where it has it)."""

    def row(name, work):
        with patch.dict(os.environ, FASTLR_BASELINE="1"):  # each child imports the kernels afresh
            plain = _seconds(work)
        chosen = _seconds(work)
        return name, tables.seconds(plain), tables.seconds(chosen), f"{plain / chosen:.2f}x"

    tables.show(("workload", "baseline", "AVX2", "ratio"), (row(*each) for each in loaded(names)))


def _added_bytes(side, work, **options):
    def fit():
        memory = PeakMemory()
        warm_up(side, work)
        memory.reset()
        side.fit(work, **options)
        return memory.added()

    return measure(lambda: fit, judge=int, repeats=1).verdict


def _liblinear_bytes(work):
    """LIBLINEAR allocates up front, so one loose fit shows its peak.

    It fits classes, labels and values of C in turn: the peak is one fit's, plus the coefficients
    of the rest (none along a path, where they could be kept sparse).
    """
    X, y, C, l1_ratio, kind = work
    others = {"softmax": y.max(), "labels": y.shape[-1] - 1}.get(kind, 0)
    y = y[:, 0] if kind == "labels" else y == 0
    one = work._replace(y=y, C=C[-1] if kind == "path" else C, kind="binary")
    name = L1 if l1_ratio else NEWTON
    compile_in_parent(name, one)
    return _added_bytes(PEERS[name], one, tol=0.1) + 8 * X.shape[1] * int(others)


def memory(names):
    """Peak memory beyond the input, against LIBLINEAR's."""

    def row(name, work):
        X = work.X
        size = X.data.nbytes + X.indices.nbytes if hasattr(X, "indices") else X.nbytes
        ours, theirs = _added_bytes(FASTLR, work), _liblinear_bytes(work)
        megabytes = (f"{each / 1e6:.0f} MB" for each in (size, ours, theirs))
        return name, *megabytes, tables.target("no more", round(ours, -6) <= round(theirs, -6))

    header = "workload", "input", "fastlr adds", "LIBLINEAR adds", "target"
    tables.show(header, (row(*each) for each in loaded(names)))
