"""What an editor shows of a file: every fault that is sure, and none that the data could remove."""

import random
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from commands import record, run
from editing import complaints, opened
from support import PROBLEMS

import cvxc
from cvxc.data import files

SHIPPED = {path.stem: path.read_text("utf-8") for path in sorted(PROBLEMS.glob("*.cvx"))}
SUITES = [tomllib.loads(path.read_text("utf-8")) for path in sorted(Path(__file__).parent.parent.glob("cases/*.toml"))]
FIT = "parameter X(m, n), y(m)\nparameter lambda nonneg\nvariable theta(n)\n"
FAULTY = """variable x(2)
variable P(2, 2)
B = [1 2;
3, 4]
r = 2*x -
minimize sum_squares(r) + norm1(B*x)
function f(z)
    variable u
    minimize u²
end
subject to
    norm2(x) >= 1
    x >= ones(3)
    x.^3 <= f(x)
    x.^3 <= 1
    sum(abs(x) <= 1
    P >> 0
    cap: hubber(x) <= 2x
    hubber(x) <= 1
output d = dual(cap)
"""


def test_each_faulty_statement_has_one_error_and_no_other_has_any():
    lines = [3, 5, 9, 12, 13, 16, 17, 18, 19]
    assert [line for line, _ in complaints(opened(FAULTY))] == lines
    found = record("check", "-e", FAULTY, status=1)
    assert [one["line"] for one in (found["error"], *found["further_errors"])] == lines
    assert run("check", "-e", FAULTY, status=1).stderr.endswith("9 errors\n")


def test_check_keeps_an_error_that_only_a_whole_compile_finds():
    source = "variable x; minimize (x + 3)/x; -1 <= x <= 1"
    assert "always positive" in record("check", "-e", source, status=1)["error"]["message"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FIT + "minimize sqrt(norm1(X*theta - y)) + norm1(theta)", "convex"),
        (FIT + "minimize sum_squares(X*theta - y) - norm1(theta)", "convex"),
        (FIT + "minimize abs(X*theta - y)", "a vector of m entries"),
        (FIT + "minimize theta*theta", "vector"),
        (FIT + "minimize sum(huber(X*theta - y, 1, 2))", "takes 2 arguments"),
        (FIT + "minimize sum(hubber(y[i]) for i in 1:m)", "no function `hubber`"),
        (FIT + "minimize norm1(X*thetaa - y)", "`thetaa` is not defined"),
        ("parameter A(3, 2), b(4)\nvariable x(2)\nminimize norm1(A*x - b)", "do not match"),
        ("parameter T\nvariable x(T)\nabs(x[t+1] - x[t]) >= 1 for t in 1:T-1", "convex"),
        ("variable x(cols(A))\nmaximize norm2(A*x - b)", "concave"),
        ("minimize sum(huber(X*theta - y), axis=1)", "no argument `axis`"),
        ("variable x\nx <= Inf", "`Inf` is not defined"),
        ('D = load("none.csv")', "cannot read"),
    ],
)
def test_a_fault_shows_without_data(text, words):
    ((line, message),) = complaints(opened(text))
    assert line == text.count("\n") + 1
    assert words in message


