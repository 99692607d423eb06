"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import argparse
import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from fastlr import __version__
from fastlr.cli.console import printable

EXAMPLES = """examples:
  fastlr train reviews.csv -o reviews.fastlr
  fastlr predict reviews.fastlr new.csv --keep id
  fastlr eval reviews.fastlr test.csv --report report.html
  fastlr explain reviews.fastlr "not good at all"
"""
SEVERAL = "repeat the option, or separate names by commas"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fastlr: error: {printable(message)} (see {self.prog} --help)\n")


def _number(
    wanted: str, valid: Callable[[Any], bool], convert: Callable[[str], Any] = float
) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            if valid(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}")

    return read


def _whole(least: int) -> Callable[[str], int]:
    return _number(f"a whole number, {least} or more", lambda n: n >= least, int)


def _target(text: str) -> Any:
    if level := re.fullmatch(r"(precision|recall)[=: ](.*)", text):
        return level[1], _rate(level[2])
    return text if text in ("f1", "micro_f1") else float(text)


_share = _number("a number from 0 to 1", lambda x: 0 <= x <= 1)
_rate = _number("above 0 and at most 1", lambda x: 0 < x <= 1)
_port = _number("from 0 to 65535", lambda n: 0 <= n < 2**16, int)
_tolerance = _number("a number above 0", lambda x: 0 < x < math.inf)
_C = _number(
    "a number above 0, inf or auto",
    lambda C: C == "auto" or C > 0,
    lambda text: text if text == "auto" else float(text),
)
_folds = _number(
    "2 or more folds, or a share to hold out such as 0.2",
    lambda cv: cv >= 2 if isinstance(cv, int) else 0 < cv < 1,
    lambda text: int(text) if text.isdecimal() else float(text),
)
_threshold = _number(
    "a number from 0 to 1, f1, micro_f1, precision=P or recall=R",
    lambda threshold: not isinstance(threshold, float) or 0 <= threshold <= 1,
    _target,
)


def _separator(text: str) -> str:
    """A tab is hard to type."""
    return "\t" if text in ("\\t", "tab") else text


def _force(parser: _Parser) -> None:
    parser.add_argument("--force", action="store_true", help="replace a file of another kind")


def _columns(group: Any, flag: str, help: str, metavar: str = "COL") -> None:
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=help)


def _data(parser: _Parser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="CSV, TSV, Parquet, JSON Lines, Excel, LIBSVM or fastText files, or folders; - is "
        "standard input",
    )


