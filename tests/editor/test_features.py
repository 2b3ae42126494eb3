"""Hover, completion, going to a definition and quick fixes. `§` marks the cursor."""

import random
import re

import pytest
from editing import marked, opened
from support import PROBLEMS

from cvxc.editor.completion import completions
from cvxc.editor.fixes import quick_fixes
from cvxc.editor.hover import hover, render
from cvxc.editor.lookup import definition

FIT = "parameter X(m, n), y(m)\nparameter lambda nonneg\nvariable theta(n)\n"
SMALL = "A = [1, 2; 3, 4; 5, 6]\nB = [2, 1; 1, 3]\nvariable x(2)\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SMALL + "minimize sum(a§bs(A*x))", "a vector of 3 entries, nonnegative, convex"),
        (SMALL + "minimize sum(abs(A§*x))", "a vector of 3 entries, any sign, affine"),
        (SMALL + "minimize sum(abs(A*x§))", "a variable, a vector of 2 entries, any sign, affine"),
        (SMALL + "§minimize x'*B*x", "a scalar, nonnegative, convex"),
        (SMALL + "minimize §sqrt(norm1(x))", "no known curvature"),
        (SMALL + "minimize norm1(§A*x + [1; 2])", "a 3×2 matrix, nonnegative, constant"),
        (SMALL + "§log(A[i, :]*x) >= 0 for i in 1:3", "a scalar, any sign, concave"),
        (SMALL + "x[§i] >= 0 for i in 1:2", "an index"),
        (SMALL + "§k = rows(A) + 1", "a scalar, 4"),
        (SMALL + "minimize sum(§huber(x, 1))", "Rule: "),
        (SMALL + "function f(z) = 2*z\nminimize §f(x[1])", "function f(z) = 2*z"),
        (FIT + "r = X*theta §- y", "a vector of m entries, any sign, affine"),
        (FIT + "r = §diff(theta)", "a vector of (n - 1) entries"),
        (FIT + "r = §X'", "from the data, a matrix of m×n entries, constant"),
        (FIT + "minimize lambda§*norm1(theta)", "nonnegative, convex"),
        ("parameter a, b\nvariable x\nr = (a - b)§*x^2", "its sign depends on the data, its curvature depends"),
        ("parameter a nonneg\nvariable x\nr = (1 - a)§*x^2", "its curvature depends on the data"),
        (FIT + "minimize c§*norm1(theta)", "its curvature depends on the data"),
        ("parameter X(m, n)\nminimize §norm1(X*theta)", "a scalar, nonnegative, convex"),
    ],
)
def test_hover(text, expected):
    assert expected in render(hover(*marked(text))[1], as_markdown=True)


def test_a_hover_keeps_text_as_text():
    _, parts = hover(*marked('§a = "![x](y) <b> *c*"'))
    assert render(parts, as_markdown=True).endswith(r"!\[x\](y) \<b\> \*c\*")
    assert render(parts, as_markdown=False).endswith("![x](y) <b> *c*")
    assert hover(*marked("variable x  # no§te")) is None


@pytest.mark.parametrize(
    "text",
    [
        "variable a, ¶theta(3)\nminimize norm1(the§ta)",
        "parameter X(m, ¶n)\nvariable x(§n)",
        "x = 1\nfunction f(¶x) = 2*x§\n",
        "f = 1\nfunction ¶f(x) = x\noutput a = §f(f)",
        "i = 2\noutput a = sum(§i for ¶i in 1:3)",
        "variable cap\n¶cap: cap <= 1\noutput a = dual(§cap)",
        "function f(z)\n  variable ¶u\n  minimize abs(§u - z)\nend",
    ],
)
def test_definition(text):
    assert definition(*marked(text.replace("¶", ""))).start == text.replace("§", "").index("¶")


@pytest.mark.parametrize(
    ("text", "present", "absent"),
    [
        (FIT + "minimize sum(hu§", {"huber", "theta", "lambda", "n", "for"}, {"hu", "variable"}),
        (FIT + "§", {"minimize", "subject to", "theta"}, {"for"}),
        (FIT + "minimize sum(theta[§] for k in 1:n)", {"k"}, set()),
        (FIT + "minimize the§", {"theta"}, {"the"}),
        ("variable x(2) no§", {"nonneg", "psd"}, {"norm1"}),
        ("variable x(3)\n(x[1], x) in §", {"soc"}, {"x"}),
        ("variable x\ncap: x <= 1\noutput a = dual(§", {"cap"}, {"x"}),
        (f'D = load("{(PROBLEMS / "data" / "diabetes.csv").as_posix()}")\nv = D[:, "§', {"age", "bmi"}, {"D"}),
        ("variable x  # §", set(), {"x"}),
    ],
)
def test_completion(text, present, absent):
    offered = {one.text for one in completions(*marked(text))}
    assert present <= offered
    assert not absent & offered


