"""Imports point one way, and only the outermost layers print."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT

LAYERS = [
    "errors",
    "messages",
    "numerics",
    "options sums",
    "tables densities",
    "rows",
    "columns backends",
    "infer drift",
    "model",
    "training statistics",
    "scoring",
    "operations",
    "reports",
    "api",
    "cli",
    "__init__ __main__",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
SOURCES = sorted(path.relative_to(ROOT / "kdeclf") for path in (ROOT / "kdeclf").rglob("*.py"))
SILENT = [
    path
    for path in SOURCES
    if (path.parts[0] in ("infer", "columns") or path.as_posix() == "tables/parsers.py")
    and path.as_posix() not in ("infer/finding.py", "columns/encoder.py")
]
"""The code that guesses and parses. It returns what it finds, and its caller decides what to say."""


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", SOURCES, ids=str)
def test_layers(path):
    own = path.parts[0].removesuffix(".py")
    tree = ast.parse((ROOT / "kdeclf" / path).read_text("utf-8"))
    used = {name.split(".")[1] for name in imports(tree) if name.startswith("kdeclf.")} - {own, "__version__"}
    assert [name for name in used if HEIGHT[name] >= HEIGHT[own]] == []
    if own not in ("cli", "reports"):
        assert not {name.split(".")[0] for name in imports(tree)} & {"rich", "typer", "matplotlib"}
        assert "print" not in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def test_the_options_load_no_slow_library():
    modules = ", ".join(f"kdeclf.options.{path.stem}" for path in SOURCES if path.parts[0] == "options")
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    assert not {"numpy", "pandas", "typer", "rich"} & set(loaded.stdout.split())


@pytest.mark.parametrize("path", SILENT, ids=str)
def test_guessing_and_parsing_give_no_notice(path):
    tree = ast.parse((ROOT / "kdeclf" / path).read_text("utf-8"))
    attributes = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    imported = {name.removeprefix("kdeclf.messages.") for name in imports(tree)}
    assert not {"notices.warn", "notices.note"} & (attributes | imported)
