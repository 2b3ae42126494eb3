"""Models of engineering and finance at classroom sizes. Most have no structure to use, so they show fixed costs."""

from __future__ import annotations

import cvxpy as cp
import numpy as np
from workloads import RANDOM, Data, Workload


def plant() -> Data:
    rng = np.random.RandomState(1)
    return {"A": np.eye(8) - 0.2 * rng.rand(8, 8), "B": rng.randn(8, 2), "x0": 2 * rng.randn(8)}


def steering(A: np.ndarray, B: np.ndarray, x0: np.ndarray) -> cp.Problem:
    x, u = cp.Variable((8, 51)), cp.Variable((2, 50))
    rules = [x[:, 1:] == A @ x[:, :-1] + B @ u, cp.abs(u) <= 1, x[:, 0] == x0, x[:, 50] == 0]
    return cp.Problem(cp.Minimize(cp.sum_squares(x[:, 1:]) + cp.sum_squares(u)), rules)


def track(n: int, seed: int) -> Data:
    A, B = np.eye(4) + 0.05 * np.eye(4, k=2), np.r_[0.00125 * np.eye(2), 0.05 * np.eye(2)]
    return {"A": A, "B": B, "y": 10 * np.random.RandomState(seed).randn(2, n)}


def smoother(A: np.ndarray, B: np.ndarray, y: np.ndarray, robust: bool = False) -> cp.Problem:
    x, w, v = cp.Variable((4, y.shape[1] + 1)), cp.Variable(y.shape), cp.Variable(y.shape)
    misfit = 2 * cp.sum(cp.huber(cp.norm(v, axis=0), 2)) if robust else 0.08 * cp.sum_squares(v)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) + misfit), [x[:, 1:] == A @ x[:, :-1] + B @ w, y == x[:2, :-1] + v])


def factors() -> Data:
    rng = RANDOM(1)
    root = rng.normal(size=(30, 30))
    return {"mu": rng.random(1000), "S": root.T @ root, "d": rng.random(1000), "F": rng.normal(size=(1000, 30))}


def long_short(mu: np.ndarray, S: np.ndarray, d: np.ndarray, F: np.ndarray) -> cp.Problem:
    w = cp.Variable(len(mu))
    risk = cp.quad_form(F.T @ w, S) + cp.sum_squares(cp.multiply(np.sqrt(d), w))
    return cp.Problem(cp.Maximize(mu @ w - 0.1 * risk), [cp.sum(w) == 1, cp.norm1(w) <= 2])


def routes() -> Data:
    rng = RANDOM(0)
    return {"R": np.r_[np.ones((1, 12)), rng.random((20, 12)) < 0.4], "c": 1 + rng.random(21)}


def fair_rates(R: np.ndarray, c: np.ndarray) -> cp.Problem:
    f = cp.Variable(R.shape[1])
    return cp.Problem(cp.Maximize(cp.sum(cp.log(f))), [R @ f <= c])


def moments() -> Data:
    rng = RANDOM(0)
    A = rng.normal(size=(20, 200))
    return {"A": A, "b": A @ rng.dirichlet(np.ones(200))}


def least_committed(A: np.ndarray, b: np.ndarray) -> cp.Problem:
    p = cp.Variable(A.shape[1])
    return cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), [A @ p == b, cp.sum(p) == 1])


def sensors(X: np.ndarray) -> cp.Problem:
    z = cp.Variable(len(X))
    return cp.Problem(cp.Maximize(cp.log_det(X.T @ cp.diag(z) @ X)), [z >= 0, z <= 1, cp.sum(z) == 25])


def stable() -> Data:
    rng = RANDOM(0)
    return {
        "A": rng.normal(size=(15, 15)) / 4 - 1.5 * np.eye(15),
        "B": rng.normal(size=(15, 2)),
        "C": rng.normal(size=(2, 15)),
    }


def gain_bound(A: np.ndarray, B: np.ndarray, C: np.ndarray) -> cp.Problem:
    P, g = cp.Variable(A.shape, PSD=True), cp.Variable()
    block = cp.bmat([[A.T @ P + P @ A + C.T @ C, P @ B], [B.T @ P, -g * np.eye(2)]])
    return cp.Problem(cp.Minimize(g), [block << 0])


def trend(y: np.ndarray) -> cp.Problem:
    x = cp.Variable(len(y))
    return cp.Problem(cp.Minimize(cp.sum_squares(y - x) / 2 + 50 * cp.norm1(cp.diff(x, 2))))


def bands() -> Data:
    waves = lambda low, high: np.cos(np.outer(np.linspace(low, high, 300), np.arange(21)))  # noqa: E731
    return {"P": waves(0, 0.4), "S": waves(0.7, np.pi)}