@pytest.mark.parametrize(
    "text",
    [
        "",
        "minimize sum(huber(X*theta - y, 1)) + lambda*norm1(theta)",
        "parameter X, y\nminimize norm1(theta'*X' - y')",
        FIT + "minimize sum_squares(X*theta - y) - c*norm1(theta)",
        FIT + "minimize (lambda - 10)*norm1(theta) + (k - 1)*sum(sqrt(theta))",
        FIT + "minimize norm1(X*y - theta) + trace(X) + theta[50] + sum(theta - [1; 2; 3])",
        FIT + 'minimize norm1(X[:, "age"] - theta[1]) + norm1(theta0)\nabs(y) == 1',
        "parameter P(n, n)\nvariable x(n)\nmaximize x'*P*x",
        "variable x\nminimize x^3\nx >= low",
        "variable x nonneg\nminimize x^p - x^q",
        FIT + "minimize sum_squares(standardize(X)*theta - (y - mean(y))/std(y))",
        "parameter lo(n), hi(n)\nvariable w(n)\nminimize norm((w - lo)./(hi - lo))",
        "parameter a, b\nvariable x\nminimize (a - 2*b - 1)*x^2 + x\nx >= log(a - b)",
        "parameter a, b\nvariable x\nminimize (b - 2*a - 1)*x^2 + x\nx >= log(b - a)",
        "parameter c\nvariable x(3)\nminimize c'*x",
        "parameter X(1000000, 1000)\nvariable x(1000)\nminimize norm1(X*x)",
    ],
)
def test_what_data_could_make_right_draws_nothing(text):
    assert complaints(opened(text)) == []


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_problem_draws_no_error_with_or_without_its_defaults(name):
    bare = re.sub(r"(?m)^(parameter [^=\n]*?) =(.*[^;,(\n])$", r"\1", re.sub(r" *#.*", "", SHIPPED[name]))
    for text in (SHIPPED[name], bare):
        assert [one for one in opened(text, PROBLEMS).diagnostics if one.severity == "error"] == []


@pytest.mark.parametrize("sizes", ["none", "numbers", "shared names", "own names"])
def test_a_sound_model_draws_no_error_without_its_data(sizes):
    def declaration(name, value):
        forms = {"numbers": "{size}", "shared names": "size{size}", "own names": "{name}_size{at}"}
        words = [forms[sizes].format(name=name, at=at, size=size) for at, size in enumerate(np.shape(value))]
        return f"parameter {name}({', '.join(words)})\n".replace("()", "")

    for case in (case for suite in SUITES for case in suite["case"] if "error" not in case and case.get("data")):
        data = {name: value for name, value in case["data"].items() if "parameter" not in case["source"]}
        text = "".join(declaration(*pair) for pair in data.items() if sizes != "none") + case["source"]
        assert [one.message for one in opened(text).diagnostics if one.severity == "error"] == [], text


@pytest.mark.parametrize("batch", range(2))
def test_an_edited_document_is_as_a_new_one(batch, request):
    rng = random.Random(batch)
    pieces = [
        *"()[];,=*'\n #\"-²",
        "x",
        "end",
        "\nvariable ",
        "\nfunction f(x) = ",
        "sqrt",
        " for i in 1:",
        ">= 0\n",
        "",
        "",
    ]
    for _ in range(4 * request.config.getoption("--fuzz")):
        document = opened(original := rng.choice([*SHIPPED.values(), FAULTY]), PROBLEMS)
        for _ in range(8):
            text = rng.choice([original, document.source.text])
            at = rng.choice([match.start() for match in re.finditer(r"(?m)[^#\n](?![^\n]*#)", text)])
            document = document.edited(text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 0, 1, 4]) :])
            assert complaints(document) == complaints(opened(document.source.text, PROBLEMS)), document.source.text


def test_a_data_file_is_read_again_only_when_it_changes(tmp_path, monkeypatch):
    read, count = files.read, []
    monkeypatch.setattr(files, "read", lambda *given: count.append(1) or read(*given))
    (tmp_path / "d.csv").write_text("age,bmi\n1,2\n3,4\n")
    document = opened('D = load("d.csv")\noutput a = D[:, "age"]', tmp_path)
    for _ in range(3):
        assert complaints(document := document.edited("\n" + document.source.text)) == []
    assert len(count) == 1
    (tmp_path / "d.csv").write_text("years,bmi\n1,2\n3,4\n")
    assert "age" in complaints(document.edited(document.source.text))[0][1]
    assert len(count) == 2


def test_the_errors_are_those_of_a_compile():
    for case in (case for suite in SUITES for case in suite["case"] if "error" in case):
        document = opened(case["source"])
        if not (case.get("data") or case.get("files") or document.missing.names):
            with pytest.raises(cvxc.CvxError) as caught:
                cvxc.compile(case["source"])
            assert caught.value.line in dict(complaints(document)), case["source"]
