"""Many solves of one model: cross-validated paths, closed control loops, a backtest and an efficient frontier."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.model_selection import KFold
from workloads import RANDOM, Data

import cvxc

Sides = tuple[Callable[[], Any], Callable[[], Any]]
FIT = "parameter X, y, X_test, y_test, lambda; variable w(cols(X))\n"
FOLDS = KFold(5, shuffle=True, random_state=0)


def correlated(m: int, n: int, seed: int = 0) -> np.ndarray:
    X = RANDOM(seed).normal(size=(m, n))
    for j in range(1, n):
        X[:, j] = 0.6 * X[:, j - 1] + 0.8 * X[:, j]
    return X


def planted(m: int, n: int, used: int, tasks: int | None = None, seed: int = 0) -> Data:
    X, rng = correlated(m, n, seed), RANDOM(seed + 1)
    W = rng.normal(size=(n, tasks or 1)) * (np.arange(n) < used)[:, None]
    Y = X @ W + 2 * rng.normal(size=(m, tasks or 1))
    return {"X": X, "y": Y if tasks else Y[:, 0]}


def market(n: int, k: int, seed: int = 0) -> Data:
    rng = RANDOM(seed)
    return {"mu": rng.normal(size=n) / 50, "F": rng.normal(size=(n, k)) / 20, "d": rng.random(n) / 10 + 0.05}


def path(source: str, data: dict[str, Any], values: np.ndarray) -> np.ndarray:
    problem = cvxc.compile(FIT + source, {**data, "lambda": values[0]})
    return problem.sweep({"lambda": values}, split=["X", "y"], lowest="score").scores


def lasso_path(m: int, n: int, count: int, decades: float) -> Sides:
    data = planted(m, n, 20)
    values = np.abs(data["X"].T @ data["y"]).max() / m * np.logspace(0, -decades, count)
    source = """minimize sum_squares(X*w - y)/(2*rows(X)) + lambda*norm1(w)
                output score = mean((X_test*w - y_test).^2)"""
    peer = LassoCV(alphas=values, cv=FOLDS, fit_intercept=False, tol=1e-8, max_iter=10**5)
    return lambda: path(source, data, values), lambda: peer.fit(data["X"], data["y"]).mse_path_


def logistic_path() -> Sides:
    data, values = planted(10000, 100, 20), np.logspace(3, -1, 20)
    data["y"] = np.sign(data["y"])
    source = """minimize sum(logistic(-y.*(X*w))) + lambda*w'*w/2
                output score = mean(logistic(-y_test.*(X_test*w)))"""

    def peer() -> np.ndarray:
        options = {"solver": "newton-cholesky", "tol": 1e-8, "scoring": "neg_log_loss", "fit_intercept": False}
        scores = LogisticRegressionCV(Cs=1 / values, cv=FOLDS, **options).fit(data["X"], data["y"]).scores_
        return -np.squeeze(scores[1.0] if isinstance(scores, dict) else scores).T

    return lambda: path(source, data, values), peer


def in_turn(problem: Any, changes: list[dict[str, Any]]) -> list[float]:
    """Each solve starts from the one before."""
    solution, values = None, []
    for change in changes:
        solution = problem.with_data(change).solve(start=solution)
        values.append(solution.objective if solution.status == "optimal" else np.nan)
    return values


def by_parameter(problem: cp.Problem, parameter: cp.Parameter, values: list[Any]) -> list[float]:
    found = []
    for parameter.value in values:
        found.append(problem.solve(solver="CLARABEL"))
    return found


def control(T: int) -> Sides:
    rng, n, p = RANDOM(0), 8, 3
    A, B = np.linalg.qr(rng.normal(size=(n, n)))[0] * 0.99, rng.normal(size=(n, p))
    states = list(5 * rng.normal(size=n) + np.cumsum(rng.normal(size=(200, n)), axis=0) / 10)
    source = """parameter A(n, n), B(n, p), T, x0(n); variable x(n, T + 1), u(p, T)
                minimize sum_squares(x) + sum_squares(u); x[:, 1] == x0; -1 <= u <= 1
                x[:, t+1] == A*x[:, t] + B*u[:, t] for t in 1:T"""

    def peer() -> list[float]:
        x, u, x0 = cp.Variable((n, T + 1)), cp.Variable((p, T)), cp.Parameter(n)
        rules = [x[:, 0] == x0, x[:, 1:] == A @ x[:, :-1] + B @ u, u >= -1, u <= 1]
        return by_parameter(cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.sum_squares(u)), rules), x0, states)

    data = {"A": A, "B": B, "T": T, "x0": states[0]}
    return lambda: in_turn(cvxc.compile(source, data), [{"x0": x0} for x0 in states]), peer


def frontier() -> Sides:
    data, values = market(500, 20), list(np.logspace(-1, 2, 50))
    source = """variable w(rows(F)) nonneg; sum(w) == 1
                maximize mu'*w - gamma*(sum_squares(F'*w) + sum_squares(d.*w))"""

    def peer() -> list[float]:
        w, gamma = cp.Variable(500, nonneg=True), cp.Parameter(nonneg=True)
        risk = cp.sum_squares(data["F"].T @ w) + cp.sum_squares(cp.multiply(data["d"], w))
        return by_parameter(cp.Problem(cp.Maximize(data["mu"] @ w - gamma * risk), [w.sum() == 1]), gamma, values)

    return lambda: in_turn(cvxc.compile(source, {**data, "gamma": 1}), [{"gamma": g} for g in values]), peer


def backtest() -> Sides:
    """Each day has new forecasts and holdings, and a cone constraint."""
    data, rng = market(60, 5), RANDOM(1)
    days = [{"mu": data["mu"] + rng.normal(size=60) / 200, "held": rng.dirichlet(np.ones(60))} for _ in range(100)]
    source = """variable w(60) nonneg; sum(w) == 1; norm2([F'*w; d.*w]) <= 0.04
                maximize mu'*w - 0.005*norm1(w - held)"""

    def peer() -> list[float]:
        w, mu, held, found = cp.Variable(60, nonneg=True), cp.Parameter(60), cp.Parameter(60), []
        risk = cp.norm2(cp.hstack([data["F"].T @ w, cp.multiply(data["d"], w)]))
        problem = cp.Problem(cp.Maximize(mu @ w - 0.005 * cp.norm1(w - held)), [w.sum() == 1, risk <= 0.04])
        for day in days:
            mu.value, held.value = day["mu"], day["held"]
            found.append(problem.solve(solver="CLARABEL"))
        return found

    return lambda: in_turn(cvxc.compile(source, data | days[0]), days), peer


REPEATS: dict[str, tuple[Callable[[], Sides], str]] = {  # the two sides, and the peer
    "tall_lasso_path": (lambda: lasso_path(20000, 50, 30, 3), "LassoCV"),
    "wide_lasso_path": (lambda: lasso_path(200, 5000, 50, 1.5), "LassoCV"),
    "logistic_path": (logistic_path, "LogisticRegressionCV"),
    "control": (lambda: control(20), "CVXPY's parameters"),
    "long_control": (lambda: control(80), "CVXPY's parameters"),
    "backtest": (backtest, "CVXPY's parameters"),
    "frontier": (frontier, "CVXPY's parameters"),
}
