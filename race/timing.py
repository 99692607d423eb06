"""Times a call in a forked process, which can be killed when it has taken too long.

The parent itself runs no fit: OpenMP hangs in a child once its parent has used it.
"""

import multiprocessing
import os
import resource
import sys
import traceback
import warnings
from math import inf
from time import perf_counter
from typing import Any, NamedTuple

RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Timing(NamedTuple):
    seconds: float  # infinite when the call was cut short
    memory: float = inf  # bytes by which the first call raised the process's peak
    verdict: Any = None


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT


def _child(pipe, prepare, judge, repeats, loops):
    warnings.simplefilter("ignore")  # loose tolerances draw convergence warnings
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # some peers print from C
    try:
        call, before, runs = prepare(), _peak(), []
        for _ in range(repeats):
            result = None  # freed outside the timing
            pipe.send("started")
            start = perf_counter()
            for _ in range(loops):
                result = call()
            runs.append(((perf_counter() - start) / loops, _peak() - before))
            pipe.send("ended")
        pipe.send(Timing(min(runs)[0], runs[0][1], judge and judge(result)))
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
