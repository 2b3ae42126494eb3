"""Results on a screen: in a notebook, and in a terminal."""

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import cvxc
from cvxc.report.html import problem_html
from cvxc.report.text import print_solution

LABEL = "<img src=x>\x1b[2J"
SOURCE = """# <script>
variable theta(cols(X)), b
minimize sum_squares(X*theta - 1) + (b - 3)^2
output T = table(kind=kinds, v=1:2)
output long = 1:1000
output Z = X
"""


@pytest.fixture(scope="module")
def problem():
    return cvxc.compile(SOURCE, {"X": pd.DataFrame({LABEL: [1, 0], "bmi": [0, 1]}), "kinds": [LABEL, "a"], "<i>": 1})


def test_users_text_is_escaped(problem):
    for html, word in ((problem.solve()._repr_html_(), "<img src=x>"), (problem_html(problem._compiled), "<script>")):
        page = BeautifulSoup(html, "html.parser")
        assert word in page.text
        assert "theta" in page.text
        assert not page.find(["img", "script", "i"])
        assert "\x1b" not in html
        assert len(html) < 5000


def test_without_a_point():
    assert "unbounded" in cvxc.solve("variable x; minimize x")._repr_html_()


def test_terminal(problem, capsys):
    print_solution(problem.solve()._result)
    out = capsys.readouterr().out
    assert "\x1b" not in out
    assert out.index("theta (2)") < out.index("b = 3") < out.index("T (2×2)")
    assert all(line == line.rstrip() for line in out.splitlines())
