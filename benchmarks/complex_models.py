"""The shipped complex problems. CVXPY gets their matrices ready made, while cvxc computes them in the model."""

from __future__ import annotations

from collections.abc import Callable

import cvxpy as cp
import numpy as np


def low_delay_filter(taps: int = 31, delay: int = 9) -> float:
    passband, stopband = np.linspace(0, 0.2 * np.pi, 60), np.linspace(0.35 * np.pi, np.pi, 190)
    P, S = (np.exp(-1j * np.outer(w, np.arange(taps))) for w in (passband, stopband))
    h = cp.Variable(taps)
    problem = cp.Problem(cp.Minimize(cp.max(cp.abs(S @ h))), [cp.abs(P @ h - np.exp(-1j * delay * passband)) <= 0.02])
    return 20 * np.log10(problem.solve(cp.CLARABEL))


def beamformer(n: int = 16) -> float:
    a, *G = np.exp(1j * np.pi * np.outer(np.sin(np.radians([10, -35, 40])), np.arange(n)))
    R, w = np.eye(n) + 1000 * sum(np.outer(g, g.conj()) for g in G), cp.Variable(n, complex=True)
    rules = [cp.real(a.conj() @ w) >= 1 + 0.5 * cp.norm(w), cp.imag(a.conj() @ w) == 0]
    return cp.Problem(cp.Minimize(cp.real(cp.quad_form(w, R))), rules).solve(cp.CLARABEL)


def phase_retrieval(n: int = 16, m: int = 96) -> float:
    def normal(seed: int, *shape: int) -> np.ndarray:
        return np.random.RandomState(seed).randn(*shape)

    A, signal = normal(1, m, n) + 1j * normal(2, m, n), normal(3, n) + 1j * normal(4, n)
    X = cp.Variable((n, n), hermitian=True)
    rules = [X >> 0, cp.real(cp.diag(A @ X @ A.conj().T)) == abs(A @ signal) ** 2]
    return cp.Problem(cp.Minimize(cp.real(cp.trace(X))), rules).solve(cp.CLARABEL)


COMPLEX: list[tuple[str, dict[str, int], Callable[..., float]]] = [
    ("filter_low_delay", {}, low_delay_filter),
    ("beamformer", {}, beamformer),
    ("beamformer", {"n": 128}, beamformer),
    ("phase_retrieval", {}, phase_retrieval),
    ("phase_retrieval", {"n": 10, "m": 60}, phase_retrieval),
]
