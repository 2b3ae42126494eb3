"""Quasiconvex programs, against closed forms, linear programs and CVXPY's `qcp=True`."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import linalg, optimize
from support import optimum, refusal

import cvxc

DECAY = "variable P(2, 2) symmetric; variable a; maximize a; P >> eye(2); A'*P + P*A + 2*a*P << 0"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("verb", ["minimize", "maximize"])
def test_linear_fraction(seed, verb):
    rng = np.random.default_rng(seed)
    G, c, e = rng.uniform(0.1, 1, (6, 4)), rng.normal(size=4), rng.uniform(0, 1, 4)
    side = 1 if verb == "minimize" else -1
    # Charnes and Cooper's linear program is in x and 1, both divided by the denominator.
    lp = optimize.linprog(side * np.r_[c, 0.3], np.c_[G, -np.ones(6)], np.zeros(6), [np.r_[e, 2]], [1])
    source = f"variable x(4) nonneg; {verb} (c'*x + 0.3)/(e'*x + 2); G*x <= 1"
    assert optimum(source, {"G": G, "c": c, "e": e}) == approx(side * lp.fun, rel=2e-6)


@pytest.mark.parametrize(
    ("text", "peer"),
    [
        ("maximize sqrt(x[1])/exp(x[2])", lambda x: cp.Maximize(cp.sqrt(x[0]) / cp.exp(x[1]))),
        ("minimize (sum_squares(x) + 1)/sqrt(x[1])", lambda x: cp.Minimize((cp.sum_squares(x) + 1) / cp.sqrt(x[0]))),
        (
            "minimize max((x[1] + 1)/(x[2] + 2), 3/(x[1] + x[2] + 1))",
            lambda x: cp.Minimize(cp.maximum((x[0] + 1) / (x[1] + 2), 3 / (x[0] + x[1] + 1))),
        ),
        ("maximize exp(x[1]/(norm2(x) + 1))", lambda x: cp.Maximize(cp.exp(x[0] / (cp.norm(x) + 1)))),
    ],
)
def test_the_optimum_is_cvxpys(text, peer):
    x = cp.Variable(2, nonneg=True)
    # With Clarabel, the bisection of CVXPY 1.10 ends at infeasible points.
    expected = cp.Problem(peer(x), [x[0] <= 2 * x[1], cp.sum(x) <= 3]).solve(qcp=True, solver=cp.SCS)
    assert optimum(f"variable x(2) nonneg; {text}; x[1] <= 2*x[2]; sum(x) <= 3") == approx(expected, rel=1e-4)


def test_tangency_portfolio():
    root = np.random.default_rng(1).normal(size=(8, 4))
    S, mu = root.T @ root / 100, np.array([0.05, 0.08, 0.06, 0.1])
    direction = np.linalg.solve(S, mu - 0.02)
    source = "variable w(4); maximize (mu'*w - 0.02)/sqrt(w'*S*w); sum(w) == 1"
    solution = cvxc.solve(source, {"S": S, "mu": mu})
    assert (solution.status, solution.objective) == ("optimal", approx(np.sqrt((mu - 0.02) @ direction)))
    assert solution["w"] == approx(direction / direction.sum(), abs=1e-3)


def test_generalised_eigenvalue_as_a_ratio_and_as_a_product():
    A = np.random.default_rng(0).uniform(0.1, 2, (5, 5))
    perron = approx(max(abs(linalg.eigvals(A))), rel=2e-6)
    assert optimum("variable v(5) nonneg; minimize max((A*v)./v); sum(v) == 1", {"A": A}) == perron
    assert optimum("variable v(5) nonneg; variable t; minimize t; A*v <= t*v; sum(v) == 1", {"A": A}) == perron


@pytest.mark.parametrize("A", [[[0, 1], [-2, -3]], [[-1, 4], [-4, -1]], [[0, 1], [2, -1]], [[-0.1, 0], [5, -3]]])
def test_decay_rate_is_the_spectral_abscissa(A):
    assert optimum(DECAY, {"A": A}) == approx(-max(np.linalg.eigvals(A).real), rel=1e-4)


def test_a_huge_matrix_does_not_buy_a_tolerance():
    # Along the stable mode P may grow for nothing, and a millionth of it would then hide the unstable one.
    source = "variable P(2, 2) symmetric; variable t; maximize t; P >> eye(2); A'*P + P*A + 2*P << -t*eye(2); t <= 1"
    assert cvxc.solve(source, {"A": [[0, 1], [2, -1]]}).objective < -3.99


def test_a_level_that_is_nearly_reached_far_out_is_proved_infeasible():
    source = "variable P(2, 2) symmetric; P >> eye(2); A'*P + P*A + 2.02*P << 0"
    assert cvxc.solve(source, {"A": [[0, 1], [-2, -3]]}).status == "infeasible"


def test_a_denominator_is_shown_positive_by_a_solve():
    source = "variable x(2); minimize (x[1] + 3)/(x[1] - x[2]); x[1] <= 4; 0 <= x[2] <= 1; x[1] >= 2*x[2] + {}"
    assert optimum(source.format(1)) == approx(7 / 4)
    assert "it can be" not in str(error := refusal(source.format(-1)))
    assert "`x[1] - x[2]` can be -1" in str(error)


def test_a_ratio_against_a_constant_is_one_convex_program():
    problem = cvxc.compile("variable x(2) nonneg; maximize x[1]; (x[1] + 1)/(x[2] + 1) <= 2; x[2] <= 3")
    assert optimum(problem.reduction()) == approx(7)


def test_no_optimum():
    head = "variable x(2) nonneg; maximize x[1]/(x[2] + 1); "
    assert cvxc.solve(head + "sum(x) <= -1").status == "infeasible"
    assert cvxc.solve(head + "x[2] <= 1").status == "unbounded"


def test_new_data_a_sweep_and_a_pickle():
    # The best of x/(x² + a²) is 1/2a, at a.
    problem = cvxc.compile("parameter a = 1; variable x nonneg; maximize x/(x^2 + a^2)")
    assert problem.with_data({"a": 4}).solve(start=problem.solve()).objective == approx(1 / 8)
    assert pickle.loads(pickle.dumps(problem.solve()))["x"] == approx(1, abs=2e-3)
    assert [one.objective for one in problem.sweep({"a": [0.5, 2, 100]}).solutions] == approx([1, 0.25, 0.005])


def test_there_is_no_one_cone_program():
    problem = cvxc.compile(DECAY, {"A": [[0, 1], [-2, -3]]})
    assert cvxc.solve(problem.reduction(), {"A": [[0, 1], [-2, -3]]}).status == "optimal"
    with pytest.raises(cvxc.CvxError, match="quasiconvex"):
        problem.standard_form()


@pytest.mark.parametrize(("objective", "value"), [("maximize x", 4), ("minimize y", 1.5), ("minimize x", 3)])
def test_the_objective_may_be_a_variable_of_a_bounded_ratio(objective, value):
    assert optimum(f"variable x, y; {objective}; x/y <= 2; 3 <= x <= 10; 1 <= y <= 2") == approx(value)


@pytest.mark.parametrize("rest", ["y == 0", "0 <= y <= 2", "y >= 0; norm([x; y]) <= 5"])
def test_zero_over_zero_is_no_optimum(rest):
    solution = cvxc.solve(f"variable x, y; minimize x + y; x/y >= 2; x <= 10; {rest}")
    assert solution.status == "inaccurate"
    assert "denominator on line 1 is zero" in solution.explanation


SHARPE = "variable w(2); maximize ([0.08, 0.04]*w - rate)/sqrt(w'*diag([0.04; 0.01])*w); sum(w) == 1"


@pytest.mark.parametrize(
    "model",
    [
        f"rate = 0.06; {SHARPE}",  # No tangency portfolio exists above the return of least variance, which is 0.048.
        "variable x nonneg; maximize x/norm([x; 1])",
        "variable x nonneg, y nonneg; minimize (x + y + 1)/sqrt(x*y)",
    ],
)
def test_a_limit_that_a_ratio_only_approaches_is_no_optimum(model):
    solution = cvxc.solve(model)
    assert solution.status == "inaccurate"
    assert "not attained" in solution.explanation


@pytest.mark.parametrize("rate", [0, 0.04, 0.047])
def test_a_distant_tangency_portfolio_is_an_optimum(rate):
    assert optimum(f"rate = {rate}; {SHARPE}") == approx(np.hypot((0.08 - rate) / 0.2, (0.04 - rate) / 0.1), rel=1e-5)


@pytest.mark.parametrize(
    ("model", "status", "value"),
    [
        ("variable x(2); minimize x[1]/x[2]; x[2] >= 0; x[1] >= 1", "inaccurate", None),
        ("variable x; maximize 1e4 + x/norm([x; 1])", "inaccurate", None),
        ("variable x, y; minimize exp(x/y); 1 <= y <= 2; x <= 1", "inaccurate", None),
        ("variable x(2); maximize x[1]/(x[1] + x[2] + 1); 0 <= x <= 1e6", "optimal", 1e6 / (1e6 + 1)),
        ("variable x nonneg; maximize x/norm([x; 1]); x <= 1e12", "optimal", 1),
        ("variable x, y; minimize x/y; y >= 1; 0 <= x <= 1", "optimal", 0),
        ("variable x(3) nonneg; maximize (x[1] + 2*x[2])/norm2(x)", "optimal", np.sqrt(5)),
        ("variable x, y; maximize x/y; 0 <= y <= 1; 0 <= x <= 1", "unbounded", np.inf),
        ("variable x, y; maximize 5 - 2*(x/y); 1 <= y <= 2; x >= 1; x <= 0", "infeasible", -np.inf),
    ],
)
def test_the_verdict_on_one_ratio(model, status, value):
    solution = cvxc.solve(model)
    assert solution.status == status
    assert "not attained" in solution.explanation if value is None else solution.objective == approx(value)


def test_duals_pass_through_the_function_around_a_ratio():
    # The optimum is 5 − 2·low/high.
    solution = cvxc.solve("variable x, y; maximize 5 - 2*(x/y); high: 1 <= y <= 2; low: x >= 1")
    assert (solution.objective, solution.dual("high"), solution.dual("low")) == approx((4, 0.5, 1))


@pytest.mark.parametrize(("link", "count"), [("max({0}, {0})", 40), ("{0} + 0", 1500)])
def test_definitions_over_a_ratio_are_walked_once(link, count):
    links = "".join(f"a{k + 1} = {link.format(f'a{k}')}\n" for k in range(count))
    assert optimum(f"variable x, y\na0 = x/y\n{links}minimize a{count}; x >= 1; 1 <= y <= 2") == approx(0.5)


@pytest.mark.parametrize("region", ["norm2(x) <= r", "-r/2 <= x <= r/2", "x >= 0; sum(x) == r"])
@pytest.mark.parametrize("seed", range(3))
def test_many_denominators_are_shown_positive_at_once_exactly_when_they_are(region, seed):
    B = np.random.default_rng(seed).normal(size=(300, 4))
    steepest = {"n": np.linalg.norm(B, axis=1), "-": np.abs(B).sum(axis=1) / 2, "x": -B.min(axis=1)}[region[0]].max()
    source = f"variable x(4); minimize max((B*x + 2)./(B*x + 1)); {region}"
    assert not cvxc.compile(source, {"B": B, "r": 0.99 / steepest})._compiled.checked.problem_class.needs_proof
    assert "always positive" in str(refusal(source, {"B": B, "r": 1.01 / steepest}))
