"""Runs the code in the manual: each page from top to bottom, beside a copy of examples/."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:.*\| *)?fastlr .*", re.MULTILINE)
DATA_FILE = re.compile(r"[^\s\"']+\.(?:csv|tsv|jsonl|parquet|xlsx|svm|libsvm|txt|gz|fastlr)\b")
OUTPUT = re.compile(r"(?:-o|--output|>) +(\S+)")
SAVED = re.compile(r'\.save\("(.+?)"\)')


def program(page):
    """The page's Python blocks and `fastlr` commands as a script, at the same line numbers."""
    text = page.read_text("utf-8")
    lines, made = [], set()
    for block in BLOCK.finditer(text):
        language, code = block[1], textwrap.dedent(block[2])
        lines += [""] * (text.count("\n", 0, block.start(2)) - len(lines))
        if language == "python":
            lines += code.splitlines()
            made |= set(SAVED.findall(code))
        elif language in ("sh", "bash", "shell"):
            for command in COMMAND.findall(code.replace("\\\n", " ")):
                outputs = set(OUTPUT.findall(command))
                inputs = set(DATA_FILE.findall(command)) - outputs - made
                # Other commands show the way with the reader's own files.
                if all(name.startswith("examples/") for name in inputs):
                    made |= outputs
                    lines.append(f"__import__('subprocess').check_call({command!r}, shell=True)")
    return "\n".join(lines).rstrip()


PROGRAMS = {page.name: program(page) for page in PAGES if program(page)}
# What the manual of each release taught must keep working.
RELEASED = sorted((ROOT / "tests" / "models").glob("*/manual/*.txt"))
PROGRAMS |= {f"{path.parts[-3]}-{path.stem}": path.read_text("utf-8") for path in RELEASED}


@pytest.mark.parametrize("page", PROGRAMS)
def test_the_code_on_a_page_runs(page, tmp_path, request):
    script = PROGRAMS[page]
    if "pyspark" in script:
        request.getfixturevalue("spark_environment")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text(script, "utf-8")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, check=True)


def test_links_lead_to_files():
    for page in PAGES:
        prose = BLOCK.sub("", page.read_text("utf-8"))
        for target in re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
