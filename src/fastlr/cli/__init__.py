"""The `fastlr` command. Each subcommand is a module with a `run`, imported only when it is used."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from fastlr.cli import console
from fastlr.cli.arguments import parse

# What bad input or a lack of means raises. Anything else is a bug, and shows as one.
MISTAKES = (ValueError, TypeError, OSError, MemoryError, ImportError, NotImplementedError)
INTERRUPTED = 130
ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:  # the process is ours: unwind, so that temporary files are removed
        for number in ENDINGS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves a hang-up
                signal.signal(number, _unwind)
    try:
        args = parse(argv)
        if getattr(args, "memory", None):  # Arrow's own allocator reserves a gigabyte at a time
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        with warnings.catch_warnings():
            warnings.showwarning = console.show_warning
            import_module(f"fastlr.cli.{args.module}").run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
    except MISTAKES as error:
        console.show_error(error)
        return 1
    return 0


def _unwind(number: int, _: object) -> None:
    for ending in ENDINGS:  # a closing terminal and its shell may each send one
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(128 + number)


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would report the closed pipe again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
