"""The problems that draw the classic pictures, against scikit-learn."""

import numpy as np
from pytest import approx
from shipped import randn, solve
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC


def test_rings_before_and_after_their_lift():
    angle = 2 * np.pi * np.arange(1, 71) / 70
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    X, outer = np.vstack([circle, 2.5 * circle]) + 0.18 * randn(140, 2, 0), np.arange(140) >= 70

    def lift(points):
        return np.column_stack([points, (points**2).sum(axis=1)])

    fit, solution = SVC(kernel="linear", C=1e6, tol=1e-8).fit(lift(X), outer), solve("rings_lifted")
    before, after, plane = solution.to_pandas("before"), solution.to_pandas("after"), solution["plane"]
    assert before[["x1", "x2"]].to_numpy() == approx(X)
    assert after[["x2", "height"]].to_numpy() == approx(lift(X)[:, 1:])
    assert (before["ring"] == "outer").tolist() == outer.tolist()
    assert fit.decision_function(lift(solution["boundary"])) == approx(0, abs=1e-4)
    assert fit.decision_function(np.column_stack([np.zeros(len(plane)), plane])) == approx(0, abs=1e-4)


def test_one_curve_and_three_kernels():
    x = np.linspace(-3, 3, 60)[:, None] + 0.05 * randn(60, 1, 1)
    y = np.sin(2.5 * x) + 0.3 * x**2 - 0.4 * x + 0.25 * randn(60, 1, 2)
    kernels = [{"kernel": "poly", "degree": degree, "gamma": 1} for degree in (1, 3)]
    kernels.append({"kernel": "rbf", "gamma": 1 / (2 * 0.6**2)})
    t, solution = np.linspace(-3, 3, 200)[:, None], solve("kernel_curves")
    expected = [KernelRidge(alpha=0.1, **kernel).fit(x, y).predict(t) for kernel in kernels]
    assert solution["samples"] == approx(np.hstack([x, y]))
    assert solution["fits"] == approx(np.hstack([t, *expected]), abs=1e-5)
