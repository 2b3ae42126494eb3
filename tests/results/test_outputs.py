"""Outputs are worked out at the solution."""

import numpy as np
import pytest

import cvxc


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(x > 0) + (x > 1.5)", [1, 2]),
        ("(x > 0) - (x > 1.5)", [1, 0]),
        ("(x > 0)'*(x > 0)", 2),
        ("exp(x > 1.5)", [1, np.e]),
        ("-((x > 0) and not (x > 1.5))", [-1, 0]),
    ],
)
def test_a_comparison_of_variables_counts_as_a_number(expression, expected):
    solution = cvxc.solve(f"variable x(2); minimize sum_squares(x - [1; 2]); output z = {expression}")
    assert solution["z"] == pytest.approx(expected)
