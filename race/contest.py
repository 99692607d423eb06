"""One workload, raced at equal accuracy.

Each side walks down its own ladder of tolerances, and is credited with its fastest fit that comes
within each accuracy of the best objective known. With many labels or values of C, the worst counts.
"""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from math import inf, log10
from typing import NamedTuple

import numpy as np
from scipy import sparse

from asv_benchmarks.objective import objectives

from .sides import FASTLR, compile_in_parent, warm_up
from .timing import measure

REFERENCE_TOL = 1e-7  # of the fit that gives the first best objective
RUNGS = 22  # two to a decade
ABOVE_THE_TOP = 5  # one looser try, for a side whose loosest tolerance already arrives
CLOSE = 1.25  # a side within this factor of the leader may yet win when both are repeated
JITTER = 0.02  # seconds that a first fit in a new process may lose


class Rules(NamedTuple):
    """What is given up to keep the race short. The defaults give up nothing."""

    accuracies: tuple = (1e-4, 1e-6)
    cap: Callable = lambda seconds: 3600  # fastlr's time -> how long a rival's fit may take
    repeat_under: float = inf  # a longer fit is timed once, whichever side it is
    everyone_under: float = inf  # when fits take longer than this, only the favourites run


class Run(NamedTuple):
    tol: float
    seconds: float
    objectives: np.ndarray


def time_fit(side, work, limit=None, repeats=1, judged=True, **options):
    def prepare():
        warm_up(side, work)
        return partial(side.fit, work, **options)

    judge = partial(objectives, work) if judged else None
    return measure(prepare, judge, limit and limit + side.overhead, repeats)


class Entrant:
    """A side's runs on a workload, or on some of its labels with the time scaled up to all."""

    def __init__(self, side, work, best, labels=None, scale=1):
        self.side, self.best, self.runs, self.outcome = side, best, [], "never arrives"
        self.work, self.labels, self.scale = work, slice(None), scale
        if labels is not None:
            self.work, self.labels = work._replace(y=work.y[:, labels]), labels

    def run(self, tol, limit=None, repeats=1):
        """Whether the fit ended within `limit`. A lower objective becomes everyone's best."""
        timing = time_fit(self.side, self.work, limit and limit / self.scale, repeats, tol=tol)
        if timing.seconds < inf:
            self.best[self.labels] = np.fmin(self.best[self.labels], timing.verdict)
            self.runs.append(Run(tol, timing.seconds * self.scale, timing.verdict))
        return timing.seconds < inf

    def distance(self, run):
        return float(np.nan_to_num(np.max(run.objectives / self.best[self.labels]) - 1, nan=1))

    def arrival(self, accuracy):
        arrived = [run for run in self.runs if self.distance(run) <= accuracy]
        return min(arrived, key=lambda run: run.seconds, default=Run(None, inf, None))

    def _plateau(self):
        """The latest runs that all ended about as far away as the last, newest first."""
        last, runs = self.distance(self.runs[-1]), reversed(self.runs)
        return list(takewhile(lambda run: abs(self.distance(run) - last) < 0.1 * last, runs))

    def walk(self, accuracies, limit=None):
        rung = 0
        while rung < RUNGS:
            if not self.run(self.side.loosest * 10 ** (-rung / 2), limit):
                self.outcome = "slower"
                return
            distance, plateau = self.distance(self.runs[-1]), self._plateau()
            if rung == 0 and distance <= max(accuracies):
                self.run(ABOVE_THE_TOP * self.side.loosest, limit)
            ahead = [accuracy for accuracy in accuracies if distance > accuracy]
            # Longer fits end no nearer, as when a peer penalises the intercept.
            stalled = len(plateau) > 3 and plateau[0].seconds > 1.5 * plateau[-1].seconds
            if not ahead or (stalled and distance < 0.01):
                return
            # Skip the rungs that could not reach the next accuracy.
            needed = int(np.clip(2 * log10(distance / max(ahead)) / self.side.power, 1, 4))
            rung += max(needed, 2 ** (len(plateau) - 2))

    def repeat(self, accuracy, rules):
        """Makes the credited fit the least of three."""
        tol, seconds, _ = self.arrival(accuracy)
        once = sum(run.tol == tol for run in self.runs) == 1
        if once and seconds / self.scale < rules.repeat_under:
            self.run(tol, repeats=2)

    def record(self, accuracies):
        """`times` holds, per accuracy, seconds or why there are none."""
        seconds = [self.arrival(accuracy).seconds for accuracy in accuracies]
        return {
            "times": [each if each < inf else self.outcome for each in seconds],
            "runs": [(run.tol, run.seconds, self.distance(run)) for run in self.runs],
        }


def _leading(entrants, accuracy):
    return min((entrant.arrival(accuracy).seconds for entrant in entrants), default=inf)


def contest(work, rivals, rules, favourites=(), labels=None):
    """Races fastlr against those of the named `rivals` that apply, the favourites first."""
    best = time_fit(FASTLR, work, tol=REFERENCE_TOL).verdict
    ours = Entrant(FASTLR, work, best)
    ours.walk(rules.accuracies)
    finest, our_time = min(rules.accuracies), ours.runs[-1].seconds
    scale = 1 if labels is None else work.y.shape[1] / len(labels)
    cap = scale * rules.cap(our_time / scale)  # the rules are about time really spent

    # LIBLINEAR would sort the indices on every call; no rival is charged for that.
    tidy = work._replace(X=work.X.sorted_indices()) if sparse.issparse(work.X) else work
    field = {}
    for name in dict.fromkeys([*favourites, *rivals]):
        limit = min(cap, max(our_time, CLOSE * _leading(field.values(), finest) + JITTER))
        affordable = name in favourites or limit / scale < rules.everyone_under
        if affordable and rivals[name].applies(work):
            compile_in_parent(name, work)
            field[name] = Entrant(rivals[name], tidy, best, labels, scale)
            try:
                field[name].walk(rules.accuracies, limit)
            except (ValueError, ChildProcessError) as error:
                field[name].outcome = f"fails: {error}"

    for accuracy in rules.accuracies:
        ours.repeat(accuracy, rules)
        within_reach = CLOSE * _leading(field.values(), accuracy) + JITTER
        for entrant in field.values():
            if entrant.arrival(accuracy).seconds < within_reach:
                entrant.repeat(accuracy, rules)
    return {
        "fastlr": ours.record(rules.accuracies),
        "rivals": {name: entrant.record(rules.accuracies) for name, entrant in field.items()},
        "cap": cap,
    }


class Lead(NamedTuple):
    """fastlr's lead at one accuracy. Without a `rival`, all were cut and `ratio` is a bound."""

    ratio: float
    rival: str | None
    seconds: float


def lead(result, level, names=None):
    """None when no rival would ever arrive; a ratio of 0 when fastlr did not."""
    ours = result["fastlr"]["times"][level]
    ours = inf if isinstance(ours, str) else ours
    times = {name: rival["times"][level] for name, rival in result["rivals"].items()}
    times = {name: time for name, time in times.items() if names is None or name in names}
    arrived = [(time, name) for name, time in times.items() if not isinstance(time, str)]
    if arrived:
        seconds, name = min(arrived)
        return Lead(seconds / ours, name, seconds)
    return Lead(result["cap"] / ours, None, result["cap"]) if "slower" in times.values() else None
