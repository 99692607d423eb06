import gzip
from pathlib import Path

import pytest

FILES = {
    "empty.csv": b"",
    "copy.csv.gz": gzip.compress(b"review,label\na,x\nb,x\n"),
    "survey.csv": b"label,p_age,p_size\na,31,2\n",
    "index.html": b"<!DOCTYPE html>\n<html>",
    "prices.csv": b"text,label\n" + b"".join(b"a,%d.99\n" % (n % 30) for n in range(90)),
    "header.csv": b"review,label\n",
    "same.csv": b"review,label\na,x\nb,x\n",
    "dotted.csv": b"review,label\na,positive.\nb,negative.\n",
    "latin.csv": b"review,label\ncaf\xe9,a\nth\xe9,b\n",
    "weights.csv": b"text,label,minus,gap\na,x,-1,\nb,y,1,1\n",
    "headless.csv": "这家店很好吃\n送得太慢了\n".encode(),
    "lines.txt": b"just a line\nand another\n",
    "stray.csv": b"day,city,price,shop\n2024-01-01,Lima,cheap,1\n",
}
MISTAKES = {
    "train absent.csv -o m": "absent.csv: No such file",
    "train empty.csv -o m": "empty.csv is empty",
    "train header.csv -o m": "header.csv has no rows",
    "train same.csv -o m": 'the label column has only one class, "x"',
    "train latin.csv -o m": "--encoding, such as",
    "train lines.txt -o m": "plain text",
    "train stray.csv -o m": "with --label",
    "train reviews.csv -o m --label lable": 'no column "lable"; its columns are review, label',
    "train reviews.csv -o m --label 2": "--no-header",
    "train reviews.csv -o m --text label": "both --label and --text",
    "train reviews.csv -o m --drop review": "no column left",
    "train reviews.csv -o m --positive good": "--positive must name",
    "train reviews.csv -o m --cv 3 --valid reviews.csv": "--cv cannot be used with --valid",
    "train reviews.csv -o m --valid dotted.csv": 'does not know "negative.", "positive."',
    "train reviews.csv -o m --valid matrix": "matrix is not",
    "train orders.csv -o m --label id": "look like IDs",
    "train orders.csv -o m --label city --negative-rate 0.5": "--negative-rate samples",
    "train orders.csv -o m --label city --threshold f1": "several classes",
    "train orders.csv -o m --cross city": "--cross takes two columns",
    "train orders.csv -o m --cross id,city --drop id": "both --drop and --cross",
    "eval reviews.fastlr reviews.csv --report -": "standard output",
    "train orders.csv -o m --time city": "needs a date or a number",
    "train orders.csv -o m --ngrams 3": "--ngrams is for",
    "train orders.csv -o m --bins 99999999": "--bins must be",
    "train weights.csv -o m --text text --weight minus": "below 0",
    "train weights.csv -o m --text text --weight gap": '"gap" needs a finite number',
    "train matrix -o m --degree 2": "--degree does not apply",
    "train absent.csv -o nowhere/m": "there is no folder nowhere",
    "train absent.csv -o .": "not a folder's",
    "train matrix -o ./matrix": "also an input",
    "train matrix -o orders.csv": "orders.csv exists and holds no model",
    "train matrix -o lines.txt": "--force",
    "train matrix -o ./matrix --force": "also an input",
    "predict reviews.fastlr reviews.csv -o orders.fastlr": "holds no predictions",
    "predict reviews.fastlr reviews.csv -o survey.csv": "holds no predictions",
    "eval reviews.fastlr reviews.csv --report index.html": "holds no report",
    "train reviews.csv -o m --valid reviews.csv": "rows that are trained on",
    "train same.csv -o m --valid copy.csv.gz --memory 1G": "copy.csv.gz holds the rows",
    "train prices.csv -o m": "the label column holds a quantity",
    "train lines.txt -o m --label y": '--separator " "',
    "predict reviews.csv reviews.fastlr": "reviews.csv is not a fastlr model file",
    "predict reviews.fastlr reviews.csv -o reviews.csv": "also an input",
    "predict reviews.fastlr reviews.csv -o reviews.fastlr": "also an input",
    "predict reviews.fastlr reviews.csv -o out.xlsx": "use .csv",
    "predict reviews.fastlr orders.csv": "with --text",
    "predict reviews.fastlr reviews.csv --keep id": 'no column "id"',
    "predict orders.fastlr reviews.csv": 'no column "day"',
    "predict orders.fastlr stray.csv -o out.csv": "cheap",
    "predict matrix.fastlr lines.txt": "takes a LIBSVM file",
    "predict matrix.fastlr matrix --keep id": "LIBSVM file, with no column",
    "eval reviews.fastlr dotted.csv": 'does not know "negative.", "positive."',
    "eval reviews.fastlr header.csv": "has no rows",
    "eval reviews.fastlr reviews.csv --report reviews.csv": "also an input",
    "predict reviews.fastlr headless.csv": "pass --no-header",
    "explain reviews.fastlr reviews.csv": "--data reviews.csv --row",
    "explain orders.fastlr hello": "--data FILE",
    "explain orders.fastlr {oops": "not valid JSON",
    "explain reviews.fastlr --class great": 'no class "great"',
    "explain matrix.fastlr --data matrix --row 401": "has 400 rows",
}
BAD_USAGE = {
    "fit reviews.csv": "invalid choice",
    "train reviews.csv": "--output",
    "train reviews.csv -o m --C 0": "--C",
    "train reviews.csv -o m --cv 1": "2 or more folds",
    "train reviews.csv -o m --l1-ratio nan": "from 0 to 1",
    "train reviews.csv -o m --threshold precision": "precision=P",
    "predict reviews.fastlr reviews.csv --top 0": "1 or more",
}


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("command", [*MISTAKES, *BAD_USAGE])
def test_a_mistake_is_one_line_and_changes_no_file(run, command):
    for name, content in FILES.items():
        Path(name).write_bytes(content)
    before = contents()
    result = run(command, status=1 if command in MISTAKES else 2)
    (line,) = result.err.splitlines()
    assert line.startswith("fastlr: error: ") and (MISTAKES | BAD_USAGE)[command] in line
    assert "in Python" not in line and result.out == ""
    assert contents() == before


def test_the_users_own_words_are_not_reworded(run):
    error = run("train reviews.csv -o m --label n_features=", status=1).err
    assert 'no column "n_features="' in error
