"""Files in the Conic Benchmark Format and in sparse SDPA, against closed forms from each format's definitions."""

import gzip
import pickle
import random
import re
from pathlib import Path

import numpy as np
import pytest
from commands import record, run
from pytest import approx
from support import PROBLEMS

import cvxc

HEAD = "VER\n4\n\nPOWCONES\n2 5\n2\n1\n3\n3\n1\n1\n2\n\nPOW*CONES\n1 2\n2\n1\n3\n\nOBJSENSE\nMIN\n\n"
# It minimises <C, X1> + <C, X2> + X3 + x with unit traces, X3 >= 2, and x*I - C semidefinite, for C = [2, 1; 1, 4].
MATRICES = """# A comment
VER
1
OBJSENSE
MIN
PSDVAR
3
2
2
1
VAR
1 1
F 1
PSDCON
1
2
CON
3 2
L= 2
L+ 1
OBJFCOORD
7
0 0 0 2
0 1 0 1
0 1 1 4
1 0 0 2
1 0 1 1
1 1 1 4
2 0 0 1
OBJACOORD
1
0 1
OBJBCOORD
0.5
FCOORD
5
0 0 0 0 1
0 0 1 1 1
1 1 0 0 1
1 1 1 1 1
2 2 0 0 1
BCOORD
3
0 -1
1 -1
2 -2
HCOORD
2
0 0 0 0 1
0 0 1 1 1
DCOORD
3
0 0 0 -2
0 1 0 -1
0 1 1 -4
"""
# It minimises x1 + 2*x2 with x1*I - [2, 1; 1, 4] semidefinite, x2 >= 3 and x2 >= -1.
SDPA = """"A comment
* Another
2 = mDIM
2 = nBLOCK
(2, -2) = bLOCKsTRUCT
{1, +2.0}
0 1 1 1 2
0 1 1 2 1
0 1 2 2 4
1 1 1 1 1
1 1 2 2 1
0 2 1 1 3
0 2 2 2 -1
2 2 1 1 1
2 2 2 2 1
"""
CONES = HEAD + "VAR\n7 3\nL+ 1\nEXP 3\n@0:POW 3\nCON\n4 2\nQR 3\nL- 1\nOBJACOORD\n1\n1 1\n"
CONES += "ACOORD\n3\n0 0 1\n1 4 1\n3 2 -1\nBCOORD\n2\n2 1\n3 1\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="p.cbf"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


@pytest.mark.parametrize(
    ("cone", "others", "least"),
    [
        ("L+", [2], 0),
        ("L=", [0], 0),
        ("Q", [], 0),
        ("Q", [3, -4], 5),
        ("QR", [1], 0),
        ("QR", [2, 3, -4], 25 / 4),
        ("EXP", [2, 3], 2 * np.exp(1.5)),
        ("EXP*", [3, -2], 2 * np.exp(-1.5) / np.e),
        ("@0:POW", [2], 0),
        ("@0:POW", [2, -3], 3**4 / 2**3),
        ("@1:POW", [2, 3, 3, 4], 5**4 / (2 * 3**2)),
        ("@0:POW*", [1.5, -3], 3**4 / 2**3 / 4),
        ("ONENORM", [3, -4], 7),
        ("INFNORM", [3, -4], 4),
        ("GMEANABS", [2, 4, -3], 27 / 8),
        ("GMEANABS*", [2, 4, -3], 1 / 8),
        ("SVECPSD", [np.sqrt(2), 2 * np.sqrt(2), 3, 0, 5], 1 / 3 + 4 / 5),
    ],
)
def test_each_cone_of_variables_and_of_constraints(cone, others, least):
    """The first member is as small as the others allow. Each is given twice, as two cones of one kind."""
    n, fixed = len(others) + 1, [(k, at, value) for k in range(2) for at, value in enumerate(others, 1)]

    def section(name, lines):
        return f"{name}\n{len(lines)}\n" + "".join(f"{line}\n" for line in lines)

    cones = f"{2 * n} 2\n{cone} {n}\n{cone} {n}\n"
    of_constraints = f"VAR\n2 1\nF 2\nCON\n{cones}" + section("OBJACOORD", ["0 1", "1 2"])
    of_constraints += section("ACOORD", ["0 0 1", f"{n} 1 1"])
    of_constraints += section("BCOORD", [f"{k * n + at} {value}" for k, at, value in fixed])
    of_variables = f"VAR\n{cones}CON\n{len(fixed)} 1\nL= {len(fixed)}\n" + section("OBJACOORD", ["0 1", f"{n} 2"])
    of_variables += section("ACOORD", [f"{row} {k * n + at} -1" for row, (k, at, _) in enumerate(fixed)])
    of_variables += section("BCOORD", [f"{row} {value}" for row, (*_, value) in enumerate(fixed)])
    for text in (of_constraints, of_variables):
        solution = cvxc.solve(saved(HEAD + text))
        assert (solution.status, solution.objective) == ("optimal", approx(3 * least, rel=1e-5, abs=1e-7))


