"""`fastlr export`: a model of a table or a matrix as SQL or as ONNX."""

import os
from argparse import Namespace

from fastlr.cli.outputs import check_output
from fastlr.predictor import Predictor
from fastlr.support.atomic import atomic_write


def run(args: Namespace) -> None:
    kind = os.path.splitext(args.output)[1].lower()
    if kind not in (".sql", ".onnx"):
        raise ValueError(f"the output's name must end in .sql or .onnx, unlike {args.output}")
    if kind == ".onnx" and (args.table or args.dialect or args.keep):
        raise ValueError("--table, --dialect and --keep are for SQL, not for ONNX")
    check_output(args.output, [args.model], "exported model", args.force)
    predictor = Predictor.load(args.model)
    if args.threshold is not None:
        predictor = predictor.with_threshold(args.threshold)
    if kind == ".onnx":
        from fastlr.export.onnx import to_onnx

        content = to_onnx(predictor).SerializeToString()
    else:
        from fastlr.export.sql import to_sql

        whole = predictor.featurizer.kinds  # a column's own name may have a comma
        keep = [
            part for name in args.keep for part in ([name] if name in whole else name.split(","))
        ]
        content = (
            f"{to_sql(predictor, args.table or 'data', args.dialect or 'duckdb', keep)}\n".encode()
        )
    with atomic_write(args.output) as file:
        file.write(content)
