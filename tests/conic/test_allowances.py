"""No answer passes by being huge, and no allowance hides a slope, a contradiction or a tiny coefficient."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.optimize import linprog
from support import optimum

import cvxc
from cvxc.conic.proposals import Point
from cvxc.conic.verify.certificates import farkas_certificate, is_improving_ray
from cvxc.conic.verify.optimality import verify


def program_of(source):
    return cvxc.compile(source)._compiled.program


def test_a_point_may_not_pass_by_being_huge():
    program = program_of("variable x, y; minimize (x - y - 1)^2 + 1")
    verdicts = [verify(program, Point.of(np.array([far + 1, far]), np.zeros(1)), 1e-6) for far in (0.0, 1e17)]
    assert [one.is_optimal for one in verdicts] == [True, False]


def test_opposed_multipliers_may_not_pass_by_being_huge():
    program = program_of("variable x(2); minimize sum_squares(x - [1; -1]); sum(x) <= 0; sum(x) >= 0")
    assert not verify(program, Point.of(np.zeros(2), np.array([-2, 2, -3e20, -3e20])), 1e-6).is_optimal
    program = program_of("variable x(2); x[1] >= 1; sum(x) <= 0; sum(x) >= 0")
    assert farkas_certificate(program, np.array([-1, -3e20, -3e20])) is None


def test_a_ray_may_not_owe_its_slope_to_rounding():
    program = program_of("variable y, x; minimize y; [y + x, 1 + x; 1 + x, x + 2] >> 0")
    assert not is_improving_ray(program, np.array([-1e-15, 1.0]))


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("variable x, y; minimize 1e9*norm2([x - y; 1]) - x", "unbounded"),
        ("variable x, y; minimize 1e9*(norm2([x - y; 1]) + norm2([x - y - 1; 1])) - x", "unbounded"),
        ("variable x, y; minimize norm2([x - y; 1]) + x - (1 + 1e-9)*y", "unbounded"),
        ("variable x, z, t; minimize t; t >= z - 1e-20*x; x >= 0; z >= 1", "unbounded"),
        ("variable x, y; x >= 1; y >= 0; 1e-20*x + y <= 0", "infeasible"),
        ("variable x, z; x >= 1; x <= 1e18*z; z <= 0", "infeasible"),
        ("variable x, y, w; maximize x + y; x >= y; w >= 1; y >= x + w; x <= 1e18; y <= 1e18", "infeasible"),
        ("variable x(2); minimize x[1]; sum(x) == 100000000; 2*sum(x) == 200000001", "infeasible"),
    ],
)
def test_a_small_term_is_not_lost_beside_large_ones(source, status):
    assert cvxc.solve(source).status == status


@pytest.mark.parametrize("seed", range(4))
def test_an_intercept_in_a_cox_fit_is_zero_and_named(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 2))
    data = {"X": X, "t": rng.exponential(np.exp(-X @ [0.7, -0.5])), "e": 1 * (rng.random(300) < 0.7)}
    peer = sm.PHReg(data["t"], X, data["e"]).fit()
    solution = cvxc.solve("variable theta(2), b; maximize -cox_loss(X*theta + b, t, e)", data)
    assert (solution.status, solution.objective, solution["b"]) == ("optimal", approx(peer.llf), 0)
    assert solution["theta"] == approx(peer.params, abs=1e-5)
    assert "not unique: `b` changes nothing" in solution.warnings[0]


@pytest.mark.parametrize("rows", [30, 3000])
@pytest.mark.parametrize("centre", ["mean(z)", "(ones(rows(X))/rows(X))'*z"])
def test_what_a_cancellation_leaves_of_a_coefficient_is_zero(centre, rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, 2)), 5 + rng.normal(size=rows)
    source = f"variable theta(2), b; z = X*theta + b; minimize sum_squares(z - {centre} - y)"
    solution = cvxc.solve(source, {"X": X, "y": y})
    assert (solution.objective, solution["b"]) == (approx(np.linalg.lstsq(X - X.mean(0), y)[1].item()), 0)


def test_a_difference_of_whole_numbers_is_no_residue():
    assert optimum("variable x; minimize x; 1700000000000001*x - 1700000000000000*x >= 3") == 3


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("variable x(20000); maximize sum(entr(x)); sum(x) == 1", math.log(20000)),
        ("variable x(20000); maximize sum(log(x)); sum(x) <= 3", 20000 * math.log(3 / 20000)),
        ("variable x; minimize (x - 1)^4; x^2 <= 4", 0),
        ("variable x; maximize sqrt(x); x <= 0", 0),
        ("variable X(2, 2) psd; minimize X[1, 2]; X[1, 1] <= 0; X[2, 2] <= 1", 0),
        ("X = randn(10, 2, 0); variable x(2); minimize cox_loss(X*x, 1:10, ones(10)); norm1(x) <= 0", math.lgamma(11)),
    ],
)
def test_plain_problems_are_not_given_up(source, expected):
    assert optimum(source) == approx(expected, rel=1e-6, abs=1e-12)


def test_a_budget_of_zero_on_a_square_has_an_infinite_price():
    solution = cvxc.solve("variable x, y; minimize x + y; square: x^2 <= 0; kink: abs(y) <= 0")
    assert (solution.status, solution.objective, solution.dual("square")) == ("optimal", 0, np.inf)


@pytest.mark.parametrize("relations", [("==", "=="), ("<=", ">=")])
def test_totals_that_were_rounded_to_eight_digits_are_reconciled(relations):
    rng = np.random.default_rng(0)
    s, d, C = 100 * rng.random(10), rng.random(10), rng.random((10, 10))
    d *= s.sum() / d.sum()
    peer = linprog(C.ravel(), A_eq=np.r_[np.kron(np.eye(10), np.ones(10)), np.tile(np.eye(10), 10)], b_eq=np.r_[s, d])
    source = "variable P(10, 10) nonneg; minimize dot(C, P); sum(P, dim=2) {} s; sum(P, dim=1)' {} d".format(*relations)
    assert optimum(source, {"C": C, "s": s, "d": d * (1 + 2e-8)}) == approx(peer.fun)


def test_a_long_chain_of_posynomials():
    source = """N = 400; dx = 4/(N - 1); variable V(N) positive, M(N) positive, a(N) positive, w(N) positive
    minimize w[N]; V[N] >= 1e-6; M[N] >= 1e-6; a[1] >= 1e-6; w[1] >= 1e-6
    V[i] >= V[i+1] + 120*dx for i in 1:N-1
    M[i] >= M[i+1] + dx*(V[i] + V[i+1])/2 for i in 1:N-1
    a[i+1] >= a[i] + dx*(M[i] + M[i+1])/4e4 for i in 1:N-1
    w[i+1] >= w[i] + dx*(a[i] + a[i+1])/2 for i in 1:N-1"""

    def integral(slopes):
        return 1e-6 + np.r_[0, np.cumsum(slopes[1:] + slopes[:-1]) * 2 / 399]

    assert optimum(source) == approx(integral(integral(integral(integral(np.full(400, 120)))[::-1] / 2e4))[-1])


@pytest.mark.parametrize("attribute", ["symmetric", "psd"])
@pytest.mark.parametrize("side", [4, 50])
def test_a_singular_covariance_has_no_precision_matrix(side, attribute):
    solution = cvxc.solve(f"variable X({side}, {side}) {attribute}; minimize sum(X) - log_det(X)", time_limit=60)
    assert solution.status == "inaccurate" and "not attained" in solution.explanation


def test_the_proof_of_positive_denominators_keeps_the_time_limit():
    rng = np.random.default_rng(0)
    data = {"A": rng.normal(size=(400, 20)), "B": rng.normal(size=(400, 20)), "G": rng.normal(size=(60, 20))}
    problem = cvxc.compile("variable x(20); minimize max((A*x + 1)./(B*x + 1)); G*x <= 0.01*(1:60)", data)
    solution = problem.solve(time_limit=0)
    assert solution.status == "stopped" and "denominators" in solution.explanation
    with pytest.raises(cvxc.CvxError, match="always positive"):
        problem.solve()
