"""How much memory there is, and how training from disk shares out what it is given."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import psutil

from fastlr.labels.task import Task
from fastlr.solvers.fit import LANES_PER_GROUP
from fastlr.support import threads
from fastlr.support.errors import InputError, InputWarning, Option
from fastlr.support.sizes import in_bytes

Item = TypeVar("Item")

MB = 2**20
MEMORY, N_FEATURES = Option("memory", ...), Option("n_features", ...)
# Python with its libraries loaded, and what each thread needs to read and featurise a batch.
LIBRARIES, PER_THREAD = 200 * MB, 64 * MB
# The least that is set aside for vocabularies, coefficients and samples, whatever the budget.
LEAST_ROOM = 64 * MB
# Arrays as large as the coefficients that Newton's method holds, and each thread of a pass.
SOLVER_COPIES, THREAD_COPIES = 24, 3
# What a table's column takes while it is read and summarised, at the most, beside its levels.
COLUMN_BYTES = 2**16
# For control groups 2 and 1: where they are mounted, and the names of the limit and of its use.
CONTROL_GROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "anon"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
}


def parse_size(size: str | float) -> int:
    return in_bytes(size, MEMORY, "4G or 500M")


def spelt(count: float) -> str:
    return f"{count / 2**30:.1f}G" if count >= 2**30 else f"{count / MB:.0f}M"


def available() -> int:
    """The bytes that the machine, the container and this process's own limits still allow."""
    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (most := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                rooms.append(most - taken)
        rooms += container_rooms(Path("/"))
    return max(0, min(rooms))


def container_rooms(root: Path) -> list[int]:
    """What is left under the limit of this process's control group, and of each above it."""
    rooms = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in CONTROL_GROUPS:
                mount, limit, use = CONTROL_GROUPS[controller]
                own = Path(path.lstrip("/"))
                for group in (root / mount / each for each in (own, *own.parents)):
                    with suppress(OSError, ValueError):  # not visible, or no limit
                        words = (group / "memory.stat").read_text().split()
                        used = int(words[words.index(use) + 1])
                        rooms.append(int((group / limit).read_text()) - used)
    return rooms


def threads_within(memory: int, n_jobs: int | None) -> int:
    """The threads that get no more than a third of the memory."""
    return min(threads.count(n_jobs), max(2, memory // 3 // PER_THREAD))


@dataclass(frozen=True)
class Budget:
    n_jobs: int
    room: int  # bytes, beyond the libraries and the threads' batches

    @classmethod
    def of(cls, memory: int, n_jobs: int | None) -> Self:
        n_jobs = threads_within(memory, n_jobs)
        fixed = LIBRARIES + n_jobs * PER_THREAD
        if memory < fixed + LEAST_ROOM:
            least = spelt(fixed + LEAST_ROOM)
            message = f" is less than Python and the smallest batches need: up to {least}"
            warnings.warn(InputWarning(MEMORY, message), stacklevel=5)
        return cls(n_jobs, max(min(memory, LIBRARIES + available()) - fixed, LEAST_ROOM))

    @property
    def for_batches(self) -> int:
        return self.n_jobs * PER_THREAD

    def less(self, taken: float) -> "Budget":
        """Estimates are generous, and some rows must always be held: half the room is kept."""
        return Budget(self.n_jobs, self.room - int(min(max(taken, 0), self.room / 2)))

    def watched(
        self, batches: Iterable[Item], before: int, n_columns: int, least: int
    ) -> Iterator[Item]:
        """The batches, for as long as what is learnt from them could double once more.

        They have `n_columns`, and reading them takes `least` bytes or more.
        """
        allowed = (self.for_batches + self.room) / 2
        if least > allowed:
            raise self._too_wide(n_columns, least - allowed)
        wide = n_columns * COLUMN_BYTES > allowed / 2
        allowed += min(
            n_columns * COLUMN_BYTES / 4, allowed / 2
        )  # the columns' share never doubles
        for at, batch in enumerate(batches):
            if (over := resident() - before - allowed) <= 0:
                yield batch
            elif n_columns > 1 and (wide or not at):
                raise self._too_wide(n_columns, over)
            else:
                raise InputError(
                    "there are too many distinct words or categories for ",
                    MEMORY,
                    " to hold; give more, or hash them into ",
                    N_FEATURES,
                    f" columns, such as {self._most_columns(1):,}",
                )

    def _too_wide(self, n_columns: int, over: float) -> InputError:
        return InputError(
            f"reading {n_columns:,} columns side by side needs at least ",
            f"{spelt(2 * over + MB)} more than ",
            MEMORY,
            " gives; give more, or leave some columns out",
        )

    def for_fit(self, n_columns: int, task: Task, folds: int) -> "Budget":
        """What the solver leaves for rows, if any."""
        n_lanes = task.n_lanes
        per_column = self._per_column(n_lanes, together=task.softmax, folds=folds)
        if (needed := n_columns * per_column) > self.room:
            raise InputError(
                f"{n_columns:,} features for {n_lanes:,} set{'s' * (n_lanes > 1)} of coefficients "
                f"need {spelt(needed - self.room + MB)} more than ",
                MEMORY,
                f" leaves; give more, or keep to {self.room // per_column:,} features, as ",
                N_FEATURES,
                " does by hashing text and categories",
            )
        return self.less(needed)

    def _per_column(self, n_lanes: int, together: bool = True, folds: int = 1) -> int:
        solved = n_lanes if together else min(n_lanes, LANES_PER_GROUP)
        kept = 2 + 3 * folds  # each fold's start, last fit and present one
        return 8 * (solved * (SOLVER_COPIES + THREAD_COPIES * self.n_jobs) + n_lanes * kept)

    def _most_columns(self, n_lanes: int) -> int:
        return 2 ** (int(self.room // 2 // self._per_column(n_lanes)).bit_length() - 1)


def resident() -> int:
    return int(psutil.Process().memory_info().rss)
