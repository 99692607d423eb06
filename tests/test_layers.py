"""Imports point down the table of layers in docs/architecture.md, which names every module."""

import ast
import re
from pathlib import Path

import fastlr

PACKAGE = Path(fastlr.__file__).parent
PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"


def depths():
    """The row of the table, from the top, of each module and subpackage."""
    table = PAGE.read_text("utf-8").partition("## Layers")[2].partition("\n## ")[0]
    cells = [line.split("|")[2] for line in table.splitlines() if line.startswith("|")]
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}


def imports(path):
    """Every dotted name that a file imports, in its functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_and_scikit_learn_stays_above_the_predictor():
    depth, faults = depths(), []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if own.startswith("__"):
            continue
        for name in imports(path):
            library, part = [*name.split("."), ""][:2]
            up = library == "fastlr" and part != "__version__" and part and depth[part] < depth[own]
            if up or (library == "sklearn" and depth[own] >= depth["predictor"]):
                faults.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert not faults
