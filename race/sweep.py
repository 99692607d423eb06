"""The selector's test: `solver="auto"` on shapes and corpora outside the main race."""

from functools import partial

from asv_benchmarks import synthetic, workloads

from . import tables
from .contest import JITTER, Rules, contest, lead
from .matrices import CG, CHOLESKY, DUAL, L1, LBFGS, NEWTON, SAG, SAGA, SNAP
from .sides import PEERS, forced

FORCED = {name: forced(name) for name in ("dual-cd", "newton", "cholesky", "prox-newton")}
MAIN_PEERS = [DUAL, NEWTON, L1, SNAP, LBFGS, CG, CHOLESKY, SAG, SAGA, "cyanure"]
# A rival matters only if it is quicker than auto, so each is stopped soon after auto's time.
RULES = Rules(accuracies=(1e-4,), cap=lambda seconds: 1.5 * seconds + JITTER, repeat_under=1)
FORCED_TARGET = 1.5
SEED = 7


def _bags(rows=20_000, columns=50_000, **options):
    return partial(synthetic.bags, rows, columns, seed=SEED, **options)


def _fields(rows):
    X, Y = synthetic.one_hot((3, 7, 24, 50, 200, 1_000, 8_000), (0.1,), rows, SEED)
    return X, Y.ravel()


L2_CS = [(1e-3, 0), (1, 0), (100, 0), (1e4, 0)]
BOTH = [(10, 0), (10, 1)]
# name: data, and the (C, l1_ratio) to try
CASES = {
    "bags, 20,000 x 50,000": (_bags(), [*L2_CS, (0.1, 1), (10, 1), (100, 1), (10, 0.1)]),
    "1,000 rows": (_bags(rows=1_000), BOTH),
    "200,000 rows": (_bags(rows=200_000, per_row=15), BOTH),
    "100 columns": (_bags(columns=100), BOTH),
    "2,000 columns": (_bags(columns=2_000), [*BOTH, (1e3, 0)]),
    "1,000,000 columns": (_bags(columns=1_000_000), BOTH),
    "5 a row": (_bags(per_row=5), [(10, 0)]),
    "400 a row": (_bags(rows=5_000, per_row=400), [(10, 0)]),
    "rare positives": (_bags(tilt=9), [*BOTH, (1e3, 0)]),
    "no label noise": (_bags(noise=0), [(10, 0), (1e3, 0)]),
    "labels mostly noise": (_bags(noise=10), [(10, 0), (1e3, 0)]),
    "3 classes": (_bags(classes=3), [*BOTH, (1e3, 0)]),
    "50 classes": (_bags(5_000, 10_000, classes=50), [(0.1, 0), (10, 0)]),
    "one-hot, 200,000 rows": (partial(_fields, 200_000), [*L2_CS[:3], (1, 1)]),
    "dense, 50,000 x 20": (partial(synthetic.dense, 50_000, 20, SEED), [(1, 0), (0.01, 1)]),
    "dense, 5,000 x 500": (partial(synthetic.dense, 5_000, 500, SEED), [(1, 0), (0.1, 1)]),
    "dense, 300 x 3,000": (partial(synthetic.dense, 300, 3_000, SEED), [(1, 0), (1, 1)]),
    "a9a": (partial(workloads.libsvm, "a9a"), [(1, 0), (1, 1)]),
    "dna": (partial(workloads.libsvm, "dna.scale"), [(1, 0), (1, 1)]),
    "mr": (partial(workloads.tfidf, "mr", 2), [*BOTH, (1e4, 0)]),
    "sst5": (partial(workloads.tfidf, "sst5", 2), [(10, 0), (1e3, 0)]),
}


def _cells(ahead, least):
    """A rival's time over auto's; with no rival named, all were stopped for being slower."""
    if not ahead or not ahead.rival:
        return "all slower", ""
    return ahead.rival, tables.target(f"{ahead.ratio:.2f}x", ahead.ratio >= least)


def _rows():
    rivals = FORCED | {name: PEERS[name] for name in MAIN_PEERS}
    for name, (data, models) in CASES.items():
        X, y = data()
        for C, l1_ratio in models:
            work = workloads.Workload(X, y, C, l1_ratio, "softmax" if y.max() > 1 else "binary")
            result = contest(work, rivals, RULES)
            auto = result["fastlr"]["times"][0]
            own = _cells(lead(result, 0, FORCED), 1 / FORCED_TARGET)
            peer = _cells(lead(result, 0, MAIN_PEERS), 1)
            shown = auto if isinstance(auto, str) else tables.seconds(auto)
            yield name, f"{C:g}", l1_ratio, shown, *own, *peer


def sweep():
    """To 1e-4, auto should be within 1.5x of the best forced solver, and beaten by no peer."""
    rivals = "best forced", "its time over auto's", "best peer", "its time over auto's"
    tables.show(("data", "C", "l1_ratio", "auto", *rivals), _rows())
