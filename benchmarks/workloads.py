"""The workloads: each as .cvx text, as a CVXPY problem and, where there is one, for a specialised solver."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
import skglm
import skglm.datafits
import skglm.penalties
import skglm.solvers
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.svm import SVC, LinearSVC

Data = dict[str, Any]
RANDOM = np.random.default_rng


@dataclass(frozen=True)
class Workload:
    source: str
    data: Callable[[], Data]
    cvxpy: Callable[..., cp.Problem]
    special: dict[str, Callable[..., object]] = field(default_factory=dict)


def regression(m: int, n: int, outliers: float = 0.0, seed: int = 0) -> Data:
    rng = RANDOM(seed)
    X = rng.normal(size=(m, n)) + 0.5 * rng.normal(size=(m, 1))
    theta = rng.normal(size=n) * (np.arange(n) < 15)
    noise = rng.normal(size=m) * np.where(rng.random(m) < outliers, 30, 1)
    return {"X": X, "y": X @ theta + noise}


def classes(m: int, n: int, seed: int = 0) -> Data:
    rng = RANDOM(seed)
    X = rng.normal(size=(m, n))
    score = X @ rng.normal(size=n) * 2 / np.sqrt(n) + rng.logistic(size=m)
    return {"X": X, "y": np.where(score > 0, 1.0, -1.0)}


def candidates(m: int, n: int, seed: int = 0) -> Data:
    return {"X": RANDOM(seed).normal(size=(m, n))}


def fit(objective: Callable[..., cp.Expression]) -> Callable[..., cp.Problem]:
    return lambda X, y: cp.Problem(cp.Minimize(objective(X, y, cp.Variable(X.shape[1]))))


def gaussian(X: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(X, X, "sqeuclidean") / 2)


def kernel_ridge(X: np.ndarray, y: np.ndarray) -> cp.Problem:
    K, a = gaussian(X), cp.Variable(len(y))
    return cp.Problem(cp.Minimize(cp.sum_squares(y - K @ a) + 0.1 * cp.quad_form(a, K, assume_PSD=True)))


def kernel_svm(X: np.ndarray, y: np.ndarray) -> cp.Problem:
    Q, a = gaussian(X) * np.outer(y, y), cp.Variable(len(y))
    objective = cp.sum(a) - cp.quad_form(a, Q, assume_PSD=True) / 2
    return cp.Problem(cp.Maximize(objective), [a >= 0, a <= 1, y @ a == 0])


def information(X: np.ndarray, w: cp.Variable) -> cp.Expression:
    """CVXPY's fastest spelling of X'diag(w)X."""
    m, n = X.shape
    return cp.reshape(np.einsum("ki,kj->ijk", X, X).reshape(n * n, m) @ w, (n, n), order="C")


def a_design(X: np.ndarray) -> cp.Problem:
    m, n = X.shape
    w, Y, eye = cp.Variable(m, nonneg=True), cp.Variable((n, n), symmetric=True), np.eye(n)
    return cp.Problem(cp.Minimize(cp.trace(Y)), [cp.bmat([[information(X, w), eye], [eye, Y]]) >> 0, cp.sum(w) == 1])


def d_design(X: np.ndarray) -> cp.Problem:
    w = cp.Variable(len(X), nonneg=True)
    return cp.Problem(cp.Maximize(cp.log_det(information(X, w))), [cp.sum(w) == 1])


def box_lp(c: np.ndarray) -> cp.Problem:
    x = cp.Variable(len(c))
    return cp.Problem(cp.Minimize(c @ x), [x >= 0, x <= 1])


def denoise(F: np.ndarray) -> cp.Problem:
    U = cp.Variable(F.shape)
    return cp.Problem(cp.Minimize(cp.tv(U) + cp.sum_squares(U - F)))


def control(A: np.ndarray, B: np.ndarray, T: int) -> cp.Problem:
    """Vectorised by hand; the .cvx text uses a loop."""
    x, u = cp.Variable((len(A), T + 1)), cp.Variable((B.shape[1], T))
    rules = [x[:, 1:] == A @ x[:, :-1] + B @ u, cp.norm(u, 2, axis=0) <= 1, x[:, 0] == 1]
    return cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.sum_squares(u)), rules)


def standard_sdp(C: np.ndarray, A: np.ndarray, b: np.ndarray) -> cp.Problem:
    Z = cp.Variable(C.shape, PSD=True)
    return cp.Problem(cp.Minimize(cp.trace(C @ Z)), [cp.trace(Ai @ Z) == bi for Ai, bi in zip(A, b, strict=True)])


HUBER = "minimize sum(huber(X*theta - y, 1)) + 100*norm1(theta)"
LASSO = "minimize sum_squares(X*theta - y) + 200*norm1(theta)"
DESIGN = "parameter X(m, n); variable w(m) nonneg; sum(w) == 1\n"
huber = fit(lambda X, y, t: cp.sum(cp.huber(X @ t - y, 1)) + 100 * cp.norm1(t))
lasso = fit(lambda X, y, t: cp.sum_squares(X @ t - y) + 200 * cp.norm1(t))


def sklearn_lasso(X: np.ndarray, y: np.ndarray) -> object:
    return Lasso(100 / len(y), fit_intercept=False, tol=1e-8, max_iter=10**5).fit(X, y)


def skglm_lasso(X: np.ndarray, y: np.ndarray) -> object:
    return skglm.Lasso(100 / len(y), fit_intercept=False, tol=1e-8).fit(X, y)


def skglm_huber(X: np.ndarray, y: np.ndarray) -> object:
    solver = skglm.solvers.AndersonCD(fit_intercept=False, tol=1e-8)
    return skglm.GeneralizedLinearEstimator(skglm.datafits.Huber(1.0), skglm.penalties.L1(50 / len(y)), solver).fit(
        X, y
    )


LASSO_SOLVERS = {"scikit-learn": sklearn_lasso, "skglm": skglm_lasso}

COMPILE = {
    "small": Workload(HUBER, lambda: regression(200, 10), huber),
    "dense": Workload(HUBER, lambda: regression(4000, 1000), huber),
    "box_lp": Workload(
        "parameter c(n); variable x(n); minimize c'*x; 0 <= x <= 1", lambda: {"c": np.arange(1e6)}, box_lp
    ),
    "denoise": Workload(
        "parameter F(m, n); variable U(m, n); minimize tv(U) + sum_squares(U - F)",
        lambda: {"F": RANDOM(0).random((400, 400))},
        denoise,
    ),
    "control_loop": Workload(
        """parameter A(n, n), B(n, p), T
        variable x(n, T + 1), u(p, T)
        minimize sum_squares(x) + sum_squares(u)
        x[:, t+1] == A*x[:, t] + B*u[:, t] for t in 1:T
        norm2(u[:, t]) <= 1 for t in 1:T
        x[:, 1] == 1""",
        lambda: {"A": RANDOM(0).normal(size=(8, 8)) / 4, "B": RANDOM(1).normal(size=(8, 3)), "T": 10000},
        control,
    ),
    "design": Workload(
        DESIGN + "maximize log_det(sum(w[i] * X[i, :]' * X[i, :] for i in 1:m))",
        lambda: candidates(2000, 30),
        d_design,
    ),
    "sdp": Workload(
        """parameter C(n, n), A(p, n, n), b(p)
        variable Z(n, n) psd
        minimize trace(C*Z)
        trace(A[i]*Z) == b[i] for i in 1:p""",
        lambda: {"C": np.eye(125), "A": RANDOM(0).normal(size=(75, 125, 125)), "b": np.ones(75)},
        standard_sdp,
    ),
}

SOLVE = {
    "small": Workload(HUBER, lambda: regression(200, 10, 0.1), huber, {"skglm": skglm_huber}),
    "lasso_tall": Workload(LASSO, lambda: regression(20000, 50), lasso, LASSO_SOLVERS),
    "lasso_wide": Workload(LASSO, lambda: regression(200, 5000), lasso, LASSO_SOLVERS),
    "huber": Workload(HUBER, lambda: regression(20000, 50, 0.1), huber, {"skglm": skglm_huber}),
    "logistic": Workload(
        "minimize sum(log(1 + exp(-y.*(X*theta)))) + sum_squares(theta)",
        lambda: classes(20000, 50),
        fit(lambda X, y, t: cp.sum(cp.logistic(-cp.multiply(y, X @ t))) + cp.sum_squares(t)),
        {
            "scikit-learn": lambda X, y: LogisticRegression(
                C=0.5, fit_intercept=False, solver="newton-cholesky", tol=1e-8
            ).fit(X, y)
        },
    ),
    "svm": Workload(
        "minimize sum(max(0, 1 - y.*(X*w))) + w'*w",
        lambda: classes(20000, 50),
        fit(lambda X, y, t: cp.sum(cp.pos(1 - cp.multiply(y, X @ t))) + cp.sum_squares(t)),
        {
            "scikit-learn": lambda X, y: LinearSVC(
                C=0.5, loss="hinge", fit_intercept=False, max_iter=10**6, random_state=0
            ).fit(X, y)
        },
    ),
    "quantile": Workload(
        "minimize sum(pinball(y - X*theta, 0.75))",
        lambda: regression(20000, 50, 0.1),
        fit(lambda X, y, t: cp.sum(cp.scalene(y - X @ t, 0.75, 0.25))),
    ),
    "kernel_ridge": Workload(
        """parameter X(m, n); variable a(m); K = gaussian_kernel(X, X, 1)
        minimize sum_squares(y - K*a) + 0.1*a'*K*a""",
        lambda: classes(1500, 5),
        kernel_ridge,
        {"scikit-learn": lambda X, y: KernelRidge(0.1, kernel="rbf", gamma=0.5).fit(X, y)},
    ),
    "kernel_svm": Workload(
        """parameter X(m, n); variable a(m); K = gaussian_kernel(X, X, 1)
        maximize sum(a) - (y.*a)'*K*(y.*a)/2; 0 <= a <= 1; y'*a == 0""",
        lambda: classes(1500, 5),
        kernel_svm,
        {"scikit-learn": lambda X, y: SVC(C=1, gamma=0.5, tol=1e-8).fit(X, y)},
    ),
    "a_design": Workload(DESIGN + "minimize trace(inv(X'*diag(w)*X))", lambda: candidates(20000, 10), a_design),
    "d_design": Workload(DESIGN + "maximize log_det(X'*diag(w)*X)", lambda: candidates(20000, 10), d_design),
}
