"""A verdict is true of the data as given, whatever the basis, the origin, the loose bounds and the spelling."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import restated
import scipy.sparse as sp
from scipy.optimize import nnls

import cvxc
from cvxc.linalg.extended import accurate_product

pytestmark = pytest.mark.filterwarnings("ignore:Rounding may change")
GRID = itertools.product(restated.KINDS, restated.VERDICTS, restated.RESTATEMENTS)


@pytest.mark.parametrize("case", [case for case in GRID if restated.applies(*case)], ids="-".join)
def test_a_planted_verdict_survives_each_restatement(case):
    # In a mixed basis, the edge of a tower of cones is often too sharp to find a direction on.
    may_give_up = case[0] == "power" and case[2] == "basis"
    assert restated.outcome(restated.problem_of(*case, 0)) in ("right", "given up" if may_give_up else "right")


LIKELIHOODS = [
    "minimize sum(logistic(-(2*y - 1).*z))",
    "minimize sum(log(1 + exp(z)) - y.*z)",
    "maximize y'*z - sum(log1p(exp(z)))",
    "p = 1/(1 + exp(-z)); maximize sum(y.*log(p) + (1 - y).*log(1 - p))",
    "minimize sum(log_sum_exp([0*z, z], dim=2)) - y'*z",
    "minimize sum(exp(-z) + (1 - y).*z)",
]


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_separation_is_found_and_named_in_every_spelling(likelihood, plain):
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=40), np.arange(40) < 4
    y = np.maximum(group, rng.random(40) < 0.5)
    source = f"variable a, b, c; z = a + b*x + c*group; {likelihood}"
    solution = cvxc.solve(source, {"x": x, "group": group, "y": y}, plain=plain)
    assert solution.status == "inaccurate" and "keeps improving as `c` grows." in solution.explanation
    y[0] = 0
    assert cvxc.solve(source, {"x": x, "group": group, "y": y}, plain=plain).status == "optimal"


@pytest.mark.parametrize("loss", ["sum_squares(r)", "norm1(r)", "norm_inf(r)", "norm2(r)", "sum(huber(r, 0.1))"])
def test_a_trend_in_unix_time_is_that_in_centred_time_with_a_warning(loss):
    t, source = 64.0 * np.arange(60), f"r = poly_features(t, 2)*theta - y; minimize {loss}"
    y = (t / 1000 - 2) ** 2 + np.random.default_rng(0).normal(size=60) / 5
    with pytest.warns(UserWarning, match=r"`theta\[.*nearly dependent: centre"):
        raw = cvxc.solve(source, {"t": t + 1.7e9, "y": y})
    assert (raw.status, raw.objective) == ("optimal", pytest.approx(cvxc.solve(source, {"t": t, "y": y}).objective))


def test_where_rounding_swamps_the_answer_the_status_says_so():
    data = {"t": 1.7e9 + 60 * np.arange(60), "y": np.random.default_rng(0).normal(size=60)}
    solution = cvxc.solve("minimize sum_squares(poly_features(t, 3)*theta - y)", data)
    assert solution.status == "inaccurate" and "nearly dependent" in solution.explanation


def test_columns_that_are_exactly_dependent_are_no_fault():
    rng = np.random.default_rng(0)
    X, y = np.c_[np.ones(50), np.eye(3)[rng.integers(3, size=50)], np.arange(50)], rng.normal(size=50)
    solution = cvxc.solve("minimize sum_squares(X*theta - y)", {"X": X + 1.7e9 * np.eye(5)[4], "y": y})
    assert solution.objective == pytest.approx(np.linalg.lstsq(X[:, 1:], y)[1].item())


@pytest.mark.parametrize(("low", "high", "degree"), [(6, 8, 3), (36, 40, 4), (0, 10_000, 3), (2000, 2020, 2)])
def test_designs_in_raw_units_have_the_weights_of_those_on_the_unit_interval(low, high, degree):
    source = "X = poly_features(linspace(a, b, 11), k); variable w(11) nonneg; sum(w) == 1; M = X'*diag(w)*X\n"
    raw, unit = (
        cvxc.solve(source + "maximize log_det(M)", {"a": a, "b": b, "k": degree}) for a, b in ((low, high), (-1, 1))
    )
    assert raw.objective == pytest.approx(unit.objective + degree * (degree + 1) * np.log((high - low) / 2), abs=1e-5)
    assert raw["w"] == pytest.approx(unit["w"], abs=1e-3)


def test_an_e_optimal_design_in_raw_units_beats_the_uniform_one_and_has_its_value():
    X = np.linspace(2000, 2020, 11)[:, None] ** np.arange(3)
    solution = cvxc.solve("variable w(11) nonneg; sum(w) == 1; maximize lambda_min(X'*diag(w)*X)", {"X": X})

    def least(w):
        return np.linalg.norm(np.linalg.inv(np.linalg.qr(np.sqrt(w)[:, None] * X, "r")), 2) ** -2

    assert least(np.full(11, 1 / 11)) < solution.objective == pytest.approx(least(solution["w"]), rel=1e-5)


def test_roots_and_clipping_keep_small_variances():
    units = np.array([1e7, 1, 1e-7])
    P = np.array([[1, 0.5, 0.3], [0.5, 1, 0.4], [0.3, 0.4, 1]]) * units * units[:, None]
    root = cvxc.solve("variable x; minimize x^2; output R = sqrtm(P)", {"P": P})["R"]
    np.testing.assert_allclose(root @ root, P, rtol=1e-10)


@pytest.mark.parametrize("order", [2, 3])
def test_least_squares_under_constraints_on_differences(order):
    t = np.linspace(0, 1, 3000)
    y = np.sin(6 * t) + np.sin(np.arange(3000)) / 10
    solution = cvxc.solve(f"variable x(3000); minimize sum_squares(x - y); diff(x, {order}) >= 0", {"y": y})
    splines = np.maximum(t[:, None] - t[::10], 0) ** (order - 1)  # These knots give nearly the same fit.
    powers = t[:, None] ** np.arange(order)
    coarse = nnls(np.c_[powers, -powers, splines], y, maxiter=10**5)[1] ** 2
    assert solution.status == "optimal" and coarse * (1 - 1e-3) < solution.objective <= coarse * (1 + 1e-9)


def test_totals_that_differ_in_the_tenth_digit_are_no_contradiction():
    source = "variable P(2, 2) nonneg; minimize trace(P); sum(P, dim=2) == [0.5; 0.5]; sum(P, dim=1) == [0.5, b]"
    assert cvxc.solve(source, {"b": 0.5 + 1e-10}).status != "infeasible"
    assert cvxc.solve(source, {"b": 0.5 + 1e-5}).status == "infeasible"


@pytest.mark.parametrize("stored", [np.array, sp.csr_array])
def test_accurate_products_agree_with_fractions(stored):
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(6, 9)) * 10.0 ** rng.integers(-8, 8, 9), rng.normal(size=9)
    b = -A @ x
    exact = [
        float(sum(Fraction(a) * Fraction(v) for a, v in zip([*row, 1], [*x, c], strict=True)))
        for row, c in zip(A, b, strict=True)
    ]
    assert accurate_product(stored(A), x, b) == pytest.approx(exact, rel=1e-8, abs=0)
