"""Python threads over kernels that release the GIL.

OpenMP is avoided because it hangs after `fork` and clashes with other libraries' copies.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

# Units of work (about a nanosecond each) that repay the 60 µs round trip to one more thread.
WORK_PER_THREAD = 150_000
# The pool starts threads only as they are needed, so this bounds only absurd requests.
MOST_THREADS = 256


class _Task(threading.local):
    """Inside a parallel `run`, the event that is set when any of its items fails."""

    abandoned: threading.Event | None = None


class _Abandoned(Exception):
    """Unwinds a thread whose result is no longer wanted."""


_task = _Task()


@cache
def _pool(process: int) -> "ThreadPoolExecutor":
    """One pool per process id: a forked child inherits the object but not its threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="fastlr")


@cache
def _cores() -> int:
    from joblib import cpu_count  # honours CPU affinity and container quotas

    return int(cpu_count())


def permitted() -> int:
    """The cores this thread may use.

    joblib's usual worker processes get their share as OMP_NUM_THREADS. Its other workers are not
    told how many they are, and take one core each.
    """
    from joblib.parallel import get_active_backend

    setting = os.environ.get("OMP_NUM_THREADS", "")
    share = int(setting) if setting.isdecimal() else 0
    has_share = share and threading.current_thread() is threading.main_thread()
    if not has_share and get_active_backend()[0].nesting_level:
        return 1
    return min(_cores(), share or _cores())


def count(n_jobs: int | None, work: float = float("inf")) -> int:
    """How many threads to give `work` units. `None` and -1 mean every permitted core.

    -2 means all but one, and so on. Inside a parallel `run` the cores are already taken, and
    the answer is 1.
    """
    if n_jobs == 0:
        raise ValueError("n_jobs=0 asks for no threads; use None for every core")
    if work < 2 * WORK_PER_THREAD or _task.abandoned is not None:
        return 1
    if n_jobs is None or n_jobs < 0:
        n_jobs = permitted() + 1 + (n_jobs or -1)
    return max(1, int(min(n_jobs, MOST_THREADS, work / WORK_PER_THREAD)))


def watch(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, unwinding this thread once the `run` that it works for has failed."""
    for item in items:
        if _task.abandoned is not None and _task.abandoned.is_set():
            raise _Abandoned
        yield item


def run(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`[function(item) for item in items]` on up to `threads` threads, the caller's among them.

    After an error or Ctrl-C the other threads stop at their next item, here or in a `watch`.
    """
    items = list(items)
    if threads <= 1 or len(items) <= 1 or _task.abandoned is not None:
        return [function(item) for item in watch(items)]

    results: dict[int, Result] = {}
    positions = iter(range(len(items)))
    abandoned = threading.Event()

    def work() -> None:
        _task.abandoned = abandoned
        try:
            for position in watch(positions):
                results[position] = function(items[position])
        except _Abandoned:
            pass
        except BaseException:
            abandoned.set()
            raise
        finally:
            _task.abandoned = None

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
        for helper in helpers:
            helper.result()
    except BaseException:
        abandoned.set()
        for helper in helpers:
            helper.exception()
        raise
    return [results[position] for position in range(len(items))]


def spans(length: int, parts: int) -> list[slice]:
    """`range(length)` cut into `parts` nearly equal slices."""
    return [slice(length * k // parts, length * (k + 1) // parts) for k in range(parts)]


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (a controller knows only the libraries already loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_limits: list[Any] = []
_blas_lock = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread: its own spin between calls and take the cores from ours.

    The setting is the process's, so the first fit to enter makes it and the last to leave lifts it.
    """
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()
