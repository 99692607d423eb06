"""The main race: every matrix workload against every peer."""

import json
import sys
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from asv_benchmarks import workloads

from . import tables
from .contest import Rules, contest, lead, time_fit
from .sides import CORES, FASTLR, PEERS

# A peer gets 15 times fastlr's time, but at least 0.5 s; past 12 s, only enough to show a target.
BRISK = Rules(
    cap=lambda seconds: max(0.5, min(15 * seconds, 12), 5.5 * seconds),
    repeat_under=2,
    everyone_under=0.75,
)
BRISK_NOTE = (
    "`>` marks a lower bound: no peer had arrived when it was stopped. Fits over "
    f"{BRISK.repeat_under} s are timed once, and where the leading peer needs over "
    f"{BRISK.everyone_under} s only the likeliest peers run; `--thorough` lifts these limits."
)
MEAN_TARGET = 8

DUAL, NEWTON, L1, SNAP = "LIBLINEAR dual", "LIBLINEAR Newton", "LIBLINEAR L1", "Snap ML"
SAG, SAGA, LBFGS = "scikit-learn sag", "scikit-learn saga", "scikit-learn lbfgs"
CG, CHOLESKY = "scikit-learn newton-cg", "scikit-learn newton-cholesky"
PER_CORE = "LIBLINEAR Newton, a core a fit"
INTEL_CG, INTEL_LBFGS = "scikit-learn-intelex newton-cg", "scikit-learn-intelex lbfgs"
ADELIE, GLMNET = "adelie", "glmnet"
# workload: the target ratio, and the likeliest peers, the very likeliest first
ENTRIES = {
    "text-l2": (3, [DUAL, NEWTON, SNAP]),
    "words-l2": (3, [DUAL, NEWTON, SNAP]),
    "binary-l2": (3, [DUAL, NEWTON, SNAP]),
    "text-l1": (3, [L1, "skglm"]),
    "binary-l1": (3, [L1, "skglm"]),
    "elastic-net": (3, ["cyanure", "skglm"]),
    "small-c": (3, [NEWTON, CG, LBFGS]),
    "large-c": (3, [NEWTON, DUAL, CG]),
    "path": (5, [L1]),
    "click-l2": (3, [SNAP, NEWTON]),
    "click-l1": (3, [L1]),
    "purchase": (3, [NEWTON, SNAP]),
    "purchase-18": (5, [PER_CORE, SNAP]),
    "topics": (6, [SAG, "cyanure"]),
    "emoji": (6, [SAG, "cyanure"]),
    "banking77": (3, [SAG, CG, "cyanure"]),
    "softmax-l1": (3, [SAGA, "cyanure"]),
    "goemotions": (5, [PER_CORE]),
    "cooking": (5, [PER_CORE]),
    "dense-tall": (2, [LBFGS, CHOLESKY, "glum"]),
    "dense-wide": (2, [LBFGS, CG, NEWTON]),
    "adult": (3, [CHOLESKY, "glum"]),
    "heart_scale": (1, [PER_CORE]),
    "path-wide": (2, [ADELIE, GLMNET]),
    "path-tall": (2, [ADELIE, GLMNET]),
    "path-square": (2, [ADELIE, GLMNET]),
    "path-words": (2, [ADELIE, GLMNET]),
    "embedded-77": (3, [INTEL_CG, CG, INTEL_LBFGS, LBFGS]),
    "standardised-77": (3, [INTEL_CG, CG, INTEL_LBFGS, LBFGS]),
    "embedded-20": (3, [INTEL_CG, CG, INTEL_LBFGS, LBFGS]),
    "standardised-20": (3, [INTEL_CG, CG, INTEL_LBFGS, LBFGS]),
    "embedded-2": (2, [CG, INTEL_CG, LBFGS]),
    "digits": (2, [CG, INTEL_CG, LBFGS]),
    "classes-150": (3, [INTEL_CG, CG, INTEL_LBFGS, LBFGS]),
    "classes-1500": (2, [CG, INTEL_CG, LBFGS]),
}
# Unless the race is thorough, peers fit only this many of the labels, drawn with a seed.
SAMPLED_LABELS = {"purchase-18": 2, "goemotions": 4, "cooking": 24}


def loaded(names):
    """Each workload that can be had, with a word on any that cannot."""
    for name in names:
        try:
            yield name, workloads.load(name)
        except workloads.NoData as reason:
            print(f"{name} is skipped: {reason}", file=sys.stderr)