def low_pass(P: np.ndarray, S: np.ndarray) -> cp.Problem:
    h = cp.Variable(P.shape[1])
    return cp.Problem(cp.Minimize(cp.norm_inf(S @ h)), [P @ h >= 0.9, P @ h <= 1.1])


def bowl() -> Data:
    rng = RANDOM(0)
    u = np.sort(rng.uniform(-1, 1, 60))
    return {"u": u, "y": u * u + rng.normal(size=60) / 10}


def convex_fit(u: np.ndarray, y: np.ndarray) -> cp.Problem:
    f, g = cp.Variable(len(u)), cp.Variable(len(u))
    tangents = f[:, None] + cp.multiply(g[:, None], u[None, :] - u[:, None])
    return cp.Problem(cp.Minimize(cp.norm(f - y)), [f[None, :] >= tangents])


def ties() -> Data:
    rng = RANDOM(0)
    X = np.c_[np.ones(30000), rng.normal(size=(30000, 5)).round()]
    return {"X": X, "y": (X[:, 1] / 2 + rng.normal(size=30000)).round().clip(min=0)}


def lifetimes() -> Data:
    rng = RANDOM(0)
    X = rng.normal(size=(200, 3))
    return {"X": X[np.argsort(rng.exponential(np.exp(-X @ [0.8, -0.5, 0])))]}


def cox(X: np.ndarray) -> cp.Problem:
    z = X @ cp.Variable(X.shape[1])
    return cp.Problem(cp.Minimize(sum(cp.log_sum_exp(z[i:]) for i in range(len(X))) - cp.sum(z)))


TRACKING = """n = cols(y); variable x(4, n + 1), w(2, n), v(2, n)
x[:, 2:end] == A*x[:, 1:n] + B*w; y == x[1:2, 1:n] + v
minimize sum_squares(w) + """
EVERYDAY = {
    "steering": Workload(
        """variable x(8, 51), u(2, 50); x[:, 1] == x0; x[:, 51] == 0
        minimize sum(sum_squares(x[:, t+1]) + sum_squares(u[:, t]) for t in 1:50)
        x[:, t+1] == A*x[:, t] + B*u[:, t] for t in 1:50
        norm(u[:, t], inf) <= 1 for t in 1:50""",
        plant,
        steering,
    ),
    "smoother": Workload(TRACKING + "0.08*sum_squares(v)", lambda: track(1000, 0), smoother),
    "robust_smoother": Workload(
        TRACKING + "2*sum(huber(norm(v, dim=1), 2))",
        lambda: track(300, 1),
        lambda **data: smoother(**data, robust=True),
    ),
    "factor_model": Workload(
        """variable w(rows(F)); f = F'*w; sum(w) == 1; norm1(w) <= 2
        maximize mu'*w - 0.1*(f'*S*f + w'*diag(d)*w)""",
        factors,
        long_short,
    ),
    "fair_rates": Workload("variable f(cols(R)); maximize sum(log(f)); R*f <= c", routes, fair_rates),
    "entropy": Workload("variable p(cols(A)); maximize -p'*log(p); A*p == b; sum(p) == 1", moments, least_committed),
    "sensors": Workload(
        "variable z(rows(X)); maximize log(det(X'*diag(z)*X)); 0 <= z <= 1; sum(z) == 25",
        lambda: {"X": RANDOM(0).normal(size=(80, 15))},
        sensors,
    ),
    "gain_bound": Workload(
        "variable P(15, 15) psd; variable g; minimize g; [A'*P + P*A + C'*C, P*B; B'*P, -g*eye(2)] << 0",
        stable,
        gain_bound,
    ),
    "trend": Workload(
        "variable x(rows(y)); minimize sum_squares(y - x)/2 + 50*norm1(diff(x, 2))",
        lambda: {"y": RANDOM(0).normal(size=2000).cumsum() / 30},
        trend,
    ),
    "low_pass": Workload("variable h(cols(P)); minimize max(abs(S*h)); 0.9 <= P*h <= 1.1", bands, low_pass),
    "convex_fit": Workload(
        """m = rows(u); variable f(m), g(m); minimize norm2(f - y)
        f[j] >= f[i] + g[i]*(u[j] - u[i]) for i in 1:m, j in 1:m""",
        bowl,
        convex_fit,
    ),
    "tied_median": Workload(
        "minimize norm1(X*theta - y)", ties, lambda X, y: cp.Problem(cp.Minimize(cp.norm1(X @ cp.Variable(6) - y)))
    ),
    "cox": Workload(
        "variable b(cols(X)); z = X*b; minimize sum(log(sum(exp(z[i:end]))) - z[i] for i in 1:rows(X))",
        lifetimes,
        cox,
    ),
}