def test_matrix_variables_and_constraints():
    solution, (low, high) = cvxc.solve(saved(MATRICES)), np.linalg.eigvalsh([[2, 1], [1, 4]])
    assert (solution.status, solution.objective) == ("optimal", approx(2 * low + 2 + high + 0.5))
    assert (solution["X1"].shape, solution["X3"]) == ((2, 2, 2), approx(2))


@pytest.mark.parametrize(("text", "name"), [(SDPA, "p.dat-s"), (SDPA.replace("0 1 1 2", "0 1 2 1"), "P.DAT-S")])
def test_sdpa(text, name):
    assert cvxc.solve(saved(text, name))["x"] == approx([3 + np.sqrt(2), 3])


@pytest.mark.parametrize(("text", "name"), [(MATRICES, "p.cbf"), (SDPA, "p.dat-s")])
def test_a_file_as_it_may_be_saved(text, name):
    expected = approx(cvxc.solve(saved(text, name)).objective)
    for variant in (text.replace("\n", "\r\n"), "\ufeff" + text, text.replace("\n", " \n\n\t"), text.rstrip()):
        assert cvxc.solve(saved(variant, name)).objective == expected
    assert record("solve", saved(gzip.compress(text.encode()), name + ".gz"))["objective"] == expected
    problem = cvxc.compile(Path(name))
    Path(name).unlink()
    assert pickle.loads(pickle.dumps(problem)).solve().objective == expected


def test_the_commands():
    assert record("check", saved(SDPA, "p.dat-s"))["class"] == "semidefinite program"
    assert ">> 0" in run("reduce", "p.dat-s").stdout
    assert "takes no `c`" in run("solve", "p.dat-s", "c=1", status=1).stderr
    assert cvxc.solve("variable x; minimize abs(x - 1) + 2  # as in p.cbf").objective == approx(2)


def test_verdicts_without_coefficients():
    head = "VER\n1\nOBJSENSE\nMAX\nVAR\n1 1\nL+ 1\n"
    assert cvxc.solve(saved(head)).objective == 0
    assert cvxc.solve(saved(head + "INT\n0\nOBJACOORD\n1\n0 1")).status == "unbounded"
    assert cvxc.solve(saved(head + "CON\n2 1\nQ 2\nBCOORD\n1\n1 1")).status == "infeasible"


