"""Imports point one way, and heavy libraries load only when they are used."""

import subprocess
import sys
import tomllib
from pathlib import Path

from importlinter.cli import lint_imports


def test_contracts_in_pyproject():
    assert lint_imports(str(Path(__file__).parent.parent / "pyproject.toml"), no_cache=True) == 0


def test_a_solve_loads_nothing_heavy():
    script = (
        "import sys, scipy.sparse; needed = set(sys.modules); import cvxc.cli.commands\n"
        "cvxc.solve('variable x; minimize abs(x - 1) + x^2'); print(*sys.modules.keys() - needed)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"chardet", "distributed", "matplotlib", "pandas", "rich", "scipy.linalg", "scipy.special"}
    assert not heavy.intersection(loaded)


def test_every_package_is_shipped():
    root = Path(__file__).parent.parent
    shipped = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    folders = (path.parent.relative_to(root / "compiler") for path in (root / "compiler").rglob("__init__.py"))
    assert {".".join(folder.parts) for folder in folders} <= set(shipped)
