"""Races fastlr against its peers at equal accuracy, and prints Markdown tables."""

import argparse
from pathlib import Path

from asv_benchmarks.workloads import CACHE, WORKLOADS

from . import (
    accuracy,
    boosting,
    cliffs,
    cores,
    growth,
    interfaces,
    kernels,
    machine,
    matrices,
    sweep,
    text,
)

ON_WORKLOADS = [machine.threads, cores.cores, machine.baseline, machine.memory]
ON_THEIR_OWN = [
    text.text,
    interfaces.cv,
    interfaces.negatives,
    interfaces.calls,
    interfaces.startup,
    accuracy.accuracy,
    boosting.boosting,
    sweep.sweep,
    cliffs.cliffs,
    kernels.kernels,
    growth.growth,
]
SECTIONS = {section.__name__: section for section in ON_THEIR_OWN + ON_WORKLOADS}


def _arguments():
    sections = "".join(f"\n  {name:10} {each.__doc__}" for name, each in SECTIONS.items())
    parser = argparse.ArgumentParser(
        "python -m race",
        description=__doc__,
        epilog=f"sections, run in place of the main race:{sections}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"sections, or workloads: {', '.join(WORKLOADS)}")
    add("--thorough", action="store_true", help="every peer, label and repeat; takes hours")
    add("--json", type=Path, default=CACHE.parent / "race.json", help="where results are kept")
    add("--saved", action="store_true", help="show the kept results, without racing")
    add("--every-peer", action="store_true", help="add a table of each peer's result")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios, as .png or .svg")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*SECTIONS, *WORKLOADS}:
        parser.error(f"no workload or section is called {', '.join(sorted(unknown))}")
    return arguments


def _main_race(names, arguments):
    if not arguments.saved:
        names = matrices.run(names, arguments.json, arguments.thorough)
    if results := matrices.saved(names, arguments.json):
        matrices.show(results, arguments.every_peer)
        if arguments.chart:
            matrices.draw(results, arguments.chart)


def main():
    arguments = _arguments()
    names = [name for name in arguments.names if name in WORKLOADS] or list(WORKLOADS)
    sections = [SECTIONS[name] for name in arguments.names if name in SECTIONS]
    for section in sections:
        print(section.__doc__, end="\n\n", flush=True)
        section(names) if section in ON_WORKLOADS else section()
    if not sections:
        _main_race(names, arguments)


if __name__ == "__main__":
    main()