@pytest.mark.parametrize(
    ("text", "old", "new", "words"),
    [
        (MATRICES, "VER\n", "!ver\n", "starts with `VER`"),
        (MATRICES, "VER\n1", "VER\n!5", "versions 1 to 4"),
        (MATRICES, "MIN", "!least", "`MIN` or `MAX`"),
        (MATRICES, "OBJBCOORD", "!CHANGE\nOBJBCOORD", "series of problems"),
        (MATRICES, "OBJBCOORD", "!OBJACOORD", "already a section"),
        (MATRICES, "OBJBCOORD", "!INT\n0\nOBJBCOORD", "before all coefficients"),
        (MATRICES, "OBJBCOORD", "!0 3\nOBJBCOORD", "more lines than it declares"),
        (MATRICES, "1 1\nF 1", "!1000000000000 1\nF 1", "limit"),
        (MATRICES, "PSDCON\n1\n2", "PSDCON\n1\n!20000", "limit"),
        (MATRICES, "3 2\nL=", "!4 2\nL=", "their cones have 3"),
        (MATRICES, "L+ 1", "!L* 1", "no cone `L*`"),
        (MATRICES, "L+ 1", "!@0:POW 1", "no earlier section"),
        (MATRICES, "L+ 1", "!L+ 1.5", "whole number"),
        (MATRICES, "L+ 1", "!EXP 4", "must be 3"),
        (MATRICES, "0.5", "!nan", "finite number"),
        (MATRICES, "2 -2", "!2 1e999", "finite value"),
        (MATRICES, "2 -2", "!2.5 -2", "constraint and a finite value"),
        (MATRICES, "2 -2", "!3 -2", "from 0 to 2"),
        (MATRICES, "2 -2", "!1 -2", "already given"),
        (MATRICES, "2 2 0 0 1", "!2 2 1 0 1", "row is out of range"),
        (MATRICES, "0 1 1 -4", "!0 0 1 -1", "its transpose"),
        (MATRICES, "0 1 0 -1\n0 1 1 -4", "!0 1 0 -1", "after 2 of 3 entries"),
        (CONES, "2 5\n", "!2 6\n", "cones have 5"),
        (CONES, "2 5\n2\n1", "2 5\n2\n!0", "positive"),
        (SDPA, "2 = mDIM", "!two", "whole number"),
        (SDPA, "2 = mDIM", "!2000000000", "limit"),
        (SDPA, "(2, -2)", "!(2, 0)", "not be 0"),
        (SDPA, "(2, -2)", "!(2, -2, 1)", "blocks, 2 numbers"),
        (SDPA, "(2, -2)", "!(50000, -2)", "limit"),
        (SDPA, "{1, +2.0}", "!{1, 2, 3}", "the costs"),
        (SDPA, "2 2 1 1 1", "!3 2 1 1 1", "matrix is out of range"),
        (SDPA, "2 2 1 1 1", "!2 0 1 1 1", "block is out of range"),
        (SDPA, "2 2 1 1 1", "!2 2 1 2 1", "is diagonal"),
        (SDPA, "2 2 1 1 1", "!2 2 1 1", "expected matrix, block"),
        (SDPA, "2 2 2 2 1\n", "2 2 2 2 1\n!*RANK1\n*1\n", "RANK1"),
    ],
    ids=lambda value: "" if len(value) > 60 else None,
)
def test_a_fault_is_named_with_its_line(text, old, new, words):
    """The line at fault is marked by `!`."""
    marked, name = text.replace(old, new, 1), "p.dat-s" if text is SDPA else "p.cbf"
    with pytest.raises(cvxc.CvxError, match=re.escape(words)) as caught:
        cvxc.compile(saved(marked.replace("!", ""), name))
    assert f"--> {name}:{marked[: marked.index('!')].count(chr(10)) + 1}:" in str(caught.value)


@pytest.mark.parametrize(("text", "name"), [(MATRICES, "p.cbf"), (CONES, "p.cbf"), (SDPA, "p.dat-s")], ids="MCS")
def test_a_damaged_file_compiles_or_names_a_line(text, name, request):
    rng, compiled = random.Random(0), 0
    odd = [
        "",
        "-1",
        "0",
        "1",
        "2",
        "3",
        "7",
        "1e308",
        "1e-320",
        "9" * 18,
        "9" * 30,
        "nan",
        "x",
        "\0",
        "é",
        "٣",
        "\n",
        "#",
    ]
    odd += ["F", "Q", "EXP*", "SVECPSD", "GMEANABS", "@1:POW", "@0:POW*", "CON", "PSDVAR", "\x1c", "1_0", "=", "{"]
    for _ in range(count := 150 * request.config.getoption("--fuzz")):
        pieces = re.split(r"(\s+)", text)
        for _ in range(rng.choice([1, 1, 2, 3])):
            at, length = rng.randrange(len(pieces)), rng.choice([1, 1, 1, 2, 8, 999])
            pieces[at : at + length] = rng.choice([[rng.choice(odd)], [rng.choice(odd)], pieces[at : at + length] * 2])
        try:
            cvxc.compile(saved("".join(pieces) + "\n", name))
            compiled += 1
        except cvxc.CvxError as error:
            assert f"--> {name}:{error.line}:" in str(error), "".join(pieces)
    assert compiled > count / 50


