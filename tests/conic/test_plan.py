"""Each structure goes to the method that suits it, and a small or shapeless program goes to Clarabel once."""

import numpy as np
import pytest

import cvxc


@pytest.mark.parametrize(
    ("objective", "shape", "method"),
    [
        ("sum_squares(r)", (2000, 10), "compressed 2,000 rows"),
        ("norm2(r)", (2000, 10), "compressed a norm"),
        ("sum(logistic(r))", (2000, 10), "Newton"),
        ("norm1(r)", (2000, 10), "rows"),
        ("sum_squares(r) + 50*norm1(t)", (50, 2000), "of 2,000"),
        ("norm1(r)", (30, 10), None),
        ("norm_inf(r) + norm2(t)", (30, 10), None),
    ],
)
def test_the_plan(objective, shape, method):
    rng = np.random.default_rng(0)
    data = {"X": rng.normal(size=shape), "y": rng.normal(size=shape[0])}
    stats = cvxc.solve(f"variable t(cols(X)); r = X*t - y; minimize {objective}", data).stats
    if method:
        assert "attempts" not in stats and method in " ".join(stats["optimiser"])
    else:
        assert (stats["optimiser"], stats["cone_programs"]) == ([], 1)


@pytest.mark.parametrize(
    "source",
    [
        "variable f(6); maximize sum(log(f)); abs(randn(9, 6, 0))*f <= 1",
        "variable x(60); minimize sum_squares(x) + sum_squares(diff(x)); cumsum(x) >= sin(1:60)",
    ],
)
def test_a_quick_program_is_one_call_to_clarabel(source):
    assert cvxc.solve(source).stats["cone_programs"] == 1
