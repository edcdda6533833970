"""Imports point one way, and only the outermost layers print."""

import ast
import subprocess
import sys

import pytest

from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.schema import KINDS
from kdeclf.reports.summary import REASONS
from tests.support import ROOT

LAYERS = [
    "errors",
    "messages numerics",
    "options sums",
    "tables densities",
    "columns backends",
    "drift",
    "model",
    "training statistics",
    "scoring",
    "operations",
    "api reports",
    "cli",
    "__init__ __main__",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
SOURCES = sorted(path.relative_to(ROOT / "kdeclf") for path in (ROOT / "kdeclf").rglob("*.py"))


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", SOURCES, ids=str)
def test_layers(path):
    own, tree = path.parts[0].removesuffix(".py"), ast.parse((ROOT / "kdeclf" / path).read_text("utf-8"))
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


@pytest.mark.parametrize("path", [path for path in SOURCES if path.parts[0] != "columns"], ids=str)
def test_only_a_column_knows_its_kind(path):
    kinds = {base for kind in KINDS.values() for base in kind.mro() if issubclass(base, Column)} - {Column, Feature}
    names, homes = {kind.__name__ for kind in kinds}, {kind.__module__ for kind in kinds}
    tree = ast.parse((ROOT / "kdeclf" / path).read_text("utf-8"))
    used = [name for name in imports(tree) if name.startswith("kdeclf.columns.")]
    assert [name for name in used if homes & {name, name.rpartition(".")[0]} or name.split(".")[-1] in names] == []
    # The role of a column that was left out is a reason. Any other role stands for a kind.
    roles = {f"Role.{role.name}" for role in Role if role not in REASONS}
    assert not roles & {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
