"""Many cores, modelled on any machine by the critical path.

Each parallel run's items are timed one after another, and dealt to imagined threads. The model
knows nothing of shared memory's bandwidth, nor of Python's lock, so it is an upper bound.
"""

import heapq
from time import thread_time
from unittest.mock import patch

from asv_benchmarks import objective

from . import tables
from .matrices import loaded
from .sides import FASTLR, warm_up
from .timing import measure

THREADS, TARGET, WORTH_THREADS = 8, 4, 0.3
ROUND_TRIP = 60e-6  # seconds to start and join the threads of one run


def critical_path(work, n_jobs):
    """Seconds: what is serial, and the longest thread of each parallel run."""
    from fastlr.support import threads

    real, saved = threads.run, []

    def run(function, items, count):
        items, spent = list(items), []
        if min(count, len(items)) <= 1 or threads.count(2) == 1:  # alone, or within another run
            return real(function, items, 1)

        def in_turn(first):
            for item in items if first else ():
                start = thread_time()
                results.append(function(item))
                spent.append(thread_time() - start)

        results, start = [], thread_time()
        real(in_turn, (True, False), 2)  # a real run, so that work nested in it gets one thread
        loads = [0.0] * count
        for seconds in spent:
            heapq.heapreplace(loads, loads[0] + seconds)
        saved.append(thread_time() - start - max(loads) - ROUND_TRIP)
        return results

    warm_up(FASTLR, work)
    with patch.object(threads, "run", run):
        start = thread_time()
        objective.fit(work, n_jobs=n_jobs)
        return thread_time() - start - sum(saved)


def cores(names):
    """Eight threads against one, modelled by the critical path."""

    def row(name, work):
        one, many = (
            measure(lambda n=n: lambda: critical_path(work, n), float, repeats=1).verdict
            for n in (1, THREADS)
        )
        wanted = tables.target(f"{TARGET}x", one / many >= TARGET) * (one > WORTH_THREADS)
        return name, tables.seconds(one), tables.seconds(many), f"{one / many:.1f}x", wanted

    header = "workload", "one thread", f"{THREADS}, modelled", "ratio", "target"
    tables.show(header, (row(*each) for each in loaded(names)))