def _model(parser: _Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model")
    parser.add_argument("--text", metavar="COL", help="the text's column, if named otherwise")
    parser.add_argument(
        "--threshold", type=_share, metavar="P", help="say yes, or answer, from this probability"
    )
    _answers(parser)


def _answers(group: Any) -> None:
    add = group.add_argument
    add("--fallback", metavar="LABEL", help="where no class reaches the threshold (an empty cell)")
    add("--at-least-one", action="store_true", help="of several labels, always give the likeliest")


def _labels(group: Any, default: str) -> None:
    _columns(group, "--label", f"the label's column ({default}); for several, {SEVERAL}")
    group.add_argument(
        "--label-separator", metavar="SEP", help="a label cell is a list, such as a|b, split at SEP"
    )
    _columns(group, "--trials", "a column of trials, whose successes the label counts")
    group.add_argument("--weight", metavar="COL", help="a column of row weights")


def _files(parser: _Parser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--format", help="csv, tsv, parquet, jsonl, excel, libsvm, fasttext or text (detected)")
    add("--encoding", metavar="NAME", help="such as cp1252 or gb18030 (utf-8)")
    add(
        "--separator",
        type=_separator,
        metavar="SEP",
        help='between cells; " " is any run of spaces',
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where it is ambiguous")
    either = {"action": "store_const", "const": True}
    other = {"action": "store_const", "const": False}
    for flag, name, store, help in [
        ("--no-header", "header", other, "the columns are 1, 2, 3 and so on"),
        ("--header", "header", either, "the first row is the header, though it looks like data"),
        ("--quotes", "quotes", either, "a cell in quotes may hold tabs and line breaks"),
        ("--no-quotes", "quotes", other, "quotes are only part of the text"),
        ("--day-first", "dayfirst", either, "01/02/2024 is in February"),
        ("--month-first", "dayfirst", other, "01/02/2024 is in January"),
        ("--zero-based", "zero_based", either, "LIBSVM indices count from 0"),
        ("--one-based", "zero_based", other, "LIBSVM indices count from 1"),
    ]:
        add(flag, dest=name, help=help, **store)  # type: ignore[arg-type]
    parser.add_argument("--threads", type=_whole(1), metavar="N", help="(every core)")


def _train(parser: _Parser) -> None:
    _data(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    _force(parser)
    _features(parser)

    add = parser.add_argument_group("data larger than memory").add_argument
    add("--memory", metavar="SIZE", help="train from disk, within this much memory, such as 4G")
    add("--scratch", metavar="DIR", help="the folder for the packed rows (a temporary one)")

    group = parser.add_argument_group("validation")
    add = group.add_argument
    add("--cv", type=_folds, metavar="K", help="K folds, or a share to hold out such as 0.2")
    add("--time", metavar="COL", help="validate on rows that are later by this column")
    add("--group", metavar="COL", help="hold out together the rows that share this, such as a user")
    add("--valid", action="append", metavar="FILE", help="validate on this file instead")
    add("--threshold", type=_threshold, metavar="T",
        help="0.3, f1, micro_f1, precision=0.9 or recall=0.8")  # fmt: skip
    _answers(group)


def _rows_output(parser: _Parser) -> None:
    formats = ".csv, .tsv, .jsonl or .parquet (standard output)"
    parser.add_argument("-o", "--output", metavar="FILE", help=formats)
    _force(parser)


def _audit(parser: _Parser) -> None:
    _data(parser)
    _rows_output(parser)
    add = parser.add_argument
    add("--top", type=_whole(1), metavar="N", help="only the N most doubtful rows (all)")
    _columns(parser, "--keep", f"columns to copy to the output, such as the text; {SEVERAL}")
    add("--cv", type=_whole(2), metavar="K", help="the number of folds (5)")
    add("--group", metavar="COL", help="hold out together the rows that share this, such as a user")
    _features(parser)
    parser.set_defaults(**dict.fromkeys(("valid", "time", "threshold", "fallback", "at_least_one")))


def _features(parser: _Parser) -> None:
    """What says which model to fit."""
    group = parser.add_argument_group("columns", f"Where several can be given, {SEVERAL}.")
    _labels(group, "label")
    group.add_argument("--positive", metavar="LABEL", help="which of two classes is the yes")
    _columns(group, "--text", "a column of text; with no table option, the model uses it alone")
    _columns(group, "--drop", "columns to leave out")

    group = parser.add_argument_group("tables")
    add = group.add_argument
    add("--table", action="store_true", help="use every column, beside those in --text")
    _columns(group, "--number", "columns of quantities, whatever they look like")
    _columns(group, "--categorical", "columns of categories, such as numeric IDs")
    _columns(group, "--date", "columns of dates, such as 20240305")
    _columns(group, "--tags", "columns of lists of categories, such as drama|comedy")
    _columns(group, "--vector", "columns of lists of numbers, such as embeddings")
    _columns(group, "--cross", "add a feature for each pair of values of two columns", "COL,COL")
    add("--bins", type=_whole(0), metavar="N", help="quantile bins for each number (32)")
    add("--degree", type=_whole(1), metavar="N", help="2 adds squares and products of numbers (1)")
    add("--no-smooth", action="store_true", help="bins and one penalty, not smooth effects")
    add("--pairs", type=_whole(0), metavar="N", help="the most pairs of columns to find (any)")
    _columns(group, "--monotone", "hold a number's effect to rise (1) or fall (-1)", "COL=1")

    add = parser.add_argument_group("text").add_argument
    add("--ngrams", type=_whole(1), metavar="N", help="the longest phrase, in words (2)")
    add("--min-df", type=_whole(1), metavar="N", help="keep features found in N texts or more (1)")
    add("--n-features", type=_whole(1), metavar="N", help="hash text and categories into N columns")

    add = parser.add_argument_group("fitting").add_argument
    add("--C", "-C", type=_C, metavar="N", help="less penalty as it grows, or auto (text 20 or "
        "less, tables auto, LIBSVM 1)")  # fmt: skip
    add("--l1-ratio", type=_share, metavar="R", help="0 is L2, 1 is L1, between is elastic net (0)")
    add("--multi-class", choices=["auto", "ovr"], help="ovr fits one-vs-all in place of softmax")
    add("--class-weight", choices=["balanced"], help="make each class weigh the same")
    add("--negative-rate", type=_rate, metavar="R", help="train on this share of the negatives")
    add("--tol", type=_tolerance, metavar="GAP", help="the relative duality gap to reach (1e-4)")
    add("--seed", type=_whole(0), metavar="N", help="for folds and sampling (0)")


def _predict(parser: _Parser) -> None:
    _model(parser)
    _data(parser)
    _rows_output(parser)
    add = parser.add_argument
    add("--top", type=_whole(1), metavar="K", help="rank the K likeliest classes")
    _columns(parser, "--keep", f"columns to copy to the output, such as an ID; {SEVERAL}")


def _evaluate(parser: _Parser) -> None:
    _model(parser)
    _data(parser)
    _labels(parser, "as in training")
    parser.add_argument("--top", type=_whole(1), metavar="K", help="precision and recall at K too")
    _columns(parser, "--keep", "columns to show beside the report's errors, such as an ID")
    parser.add_argument("--group", metavar="COL", help="add the mean AUC within its groups of rows")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--report", metavar="FILE.html", help="write a self-contained web page")
    _force(parser)


def _explain(parser: _Parser) -> None:
    _model(parser)
    add = parser.add_argument
    add("rows", nargs="*", metavar="TEXT", help="a text, or a table's row as a JSON object")
    add("--data", action="append", metavar="FILE", help="explain a row of this file")
    add("--row", type=_whole(1), default=1, metavar="N", help="which row of --data (1)")
    add("--class", dest="wanted", metavar="LABEL", help="the class to explain (the predicted one)")
    add("--top", type=_whole(1), default=10, metavar="N", help="how many features to show (10)")


def _shrink(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved model")
    add("--size", required=True, metavar="SIZE", help="the most that the file may take, such as 2M")
    add("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    _force(parser)
    add("--data", action="append", metavar="FILE", help="show how far these rows' answers move")
    add("--text", metavar="COL", help="the text's column, if named otherwise")


def _export(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved model of a table or a matrix")
    add("-o", "--output", required=True, metavar="FILE", help="ending in .sql or .onnx")
    _force(parser)
    add("--threshold", type=_share, metavar="P", help="say yes from this probability on")
    group = parser.add_argument_group("SQL")
    group.add_argument("--table", metavar="NAME", help="the table or view to score (data)")
    group.add_argument("--dialect", help="duckdb, sqlite, postgres or spark (duckdb)")
    _columns(group, "--keep", f"columns to copy to the output, such as an ID; {SEVERAL}")


def _serve(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved model; it is read again when it is replaced")
    add("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    add("--port", type=_port, default=8000, metavar="N", help="0 takes any free one (8000)")
    add("--max-body", default="1M", metavar="SIZE", help="refuse a longer request (1M)")
    add("--threshold", type=_share, metavar="P", help="say yes from this probability on")
    _columns(parser, "--allow-host", "a name to answer to, as behind a proxy", "NAME")


_COMMANDS = {
    "train": ("train", _train, "fit a model to labelled rows, and save it"),
    "predict": ("predict", _predict, "write each row's label and probabilities as CSV"),
    "eval": ("evaluate", _evaluate, "score a model on labelled rows"),
    "audit": ("audit", _audit, "rank the rows whose labels are likeliest to be wrong, as CSV"),
    "explain": ("explain", _explain, "show a prediction's reasons, or the strongest features"),
    "shrink": ("shrink", _shrink, "write a smaller model, with fewer and coarser weights"),
    "export": ("export", _export, "write a model as SQL or ONNX, to score outside Python"),
    "serve": ("serve", _serve, "answer requests for predictions and reasons over HTTP"),
}
_WITHOUT_DATA = ("export", "serve")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] in _COMMANDS:
        # Unlike a subparser, a parser of its own lets options stand between the files.
        module, define, summary = _COMMANDS[argv[0]]
        parser = _Parser(f"fastlr {argv[0]}", description=f"{summary[0].upper()}{summary[1:]}.")
        define(parser)
        if module not in _WITHOUT_DATA:
            _files(parser)
        parser.set_defaults(module=module)
        return parser.parse_intermixed_args(argv[1:])

    parser = _Parser(
        "fastlr",
        description="Exact, fast logistic regression for text, tables and matrices.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fastlr {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (_, _, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser.parse_args(argv or ["--help"])
