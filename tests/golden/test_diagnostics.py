"""Every refusal and warning of the front end: its text, and the spellings that it offers.

Each file in `diagnostics/` holds models that follow a line `====`, each with what it draws after a line `----`. To add
one, write the model alone and regenerate the file. The models may use the names in `DATA`.
"""

import ast
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import cvxc
from cvxc.base.diagnostics import Diagnostic, diagnostic_of
from cvxc.data.cells import Gap, Unreadable
from cvxc.data.table import Table, unusable

FILES = sorted(Path(__file__).parent.glob("diagnostics/**/*.txt"))
DATA = {
    "X": [[1, 0], [1, 1], [1, 2]],
    "Y": [[1, 0], [2, 1], [4, 1]],
    "y": [1, 2, 4],
    "w": [1, -1],
    "S": [[2, 1], [1, 3]],
    "rounded": [[1, 1.00001], [1.00001, 1]],
    "labels": [1, 0, 1],
    "gaps": [1, np.nan, 4],
    "F": [[[1, 2], [2, 1]], [[0, 0], [0, 2]]],
    "D": Table(
        np.array([[1.0, "setosa", 2.0], [3.0, "setosa", np.nan]], object), None, ["age", "kind", "bmi"], "d.csv"
    ),
    "AB": Table(np.array([[1.0, 2], [3, 5]]), None, ["a", "b"]),
    "BA": Table(np.array([[1.0, 2], [3, 5]]), None, ["b", "a"]),
    "AC": Table(np.array([[1.0, 2], [3, 5]]), None, ["a", "c"]),
    "typo": Table(np.array([1.0, Unreadable("2,5")], object), file="typo.csv"),
    "regions": Table(np.array(["EU", Gap("NA")], object)),
    "cell": unusable("`cell` is a cell array", "m.mat"),
    "stray": Table(np.array([1.0, Unreadable("?")], object), file="stray.csv"),
}
# What the letters of a general hint may stand for.
MATRICES = dict.fromkeys("ABCM", DATA["S"]) | dict.fromkeys("abxy", (1, 2)) | {"mask": np.eye(2) > 0, "D": DATA["AB"]}
MATRICES |= dict.fromkeys("ijke", 1) | dict.fromkeys("mncp", 2) | {"t": 5, "z": (1, 2, 3), "tau": 0.5}
MATRICES |= {"v": Table(np.array([1.0, 2.0]), ["a", "b"])}
LETTERS = [MATRICES, MATRICES | {"a": 1, "b": 2, "A": DATA["F"]}]
NOT_FOR_MODELS = ("parse_expression", "at_solution")  # These refuse the arguments of `Solution.evaluate`.


def models(path):
    return [part.partition("\n----\n")[0].strip("\n") for part in path.read_text("utf-8").split("====\n")[1:]]


def data_for(source):
    return {name: value for name, value in DATA.items() if re.search(rf"\b{name}\b", source)}


def outcome(source):
    try:
        return cvxc.solve(source, data_for(source)).warnings
    except cvxc.CvxError as error:
        return error


def compiles(source, letters):
    defined = re.findall(r"\w+", " ".join(re.findall(r"(?m)^variable .*|^\w+ =", re.sub(r"\(.*?\)", "", source))))
    try:
        cvxc.compile(source, {name: letters[name] for name in letters if name not in defined})
    except cvxc.CvxError:
        return False
    return True


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_text(path, golden):
    parts = []
    for source in models(path):
        found = outcome(source)
        assert found, f"this draws nothing:\n{source}"
        text = "\n".join(f"warning: {one}" for one in found) if isinstance(found, list) else str(found)
        parts.append(f"====\n{source}\n----\n{text}\n")
    golden(f"diagnostics/{path.name}", "\n".join(parts))


def offers(found):
    """The quoted pieces of a help line, apart from single words, operators and sketches with a gap to fill."""
    text = " ".join(one.partition(";")[2] for one in found) if isinstance(found, list) else diagnostic_of(found).help
    pieces = re.findall(r"`([^`]+)`", text)
    return [
        one
        for one in pieces
        if re.search(r"\w[(\['^*/]|\w [^ ]+ \w|\[\w|^m..imize ", one) and not re.search(r"\.\.\.|FILE", one)
    ]


def places(source, found, piece):
    """The model with the piece in place of what is blamed, in place of a declaration, or after its declarations.

    Only a general hint may stand by itself: an example, or one with letters that the model does not have.
    """
    is_general = re.search(rf"(such as|as in) `{re.escape(piece)}`", str(found))
    is_general = is_general or set(re.findall(r"\b[A-Za-z_]\w*\b(?![(=])", piece)) - set(
        re.findall(r"\w+", source)
    ) & set(MATRICES)
    if isinstance(found, cvxc.CvxError):
        yield (
            source[: diagnostic_of(found).span.start] + piece + source[diagnostic_of(found).span.end :],
            data_for(source),
        )
    lines = source.splitlines()
    for at, line in enumerate(lines):
        if line.startswith(("variable", "parameter")) and piece.startswith(("variable", "parameter")):
            yield "\n".join([*lines[:at], piece, *lines[at + 1 :]]), data_for(source)
    head = "\n".join(line for line in source.splitlines() if re.match(r"variable|parameter|(function .*|\w+) = ", line))
    for form in (piece, f"offered = {piece}", f"x[i] >= 0 {piece}"):
        yield f"{head}\n{form}", MATRICES | data_for(source)
        yield from ((form, letters) for letters in LETTERS if is_general)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_offered_spellings_compile(path):
    outcomes = {source: outcome(source) for source in models(path)}
    broken = [
        (source, piece)
        for source, found in outcomes.items()
        for piece in offers(found)
        if not any(compiles(*place) for place in places(source, found, piece))
    ]
    assert not broken


def test_every_diagnostic_has_a_model(monkeypatch):
    reached, make = set(), Diagnostic.__init__

    def spy(*arguments, **options):
        for caller in (sys._getframe(1), sys._getframe(2)):  # The second is for the functions that wrap the record.
            reached.add((Path(caller.f_code.co_filename), caller.f_lineno))
        make(*arguments, **options)

    monkeypatch.setattr(Diagnostic, "__init__", spy)
    for path in FILES:
        for source in models(path):
            outcome(source)
    package = Path(cvxc.__file__).parent
    stages = ("syntax", "model", "atoms", "semantics", "passes", "classes")
    solvers = ("problem.py", "level_search.py", "denominators.py", "around.py")  # Their errors come from solving.
    paths = [path for name in stages for path in (package / name).rglob("*.py") if path.name not in solvers]
    lacking = [
        f"{path.name}:{node.lineno}"
        for path in [*sorted(paths), package / "pipeline" / "check.py", package / "results" / "evaluate.py"]
        for function in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(function, ast.FunctionDef) and function.name not in NOT_FOR_MODELS
        for node in ast.walk(function)
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "") in ("CvxError", "Diagnostic", "not_convex", "warning")
        and (path, node.lineno) not in reached
    ]
    assert not lacking, " ".join(lacking)
