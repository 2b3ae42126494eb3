"""Derivatives of the solution, against closed forms and differences of tight solves. Each atom has its own test too."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from shipped import PROBLEMS
from support import finite_difference

import cvxc

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 6))
FIT = {"X": X, "y": X[:, :2].sum(axis=1) + RNG.normal(size=40)}
RISK = {"S": np.cov(X.T), "mu": RNG.uniform(0, 0.5, 6)}
WAVES = {"A": X[:5, :3] + 1j * X[5:10, :3], "y": FIT["y"][:5], "p": 0.5}
LASSO = "variable b(6); minimize sum_squares(X*b - y)/2 + p*norm1(b)"
RIDGE = "variable b(6); minimize sum_squares(X*b - y) + p*sum_squares(b)"
LOSS = "sum(logistic(-sign(y).*(X*b)))"
LEVEL = f"variable b(6); minimize norm1(b); fits: {LOSS} <= p"
MARKOWITZ = "variable w(6) nonneg; maximize mu'*w - p*w'*S*w; budget: sum(w) == 1"
PRECISION = "variable T(6, 6) symmetric; minimize trace(S*T) - log_det(T) + p*sum(abs(T))"
BOX = "variable h positive, w positive, d positive; maximize h*w*d; 2*h*(w + d) <= p; h/w >= r[1]; d/w <= r[2]"
COMPLEX = "variable z(3) complex; minimize sum_squares(A*z - y) + p*norm1(z)"

# Each has a model, its data, an expression, and the parameters in which that is differentiated.
CASES = {
    "lasso": (LASSO, FIT | {"p": 8}, "sum_squares(b) + p", "p y X"),
    "vertex": ("variable b(6); minimize norm1(X*b - y)", FIT, "b[1]", "y X"),
    "quantile": ("variable b(6); minimize sum(pinball(X*b - y, p)) + b'*b", FIT | {"p": 0.3}, "b", "p"),
    "threshold": ("variable b(6); minimize sum(huber(X*b - y, p))", FIT | {"p": 0.7}, "b", "p"),
    "budget": ("variable b(6); minimize sum_squares(X*b - y); norm1(b) <= p", FIT | {"p": 1}, "b", "p"),
    "level": (LEVEL, FIT | {"p": 20}, "b[1]", "p X"),
    "price of a level": (LEVEL, FIT | {"p": 20}, "dual(fits)", "p"),
    "epigraph": ("variable b(6), t(40); minimize sum(t) + b'*b; t >= exp(X*b - y)", FIT, "t[3] + b[1]", "X y"),
    "portfolio": (MARKOWITZ, RISK | {"p": 1}, "w'*S*w", "p mu S"),
    "price": (MARKOWITZ, RISK | {"p": 1}, "dual(budget)", "mu"),
    "risk limit": ("variable w(6); maximize mu'*w; w'*S*w <= p; sum(w) == 1", RISK | {"p": 0.4}, "w[2]", "p S"),
    "precision": (PRECISION, RISK | {"p": 0.03}, "T[1, 1]", "p S"),
    "geometric": (BOX, {"p": 100, "r": np.array([0.5, 1.5])}, "h + w*d", "p r"),
    "complex": (COMPLEX, WAVES, "z", "p"),
    "modulus": (COMPLEX, WAVES, "abs(z[1])", "y"),
    "monotone": ("variable b(6); minimize log(sum_squares(X*b - y)); c: sum(b) <= p", FIT | {"p": 1}, "dual(c)", "p"),
    "function of data": ("variable b(6); minimize sum_squares(X*b - standardize(y))", FIT, "b[1]", "y"),
    "loop": (
        "variable x(4); minimize sum(a[i]*(x[i] - a[i])^2 for i in 1:4); x[i] <= x[i + 1] for i in 1:3",
        {"a": np.array([1, 3, 2, 5])},
        "x[2]",
        "a",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_differences(name):
    source, data, e, parameters = CASES[name]
    solution, rng = cvxc.solve(source, data), np.random.default_rng(1)
    for p in parameters.split():
        way = rng.normal(size=np.shape(data[p]))
        way = way + way.T if p == "S" else way
        found = solution.derivative(e, p) * way
        step = 1e-3 if name in ("complex", "modulus", "monotone") else 1e-5  # These solves are less accurate.
        expected = finite_difference(source, data, e, {p: way}, step)
        assert (found.sum() if way.ndim else found) == pytest.approx(expected, rel=1e-3, abs=1e-6), p


@pytest.mark.parametrize(("rows", "response"), [(1, 1), (1e6, 1e-3), (1e-4, 1e5)])
def test_ridge_in_any_units(rows, response):
    A, y, p = rows * X, response * FIT["y"], 2 * rows**2
    solution, inverse = cvxc.solve(RIDGE, {"X": A, "y": y, "p": p}), np.linalg.inv(A.T @ A + p * np.eye(6))
    np.testing.assert_allclose(solution.derivative("b", "p"), -inverse @ inverse @ A.T @ y, rtol=1e-7)
    np.testing.assert_allclose(solution.derivative("b[2]", "y"), (inverse @ A.T)[1], rtol=1e-7)


def test_the_result_has_the_names_of_the_parameter():
    source = "variable x(length(a)); minimize sum_squares(x - a); sum(x) == 1; output d = derivative(x[1], a)"
    found = cvxc.solve(source, {"a": pd.Series([1.0, 2.0], ["tea", "milk"])}).to_pandas("d")
    assert found.to_dict() == pytest.approx({"tea": 0.5, "milk": -0.5})


def test_some_entries_and_later_data():
    solution = cvxc.solve(RIDGE, FIT | {"p": 2})
    whole = solution.derivative("v'*b", "y", {"v": np.ones(6)})
    assert solution.derivative("sum(b)", "y[2:3]") == pytest.approx(whole[1:3])
    assert solution.derivative("b", "y[4]").sum() == pytest.approx(whole[3])


def test_in_sweeps_and_pickles():
    problem = cvxc.compile(f"{LASSO}; output d = derivative(b, p)", FIT | {"p": 8})
    direct = problem.solve()
    swept = problem.sweep({"p": [20, 8]}).solutions[1]
    for one in (swept, pickle.loads(pickle.dumps(direct))):
        assert one["d"] == pytest.approx(direct["d"])
        assert one.derivative("b[1]", "y") == pytest.approx(direct.derivative("b[1]", "y"))


def test_a_saved_fit_keeps_the_derivative_and_predicts(tmp_path):
    source = f"parameter new; {RIDGE}; output d = derivative(b, p); output guess = new*b"
    solution = cvxc.solve(source, FIT | {"p": 2})
    solution.save(tmp_path / "fit.npz")
    saved = cvxc.load(tmp_path / "fit.npz")
    assert saved["d"] == pytest.approx(solution["d"])
    assert saved.predict({"new": X[:2]})["guess"] == pytest.approx(X[:2] @ solution["b"])


SHARED = "variable x(2) nonneg; minimize sum(x); sum(x) >= p"


@pytest.mark.parametrize(
    ("source", "e", "cause"),
    [
        (SHARED, "x[1]", "not unique"),
        ("variable x; maximize x; a: x <= p; x <= p", "dual(a)", "not unique"),
        ("variable x nonneg; minimize (x - p + 1)^2", "x", "active set changes"),
        ("variable x; minimize (x - 1)^2/2 + p*abs(x)", "x", "active set changes"),
        ("variable x; maximize x; x <= p; x <= 1", "x", "active set changes"),
        ("variable x(2); minimize sum_squares(x - [0.6; 0.8]); norm2(x) <= p", "x", "active set changes"),
        ("variable x(2); minimize sum_squares(x - 2); x[1] == x[2]; 2*x[1] <= p; sum(x) <= 1", "x[1]", "set changes"),
        ("variable x; minimize (x - p)^2", "abs(x - 1)", "kink"),
        ("variable x integer; maximize x; x <= p", "x", "without whole numbers"),
        ("variable x; x <= p; x >= 2", "x", "infeasible"),
    ],
)
def test_no_number_where_there_is_none(source, e, cause):
    with pytest.raises(cvxc.CvxError, match=cause):
        cvxc.solve(source, {"p": 1}).derivative(e, "p")


def test_a_smooth_minimum_is_no_kink():
    solution = cvxc.solve("variable x; minimize (x - p + 1)^2", {"p": 1})
    assert solution.derivative("x^2 + (p - 1)^2", "p") == pytest.approx(0, abs=1e-8)
    for kinked in ("abs(p - 1)", "x > 0"):
        with pytest.raises(cvxc.CvxError, match="kink or a jump"):
            solution.derivative(kinked, "p")


def test_ties_and_freedom_that_do_not_matter():
    assert cvxc.solve(SHARED, {"p": 1}).derivative("sum(x)", "p") == pytest.approx(1)
    twice = cvxc.solve("variable x, z; maximize x + z; x <= 1; x <= 1; z <= 3*p", {"p": 1})
    assert twice.derivative("x + z", "p") == pytest.approx(3)


@pytest.mark.parametrize("name", ["derivative", "slack", "dual_range"])
def test_a_function_of_the_same_name_is_the_users(name):
    source = f"function {name}(v) = 2*v; variable x(3); minimize sum((x[i] - {name}(i))^2 for i in 1:3)"
    assert cvxc.solve(source)["x"] == pytest.approx([2, 4, 6])


def test_additive_model_tuned_by_gradient():
    problem = cvxc.compile(PROBLEMS / "additive_model.cvx")
    start = problem.solve()
    B = [start.evaluate(f"B{at}") for at in (1, 2, 3)]
    Z, y, D = np.column_stack([*B, np.ones(442)]), start.evaluate("y"), np.diff(np.eye(11), 2, axis=0)[:, 1:]

    def held_out(rho):
        penalty = np.pad(np.kron(np.diag(np.exp(rho)), D.T @ D), (0, 1))
        c = np.linalg.solve(Z[:300].T @ Z[:300] + penalty, Z[:300].T @ y[:300])
        return np.mean((Z[300:] @ c - y[300:]) ** 2)

    assert start["held_out"] == pytest.approx(held_out(np.zeros(3)))
    slopes = [(held_out(step) - held_out(-step)) / 2e-4 for step in 1e-4 * np.eye(3)]
    assert start["gradient"] == pytest.approx(slopes, rel=1e-5)

    def by_cvxc(rho):
        solution = problem.with_data({"rho": rho}).solve()
        return solution["held_out"], solution["gradient"]

    options = {"x0": np.zeros(3), "bounds": [(-5, 10)] * 3}
    tuned = scipy.optimize.minimize(by_cvxc, jac=True, **options)
    assert tuned.fun == pytest.approx(scipy.optimize.minimize(held_out, **options).fun, rel=1e-5)


OBJECTIVES = ["c'*x", "c'*x + norm1(x - a)", "norm_inf(x - a) + c'*x/10", "sum(pos(A*x - b)) + sum_squares(x - a)"]
SETS = ["A*x <= b; -3 <= x <= 3", "norm1(x) <= b[1] + 1", "0 <= x <= b[1] + 1; x[1] == x[2]", "norm2(x) <= b[1] + 1"]


@pytest.mark.parametrize("seed", range(64))
def test_a_number_is_given_only_where_it_is_right(seed):
    """Small whole numbers make ties and degenerate vertices common. Other data has none, so nothing is refused."""
    rng, is_whole = np.random.default_rng(seed), seed >= 16
    data = {name: rng.normal(size=size) for name, size in {"A": (5, 4), "b": 5, "c": 4, "a": 4}.items()}
    data = {name: np.round(one) if is_whole else one for name, one in data.items()}
    data["b"] = np.abs(data["b"]) + 1
    source = f"parameter A, b, c, a; variable x(4); minimize {OBJECTIVES[seed % 4]}; {SETS[seed // 4 % 4]}"
    p = rng.choice(["b", "c", "a"])
    way = rng.normal(size=len(data[p]))
    try:
        found = cvxc.solve(source, data).derivative("x[1] + 2*x[3]", p) @ way
    except cvxc.CvxError:
        assert is_whole
    else:
        assert found == pytest.approx(finite_difference(source, data, "x[1] + 2*x[3]", {p: way}, 1e-4), 1e-2, 1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_on_a_face_of_the_hermitian_cone(seed):
    """The real form of the matrix has each eigenvalue twice, so most equations of its face are redundant."""
    rng, n = np.random.default_rng(seed), 2 + seed % 3
    H = rng.normal(size=(n, n)) + 1j * rng.normal(size=(n, n))
    data = {"H": H + H.conj().T, "p": rng.uniform(0.1, 0.4)}
    part = "real(R[1, 1])" if seed % 2 else "imag(R[2, 1])"
    source = f"variable R({n}, {n}) hermitian psd; minimize trace(H*R); trace(R) == 1; {part} == p"
    solution = cvxc.solve(source, data)
    assert solution.derivative(part, "p") == pytest.approx(1)
    expected = finite_difference(source, data, "R", {"p": 1}, 1e-3)
    assert solution.derivative("R", "p") == pytest.approx(expected, rel=1e-2, abs=1e-2)


@pytest.mark.parametrize("size", [3, 150])
def test_in_the_numbers_of_a_table_with_text(size):
    names, a = [f"n{at}" for at in range(size)], np.arange(size) + 0.5
    table = pd.DataFrame({"name": names, "a": a, "w": np.full(size, 2.0)})
    source = (
        'variable x(rows(D)); minimize sum_squares(x - D[:, "w"].*D[:, "a"]); output d = derivative(x\'*x, D[:, "a"])'
    )
    solution = cvxc.solve(source, {"D": table})
    assert solution.to_pandas("d").to_numpy() == pytest.approx(8 * a)
    assert solution.derivative("sum(x)", 'D["n1", "w"]') == pytest.approx(a[1])
    assert solution.derivative("sum(x)", "D") == pytest.approx(np.column_stack([table["w"], a]))
