"""What only a real process shows: its imports, pipes, signals and terminal."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from subprocess import PIPE

import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")
# More than a pipe holds.
LINES = b"not good at all, but it could have been worse\n" * 8000


def start(command, **streams):
    return subprocess.Popen([sys.executable, "-m", "fastlr", *command.split()], **streams)


@pytest.mark.parametrize(
    ("command", "more"),
    [
        ("--help", {"numpy", "pyarrow"}),
        ("predict reviews.fastlr reviews.csv", set()),
        ("predict orders.fastlr orders.csv --keep id --top 1", set()),
        ("predict matrix.fastlr matrix", set()),
        ("predict tags.fastlr tags.txt", set()),
        ("eval reviews.fastlr reviews.csv --report r.html", set()),
    ],
)
def test_heavy_libraries_stay_unloaded(command, more):
    process = start(
        command, stdout=PIPE, stderr=PIPE, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    imported = {
        line.split("|")[-1].strip() for line in process.communicate()[1].decode().split("\n")
    }
    assert process.returncode == 0 and "fastlr.cli" in imported
    assert not imported & {"sklearn", "scipy", "pandas", "joblib", "matplotlib", "tqdm", *more}


@posix
def test_a_closed_pipe_ends_quietly():
    Path("lines.txt").write_bytes(LINES)
    with start("predict reviews.fastlr lines.txt", stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline().startswith(b"label,")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@posix
def test_output_streams_and_ctrl_c_is_quiet():
    with start("predict reviews.fastlr -", stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        process.stdin.write(LINES[:300_000])
        process.stdin.flush()
        assert process.stdout.readline().startswith(b"label,")
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == b""
    assert process.returncode == 130


@posix
def test_progress_shows_on_a_terminal_and_ctrl_c_leaves_no_file():
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    before = set(os.listdir())
    with start("predict reviews.fastlr - -o out.csv", stdin=PIPE, stderr=theirs) as process:
        os.close(theirs)
        process.stdin.write(LINES)
        process.stdin.flush()
        shown = b""
        while b" rows" not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    os.close(ours)
    assert b"predicting" in shown and set(os.listdir()) == before


def test_standard_input_is_not_overwritten():
    before = Path("reviews.csv").read_bytes()
    with open("reviews.csv") as stdin:
        process = start("predict reviews.fastlr - -o reviews.csv", stdin=stdin, stderr=PIPE)
        assert b"also an input" in process.communicate()[1]
    assert Path("reviews.csv").read_bytes() == before


@posix
@pytest.mark.parametrize(
    ("command", "header", "line"),
    [
        ("reviews.fastlr -", b"", b"very good\n"),
        ("reviews.fastlr - --encoding cp1252", b"", b"caf\xe9\n"),
        ("orders.fastlr -", b"day,city,price,shop\n", b'2024-01-05,"Lima",40.5,1\n'),
        ("reviews.fastlr -", b"", b'{"review": "good"}\n'),
        ("matrix.fastlr -", b"", b"1 1:40 2:1\n"),
    ],
)
def test_each_line_on_a_pipe_is_answered_before_the_next(command, header, line):
    with start(f"predict {command}", stdin=PIPE, stdout=PIPE, bufsize=0) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        process.stdin.write(header + line)
        assert process.stdout.readline().startswith(b"label,")
        first = process.stdout.readline()
        for _ in range(3):
            process.stdin.write(line)
            assert process.stdout.readline() == first
        assert process.communicate()[0] == b""
        watchdog.cancel()


@posix
def test_a_hang_up_leaves_no_file():
    before = set(os.listdir())
    with start("predict reviews.fastlr - -o out.csv", stdin=PIPE, bufsize=0) as process:
        process.stdin.write(LINES)
        while set(os.listdir()) == before:
            process.stdin.write(b"good\n")
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 128 + signal.SIGHUP
    assert set(os.listdir()) == before


@posix
def test_a_file_that_the_shell_opened_is_written_in_place():
    with open("log", "wb", buffering=0) as log:
        log.write(b"before\n")
        assert start("predict matrix.fastlr matrix -o /dev/stdout", stdout=log).wait() == 0
        log.write(b"after\n")
    lines = Path("log").read_text().splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("before", "after", 403)
