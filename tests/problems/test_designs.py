"""The designs of experiments, against the known optima for a parabola and the multiplicative algorithm."""

import itertools

import numpy as np
import pytest
from pytest import approx
from shipped import solve

SETTINGS = np.linspace(-1, 1, 21)


def three_points(end):
    """The design with this share at each of −1 and 1, and the rest at 0."""
    w = np.zeros(21)
    w[[0, 10, 20]] = end, 1 - 2 * end, end
    return w


def information(X, w):
    return X.T @ (w[:, None] * X)


def variance(X, w):
    return np.sum(X @ np.linalg.inv(information(X, w)) * X, axis=1)


def d_optimal(X):
    """The multiplicative algorithm, run until the equivalence theorem certifies its answer."""
    w = np.full(len(X), 1 / len(X))
    while (ratio := variance(X, w) / X.shape[1]).max() > 1 + 1e-10:
        w *= ratio
    return w


@pytest.mark.parametrize(
    ("name", "end", "optimum"),
    [
        ("design_a_optimal", 1 / 4, 8),
        ("design_a_socp", 1 / 4, 8),
        ("design_d_optimal", 1 / 3, (4 / 27) ** (1 / 3)),
        ("design_d_socp", 1 / 3, (4 / 27) ** (1 / 3)),
        ("design_log_det", 1 / 3, np.log(4 / 27)),
        ("design_e_optimal", 1 / 5, 1 / 5),
    ],
)
def test_designs_for_a_parabola(name, end, optimum):
    solution = solve(name)
    assert solution.objective == approx(optimum)
    assert solution["w"] == approx(three_points(end), abs=1e-4)


def test_the_equivalence_theorem():
    solution = solve("design_log_det")
    assert solution["variance"] == approx(3 - 4.5 * SETTINGS**2 * (1 - SETTINGS**2), abs=1e-3)
    assert solution.dual("budget") == approx(3, rel=1e-4)


def test_trial_counts():
    points = np.array(list(itertools.product(np.linspace(-1, 1, 5), repeat=2)))
    a, b = points.T
    X = np.column_stack([np.ones(25), a, b, a * a, a * b, b * b])
    w = d_optimal(X)
    best = np.linalg.det(information(X, w))
    solution = solve("design_trial_counts")
    assert solution.objective == approx(np.log(best))
    assert solution["w"] == approx(w, abs=1e-4)

    used = w > 1e-6
    plan = solution["plan"]
    counts = plan[:, 2]
    assert plan[:, :2] == approx(points[used])
    assert counts.sum() == 30 and np.array_equal(counts, counts.round())
    # A rounding is efficient exactly when this inequality holds; symmetric points tie, so it is not unique.
    assert np.max((counts - 1) / w[used]) <= np.min(counts / w[used]) + 1e-6
    assert solution["efficiency"] == approx((np.linalg.det(information(X[used], counts / 30)) / best) ** (1 / 6))
