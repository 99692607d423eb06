"""The calls around a fit, each against its usual alternative."""

import sys
from functools import partial
from math import inf

import joblib
import numpy as np
import pandas as pd
from sklearn import linear_model
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

from asv_benchmarks import workloads
from asv_benchmarks.calls import CALLS, COMMANDS, CS, first_row, program
from asv_benchmarks.inputs import Inputs

from . import tables
from .contest import Rules, contest, lead
from .sides import CORES, PEERS
from .timing import measure

CV_TARGET = 10
# Ours, and scikit-learn's settings with the likeliest first. Its default `tol` is left alone,
# though it stops further from the optimum than ours.
CV_SETTINGS = {
    "fit CV": (0, [("liblinear", True), ("lbfgs", False), ("newton-cg", False), ("sag", False)]),
    "fit CV L1": (1, [("liblinear", False), ("saga", False)]),
}


def _sklearn_cv(inputs, l1_ratio, solver, dual):
    options = {"scoring": "neg_log_loss", "n_jobs": CORES, "use_legacy_attributes": False}
    model = linear_model.LogisticRegressionCV(
        Cs=CS, cv=5, l1_ratios=(l1_ratio,), solver=solver, dual=dual, **options
    )
    joblib.parallel_config("threading")  # its solvers release the GIL, and threads start sooner
    return partial(model.fit, *inputs.matrix)


def _chosen(model):
    return f"{np.ravel(model.C_)[0]:.3g}"


def _cv_rows():
    inputs = Inputs(matrix=workloads.load("words-l2")[:2])
    for call, (l1_ratio, settings) in CV_SETTINGS.items():
        ours = measure(partial(CALLS[call], inputs), _chosen, repeats=1)
        cap = 1.2 * CV_TARGET * ours.seconds
        theirs, rival, their_c = inf, "every solver", "none"
        for solver, dual in settings:
            prepare = partial(_sklearn_cv, inputs, l1_ratio, solver, dual)
            timing = measure(prepare, _chosen, min(cap, theirs), repeats=1)
            if timing.seconds < theirs:
                theirs, rival, their_c = timing.seconds, solver + " dual" * dual, timing.verdict
        what = f"five folds, {len(CS)} values of C, {'L1' if l1_ratio else 'L2'}"
        row = tables.versus(what, ours.seconds, f"scikit-learn, {rival}", theirs, CV_TARGET, cap)
        yield *row, f"{ours.verdict} against {their_c}"


def cv():
    """LogisticRegressionCV against scikit-learn's, on words-l2, timed once."""
    tables.show((*tables.VERSUS, "chosen C"), _cv_rows())


def negatives():
    """`negative_rate=0.1` on the purchase workload."""
    inputs = Inputs(matrix=workloads.load("purchase")[:2])
    X, y = inputs.matrix

    def error(model):
        return model.predict_proba(X)[:, 1].mean() / y.mean() - 1

    whole = measure(partial(CALLS["fit"], inputs)).seconds
    sampled, off = measure(partial(CALLS["fit negative_rate"], inputs), error)
    row = tables.versus("a tenth of the negatives", sampled, "every row", whole, 3)
    header = *tables.VERSUS, "mean prediction", "target"
    tables.show(header, [(*row, f"{off:+.1%}", tables.target("within 3%", abs(off) <= 0.03))])


def _encoder():
    return make_column_transformer(
        (KBinsDiscretizer(32), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )


def _sklearn_row(inputs):
    X, y = inputs.matrix
    return partial(linear_model.LogisticRegression().fit(X, y).predict_proba, X[:1])


def _sklearn_dict(inputs):
    model = make_pipeline(_encoder(), linear_model.LogisticRegression()).fit(*inputs.table)
    row = first_row(inputs.table[0])
    return lambda: model.predict_proba(pd.DataFrame([row]))


def _sklearn_encode(inputs):
    return partial(_encoder().fit_transform, inputs.table[0])


def _sklearn_read(inputs):
    return partial(load_svmlight_file, inputs.libsvm_file())


# our call: rows, loops, scikit-learn's call, its name, the target
PAIRS = {
    "TableEncoder fit": (1_000_000, 1, _sklearn_encode, "OneHotEncoder, KBinsDiscretizer", 5),
    "read LIBSVM": (100_000, 1, _sklearn_read, "load_svmlight_file", 10),
    "predict_proba one row": (2_000, 2_000, _sklearn_row, "scikit-learn", 10),
    "table predict_proba one": (2_000, 50, _sklearn_dict, "a scikit-learn pipeline", 10),
}


def _pair(call, rows, loops, theirs, rival, wanted):
    inputs = Inputs(rows)
    ours, theirs = (
        measure(partial(side, inputs), loops=loops).seconds for side in (CALLS[call], theirs)
    )
    what = call if loops > 1 else f"{call}, {rows:,} rows"
    return tables.versus(what, ours, rival, theirs, wanted)


def _call_rows():
    for call, pair in PAIRS.items():
        yield _pair(call, *pair)
    rivals = {name: peer for name, peer in PEERS.items() if name.startswith("scikit-learn")}
    result = contest(workloads.load("heart_scale"), rivals, Rules(accuracies=(1e-4,)))
    _, rival, theirs = lead(result, 0)
    yield tables.versus("fit heart_scale to 1e-4", result["fastlr"]["times"][0], rival, theirs, 1)


def calls():
    """TableEncoder, the LIBSVM reader, single rows and a tiny fit, against scikit-learn."""
    tables.show(tables.VERSUS, _call_rows())


def _startup_rows():
    numpy = measure(partial(program, sys.executable, "-c", "import numpy"), repeats=10).seconds
    for command, most in (("--help", 3), ("predict one line", 5)):
        inputs = Inputs(500)
        ours = measure(partial(COMMANDS[command], inputs), repeats=10).seconds
        times = map(tables.seconds, (ours, numpy))
        wanted = tables.target(f"under {most}x", ours < most * numpy)
        yield f"fastlr {command}", *times, tables.ratio(ours / numpy), wanted


def startup():
    """The command line's start against `python -c "import numpy"`."""
    tables.show(("command", "time", "import numpy", "multiple", "target"), _startup_rows())
