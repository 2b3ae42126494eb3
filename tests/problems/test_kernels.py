"""The kernel problems, against (K + λI)⁻¹y and scikit-learn."""

import numpy as np
import pytest
from pytest import approx
from shipped import dataset, randn, rmse, solve, split
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel, sigmoid_kernel
from sklearn.svm import SVC

import cvxc


def check_kernel_ridge(solution, K, K_new, y, penalty, level=0):
    """Compare with the closed form, and return its alpha. For a singular K, only K·alpha is unique."""
    alpha = np.linalg.solve(K + penalty * np.eye(len(y)), y - level)
    assert solution.objective == approx(penalty * (y - level) @ alpha)
    assert K @ solution["alpha"] == approx(K @ alpha, abs=1e-5 * np.abs(y).max())
    assert solution["prediction"] == approx(K_new @ alpha + level, rel=1e-5)
    return alpha


def test_linear_kernel_ridge_is_ridge():
    X, y, X_new, _ = split("diabetes", 150, 400)
    solution = solve("kernel_ridge_linear")
    check_kernel_ridge(solution, X @ X.T, X_new @ X.T, y, 20, y.mean())
    assert solution["theta"] == approx(Ridge(alpha=20).fit(X, y).coef_, abs=1e-5)


@pytest.mark.parametrize(("degree", "data"), [(2, None), (3, {"degree": 3})])
def test_polynomial_kernel_ridge(degree, data):
    X, y, X_new, _ = split("diabetes", 150, 400)
    K, K_new = (polynomial_kernel(A, X, degree=degree, gamma=1, coef0=5) for A in (X, X_new))
    check_kernel_ridge(solve("kernel_ridge_polynomial", data), K, K_new, y, 200, y.mean())


def test_homogeneous_kernel_ridge():
    sizes, _ = dataset("iris")
    held_out = np.arange(1, 151) % 5 == 0
    X, X_new, y = sizes[~held_out, :3], sizes[held_out, :3], sizes[~held_out, 3]
    check_kernel_ridge(solve("kernel_ridge_homogeneous"), (X @ X.T) ** 2, (X_new @ X.T) ** 2, y, 1)


def test_gaussian_kernel_ridge():
    X, y, X_new, y_new = split("diabetes", 150, 400)
    K, K_new = (rbf_kernel(A, X, gamma=1 / (2 * 4**2)) for A in (X, X_new))
    solution = solve("kernel_ridge_gaussian")
    alpha = check_kernel_ridge(solution, K, K_new, y, 1, y.mean())
    assert solution["alpha"] == approx(alpha, abs=1e-3)
    assert solution["test_rmse"] == approx(rmse(K_new @ alpha + y.mean(), y_new))


def test_centred_kernel_ridge_fits_a_free_intercept():
    X, y, X_new, _ = split("diabetes", 150, 400)
    K, K_new = (rbf_kernel(A, X, gamma=1 / (2 * 4**2)) for A in (X, X_new))
    # With an intercept b and the plain kernel, (K + λI)·alpha + b = y and sum(alpha) = 0.
    ones = np.ones((150, 1))
    *alpha, b = np.linalg.solve(np.block([[K + np.eye(150), ones], [ones.T, 0]]), np.append(y, 0))
    solution = solve("kernel_ridge_centered")
    assert solution.objective == approx(y @ alpha)
    assert solution["prediction"] == approx(K_new @ alpha + b, rel=1e-5)


def test_kernel_svm():
    X, y, X_new, y_new = split("breast_cancer", 200, 450)
    fit = SVC(C=2, gamma=1 / (2 * 5**2), tol=1e-9).fit(X, y)
    alpha = np.zeros(len(y))
    alpha[fit.support_] = np.abs(fit.dual_coef_[0])
    solution = solve("kernel_svm")
    assert solution["alpha"] == approx(alpha, abs=1e-4)
    assert solution["b"] == approx(fit.intercept_[0], abs=1e-5)
    assert solution["score"] == approx(fit.decision_function(X_new), abs=1e-5)
    assert solution["test_accuracy"] == approx(fit.score(X_new, y_new))


@pytest.mark.parametrize(
    ("data", "feature"),
    [(None, lambda z: 1 / (1 + np.exp(z))), ({"kind": "cos"}, np.cos), ({"kind": "square"}, np.square)],
    ids=["sigmoid", "cos", "square"],
)
def test_random_features(data, feature):
    X, y, X_new, _ = split("diabetes", 400, 400)
    layer = randn(10, 100, 0) / 4
    fit = Ridge(alpha=2).fit(feature(X @ layer), y)
    solution = solve("random_features", data)
    assert solution["theta"] == approx(fit.coef_, abs=1e-4)
    assert solution["prediction"] == approx(fit.predict(feature(X_new @ layer)), rel=1e-5)


def test_an_indefinite_sigmoid_kernel_is_refused():
    X, y, _, _ = split("diabetes", 50, 400)
    eigenvalues = np.linalg.eigvalsh(sigmoid_kernel(X, gamma=0.5, coef0=1))
    assert eigenvalues[0] < -1 and eigenvalues[-1] > 1
    source = """K = sigmoid_kernel(X, X, 0.5, 1)
        variable alpha(rows(X))
        minimize norm2(y - K*alpha)^2 + 0.1*alpha'*K*alpha"""
    with pytest.raises(cvxc.CvxError, match="convex") as refusal:
        cvxc.compile(source, {"X": X, "y": y})
    assert refusal.value.line == 3
