"""How the time and memory of every public call and command grow with the input."""

from asv_benchmarks import suite
from asv_benchmarks.inputs import Inputs

from . import tables
from .timing import PeakMemory, measure

MOST = 13  # "about tenfold"
NOTICEABLE = 5e6  # bytes: below this, the allocator's own steps decide the ratio


def _cost(prepare, **size):
    """Seconds, and the bytes that the call adds to its own process."""
    memory, inputs = PeakMemory(), Inputs(**size)

    def warmed():
        call = prepare(inputs)
        call()
        memory.reset()
        return call

    return measure(warmed, lambda _: memory.added(), repeats=2)


def _rows():
    for group in suite.Calls, suite.Columns, suite.Classes, suite.Commands:
        (names, sizes), what = group.params, group.param_names[1]
        for name in names:
            small, large = (_cost(group.table[name], **{what: size}) for size in sizes)
            slower = large.seconds / small.seconds
            larger = large.verdict / max(small.verdict, NOTICEABLE)
            memory = f"{small.verdict / 1e6:.0f}, {large.verdict / 1e6:.0f}"
            if group is suite.Commands:
                name, memory = f"`fastlr` {name}", ""
            times = map(tables.seconds, (small.seconds, large.seconds))
            wanted = tables.target("about 10x", max(slower, larger) <= MOST)
            yield name, f"{sizes[0]:,} {what}", *times, tables.ratio(slower), memory, wanted


def growth():
    """Every public call and command, on a small input and on ten times as much."""
    header = "call", "size", "time", "at ten times the size", "growth", "MB added", "target"
    tables.show(header, _rows())
