import logging

import numpy as np
import pytest
from lark import Lark
from support import optimum, refusal, value

import cvxc
from cvxc.pipeline.inputs import text_source
from cvxc.syntax.parse import grammar, parse_expression


def test_grammar_has_no_conflicts(caplog):
    """lark only logs them. Its strict mode needs interegular, whose mere presence slows every start by 0.2 s."""
    with caplog.at_level(logging.DEBUG, "lark"):
        grammar(debug=True)
        assert "conflict" not in caplog.text
        Lark('start: start "-" start | "1"', parser="lalr", debug=True)
        assert "conflict" in caplog.text


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "-2^2": -4,
        "2^-1": 0.5,
        "2^3^2": 512,
        "2**3": 8,
        "8/4/2": 1,
        "8/4*2": 4,
        "1 - 2 - 3": -4,
        "2*-3": -6,
        "--+2": 2,
        "1 + 2*3^2": 19,
        "1:1+2": [[1], [2], [3]],
        "5:-2:1": [[5], [3], [1]],
        "0:0.1:0.3": [[0], [0.1], [0.2], [0.3]],
        "1:2 == 2": [[0], [1]],
        "1 < 2 < 2": 0,
        "not 1 > 2 and false or true": 1,
        "not true or true": 1,
        "true or true and false": 1,
        "[1; 2]'*[3; 4]": 11,
        "[1; 2]'^2": [[1, 4]],
        "[1, 2] @ [3; 4]": 11,
        "2.*[1, 2]": [[2, 4]],
        "2.^[1, 2]": [[2, 4]],
        "2./[1, 2]": [[2, 1]],
        "[1 - 2]": -1,
        "[1-2, -3]": [[-1, -3]],
        "[1, 2;\n 3, 4][end, 1]": 3,
        "[eye(2), 0; 0, 5]": np.diag([1, 1, 5]),
        "1. + .5 + 1e1 + 1E−1": 11.6,
        "3 × 2 − 1": 5,
        "[1; 2]ᵀ*[1; 2] + [1; 2]’*[1; 2]": 10,
        '“a” == "a"': 1,
        '"a#b;" == "a#b;" # "': 1,
        "2*pi": 2 * np.pi,
    }.items(),
)
def test_precedence_and_spelling(text, expected):
    np.testing.assert_allclose(value(text).astype(float), np.array(expected, float, ndmin=2), strict=True)


@pytest.mark.parametrize(
    "source",
    [
        "variable x, y; minimize x + 2*y; x >= 1; y >= 2",
        "variables x, y\nMinimize x + 2*y\nSubject to:\n  x ≥ 1\n  2 ≤ y\n",
        "variable x, y\nminimise x + 2*y subject to x >= 1; y >= 2",
        "variable x, y\nminimize x + 2*y s.t. x >= 1\ny >= 2",
        "\ufeffvariable x,\r\n  y\r\nminimize\u00a0x + 2*y\r\nx >= 1\r\ny >= 2\r\n",
        "variable x, y\nminimize x +  # first\n\n  # then\n  2*y\nx >=\n 1\ny >= 2",
        "variable x, y\nminimize x\n  + 3*y\n  - y\n-x <= -1\n+y >= 2",
        "variable x, y\nminimize\n  x + 2*y\nsubject to\n  low:\n    x >= 1\n  y >= 2",
        "variable x, y\ncost =\n  (x\n   + 2*y)\nminimize cost\nx >= 1;; y >= 2;",
        "variable x(2)\nminimize x[1] + 2*x[2]\nx[i] >= i\n  for i in 1:2",
        "variable x(2)\nminimize sum(i*x[i]\n  for i in 1:2)\nx[i] >= i for i in 1:3\n  if i < 3",
        "variable θ, λ₁\nminimize θ + 2*λ₁\nθ ⪰ 1\n2 ⪯ λ₁",
        "variable caf\u00e9, x\u0304\nminimize cafe\u0301 + 2*x\u0304\ncaf\u00e9 >= 1; x\u0304 >= 2",
        "variable format, index\nminimize format + 2*index\nformat >= 1; index >= 2",
        "variable sum, pi\nminimize sum([sum; 2*pi])\nsum: sum >= 1; pi >= 2",
        "function abs(z) = 2*z\nvariable x, X\nminimize x + abs(X)\nx >= 1; X >= 2",
        "parameters a = 1\nvariable x, y\nMaximize 10 - x - 2*y\nx >= a\ty >= 2".replace("\t", "\n\t"),
    ],
)
def test_text_as_people_type_it(source):
    assert optimum(source) == pytest.approx(5)


RESERVED = "parameter variable minimize maximize subject output function end for in if and or not"


@pytest.mark.parametrize("word", RESERVED.split())
def test_reserved_word_is_no_name(word):
    assert "reserved" in str(refusal(f"variable x\n{word} = 1\nx >= 1"))


def test_place_counts_characters_from_one():
    error = refusal("variable θ\n\n\tminimize θ + ?")
    assert (error.line, error.column) == (3, 15)


@pytest.mark.parametrize("text", ["", "a = 1", "1; 2", "label: 1", "(1, 2) in soc", "i <= 1 for i in 1:2"])
def test_only_an_expression_parses_as_one(text):
    with pytest.raises(cvxc.CvxError, match=r"expected (one|an) expression"):
        parse_expression(text_source(text))