@pytest.mark.parametrize("path", sorted(PROBLEMS.glob("*.cvx")), ids=lambda path: path.stem)
def test_a_shipped_problem_keeps_its_optimum(path):
    kind = record("check", path)["class"]
    if "quasiconvex" in kind or "no cone form" in kind:
        assert re.search("quasiconvex|no cone form", run("export", path, "--out", "p.cbf", status=1).stderr)
        assert not Path("p.cbf").exists()
        return
    if path.stem in ("best_subset", "fewest_mistakes"):
        assert "only of bounded" in run("export", path, "--out", "p.cbf", status=1).stderr
        return
    assert ("logarithms" in run("export", path, "--out", "p.cbf").stdout) == ("geometric" in kind)
    again, expected = cvxc.solve("p.cbf"), cvxc.solve(path).objective
    if "monotone function" in kind:  # The file has the filter's error, and the model has it in decibels.
        expected = 10 ** (expected / 20)
    assert again.status == "optimal"
    assert again.objective == approx(np.log(expected) if "geometric" in kind else expected, rel=1e-5, abs=1e-7)


def test_an_objective_that_is_already_a_logarithm_is_not_called_one():
    model = "variable x(2) positive; maximize sum(log(x)); x[1]*x[2] + x[1] <= 4; x[2] <= 3"
    assert "so the variables are the logarithms" in run("export", "-e", model, "--out", "p.cbf").stdout
    assert cvxc.solve("p.cbf").objective == approx(np.log(3), rel=1e-5)


def test_the_text_of_an_export():
    model = "variable θ, x(2); maximize 2*θ + 7; (x[1], 3, θ) in rotated_soc; (θ, 1, x[2]) in exp_cone"
    model += "; (x[1], 5, θ) in power_cone(0.25); [x[1], θ; θ, 4] >> 0; sum(x) <= 9"
    run("export", "-e", model, "--out", "p.cbf.gz")
    sections = [part.splitlines() for part in gzip.decompress(Path("p.cbf.gz").read_bytes()).decode().split("\n\n")]
    assert sections == [
        ["# \\u03b8 is variable 0", "# x is variables 1 to 2"],
        ["VER", "3"],
        ["POWCONES", "1 2", "2", "0.25", "0.75"],
        ["OBJSENSE", "MAX"],
        ["VAR", "3 1", "F 3"],
        ["PSDCON", "1", "2"],
        ["CON", "10 4", "QR 3", "EXP 3", "@0:POW 3", "L+ 1"],
        ["OBJBCOORD", "7.0"],
        ["OBJACOORD", "1", "0 2.0"],
        ["ACOORD", "8", "0 1 0.5", "2 0 1.0", "3 2 1.0", "5 0 1.0", "6 1 1.0", "8 0 1.0", "9 1 -1.0", "9 2 -1.0"],
        ["BCOORD", "4", "1 3.0", "4 1.0", "7 5.0", "9 9.0"],
        ["HCOORD", "2", "0 1 0 0 1.0", "0 0 1 0 1.0"],
        ["DCOORD", "1", "0 1 1 4.0"],
    ]
    assert cvxc.solve("p.cbf.gz").objective == approx(cvxc.solve(model).objective)


def test_what_cannot_be_exported():
    assert "must end in .cbf" in run("export", "-e", "variable x", "--out", "p.nl", status=2).stderr
    assert "no variable" in run("export", "-e", "output a = 1", "--out", "p.cbf", status=1).stderr
    assert "cannot write" in run("export", "-e", "variable x", "--out", "none/p.cbf", status=1).stderr


def test_a_file_in_an_unknown_format_is_told_the_known_ones():
    Path("p.nl").write_text("g3 1 1 0\n 2 1 1 0 0\n")
    assert ".dat-s" in run("check", "p.nl", status=1).stderr
