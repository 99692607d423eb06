"""The asv benchmarks. asv's peak memory includes `setup`, and so the input."""

import os

from . import objective, workloads
from .calls import CALLS, COMMANDS
from .inputs import Inputs

ROWS = [2_000, 20_000]


class _Brief:
    """A few samples each, so that a commit's whole run takes minutes."""

    rounds = 1
    # The least, the most, and the seconds to spend. With under 7, asv cannot use its rank test.
    repeat = (2, 10, 1.0)
    warmup_time = 0
    timeout = 300


class Workloads(_Brief):
    """The race's workloads at the default `tol`."""

    params = [list(workloads.WORKLOADS)]
    param_names = ["workload"]

    def setup(self, name):
        self.work = workloads.load(name)

    def time_fit(self, name):
        objective.fit(self.work)

    def peakmem_fit(self, name):
        objective.fit(self.work)

    def track_gap(self, name):
        return objective.fit(self.work).gap

    track_gap.unit = "relative duality gap"


class Threads(_Brief):
    params = [["text-l2", "text-l1", "purchase", "topics", "dense-tall"], [1, 2]]
    param_names = ["workload", "n_jobs"]

    def setup(self, name, n_jobs):
        self.work = workloads.load(name)

    def time_fit(self, name, n_jobs):
        objective.fit(self.work, n_jobs=n_jobs)


class _Prepared(_Brief):
    """Times one entry of `table`. The last parameter sets the size that `param_names` says."""

    table = CALLS
    call = None

    def setup(self, name, size):
        if self.call is None:  # asv sets up before every sample, and some calls need a fit first
            # asv ends a process without cleaning up, but removes its working folder.
            self.inputs = Inputs(parent=os.getcwd(), **{self.param_names[1]: size})
            self.call = self.table[name](self.inputs)
            self.call()

    def time_call(self, name, size):
        self.call()


class Calls(_Prepared):
    params = [list(CALLS), ROWS]
    param_names = ["call", "rows"]

    def peakmem_call(self, name, rows):
        self.call()


class Columns(Calls):
    params = [["fit", "fit L1", "fit softmax"], [20_000, 200_000]]
    param_names = ["call", "columns"]


class Classes(Calls):
    params = [["fit softmax", "fit one-vs-all"], [10, 100]]
    param_names = ["call", "classes"]


class Commands(_Prepared):
    table = COMMANDS
    params = [list(COMMANDS), ROWS]
    param_names = ["command", "rows"]
