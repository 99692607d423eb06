"""Times a call in a forked process, which can be killed when it has taken too long.

The parent itself runs no fit: OpenMP hangs in a child once its parent has used it.
"""

import ctypes
import multiprocessing
import os
import resource
import traceback
import warnings
from math import inf
from pathlib import Path
from time import perf_counter, sleep
from typing import Any, NamedTuple

import joblib
from threadpoolctl import threadpool_limits

# After a fork OpenBLAS starts its threads anew on first use, and they spin for about a tenth of a
# second, taking a core from whatever is being timed. So they are started first, and waited for.
BLAS_SETTLES = 0.13


class Timing(NamedTuple):
    seconds: float  # infinite when the call was cut short
    verdict: Any = None


class PeakMemory:
    """By how much this process's resident memory has risen at most, on Linux with glibc."""

    def reset(self):
        ctypes.CDLL(None).malloc_trim(0)  # or freed pages would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        self._before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def added(self):
        return 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - self._before)


def _child(pipe, prepare, judge, repeats, loops):
    warnings.simplefilter("ignore")  # loose tolerances draw convergence warnings
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # some peers print from C
    try:
        call, least = prepare(), inf
        threadpool_limits(joblib.cpu_count(), "blas")
        sleep(BLAS_SETTLES)
        for _ in range(repeats):
            result = None  # freed outside the timing
            pipe.send("started")
            start = perf_counter()
            for _ in range(loops):
                result = call()
            seconds = getattr(result, "seconds", None) or (perf_counter() - start) / loops
            least = min(least, seconds)
            pipe.send("ended")
        pipe.send(Timing(least, judge and judge(result)))
    except Exception as error:
        error.add_note(traceback.format_exc())
        pipe.send(error)


def measure(prepare, judge=None, limit=None, repeats=3, loops=1):
    """The least time of the call that `prepare()` returns, and `judge` of that call's result."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(writer, prepare, judge, repeats, loops))
    child.start()
    writer.close()
    try:
        while isinstance(message := reader.recv(), str):
            if message == "started" and not reader.poll(limit):
                return Timing(inf)
    except EOFError:
        raise ChildProcessError("the timed process died") from None
    finally:
        child.kill()
        child.join()
    if isinstance(message, Exception):
        raise message
    return message
