"""The user's functions, in both forms, against the built-in function that each one spells."""

import numpy as np
import pytest
from support import assert_optimum, assert_same_program, optimum

import cvxc

DATA = {"y": np.random.RandomState(0).randn(4) * 2}
FUNCTIONS = """
scale = 2
function squared_hinge(z) = max(0, 1 - z).^2
function scaled(z) = scale*z
function gap(a, b) = a - scaled(b)
function ramp(v) = sum(i*abs(v[i]) for i in 1:rows(v))
function one() = 1
function loss(r, d)
    variable a, b
    minimize a^2 + 2*d*abs(b)
    subject to a + b == r
end
function deadzone(x, d)
    variable u(rows(x))
    left = x - u
    minimize sum_squares(left)
    subject to -d <= u <= d
end
function root(r)
    variable x
    maximize x
    x^2 <= r
end
function greatest(v)
    variable t1
    minimize t1
    v[i] <= t1 for i in 1:rows(v)
end
function twice_greatest(v)
    variable s
    minimize 2*s
    greatest(v) <= s
end
function top_eigenvalue(M)
    variable E(rows(M), rows(M)) psd
    variable t
    minimize t
    t*eye(rows(M)) == M + E
end
function both_signs(v)
    variable Z(2, rows(v), 1) nonneg
    minimize sum(sum(Z[k]) for k in 1:2)
    Z[1] - Z[2] == v
end
variable x(4)
minimize sum_squares(x - y)"""
PAIRS = {
    " + sum(squared_hinge(x))": " + sum(pos(1 - x).^2)",
    " + norm1(gap(b=x, a=y)) + one()": " + norm1(y - 2*x) + 1",
    " + sum(abs(scaled(x[scale])) for scale in 1:4)": " + 2*norm1(x)",
    " + sum(ramp(x[i:i+1]) for i in 1:3)": " + norm1([1; 3; 3; 2].*x)",
    " + loss(x[1], 1) + loss(x[2], 0.5)": " + huber(x[1]) + huber(x[2], 0.5)",
    " + sum(loss(x[i], i/4) for i in 1:4)": " + sum(huber(x[i], i/4) for i in 1:4)",
    " + sum(loss(x[1], 1) for i in 1:3) + loss(3, 1)": " + 3*huber(x[1]) + 5",
    " + deadzone(x, 0.5)": " + sum_squares(pos(abs(x) - 0.5))",
    " + sum(deadzone(x[1:i], 0.5) for i in 1:2)": " + [2, 1]*pos(abs(x[1:2]) - 0.5).^2",
    " + sum(deadzone(x[[i; j]], 0.5) for i in 1:4, j in i+1:4)": " + 3*sum_squares(pos(abs(x) - 0.5))",
    " - root(x[1]) - root(x[2] + 1)": " - sqrt(x[1]) - sqrt(x[2] + 1)",
    " + exp(greatest(x)) + norm1(x)": " + exp(max(x)) + norm1(x)",
    " + sum(greatest(x[i:i+1]) for i in 1:3)": " + sum(max(x[1:3], x[2:4]))",
    " + twice_greatest(x)": " + 2*max(x)",
    " + sum(top_eigenvalue([x[i], 1; 1, x[4]]) for i in 1:3)": " + sum(lambda_max([x[i], 1; 1, x[4]]) for i in 1:3)",
    " + both_signs(x)": " + norm1(x)",
    " + sum(both_signs(x[i:i+1]) for i in [1; 3])": " + norm1(x)",
    "\nloss(x[i], 1) <= 0.25 for i in 1:4": "\nabs(x) <= 0.5",
    "\nroot(x[3]) >= 2": "\nx[3] >= 4",
}


@pytest.mark.parametrize("call", PAIRS)
def test_same_optimum_as_the_built_in(call):
    assert_optimum(FUNCTIONS + call, DATA, optimum(FUNCTIONS + PAIRS[call], DATA))
    assert_same_program(FUNCTIONS + call, DATA)


def test_formula_works_on_data_and_in_outputs():
    solution = cvxc.solve(FUNCTIONS + "\noutput h = squared_hinge(x)", DATA)
    np.testing.assert_allclose(solution["h"], (1 - DATA["y"]).clip(0) ** 2, atol=1e-6)


def test_own_variables_are_not_reported():
    with pytest.raises(cvxc.CvxError, match="no variable or output `u`"):
        cvxc.solve(FUNCTIONS + " + deadzone(x, 1)", DATA)["u"]


def test_small_problem_is_never_evaluated():
    solution = cvxc.solve(FUNCTIONS + "\nloss(x[1], 1) <= 100\nd = deadzone(x, 1)", DATA)
    for text in ("loss(x[1], 1)", "d"):
        with pytest.raises(cvxc.CvxError, match="defined by a problem"):
            solution.evaluate(text)
