"""A folder is a layer, and imports point down the list in docs/architecture.md."""

import ast
from pathlib import Path

import fastlr

PACKAGE = Path(fastlr.__file__).parent
LAYERS = [
    "cli",
    "serving",
    "report",
    "plot",
    "spark",
    "estimators",
    "disk",
    "training",
    "metrics",
    "export",
    "predictor",
    "readers",
    "features",
    "labels",
    "cells",
    "solvers",
    "objective",
    "data",
    "kernels",
    "_core",
    "support",
]


def imports(path):
    """Every dotted name that a file imports, in its functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_and_scikit_learn_stays_above_the_predictor():
    depth, faults = {name: row for row, name in enumerate(LAYERS)}, []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if own.startswith("__"):
            continue
        for name in imports(path):
            library, part = [*name.split("."), ""][:2]
            up = library == "fastlr" and part != "__version__" and part and depth[part] < depth[own]
            if up or (library == "sklearn" and depth[own] >= depth["metrics"]):
                faults.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert not faults
