"""Markdown for the results."""

import os
import platform
import re
from math import inf
from pathlib import Path

from asv_benchmarks.workloads import NoData


def seconds(value):
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if value >= scale:
            return f"{value / scale:.3g} {unit}"
    return f"{value / 1e-6:.3g} µs"


def ratio(value, bound=False):
    return f"{'> ' * bound}{value:.{1 if value < 100 else 0}f}x"


def target(wanted, met):
    """A miss is in bold, so that it shows as plainly as a win."""
    return wanted if met else f"**{wanted}: missed**"


def versus(what, ours, rival, theirs, wanted, limit=inf):
    """A row under VERSUS. A rival that was cut at `limit` gives a lower bound."""
    cut, lead = theirs == inf, min(theirs, limit) / ours
    shown = "> " * cut + seconds(min(theirs, limit))
    return what, seconds(ours), rival, shown, ratio(lead, cut), target(f"{wanted}x", lead >= wanted)


VERSUS = ("what", "fastlr", "against", "its time", "ratio", "target")


def show(header, rows):
    """Prints each row as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    try:
        for row in rows:
            print(f"| {' | '.join(map(str, row))} |", flush=True)
    except NoData as reason:
        print(f"\nThe rest is skipped: {reason}.")
    print()


def hardware(cores):
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    build = "baseline build forced, " * bool(os.environ.get("FASTLR_BASELINE"))
    name = model[1] if model else platform.machine()
    return (
        f"{cores} cores of {name}, {build}{platform.system()}, Python {platform.python_version()}"
    )