def _race(name, work, thorough):
    labels, sample = None, {}
    if name in SAMPLED_LABELS and not thorough:
        labels = np.random.default_rng(0).choice(work.y.shape[1], SAMPLED_LABELS[name], False)
        sample = {"sample": f"{len(labels)} of {work.y.shape[1]} labels, scaled up"}
    rules = Rules() if thorough else BRISK
    result = contest(work, PEERS, rules, ENTRIES[name][1], labels)
    default = time_fit(FASTLR, work, judged=False).seconds
    if default < rules.repeat_under:
        default = min(default, time_fit(FASTLR, work, repeats=2, judged=False).seconds)
    return result | sample | {"default": default, "thorough": thorough}


def _read(path):
    return json.loads(path.read_text()) if path.exists() else {}


def run(names, path, thorough):
    """Races `names`, replacing their results in the JSON file at `path` as each one ends.

    Returns the names that were not skipped.
    """
    results, raced = _read(path), []
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, work in loaded(names):
        start = perf_counter()
        results[name] = _race(name, work, thorough) | {"hardware": tables.hardware(CORES)}
        path.write_text(json.dumps(results, indent=1))
        leads = ", ".join(_lead_cell(lead(results[name], level)) for level in (0, 1))
        print(f"{name}: {leads} (raced in {perf_counter() - start:.0f} s)", file=sys.stderr)
        for rival, record in results[name]["rivals"].items():
            if str(record["times"][-1]).startswith("fails"):
                print(f"  {rival} {record['times'][-1]}", file=sys.stderr)
        raced.append(name)
    return raced


def saved(names, path):
    results = _read(path)
    return {name: results[name] for name in names if name in results}


def _lead_cell(ahead):
    return tables.ratio(ahead.ratio, not ahead.rival) if ahead else "no peer arrives"


def _cells(result, level):
    ours, ahead = result["fastlr"]["times"][level], lead(result, level)
    rival = f"{ahead.rival or 'all >'} {tables.seconds(ahead.seconds)}" if ahead else ""
    return ours if isinstance(ours, str) else tables.seconds(ours), rival, _lead_cell(ahead)


def _rows(results):
    leads = {name: [lead(result, 0), lead(result, 1)] for name, result in results.items()}
    for name, result in results.items():
        wanted = ENTRIES[name][0]
        met = all(ahead.ratio >= wanted for ahead in leads[name] if ahead)
        label = f"{name} (peers: {result['sample']})" if "sample" in result else name
        cells = *_cells(result, 0), *_cells(result, 1)
        yield label, tables.seconds(result["default"]), *cells, tables.target(f"{wanted}x", met)
    columns = [list(filter(None, column)) for column in zip(*leads.values(), strict=True)]
    if all(column and all(ahead.ratio for ahead in column) for column in columns):
        means = [geometric_mean(ahead.ratio for ahead in column) for column in columns]
        bounds = [any(not ahead.rival for ahead in column) for column in columns]
        coarse, fine = map(tables.ratio, means, bounds)
        wanted = tables.target(f"{MEAN_TARGET}x", min(means) >= MEAN_TARGET)
        yield "geometric mean", "", "", "", coarse, "", "", fine, wanted


def _others(results):
    for name, result in results.items():
        times = {rival: record["times"] for rival, record in result["rivals"].items()}
        for rival, pair in times.items():
            yield name, rival, *(t if isinstance(t, str) else tables.seconds(t) for t in pair)


def show(results, every_peer):
    header = [("fastlr to " + each, "fastest peer", "ratio") for each in ("1e-4", "1e-6")]
    tables.show(("workload", "default fit", *header[0], *header[1], "target"), _rows(results))
    print(*{result["hardware"] + "." for result in results.values()})
    if not all(result["thorough"] for result in results.values()):
        print(BRISK_NOTE)
    print()
    if every_peer:
        tables.show(("workload", "peer", "to 1e-4", "to 1e-6"), _others(results))


def draw(results, path):
    figure = Figure(figsize=(8, 1.5 + 0.35 * len(results)), layout="constrained")
    axes = figure.subplots()
    for level, accuracy in enumerate(("1e-4", "1e-6")):
        leads = [lead(result, level) for result in results.values()]
        lengths = [ahead.ratio - 1 if ahead else 0 for ahead in leads]
        places = np.arange(len(leads)) + 0.4 * level - 0.2
        bars = axes.barh(places, lengths, 0.38, left=1, label=f"to within {accuracy}")
        axes.bar_label(bars, list(map(_lead_cell, leads)), padding=2, fontsize=7)
    axes.set(xscale="log", xlabel="the fastest peer's time over fastlr's")
    axes.set_yticks(range(len(results)), list(results))
    axes.set_ylim(len(results) - 0.4, -0.6)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.minorticks_off()
    axes.use_sticky_edges = False
    axes.margins(x=0.12)
    axes.axvline(1, color="black", linewidth=0.8)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)