@pytest.mark.parametrize(
    ("typed", "fixed"),
    [
        ("minimize sum(hubber(x))", ["minimize sum(huber(x))"]),
        ("minimize x*x", ["minimize x'*x"]),
        ("maximize norm1(x)", ["minimize norm1(x)"]),
        ("min norm1(x)", ["minimize norm1(x)"]),
        ("minimize abs(x - 1)", ["minimize sum(abs(x - 1))"]),
        ("minimize norm(B - x*[1, 1])", ["minimize norm_fro(B - x*[1, 1])", "minimize sigma_max(B - x*[1, 1])"]),
        ("C = B^2", ["C = B*B", "C = B.^2"]),
        ("C = 1/(B + 1)^2", ["C = 1/((B + 1)*(B + 1))", "C = 1/(B + 1).^2"]),
        ("C = sum(B, 1)", ["C = sum(B, dim=1)", "C = sum(B, dim=2)"]),
        ("C = B - mean(B)", [f"C = B - mean({one})" for one in ("B, dim=1", "B, dim=2", "vec(B)")]),
        ("C = geo_mean(B)", []),
        ("C = A[0, 2]", ["C = A[1, 2]", "C = A[end, 2]"]),
        ("x = 1", ["x == 1"]),
        ("C = [1 2]", ["C = [1, 2]"]),
        ("C = A.T", ["C = A'"]),
        ("minimize x[1]² + x[2]²", ["minimize x[1]^2 + x[2]²"]),
        ("minimize norm1(2x)", ["minimize norm1(2*x)"]),
        ("A*x = 1", ["A*x == 1"]),
        ("x > 0", ["x >= 0"]),
        ("x <= Inf", ["x <= inf"]),
        ("variable z nonnegative", ["variable z nonneg"]),
        ("minimize ||x||", []),
        ("minimize x[0]", ["minimize x[1]", "minimize x[end]"]),
        ("C = B^3", ["C = B.^3"]),
        ("C = A[1]", ["C = A[1, :]", "C = A[:, 1]", "C = vec(A)[1]"]),
        ("C = sum(B, axis=0)", ["C = sum(B, dim=1)", "C = sum(B, dim=2)"]),
        ("C = 2*expm1(B + 1)", ["C = 2*(exp(B + 1) - 1)"]),
        ("C = abs(A, B)", []),
        ("0 < x < 1", ["0 <= x <= 1"]),
        ("x[i] > 0 for i in 1:2", ["x[i] >= 0 for i in 1:2"]),
        ("x[i] >= 0 for i = 1:2", ["x[i] >= 0 for i in 1:2"]),
        ("st x >= 0", ["subject to x >= 0"]),
        (
            "variable t nonneg; minimize sum_squares(B*t - [1; 2])",
            ["variable t(2) nonneg; minimize sum_squares(B*t - [1; 2])"],
        ),
        (
            "function f(z) = z^3; minimize f(x[1])",
            [f"function f(z) = {one}(z, 3); minimize f(x[1])" for one in ("pow_pos", "pow_abs")],
        ),
    ],
)
def test_quick_fix(typed, fixed):
    document = opened(text := SMALL + typed)
    fixes = quick_fixes(document, document.diagnostics[0])
    assert [(text[: one.span.start] + one.text + text[one.span.end :]).removeprefix(SMALL) for one in fixes] == fixed


@pytest.mark.parametrize("batch", range(2))
def test_any_request_anywhere_has_an_answer(batch, request):
    rng, answers = random.Random(batch), 0
    texts = [path.read_text("utf-8") for path in sorted(PROBLEMS.glob("*.cvx"))]
    texts += [re.sub(r"(?m)^(parameter [^=\n]*?) =.*", r"\1", text) for text in texts]
    for _ in range(count := 10 * request.config.getoption("--fuzz")):
        text = re.sub(r"(?m)^#.*\n", "", rng.choice(texts))
        at = rng.randrange(len(text))
        document = opened(
            text[:at] + rng.choice([*"()[;=*'\n\"²`", "", "", "^2"]) + text[at + rng.choice([0, 1, 3]) :], PROBLEMS
        )
        lines = document.source.text.split("\n")
        for found in document.diagnostics:
            assert all(one.span.source is document.source for one in quick_fixes(document, found))
        for line in rng.choices(range(len(lines)), k=10):
            place = line + 1, rng.randrange(len(lines[line]) + 1) + 1
            answers += sum(bool(ask(document, place)) for ask in (hover, definition, completions))
    assert answers > 10 * count
