"""Large semidefinite programs, each beside CVXPY with SCS at its default accuracy, in processor seconds.

usage: semidefinite.py [NAME ...]
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

import cvxc

Data = dict[str, Any]
RANDOM = np.random.default_rng
AT_MOST = 3


class Model(NamedTuple):
    source: str
    data: Callable[[], Data]
    cvxpy: Callable[..., cp.Problem]


def low_rank(n: int, seed: int = 0) -> np.ndarray:
    left, right = RANDOM(seed).normal(size=(2, n, 4))
    return left @ right.T


def corrupted(n: int, noise: float = 0.0) -> Data:
    rng = RANDOM(1)
    outliers = (rng.random((n, n)) < 0.08) * 10 * rng.normal(size=(n, n))
    return {"M": low_rank(n) + outliers + noise * rng.normal(size=(n, n)), "c": n**-0.5}


def robust_pca(M: np.ndarray, c: float) -> cp.Problem:
    L, S = cp.Variable(M.shape), cp.Variable(M.shape)
    return cp.Problem(cp.Minimize(cp.normNuc(L) + c * cp.sum(cp.abs(S))), [L + S == M])


def sampled(n: int) -> Data:
    seen = 1.0 * (RANDOM(1).random((n, n)) < 0.4)
    return {"seen": seen, "M": seen * low_rank(n)}


def completion(seen: np.ndarray, M: np.ndarray) -> cp.Problem:
    W = cp.Variable(M.shape)
    return cp.Problem(cp.Minimize(cp.normNuc(W)), [cp.multiply(seen, W) == M])


def covariance(n: int) -> Data:
    noise = RANDOM(0).normal(size=(3 * n, n + 1))
    return {"S": np.corrcoef((noise[:, 1:] + 0.8 * noise[:, :-1]).T)}


def graphical_lasso(S: np.ndarray) -> cp.Problem:
    W = cp.Variable(S.shape, symmetric=True)
    loss = cp.trace(S @ W) - cp.log_det(W) + 0.1 * cp.sum(cp.abs(W))
    return cp.Problem(cp.Minimize(loss), [W << 1.5 * np.eye(len(S))])


def sparse_pca(S: np.ndarray) -> cp.Problem:
    W = cp.Variable(S.shape, PSD=True)
    return cp.Problem(cp.Maximize(cp.trace(S @ W) - 0.1 * cp.sum(cp.abs(W))), [cp.trace(W) == 1])


def rough(n: int) -> Data:
    noise = np.triu(RANDOM(0).uniform(-0.6, 0.6, (n, n)), 1)
    return {"C": np.eye(n) + noise + noise.T}


def correlation(C: np.ndarray) -> cp.Problem:
    W = cp.Variable(C.shape, PSD=True)
    return cp.Problem(cp.Minimize(cp.sum_squares(W - C)), [cp.diag(W) == 1, W >= -0.2])


def pencil(n: int, count: int) -> Data:
    matrices = RANDOM(0).normal(size=(count + 1, n, n))
    matrices += matrices.swapaxes(1, 2)
    return {"B": matrices[0], "A": matrices[1:].reshape(count, -1).T}


def least(measure: Callable[[cp.Expression], cp.Expression], A: np.ndarray, B: np.ndarray) -> cp.Problem:
    return cp.Problem(cp.Minimize(measure(B + cp.reshape(A @ cp.Variable(A.shape[1]), B.shape, order="F"))))


def graph(n: int, density: float) -> Data:
    edges = np.triu(RANDOM(0).random((n, n)) < density, 1)
    return {"E": 1.0 * (edges | edges.T)}


def theta(E: np.ndarray) -> cp.Problem:
    W = cp.Variable(E.shape, PSD=True)
    return cp.Problem(cp.Maximize(cp.sum(W)), [cp.trace(W) == 1, cp.multiply(E, W) == 0])


def max_cut(E: np.ndarray) -> cp.Problem:
    W = cp.Variable(E.shape, PSD=True)
    return cp.Problem(cp.Minimize(cp.trace(E @ W)), [cp.diag(W) == 1])


def clusters(n: int) -> Data:
    points = RANDOM(0).normal(size=(n, 2)) + 3 * np.eye(3, 2)[np.arange(n) % 3]
    return {"D": ((points[:, None] - points) ** 2).sum(axis=2)}


def k_means(D: np.ndarray) -> cp.Problem:
    W = cp.Variable(D.shape, PSD=True)
    return cp.Problem(cp.Minimize(cp.trace(D @ W)), [cp.sum(W, axis=1) == 1, cp.trace(W) == 3, W >= 0])


ROBUST = "variable L(rows(M), cols(M)), S(rows(M), cols(M)); minimize norm_nuc(L) + c*norm1(S); L + S == M"
PENCIL = "variable x(cols(A)); minimize {}(B + reshape(A*x, rows(B), rows(B)))"
THETA = "variable W(rows(E), rows(E)) psd; maximize sum(W); trace(W) == 1; E.*W == 0"
MODELS = {
    "robust PCA, 80": Model(ROBUST, partial(corrupted, 80), robust_pca),
    "robust PCA with noise, 80": Model(ROBUST, partial(corrupted, 80, 0.1), robust_pca),
    "exact completion, 100": Model(
        "variable W(rows(M), cols(M)); minimize norm_nuc(W); seen.*W == M", partial(sampled, 100), completion
    ),
    "bounded graphical lasso, 80": Model(
        "n = rows(S); variable W(n, n) symmetric; minimize trace(S*W) - log_det(W) + 0.1*norm1(W); W << 1.5*eye(n)",
        partial(covariance, 80),
        graphical_lasso,
    ),
    "sparse PCA, 100": Model(
        "variable W(rows(S), rows(S)) psd; maximize trace(S*W) - 0.1*norm1(W); trace(W) == 1",
        partial(covariance, 100),
        sparse_pca,
    ),
    "bounded correlation, 150": Model(
        "variable W(rows(C), rows(C)) psd; minimize sum_squares(W - C); diag(W) == 1; W >= -0.2",
        partial(rough, 150),
        correlation,
    ),
    "k-means, 90": Model(
        "variable W(rows(D), rows(D)) psd; minimize trace(D*W); sum(W, dim=2) == 1; trace(W) == 3; W >= 0",
        partial(clusters, 90),
        k_means,
    ),
    "largest eigenvalue, 100": Model(
        PENCIL.format("lambda_max"), partial(pencil, 100, 50), partial(least, cp.lambda_max)
    ),
    "spectral norm, 60": Model(PENCIL.format("sigma_max"), partial(pencil, 60, 50), partial(least, cp.sigma_max)),
    "theta, sparse, 100": Model(THETA, partial(graph, 100, 0.1), theta),
    "theta, dense, 150": Model(THETA, partial(graph, 150, 0.5), theta),
    "max-cut, 200": Model(
        "variable W(rows(E), rows(E)) psd; minimize trace(E*W); diag(W) == 1", partial(graph, 200, 0.1), max_cut
    ),
}


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start, result = time.process_time(), job()
    return time.process_time() - start, result


if __name__ == "__main__":
    cvxc.solve(MODELS["max-cut, 200"].source, graph(60, 0.1))  # Neither side is charged for its imports.
    max_cut(**graph(5, 0.5)).solve(solver="SCS")
    print("| Model | cvxc, s | CVXPY with SCS, s | Ours ÷ theirs | Ceiling |\n" + "|---" * 5 + "|")
    for name, model in MODELS.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        data = model.data()
        peer, value = timed(partial(model.cvxpy(**data).solve, solver="SCS"))
        ours, solution = timed(partial(cvxc.solve, model.source, data))
        if solution.status != "optimal" or abs(solution.objective - value) > 1e-3 * abs(value):
            sys.exit(f"{name}: {solution.status} at {solution.objective}, but CVXPY has {value}")
        print(f"| {name} | {ours:.2f} | {peer:.2f} | {ours / peer:.1f} | {AT_MOST} |", flush=True)
