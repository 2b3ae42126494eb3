"""A model as mathematics: its structure, its meaning, its interfaces, and a real LaTeX where there is one."""

import itertools
import random
import re
import shutil
import subprocess
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from commands import record, run
from support import PROBLEMS
from typeset import EXPRESSIONS, MODELS, expressions, latex_of, template_calls

import cvxc
from cvxc.data.table import Table
from cvxc.pipeline.inputs import Inputs, text_source
from cvxc.report.latex.layout import model_latex
from cvxc.syntax import tree
from cvxc.syntax.parse import parse

# Each was tried in pdflatex with amsmath and amssymb, in MathJax and in KaTeX.
COMMANDS = """
    alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi omega
    Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega varepsilon vartheta varphi varsigma ell
    grave acute hat tilde bar breve dot ddot mathring check overline
    text texttt mathit mathrm mathbb mathbf mathcal mathsf mathop operatorname limits nolimits
    begin end left right lvert rvert lVert rVert langle rangle lfloor rfloor lceil rceil lbrack rbrack
    quad qquad ldots cdots vdots ddots substack frac sqrt sum prod max min log exp det
    le ge ne succeq preceq in cap lnot cdot times odot oslash otimes ast top dagger infty backslash sim
"""
TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|\\.|.", re.DOTALL)


def assert_well_formed(latex):
    assert re.fullmatch(r"[ -~\n]*", latex)
    assert not re.search(r"<[^ }]|&[\w#]|\^\^|\n\s*\n", latex)
    closing = {"{": "}", r"\left": r"\right"}
    closing |= {rf"\begin{{{name}}}": rf"\end{{{name}}}" for name in ("aligned", "bmatrix", "array", "cases")}
    known, awaited = set(COMMANDS.split()), []
    for at, token in enumerate(TOKEN.findall(latex.strip())):
        assert awaited or at == 0
        if token in closing:
            awaited.append(closing[token])
        elif token in closing.values():
            assert awaited.pop() == token
        elif token.startswith("\\"):
            assert token[1:] in known or token[1:] in tuple("\\ ,;!_#$%&{}"), token
        else:
            assert token not in "$%#~`"
    assert not awaited


def hostile_models(count=150):
    """Random names, labels, functions, keywords and text, from pieces that mean something to LaTeX or HTML."""
    draw = random.Random(0)
    in_names = ["_", "_", "x", "1", "₂", "é", "θ", "中", "ß", "\u0302", "\u0327", "hat", "input", "par", "alpha", "ℓ"]
    in_text = [*in_names, *"\\$%{}&#^~<>[]'`| \t\x00\x1b\u202e😀", '""', r"\end{aligned}", "</b>", "&lt;", "^^5c", "$$"]

    def name():
        return draw.choice("_xθ中é") + "".join(draw.choices(in_names, k=draw.randrange(4)))

    for _ in range(count):
        a, b, f, text = name(), name(), name(), '"' + "".join(draw.choices(in_text, k=draw.randrange(12))) + '"'
        yield (
            f"variable {a}({b}) {name()}\nfunction {f}({b}) = {b}'\nminimize {f}({a}[{text}]', {name()}={text})^2\n"
            f"{name()}: ({name()}^2, {name()}[{b}]*{name()}) in {name()} for {b} in [{text}; {text}]"
        )


@pytest.fixture(scope="module")
def everything():
    sources = [*itertools.chain(*map(expressions, EXPRESSIONS)), *template_calls(), *MODELS.values(), *hostile_models()]
    found = [latex_of(source) for source in sources]
    with chdir(PROBLEMS):
        for path in sorted(PROBLEMS.glob("*.cvx")):
            problem, plain = cvxc.compile(path), cvxc.compile(path, plain=True)
            found += [problem.latex(), problem.latex(reduction=True), plain.latex(reduction=True)]
    return found


def test_structure(everything):
    for latex in everything:
        assert_well_formed(latex)
        assert not BeautifulSoup(latex, "html.parser").find()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_pdflatex_accepts_it(everything, tmp_path):
    body = "\n".join(rf"\[{latex}\]" for latex in everything)
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}"
    (tmp_path / "all.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "all.tex"]
    status = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120).returncode
    log = (tmp_path / "all.log").read_text("latin-1")
    assert status == 0, log[-2000:]
    assert "Missing character" not in log and "invalid in math mode" not in log


