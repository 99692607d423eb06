"""`fastlr audit`: the rows of a training file, those with the most doubtful labels first."""

import sys
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fastlr.cells.arrow import from_numpy, to_numpy
from fastlr.cells.names import apart
from fastlr.cli.console import progress
from fastlr.cli.outputs import check_output
from fastlr.cli.plan import make_plan
from fastlr.readers import writers
from fastlr.readers.header import named


def run(args: Namespace) -> None:
    to_file = args.output not in (None, "-")
    if to_file:
        check_output(args.output, args.data, "audit", args.force)
    if args.trials:
        raise ValueError("--trials gives counts, and an audit needs a label in each row")
    plan = make_plan(args)
    carried: dict[str, str | None]
    carried = dict.fromkeys(named(plan.source, args.keep), plan.source.as_written)
    with progress("auditing", wanted=to_file or not sys.stdout.isatty()):
        from fastlr.estimators.auditing import audit_data  # scikit-learn is slow to load
        from fastlr.estimators.files import read_whole
        from fastlr.estimators.saving import classifier_for

        model = classifier_for(plan.columns.input)(**plan.parameters)
        rows, data = read_whole(model, plan.source, replace(plan.columns, carried=carried))
        doubts = audit_data(model, data, rows.groups).slice(0, args.top)
    places = doubts["row"]
    found = dict(zip(doubts.column_names, doubts.columns, strict=True))
    found["row"] = from_numpy(1 + np.flatnonzero(rows.present)[to_numpy(places)])
    kept = {apart(name, found): cells.take(places) for name, cells in rows.carried.items()}
    writers.write(iter([pa.table(found | kept)]), args.output, args.threads)