def test_no_two_values_look_alike():
    """A bracket that is wrongly left out gives two different expressions one formula."""
    ones = np.ones((2, 2))
    unary = {"-{}": np.negative, "{}'": np.transpose, "{}.^2": np.square, "{}/2": lambda x: x / 2}
    unary |= {"2*{}": lambda x: 2 * x, "inv({})": np.linalg.pinv, "hinge({})": lambda x: np.maximum(0, ones - x)}
    unary |= {"sum({} for i in 1:n)": lambda x: 3 * x, "{}[p, :]": np.flipud}
    binary = {"+": np.add, "-": np.subtract, "*": np.matmul, ".*": np.multiply, "./": np.divide}
    by_size = [{"A": np.array([[0.3, -0.8], [0.6, 0.45]])}]
    with np.errstate(all="ignore"):
        for size in range(3):
            finite = [(text, x) for text, x in by_size[size].items() if np.isfinite(x).all()]
            made = {f"({form.format(text)})": f(x) for form, f in unary.items() for text, x in finite}
            for left in range(size + 1):
                for (a, x), (b, y) in itertools.product(by_size[left].items(), by_size[size - left].items()):
                    made |= {f"({a} {symbol} {b})": f(x, y) for symbol, f in binary.items()}
            by_size.append(made)
    first = {}
    for text, value in itertools.chain(*(made.items() for made in by_size)):
        other, expected = first.setdefault(latex_of(text), (text, value))
        np.testing.assert_allclose(value, expected, atol=1e-12, err_msg=f"{text} looks like {other}")


@pytest.mark.parametrize("link", [" + x", "*x", "/x", ".*x", "'", "[1]", " or x"])
def test_long_chains_do_not_recurse(link):
    assert_well_formed(latex_of("minimize x" + link * 3000))


def test_a_long_chain_of_definitions():
    source = "".join(f"x{k + 1} = x{k} + 1\n" for k in range(3000)) + "minimize x3000"
    assert latex_of(source).count("=") == 3000


def test_complex_values():
    inputs = Inputs(text_source("minimize A'*B' + 2*x^2 + 3"), {})
    statements = parse(inputs.source)
    assert r"A^{\top} B^{\top}" in model_latex(statements, inputs)
    assert r"A^{\mathsf{H}}" in model_latex(statements, replace(inputs, data={"A": Table(np.array([1j]))}))
    nodes = list(statements[0].descendants())
    next(node for node in nodes if tree.is_operation(node, "'")).operator = ".'"
    for node, value in zip([one for one in nodes if isinstance(one, tree.Literal)], [2j, 1j, 1e-6j], strict=True):
        node.value = value
    expected = r"A^{\top} B^{\mathsf{H}} + 2\mathrm{i} x^{\mathrm{i}} + 10^{-6}\mathrm{i}"
    assert expected in model_latex(statements, inputs)


def test_a_replaced_default_is_not_shown():
    source = "parameter c nonneg = 7; variable x; minimize c*x^2"
    problem = cvxc.compile(source)
    assert "c = 7" in problem.latex()
    for reduction in (False, True):
        assert "7" not in problem.with_data({"c": 3}).latex(reduction=reduction)
    assert run("latex", "-e", source, "c=3").stdout == cvxc.compile(source, {"c": 3}).latex()


def test_a_relaxation_says_so():
    source = "variable n integer; minimize n; n >= 0.5"
    assert "relaxation" in cvxc.compile(source, relax=True).latex()
    assert "relaxation" in cvxc.compile(source, relax=True).latex(reduction=True)
    assert "relaxation" not in cvxc.compile(source).latex()


def test_the_command_needs_data_only_for_the_reduction():
    source = "parameter y(n); variable x(n); minimize norm2(x - y)"
    assert run("latex", "-e", source).stdout == cvxc.compile(source, {"y": [1, 2]}).latex()
    assert "`y`" in run("latex", "-e", source, "--reduction", status=1).stderr
    expected = cvxc.compile(source, {"y": [1, 2]}, plain=True).latex(reduction=True)
    assert r"\mathcal{K}_{\mathrm{soc}}" in expected
    assert record("latex", "-e", source, "y=[1; 2]", "--reduction", "--plain")["latex"] == expected


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-e", "minimize (x"], 1, "never closed"),
        (["-e", "output a = 1"], 1, "no problem to typeset"),
        (["-e", "minimize beta*x", "bta=1"], 1, "never uses the data `bta`"),
        (["-e", "minimize x", "--plain"], 2, "needs --reduction"),
        (["absent.cvx"], 1, "cannot read"),
    ],
)
def test_refusals(words, status, message):
    assert message in run("latex", *words, status=status).stderr
